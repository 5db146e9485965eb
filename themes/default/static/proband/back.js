// Makes the browser's Back do what the page's Back does, or nothing if the page has none.
// It adds entries to the history, so that Back stays within this document, and then undoes each step back.

import { screen } from "../screen.js";

const depth = () => history.state?.probandDepth;
const isOver = () => !screen().dataset.poll || document.querySelector(".ending");
let newest = 0;

function addEntry() {
  history.pushState({ probandDepth: ++newest }, "");
}

export function begin() {
  // A frame shares the history of the page around it, and the kiosk theme blocks Back by itself.
  if (window !== top || document.querySelector("script[src$='/kiosk.js']")) return;
  if (depth() === undefined) history.replaceState({ probandDepth: 0 }, "");
  newest = depth();
  if (isOver()) return;
  if (newest === 0) addEntry();
  // Safari's Back skips an entry that was added before the person had done anything.
  for (const type of ["click", "keydown"]) {
    addEventListener(type, (event) => event.isTrusted && depth() === 1 && newest === 1 && addEntry(), true);
  }
}

addEventListener("popstate", () => {
  // A link to a place within the page makes an entry without a depth.
  if (!(depth() < newest)) return;
  if (isOver()) return history.go(-depth() - 1); // Let them leave.
  history.go(newest - depth());
  if (!("paused" in screen().dataset)) document.getElementById("_back")?.click();
});
