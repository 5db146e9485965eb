// Runs opt-outs, exclusive options, the text boxes of options, and the note that a default was touched.
// The server checks all of this again, so a page without JavaScript is only less convenient.

import { form } from "../screen.js";

const all = (selector, within) => [...(within?.querySelectorAll(selector) ?? [])];
const isTicked = (input) => input.matches("input:is([type=checkbox], [type=radio])");

// Shows the text box of each option that is chosen, and hides the others.
export function showTextBoxes() {
  for (const box of all(".option-text", form())) {
    const controls = all("select, input:checked, button[type=submit]", box.closest(".row"));
    box.toggleAttribute("data-chosen", controls.some((control) => control.value === box.dataset.option));
  }
}

// Takes away whatever cannot stand together with what was just entered in a row.
export function keepApart(control) {
  const row = control.closest(".row");
  if (!row || (isTicked(control) ? !control.checked : !control.value)) return;
  if (control.closest(".option-text, .other")) return;
  if (control.closest(".opt-out") || "exclusive" in control.dataset) {
    all("input, select, textarea", row).filter((other) => other !== control).forEach(empty);
    row.querySelector(".attached")?.remove();
  } else {
    all(".opt-out input, [data-exclusive]", row).forEach(empty);
  }
}

function empty(control) {
  // An option's text is kept, in case they choose the option again.
  if (isTicked(control)) control.checked = false;
  else if (control.type !== "range" && !control.closest(".option-text, .other")) control.value = "";
}

export function noteTouched(control) {
  const holder = control.closest(".row") ?? control.closest(".question");
  for (const { name } of all("[name]", holder)) {
    const note = form().elements[`${name}__touched`];
    if (note?.type === "hidden") note.value = "1";
  }
}
