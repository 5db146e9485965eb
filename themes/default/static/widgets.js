// Runs sliders, rankings, running totals, dates and uploads. Each only shows or sets the plain inputs that are sent.
// A study may have its own copy of older templates, so every data attribute that was added since has a fallback.

import { keepOrder } from "./proband/direction.js";
import * as numbers from "./proband/numbers.js";
import * as options from "./proband/options.js";
import { form, screen } from "./screen.js";
import { refusal, showProgress } from "./proband/uploads.js";

export { chosenFiles, forgetFiles } from "./proband/uploads.js";

const THUMB_REM = 1.75;
const TAP_PIXELS = 10;
const WIDEST_BOX = 12;

const all = (selector, within = form()) => [...(within?.querySelectorAll(selector) ?? [])];
const boxOf = (range) => range.closest(".control").querySelector("input[type=text]");
const announce = (input) => input.dispatchEvent(new Event("change", { bubbles: true }));

let touch = null;

export function refresh() {
  showAnswers();
  fitScales();
  showProgress();
  keepOrder();
}

function showAnswers() {
  all(".slider input[type=range]").forEach(showSlider);
  all(".ranking .control").forEach(showRanking);
  all("[data-total]").forEach(showTotal);
  all(".question.slider, .question.number.each").forEach(fitBoxes);
  all(".question input[type=date]").forEach(noteUnfinished);
  all(".question .in-words").forEach(showDateInWords);
  options.showTextBoxes();
}

function amountIn(box) {
  const { units, coarse } = box.dataset;
  return numbers.read(box.value, {
    mark: screen().dataset.mark,
    units: units ? JSON.parse(units) : all(".unit", box.parentElement).map((unit) => unit.textContent),
    coarse: coarse && coarse === "true",
  });
}

function showSlider(range) {
  const amount = amountIn(boxOf(range));
  range.toggleAttribute("data-touched", amount !== null);
  if (amount !== null) {
    range.value = numbers.written(amount);
    range.removeAttribute("aria-valuetext");
  } else {
    range.setAttribute("aria-valuetext", range.dataset.unanswered);
  }
}

// Puts each label of a slider under its value. If their words do not fit side by side, every second one moves down.
function fitMarks(list) {
  const marks = [...list.children];
  const { min, max } = list.parentElement.querySelector("input[type=range]");
  const places = marks.map((mark) => (mark.dataset.value - min) / (max - min || 1));
  for (const skip of [1, 2]) {
    list.toggleAttribute("data-staggered", skip === 2);
    marks.forEach((mark, index) => {
      const at = places[index];
      const gap = Math.min(1, ...[at - places[index - skip], places[index + skip] - at].filter(Number.isFinite));
      // A label at an end cannot spread to both sides, so it gets most of the gap to its neighbour.
      const [endShare, middleShare] = { 2: [0.5, 1], 3: [0.65, 0.7] }[Math.ceil(marks.length / skip)] ?? [0.6, 0.8];
      const room = at === 0 || at === 1 ? gap * endShare : Math.min(gap * middleShare, 2 * at, 2 - 2 * at);
      mark.dataset.side = at === 0 ? "start" : at === 1 ? "end" : "middle";
      mark.style.setProperty("--at", at);
      mark.style.setProperty("--room", room);
    });
    if (marks.every((mark) => mark.scrollWidth <= mark.clientWidth + 1)) return;
  }
}

function slide(range) {
  const text = range.valueAsNumber.toLocaleString("en", { useGrouping: false, maximumSignificantDigits: 15 });
  boxOf(range).value = text.replace(".", screen().dataset.mark);
}

// Phones ignore a tap on the thumb, even a hidden one, and iPhones also ignore a tap on the track.
function tap(range, x) {
  const { left, width } = range.getBoundingClientRect();
  const thumb = THUMB_REM * parseFloat(getComputedStyle(document.documentElement).fontSize);
  const [min, max] = [Number(range.min), Number(range.max)];
  const fromLeft = (x - left - thumb / 2) / (width - thumb);
  const value = min + (max - min) * (getComputedStyle(range).direction === "rtl" ? 1 - fromLeft : fromLeft);
  const onThumb = Math.abs(value - range.valueAsNumber) < ((max - min) * thumb) / (2 * (width - thumb));
  if (onThumb && "touched" in range.dataset) return;
  range.value = value;
  slide(range);
  announce(range);
}

function showRanking(control) {
  const ranked = all("select", control).map((select) => select.value);
  for (const button of all("button.option", control)) {
    const place = ranked.indexOf(button.value) + 1;
    button.querySelector(".rank").textContent = place || "";
    button.setAttribute("aria-pressed", place > 0);
  }
}

function rank(button) {
  const selects = all("select", button.closest(".control"));
  const before = selects.map((select) => select.value).filter(Boolean);
  const others = before.filter((value) => value !== button.value);
  const after = others.length < before.length ? others : [...before, button.value];
  selects.forEach((select, place) => (select.value = after[place] ?? ""));
  announce(selects[0]);
}

function showTotal(question) {
  const amounts = all("input[type=text]", question).filter((box) => box.value.trim()).map(amountIn);
  const sum = amounts.reduce((so, amount) => so + (amount ?? numbers.ZERO), numbers.ZERO);
  const unread = amounts.includes(null) ? " + ?" : "";
  question.querySelector("output").textContent = numbers.written(sum, screen().dataset.mark) + unread;
}

// Makes a question's narrow boxes wide enough for every value of its sliders, and for what is typed.
function fitBoxes(question) {
  const lengths = all(".amount input", question).map((box) => box.value.length);
  for (const { min, max, step } of all("input[type=range]", question)) {
    const decimals = Math.max(...[min, step].map((text) => text.replace(/^[^.]*/, "").length));
    lengths.push(...[min, max].map((text) => text.split(".")[0].length + decimals));
  }
  question.style.setProperty("--digits", Math.min(Math.max(1, ...lengths), WIDEST_BOX));
}

// Puts a scale's points below each other if their words do not fit side by side.
function fitScales() {
  all(".marks").forEach(fitMarks);
  const scales = all(".question.worded, .question.side_by_side");
  scales.forEach((scale) => scale.removeAttribute("data-stacked"));
  const wraps = (points) => points.firstElementChild.offsetTop !== points.lastElementChild.offsetTop;
  scales.filter((scale) => all(".options", scale).some(wraps)).forEach((scale) => scale.setAttribute("data-stacked", ""));
}

// A browser sends nothing for a date such as 11/31 or one without a year, as if the box were empty.
// A second input under the same name tells the server, which then asks again.
function noteUnfinished(box) {
  const note = box.parentElement.querySelector("[data-unfinished]");
  if (!box.willValidate || box.validity.badInput === Boolean(note)) return;
  if (note) return note.remove();
  const input = Object.assign(document.createElement("input"), { type: "hidden", name: box.name, value: "unfinished" });
  input.dataset.unfinished = "";
  box.parentElement.append(input);
}

// The browser decides whether the day or the month is typed first. The month's name shows a mix-up.
function showDateInWords(line) {
  const day = line.parentElement.querySelector("input[type=date]").valueAsDate;
  const style = { dateStyle: "long", timeZone: "UTC", calendar: "gregory" };
  line.textContent = day?.toLocaleDateString(screen().lang, style) ?? "";
}

// Any change to the attribute `value` would empty the box of an unfinished date, so a reply must not make one.
htmx.registerExtension("proband-dates", {
  htmx_before_morph_node(_, { oldNode, newNode }) {
    if (oldNode.matches("input[type=date]") && !oldNode.value) newNode.setAttribute("value", oldNode.defaultValue);
    return true;
  },
});

function clear(button) {
  const question = button.closest(".question");
  const first = question.querySelector("input");
  if (button.closest(".attached")) button.closest(".attached").remove();
  else all("input:checked", question).forEach((input) => (input.checked = false));
  all(".row", question).forEach(options.noteTouched);
  first.focus();
  announce(first);
}

function checkFile(input) {
  const error = document.getElementById(`${input.id}-error`);
  const message = refusal(input);
  if (message) {
    input.value = "";
    error.removeAttribute("data-corrected");
    error.setAttribute("role", "alert");
    error.textContent = message;
    keepOrder();
  }
  showProgress();
}

// Takes away the errors about an answer that has been changed. Next checks it again.
function dropErrors(control) {
  const holders = [control.closest(".row"), control.closest(".question")].filter(Boolean);
  const errors = holders.flatMap((holder) => all(":scope > .error:not(:empty)", holder));
  if (!errors.length) return;
  if (errors.length === all(".error:not(:empty):not(.summary)").length) errors.push(...all(".summary:not(:empty)"));
  for (const error of errors) {
    // Its space stays, so that nothing moves away under a finger.
    error.style.setProperty("--height", `${error.getBoundingClientRect().height}px`);
    error.setAttribute("data-corrected", "");
    error.textContent = "";
  }
  for (const marked of all("[aria-invalid]", control.closest(".question"))) {
    if (!marked.closest(".row")?.querySelector(".error:not(:empty)")) marked.removeAttribute("aria-invalid");
  }
}

// Listen in the capturing phase, so that the inputs are right before a draft or a submit reads them.
function on(type, action) {
  const listener = (event) => {
    // This listener may run before the one that stops clicks while the page is being sent.
    if (event instanceof MouseEvent && form()?.hasAttribute("data-locked")) return;
    if (form()?.contains(event.target)) {
      action?.(event.target, event);
      showAnswers();
    }
  };
  addEventListener(type, listener, true);
}

on("input", (target) => {
  if (touch) touch.slid = true;
  if (target.matches(".slider input[type=range]")) slide(target);
  options.keepApart(target);
  options.noteTouched(target);
  dropErrors(target);
});
on("change", (target, event) => {
  if (!event.isTrusted) options.keepApart(target);
  options.noteTouched(target);
  // A box that was typed in reports its change only when it is left, which may be after Next has refused it.
  if (!event.isTrusted || !target.matches("input[type=text], textarea")) dropErrors(target);
  if (target.matches("input[type=file][data-max]")) checkFile(target);
});
on("click", (target) => {
  // A click at the very spot where the hidden thumb rests changes nothing, yet it is an answer.
  if (target.matches(".slider input[type=range]:not([data-touched])")) {
    slide(target);
    announce(target);
  }
  // To choose the default again is an answer too, though nothing changes.
  if (target.matches("input:is([type=radio], [type=range])")) options.noteTouched(target);
  const button = target.closest(".ranking button.option, button.clear");
  if (button) (button.matches(".clear") ? clear : rank)(button);
});
on("pointerdown", (range, { pointerType, clientX: x, clientY: y }) => {
  const isTouch = pointerType !== "mouse" && range.matches(".slider input[type=range]:enabled");
  touch = isTouch ? { range, x, y, before: boxOf(range).value } : null;
});
on("pointerup", (range, { clientX: x, clientY: y }) => {
  if (touch?.range === range && !touch.slid && Math.hypot(x - touch.x, y - touch.y) < TAP_PIXELS) tap(range, x);
  touch = null;
});
// The finger scrolls the page. Some browsers have moved the thumb already, which is no answer.
on("pointercancel", (range) => {
  if (touch?.range === range && touch.slid) {
    boxOf(range).value = touch.before;
    announce(range);
  }
  touch = null;
});
// No input event tells of a date that is begun, or of such a one that is deleted again.
for (const type of ["keyup", "focusout", "submit"]) on(type);
addEventListener("resize", fitScales);
