// Records the field Recording, and hands the result to its file input, which uploads it like any file.

import { secondsLeft } from "../clock.js";
import { form } from "../screen.js";
import { asClock } from "./duration.js";

const BITS_A_SECOND = 64000;
const SENDING_SECONDS = 2;
const ENDINGS = { "audio/mp4": "m4a", "audio/ogg": "ogg" };
const recorders = new WeakMap();

export function refresh(signal) {
  for (const box of document.querySelectorAll("[data-recorder]")) {
    if (!recorders.has(box)) recorders.set(box, begin(box, signal));
    recorders.get(box)();
  }
}

// Returns the function that makes the playback follow a redraw.
function begin(box, signal) {
  const [button, elapsed, audio, note] = ["button", ".elapsed", "audio", ".help"].map((part) => box.querySelector(part));
  const beside = (selector) => box.parentElement.querySelector(selector);
  const longest = Number(box.dataset.seconds);
  let recorder = null;
  let asking = false;
  let afterStop = null;
  let abandoned = false;

  function offer(blob) {
    URL.revokeObjectURL(audio.src);
    if (blob) audio.src = URL.createObjectURL(blob);
    else audio.removeAttribute("src");
    audio.hidden = !blob;
  }

  // After a reload, the recording comes from the server.
  async function follow() {
    const link = beside(".attached a");
    if (!link && !beside("[type=file]").files.length) return audio.pause(), offer(null);
    if (!link || audio.src || recorder) return;
    const response = await fetch(link.href).catch(() => null);
    if (response?.ok && !audio.src) offer(await response.blob());
  }

  function untick() {
    for (const optOut of box.closest(".row").querySelectorAll(".opt-out input")) optOut.checked = false;
  }

  function attach(blob) {
    const chosen = new DataTransfer();
    chosen.items.add(new File([blob], `recording.${ENDINGS[blob.type.split(";")[0]] ?? "webm"}`));
    untick();
    beside("[type=file]").files = chosen.files;
    beside("[type=file]").dispatchEvent(new Event("change", { bubbles: true }));
    offer(blob);
  }

  function record(stream) {
    const parts = [];
    const began = performance.now();
    const timer = setInterval(tick, 200);
    function tick() {
      const seconds = (performance.now() - began) / 1000;
      elapsed.textContent = `${asClock(Math.floor(seconds))} / ${asClock(Math.ceil(longest))}`;
      // On a timed page, what was said must be on its way before the time is up.
      if (seconds >= longest || secondsLeft() < SENDING_SECONDS) recorder?.stop();
    }
    recorder = new MediaRecorder(stream, { audioBitsPerSecond: BITS_A_SECOND });
    recorder.ondataavailable = ({ data }) => parts.push(data);
    recorder.onstop = () => {
      clearInterval(timer);
      for (const track of stream.getTracks()) track.stop();
      recorder = null;
      elapsed.textContent = "";
      button.textContent = box.dataset.record;
      const blob = new Blob(parts, { type: parts[0]?.type });
      if (!box.isConnected) return;
      if (blob.size && !abandoned) attach(blob);
      afterStop?.();
      afterStop = null;
    };
    recorder.start();
    abandoned = false;
    untick();
    audio.pause();
    audio.hidden = true;
    button.textContent = box.dataset.stop;
    tick();
  }

  button.disabled = false;
  button.addEventListener("click", async ({ detail: clicks }) => {
    if (asking || clicks > 1) return;
    if (recorder) return recorder.stop();
    asking = true;
    note.textContent = "";
    try {
      const stream = await navigator.mediaDevices.getUserMedia({ audio: true });
      if (box.isConnected) record(stream);
      else for (const track of stream.getTracks()) track.stop();
    } catch {
      note.textContent = box.dataset.failed;
    }
    asking = false;
  });

  // Someone who presses Next while they record means to send what they have said. Back keeps what they had before.
  function onSubmit(event) {
    if (!recorder || event.target !== form()) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    abandoned = event.submitter?.id === "_back";
    afterStop = () => form().requestSubmit(event.submitter);
    recorder.stop();
  }

  addEventListener("submit", onSubmit, { capture: true, signal });
  box.closest(".row").addEventListener("click", () => setTimeout(() => recorder || follow()));
  signal.addEventListener("abort", () => recorder?.stop());
  return () => recorder || follow();
}
