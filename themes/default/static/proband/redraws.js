// Protects a participant when a live page is redrawn under their hands. A button that has taken
// another's place does not react for a moment, and the focus stays where it was.

import { notify } from "../screen.js";
import * as sending from "./sending.js";

// Long enough to notice the change and hold back a click that was already decided.
const GUARD_MS = 1000;
const NOTICE_MS = 4000;

// Each button's meaning and place before the redraw, and the places that buttons have just left.
let before = [];
let vacated = [];
let focus = null;
let guardTimer = null;
let noticeTimer = null;

const meaningOf = (button) => `${button.name}=${button.value} ${button.textContent}`;

function buttons() {
  return [...document.querySelectorAll("#form button[type=submit]:not([hidden])")].map((button) => ({
    button,
    meaning: meaningOf(button),
    box: button.getBoundingClientRect(),
  }));
}

const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

export function begin() {
  before = [];
  vacated = [];
  focus = null;
}

document.addEventListener("htmx:before:swap", () => {
  if (!document.querySelector("#form .action")) return;
  // Whoever presses a button expects it to change, and may want to press again at once.
  before = buttons().filter(({ button }) => button !== sending.pressed());
  const element = document.activeElement;
  focus = element?.closest("#form") && { element, list: element.closest(".actions") };
});

// Call this after each redraw.
export function refresh() {
  const now = buttons();
  const until = performance.now() + GUARD_MS;
  for (const old of before) {
    const stays = now.some(({ meaning, box }) => meaning === old.meaning && box.x === old.box.x && box.y === old.box.y);
    if (!stays) vacated.push({ ...old, until });
  }
  before = [];
  guard();
  if (focus && document.activeElement === document.body) restoreFocus();
  focus = null;
}

function guard() {
  clearTimeout(guardTimer);
  vacated = vacated.filter(({ until }) => until > performance.now());
  for (const { button, meaning, box } of buttons()) {
    const others = vacated.filter((old) => old.meaning !== meaning);
    const relabelled = others.some((old) => old.button === button);
    if (relabelled || others.some((old) => overlap(old.box, box))) {
      button.dataset.changed = relabelled ? "label" : "place";
      button.setAttribute("aria-disabled", "true");
    } else if (button.dataset.changed) {
      delete button.dataset.changed;
      button.removeAttribute("aria-disabled");
    }
  }
  if (vacated.length) guardTimer = setTimeout(guard, Math.ceil(vacated[0].until - performance.now()) + 1);
}

// The focus never goes to another button, which a key meant for the old one would press.
function restoreFocus() {
  const target = [focus.element, focus.list, document.getElementById("main")].find((node) => node?.isConnected);
  if (target === focus.list) target.tabIndex = -1;
  target.focus({ preventScroll: true });
}

function refuse(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
  notify("justChanged", "redraw");
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(notify, NOTICE_MS, null, "redraw");
}

// A pointer aims at a place. A key presses the button that has the focus, wherever that has moved.
addEventListener("click", (event) => event.detail && event.target.closest?.("[data-changed]") && refuse(event), true);
addEventListener(
  "submit",
  (event) => (event.submitter?.dataset.changed === "label" ? refuse(event) : notify(null, "redraw")),
  true,
);
