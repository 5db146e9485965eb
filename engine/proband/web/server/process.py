"""Starts what one server process runs: the Flask app, and the background timers and jobs."""

import gc
import os
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from wsgiref.types import WSGIApplication

from proband.agents.endpoints.client import ModelClient
from proband.core.errors import ProbandError
from proband.runtime.chats.drafts import DraftWriter
from proband.runtime.engine import Engine
from proband.services.background import Background
from proband.services.backups import BackupPlan
from proband.services.mail.mailer import Mailer
from proband.services.mail.smtp import MailServer
from proband.services.tasks import Tasks
from proband.store.database import Database, open_database
from proband.study.loading.plan import Plan
from proband.web.app import create_app
from proband.web.server.logs import TrafficLog, log

STOP_SECONDS = 25
"""How long stopping may take. Many hosts kill a process 30 seconds after asking it to stop."""


@dataclass(frozen=True)
class ServerProcess:
    """Holds one process's WSGI app, and the functions that stop it and close its database."""

    app: WSGIApplication
    stop: Callable[[], None] = lambda: None
    """Ends the long polls, and returns once the running jobs are done."""
    close: Callable[[], None] = lambda: None


def start(
    db: str, plans: list[Plan], suffix: str, model_calls: int, site: str, backups: BackupPlan | None
) -> ServerProcess:
    """Open the database and start the app. Call it after any fork: connections cannot be shared.

    `site` is the address with which the links in mails begin.
    """
    engine = Engine(_open_with_retries(db), plans, server=suffix)
    mailer = Mailer(engine, site, None if suffix else MailServer.from_environment())
    tasks = Tasks(engine, ModelClient(model_calls), drafts=DraftWriter(engine))
    background = Background(tasks, mailer, backups=backups)
    token = os.environ.get("PROBAND_API_TOKEN", "").strip()
    app = create_app(engine, bool(suffix), token or None, backups)
    traffic = TrafficLog(app)
    background.start()
    # What has been loaded so far is never freed, so the garbage collector need not scan it.
    gc.freeze()

    def stop() -> None:
        app.extensions["proband"].watcher.close()
        background.stop(STOP_SECONDS - 5)
        traffic.log_summary()

    return ServerProcess(traffic, stop, engine.db.close)


def stop_signals() -> list[int]:
    """Return the signals that should stop the server.

    Closing the terminal sends SIGHUP, or SIGBREAK on Windows. `nohup` has SIGHUP ignored, so that
    the server goes on.
    """
    closing = [getattr(signal, name) for name in ("SIGHUP", "SIGBREAK") if hasattr(signal, name)]
    heeded = [number for number in closing if signal.getsignal(number) != signal.SIG_IGN]
    return [signal.SIGINT, signal.SIGTERM, *heeded]


def _open_with_retries(location: str) -> Database:
    """Try until the database opens. A worker that fails to start would stop the whole server.

    The database was created before the workers started, so a missing one has been deleted.
    """
    while True:
        try:
            return open_database(location, create=False)
        except ProbandError as error:
            log.error("%s", error)
            time.sleep(1)
