// The part of the document that the server replaces, and how a reply is merged into it.

export const screen = () => document.getElementById("screen");
export const form = () => document.getElementById("form");

// Any other reply is from a proxy or a hotel's login page, and must not replace a filled-in form.
export const isOurs = (response) => response.headers.has("Proband-Screen");

export function notify(key) {
  const notice = document.getElementById("notice");
  const text = key ? screen().dataset[key] : "";
  if (notice.textContent !== text) notice.textContent = text;
}

let keepErrors = false;

// Shows a screen that came by other means than a submit.
export async function swap(text) {
  const [, state] = text.match(/data-state="([^"]*)"/);
  const [visit] = state.split(".");
  const [current] = screen().dataset.state.split(".");
  if (Number(visit) < Number(current)) return; // It was overtaken by a page turn.
  keepErrors = state === screen().dataset.state;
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
  htmx_before_morph_attr(_, { attrName }) {
    return !(keepErrors && ["aria-invalid", "aria-busy"].includes(attrName));
  },
});
