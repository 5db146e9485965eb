// Counts keystrokes, pasted characters, switches to other tabs and clicks, if the study asks for that.
// It records neither the keys, the text, the places clicked, nor the browser's name.

import { secondsLeft } from "./clock.js";
import { form, screen } from "./screen.js";
import * as storage from "./proband/storage.js";

const NUMBERS = ["keys", "pasted", "switches", "clicks", "firstClick", "lastClick", "open"];
const LARGEST = 999_999_999;
const TABLET_PIXELS = 600;
const ONE_GESTURE_MS = 500;
const SAVE_AFTER_MS = 5000;
const LAST_SECONDS = 3;

const AUTOMATED = Boolean(navigator.webdriver) || /HeadlessChrome/.test(navigator.userAgent);

let counts = null;
let visit = null;
// Times count from here, which lies before a reload or a Back by as long as the page was open then.
let openedAt = 0;
// When the counts first differed from those that the server has. It is null while they do not.
let unsentSince = null;
// The last press of a key or a pointer, when it last counted, and the name of what was last used.
let gesture = { byKey: false, countedAt: -Infinity };
let lastUsed = null;

const storageKey = () => `proband:${screen().dataset.token}:signals`;
const openFor = () => Math.round(performance.now() - openedAt);

// Starts from the newest of the counts that the server has, that the tab has kept, and `unsent`.
export function begin(unsent) {
  const stored = form()?.dataset.signals;
  counts = null;
  if (stored === undefined) return;
  visit = form().elements._visit.value;
  const kept = storage.read(storageKey());
  const known = [unsent, kept?.visit === visit && kept.text, stored || "0"].filter(Boolean).map(parse);
  counts = known.reduce((newest, other) => (other.open > newest.open ? other : newest));
  openedAt = performance.now() - counts.open;
  // A page on which nothing happens is saved only if its time is about to run out.
  unsentSince = Infinity;
  lastUsed = null;
}

// A template or a draft from an earlier release has only the first three numbers.
function parse(text) {
  const numbers = text.split(" ").map(Number);
  return Object.fromEntries(NUMBERS.map((name, place) => [name, numbers[place] || 0]));
}

function written() {
  counts.open = openFor();
  return [...NUMBERS.map((name) => Math.min(counts[name], LARGEST)), device(), Number(AUTOMATED)].join(" ");
}

function device() {
  const { userAgent, maxTouchPoints } = navigator;
  // An iPad calls itself a Mac, and Android asks for the desktop version of a site as Linux.
  const disguised = /Macintosh/.test(userAgent)
    ? maxTouchPoints > 1
    : /X11; Linux/.test(userAgent) && matchMedia("(pointer: coarse)").matches;
  if (!disguised && !/Mobi|Android|iPad/.test(userAgent)) return "computer";
  return Math.min(window.screen.width, window.screen.height) < TABLET_PIXELS ? "phone" : "tablet";
}

function add(what, amount, event) {
  if (!counts || !event.isTrusted) return;
  counts[what] += amount;
  unsentSince = Math.min(unsentSince ?? Infinity, performance.now());
}

// One press can cause several events, such as a click on a label and then on its box. It counts once.
function click(event) {
  if (!counts || !event.isTrusted || event.target.closest("#_next, #_back")) return;
  const control = event.target.closest("label")?.control ?? event.target;
  const used = control.name || control.id;
  const isSame = Boolean(used) && used === lastUsed;
  lastUsed = used;
  // Typing counts only if they have come to the box without a click, as with the Tab key.
  if (event.type === "input" && isSame) return;
  // Arrow keys pass the points between, where a pointer needs a single click.
  const isPassing = isSame && gesture.byKey && control.matches("[type=radio], [type=range], select");
  const isNew = !isPassing && performance.now() - gesture.countedAt > ONE_GESTURE_MS;
  gesture.countedAt = performance.now();
  counts.lastClick = openFor();
  if (!counts.clicks) counts.firstClick = counts.lastClick;
  add("clicks", Number(isNew), event);
}

// Clicks that the page ignores, such as the second half of a double click on Next, stop before this element.
const on = (type, listener) => document.documentElement.addEventListener(type, listener, true);

for (const type of ["pointerdown", "keydown"]) {
  on(type, () => (gesture = { byKey: type === "keydown", countedAt: -Infinity }));
}

// A list that opens counts when something is picked from it.
on("click", (event) => event.target.closest("select") || click(event));
// A finger on a slider, and picking from a list, may cause no click.
on("pointerup", (event) => event.target.matches("[type=range]") && click(event));
on("change", (event) => event.target.matches("[type=range], select") && click(event));

// A phone's keyboard sends no reliable key events, so count edits instead.
on("input", (event) => {
  if (event.inputType || event.target.matches("[type=date]")) click(event);
  if (event.inputType && !/^insertFrom(Paste|Drop)/.test(event.inputType)) add("keys", 1, event);
});

for (const type of ["paste", "drop"]) {
  on(type, (event) => {
    const text = (event.clipboardData ?? event.dataTransfer)?.getData("text") ?? "";
    if (event.target.matches?.("input, textarea")) add("pasted", text.length, event);
  });
}

// Going to another window leaves the page visible, so follow the focus instead.
addEventListener("blur", (event) => add("switches", 1, event));

document.addEventListener("formdata", ({ target, formData }) => {
  if (!counts || target !== form()) return;
  formData.set("_signals", written());
  unsentSince = null;
});

// Saves the counts alone, for when no answer has changed. With no field listed as shown, the draft stays as it is.
function save() {
  unsentSince = null;
  const body = new URLSearchParams({ _do: "draft", _visit: visit, _shown: "", _signals: written() });
  const request = { method: "POST", body, headers: { "HX-Request": "true" }, keepalive: true };
  fetch(screen().dataset.token, request).catch(() => {
    if (unsentSince === null) unsentSince = performance.now();
  });
}

setInterval(() => {
  if (!counts || unsentSince === null) return;
  if (secondsLeft() < LAST_SECONDS || performance.now() - unsentSince > SAVE_AFTER_MS) save();
}, 250);

document.addEventListener("visibilitychange", () => {
  // A request would mark them as present, and keep a group waiting for someone who has closed the tab.
  if (counts && document.hidden && unsentSince !== null && !("pooled" in screen().dataset)) save();
});

// After a reload, the new page may be here before the server has that request.
addEventListener("pagehide", () => counts && storage.write(storageKey(), { visit, text: written() }));
