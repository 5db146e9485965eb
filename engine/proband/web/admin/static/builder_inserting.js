// Puts values, pictures and pasted lists into the inputs of the builder's form.

import { editor, send } from "./builder.js";

const BULLET = /^[ \t]*(?:[•◦▪‣·○●☐□\uf0b7]|[-*–o](?=\t))[ \t]*/gm;
const CODE_AND_TAB = /^([\w.-]+?)[.)]?\t+/gm;

const problem = () => editor.querySelector(".problem");
let lastInput = null;

editor.addEventListener("focusin", ({ target }) => {
  if (target.matches("#details [data-takes]")) lastInput = target;
});

// Returns the input that had the cursor last if it takes one of these kinds, and else the first that does.
function inputFor(...kinds) {
  if (lastInput?.isConnected && kinds.includes(lastInput.dataset.takes)) return lastInput;
  const inputs = [...editor.querySelectorAll("#details [data-takes]")].filter((one) => kinds.includes(one.dataset.takes));
  const first = inputs.find((one) => one.matches("textarea:not([data-list]), [name='v.label']")) ?? inputs[0];
  first?.setSelectionRange(first.value.length, first.value.length);
  return first;
}

function insert(input, text) {
  input.closest("details")?.setAttribute("open", "");
  input.focus();
  input.setRangeText(text, input.selectionStart, input.selectionEnd, "end");
  input.dispatchEvent(new Event("input", { bubbles: true }));
}

editor.addEventListener("change", ({ target }) => {
  if (!target.matches("#inserter select") || !target.value) return;
  const { value, dataset } = target.selectedOptions[0];
  const input = inputFor("text", "formula");
  target.value = "";
  if (input) insert(input, input.dataset.takes === "text" ? dataset.text : value);
});

async function upload(file) {
  const body = new FormData();
  body.set("_csrf", editor.elements._csrf.value);
  body.set("file", file);
  editor.setAttribute("data-slow", "");
  const reply = await fetch(editor.dataset.pictures, { method: "POST", body, headers: { "HX-Request": "true" } }).catch(() => null);
  editor.removeAttribute("data-slow");
  if (reply?.ok) return (await reply.json()).path;
  problem().textContent = reply?.headers.has("Proband-Problem") ? await reply.text() : "The picture did not arrive. Try again, or choose a smaller one.";
  return null;
}

editor.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-upload]");
  if (!button) return;
  const chooser = Object.assign(document.createElement("input"), { type: "file", accept: "image/*" });
  chooser.addEventListener("change", async () => {
    const path = await upload(chooser.files[0]);
    if (!path) return;
    if (!button.isConnected) return void (problem().textContent = "Another item was chosen meanwhile, so the picture was not put in.");
    if (button.dataset.upload) return send(`picture:${button.dataset.upload}:${path}`);
    const input = inputFor("text", "file");
    if (input.dataset.takes === "text") return insert(input, `<img src="${path}" alt="">`);
    input.select();
    insert(input, path.replace("static/", ""));
  });
  chooser.click();
});

editor.addEventListener("paste", (event) => {
  const { target, clipboardData } = event;
  const text = clipboardData.getData("text/plain").replace(/\r\n?/g, "\n").replace(/\n+$/, "");
  const cell = target.closest(".cells") && target.name.match(/\.(\d+)\.(\d+)$/);
  // A story of several lines is one cell. Cells from a spreadsheet have tabs, or fill a column of short boxes.
  if (cell && (text.includes("\t") || (target.matches("input") && text.includes("\n")))) {
    event.preventDefault();
    editor.elements.pasted.value = text;
    send(`table:paste-${cell[1]}-${cell[2]}`);
  } else if (target.matches("[data-list]") && /[\n\t]/.test(text)) {
    event.preventDefault();
    const lines = text.replace(BULLET, "");
    insert(target, target.dataset.list === "options" ? lines.replace(CODE_AND_TAB, "$1 = ") : lines);
  }
});
