// Sends the admin's forms, shows their notices and errors, and keeps its pages up to date.

const NOTE_MS = 7000;
const KEPT_ATTRIBUTES = ["open", "aria-busy"];

const live = () => document.getElementById("live");
const stale = document.getElementById("stale");
const note = document.getElementById("note");
let isPressed = false;

document.documentElement.classList.add("js");

// A page that refreshes itself is morphed every few seconds. Keep what has been typed, ticked or opened.
htmx.registerExtension("proband-admin", {
  htmx_before_morph_node(_, { oldNode, newNode }) {
    if (oldNode.dataset?.keep !== undefined) return oldNode.dataset.keep !== newNode.dataset.keep;
    if (oldNode.matches("time")) return oldNode.dateTime !== newNode.dateTime;
    // A ticked participant's box keeps the visit that they were on when it was ticked, so that a command
    // never applies to a later page. A form keeps its request key until that has been used.
    if (oldNode.matches("[name=who]:checked")) oldNode.dataset.latest = newNode.value;
    return !oldNode.matches("[name=who]:checked, [name=_once]");
  },
  htmx_before_morph_attr: (_, { attrName }) => !KEPT_ATTRIBUTES.includes(attrName),
});

document.addEventListener("htmx:before:request", (event) => {
  const { sourceElement: source, request } = event.detail.ctx;
  if (source.matches("[data-poll]")) return;
  if (source === live()) {
    // Skip the refresh while the pointer is down, or a button could move away in the middle of a click.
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
  if (wasSent && response) updateTickedVisits();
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
  // Reset only this form. A reload would empty the page's other forms too.
  form.reset();
  form.elements._once.value = crypto.getRandomValues(new BigUint64Array(2)).join("");
  showNote(text);
  htmx.trigger(live(), "refresh");
}

// Once a form has been answered, give each ticked box its participant's current visit.
function updateTickedVisits() {
  for (const box of document.querySelectorAll("[data-latest]")) {
    box.value = box.dataset.latest;
    delete box.dataset.latest;
  }
}

function showLocalTimes() {
  for (const time of document.querySelectorAll("time")) {
    const style = "seconds" in time.dataset ? { timeStyle: "medium" } : { dateStyle: "medium", timeStyle: "short" };
    // A receipt has a language of its own. Its digits and calendar are those of the participant's pages.
    const language = time.closest(".receipt")?.lang;
    if (language) Object.assign(style, { dateStyle: "long", calendar: "gregory", numberingSystem: "latn" });
    const text = new Date(time.dateTime).toLocaleString(language, style);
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

// Reload at once when a choice changes, so that what can be copied from the page fits the choices.
// The fragment brings the focus back to the input.
document.addEventListener("change", ({ target }) => {
  if (!target.form?.matches("[data-submit-on-change]")) return;
  target.form.action = `#${target.id}`;
  target.form.submit();
  // Until the new page is there, a button would still act on the old choices.
  for (const button of document.querySelectorAll("main form[method=post] button")) button.disabled = true;
});

// Choosing another study loads the seat map anew. Take along the ticks that were changed by hand.
const seatTicks = new Map(JSON.parse(sessionStorage.getItem("seats")));
sessionStorage.removeItem("seats");
for (const box of document.querySelectorAll(".map [name=seat]")) {
  if (seatTicks.has(box.value)) box.checked = seatTicks.get(box.value);
}
document.addEventListener("input", ({ target }) => target.matches(".map [name=seat]") && seatTicks.set(target.value, target.checked));
document.addEventListener("click", ({ target }) => target.matches(".studies a") && sessionStorage.setItem("seats", JSON.stringify([...seatTicks])));

// Enter would press a form's first button. An input's data-enter names the button to press instead.
document.addEventListener("keydown", (event) => {
  const { form, dataset } = event.target;
  if (event.key === "Enter" && dataset.enter) {
    event.preventDefault();
    form.querySelector(`button[value=${dataset.enter}]`).click();
  }
});

document.addEventListener("click", (event) => {
  const { target } = event;
  // The second half of a double click may land on the next page, where it would send a form unseen.
  if (event.detail > 1 && target.closest("form[method=post] button")?.type === "submit") event.preventDefault();
  if (target === note) note.textContent = "";
  if (target.matches("[data-print]")) print();
  if (target.matches("[data-copy]")) {
    target.closest(".copy").querySelector("input, textarea").select();
    // Labs use plain HTTP, where there is no navigator.clipboard.
    if (document.execCommand("copy")) showNote("Copied.");
  }
});

function showNote(text) {
  note.textContent = text;
  // A note of several lines lists refusals, so it stays until it is clicked.
  if (!text.includes("\n")) setTimeout(() => note.textContent === text && (note.textContent = ""), NOTE_MS);
}

addEventListener("pointerdown", ({ target }) => (isPressed = !target.closest("select, option")));
for (const type of ["pointerup", "pointercancel", "pointermove", "blur"]) {
  addEventListener(type, (event) => (isPressed &&= Boolean(event.buttons)));
}
addEventListener("pageshow", (event) => event.persisted && location.reload());
document.addEventListener("htmx:after:swap", showLocalTimes);
showLocalTimes();
showNote(note.textContent || (sessionStorage.getItem("note") ?? ""));
sessionStorage.removeItem("note");
