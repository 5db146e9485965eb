// Keeps small things in the tab's own storage, which outlasts a reload but not the tab.

export function read(key) {
  try {
    return JSON.parse(sessionStorage.getItem(key));
  } catch {
    return null; // Storage is switched off.
  }
}

// Writing null deletes the entry.
export function write(key, value) {
  try {
    if (value === null) sessionStorage.removeItem(key);
    else sessionStorage.setItem(key, JSON.stringify(value));
  } catch {
    // Storage is switched off or full.
  }
}

export function keys(prefix) {
  try {
    return Object.keys(sessionStorage).filter((key) => key.startsWith(prefix));
  } catch {
    return [];
  }
}

export const controls = () => [...document.querySelectorAll("#form :is(input, select, textarea)[name]")];

// Puts a form's data, given as URLSearchParams, back into these controls.
export function fill(targets, kept) {
  const seen = new Map();
  for (const control of targets) {
    const values = kept.getAll(control.name);
    if (control.type === "radio" || control.type === "checkbox") {
      control.checked = values.includes(control.value);
    } else if (control.type !== "file" && (control.type !== "hidden" || "captured" in control.dataset || "kept" in control.dataset)) {
      const place = seen.get(control.name) ?? 0;
      seen.set(control.name, place + 1);
      control.value = values[place] ?? control.value;
    }
  }
}
