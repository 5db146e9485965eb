// Saves each translation while it is typed, one request at a time, and tries again if the server is away.

const SAVE_DELAY_MS = 400;
const RETRY_MS = 2000;

const table = document.getElementById("translations");
const unsaved = new Set();
const refused = new Set();
// For each box, the texts that the server may have from this page. It replaces no other.
const earlier = new Map();
let timer = null;
let isSaving = false;

function saveIn(wait) {
  clearTimeout(timer);
  timer = setTimeout(saveNext, wait);
}

async function saveNext() {
  const [box] = unsaved;
  if (!box || isSaving) return;
  const { value } = box;
  const { address, language, csrf } = table.dataset;
  const body = new URLSearchParams({ _csrf: csrf, language, original: box.dataset.original, translation: value });
  for (const text of earlier.get(box)) body.append("earlier", text);
  isSaving = true;
  const reply = await fetch(address, { method: "POST", body, headers: { "HX-Request": "true" } }).catch(() => null);
  const isAnswered = reply && (reply.ok || (reply.status < 500 && reply.headers.has("Proband-Problem")) || reply.status === 401);
  const said = isAnswered ? await reply.text().catch(() => "") : "Not saved yet. Keep this page open: it keeps trying.";
  isSaving = false;
  if (reply?.ok) earlier.set(box, new Set([value]));
  else earlier.get(box).add(value);
  refused[reply?.ok ? "delete" : "add"](box);
  box.setAttribute("aria-invalid", !reply?.ok);
  box.nextElementSibling.textContent = said;
  if (isAnswered && box.value === value) unsaved.delete(box);
  saveIn(isAnswered ? 0 : RETRY_MS);
}

table?.addEventListener("input", ({ target: box }) => {
  if (!earlier.has(box)) earlier.set(box, new Set([box.defaultValue]));
  unsaved.add(box);
  box.nextElementSibling.textContent = "";
  saveIn(SAVE_DELAY_MS);
});

table?.addEventListener("focusout", () => saveIn(0));

addEventListener("beforeunload", (event) => (unsaved.size || refused.size) && event.preventDefault());
