"""This module claims jobs, and runs those that need no model: `Call` steps and scripted agents.

A job is work that is due outside any request. A worker claims it with a lease, which passes to
another worker unless it is renewed. No write lock is held while a `Call`'s function runs or an
agent decides, so slow study code does not block participants.
"""

from typing import Any, Protocol

from proband.core.errors import StudyError
from proband.core.ids import number_of
from proband.runtime.context import SessionContext
from proband.runtime.engine import Engine
from proband.runtime.flow import deadlines
from proband.runtime.flow.parking import Resume, park, park_all
from proband.runtime.groups.waiting import CallHandler
from proband.runtime.pages import actions, submissions
from proband.runtime.pages.visit import Submission, Visit
from proband.runtime.variables.detached import detached_player
from proband.store import codec
from proband.store.events import Cause
from proband.store.queries.groups import WaitingPlace
from proband.store.queries.jobs import Job
from proband.study.part import Part
from proband.study.steps.waiting import Call

LEASE_SECONDS = 15


def claim(engine: Engine, limit: int) -> list[Job]:
    """Lease and return up to `limit` jobs that are due. The write lock is taken only if any is."""
    studies, now = engine.runners, engine.clock()
    with engine.db.read() as tx:
        due = tx.jobs.next_due(studies)
    if due is None or due > now or limit <= 0:
        return []
    with engine.transaction() as tx:
        tx.lock("jobs")
        return tx.jobs.claim(studies, now, now + LEASE_SECONDS, limit)


class JobTask(Protocol):
    """Does one claimed job in three stages: `prepare`, `work` and `finish`.

    The stages are separate so that a simulation can run `work` for many jobs at once, and still
    store their results in a fixed order. A task's constructor does not touch the database.
    """

    def prepare(self) -> None:
        """Read what the job needs from the database. It writes nothing."""

    @property
    def is_slow(self) -> bool:
        """Return True if `work` may take long. Ask this only after `prepare`."""

    def work(self) -> None:
        """Do whatever takes time. It writes nothing, and may run in any thread."""

    def finish(self) -> None:
        """Give up the lease, and store the result unless it has gone stale."""


class CallTask:
    """Implements `JobTask` for a `Call` step: runs its function and releases those who wait."""

    is_slow = True

    def __init__(self, engine: Engine, job: Job, call: Call) -> None:
        self.engine, self.job, self.call = engine, job, call
        self.place = WaitingPlace(job.unit, job.at)
        self.first_waiting: int | None = None
        """The player who has waited longest. The function gets them, their group or the session."""
        self.result: Any = None
        self.failure: StudyError | None = None

    def prepare(self) -> None:
        with self.engine.db.read() as tx:
            self.first_waiting = tx.groups.first_waiting(self.job.session, self.place)

    def work(self) -> None:
        if self.first_waiting is None:
            return
        player = detached_player(self.engine, self.job.session, self.first_waiting, self.job.at)
        per = self.call.per
        try:
            with self.call.reporting_errors():
                self.result = self.call.fn(player if per == "player" else getattr(player, per))
                codec.encode(self.result)  # Raises if the result cannot be stored.
        except StudyError as error:
            self.failure = error

    def finish(self) -> None:
        with self.engine.writing(self.job.session, Cause.SERVER) as ctx:
            has_lease = ctx.tx.jobs.finish(self.job)
            self.conclude(ctx, has_lease and self.first_waiting is not None)

    def conclude(self, ctx: SessionContext, is_current: bool) -> None:
        """Store the result, or park the waiting players if the function raised an error.

        `is_current` is False if the lease was lost or nobody was waiting. Nothing is stored then.
        """
        for waiting in ctx.waiting_at(self.place) if is_current else ():
            deadlines.catch_up(ctx, waiting.number)  # A result after the deadline is stale.
        if is_current and (players := ctx.waiting_at(self.place)):
            if self.failure:
                park_all(ctx, players, self.failure, Resume.ENTER)
            else:
                CallHandler(ctx, self.place).complete(self.result)


class ScriptTask:
    """Implements `JobTask` for one turn of a scripted agent on a page.

    The script decides in `prepare`, and its move is applied in `finish`. `work` has nothing to do.
    """

    is_slow = False

    def __init__(self, engine: Engine, job: Job) -> None:
        self._engine, self._job, self._number = engine, job, number_of(job.unit)
        self._submission: Submission | None = None
        self._failure: StudyError | None = None
        self._visit_number = 0

    def prepare(self) -> None:
        with self._engine.db.read() as tx:
            ctx = self._engine.context(tx, self._job.session)
            self._visit_number = ctx.player(self._number).visit
            visit = Visit.of(ctx, self._number)
            try:
                self._submission = _decide(visit) if visit and visit.at == self._job.at else None
            except StudyError as error:
                self._failure = error

    def work(self) -> None:
        pass

    def finish(self) -> None:
        with self._engine.writing(self._job.session, Cause.AGENT) as ctx:
            has_lease = ctx.tx.jobs.finish(self._job)
            deadlines.catch_up(ctx, self._number)
            if has_lease and (visit := Visit.of(ctx, self._number, self._visit_number)):
                try:
                    if self._failure:
                        raise self._failure
                    if self._submission:
                        name = visit.player.agent or ""
                        agent = visit.plan.study.agents[name]
                        apply_move(visit, self._submission, agent, f'the agent "{name}"')
                except StudyError as error:
                    park(ctx, self._number, visit.at, Resume.SHOW, error)


def _decide(visit: Visit) -> Submission | None:
    """Ask the agent's script for its move. None means that it waits."""
    name, plan = visit.player.agent or "", visit.plan
    if name not in plan.study.agents:
        raise plan.study.error(f'The agent "{name}" has a seat, but is gone.\nPut it back.')
    move = visit.consult(plan.study.agents[name])
    return None if move is None else submissions.from_answers(visit, move)


def apply_move(visit: Visit, submission: Submission, source: Part, who: str) -> None:
    """Submit a script's move. If the page refuses it, raise an error that points to `source`."""
    if submission.action:
        errors = actions.act(visit, submission)
        # An error whose name starts with "_" is about no field. Usually someone else was quicker,
        # which is part of the game. Only a bad answer is a bug in the script.
        errors = {name: text for name, text in errors.items() if not name.startswith("_")}
    else:
        errors = visit.submit(submission)
    if errors:
        reasons = "".join(f"\n  {name}: {text}" for name, text in errors.items())
        raise source.error(
            f"{visit.page} refuses the answers of {who}:{reasons}\n"
            "Have its function return a valid answer for each required field."
        )
