// A participant's page: turns, retries and a page's own scripts. Everything also works without it.

import * as clock from "./clock.js";
import * as drafts from "./drafts.js";
import * as widgets from "./widgets.js";
import { form, isOurs, notify, screen, swap } from "./screen.js";

const DOUBLE_CLICK_MS = 500;
const ONWARD_MS = 3000;

let state = null;
let shownAt = 0;
let leaving = new AbortController();
let retry = null;
let failures = 0;

document.documentElement.classList.add("js");

// What a page's scripts may use.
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
  const first = state === null;
  state = screen().dataset.state;
  shownAt = first ? 0 : performance.now();
  clearTimeout(retry);
  failures = 0;
  leaving.abort();
  leaving = new AbortController();
  document.title = screen().dataset.title;
  document.documentElement.lang = screen().lang;
  document.documentElement.dir = screen().dir;
  drafts.begin(first);
  if (!first) {
    window.scrollTo(0, 0);
    document.getElementById("main").focus({ preventScroll: true });
  }
  runScripts();
  const onward = document.getElementById("onward");
  if (onward && !first) setTimeout(() => location.assign(onward.href), ONWARD_MS);
}

async function runScripts() {
  const { scripts = "", data = "null" } = form()?.dataset ?? {};
  const signal = leaving.signal;
  Object.assign(window.proband, { data: JSON.parse(data), signal });
  for (const script of scripts.split(" ").filter(Boolean)) {
    // A module runs once per address. The fragment makes it run on each visit, from the cache.
    if (!signal.aborted) await import(new URL(`${script}#${state}`, location.href));
  }
}

function settle() {
  if (screen().dataset.state !== state) arrive();
  widgets.refresh();
  clock.follow();
  screen().dataset.ready = state;
}

function focusFirstError() {
  const error = form()?.querySelector(".error:not(:empty):not(.summary)");
  const controls = error?.closest(".row, .question")?.querySelectorAll("input, select, textarea, button");
  const visible = [...(controls ?? [])].filter((control) => control.offsetParent);
  const target = visible.find((control) => control.checked) ?? visible[0];
  (error?.parentElement ?? screen()).scrollIntoView({ block: "start" });
  (target ?? document.getElementById("_error"))?.focus({ preventScroll: true });
}

// A quick server shows the next page between the two halves of a double click.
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

document.addEventListener("htmx:before:request", ({ detail: { ctx } }) => {
  clearTimeout(retry);
  drafts.pause();
  ctx.sourceElement.setAttribute("aria-busy", "true");
});

// Files may take minutes on a slow line.
document.addEventListener("htmx:config:request", ({ detail: { ctx } }) => {
  if (widgets.chosenFiles().length) ctx.request.timeout = 0;
});

document.addEventListener("htmx:before:response", (event) => {
  if (!isOurs(event.detail.ctx.response.raw)) event.preventDefault();
});

document.addEventListener("htmx:after:swap", settle);

document.addEventListener("htmx:finally:request", ({ detail: { ctx } }) => {
  const sent = ctx.request.form;
  const status = ctx.response?.status;
  sent.removeAttribute("aria-busy");
  drafts.resume();
  if (ctx.status === "swapped" || !sent.isConnected) {
    failures = 0;
    notify(null);
    if (status === 422) {
      widgets.forgetFiles(ctx.request.body);
      focusFirstError();
    }
  } else if (status === 413) {
    notify("tooLarge");
  } else {
    // Sending again is safe: the form names its visit, which counts only once.
    notify(status === 503 ? "unsaved" : "offline");
    sent.setAttribute("aria-busy", "true");
    const submitter = ctx.request.submitter;
    const wait = Math.min(1000 * 1.5 ** failures++, 8000) * (0.75 + Math.random() / 2);
    retry = setTimeout(() => sent.requestSubmit(submitter?.isConnected ? submitter : null), wait);
  }
});

// The browser's own Back may bring up a page that is long over.
addEventListener("pageshow", (event) => event.persisted && location.reload());

clock.whenChanged(async () => {
  const response = await fetch(screen().dataset.token, { headers: { "HX-Request": "true" } });
  if (isOurs(response)) await swap(await response.text());
});

settle();
