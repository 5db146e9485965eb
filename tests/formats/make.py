"""Writes the sample of the current format, and its exports. A released one is never made again.

Run it from the project's folder, with PYTHONPATH=tests:. and the `dev` extra installed.
"""

import io
import os
import shutil
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.endpoint import Endpoint

from proband.export.shapes.registry import SHAPES
from proband.runtime.engine import Engine
from proband.runtime.pages.visit import Submission
from proband.runtime.sessions import lifecycle
from proband.runtime.sessions.joining import JoinRequest
from proband.runtime.sessions.lifecycle import SessionOptions
from proband.store.database import open_database
from proband.store.schema import FORMAT
from proband.study.loading import loader
from support import Site, play_bots, run

HERE = Path(__file__).parent
APART = ("panel", "trust_apart")


def play(folder):
    plan = loader.load(HERE / "study")
    plan.folder = Path("/studies/study")
    site = Site(folder, plan)
    tabs = [site.join(f"label=person{n}&wave=1") for n in range(1, 7)]
    for n, tab in enumerate(tabs[:5]):
        photo = io.BytesIO(b"a photo"), "me.png"
        about = {"town": f"Köln {n}", "mail": f"p{n}@example.org", "_signals": "20 0 0"}
        tab.post(**about, photo=photo, agree__fun=n + 1, agree__fair=3)
    tabs[5].post(town="Not sent", _do="draft")
    for _ in range(4):
        for n, tab in enumerate(tabs[1:5]):
            if 'data-page="give' in tab.reload():
                tab.post(give=n + 1)
        site.wait(0), site.wait(21), site.wait(0)
    for n, tab in enumerate(tabs[:4]):
        tab.reload()
        tab.post(_action="chat", _key=f"line-number-{n}", text=f'Said "hello" {n}')
        tab.post()
    site.intervene(1, "correct", variable="town", answers={"town": "Bonn"}, reason="Told us")
    site.api("POST", "payment-runs")
    site.api("POST", "payment-runs/1/paid")
    site.intervene(2, "pay", amount="0.50", reason="Waited")
    site.api("POST", "participants/3/erasure", {"confirm": "s"})
    site.db.close()
    return site.path


def play_apart(location):
    """Adds the sessions "panel" and "trust_apart", each with someone in the middle."""
    plans = [loader.load(HERE / "apart" / name) for name in APART]
    with closing(open_database(location)) as db:
        engine = Engine(db, plans)
        for plan in plans:
            plan.folder = Path("/studies", plan.name)
            with db.write() as tx:
                lifecycle.open_session(tx, plan, time.time(), SessionOptions(plan.name, seed=1))
            play_bots(engine, plan.name, 2)
        late = engine.join("trust_apart", JoinRequest({"label": "late"}))
        engine.submit(late, Submission(engine.show(late).player.visit))


if __name__ == "__main__":
    os.environ.update(OPENAI_BASE_URL=Endpoint().url, OPENAI_API_KEY="none", PROBAND_MODEL="stub")
    target = HERE / str(FORMAT)
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        db = play(Path(scratch))
        play_apart(db)
        shutil.copy(db, target / "sample.sqlite")
        for shape in SHAPES.keys() - {"codes"} | {"records:chat"}:
            file = target / f"{shape.replace(':', '-')}.jsonl"
            run("export", "s", "--shape", shape, "--personal", "-o", file, "--db", db)
