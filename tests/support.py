"""What several tests share."""

import csv
import io
import re
import textwrap
import time
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from click.testing import CliRunner

from proband import Study
from proband.cli import main
from proband.runtime import sessions
from proband.runtime.engine import Engine
from proband.store.database import open_database
from proband.study.loading import load
from proband.testing import Sandbox
from proband.web.app import create_app

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "tests" / "examples"
BENCH_SURVEY = ROOT / "benchmarks" / "bench_survey"
HTMX = {"HX-Request": "true"}


def box_of(*steps, seed=1, **options):
    return Sandbox(Study("Test", *steps, **options), seed=seed)


def one(*steps, **options):
    """The first participant of a study made of these steps."""
    return box_of(*steps, **options).join()


def write_study(folder, source, **files):
    """A study's folder. In a file's keyword, __ stands for / and the last _ for a dot."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "study.py").write_text("from proband import *\n" + textwrap.dedent(source).strip())
    for name, content in files.items():
        path = folder / ".".join(name.replace("__", "/").rsplit("_", 1))
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


class Site:
    """The Flask app on a real file, with a clock that the test moves and a server that restarts."""

    def __init__(self, folder, study, **session):
        self.path = str(folder / "test.db")
        self.now = time.time()
        self.errors = []
        self.plan = load(study)
        self.db = open_database(self.path)
        with self.db.write() as tx:
            sessions.open_session(tx, self.plan, "s", self.now, **{"seed": 1, **session})
        self.restart()

    def restart(self, study=None, force=False):
        self.db.close()
        self.plan = load(study) if study else self.plan
        self.db = open_database(self.path)
        self.engine = Engine(self.db, [self.plan], lambda: self.now, self.errors.append)
        self.client = create_app(self.engine).test_client(use_cookies=False)
        self.engine.take_over(force)

    def join(self, query="", **form):
        response = self.client.post(f"/join/s?{query}", data=form)
        assert response.status_code == 303, response.text
        return Tab(self, response.headers["Location"].removeprefix(".."))

    def table(self, shape="wide", personal=False):
        box = object.__new__(Sandbox)
        box._engine, box._session = self.engine, "s"
        return box.table(shape, personal)


class Tab:
    def __init__(self, site, path):
        self.site, self.path = site, path
        self.token = path.rpartition("/")[2]
        self.reload()

    def reload(self):
        self.html = self.site.client.get(self.path).text
        return self.html

    def find(self, pattern):
        found = re.search(pattern, self.html)
        return found and found[1]

    @property
    def page(self):
        return self.find(r'data-page="([^"]*)"')

    @property
    def visit(self):
        return self.find(r'name="_visit" value="(\d+)"')

    def post(self, headers=HTMX, **form):
        data = {"_visit": self.visit, **form}
        response = self.site.client.post(self.path, data=data, headers=headers)
        if response.status_code in (200, 422):
            self.html = response.text
        return response


def assert_rebuilds(db, session):
    """State rebuilt from the log equals live state."""
    with db.write() as tx:
        live = tx.log.derived(session)
        tx.log.rebuild(session)
        assert live["players"]
        assert tx.log.derived(session) == live


def run(*arguments, code=0):
    """The `proband` command."""
    result = CliRunner().invoke(main, [str(argument) for argument in arguments])
    assert result.exit_code == code, (result.output, result.exception)
    return result


def exported(db, session, shape="wide"):
    """As the command line writes it."""
    text = run("export", session, "--db", db, "--shape", shape, "--personal").stdout_bytes.decode()
    return list(csv.DictReader(io.StringIO(text, newline="")))


def start(context, link):
    """A browser tab on a study's first page."""
    page = context.new_page()
    page.goto(link)
    page.click("#_start")
    page.wait_for_selector("#screen[data-ready]")
    return page


def violations(page):
    found = Axe().run(page, options={"resultTypes": ["violations"]}).response["violations"]
    return [(rule["id"], node["html"]) for rule in found for node in rule["nodes"]]


def crowd(count, *steps, size=None, **options):
    box = Sandbox(Study("Test", *steps, **options), size=size)
    return box, [box.join() for _ in range(count)]


def groups_of(rows):
    """The groups in an export, as tuples of participants."""
    groups = {}
    for row in rows:
        groups.setdefault(row["group"], []).append(int(row["participant"]))
    return {tuple(members) for group, members in groups.items() if group}
