"""What several tests share."""

import csv
import io
import random
import re
import socket
import textwrap
import time
from contextlib import suppress
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from benchmarks import meter
from click.testing import CliRunner

import backends
from proband import Study
from proband.agents.endpoints.client import ModelClient
from proband.audit.verify.findings import Findings
from proband.audit.verify.rebuild import check_state
from proband.audit.verify.replay import replay
from proband.cli import main
from proband.core.accounts import Role
from proband.runtime.engine import Engine
from proband.runtime.jobs import claim
from proband.runtime.sessions import deploy, lifecycle
from proband.runtime.sessions.joining import JoinRequest
from proband.runtime.ticker import Ticker
from proband.services import accounts
from proband.services.actor import Actor
from proband.services.tasks import Tasks
from proband.store.database import open_database
from proband.store.event_rules import RULES
from proband.study.loading.loader import load
from proband.study.loading.plan import Plan
from proband.testing import Sandbox, bots
from proband.web.admin.auth import passwords
from proband.web.app import create_app

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "tests" / "examples"
BENCH_SURVEY = ROOT / "benchmarks" / "bench_survey"
HTMX = {"HX-Request": "true"}
MODEL_KEY = "key-of-the-stub-endpoint"
PASSWORD, API_TOKEN = "correct horse", "a-token-for-tests"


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
        self.path = backends.current.location(folder)
        self.now = time.time()
        self.errors = []
        self.plan = study if isinstance(study, Plan) else load(study)
        self.db = open_database(self.path)
        with self.db.write() as tx:
            options = lifecycle.SessionOptions("s", **{"seed": 1, **session})
            lifecycle.open_session(tx, self.plan, self.now, options)
        self.restart()

    def restart(self, study=None, force=False):
        self.db.close()
        self.plan = load(study) if study else self.plan
        self.db = open_database(self.path)
        self.engine = Engine(self.db, [self.plan], lambda: self.now, self.errors.append)
        self.tasks = Tasks(self.engine, ModelClient(2, first_pause=0.001))
        self.app = create_app(self.engine, api_token=API_TOKEN)
        self.client = self.app.test_client(use_cookies=False)
        deploy.deploy_all(self.engine, force)

    def join(self, query="", **form):
        response = self.client.post(f"/join/s?{query}", data=form)
        assert response.status_code == 303, response.text
        return Tab(self, response.headers["Location"].removeprefix(".."))

    def api(self, method, path, body=None, status=None, **headers):
        """A path without a leading slash is one of the session "s"."""
        path = f"/api/v1{path if path.startswith('/') else f'/sessions/s/{path}'.rstrip('/')}"
        headers["Authorization"] = f"Bearer {API_TOKEN}"
        response = self.client.open(path, method=method, json=body, headers=headers)
        assert response.status_code in ([status] if status else [200, 201]), response.text
        return response.json

    def change(self, **changes):
        return self.api("PATCH", "", changes)

    def intervene(self, number, deed, status=None, **details):
        path = f"participants/{number}/interventions"
        return self.api("POST", path, {"deed": deed, **details}, status)

    def wait(self, seconds):
        """Let time pass, with the server running."""
        ticker = Ticker(self.engine)
        self.now += seconds
        with self.db.write() as tx:
            tx.deployments.save_heartbeat(self.plan.name, self.now)
        while ticker.tick():
            pass
        while jobs := claim(self.engine, 1):
            self.tasks.do(jobs[0])

    def admin(self):
        passwords.set_up(self.db, PASSWORD)
        return Admin(self.app.test_client())

    def account(self, role, *studies, name=None):
        """A new account, logged in, with its API token in `.token`."""
        name, actor = name or role, Actor(clock=lambda: self.now)
        accounts.add(self.db, name, Role(role), studies, actor)
        quick = passwords.generate_password_hash(PASSWORD, "pbkdf2:sha256:1")
        accounts.set_password(self.db, name, quick, actor)
        admin = Admin(self.app.test_client(), name)
        admin.token = accounts.new_token(self.db, name, actor)
        return admin

    def table(self, shape="wide", personal=False):
        box = object.__new__(Sandbox)
        box._engine, box._session = self.engine, "s"
        return box.table(shape, personal)


class Admin:
    """Logged in, and sending forms as htmx does."""

    def __init__(self, client, name=""):
        self.client = client
        form = {"name": name, "password": PASSWORD, "_csrf": self._token("/admin/login")}
        assert client.post("/admin/login", data=form).status_code == 303
        self.csrf = self._token("/admin")

    def _token(self, path):
        return re.search(r'name="_csrf" value="(\w+)"', self.client.get(path).text)[1]

    def get(self, path, status=200):
        response = self.client.get(f"/admin/{path}")
        assert response.status_code == status, response.text
        return response.text

    def api(self, method, path, body=None, status=200):
        headers = {"Authorization": f"Bearer {self.token}"}
        response = self.client.open(f"/api/v1/{path}", method=method, json=body, headers=headers)
        assert response.status_code == status, response.text
        return response

    def post(self, path, status=204, /, **form):
        data = {"_csrf": self.csrf, **form}
        response = self.client.post(f"/admin/{path}", data=data, headers=HTMX)
        assert response.status_code == status, response.text
        return response.text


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


def assert_rebuilds(db, session, plan=None):
    """State rebuilt from the log equals live state. With a plan, so does a replay."""
    found = []
    with db.read() as tx:
        assert tx.state.session(session).joined
        assert check_state(tx, session, Findings(found.append))
        assert_payloads_fit(tx.log.events(session))
    assert found == []
    if plan:
        assert replayed(db, session, plan)[0] == []


def assert_payloads_fit(events):
    """Each payload has the keys that its kind's TypedDict names. An erasure may take some out."""
    for event in events:
        shape, keys = RULES[event.kind].payload, event.payload.keys() - {"erased"}
        assert keys <= shape.__annotations__.keys(), event
        assert event.erased or shape.__required_keys__ <= keys, event


def replayed(db, session, plan):
    """The differences that a replay finds, and its other findings."""
    found = []
    findings = Findings(found.append)
    with db.read() as tx:
        replay(tx, session, lambda version: plan, findings)
    return [str(difference) for difference in found], findings


def run(*arguments, code=0, input=None):
    """The `proband` command."""
    result = CliRunner().invoke(main, [str(argument) for argument in arguments], input=input)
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


def log_in(context, link):
    page = context.new_page()
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(link.partition("/join/")[0] + "/admin")
    page.fill("[name=password]", PASSWORD)
    page.keyboard.press("Enter")
    page.wait_for_selector("h1:text-is('Sessions')")
    return page


def violations(page):
    found = Axe().run(page, options={"resultTypes": ["violations"]}).response["violations"]
    return [(rule["id"], node["html"]) for rule in found for node in rule["nodes"]]


def play_bots(engine, session, count):
    """Bots with panel IDs, who play as far as they can without waiting for a clock."""
    rng = random.Random(1)
    tokens = [engine.join(session, JoinRequest({"label": f"bot{n}"})) for n in range(count)]
    while moves := [(t, move) for t in tokens if (move := bots.choose(engine, t, rng))]:
        for token, move in moves:
            engine.submit(token, move.submission)


def prompt_of(request):
    return "\n".join(message["content"] for message in request["messages"])


def crowd(count, *steps, size=None, **options):
    box = Sandbox(Study("Test", *steps, **options), size=size)
    return box, [box.join() for _ in range(count)]


def groups_of(rows):
    """The groups in an export, as tuples of participants."""
    groups = {}
    for row in rows:
        groups.setdefault(row["group"], []).append(int(row["participant"]))
    return {tuple(members) for group, members in groups.items() if group}


def kill(server):
    """Kills all of a server's processes, and waits until its port can be used again."""
    for process in meter.processes(server):
        process.kill()
    # A process looks dead while its last threads still hold the port.
    address, give_up = ("127.0.0.1", int(server.url.rpartition(":")[2])), time.monotonic() + 30
    while time.monotonic() < give_up:
        with suppress(OSError), socket.create_server(address):
            return
        time.sleep(0.02)
