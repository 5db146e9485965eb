// Starts the author's own JavaScript on a page, and gives it the rest of `proband`.
// page.js loads this only for a page that has some.

import * as calls from "./calls.js";
import * as rows from "./rows.js";
import { form } from "../screen.js";

// A library runs once in a document, since declaring its names again would be an error.
const libraries = new Map();

Object.assign(window.proband, {
  act: calls.act,
  record: rows.record,
  saved: rows.saved,
  attach(name, content, filename = content.name ?? `${name}.${content.type.split(/[/;+]/)[1]}`) {
    const input = form().querySelector(`[type=file][name="${CSS.escape(name)}"]`);
    if (!input) throw new Error(`This page has no Upload field "${name}".`);
    const chosen = new DataTransfer();
    chosen.items.add(new File([content], filename, { type: content.type }));
    input.files = chosen.files;
    input.dispatchEvent(new Event("change", { bubbles: true }));
  },
});

function loaded(element) {
  return new Promise((resolve) => {
    element.addEventListener("load", () => resolve(true));
    element.addEventListener("error", () => resolve(false));
  });
}

async function runLibrary(address) {
  if (!libraries.has(address)) {
    const script = Object.assign(document.createElement("script"), { src: address });
    libraries.set(address, loaded(script));
    document.head.append(script);
  }
  if (await libraries.get(address)) return;
  libraries.delete(address);
  throw new Error(`${address} could not be loaded.`);
}

export async function run(visit, signal) {
  const words = (text = "") => text.split(" ").filter(Boolean);
  const { scripts } = form().dataset;
  const box = document.getElementById("_task");
  if (box) return (await import("./task.js")).run(box, signal);
  for (const address of words(document.getElementById("_files")?.dataset.libraries)) {
    if (!signal.aborted) await runLibrary(address);
  }
  for (const script of words(scripts)) {
    // A module runs once per URL. The fragment makes it run on each visit, from the cache.
    if (!signal.aborted) await import(new URL(`${script}#${visit}`, location.href));
  }
}
