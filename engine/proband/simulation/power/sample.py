"""Lets made-up people play one session of a study in memory, as quickly as it can be done.

They join as people and not as agents, so they see every page, wait in lobbies and are paid.
"""

import random
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cached_property
from typing import Any, cast

from proband.agents import bots
from proband.core.errors import StudyError
from proband.runtime import jobs
from proband.runtime.admin import session_controls
from proband.runtime.context import SessionContext
from proband.runtime.engine import Engine
from proband.runtime.pages import submissions
from proband.runtime.pages.visit import Visit
from proband.runtime.sessions import joining, presence
from proband.runtime.sessions.lifecycle import SessionOptions
from proband.runtime.settle import settle
from proband.runtime.ticker import Ticker
from proband.runtime.waves import progress
from proband.services.in_memory import engine_in_memory
from proband.services.tasks import Tasks
from proband.store.events import ValueSource
from proband.study.agents import Act, Scripted
from proband.study.forms import autofill
from proband.study.forms.view import View
from proband.study.loading.plan import Plan

SESSION_NAME = "power"
_NEVER = 1e15
_MOST_MOVES = 20_000
"""A person who has made more moves than this is caught in a loop."""
_IDLE_SECONDS, _IDLE_ROUNDS = 5, 120


@contextmanager
def played(
    plan: Plan, agent: Scripted | None, n: int, seed: int, settings: Mapping[str, Any]
) -> Iterator[SessionContext]:
    """Play a session with `n` people, and yield a context for reading it.

    They follow `agent`, or answer as the bots do if that is None.
    """
    # Scripts often use these generators, where `player.random` was meant.
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed % 2**32)
    sample = _Sample(plan, agent, SessionOptions(SESSION_NAME, settings, seed, n, stand_ins=True))
    with closing(sample.engine.db) as db:
        sample.play(n)
        with db.read() as tx:
            yield sample.engine.context(tx, SESSION_NAME)


class _LazyView:
    """Stands in for a `View`, and renders the page only if a script reads more than its name."""

    def __init__(self, visit: Visit) -> None:
        self.name, self._visit = visit.page.name, visit

    @cached_property
    def _view(self) -> View:
        return self._visit.blank_view()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._view, name)


class _Sample:
    """Moves each person as far as they can go, and moves the clock when nobody can."""

    def __init__(self, plan: Plan, agent: Scripted | None, options: SessionOptions) -> None:
        self._now, self._errors = time.time() // 3600 * 3600, list[StudyError]()
        self.engine: Engine = engine_in_memory(
            plan, options, lambda: self._now, self._errors.append
        )
        self._plan, self._agent, self._rng = plan, agent, random.Random(options.seed)
        self._moves: dict[int, int] = {}
        """How many moves each person has made. It has only those who are still taking part."""
        self._wants_time = False

    def play(self, n: int) -> None:
        with self.engine.writing(SESSION_NAME) as ctx:
            for _ in range(n):
                self._moves[number := joining.admit(ctx, joining.JoinRequest())] = 0
                self._advance(ctx, number)
            session_controls.set_closed(ctx, True)
        ticker, tasks, idle = Ticker(self.engine), Tasks(self.engine), 0
        while self._moves and not self._errors and idle < _IDLE_ROUNDS:
            self._wants_time = False
            with self.engine.writing(SESSION_NAME) as ctx:
                ctx.tx.presence.extend_all(self._plan.name, _NEVER)
                has_moved = any([self._advance(ctx, number) for number in [*self._moves]])  # noqa: C419
                ctx.tx.presence.extend_all(self._plan.name, _NEVER)
                if idle:  # A page's `until` may test the time, and no deadline is stored for that.
                    ctx.changed_units |= dict.fromkeys(ctx.player(one).key for one in self._moves)
            for job in (claimed := jobs.claim(self.engine, 10**6)):
                tasks.do(job)
            if ticker.tick() or claimed or has_moved:
                idle = 0
            elif self._wants_time:
                self._now += 1
            elif (due := ticker.next_due() or _NEVER) < _NEVER:
                self._now = max(self._now, due)
            else:
                idle, self._now = idle + 1, self._now + _IDLE_SECONDS
        if self._errors:
            raise self._errors[0]

    def _advance(self, ctx: SessionContext, number: int) -> bool:
        """Take one person through pages until they must wait. Return True if they have moved."""
        start = ctx.player(number).visit
        if self._plan.waves:
            progress.begin(ctx, number)
        while visit := Visit.of(ctx, number):
            self._move(visit)
            settle(ctx)
            if ctx.player(number).visit == visit.player.visit or number not in self._moves:
                break
        else:
            settle(ctx)
        if not (player := ctx.player(number)).active:
            self._moves.pop(number, None)
        return player.visit != start

    def _move(self, visit: Visit) -> None:
        """Make one move for a person. Someone who does not answer a page without a clock leaves."""
        number, page = visit.player.number, visit.page
        self._moves[number] += 1
        if self._moves[number] > _MOST_MOVES:
            raise page.error(
                f"Someone is still at {page} after {_MOST_MOVES:,} moves.\n"
                "Check what ends the loop or the page."
            )
        if self._agent is None:
            chosen = bots.choose_move(visit, self._rng)
            self._wants_time |= bool(chosen or visit.wait_left())
            if chosen:
                jobs.apply_move(visit, chosen.submission, page, "the bots")
        elif isinstance(move := visit.consult(self._agent, cast(View, _LazyView(visit))), Act):
            jobs.apply_move(visit, submissions.from_answers(visit, move), self._agent, "the agent")
            self._wants_time = True  # One action a second, so that a market's clock can run out.
        elif move is not None and page.takes_submit:
            self._submit(visit, move)
        elif not (page.live or bots.is_timed(visit)):
            presence.mark_gone(visit.ctx, number)
            del self._moves[number]

    def _submit(self, visit: Visit, answers: Mapping[str, Any]) -> None:
        """Check and store a page's answers, without its draft, its minimum time or its reminder."""
        assert self._agent
        renderer, page = visit.renderer(), visit.page
        form = page.form({}, renderer)
        sent = submissions.from_form_values(visit, autofill.form_values(form, answers))
        checked = None if sent.files else form.retyped(sent.typed).check()
        if checked is None or checked.errors:
            jobs.apply_move(visit, sent, self._agent, "the agent")
        else:
            visit.accept(checked, ValueSource.SUBMITTED)
