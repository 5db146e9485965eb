"""How soon the builder's preview shows an edit, in a study of 100 pages."""

import json
import os
import secrets
import statistics
import tempfile
from pathlib import Path

from proband.testing.browser import chromium
from proband.testing.served import served

PAGES = 100
EDITS = 30

# From the moment at which the pause after typing is over, until the frame has loaded the text.
_EDIT = """async (text) => {
  const frame = document.getElementById("frame"), form = document.getElementById("editor");
  const loaded = new Promise((done) => frame.addEventListener("load", done, { once: true }));
  form.elements["v.title"].value = text;
  const start = performance.now();
  htmx.trigger(form, "edited");
  await loaded;
  if (!frame.contentDocument.body.textContent.includes(text)) throw Error("It is not shown.");
  return performance.now() - start;
}"""


def _page(number: int) -> dict[str, object]:
    earlier = f" You said {{{{ player.n{number - 1} }}}}." if number else ""
    content = [
        {"type": "Prose", "text": f"This is page **{number}**.{earlier}"},
        {"type": "Integer", "name": f"n{number}", "label": "How many?", "min": 0, "max": 9},
        {"type": "Likert", "name": f"l{number}", "label": "Rate these", "each": ["a", "b", "c"]},
        {"type": "Choice", "name": f"c{number}", "label": "Which?", "options": ["x", "y", "z"]},
    ]
    return {"type": "Page", "name": f"page{number}", "content": content}


def run() -> None:
    password = os.environ["PROBAND_ADMIN_PASSWORD"] = secrets.token_hex(8)
    with tempfile.TemporaryDirectory() as temporary, chromium() as browser:
        folder = Path(temporary, "long")
        folder.mkdir()
        study = {"format": 1, "title": "Long", "steps": list(map(_page, range(PAGES)))}
        (folder / "study.json").write_text(json.dumps(study))
        with served([folder, "--db", Path(temporary, "bench.db")]) as server:
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            page.goto(f"{server.url}/admin")
            page.fill("[name=password]", password)
            page.keyboard.press("Enter")
            page.wait_for_selector("h1:text-is('Sessions')")
            page.goto(f"{server.url}/admin/builder/long?at=steps.{PAGES // 2}")
            times = [page.evaluate(_EDIT, f"Edit {number}") for number in range(EDITS)]
    print(
        f"builder: the preview of {PAGES} pages follows an edit in "
        f"{statistics.median(times):.0f} ms (median), {max(times):.0f} ms (slowest of {EDITS})"
    )
