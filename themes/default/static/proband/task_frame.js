// Defines `proband` inside a task's frame, before the task's own scripts run. The frame cannot reach
// the participant's address, so all goes through task.js in the page around it.

(() => {
  const tell = (type, content) => parent.postMessage({ proband: type, ...content }, "*");
  const { stringify, parse } = JSON;
  const questions = [];

  // Returns null for what JSON cannot hold, such as an object that contains itself.
  function toJson(value) {
    try {
      return stringify(value) ?? null;
    } catch {
      return null;
    }
  }

  window.proband = {
    data: window.name.startsWith("proband:") ? parse(window.name.slice("proband:".length)) : null,
    record: (row) => tell("record", { json: toJson(row) }),
    finish: (value) => tell("finish", { json: toJson(value ?? true) }),
    saved: () => new Promise((resolve) => tell("saved", { id: questions.push(resolve) - 1 })),
  };

  addEventListener("message", ({ source, data }) => source === parent && questions[data.id]?.(data.rows));

  // With capturing, this also hears of a script that could not be loaded.
  addEventListener("error", ({ target }) => (target === window || target.tagName === "SCRIPT") && tell("error"), true);
  addEventListener("unhandledrejection", () => tell("error"));
  addEventListener("DOMContentLoaded", () => tell("started"));

  // A sandboxed frame throws at the mere mention of storage or cookies. These last as long as the frame.
  for (const name of ["localStorage", "sessionStorage"]) {
    const methods = {
      getItem: (key) => (Object.hasOwn(store, key) ? String(store[key]) : null),
      setItem: (key, value) => void (store[key] = String(value)),
      removeItem: (key) => void delete store[key],
      clear: () => Object.keys(store).forEach(methods.removeItem),
      key: (index) => Object.keys(store)[index] ?? null,
      get length() {
        return Object.keys(store).length;
      },
    };
    const store = Object.create(methods);
    Object.defineProperty(window, name, { value: store, configurable: true });
  }
  Object.defineProperty(document, "cookie", { get: () => "", set() {}, configurable: true });
})();
