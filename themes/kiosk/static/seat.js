// Runs a seat's permanent page: sends heartbeats to the server, and shows what the server replies.

import "./proband/fallbacks.js";

const stage = document.getElementById("stage");
const machine = Math.random().toString(36).slice(2);
const GRACE_SECONDS = 3;
const INPUT = ["pointerdown", "keydown", "wheel", "touchmove", "input"];

let timer = null;
let blankAt = Infinity;
let allowance = null;
let touched = false;
let covered = false;
let asked = 0;

async function beat(fields = { _do: "beat" }) {
  clearTimeout(timer);
  const own = ++asked;
  isOverdue();
  const body = new URLSearchParams({ ...fields, machine, ...(touched && { touched }) });
  const wasTouched = touched;
  touched = false;
  try {
    const response = await fetch(location.href, { method: "POST", body, signal: AbortSignal.timeout(10000) });
    const reply = await response.json();
    if (own === asked) show(reply);
  } catch {
    touched ||= wasTouched;
  }
  if (own === asked) timer = setTimeout(beat, 1000 * stage.dataset.beat);
}

function show({ state, html, resetIn, idle, warn, canReset }) {
  if (state !== stage.dataset.state) replace(state, html);
  cover(warn);
  document.querySelector("#leave form")?.toggleAttribute("hidden", !canReset);
  allowance = idle;
  blankAt = resetIn === null ? Infinity : Date.now() + 1000 * (resetIn + GRACE_SECONDS);
}

// Hides the page behind the question whether anyone is still there, or shows it again.
function cover(wanted) {
  const dialog = document.getElementById("still");
  covered = Boolean(wanted && dialog);
  if (covered && !dialog.open) dialog.showModal();
  if (!covered) dialog?.close();
}

// Blanks the page when the idle time is up, even if the server cannot be reached or the computer
// has slept. No touch is then reported until the server has replied.
function isOverdue() {
  const overdue = Date.now() > blankAt;
  if (overdue && stage.dataset.state) replace("", "");
  touched &&= !overdue;
  return overdue;
}
setInterval(isOverdue, 1000);

function replace(state, html) {
  stage.dataset.state = state;
  stage.innerHTML = html;
  covered = false;
  try {
    sessionStorage.clear(); // It may hold the previous participant's unsent answers.
  } catch {
    // Storage is switched off.
  }
  attach();
}

function listen(to) {
  for (const type of INPUT) to.addEventListener(type, touch, { capture: true, passive: true });
}

// A covered page takes no notice of a touch, because it may be the next visitor's.
function touch() {
  if (isOverdue() || covered) return;
  touched = true;
  if (allowance && blankAt < Infinity) blankAt = Date.now() + 1000 * (allowance + GRACE_SECONDS);
}

function attach() {
  const frame = document.getElementById("frame");
  if (!frame) return;
  const loaded = () => {
    // If the server could not be reached, the frame holds the browser's error page. Try again.
    if (!frame.contentDocument?.getElementById("screen")) return void (stage.dataset.state = "");
    listen(frame.contentWindow);
    frame.focus();
  };
  frame.addEventListener("load", loaded);
  if (frame.contentDocument?.getElementById("screen")) loaded();
}

addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  if (form.closest("#leave")) document.getElementById("over").showModal();
  else if (form.closest("dialog")) beat({ _do: "over", token: form.elements.token.value });
  else beat({ _do: "start", lang: event.submitter.value });
});
addEventListener("click", ({ target }) => {
  if (!target.matches("[data-stay]")) return;
  cover(false);
  document.getElementById("over").close();
  document.getElementById("frame").focus();
  touch();
  beat();
});
// Escape would close the cover too.
addEventListener("keydown", (event) => covered && event.key === "Escape" && event.preventDefault());
addEventListener("pagehide", () => navigator.sendBeacon(location.href, new URLSearchParams({ _do: "leave", machine })));

listen(window);
attach();
beat();
