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

export function followChats() {
  for (const log of document.querySelectorAll(".lines")) {
    if (!log.readingBack) log.scrollTop = log.scrollHeight;
  }
}

document.addEventListener(
  "scroll",
  ({ target: log }) => {
    if (log.matches?.(".lines")) log.readingBack = log.scrollHeight - log.scrollTop > log.clientHeight + 40;
  },
  true,
);

// Enter presses the button beside the box, not the form's first.
document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.isComposing || !event.target.matches("#form input")) return;
  if (!form().querySelector(".action")) return;
  event.preventDefault();
  const own = event.target.closest(".action")?.querySelector("[name=_action]");
  const button = own ?? document.getElementById("_next");
  if (button && !event.repeat) form().requestSubmit(button);
});
