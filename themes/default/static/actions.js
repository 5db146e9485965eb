// Handles actions and chat on live pages.

import { form, screen } from "./screen.js";
import * as storage from "./proband/storage.js";

let sent = [];

const inputsOf = (button) => [...button.closest(".action").querySelectorAll("[name]:not(button)")];
const valueOf = (input) => (["radio", "checkbox"].includes(input.type) ? input.checked : input.value);

export const isAction = (button) => button?.name === "_action";

// What is typed beside an action is in no draft on the server, so the tab keeps it for a reload.
const memoryKey = () => `proband:${screen().dataset.token}:actions`;
const controls = () => storage.controls().filter((control) => control.closest(".action"));

function remember() {
  const names = new Set(["_visit", ...controls().map((control) => control.name)]);
  storage.write(memoryKey(), [...new FormData(form())].filter(([name]) => names.has(name)));
}

export function begin(reloaded) {
  const kept = new URLSearchParams(storage.read(memoryKey()) ?? []);
  if (reloaded && kept.get("_visit") === form()?.elements._visit.value) storage.fill(controls(), kept);
  else storage.write(memoryKey(), null);
}

for (const type of ["input", "change"]) {
  document.addEventListener(type, ({ target }) => target.closest?.("#form .action") && remember());
}

// A retry carries the same key, so that the server applies the action once.
export function stamp(button, body) {
  sent = inputsOf(button).map((input) => [input, valueOf(input)]);
  // crypto.randomUUID is not available over plain HTTP.
  body.set("_key", crypto.getRandomValues(new Uint32Array(4)).join("-"));
}

// Empties the inputs that were sent, unless they have been changed since.
export function answered(accepted) {
  for (const [input, value] of accepted ? sent : []) {
    if (valueOf(input) !== value || input.type === "hidden") continue;
    if (typeof value === "boolean") input.checked = false;
    else input.value = "";
  }
  remember();
}

// Call this after each redraw. Only a page with a chat loads the code for one.
export function followChats() {
  if (document.querySelector(".lines")) import("./proband/chat.js").then((chat) => chat.refresh());
}

// Enter presses the button beside the box, not the form's first.
document.addEventListener("keydown", (event) => {
  // The Enter that confirms a Japanese or Chinese word sends nothing. Safari tells it only by the code 229.
  if (event.key !== "Enter" || event.isComposing || event.keyCode === 229) return;
  // A chat's larger box gets a new line by Shift and Enter, or by Enter on a touch screen.
  const sends = event.target.matches(".chat textarea") && !event.shiftKey && !matchMedia("(pointer: coarse)").matches;
  if (!(sends || event.target.matches("#form input"))) return;
  if (!form().querySelector(".action")) return;
  event.preventDefault();
  const own = event.target.closest(".action")?.querySelector("[name=_action]");
  const button = own ?? document.getElementById("_next");
  if (button && !event.repeat) form().requestSubmit(button);
});
