// Checks a chosen file before it is sent, and shows how far the sending has come.

import { form } from "../screen.js";

let share = null;

export const chosenFiles = () => [...(form()?.querySelectorAll("input[type=file]") ?? [])].filter((input) => input.files.length);

// Clears the file inputs that were sent. The server has those files now, and names them in its reply.
export function forgetFiles(sent) {
  for (const input of chosenFiles()) {
    if (sent.getAll(input.name).includes(input.files[0])) input.value = "";
  }
  showProgress();
}

// Returns why the server would refuse the chosen file, or "" if it would take it.
export function refusal(input) {
  const [file] = input.files;
  // A study's own copy of the template may lack the last two messages.
  const { max, tooLarge, wrongType = `${file?.name} ✗ (${input.accept})`, empty = `${file?.name} ✗ (0 MB)` } = input.dataset;
  if (!file) return "";
  if (!input.accept.split(",").some((ending) => file.name.toLowerCase().endsWith(ending))) return wrongType;
  if (file.size > Number(max)) return tooLarge;
  return file.size ? "" : empty;
}

export function showProgress() {
  form()?.querySelectorAll(".sending").forEach((line) => line.remove());
  for (const input of chosenFiles()) {
    const [line, name, bar] = ["p", "bdi", "progress"].map((tag) => document.createElement(tag));
    line.className = "sending";
    name.textContent = input.files[0].name;
    bar.setAttribute("aria-label", name.textContent);
    if (share !== null) bar.value = share;
    line.append(name, bar, share === null ? "" : ` ${Math.floor(100 * share)}%`);
    input.after(line);
  }
}

// Works like fetch for a form with files. Only XMLHttpRequest tells how much has been sent.
export function sendFiles(url, { method, body, headers, signal }) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    const show = (sent) => {
      share = sent;
      showProgress();
    };
    request.open(method, url);
    new Headers(headers).forEach((value, name) => request.setRequestHeader(name, value));
    request.upload.onprogress = ({ loaded, total }) => show(total ? loaded / total : null);
    request.onloadend = () => {
      show(null);
      const { status, statusText, responseText } = request;
      if (!status) return reject(new TypeError("The files could not be sent."));
      const lines = request.getAllResponseHeaders().split("\r\n").filter(Boolean);
      const headers = lines.map((line) => line.match(/^(.*?): ?(.*)$/).slice(1));
      resolve(new Response(responseText || null, { status, statusText, headers }));
    };
    signal?.addEventListener("abort", () => request.abort());
    request.send(body);
  });
}

document.addEventListener("htmx:config:request", ({ detail: { ctx } }) => {
  if (chosenFiles().length) ctx.fetch = sendFiles;
});
