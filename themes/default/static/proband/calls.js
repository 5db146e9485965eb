// Sends what a page's script asks of the server, one request after another, until each has a reply.
// The page itself is sent only after them, so that the study's code sees all that came before.

import { form, isOurs, notify, screen } from "../screen.js";

const TIMEOUT_MS = 60000;
const PAUSED_MS = 2000;

let last = Promise.resolve();
let open = 0;
let failing = false;
let held = null;
let wake = () => {};

export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
export const visit = () => screen().dataset.visit.split(".")[0];

function pause(ms) {
  return new Promise((resolve) => {
    wake = resolve;
    setTimeout(resolve, ms);
  });
}

// A notice would disturb a task that is running. It is shown only once the participant is waiting.
function showNotice() {
  notify(failing && (held || !document.getElementById("_task")) ? "offline" : null, "script");
}

// Sending again is safe, because each request has a key that the server accepts once.
export async function request(path, query, body) {
  for (let failures = 0; ; failures++) {
    try {
      const address = `${screen().dataset.token}/${path}?${new URLSearchParams(query)}`;
      const response = await fetch(address, { method: body ? "POST" : "GET", body, signal: AbortSignal.timeout(TIMEOUT_MS) });
      if (response.status === 413 && path === "act") return { error: "The values are too large." };
      if (!isOurs(response)) throw new Error(response.statusText);
      const reply = await response.json();
      failing = false;
      showNotice();
      if (!reply.paused) return reply;
      await pause(PAUSED_MS);
    } catch {
      failing = true;
      showNotice();
      await pause(Math.min(1000 * 1.5 ** failures, 8000) * (0.75 + Math.random() / 2));
    }
  }
}

// Runs `work` after all that was queued before it.
export function queue(work) {
  open++;
  const result = last.then(work);
  last = result.catch(() => {}).then(() => --open || release());
  return result;
}

export async function act(name, values = {}) {
  const query = { name, visit: visit(), key: newKey() };
  const body = JSON.stringify(values) ?? "null";
  dispatchEvent(new Event("proband:flush"));
  const { error, result } = await queue(() => request("act", query, body));
  if (error) throw new Error(error);
  return result;
}

let releasing = false;

function release() {
  const { source, submitter } = held ?? {};
  held = null;
  if (!source?.isConnected) return;
  releasing = true;
  source.requestSubmit(submitter?.isConnected ? submitter : undefined);
  releasing = false;
}

addEventListener(
  "submit",
  (event) => {
    if (event.target !== form() || releasing) return;
    dispatchEvent(new Event("proband:flush"));
    if (!open) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    held ??= { source: event.target, submitter: event.submitter };
    showNotice();
    wake();
  },
  true,
);

for (const type of ["online", "proband:reconnected"]) addEventListener(type, () => wake());
