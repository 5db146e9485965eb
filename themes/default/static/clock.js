// Shows the server's countdown, and asks the server whether this page is still the right one.
// The browser decides nothing: a slow or sleeping tab only shows the truth late.

import { screen } from "./screen.js";

const SOON_SECONDS = 10;

let due = Infinity;
let timer = null;
let onChange = null;

export const secondsLeft = () => (due - performance.now()) / 1000;

export function whenChanged(action) {
  onChange = action;
}

export function follow() {
  setLeft(screen().dataset.left);
}

function setLeft(seconds) {
  due = seconds == null ? Infinity : performance.now() + 1000 * seconds;
  paint();
  plan();
}

function plan(atLeast = 0.05) {
  clearTimeout(timer);
  const wait = Math.min(Number(screen().dataset.poll ?? Infinity), Math.max(secondsLeft(), atLeast));
  if (wait < Infinity) timer = setTimeout(poll, 1000 * wait);
}

async function poll() {
  const { token, state, version } = screen().dataset;
  try {
    const response = await fetch(`${token}/poll`, { signal: AbortSignal.timeout(20000) });
    const now = await response.json();
    if (version && now.version !== version) return location.reload();
    if (state !== screen().dataset.state) return;
    if (now.state === state) return setLeft(now.left);
    await onChange();
  } catch {
    // The next poll will tell.
  }
  if (state === screen().dataset.state) plan(1);
}

function paint() {
  const clock = document.getElementById("clock");
  if (!clock || due === Infinity) return;
  const left = Math.max(0, Math.ceil(secondsLeft()));
  const two = (number) => String(Math.floor(number)).padStart(2, "0");
  const hours = left >= 3600 ? `${Math.floor(left / 3600)}:${two((left % 3600) / 60)}` : null;
  const text = `${hours ?? Math.floor(left / 60)}:${two(left % 60)}`;
  if (clock.textContent !== text) clock.textContent = text;
  clock.classList.toggle("soon", left <= SOON_SECONDS);
}

setInterval(paint, 200);
addEventListener("online", poll);
document.addEventListener("visibilitychange", () => {
  if (!document.hidden && screen().dataset.poll) poll();
});
