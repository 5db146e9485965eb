// Runs a participant's page: sets up each page that arrives, and starts its own scripts.
// Pages also work without JavaScript.
// New files go into proband/, since a study's own file would replace one of the same name in this folder.

import "./proband/fallbacks.js";
import * as actions from "./actions.js";
import * as back from "./proband/back.js";
import * as drafts from "./drafts.js";
import * as pictures from "./proband/pictures.js";
import * as redraws from "./proband/redraws.js";
import * as sending from "./proband/sending.js";
import * as signals from "./signals.js";
import * as storage from "./proband/storage.js";
import * as watch from "./watch.js";
import * as widgets from "./widgets.js";
import { clearNotices, form, isOurs, notify, screen, swap } from "./screen.js";

const DOUBLE_CLICK_MS = 500;
const ONWARD_MS = 3000;

let shownVisit = null;
let shownAt = 0;
let leaving = new AbortController();
let call = null;
let loading = false;
const hosts = screen().dataset.hosts;

document.documentElement.classList.add("js");

// This is the interface for a page's own scripts.
window.proband = {
  data: null,
  signal: leaving.signal,
  set(name, value) {
    const input = form().querySelector(`[data-captured][name="${CSS.escape(name)}"]`);
    if (!input) throw new Error(`This page has no Captured field "${name}".`);
    input.value = JSON.stringify(value);
    drafts.changed();
  },
  submit() {
    form().requestSubmit();
  },
};

function arrive() {
  const first = shownVisit === null;
  shownVisit = screen().dataset.visit;
  shownAt = first ? 0 : performance.now();
  sending.begin();
  redraws.begin();
  clearNotices();
  leaving.abort();
  leaving = new AbortController();
  // Someone who has waited in another tab sees from the title that the wait is over.
  const away = call && (document.hidden || !document.hasFocus());
  document.title = (away ? `🔔 ${call} ` : "") + screen().dataset.title;
  call = screen().dataset.call;
  document.documentElement.lang = screen().lang;
  document.documentElement.dir = screen().dir;
  signals.begin();
  drafts.begin(first);
  actions.begin(first);
  if (first) back.begin();
  if (!first) window.scrollTo(0, 0);
  loading = "pictures" in screen().dataset;
  if (loading) showWithPictures(first);
  else show(first);
}

async function showWithPictures(first) {
  const { signal } = leaving;
  // The first page has been hidden since it came, which was before this script did.
  const since = first ? (performance.getEntriesByType("navigation")[0]?.responseEnd ?? 0) : performance.now();
  await pictures.loaded();
  if (signal.aborted) return;
  loading = false;
  signals.begin(); // The time to the first click starts now.
  show(first);
  watch.follow();
  screen().dataset.ready = shownVisit;
  document.dispatchEvent(new Event("proband:shown"));
  pictures.report((performance.now() - since) / 1000, signal);
}

function show(first) {
  screen().dataset.shown = "";
  // When screens are shown side by side in frames, one must not take the focus from another.
  if (!first && (window === top || document.hasFocus())) document.getElementById("main").focus({ preventScroll: true });
  runScripts();
  const onward = document.getElementById("onward");
  if (onward && !first) setTimeout(() => location.assign(onward.href), ONWARD_MS);
}

async function runScripts() {
  const { signal } = leaving;
  const visit = shownVisit;
  Object.assign(window.proband, { data: JSON.parse(form()?.dataset.data ?? "null"), signal });
  if (!document.querySelector("#form[data-scripts], #_files, #_task")) return;
  const scripts = await import("./proband/scripts.js");
  if (!signal.aborted) await scripts.run(visit, signal);
}

function afterSwap() {
  // A document keeps the security policy that it came with, but an edit of the study may allow other hosts.
  if (screen().dataset.hosts !== hosts) return location.reload();
  if (screen().dataset.visit !== shownVisit) {
    arrive();
  } else if (form()) {
    screen().toggleAttribute("data-shown", !loading);
    // The server holds the clock of a page that gets its first picture only now, or was paused.
    if (!loading && "held" in screen().dataset) pictures.report(0, leaving.signal);
    window.proband.data = JSON.parse(form().dataset.data ?? "null");
    document.dispatchEvent(new Event("proband:update"));
  }
  // Only a study with waves has this input.
  for (const input of document.getElementsByName("_zone")) input.value = Intl.DateTimeFormat().resolvedOptions().timeZone ?? "";
  widgets.refresh();
  if (document.querySelector("[data-media]")) import("./proband/media.js").then((media) => media.refresh(leaving.signal));
  if (document.querySelector("[data-recorder]")) import("./proband/recorder.js").then((recorder) => recorder.refresh(leaving.signal));
  actions.followChats();
  sending.refresh();
  redraws.refresh();
  watch.follow();
  if (!loading) screen().dataset.ready = shownVisit;
}

function focusFirstError() {
  const error = form()?.querySelector(".error:not(:empty):not(.summary)");
  const controls = error?.closest(".row, .question, .action")?.querySelectorAll("input, select, textarea, button");
  const visible = [...(controls ?? [])].filter((control) => control.offsetParent);
  const other = visible.find((control) => control.matches(".other input") && !control.value.trim());
  const target = other ?? visible.find((control) => control.checked) ?? visible[0];
  (error?.parentElement ?? screen()).scrollIntoView({ block: error?.closest(".action") ? "nearest" : "start" });
  (target ?? document.getElementById("_error"))?.focus({ preventScroll: true });
}

// Ignore the second half of a double click, which may land on the next page if the server is quick.
document.addEventListener(
  "click",
  (event) => {
    if (event.detail > 1 && performance.now() - shownAt < DOUBLE_CLICK_MS) {
      event.preventDefault();
      event.stopPropagation();
    }
  },
  true,
);

// Likewise, a second Enter must not pass a reminder that has only just appeared.
document.addEventListener(
  "keydown",
  (event) => {
    const isEarly = event.repeat || performance.now() - shownAt < DOUBLE_CLICK_MS;
    if (event.key === "Enter" && isEarly && form()?.elements._reminded && event.target.type !== "textarea") event.preventDefault();
  },
  true,
);

document.addEventListener("htmx:after:swap", afterSwap);

// The server has replied to a send, and the participant is still on the same page.
document.addEventListener("proband:answered", ({ detail: { status, submitter } }) => {
  // After a reminder, the second half of a double click would go on without an answer.
  if (actions.isAction(submitter) || status === 422) shownAt = performance.now();
  if (status === 422) focusFirstError();
});

document.addEventListener("submit", async (event) => {
  if (event.target.id !== "messages") return;
  event.preventDefault();
  const body = new URLSearchParams(new FormData(event.target));
  const request = { method: "POST", body, headers: { "HX-Request": "true" } };
  const response = await fetch(screen().dataset.token, request).catch(() => null);
  const arrived = response && isOurs(response);
  notify(arrived ? null : "offline", "poll");
  if (arrived) await swap(await response.text());
});

// The browser's own Back may restore an old page from its cache.
addEventListener("pageshow", (event) => event.persisted && location.reload());

for (const type of ["focus", "visibilitychange"]) {
  addEventListener(type, () => document.hidden || (document.title = screen().dataset.title));
}

// A script's rows may be left from before a reload, even if this page has no script.
if (storage.keys(`proband:${screen().dataset.token}:row:`).length) import("./proband/rows.js");

afterSwap();
