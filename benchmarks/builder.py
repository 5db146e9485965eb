"""Measures how soon the builder answers, in an imported survey of 500 questions."""

import os
import secrets
import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks.importing import long_survey
from proband.qualtrics import importer
from proband.testing.browser import chromium
from proband.testing.server import served

TRIES = 15
PAUSES_MS = (300, 700, 1500)
"""The builder checks the study after a pause, so some actions come during such a check."""

# The editor waits for a pause in typing. This times from the end of that pause, or from a click.
_TIME = """async ([input, argument]) => {
  const form = document.getElementById("editor"), frame = document.getElementById("frame");
  const loaded = new Promise((done) => frame.addEventListener("load", done, { once: true }));
  const answered = new Promise((done) => {
    document.addEventListener("htmx:finally:request", function listen({ detail: { ctx } }) {
      if (ctx.sourceElement !== form) return;
      document.removeEventListener("htmx:finally:request", listen);
      requestAnimationFrame(() => setTimeout(done, 0, ctx.response.status));
    });
  });
  const start = performance.now();
  if (input) {
    form.elements[input].value = argument;
    htmx.trigger(form, "edited");
  } else form.querySelector(`button[value="${argument}"]`).click();
  if ((await answered) !== 200) throw Error("It was refused.");
  if (input === "v.label") {
    await loaded;
    if (!frame.contentDocument.body.textContent.includes(argument)) throw Error("It is not shown.");
  }
  return performance.now() - start;
}"""


def run(db: Path) -> Iterator[tuple[str, str]]:
    password = os.environ["PROBAND_ADMIN_PASSWORD"] = secrets.token_hex(8)
    importer.convert(long_survey(), "long.qsf").write(folder := db.with_name("long"))
    selected, tries = "steps.56", range(TRIES)
    actions = {
        "choose a question": [("", f"show:{selected}.content.{1 + n % 2}") for n in tries],
        "type, until the preview shows it": [("v.label", "Edited" + "x" * n) for n in tries],
        "move a question": [("", "down" if n % 2 else "up") for n in tries],
        "search": [("q", f"topic {n + 1}") for n in tries],
    }
    with chromium() as browser, served([folder, "--db", db]) as server:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(f"{server.url}/admin")
        page.fill("[name=password]", password)
        page.keyboard.press("Enter")
        page.wait_for_selector("h1:text-is('Sessions')")
        page.goto(f"{server.url}/admin/builder/long?at={selected}")
        opening = page.evaluate("performance.getEntriesByType('navigation')[0].domComplete")
        yield "open the editor", f"{opening:.0f} ms"
        for title, steps in actions.items():
            times = []
            for number, step in enumerate(steps):
                page.wait_for_timeout(PAUSES_MS[number % len(PAUSES_MS)])
                times.append(page.evaluate(_TIME, step))
            yield title, f"median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms"
