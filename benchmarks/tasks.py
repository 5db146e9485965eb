"""Measures whether saving rows changes how long a task's timed trials last."""

import json
import shutil
import statistics
import subprocess
import threading
from collections.abc import Iterator
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import Page

from proband.testing.browser import chromium
from proband.testing.server import served

TRIALS, TRIAL_MS, PAIRS = 150, 50, 3
ROOT = Path(__file__).parents[1]
LIBRARIES = {
    "jspsych.js": "jspsych/dist/index.browser.js",
    "jspsych.css": "jspsych/css/jspsych.css",
    "plugin-html-keyboard-response.js": "plugin-html-keyboard-response/dist/index.browser.js",
}

_STUDY = """from proband import Study, Task

study = Study("Timed", Task("timed", "index.html"))
"""
# A trial lasts from its start until the next one's, which includes the saving of its row.
_TASK = f"""<!doctype html>
<script src="jspsych.js"></script>
<script src="plugin-html-keyboard-response.js"></script>
<link rel="stylesheet" href="jspsych.css">
<body></body>
<script>
  const starts = [];
  const mouse = Array.from({{ length: 60 }}, (_, n) => ({{ x: n, y: n, t: n, event: "move" }}));
  initJsPsych({{
    on_trial_start: () => starts.push(performance.now()),
    on_data_update: (row) => window.proband?.record(row),
    on_finish: () => console.log(JSON.stringify(starts.slice(1).map((t, n) => t - starts[n]))),
  }}).run(Array.from({{ length: {TRIALS + 1} }}, (_, n) => ({{
    type: jsPsychHtmlKeyboardResponse, stimulus: `${{n}}`, trial_duration: {TRIAL_MS},
    data: {{ mouse }},
  }})));
</script>"""


class _QuietFiles(SimpleHTTPRequestHandler):
    """Serves plain files without printing each request."""

    def log_message(self, *_: object) -> None:
        pass


def run(db: Path) -> Iterator[tuple[str, str]]:
    subprocess.run([ROOT / "scripts" / "install-task-libraries"], check=True)
    (static := db.with_name("timed") / "static").mkdir(parents=True)
    static.with_name("study.py").write_text(_STUDY)
    (static / "index.html").write_text(_TASK)
    for name, path in LIBRARIES.items():
        shutil.copy(ROOT / ".venv" / "tasks" / path, static / name)
    plain: list[float] = []
    recorded: list[float] = []
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), partial(_QuietFiles, directory=static)) as files,
        served([static.parent, "--db", db]) as server,
        chromium() as browser,
    ):
        threading.Thread(target=files.serve_forever, daemon=True).start()
        for _ in range(PAIRS):
            with browser.new_page() as page:
                page.goto(f"http://127.0.0.1:{files.server_port}/index.html")
                plain += _durations(page)
            with browser.new_page() as page:
                page.goto(f"{server.url}/join/timed")
                page.click("#_start")
                recorded += _durations(page)
        files.shutdown()
    for label, times in (("as plain files", plain), ("recorded by Proband", recorded)):
        middle, slow = statistics.median(times), statistics.quantiles(times, n=100)[98]
        yield f"a {TRIAL_MS} ms trial, {label}", f"median {middle:.1f} ms, p99 {slow:.1f} ms"
    difference = statistics.median(recorded) - statistics.median(plain)
    yield "difference of the medians", f"{difference:+.1f} ms"


def _durations(page: Page) -> list[float]:
    """Wait for the task to end, and return the milliseconds of each trial."""
    message = page.wait_for_event("console", lambda message: message.text.startswith("["))
    return [*map(float, json.loads(message.text))]
