// Plays the fields Sound and Video, and keeps count of what was played in their hidden inputs.
// There is no way to seek, so whoever reaches the end has been played all of it.

import * as drafts from "../drafts.js";
import { screen } from "../screen.js";

const STALLED_MS = 20000;
const begun = new WeakSet();
const allMedia = () => document.querySelectorAll("[data-media] :is(audio, video)");

export function refresh(signal) {
  for (const player of document.querySelectorAll("[data-media]")) {
    if (!begun.has(player)) begin(player, signal);
    begun.add(player);
  }
  if ("paused" in screen().dataset) for (const media of allMedia()) media.pause();
}

function begin(player, signal) {
  const [media, button, progress, note] = ["audio, video", "button", "progress", ".help"].map((part) => player.querySelector(part));
  const input = () => player.parentElement.querySelector("[data-captured]");
  const usualNote = note.textContent;
  // `position` is where a play goes on after a reload, so that a reload gives no second hearing.
  const state = { finished: false, failed: false, plays: 0, played_seconds: 0, position: 0, ...JSON.parse(input().value || "{}") };
  let saved = -1;
  let stalled = null;

  function show() {
    button.textContent = media.paused ? player.dataset.play : player.dataset.pause;
    button.disabled = "once" in player.dataset && state.finished;
    progress.value = state.finished && !state.position ? 1 : state.position / media.duration || 0;
    note.textContent = state.failed ? player.dataset.failed : usualNote;
  }

  function save(now = true) {
    if (!player.isConnected) return;
    show();
    input().value = JSON.stringify({ ...state, played_seconds: Math.round(10 * state.played_seconds) / 10 });
    if (now || Math.floor(state.played_seconds) !== saved) drafts.changed();
    saved = Math.floor(state.played_seconds);
  }

  function fail() {
    state.failed = !state.finished;
    media.pause();
    save();
  }

  function count() {
    if (media.currentTime <= state.position || !media.played.length) return;
    clearTimeout(stalled);
    if (!state.position) state.plays++;
    state.played_seconds += media.currentTime - state.position;
    Object.assign(state, { position: media.currentTime, failed: false });
    save(false);
  }

  button.addEventListener("click", ({ detail: clicks }) => {
    if (clicks > 1) return; // A double click would pause it at once.
    if (!media.paused) return media.pause();
    if (media.error) media.load();
    media.currentTime = state.position;
    media.play().catch(({ name }) => name === "AbortError" || fail());
  });
  media.addEventListener("play", () => {
    // A headset's button can start it too.
    if (button.disabled) return media.pause();
    for (const other of allMedia()) if (other !== media) other.pause();
    show();
  });
  media.addEventListener("pause", () => (clearTimeout(stalled), show()));
  media.addEventListener("loadedmetadata", show);
  media.addEventListener("timeupdate", () => media.ended || count());
  media.addEventListener("waiting", () => (clearTimeout(stalled), (stalled = setTimeout(fail, STALLED_MS))));
  media.addEventListener("ended", () => {
    count();
    Object.assign(state, { finished: true, failed: false, position: 0 });
    save();
  });
  // A failure counts only once they have tried to play it.
  media.addEventListener("error", () => media.played.length && fail());
  media.addEventListener("contextmenu", (event) => event.preventDefault());
  signal.addEventListener("abort", () => media.pause());
  show();
}
