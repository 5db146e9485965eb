// Lets an item of the builder's outline be dragged to another place. A finger scrolls the outline instead.

import { editor, send } from "./builder.js";

const DRAG_PIXELS = 6;
const EDGE_PIXELS = 40;
const SCROLL_PIXELS = 10;

const outline = () => document.getElementById("outline");
// The item under the pressed button: { path, category, startY, x, y, isMoving, place }.
let drag = null;

// Returns where an item would go if it were dropped on `row`, as a path and a name for the mark to show.
function placeAt(row) {
  const { path, category, holds, end } = row?.dataset ?? {};
  if (!row || `${path ?? end}.`.startsWith(`${drag.path}.`) && (path || end !== drag.path)) return null;
  const { top, height } = row.getBoundingClientRect();
  const part = (drag.y - top) / height;
  const fitsInside = holds === drag.category;
  if (category !== drag.category) return fitsInside ? { to: end, mark: path ? "inside" : "before" } : null;
  if (fitsInside && part > 0.3 && (part < 0.7 || row.nextElementSibling)) return { to: end, mark: "inside" };
  if (part < 0.5) return { to: path, mark: "before" };
  return { to: path.replace(/\d+$/, (index) => Number(index) + 1), mark: "after" };
}

function showPlace() {
  for (const marked of outline().querySelectorAll("[data-drop]")) delete marked.dataset.drop;
  if (!drag) return;
  const row = document.elementFromPoint(drag.x, drag.y)?.closest("#outline .item");
  drag.place = placeAt(row);
  if (drag.place) (drag.place.mark === "after" ? row.parentElement : row).dataset.drop = drag.place.mark;
}

function scrollAtEdges() {
  if (!drag) return;
  const { top, bottom } = outline().getBoundingClientRect();
  const way = drag.y < Math.max(top, 0) + EDGE_PIXELS ? -1 : drag.y > Math.min(bottom, innerHeight) - EDGE_PIXELS ? 1 : 0;
  if (way && Math.abs(drag.y - drag.startY) > EDGE_PIXELS / 2) outline().scrollBy(0, way * SCROLL_PIXELS);
  showPlace();
  requestAnimationFrame(scrollAtEdges);
}

function stop() {
  drag = null;
  editor.removeAttribute("data-dragging");
  showPlace();
}

editor.addEventListener("pointerdown", ({ target, button, pointerType, clientY }) => {
  const row = target.closest("#outline [data-path]");
  if (row && button === 0 && pointerType !== "touch") drag = { ...row.dataset, startY: clientY };
});

addEventListener("pointermove", ({ clientX: x, clientY: y, buttons }) => {
  if (!drag) return;
  if (!buttons) return stop();
  Object.assign(drag, { x, y });
  if (drag.isMoving || Math.abs(y - drag.startY) < DRAG_PIXELS) return;
  drag.isMoving = true;
  editor.setAttribute("data-dragging", "");
  scrollAtEdges();
});

addEventListener("pointerup", () => {
  if (drag?.isMoving) showPlace();
  const { path, place } = drag ?? {};
  stop();
  if (place) send(`drop:${path}:${place.to}`);
});

addEventListener("keydown", ({ key }) => key === "Escape" && stop());
