// Keeps a page hidden until its pictures have loaded, so that all of it appears at once. It then tells
// the server, which leaves that time out of the page's time limit and seconds.

import { isOurs, screen } from "../screen.js";

const WORTH_REPORTING_SECONDS = 0.05;
const DECODE_MS = 300;
const RETRY_MS = 1000;
// A clock that others share keeps running, so the pictures get only this part of its time.
const SHARE_OF_RUNNING_CLOCK = 0.25;

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// Returns the page's pictures. For a background or a video's poster, that is a new element with its address.
function pictures() {
  const main = document.getElementById("main");
  const addresses = [...main.querySelectorAll("video[poster]")].map((video) => video.poster);
  for (const { style } of main.querySelectorAll("[style*='url(']")) {
    for (const [, address] of style.backgroundImage.matchAll(/url\("?([^")]+)/g)) addresses.push(address);
  }
  return [...main.querySelectorAll("img"), ...addresses.map((src) => Object.assign(new Image(), { src }))];
}

async function settled(picture) {
  if (picture.loading === "lazy") picture.loading = "eager";
  if (!picture.complete) {
    await new Promise((resolve) => ["load", "error"].forEach((type) => picture.addEventListener(type, resolve)));
  }
  // A background tab may put off decoding until it is looked at.
  await Promise.race([picture.decode().catch(() => {}), pause(DECODE_MS)]);
}

// Resolves when every picture has loaded or failed, or when the page has waited long enough.
export function loaded() {
  const { pictures: longest, left } = screen().dataset;
  const running = left !== undefined && !("held" in screen().dataset);
  const seconds = Math.min(longest, running ? left * SHARE_OF_RUNNING_CLOCK : Infinity);
  return Promise.race([Promise.all(pictures().map(settled)), pause(1000 * seconds)]);
}

// Tells the server that the page is shown, until it has heard that or the page is left.
export async function report(waited, signal) {
  const { token, visit, held } = screen().dataset;
  if (held === undefined && waited < WORTH_REPORTING_SECONDS) return;
  const query = new URLSearchParams({ visit: parseInt(visit), waited: waited.toFixed(3) });
  while (!signal.aborted) {
    const request = { method: "POST", signal: AbortSignal.timeout(5000) };
    const response = await fetch(`${token}/loaded?${query}`, request).catch(() => null);
    if (response && isOurs(response)) return void (signal.aborted || dispatchEvent(new Event("proband:reported")));
    await pause(RETRY_MS);
  }
}
