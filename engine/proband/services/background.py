"""Runs a server's deadlines, jobs, mails and backups in threads, beside its requests."""

import logging
import threading
import time
from contextlib import suppress

from proband.runtime.jobs import LEASE_SECONDS, claim
from proband.runtime.ticker import Ticker
from proband.services.backups import BackupPlan
from proband.services.mail.mailer import Mailer
from proband.services.tasks import Tasks
from proband.store.queries.jobs import Job
from proband.store.sql import Unavailable

log = logging.getLogger("proband")

_TICK_SECONDS = 0.1
_MAIL_SECONDS = _BACKUP_SECONDS = 1.0
_JOBS_AT_ONCE = 1024
"""This is above the limit on model calls, so jobs that queue for a model hold up no script."""


class Background:
    """Handles deadlines as they pass, claims due jobs, and runs each job in a thread of its own."""

    def __init__(
        self,
        tasks: Tasks,
        mailer: Mailer,
        real_time: bool = True,
        backups: BackupPlan | None = None,
    ) -> None:
        """Pass `real_time=False` if a test moves the clock, so that a jump is not an outage."""
        self._real_time, self._backups = real_time, backups
        self._tasks = tasks
        self._engine = engine = tasks.engine
        self._ticker = Ticker(engine)
        self._running: set[Job] = set()
        self._leases_renewed_at = 0.0
        self._stopping = tasks.client.stopping
        self._stopped = False
        self._thread = threading.Thread(target=self._loop, daemon=True)
        # A slow mail server must hold up no deadline.
        self._mail_thread = threading.Thread(target=self._mail_loop, args=[mailer], daemon=True)

    def start(self) -> None:
        self._thread.start()
        self._mail_thread.start()
        if self._backups:
            threading.Thread(target=self._backup_loop, args=[self._backups], daemon=True).start()

    def stop(self, seconds: float) -> None:
        """Start no more jobs, and wait for those under way, since a model's reply costs money."""
        self._stopping.set()
        give_up = time.monotonic() + seconds
        while self._running and time.monotonic() < give_up:
            time.sleep(0.02)
        self._mail_thread.join(max(0, give_up - time.monotonic()))
        self._stopped = True
        self._thread.join(1)
        with suppress(Unavailable):
            self._ticker.save_presence()

    def _loop(self) -> None:
        while not self._stopped:
            pause = 1.0
            try:
                if self._real_time:
                    self._ticker.heartbeat()
                fired = self._ticker.tick()
                has_jobs = any(p.interactive or p.built for p in self._engine.plans.values())
                started = has_jobs and self._start_jobs()
                pause = 0.005 if fired or started or not self._real_time else _TICK_SECONDS
            except Unavailable as error:
                log.error("%s", error)
            except Exception:
                log.exception("Checking for deadlines and jobs failed. The server will try again.")
            time.sleep(pause)

    def _mail_loop(self, mailer: Mailer) -> None:
        while not self._stopping.wait(_MAIL_SECONDS if self._real_time else 0.02):
            try:
                if any(plan.study.contact for plan in self._engine.plans.values()):
                    mailer.send_due(self._stopping.is_set)
            except Unavailable as error:
                log.error("%s", error)
            except Exception:
                log.exception("Sending mails failed. The server will try again.")

    def _backup_loop(self, plan: BackupPlan) -> None:
        while not self._stopping.wait(_BACKUP_SECONDS):
            try:
                plan.make_if_due(self._engine.db, self._engine.clock)
            except Unavailable as error:
                log.error("%s", error)

    def _start_jobs(self) -> bool:
        """Renew running jobs' leases, and start the due jobs. Return True if any was started."""
        engine, now = self._engine, self._engine.clock()
        if self._running and now - self._leases_renewed_at > LEASE_SECONDS / 3:
            with engine.transaction() as tx:
                tx.jobs.renew(list(self._running), now + LEASE_SECONDS)
            self._leases_renewed_at = now
        jobs = claim(engine, 0 if self._stopping.is_set() else _JOBS_AT_ONCE - len(self._running))
        for job in jobs:
            self._running.add(job)
            threading.Thread(target=self._run_job, args=[job], daemon=True).start()
        return bool(jobs)

    def _run_job(self, job: Job) -> None:
        try:
            self._tasks.do(job)
        except Exception:
            log.exception("A job failed, and will be tried again when its lease has run out.")
        finally:
            self._running.discard(job)
