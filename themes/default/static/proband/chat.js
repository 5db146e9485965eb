// Runs a page's chats: shows a model's reply as it grows and who is typing, and scrolls along.

import { screen } from "../screen.js";
import { render } from "./chat_markdown.js";

const TYPING_MS = 3000;
const NEAR_END_PX = 40;

// By chat, the newest draft that the server has sent: { visit, turn, text }.
const drafts = new Map();
let typedAt = -Infinity;

const chatNamed = (name) => document.getElementById(`a-${name}`);

// Reads the server's events to their end. Returns the new page, if any, and the time left.
export async function read(response) {
  const reader = response.body.getReader();
  const decoder = new TextDecoder();
  let rest = "";
  let ending = null;
  for (let piece; !(piece = await reader.read()).done; ) {
    const events = (rest + decoder.decode(piece.value, { stream: true })).split("\n\n");
    rest = events.pop();
    for (const event of events.map((line) => JSON.parse(line.slice("data: ".length)))) {
      if (event.chat) take(event);
      else if ("screen" in event || "left" in event) ending = { text: event.screen ?? "", left: event.left ?? null };
    }
  }
  if (!ending) throw new Error("The stream broke off.");
  return ending;
}

function take({ chat: name, turn, text, more, typing }) {
  const chat = chatNamed(name);
  if (turn !== undefined) drafts.set(name, { visit: screen().dataset.visit, turn, text: text ?? drafts.get(name).text + more });
  if (!chat) return;
  if (typing) chat.querySelector(".typing").textContent = typing.join(" ");
  showDraft(chat);
  follow(chat.querySelector(".lines"));
}

function showDraft(chat) {
  const draft = drafts.get(chat.dataset.chat);
  if (draft?.visit !== screen().dataset.visit || String(draft.turn) !== chat.dataset.turn) return;
  chat.querySelector(".draft").hidden = false;
  chat.querySelector(".draft .written").replaceChildren(...render(draft.text));
}

// Keeps the newest line in view, unless the participant has scrolled up to read.
function follow(log) {
  const newer = log.parentElement.querySelector(".newer");
  if (!log.readingBack) log.scrollTop = log.scrollHeight;
  else if (newer && log.scrollHeight > log.seenHeight) newer.hidden = false;
  log.seenHeight = log.scrollHeight;
  log.seenTop = log.scrollTop;
}

function fit(box) {
  box.style.removeProperty("--lines");
  if (box.value) box.style.setProperty("--lines", `${box.scrollHeight + 2}px`);
}

// Call this after each redraw.
export function refresh() {
  for (const chat of document.querySelectorAll("[data-turn]")) showDraft(chat);
  for (const box of document.querySelectorAll(".chat textarea")) fit(box);
  for (const log of document.querySelectorAll(".lines")) follow(log);
}

function toEnd(log) {
  log.readingBack = false;
  follow(log);
}

document.addEventListener(
  "scroll",
  ({ target: log }) => {
    if (!log.matches?.(".lines")) return;
    const isAtEnd = log.scrollHeight - log.scrollTop <= log.clientHeight + NEAR_END_PX;
    // Text that arrives between a scroll and its event must not count as scrolling up.
    if (isAtEnd || log.scrollTop < log.seenTop) log.readingBack = !isAtEnd;
    log.seenTop = log.scrollTop;
    if (isAtEnd) log.parentElement.querySelector(".newer")?.setAttribute("hidden", "");
  },
  true,
);

// A phone's keyboard makes the chat smaller.
addEventListener("resize", refresh);

document.addEventListener("click", ({ target }) => {
  if (target.matches(".newer")) toEnd(target.closest(".chat").querySelector(".lines"));
});

// A tap on Send leaves the focus in the box, so that a phone's keyboard stays open.
document.addEventListener("mousedown", (event) => event.target.matches(".chat [name=_action]") && event.preventDefault());

document.addEventListener("input", ({ target }) => {
  const chat = target.closest(".chat");
  if (chat && target.matches("textarea")) refresh();
  if (!chat || !("showsTyping" in chat.dataset) || !target.value || performance.now() - typedAt < TYPING_MS) return;
  typedAt = performance.now();
  fetch(`${screen().dataset.token}/typing?${new URLSearchParams({ chat: chat.dataset.chat })}`, { method: "POST" }).catch(() => {});
});

// As in other chats, nothing happens if the box is empty or the model is still writing.
addEventListener(
  "submit",
  (event) => {
    const action = event.submitter?.closest(".chat .action");
    if (!action) return;
    if ("busy" in event.submitter.dataset || !action.querySelector("textarea, [type=text]").value.trim()) {
      event.preventDefault();
      event.stopImmediatePropagation();
    }
  },
  true,
);

document.addEventListener("proband:answered", ({ detail: { submitter } }) => {
  const log = submitter?.closest(".chat")?.querySelector(".lines");
  if (!log) return;
  typedAt = -Infinity;
  log.readingBack = false;
  refresh();
});
