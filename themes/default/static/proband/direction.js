// On a right-to-left page, keeps negative numbers and untranslated texts in their order.

import { screen } from "../screen.js";

const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]/u;
const TEXTS = "p, li, h1, h2, h3, th, td, button, .label, .optional, .unit, .caption, .study-title, :is(.option, .ends, .other) > span";
// A minus that starts a number, unlike the hyphen in "3-4" or after a Hebrew prefix.
const MINUS = /(^|[\s(:=])([-−+][0-9])/g;
const LEFT_TO_RIGHT_MARK = "\u200e";

export function keepOrder() {
  if (screen().dir !== "rtl") return;
  for (const text of screen().querySelectorAll(TEXTS)) {
    text.toggleAttribute("data-left-to-right", !RIGHT_TO_LEFT.test(text.textContent));
  }
  const walker = document.createTreeWalker(screen(), NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode;
    const holder = node.parentElement;
    // What participants type, and what they may copy, must stay as it is.
    if (holder.closest("textarea, code, [contenteditable], option:not([value]), [dir=ltr], [dir=auto]")) continue;
    if (holder.closest(TEXTS)?.hasAttribute("data-left-to-right") && !holder.matches("option")) continue;
    const marked = node.data.replace(MINUS, `$1${LEFT_TO_RIGHT_MARK}$2`);
    if (marked !== node.data) node.data = marked;
  }
}
