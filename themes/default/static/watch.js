// Polls the server for changes to this page. That also tells the server that the page is open.
// A waiting or live page leaves its request open until something changes.

import { secondsLeft, setLeft } from "./clock.js";
import { form, isOurs, notify, screen, swap } from "./screen.js";
import * as tabs from "./tabs.js";

const CROWDED_SECONDS = 0.5;
const BRIEF_SECONDS = 3;
const RETRY_SECONDS = 2;

let timer = null;
let request = null;
let failures = 0;
// After a reload, the old page's request to /leave may arrive after this page's first poll. That
// poll is therefore short, so that the next one soon marks the participant as present again.
let brief = true;

// While pictures load, the server's deadline has extra time for them, which the countdown must not show.
const isHeld = () => "held" in screen().dataset;

export function follow() {
  setLeft(isHeld() && !("shown" in screen().dataset) ? null : screen().dataset.left);
  plan("hold" in screen().dataset ? 0 : Infinity);
}

function plan(atMost) {
  stop();
  const { poll } = screen().dataset;
  if (poll) timer = setTimeout(ask, 1000 * Math.min(atMost, poll, Math.max(secondsLeft(), 0.25)));
}

function stop() {
  clearTimeout(timer);
  request?.abort();
  request = null;
  tabs.release();
}

async function ask() {
  stop();
  // A submission is under way, and its reply will bring the current page.
  if (form()?.hasAttribute("aria-busy") && !("hold" in screen().dataset)) return plan(RETRY_SECONDS);
  const { token, state, version, poll } = screen().dataset;
  const live = "hold" in screen().dataset;
  // After a failure, ask for a reply at once. Only a reply shows that the connection is back.
  const hold = live && !failures && tabs.take() ? Math.min(poll, brief ? BRIEF_SECONDS : Infinity) : 0;
  const own = (request = new AbortController());
  const giveUp = setTimeout(() => own.abort(), 1000 * (hold + 15));
  try {
    const query = new URLSearchParams({ state, hold });
    const headers = { "HX-Request": "true" };
    // A page with a chat also gets what is being written there, through the same request.
    const chat = document.querySelector("[data-turn], [data-shows-typing]") && (await import("./proband/chat.js"));
    const response = await fetch(`${token}/${chat ? "chat" : "poll"}?${query}`, { headers, signal: own.signal });
    if (!isOurs(response)) throw new Error(response.statusText);
    const { text, left } = chat ? await chat.read(response) : { text: await response.text(), left: response.headers.get("Proband-Left") };
    if (version && response.headers.get("Proband-Version") !== version) return location.reload();
    notify(null, "poll");
    if (failures) dispatchEvent(new Event("proband:reconnected"));
    failures = 0;
    brief = false;
    tabs.release(Boolean(text && hold));
    if (text) await swap(text);
    else if (!isHeld()) setLeft(left);
    if (request === own) plan(!live ? Infinity : hold ? 0 : CROWDED_SECONDS);
  } catch {
    if (request !== own) return; // stop() aborted it.
    if (++failures > 1 && live) notify("offline", "poll");
    plan(RETRY_SECONDS);
  } finally {
    clearTimeout(giveUp);
  }
}

tabs.listen({
  yield: () => plan(CROWDED_SECONDS),
  news: () => "hold" in screen().dataset && !request && plan(0),
});

// The reply to a poll that is under way may still count the extra time, so start anew.
addEventListener("proband:reported", () => {
  delete screen().dataset.held;
  plan("hold" in screen().dataset ? 0 : Infinity);
});
addEventListener("online", () => plan(0));
document.addEventListener("visibilitychange", () => document.hidden || plan(0));
addEventListener("pagehide", () => {
  stop();
  if ("pooled" in screen().dataset) navigator.sendBeacon(`${screen().dataset.token}/leave`);
});
