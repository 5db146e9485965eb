"""Holds the studies that a process serves, and opens transactions on their sessions.

`SessionHost` is the base class of `Engine`. The admin, the ticker and jobs change a session inside
`with engine.writing(name) as ctx:`, which locks the session, runs the block, calls `settle` and
commits. A participant's request does the same in `Engine`, but starts with a narrower lock.
"""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import update_wrapper
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from proband.core.errors import ProbandError, StudyError
from proband.runtime.context import SessionContext
from proband.runtime.sessions import lifecycle
from proband.runtime.sessions.lifecycle import NotFound
from proband.runtime.sessions.versions import VersionCache
from proband.runtime.settle import settle
from proband.runtime.stalls import Stalls
from proband.store.database import Database
from proband.store.events import Cause
from proband.store.lock_scope import LockScope, NeedsWiderLock
from proband.store.queries.state import simulation_runner
from proband.store.sql import Unavailable
from proband.store.transaction import Transaction
from proband.study.loading.loader import load_built
from proband.study.loading.plan import Plan

T = TypeVar("T")
P = ParamSpec("P")
Host = TypeVar("Host", bound="SessionHost")
log = logging.getLogger("proband")


def log_error(error: StudyError) -> None:
    """Write an error from study code to the server's log. This is the default `on_error`."""
    notes = getattr(error, "__notes__", ())
    # The error's text may quote answers, so a production server logs only this short form.
    discreet = " ".join([f"{error.where}: The study's code failed; the monitor says how.", *notes])
    log.error(
        "\n".join([str(error), *notes]), exc_info=error.__cause__, extra={"discreet": discreet}
    )


def retry_with_wider_lock(
    narrowest: LockScope,
) -> Callable[[Callable[Concatenate[Host, LockScope, P], T]], Callable[Concatenate[Host, P], T]]:
    """Decorate a method that writes one transaction, and give it its `lock_scope` argument.

    The method first runs with the narrowest lock. If it touches something outside that lock, its
    transaction is rolled back and it runs again with a wider one. That happens only on PostgreSQL:
    see `store.lock_scope`.
    """

    def decorate(
        method: Callable[Concatenate[Host, LockScope, P], T],
    ) -> Callable[Concatenate[Host, P], T]:
        def retrying(host: Host, /, *arguments: P.args, **keywords: P.kwargs) -> T:
            lock_scope = narrowest
            while True:
                try:
                    return method(host, lock_scope, *arguments, **keywords)
                except NeedsWiderLock as error:
                    lock_scope = error.needed

        return update_wrapper(retrying, method)

    return decorate


class OutdatedServer(Unavailable):
    """Raised on a write if another server has deployed a different version of the study.

    A page that gets this error tries again, and may then reach an up-to-date server.
    """


class SessionHost:
    """Holds a database, the loaded studies and a clock, and makes each transaction's context."""

    def __init__(
        self,
        db: Database,
        plans: Iterable[Plan],
        clock: Callable[[], float] = time.time,
        on_error: Callable[[StudyError], None] = log_error,
        server: str | None = None,
    ) -> None:
        """Serve `plans` from `db`. `on_error` is called with each error from study code.

        With `server`, the host also serves the studies that the builder has deployed under that
        name. The name is the server's suffix, such as "-dev", and is empty in production.
        """
        self.server = server
        self._serial = 0
        """The serial number of the last deployment from the builder that has been read."""
        self.db = db
        self.plans = {plan.name: plan for plan in plans}
        self.versions = VersionCache()
        self.stalls = Stalls()
        self.initial_studies = list(self.plans)
        self.simulation: str | None = None
        """The name of a simulation's session, if this host runs only that one."""
        self._outdated: set[str] = set()
        self.clock = clock
        self.on_error = on_error
        self.can_mail = False
        """True if this process has a mail server to send invitations through."""
        self.expiries: dict[tuple[str, int], float] = {}
        """By session and player, until when they count as present. The ticker saves these."""

    @property
    def runners(self) -> list[str]:
        """Return the `SessionState.runner` names whose deadlines and jobs this host handles."""
        if self.simulation:
            return [simulation_runner(self.simulation)]
        return [name for name in self.plans if name not in self._outdated]

    def load_published(self, tx: Transaction) -> None:
        """Load the studies that the builder has deployed since the last call, in any worker.

        An older version never replaces a newer one.
        """
        if self.server is None:
            return
        for study, serial, folder, content in tx.published.since(self.server, self._serial):
            if not content:  # The study has been deleted.
                if serial > self._serial:
                    self.plans = {name: plan for name, plan in self.plans.items() if name != study}
                    self._serial = serial
                continue
            try:
                plan = load_built(content, Path(folder), study)
            except StudyError as error:
                self.on_error(error)
                plan = None
            if plan and serial > self._serial:
                # A new object, since another thread may be going through the old one.
                self.plans = self.plans | {study: plan}
            self._serial = max(serial, self._serial)

    def context(
        self, tx: Transaction, name: str, cause: Cause = Cause.PARTICIPANT
    ) -> SessionContext:
        """Return a context for the named session, within the caller's transaction.

        It takes no lock and does not settle. To change the session, use `writing` or `settling`.
        """
        session = lifecycle.require_session(tx, name)
        if session.study not in self.plans or self.plans[session.study].built:
            self.load_published(tx)
        if session.study not in self.plans:
            raise NotFound(f'The session "{name}" runs "{session.study}", which is not served.')
        plan = self.versions.session_plan(tx, self.plans[session.study], session)
        ctx = SessionContext(tx, plan, session, self.clock(), cause, self.versions)
        ctx.cutoff = self.stalls.cutoff(ctx.now)
        ctx.can_mail |= self.can_mail
        return ctx

    def earlier_plan(self, study: str, version: str) -> Plan | None:
        """Return an earlier version of a built study, or None if no session of it has run that."""
        deployed = self.plans[study]
        if not deployed.built or version == deployed.version:
            return None
        with self.db.read() as tx:
            has_run = any(s.study == study and version in s.versions for s in tx.state.sessions())
            return self.versions.plan(tx, deployed, version) if has_run else None

    @contextmanager
    def transaction(self, priority: bool = False, exclusive: bool = False) -> Iterator[Transaction]:
        """Open a write transaction, and note in `stalls` if it has waited or taken long."""
        asked = self.clock()
        with self.db.write(priority, exclusive) as tx:
            # A timeout asks for the lock within a second of being due, so it began to wait too late
            # to tell when the stall began.
            self.stalls.note(asked, began := self.clock(), earlier=1)
            yield tx
            self.stalls.note(began, self.clock())

    @contextmanager
    def writing(self, name: str, cause: Cause = Cause.PARTICIPANT) -> Iterator[SessionContext]:
        """Yield a context in a new write transaction. Then settle, commit and report errors."""
        with self.transaction() as tx, self.settling(tx, name, cause) as ctx:
            yield ctx
        self.report_errors(ctx)

    @contextmanager
    def settling(self, tx: Transaction, name: str, cause: Cause) -> Iterator[SessionContext]:
        """Lock a session within the caller's write transaction, yield a context, and settle.

        The caller must pass the context to `report_errors` after the commit.
        """
        tx.lock_session(name)
        ctx = self._context_to_write(tx, name, cause)
        yield ctx
        settle(ctx)

    def _context_to_write(self, tx: Transaction, name: str, cause: Cause) -> SessionContext:
        """Return a context, after checking that this host may change the session.

        If the session last ran another version of the study, log that it runs this one.
        """
        ctx = self.context(tx, name, cause)
        if ctx.session.design is None:
            self.require_current(tx, self.plans[ctx.session.study])
        elif name != self.simulation:
            raise ProbandError(f'"{name}" is a simulation.\nOnly proband simulate can change it.')
        # An admin's change to a session that is over must not give it a newer codebook.
        if cause is not Cause.ADMIN or lifecycle.is_running(tx, ctx.session):
            lifecycle.record_version(ctx)
        return ctx

    def require_current(self, tx: Transaction, plan: Plan) -> None:
        """Raise `OutdatedServer` if the deployed version of the study is not the loaded one."""
        if (version := tx.deployments.version(plan.name)) not in (None, plan.version):
            raise OutdatedServer(
                f'Another server has deployed version {version} of "{plan.name}". '
                f"This one has version {plan.version}, and saves nothing more for that study.\n"
                "Restart it with the new files."
            )

    def check_versions(self, tx: Transaction) -> None:
        """Leave a study's deadlines and jobs to other servers for as long as ours is outdated."""
        for name, plan in self.plans.items():
            try:
                self.require_current(tx, plan)
            except OutdatedServer as error:
                if name not in self._outdated:
                    log.error("%s", error)
                self._outdated.add(name)
            else:
                self._outdated.discard(name)

    def report_errors(self, ctx: SessionContext) -> None:
        """Pass the transaction's errors from study code to `on_error`. Call it after the commit."""
        for error in ctx.errors:
            self.on_error(error)
