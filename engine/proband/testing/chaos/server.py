"""Runs the server of a chaos run, which can be killed and whose clock the run controls."""

import logging
import multiprocessing
import os
import signal
import socket
import sys
import threading
import time
from ctypes import c_double
from multiprocessing.process import BaseProcess
from pathlib import Path

from proband.runtime.engine import Engine
from proband.runtime.sessions import deploy
from proband.services.background import Background
from proband.services.mail.mailer import Mailer
from proband.services.mail.smtp import MailServer
from proband.services.tasks import Tasks
from proband.store.database import open_database
from proband.study.loading.loader import load
from proband.study.loading.plan import Plan
from proband.web.app import create_app
from proband.web.server import run
from proband.web.server.process import ServerProcess

SUFFIX = "-chaos"
"""This is added to the study's name, so that a real server never runs these sessions."""

if sys.platform == "win32":
    _processes = multiprocessing.get_context("spawn")
else:
    _processes = multiprocessing.get_context("forkserver")


class ChaosServer:
    """Starts and kills a real server on loopback. Its clock moves only with `move_clock`.

    The port stays open throughout, so a request during a restart waits instead of failing.
    """

    def __init__(self, plan: Plan, db: str, log: Path, workers: int = 1) -> None:
        self._workers = workers
        self.mail_server: MailServer | None = None
        """The server that gets the mails of real sessions. A chaos run has only a test session."""
        self._folder, self._db, self.log = plan.folder, db, log
        self._listener = run.listen("127.0.0.1", 0)
        self.port: int = self._listener.getsockname()[1]
        self._clock = _processes.RawValue(c_double, float(int(time.time())))
        self._process: BaseProcess | None = None

    def now(self) -> float:
        return float(self._clock.value)

    def move_clock(self, to: float) -> None:
        self._clock.value = to

    @property
    def is_alive(self) -> bool:
        return bool(self._process and self._process.is_alive())

    def start(self) -> None:
        # Preload the modules, so that a restart need not import them again.
        _processes.set_forkserver_preload([__name__, "gevent.monkey", "gunicorn.app.base"])
        arguments = self._listener, self._folder, self._db, self._clock, self.log, os.getpid()
        options = self._workers, self.mail_server
        self._process = _processes.Process(target=_serve, args=(*arguments, *options))
        self._process.start()

    def kill(self) -> None:
        """Kill all the server's processes at once, so that none can finish what it is doing."""
        if self._process and self._process.pid:
            self._process.kill()
            _kill_group(self._process.pid)
            self._process.join()
        self._process = None

    def close(self) -> None:
        self.kill()
        self._listener.close()


def _kill_group(leader: int) -> None:
    if sys.platform != "win32":
        try:
            os.killpg(leader, signal.SIGKILL)
        except (ProcessLookupError, PermissionError):
            return  # The server had not started a worker yet.


def _serve(
    listener: socket.socket,
    folder: Path,
    db: str,
    clock: c_double,
    log: Path,
    driver: int,
    workers: int,
    mail_server: MailServer | None,
) -> None:
    if sys.platform != "win32":
        os.setsid()
    with log.open("ab") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    logging.basicConfig(format="%(message)s")
    run.prepare_process()
    plan, leader = load(folder, SUFFIX), os.getpid()
    site = run.address(listener)

    def start() -> ServerProcess:
        # The engine need not print the study's errors: the report reads them from the log.
        engine = Engine(open_database(db), [plan], lambda: clock.value, lambda error: None)
        deploy.deploy_all(engine, force=True)
        Background(Tasks(engine), Mailer(engine, site, mail_server), real_time=False).start()
        threading.Thread(target=_exit_with_driver, args=(driver, leader), daemon=True).start()
        return ServerProcess(create_app(engine))

    run.run(start, listener, workers)


def _exit_with_driver(driver: int, leader: int) -> None:
    """Kill the server once the process that drives the run has ended.

    The server has a process group of its own, so it would otherwise outlive a killed driver.
    """
    while sys.platform != "win32":
        time.sleep(1)
        try:
            os.kill(driver, 0)
        except ProcessLookupError:
            _kill_group(leader)
