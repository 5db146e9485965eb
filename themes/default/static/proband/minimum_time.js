// Counts down a page's minimum time, and holds back whatever would send the page before it is over.
// The server refuses such a page too. This only spares the participant the error.

import { asClock } from "./duration.js";
import { form, notify, screen } from "../screen.js";

const NOTICE_MS = 4000;
const PAINT_MS = 200;
// These send the page: Next, and an answer that takes one click. Back and actions are never held.
const SENDERS = "button[type=submit]:not([hidden], [name=_do], [name=_action])";

const note = () => document.getElementById("_wait");

let visit = null;
let due = 0;
let wasWaiting = false;
// A page's script sends only once, so its send is made when the time is over.
let scriptHasSent = false;
// Back or an action is under way. If it is tried again, that looks like a script's send.
let otherIsSending = false;
let timer = null;
let noticeTimer = null;

// The server counts neither a pause, nor the time in which the page is hidden for its pictures.
function standsStill() {
  const { dataset } = screen();
  return "paused" in dataset || ("pictures" in dataset && !("shown" in dataset));
}

function secondsLeft() {
  if (!note()) return 0;
  return standsStill() ? Number(note().dataset.left) : Math.max(0, (due - performance.now()) / 1000);
}

// Each redraw brings the server's count, and takes away what `paint` has set.
function follow() {
  if (screen().dataset.visit !== visit) {
    visit = screen().dataset.visit;
    wasWaiting = scriptHasSent = otherIsSending = false;
  }
  due = performance.now() + 1000 * Number(note()?.dataset.left ?? 0);
  paint();
}

function paint() {
  clearTimeout(timer);
  const left = secondsLeft();
  if (note()) showWait(left);
  if (left) {
    wasWaiting = true;
    timer = setTimeout(paint, Math.min(PAINT_MS, 1000 * left));
  } else if (wasWaiting) {
    wasWaiting = false;
    finish();
  }
}

function showWait(left) {
  const clock = asClock(Math.ceil(left));
  note().toggleAttribute("data-over", !left);
  setText(note().querySelector(".wait-time"), clock);
  setText(document.querySelector("#_next .wait-time"), left ? clock : "");
  if (left) setText(document.getElementById("_wait_status"), "");
  // A disabled button would lose the focus, and a screen reader could not find out why it is off.
  for (const button of form().querySelectorAll(SENDERS)) {
    if (left) {
      button.setAttribute("aria-disabled", "true");
      button.setAttribute("aria-describedby", "_wait_note");
    } else if ("heldBack" in button.dataset) {
      button.removeAttribute("aria-disabled");
      button.removeAttribute("aria-describedby");
    }
    button.toggleAttribute("data-held-back", left > 0);
  }
}

function setText(element, text) {
  if (element && element.textContent !== text) element.textContent = text;
}

function finish() {
  notify(null, "wait");
  setText(document.getElementById("_wait_status"), note()?.dataset.done);
  const error = document.getElementById("_error");
  if (error?.dataset.tooEarly === error?.textContent) error?.toggleAttribute("data-outdated", true);
  if (scriptHasSent) form()?.requestSubmit();
  scriptHasSent = false;
}

function explain() {
  screen().dataset.tooEarly = `${note().dataset.note} ${asClock(Math.ceil(secondsLeft()))}`;
  notify("tooEarly", "wait");
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(notify, NOTICE_MS, null, "wait");
}

// Enter in a text box presses Next, so it comes here too.
addEventListener(
  "submit",
  (event) => {
    if (event.target !== form() || !secondsLeft()) return;
    if (event.submitter && !event.submitter.matches(SENDERS)) otherIsSending = true;
    if (event.submitter ? !event.submitter.matches(SENDERS) : otherIsSending) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    if (event.submitter) explain();
    else scriptHasSent = true;
  },
  true,
);

document.addEventListener("proband:answered", ({ detail: { status, submitter } }) => {
  otherIsSending = false;
  const error = document.getElementById("_error");
  error?.removeAttribute("data-outdated");
  if (status !== 422 || !secondsLeft() || (submitter && !submitter.matches(SENDERS))) return;
  // The server has found it too early all the same, as after an edit or a pause.
  if (error) error.dataset.tooEarly = error.textContent;
  scriptHasSent ||= !submitter;
});

for (const type of ["htmx:after:swap", "proband:shown"]) document.addEventListener(type, follow);
follow();
