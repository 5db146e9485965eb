// Finds the part of the document that the server replaces, and merges replies into it.

export const screen = () => document.getElementById("screen");
export const form = () => document.getElementById("form");

// A reply without this header is from a proxy or a hotel's login page, and must not replace a filled-in form.
export const isOurs = (response) => response.headers.has("Proband-Screen");

const notices = new Map();

// Shows the notice `key`, or with null takes it away. Each source has a notice of its own, so that a
// poll that works does not hide that a send still fails.
export function notify(key, source = "send") {
  if (key) notices.set(source, key);
  else notices.delete(source);
  const notice = document.getElementById("notice");
  const text = screen().dataset[notices.get("send") ?? [...notices.values()].pop()] ?? "";
  if (notice.textContent !== text) notice.textContent = text;
}

export function clearNotices() {
  notices.clear();
  notify(null);
}

let keepErrors = false;

// Returns true if the page already shows something newer than this reply.
function isOld(text) {
  const [theirs, ours] = [text.match(/data-state="([^"]*)"/)[1], screen().dataset.state].map((state) =>
    state.split(".").map(Number),
  );
  const samePlace = theirs[0] === ours[0] && theirs[1] === ours[1];
  return theirs[0] < ours[0] || (samePlace && theirs[2] < ours[2]);
}

// Shows a screen that htmx did not fetch, such as the reply to a poll or a draft.
export async function swap(text) {
  if (isOld(text)) return;
  keepErrors = text.includes(`data-visit="${screen().dataset.visit}"`);
  try {
    const style = keepErrors ? "outerMorph" : "outerHTML";
    await htmx.swap({ text, target: screen(), swap: style, sourceElement: document.body });
  } finally {
    keepErrors = false;
  }
}

htmx.registerExtension("proband", {
  htmx_before_morph_node(_, { oldNode, newNode }) {
    if (keepErrors && oldNode.matches(".error")) return false;
    // What was typed while the request was under way is newer than the reply.
    if (oldNode.matches("textarea")) newNode.textContent = oldNode.defaultValue;
    if (oldNode.matches("input[type=text], input[type=date], input[data-captured]")) {
      newNode.setAttribute("value", oldNode.value);
    }
    if (oldNode.matches("input[type=radio], input[type=checkbox]")) {
      newNode.toggleAttribute("checked", oldNode.defaultChecked);
    }
    return true;
  },
  htmx_before_morph_attr(element, { attrName }) {
    if (attrName === "data-shown") return false;
    if (attrName === "tabindex" && element === document.activeElement) return false;
    return !(keepErrors && ["aria-invalid", "aria-busy", "data-ready"].includes(attrName));
  },
});
