"""Plays one simulated session to its end, or until it has to stop.

Model calls run in parallel, but their results are stored in the order in which the calls started,
and the simulated clock does not move during a call. So a slow model never makes a page time out,
and a seed gives the same groups, arms and prompts in whatever order the replies arrive.
"""

import queue
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice

from proband.agents.endpoints.client import ModelClient
from proband.agents.llm.accounting import note_trouble
from proband.agents.llm.logged_tries import Price
from proband.core.errors import ProbandError, StudyError
from proband.runtime import jobs
from proband.runtime.admin import session_controls
from proband.runtime.engine import Engine
from proband.runtime.flow import recovery
from proband.runtime.flow.runner import FlowRunner
from proband.runtime.groups import deadlocks, membership
from proband.runtime.sessions import lifecycle
from proband.runtime.sessions.simulation_design import Design
from proband.runtime.ticker import Ticker
from proband.services.tasks import Tasks
from proband.store.database import Database
from proband.store.events import Cause
from proband.store.queries.state import SessionState
from proband.study.loading.plan import Plan

_MAX_ACTIVE = 256
"""The most participants who play at once. It is fixed, so `concurrency` cannot reorder events."""
_IDLE_SECONDS, _IDLE_ROUNDS = 5, 120
_MAX_INSTANT_MOVES = 5_000


@dataclass
class _PendingTask:
    """Tracks a task that has started and whose result is not stored yet."""

    task: jobs.JobTask
    done: threading.Event = field(default_factory=threading.Event)
    error: Exception | None = None


class Runner:
    """Admits a simulation's agents, runs their jobs, and moves the simulated clock forward."""

    def __init__(
        self,
        db: Database,
        plan: Plan,
        name: str,
        design: Design,
        concurrency: int,
        price: Price | None,
    ) -> None:
        self._name, self._design, self._plan = name, design, plan
        self._errors: list[StudyError] = []
        with db.read() as tx:
            self._now = tx.log.last_time(name)
        self.engine = Engine(db, [plan], lambda: self._now, self._errors.append)
        self.engine.simulation = name
        self._tasks = Tasks(self.engine, ModelClient(concurrency), price)
        self._pending: deque[_PendingTask] = deque()
        self._queue: queue.SimpleQueue[_PendingTask | None] = queue.SimpleQueue()
        self._state, self._moves = (0.0, 0), 0
        self._interrupts = 0

    def run(
        self,
        progress: Callable[[SessionState, int], None],
        on_interrupt: Callable[[], None] = lambda: None,
    ) -> None:
        """Play until everyone has ended, or raise the error that stops the session.

        `progress` is called often, with the session and the number of simulated participants who
        have ended. After Ctrl-C, this calls `on_interrupt` and waits for the running model calls. A
        second Ctrl-C ends that wait.
        """
        self._resume()
        threads = [
            threading.Thread(target=self._run_worker, daemon=True)
            for _ in range(self._tasks.client.concurrency)
        ]
        for thread in threads:
            thread.start()
        with self._deferring_ctrl_c():
            try:
                self._play(progress)
            finally:
                self._shut_down(threads, on_interrupt)

    def _shut_down(self, threads: list[threading.Thread], announce: Callable[[], None]) -> None:
        """Stop the worker threads, and store the replies that they have received."""
        self._tasks.client.stopping.set()
        for _ in threads:
            self._queue.put(None)
        try:
            if self._interrupts == 1:
                announce()
            for thread in threads:
                # Wait in short steps: if another thread receives Ctrl-C, a long wait would go on.
                while self._interrupts < 2 and thread.is_alive():
                    thread.join(0.1)
        finally:
            self._store_finished_replies()

    @contextmanager
    def _deferring_ctrl_c(self) -> Iterator[None]:
        """Only record the first Ctrl-C, and raise `KeyboardInterrupt` at the second.

        Raising it in the middle of a transaction would lose a reply that has been paid for.
        """

        def on_signal(*_: object) -> None:
            self._interrupts += 1
            self._tasks.client.stopping.set()
            if self._interrupts > 1:
                raise KeyboardInterrupt

        if threading.current_thread() is not threading.main_thread():
            yield
            return
        before = signal.signal(signal.SIGINT, on_signal)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, before)

    def _raise_if_interrupted(self) -> None:
        if self._interrupts:
            raise KeyboardInterrupt

    def _resume(self) -> None:
        """Undo whatever stopped an earlier run: free its jobs, unpause, retry parked players."""
        with self.engine.db.write() as tx:
            lifecycle.reactivate(self.engine.context(tx, self._name, Cause.SERVER))
        with self.engine.writing(self._name, Cause.SERVER) as ctx:
            ctx.tx.jobs.release_all(ctx.session.runner)
            session_controls.set_paused(ctx, False)
            note_trouble(ctx, None)
            for number in ctx.tx.state.parked(self._name):
                recovery.retry(ctx, number)

    def _play(self, progress: Callable[[SessionState, int], None]) -> None:
        ticker, idle = Ticker(self.engine), 0
        while True:
            with self.engine.db.read() as tx:
                session = lifecycle.require_session(tx, self._name)
                active, everyone = tx.roster.count_simulated(self._name)
            progress(session, session.people - active)
            self._raise_if_interrupted()
            if self._errors:
                raise self._errors[0]
            if session.trouble:
                raise ProbandError(session.trouble)
            if active <= _MAX_ACTIVE // 2 and self._admit(session):
                continue
            self._begin_jobs()
            if self._pending:
                self._count_move(everyone)
                self._finish_oldest()
                idle = 0
            elif not (ticker.tick() or self._admit(session)):
                if not everyone:
                    return
                idle = self._pass_time(ticker, idle)

    def _count_move(self, active: int) -> None:
        """Raise an error if agents keep moving while no time passes and nobody ends.

        A script without a delay could otherwise keep the clock from ever moving.
        """
        state = self._now, active
        same = state == self._state and not self._pending[0].task.is_slow
        self._state, self._moves = state, self._moves + 1 if same else 0
        if self._moves > _MAX_INSTANT_MOVES * max(active, 1):  # Jobs can outlast their players.
            raise self._plan.study.error(
                "An agent keeps moving without any pause.\nGive it a pause with delay=."
            )

    def _pass_time(self, ticker: Ticker, idle: int) -> int:
        """Move the clock to the next due time, or on by a few seconds if nothing is scheduled.

        `idle` counts how often in a row nothing was scheduled, and the new count is returned. When
        it gets too high, the study hangs, and this raises an error.
        """
        if (due := ticker.next_due()) is not None:
            self._now = max(self._now, due)
            return 0
        if idle == _IDLE_ROUNDS:
            raise ProbandError(
                deadlocks.describe_deadlock(self.engine, self._name) or "The study hangs."
            )
        # A page's `until` function may test the time, and no deadline is stored for that.
        self._now += _IDLE_SECONDS
        with self.engine.writing(self._name, Cause.CLOCK) as ctx:
            ctx.changed_units |= dict.fromkeys(p.key for p in ctx.tx.state.active(self._name))
        return idle + 1

    def _admit(self, session: SessionState) -> bool:
        """Admit the next batch of agents. Return False if all had been admitted already.

        If the study has a step that waits for everyone, they are all admitted in one batch.
        """
        if session.closed:
            return False
        limit = None if self._plan.needs_everyone else session.people + _MAX_ACTIVE // 2
        with self.engine.writing(self._name, Cause.SERVER) as ctx:
            for cell in islice(self._cell_order(), session.people, limit):
                agent, language = self._design.cells[cell].agent, self._plan.study.languages[0]
                number = membership.join_agent(ctx, agent, language, cell, simulated=True)
                FlowRunner(ctx, number).enter(self._plan.root, ())
            if ctx.session.people == len(self._design.cells) * self._design.n:
                session_controls.set_closed(ctx, True)
        return True

    def _cell_order(self) -> Iterator[int]:
        """Yield the cell of each participant, in the order in which they are admitted.

        The cells alternate, one group at a time, so a run that is stopped early is balanced.
        """
        size, n = self._plan.group_size, self._design.n
        for start in range(0, n, size):
            for cell in range(len(self._design.cells)):
                yield from [cell] * min(size, n - start)

    def _begin_jobs(self) -> None:
        for job in jobs.claim(self.engine, 10**6):
            pending = _PendingTask(self._tasks.begin(job))
            self._pending.append(pending)
            if pending.task.is_slow:
                self._queue.put(pending)
            else:
                pending.done.set()

    def _run_worker(self) -> None:
        while (pending := self._queue.get()) and not self._tasks.client.stopping.is_set():
            try:
                pending.task.work()
            except Exception as error:
                pending.error = error
            pending.done.set()

    def _finish_oldest(self) -> None:
        """Wait for the task that started first, and store its result."""
        pending = self._pending[0]
        while not pending.done.wait(0.2):
            self._raise_if_interrupted()
        self._pending.popleft()
        if pending.error:
            raise pending.error
        pending.task.finish()

    def _store_finished_replies(self) -> None:
        """Store the replies that have arrived and been paid for. The next run redoes the rest."""
        for pending in self._pending:
            if pending.done.is_set() and not pending.error:
                pending.task.finish()
