// Shows the server's countdown. Only the server ends a page, so a slow tab gains no time.

import "./proband/minimum_time.js";
import { asClock } from "./proband/duration.js";

const SOON_SECONDS = 10;

let due = Infinity;

export const secondsLeft = () => (due - performance.now()) / 1000;

export function setLeft(seconds) {
  due = seconds ? performance.now() + 1000 * Number(seconds) : Infinity;
  paint();
  followHeader();
}

// A header with a clock stays at the top of the window. Messages, and what is scrolled to, keep below it.
const headers = new ResizeObserver(([{ target }]) => {
  document.documentElement.style.setProperty("--header-height", `${target.offsetHeight}px`);
});

function followHeader() {
  const header = document.getElementById("clock")?.closest("header");
  headers.disconnect();
  if (header) headers.observe(header);
  else document.documentElement.style.removeProperty("--header-height");
}

function paint() {
  const clock = document.getElementById("clock");
  if (!clock || due === Infinity) return;
  const left = Math.max(0, Math.ceil(secondsLeft()));
  const text = asClock(left);
  if (clock.textContent !== text) clock.textContent = text;
  clock.classList.toggle("soon", left <= SOON_SECONDS);
}

setInterval(paint, 200);
