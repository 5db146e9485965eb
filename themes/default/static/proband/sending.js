// Sends a page's form until the server has replied. Every try sends what the first one sent, and the
// form is locked meanwhile. A lost reply looks like a lost request, so the server may have the answers already.

import * as actions from "../actions.js";
import * as drafts from "../drafts.js";
import { form, isOurs, notify, screen } from "../screen.js";
import * as widgets from "../widgets.js";

// The send that has had no reply yet: { body, submitter, failures, underWay, paused }.
let pending = null;
let timer = null;
let retrying = false;

// An action locks the form only once it has failed, so that the next chat line can be typed at once.
const isLocked = () => Boolean(pending && (pending.failures || !actions.isAction(pending.submitter)));

export const pressed = () => pending?.submitter;

export function begin() {
  clearTimeout(timer);
  pending = null;
  drafts.resume();
}

// Call this after each redraw, which takes the lock's attributes away.
export function refresh() {
  showLock();
  if (pending?.paused && !("paused" in screen().dataset)) retryIn(0);
}

// Disabled controls would lose the focus, and be missing from the form's data.
function showLock() {
  const locked = isLocked();
  for (const control of form()?.querySelectorAll("input, select, textarea") ?? []) {
    const typed = control.matches("textarea, [type=text]");
    const attribute = typed ? "readonly" : "inert";
    if (control.matches("[type=hidden], [type=radio], [type=checkbox]")) continue;
    // Leave alone what the study's own template or script has locked.
    if (locked ? control.hasAttribute(attribute) : !control.hasAttribute("data-locked")) continue;
    control.toggleAttribute(attribute, locked);
    control.toggleAttribute("data-locked", locked);
  }
  form()?.toggleAttribute("data-locked", locked);
}

// This stops buttons and ticks. An arrow key on a radio button is a click too.
addEventListener(
  "click",
  (event) => {
    const control = event.target.closest?.("#form :is(button, input, label)");
    if (retrying || !control || !isLocked()) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    if (control === pending.submitter && pending.failures) retryIn(0);
  },
  true,
);

function retryIn(wait) {
  clearTimeout(timer);
  timer = setTimeout(retry, wait);
}

// Sending again is safe: the server accepts a visit only once, and an action's key only once.
async function retry() {
  const own = pending;
  if (own) await dropVanishedFiles(own.body);
  if (!own || own !== pending || !form()) return;
  retrying = true;
  form().requestSubmit();
  retrying = false;
}

// If a chosen file has been moved or changed, the browser refuses to send the form at all.
async function dropVanishedFiles(body) {
  for (const [name, file] of [...body].filter(([, value]) => value.name)) {
    // The browser gives the size 0 for a file that is gone, and fails to read one that has changed.
    if (file.size && (await file.slice(0, 1).arrayBuffer().catch(() => null))) continue;
    for (const input of widgets.chosenFiles()) if (input.name === name) input.value = "";
    body.delete(name);
  }
}

for (const type of ["online", "proband:reconnected"]) addEventListener(type, () => pending?.failures && retryIn(0));

document.addEventListener("htmx:config:request", (event) => {
  const { request } = event.detail.ctx;
  if (request.form !== form()) return;
  if (pending?.underWay) return event.preventDefault();
  // A page's script may send the page while an action is still being retried. The page then comes first.
  const supersedes = !retrying && !request.submitter && actions.isAction(pending?.submitter);
  if (!pending || supersedes) {
    if (actions.isAction(request.submitter)) actions.stamp(request.submitter, request.body);
    pending = { body: request.body, submitter: request.submitter, failures: 0 };
  }
  request.body = pending.body;
  // An upload has no timeout, because it may take minutes on a slow connection.
  if (widgets.chosenFiles().length) request.timeout = 0;
  event.detail.ctx.send = Object.assign(pending, { underWay: true, paused: false });
  clearTimeout(timer);
  drafts.pause();
  form().setAttribute("aria-busy", "true");
  showLock();
});

document.addEventListener("htmx:before:response", (event) => {
  if (!isOurs(event.detail.ctx.response.raw)) event.preventDefault();
});

document.addEventListener("htmx:finally:request", ({ detail: { ctx } }) => {
  const { send } = ctx;
  const status = ctx.response?.status;
  if (!send || send !== pending) return; // The next page is here already.
  send.underWay = false;
  // A firewall may refuse a certain text. If it refuses the first try, nothing has arrived, and the text may be changed.
  const forbidden = [400, 403, 406].includes(status) && !send.failures;
  const refusal = status === 413 ? "tooLarge" : forbidden ? "unsaved" : null;
  if (ctx.status !== "swapped" && !refusal) {
    notify(status === 503 ? "unsaved" : "offline");
    form().setAttribute("aria-busy", "true");
    retryIn(Math.min(1000 * 1.5 ** send.failures++, 8000) * (0.75 + Math.random() / 2));
    return showLock();
  }
  form().removeAttribute("aria-busy");
  notify(refusal);
  // While the session is paused, the server keeps only a draft. Send again after the pause, because a
  // page's script would not.
  send.paused = !refusal && "paused" in screen().dataset;
  if (send.paused) return;
  begin();
  showLock();
  if (actions.isAction(send.submitter)) actions.answered(status === 200);
  if (status === 422) widgets.forgetFiles(send.body);
  document.dispatchEvent(new CustomEvent("proband:answered", { detail: { status, submitter: send.submitter } }));
});
