// Sends unsent answers to the server, so that they survive a reload and count when time runs out.

import { secondsLeft } from "./clock.js";
import { form, isOurs, notify, screen, swap } from "./screen.js";
import * as signals from "./signals.js";
import * as storage from "./proband/storage.js";
import { forgetFiles } from "./widgets.js";
import { sendFiles } from "./proband/uploads.js";

const TYPING_MS = 700;
const REACTIVE_MS = 200;
const RETRY_MS = 3000;

let edits = 0;
let saved = 0;
let timer = null;
let sending = false;
let paused = false;

// Until the server has them, the tab keeps a copy: a reload may come first, or the network may be down.
const memory = {
  key: () => `proband:${screen().dataset.token}`,
  write() {
    const entries = [...new FormData(form())].filter(([, value]) => typeof value === "string");
    storage.write(this.key(), entries);
  },
  take() {
    const entries = storage.read(this.key());
    storage.write(this.key(), null);
    return new URLSearchParams(entries ?? []);
  },
};

export function begin(reloaded) {
  clearTimeout(timer);
  saved = ++edits;
  const kept = memory.take();
  if (reloaded && form() && kept.get("_visit") === form().elements._visit.value) restore(kept);
}

function restore(kept) {
  signals.begin(kept.get("_signals") ?? undefined);
  storage.fill(storage.controls().filter(isAnswer), kept);
  changed(0);
}

// In a large session, a page polls less often, and saves as much less often: 15 s at the longest.
// A page that something else can end, such as a clock, always saves soon.
function usualWait() {
  const { poll } = screen().dataset;
  const canEnd = "hold" in screen().dataset || Number.isFinite(secondsLeft());
  return canEnd ? TYPING_MS : Math.max(TYPING_MS, (1000 * (poll ?? 0)) / 3);
}

export function changed(wait = usualWait()) {
  edits++;
  memory.write();
  if ("reactive" in form().dataset) wait = Math.min(wait, REACTIVE_MS);
  // The timer is not restarted by each key, so someone who never pauses is saved too.
  if (secondsLeft() < 3 || wait === 0) schedule(0);
  else if (timer === null || saved === edits - 1) schedule(wait);
}

export function pause() {
  paused = true;
}

export function resume() {
  paused = false;
  if (saved < edits) schedule(RETRY_MS);
}

function schedule(wait) {
  clearTimeout(timer);
  timer = setTimeout(send, wait);
}

async function send() {
  timer = null;
  const source = form();
  if (sending || paused || saved === edits || !source) return;
  const upTo = edits;
  const data = new FormData(source);
  data.set("_do", "draft");
  const body = source.enctype === "multipart/form-data" ? data : new URLSearchParams(data);
  let wait = 0;
  sending = true;
  try {
    const signal = body === data ? null : AbortSignal.timeout(20000);
    const headers = { "HX-Request": "true" };
    const response = await (body === data ? sendFiles : fetch)(screen().dataset.token, { method: "POST", body, headers, signal });
    if (response.status === 413) {
      saved = upTo;
      notify("tooLarge");
      return;
    }
    if (!isOurs(response)) throw new Error(response.statusText);
    const text = await response.text();
    if (source.isConnected && !paused) {
      saved = upTo;
      notify(null);
      // A reply to older input would undo what has been typed since.
      if (upTo === edits) {
        memory.take();
        forgetFiles(data);
        if (text) await swap(text);
      }
    }
  } catch {
    if (source.isConnected) notify("offline");
    wait = RETRY_MS;
  } finally {
    sending = false;
    if (saved < edits) schedule(wait);
  }
}

// An action's inputs are not answers to the page.
const isAnswer = (target) => form()?.contains(target) && !target.closest(".action");

document.addEventListener("input", ({ target }) => {
  if (isAnswer(target) && target.type !== "file") changed();
});

document.addEventListener("change", ({ target }) => {
  const clicked = !["text", "textarea", "date"].includes(target.type);
  if (isAnswer(target) && clicked) {
    changed(target.type === "file" || "reactive" in form().dataset ? 0 : usualWait());
  }
});

document.addEventListener("visibilitychange", () => {
  if (document.hidden && form() && saved < edits && !paused) {
    const entries = [...new FormData(form())].filter(([, value]) => typeof value === "string");
    const body = new URLSearchParams([...entries, ["_do", "draft"]]);
    const headers = { "HX-Request": "true" };
    fetch(screen().dataset.token, { method: "POST", body, headers, keepalive: true }).catch(() => {});
  }
});
