// Runs the builder's editor: saves while the researcher types, handles the outline's keys, and moves the focus.

const SAVE_DELAY_MS = 300;
const CHECK_DELAY_MS = 250;
const LONGEST_CHECK_DELAY_MS = 2500;
const RETRY_MS = 2000;
const DOUBLE_CLICK_MS = 500;
const DIRECTIONS = { ArrowUp: "up", ArrowDown: "down", ArrowLeft: "out", ArrowRight: "in" };
// These commands leave the same item selected, so what is typed meanwhile still belongs in the new form.
const MOVES = Object.values(DIRECTIONS);
// People press these several times in a row on purpose.
const REPEATABLE = [...MOVES, "undo", "redo", "table:row+", "table:column+"];

export const editor = document.getElementById("editor");
const checker = document.getElementById("checker");
const details = () => document.getElementById("details");
const current = () => editor.querySelector("#outline [aria-current]");
const button = (command) => details().querySelector(`button[value="${CSS.escape(command)}"]`);
let saveTimer = null;
let checkTimer = null;
let checkDelay = CHECK_DELAY_MS;
let checkedRevision = editor.elements.revision.value;
let editCount = 0;
let savedCount = 0;
// The command of the button whose reply has not come yet. Until it does, the form's paths may be
// out of date, so nothing else is sent.
let pressed = null;
let movedByKeyboard = false;
let lastClick = { command: null, time: 0 };
// The inputs that were changed during a move, and the one that had the focus when its reply came.
const typedMeanwhile = new Set();
let typingIn = null;
let redrawnFrom = null;

function save() {
  clearTimeout(saveTimer);
  saveTimer = null;
  if (!pressed) htmx.trigger(editor, "edited");
}

// Sends the form with a command that no button has.
export function send(command) {
  if (pressed) return;
  const scripted = document.getElementById("scripted");
  scripted.value = command;
  scripted.click();
}

editor.addEventListener("input", ({ target }) => {
  if (target.name === "type") return button("retype").click();
  if (target.closest("#result, #inserter")) return;
  if (target.matches("[data-redraws]")) {
    // Another question or comparison needs other lists after it.
    redrawnFrom = target.name;
    return send(`condition:${target.closest("[data-condition]").dataset.condition}:`);
  }
  if (target.closest("#details")) {
    editCount += 1;
    if (MOVES.includes(pressed)) typedMeanwhile.add(target);
  }
  clearTimeout(saveTimer);
  saveTimer = setTimeout(save, target.matches("select, [type=checkbox]") ? 0 : SAVE_DELAY_MS);
});

// Saving each input by itself makes it a step of its own for Undo. A button sends the form anyway.
editor.addEventListener("focusout", ({ relatedTarget }) => {
  if (saveTimer && relatedTarget?.matches("input, textarea, select")) save();
});

// The second half of a double click would act on whatever the first has put under the pointer.
editor.addEventListener("click", (event) => {
  const command = event.target.closest("button")?.value;
  if (!command || !event.detail) return; // A key has no click count.
  // Not every touch screen counts taps.
  const isSecondTap = command === "delete" && lastClick.command === command && event.timeStamp - lastClick.time < DOUBLE_CLICK_MS;
  const isRepeat = command === lastClick.command && REPEATABLE.includes(command);
  if ((event.detail > 1 || isSecondTap) && !isRepeat) event.preventDefault();
  else lastClick = { command, time: event.timeStamp };
});

document.addEventListener("submit", (event) => {
  if (event.target !== editor) return;
  if (pressed) {
    event.preventDefault();
    return event.stopPropagation();
  }
  clearTimeout(saveTimer);
  saveTimer = null;
  pressed = event.submitter.value;
  editor.toggleAttribute("data-slow", pressed.startsWith("run:"));
  // The reply will bring another item's form, so nothing typed into this one could be kept.
  details().inert = !(MOVES.includes(pressed) || pressed === "save" || pressed.startsWith("run:"));
}, true);

editor.addEventListener("htmx:config:request", ({ detail: { ctx } }) => {
  ctx.editCount = editCount;
  // While a name is half typed, other items go on reading one that it had before.
  const { "v.name": name, earlier_names: earlier } = editor.elements;
  if (name && !earlier.value.split(" ").includes(name.value)) earlier.value += ` ${name.value}`;
});

editor.addEventListener("htmx:after:request", ({ detail: { ctx } }) => {
  if (ctx.sourceElement !== editor) return;
  const active = document.activeElement;
  typingIn = active.matches("#details :is(input, textarea, select)") ? active : null;
});

// On the document, this runs after admin.js has shown its message for a failed request.
document.addEventListener("htmx:finally:request", ({ detail: { ctx } }) => {
  if (ctx.sourceElement !== editor) return;
  const isSaved = ctx.response?.status === 200;
  if (isSaved) {
    savedCount = ctx.editCount;
    checkSoon(pressed?.startsWith("run:"));
  }
  const mayPass = ctx.response ? ctx.response.status > 500 : !ctx.request.submitter?.dataset.confirm;
  if (mayPass && savedCount !== editCount) retrySoon(ctx.response?.headers.has("Proband-Problem") ? ctx.text : "The server does not answer.");
  if (!ctx.request.submitter) return;
  const command = pressed;
  pressed = null;
  editor.removeAttribute("data-slow");
  details().inert = false;
  if (isSaved && details().dataset.after) afterFormReplaced(command);
  else if (!isSaved && document.activeElement === document.body) ctx.request.submitter.focus();
  typedMeanwhile.clear();
  if (isSaved && savedCount !== editCount) save();
});

// A check holds up the server, so it runs only after a change, and a long one only after a longer pause.
function checkSoon(isForced) {
  clearTimeout(checkTimer);
  const revision = editor.elements.revision.value;
  if (revision === checkedRevision && !isForced) return;
  checkTimer = setTimeout(() => {
    const start = performance.now();
    checker.addEventListener("htmx:finally:request", ({ detail: { ctx } }) => {
      checkedRevision = ctx.response?.status === 200 ? revision : null;
      checkDelay = Math.min(Math.max(CHECK_DELAY_MS, 3 * (performance.now() - start)), LONGEST_CHECK_DELAY_MS);
    }, { once: true });
    checkedRevision = null;
    htmx.trigger(checker, "recheck");
  }, checkDelay);
}

// Shows the chosen question, which may be far down its page.
editor.addEventListener("load", ({ target: frame }) => {
  const question = frame.contentDocument?.querySelector(`[data-field="${CSS.escape(frame.dataset.field)}"]`);
  const { top, bottom } = question?.getBoundingClientRect() ?? {};
  if (bottom > frame.clientHeight) frame.contentWindow.scrollBy(0, top - frame.clientHeight / 4);
}, true);

function retrySoon(reason) {
  editor.querySelector(".problem").textContent = `${reason} Your last changes are not saved yet. Keep this page open: it keeps trying.`;
  clearTimeout(saveTimer);
  saveTimer = setTimeout(save, RETRY_MS);
}

// Copies what was typed during a move into the new form. Returns true if the cursor is back in an input.
function keepTyping() {
  const twin = (old) => details().querySelector(`[name="${CSS.escape(old.name)}"]:not([type=hidden])`);
  for (const old of typedMeanwhile) Object.assign(twin(old) ?? {}, old.type === "checkbox" ? { checked: old.checked } : { value: old.value });
  const input = typingIn && twin(typingIn);
  if (!input) return false;
  input.closest("details")?.setAttribute("open", "");
  input.focus({ preventScroll: true });
  if (typingIn.selectionStart != null) input.setSelectionRange(typingIn.selectionStart, typingIn.selectionEnd);
  return true;
}

// Updates the URL and moves the focus after the server has replaced the form.
function afterFormReplaced(command) {
  const after = details().dataset.after;
  delete details().dataset.after;
  if (!typedMeanwhile.size) savedCount = editCount;
  const isTyping = MOVES.includes(after) && keepTyping();
  history.replaceState(null, "", `?at=${editor.elements.at.value}`);
  current()?.scrollIntoView({ block: "nearest" });
  const first = details().querySelector(".palette button, .control :is([type=text], textarea)");
  const same = after === "retype" ? editor.elements.type : (editor.elements[redrawnFrom] ?? button(command));
  redrawnFrom = null;
  const target = movedByKeyboard || ["show", "delete", "drop"].includes(after) ? current() : ["add", "choose"].includes(after) ? first : same;
  if (!isTyping && !["undo", "redo"].includes(after)) (target && !target.disabled ? target : current())?.focus({ preventScroll: true });
  if (after === "add") first?.select();
  movedByKeyboard = false;
}

editor.addEventListener("keydown", (event) => {
  if (!event.target.closest("#outline") || !(event.key in DIRECTIONS)) return;
  if (event.altKey) {
    event.preventDefault();
    const move = event.target === current() && button(DIRECTIONS[event.key]);
    if (move && !move.disabled && !pressed) {
      movedByKeyboard = true;
      move.click();
    }
  } else if (event.key === "ArrowUp" || event.key === "ArrowDown") {
    event.preventDefault();
    const items = [...editor.querySelectorAll("#outline .item")];
    items[items.indexOf(event.target) + (event.key === "ArrowUp" ? -1 : 1)]?.focus();
  }
});

editor.addEventListener("click", ({ target }) => {
  if (!target.closest("[data-show-todos]")) return;
  const box = editor.elements.todos;
  box.parentElement.hidden = false;
  box.focus();
  if (!box.checked) box.click();
});

addEventListener("beforeunload", (event) => savedCount !== editCount && event.preventDefault());
