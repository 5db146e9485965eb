// Runs the Start page. A tab remembers the key with which it has started, so Start leads back to the
// same participant. Another link, such as one with another ID, has a key of its own.

import * as storage from "./storage.js";

const parts = document.getElementById("returning").content;
const query = new URLSearchParams(location.search);
for (const name of ["lang", "_start"]) query.delete(name);
query.sort();
const link = `proband:start:${location.pathname}?${query}`;

// Someone else needs a new key. The page's own may be in use, if the page came from the browser's cache.
const newKey = () => crypto.getRandomValues(new Uint32Array(6)).join("-").padEnd(16, "0").slice(0, 64);
const startForm = () => document.querySelector("input[name=_key]")?.form;
let fresh = newKey();

function offerReturn() {
  if (!storage.read(link) || document.querySelector("#outdated, .returning")) return;
  if (!startForm()) {
    // The session takes nobody new, but this person is in it already.
    const main = document.querySelector("main") ?? document.body;
    main.querySelector(".lead")?.remove();
    main.append(parts.querySelector("form"));
  } else if (parts.getElementById("_anew")) {
    startForm().append(parts.getElementById("_anew"));
  }
  startForm().before(parts.querySelector(".returning"));
}

addEventListener("submit", ({ target, submitter }) => {
  if (target !== startForm()) return;
  const key = submitter?.id === "_anew" ? fresh : (storage.read(link) ?? target.elements._key.value);
  target.elements._key.value = key;
  storage.write(link, key);
  if ("zone" in document.getElementById("returning").dataset && !target.elements._zone) {
    const value = Intl.DateTimeFormat().resolvedOptions().timeZone ?? "";
    target.append(Object.assign(document.createElement("input"), { type: "hidden", name: "_zone", value }));
  }
});

addEventListener("pageshow", ({ persisted }) => {
  if (!persisted) return;
  fresh = newKey();
  offerReturn();
});

offerReturn();
