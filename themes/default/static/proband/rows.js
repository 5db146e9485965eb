// Saves the rows of proband.record, in batches. Until the server has a row, the tab keeps a copy,
// which is sent after a reload. runtime/pages/script_rows.py stores each row once.

import * as calls from "./calls.js";
import { screen } from "../screen.js";
import * as storage from "./storage.js";

const DELAY_MS = 1000;
const MOST_BYTES = 500000; // This is the limit of a row, and of a batch with several.
const MOST_ROWS = 500;
const BEACON_BYTES = 60000;

const prefix = `proband:${screen().dataset.token}:row:`;
const nameOf = (row) => `${prefix}${row.key}:${row.number}`;
const encoder = new TextEncoder();

// Each row is { visit, key, number, line, bytes, began }. The key names its attempt.
const waiting = storage
  .keys(prefix)
  .map(storage.read)
  .sort((a, b) => a.began - b.began || a.number - b.number);
let attempt = null;
let timer = null;
let queued = false;

// `json` is null for a row that JSON cannot hold. The server marks such a row, and says so in its reply.
export function add(name, json) {
  if (attempt?.visit !== calls.visit()) attempt = { visit: calls.visit(), key: calls.newKey(), began: Date.now(), number: 0 };
  if (json === null) json = '"not JSON"';
  else if (encoder.encode(json).length > MOST_BYTES) json = '"too large"';
  attempt.number++;
  const line = `${String(name).replace(/\s/g, " ").slice(0, 100)}\t${json}`;
  const row = { ...attempt, line, bytes: encoder.encode(line).length + 1 };
  waiting.push(row);
  storage.write(nameOf(row), row);
  timer ??= setTimeout(flush, DELAY_MS);
}

export function record(name, row) {
  let json = null;
  try {
    json = JSON.stringify(row) ?? null;
  } catch {
    // It contains itself, or a BigInt.
  }
  add(name, json);
}

export async function saved(name) {
  const query = { name, visit: calls.visit() };
  flush();
  return (await calls.queue(() => calls.request("rows", query))).rows;
}

// Returns the first rows that follow each other in one attempt, with the query and the body that send them.
function nextBatch(mostBytes) {
  const [{ visit, key, number: first }] = waiting;
  const batch = [];
  let bytes = 0;
  for (const row of waiting) {
    bytes += row.bytes;
    const fits = batch.length < MOST_ROWS && bytes <= mostBytes;
    if (batch.length && !(fits && row.key === key && row.number === first + batch.length)) break;
    batch.push(row);
  }
  return { batch, query: { visit, key, first }, body: batch.map((row) => row.line).join("\n") };
}

function flush() {
  clearTimeout(timer);
  timer = null;
  if (queued || !waiting.length) return;
  queued = true;
  calls.queue(async () => {
    queued = false;
    // Rows that come meanwhile wait for their own turn, or a busy script could hold up its page for ever.
    for (let left = waiting.length; left > 0; ) {
      const { batch, query, body } = nextBatch(MOST_BYTES);
      const { problems } = await calls.request("rows", query, body);
      for (const problem of problems) console.error(`Proband: ${problem}`);
      for (const row of waiting.splice(0, batch.length)) storage.write(nameOf(row), null);
      left -= batch.length;
    }
  });
}

addEventListener("proband:flush", flush);

// The tab may be closing, and its copies would go with it.
document.addEventListener("visibilitychange", () => {
  if (!document.hidden || !waiting.length) return;
  const { query, body } = nextBatch(BEACON_BYTES);
  navigator.sendBeacon(`${screen().dataset.token}/rows?${new URLSearchParams(query)}`, body);
  flush();
});

flush();
