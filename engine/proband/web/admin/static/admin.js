// The admin's forms and live pages.

const NOTE_MS = 7000;
const KEPT = ["open", "aria-busy"];

const live = () => document.getElementById("live");
const stale = document.getElementById("stale");
const note = document.getElementById("note");
let isPressed = false;

document.documentElement.classList.add("js");

// A live page is morphed every few seconds. What someone has typed, ticked or opened must stay.
htmx.registerExtension("proband-admin", {
  htmx_before_morph_node(_, { oldNode, newNode }) {
    if (oldNode.dataset?.keep !== undefined) return oldNode.dataset.keep !== newNode.dataset.keep;
    if (oldNode.matches("time")) return oldNode.dateTime !== newNode.dateTime;
    // A tick means the page on which they were then, and a form's key stays until it has been used.
    if (oldNode.matches("[name=who]:checked")) oldNode.dataset.latest = newNode.value;
    return !oldNode.matches("[name=who]:checked, [name=_once]");
  },
  htmx_before_morph_attr: (_, { attrName }) => !KEPT.includes(attrName),
});

document.addEventListener("htmx:before:request", (event) => {
  const { sourceElement: source, request } = event.detail.ctx;
  if (source.matches("[data-poll]")) return;
  if (source === live()) {
    // Nothing may move away between the press and the release of a button.
    if (document.hidden || isPressed) event.preventDefault();
    return;
  }
  const question = request.submitter?.dataset.confirm ?? source.dataset.confirm;
  if (question && !confirm(question)) return event.preventDefault();
  source.querySelector(".problem").textContent = "";
  source.setAttribute("aria-busy", "true");
});

document.addEventListener("htmx:finally:request", ({ detail: { ctx } }) => {
  const { sourceElement: source, response } = ctx;
  const wasSent = source.hasAttribute("aria-busy");
  const go = response?.headers.get("Proband-Go");
  if (go) return location.assign(new URL(go, response.raw.url));
  source.removeAttribute("aria-busy");
  if (wasSent && response) catchUpTicks();
  if (response?.headers.has("Proband-Done")) return done(source, decodeURIComponent(response.headers.get("Proband-Done")));
  const problem = response?.headers.has("Proband-Problem") ? ctx.text : null;
  if (wasSent && response?.status !== 200) {
    const shown = source.querySelector(".problem");
    shown.textContent = problem ?? "The server did not answer. Send it again: it will count only once.";
    shown.scrollIntoView({ block: "nearest" });
  } else if (source === live() && (response || ctx.status.startsWith("error"))) {
    stale.textContent = response?.status === 200 ? "" : (problem ?? "No connection. This page is out of date.");
  }
});

function done(form, text) {
  if (!live().hasAttribute("hx-get")) {
    sessionStorage.setItem("note", text);
    return location.reload();
  }
  // No reload, which would empty the page's other forms.
  form.reset();
  form.elements._once.value = crypto.getRandomValues(new BigUint64Array(2)).join("");
  say(text);
  htmx.trigger(live(), "refresh");
}

function catchUpTicks() {
  for (const box of document.querySelectorAll("[data-latest]")) {
    box.value = box.dataset.latest;
    delete box.dataset.latest;
  }
}

function localise() {
  for (const time of document.querySelectorAll("time")) {
    const style = "seconds" in time.dataset ? { timeStyle: "medium" } : { dateStyle: "medium", timeStyle: "short" };
    const text = new Date(time.dateTime).toLocaleString(undefined, style);
    if (time.textContent !== text) time.textContent = text;
  }
}

document.addEventListener("input", ({ target }) => {
  if (target.dataset.all) {
    for (const box of document.querySelectorAll(`[type=checkbox][name=${target.dataset.all}]`)) box.checked = target.checked;
  }
  if (target.form?.id === "filters") {
    target.form.elements.page.value = 1;
    history.replaceState(null, "", `?${new URLSearchParams(new FormData(target.form))}`);
    htmx.trigger(live(), "refresh");
  }
});

// Enter would press a form's first button.
document.addEventListener("keydown", (event) => {
  const { form, dataset } = event.target;
  if (event.key === "Enter" && dataset.enter) {
    event.preventDefault();
    form.querySelector(`button[value=${dataset.enter}]`).click();
  }
});

document.addEventListener("click", ({ target }) => {
  if (target === note) note.textContent = "";
  if (target.matches("[data-print]")) print();
  if (target.matches("[data-copy]")) {
    target.closest(".copy").querySelector("input, textarea").select();
    // Labs use plain HTTP, where there is no navigator.clipboard.
    if (document.execCommand("copy")) say("Copied.");
  }
});

function say(text) {
  note.textContent = text;
  // One that lists refusals stays until it is clicked.
  if (!text.includes("\n")) setTimeout(() => note.textContent === text && (note.textContent = ""), NOTE_MS);
}

addEventListener("pointerdown", ({ target }) => (isPressed = !target.closest("select, option")));
for (const type of ["pointerup", "pointercancel", "pointermove", "blur"]) {
  addEventListener(type, (event) => (isPressed &&= Boolean(event.buttons)));
}
addEventListener("pageshow", (event) => event.persisted && location.reload());
document.addEventListener("htmx:after:swap", localise);
localise();
say(note.textContent || (sessionStorage.getItem("note") ?? ""));
sessionStorage.removeItem("note");
