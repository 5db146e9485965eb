"""A real session whose study is edited while people take part, without a web server."""

import json
import time

from proband.agents.endpoints.client import ModelClient
from proband.runtime.engine import Engine
from proband.runtime.jobs import claim
from proband.runtime.pages.visit import Submission
from proband.runtime.sessions import deploy, lifecycle
from proband.runtime.sessions.joining import JoinRequest
from proband.runtime.ticker import Ticker
from proband.services.tasks import Tasks
from proband.store.database import open_database
from proband.study.loading.loader import load, load_built
from proband.testing import Sandbox
from support import assert_rebuilds, run, write_study


def built(folder, *steps, **options):
    document = {"format": 1, "title": "Test", "steps": list(steps), **options}
    (folder / "study.json").write_text(json.dumps(document))
    return load_built((folder / "study.json").read_bytes(), folder, "study")


def written(folder, source):
    return load(write_study(folder / "study", source))


def page(name, *content):
    """A page of a built study. A plain word stands for a question, and other text for itself."""

    def item(one):
        if isinstance(one, dict):
            return one
        if one.isidentifier():
            return {"type": "Integer", "name": one, "label": one}
        return {"type": "Prose", "text": one}

    return {"type": "Page", "name": name, "content": [*map(item, content)]}


class Fieldwork:
    def __init__(self, plan, location=None, **session):
        self.db, self.now, self.errors = open_database(location), time.time(), []
        with self.db.write() as tx:
            lifecycle.open_session(
                tx, plan, self.now, lifecycle.SessionOptions("s", seed=1, **session)
            )
        self.engine = Engine(self.db, [], lambda: self.now, self.errors.append, server="")
        self.deploy(plan)

    def deploy(self, plan, *how, **options):
        """Deploy from the builder, or restart with a Python study."""
        if plan.built:
            return deploy.publish(self.engine, plan, *how, **options)
        engine = Engine(self.db, [plan], lambda: self.now, self.errors.append, server="")
        report = deploy.deploy_all(engine, *how)
        self.engine = engine
        return report

    def restart(self):
        self.engine = Engine(self.db, [], lambda: self.now, self.errors.append, server="")
        return deploy.deploy_all(self.engine)

    def join(self, session="s"):
        return Person(self, self.engine.join(session, JoinRequest()))

    def wait(self, seconds=0):
        ticker = Ticker(self.engine)
        ticker.save_presence()
        self.now += seconds
        with self.db.write() as tx:
            tx.deployments.save_heartbeat("study", self.now)
        while ticker.tick():
            pass
        while jobs := claim(self.engine, 1):
            Tasks(self.engine, ModelClient(1)).do(jobs[0])

    def table(self, shape="wide"):
        box = object.__new__(Sandbox)
        box._engine, box._session = self.engine, "s"
        return box.table(shape)

    def assert_verifies(self):
        assert_rebuilds(self.db, "s")
        for how in ([], ["--run-stored-source"]):
            assert "session ran" not in run("verify", "s", "--db", self.db.location, *how).output


class Person:
    """Sends the page that they last loaded, as a browser does, even if the study has changed."""

    def __init__(self, fieldwork, token):
        self.fieldwork, self.token, self.pages, self.sent = fieldwork, token, [], []
        self.reload()

    def reload(self):
        self.screen = self.fieldwork.engine.show(self.token)
        return self

    @property
    def page(self):
        return self.screen.view and self.screen.view.name

    def submit(self, **answers):
        before = self.screen
        names = list(before.view.fields)
        typed = {name: [str(answers.get(name, 1))] for name in names}
        submission = Submission(before.player.visit, typed, shown=names)
        self.screen = self.fieldwork.engine.submit(self.token, submission)
        if self.screen.player.visit != before.player.visit:
            self.pages.append(before.view.name)
            self.sent += names
        return self

    def finish(self, **answers):
        for _ in range(200):
            if not self.page:
                self.fieldwork.wait()
                if not self.reload().page:
                    break
            self.submit(**answers)
        return self
