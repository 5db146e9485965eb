// Draws the simple Markdown of a reply that is still being written. The server draws the finished one.
// It makes elements and text nodes, so nothing in a reply can become HTML.

// A mark that is not closed yet counts up to the end, so that its stars do not show meanwhile.
const MARKED = /\*\*(.*?)(?:\*\*|\*?$)|`([^`]*)(?:`|$)|(^|[^\w*])\*(?![\s*])([^*]*)(?:\*|$)/;
const ITEM = /^\s*(?:[-*+]|(\d{1,9})[.)]) +/;
const HEADING = /^#{1,6} +/;

function element(name, ...children) {
  const made = document.createElement(name);
  made.append(...children);
  return made;
}

function inline(text) {
  const found = text.match(MARKED);
  if (!found) return [text];
  const [whole, strong, code, before = "", emphasis] = found;
  const made = code === undefined ? element(strong === undefined ? "em" : "strong", ...inline(strong ?? emphasis)) : element("code", code);
  return [text.slice(0, found.index) + before, made, ...inline(text.slice(found.index + whole.length))];
}

export function render(text) {
  const blocks = [];
  let open = null;
  const begin = (name) => blocks.push((open = element(name)));
  for (const line of text.split("\n")) {
    const item = line.match(ITEM);
    if (line.startsWith("```")) {
      if (open?.matches("pre")) open = null;
      else begin("pre");
    } else if (open?.matches("pre")) {
      open.append(`${line}\n`);
    } else if (!line.trim()) {
      open = null;
    } else if (item) {
      const name = item[1] ? "ol" : "ul";
      if (!blocks.at(-1)?.matches(name)) begin(name);
      open = blocks.at(-1);
      if (item[1] && !open.children.length) open.start = item[1];
      open.append(element("li", ...inline(line.slice(item[0].length))));
    } else if (HEADING.test(line)) {
      blocks.push(element("p", element("strong", ...inline(line.replace(HEADING, "")))));
      open = null;
    } else if (open) {
      (open.matches("p") ? open : open.lastChild).append(element("br"), ...inline(line));
    } else {
      begin("p");
      open.append(...inline(line));
    }
  }
  return blocks;
}
