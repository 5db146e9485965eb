// The builder's screen: saving while one types, keys for the outline, and where the focus goes.

const PAUSE_MS = 300;
const CHECK_MS = 250;
const WAYS = { ArrowUp: "up", ArrowDown: "down", ArrowLeft: "out", ArrowRight: "in" };

const editor = document.getElementById("editor");
const details = () => document.getElementById("details");
const current = () => editor.querySelector("#outline [aria-current]");
const button = (deed) => details().querySelector(`button[value="${CSS.escape(deed)}"]`);
let timer = null;
let checking = null;
let typed = 0;
let saved = 0;
// The button whose reply is awaited. Until then, the form describes an outline that is out of date.
let pressed = null;
let isByKey = false;

function save() {
  clearTimeout(timer);
  if (!pressed) htmx.trigger(editor, "edited");
}

editor.addEventListener("input", ({ target }) => {
  if (target.name === "type") return button("retype").click();
  if (target.closest("#result")) return;
  if (target.closest("#details")) typed += 1;
  clearTimeout(timer);
  timer = setTimeout(save, target.matches("select, [type=checkbox]") ? 0 : PAUSE_MS);
});

document.addEventListener("submit", (event) => {
  if (event.target !== editor) return;
  if (pressed) {
    event.preventDefault();
    return event.stopPropagation();
  }
  clearTimeout(timer);
  pressed = event.submitter.value;
  editor.toggleAttribute("data-slow", pressed.startsWith("run:"));
}, true);

editor.addEventListener("htmx:config:request", ({ detail: { ctx } }) => (ctx.typed = typed));

editor.addEventListener("htmx:finally:request", ({ detail: { ctx } }) => {
  if (ctx.sourceElement !== editor) return;
  const isSaved = ctx.response?.status === 200;
  if (isSaved) {
    saved = ctx.typed;
    clearTimeout(checking);
    checking = setTimeout(() => htmx.trigger(document.getElementById("checker"), "recheck"), CHECK_MS);
  }
  if (!ctx.request.submitter) return;
  const deed = pressed;
  pressed = null;
  editor.removeAttribute("data-slow");
  if (isSaved && details().dataset.after) arrive(deed);
  else if (isSaved && saved !== typed) save();
});

// The form has been replaced.
function arrive(deed) {
  const after = details().dataset.after;
  delete details().dataset.after;
  saved = typed;
  history.replaceState(null, "", `?at=${editor.elements.at.value}`);
  current()?.scrollIntoView({ block: "nearest" });
  const first = details().querySelector(".palette button, .control :is([type=text], textarea)");
  const same = after === "retype" ? editor.elements.type : button(deed);
  const target = isByKey || after === "show" || after === "delete" ? current() : ["add", "offer"].includes(after) ? first : same;
  if (!["undo", "redo"].includes(after)) (target && !target.disabled ? target : current())?.focus({ preventScroll: true });
  if (after === "add") first?.select();
  isByKey = false;
}

editor.addEventListener("keydown", (event) => {
  if (!event.target.closest("#outline") || !(event.key in WAYS)) return;
  if (event.altKey) {
    event.preventDefault();
    const move = event.target === current() && button(WAYS[event.key]);
    if (move && !move.disabled && !pressed) {
      isByKey = true;
      move.click();
    }
  } else if (event.key === "ArrowUp" || event.key === "ArrowDown") {
    event.preventDefault();
    const items = [...editor.querySelectorAll("#outline .item")];
    items[items.indexOf(event.target) + (event.key === "ArrowUp" ? -1 : 1)]?.focus();
  }
});

addEventListener("beforeunload", (event) => saved !== typed && event.preventDefault());
