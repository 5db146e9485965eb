// Runs a Task in a frame, and saves what it sends. task_frame.js is the other side.

import * as rows from "./rows.js";
import { form } from "../screen.js";

const LONGEST_RESULT = 100000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const START_MS = 2000;

export function run(box, signal) {
  if (signal.aborted) return;
  const { name, file, title, skipAfter } = box.dataset;
  const frame = document.createElement("iframe");
  let timer = null;
  let started = false;
  let over = false;

  const offerExit = (offered = true) => box.toggleAttribute("data-stuck", offered && !over);

  // Browsers differ in which of the two sends the keys to the frame.
  function focus() {
    frame.focus({ preventScroll: true });
    frame.contentWindow?.focus();
  }

  function expectRow() {
    offerExit(false);
    clearTimeout(timer);
    timer = setTimeout(offerExit, Math.min(1000 * skipAfter, LONGEST_TIMER_MS));
  }

  function showSaving() {
    over = true;
    offerExit(false);
    frame.hidden = true; // It may still send its last row.
    box.querySelector(".task-saving").hidden = false;
    if (document.fullscreenElement) document.exitFullscreen();
  }

  function fail() {
    offerExit();
    if (document.fullscreenElement) document.exitFullscreen(); // It would cover the button.
  }

  const handlers = {
    started() {
      started = true;
      focus();
    },
    record({ json }) {
      rows.add(name, json);
      expectRow();
    },
    async saved({ id }) {
      const found = await rows.saved(name);
      frame.contentWindow?.postMessage({ id, rows: found }, "*");
    },
    finish({ json }) {
      if (over) return;
      if (json === null || json.length > LONGEST_RESULT) {
        const reason = json === null ? "not JSON" : "too large";
        console.error(`Proband: The value of finish() was not saved: ${reason}. Save trials with record().`);
        json = JSON.stringify({ refused: reason });
      }
      window.proband.set(name, JSON.parse(json));
      showSaving();
      // A row may follow at once, as when a library reports the end before the last trial's data.
      setTimeout(() => signal.aborted || window.proband.submit(), 100);
    },
    error: offerExit,
  };

  // If the server refuses the result, there must still be a way on.
  function onAnswer({ detail: { status } }) {
    if (status !== 422) return;
    window.proband.set(name, { refused: "not JSON" });
    setTimeout(window.proband.submit); // htmx has not quite finished with the last request.
  }

  document.addEventListener("proband:answered", onAnswer, { signal });
  signal.addEventListener("abort", () => clearTimeout(timer));
  box.querySelector("button").addEventListener("click", () => setTimeout(showSaving));

  // The task was finished before a reload, and only the sending is left.
  if (form().elements[name].value) {
    showSaving();
    return window.proband.submit();
  }

  function onMessage({ source, data }) {
    if (source === frame.contentWindow && Object.hasOwn(handlers, data?.proband)) handlers[data.proband](data);
  }

  // Keys must reach the task without a click on it, also after a click beside it.
  const giveFocus = () => document.activeElement?.matches("button, a, input, iframe") || focus();
  addEventListener("message", onMessage, { signal });
  addEventListener("click", giveFocus, { signal });
  document.addEventListener("proband:update", giveFocus, { signal });
  // An error page from the server or from the browser never says that it has started.
  frame.addEventListener("load", () => setTimeout(() => started || fail(), START_MS));
  Object.assign(frame, {
    title,
    name: `proband:${JSON.stringify(window.proband.data)}`,
    allow: "fullscreen *; autoplay *; gamepad *",
    referrerPolicy: "no-referrer",
    src: file,
  });
  // The server's header says the same. This holds even if a proxy drops that header.
  frame.setAttribute(
    "sandbox",
    "allow-scripts allow-forms allow-modals allow-pointer-lock allow-downloads allow-popups allow-popups-to-escape-sandbox allow-orientation-lock",
  );
  box.prepend(frame);
  expectRow();
}
