"""This module has `ModelCall`, the path that a running study's requests to a model take.

A model's turn on a page or in a chat, and `LLM.ask` in a `Call`, all use it. So they share one
cache, one budget, one way to log a stand-in and one check for erasures.
A request is logged as `sent` before it leaves, so it is on record even if no reply ever comes.
"""

import logging
import math
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from decimal import Decimal
from functools import partial

from proband.agents.endpoints.client import ModelClient, Spending
from proband.agents.endpoints.provider import (
    Attempt,
    ModelReply,
    ModelRequest,
    TextCallback,
    count_prompt_tokens,
)
from proband.agents.llm import logged_tries, silent_changes
from proband.agents.llm.logged_tries import LoggedPrompt, Price, TryResult
from proband.agents.llm.outcomes import Outcome
from proband.core.ids import SESSION, player_key
from proband.core.position import Position
from proband.runtime.admin import session_controls
from proband.runtime.context import SessionContext
from proband.runtime.engine import Engine
from proband.store import codec, payloads
from proband.store.events import Cause, Event, EventKind
from proband.store.queries.state import SessionState

log = logging.getLogger("proband")

_WATCHED_SECONDS = 4


class ErasureCheck:
    """Tells whether data were erased from a session while a job was under way.

    If so, the job's prompts and replies may quote what was erased, and must not be stored.
    """

    def __init__(self) -> None:
        self._erasures_at_start: int | None = None

    def start(self, ctx: SessionContext) -> None:
        """Note the number of erasures so far. Call this before any data for a prompt are read."""
        self._erasures_at_start = ctx.session.erasures

    def has_erased(self, ctx: SessionContext) -> bool:
        """Return True if there has been an erasure since `start`."""
        return ctx.session.erasures != self._erasures_at_start


@dataclass(frozen=True)
class CallContext:
    """Holds what all the model calls of one job share."""

    engine: Engine
    session: str
    at: Position
    """The page or the step at which the calls are logged."""
    client: ModelClient
    erasures: ErasureCheck


class ModelCall:
    """Gets one reply for one prompt, and logs every attempt.

    A task uses it in three stages, so that no transaction is open while a model writes:

    1. Before any request: `look_up_cache`, `use_stand_in` or `check_budget`.
    2. Outside any transaction, if it still `needs_request`: `send`.
    3. In a write transaction, holding the client's `budget_lock`: `release_spending` and
       `log_result`.
    """

    def __init__(
        self,
        context: CallContext,
        player: int,
        request: ModelRequest,
        parts: LoggedPrompt,
        price: Price | None,
    ) -> None:
        self._engine, self._client, self._erasures = (
            context.engine,
            context.client,
            context.erasures,
        )
        self._session, self._at = context.session, context.at
        self._player, self._request, self._parts, self._price = player, request, parts, price
        self._from_cache = self._by_stand_in = False
        self._sent: int | None = None
        """The number of the `sent` event of the latest attempt."""
        self._warnings: list[str] = []
        self.attempts: list[Attempt] = []
        """Every attempt so far. Only the last can have a reply."""
        self.budget_problem: str | None = None
        """The message for the researcher, if the budget has ruled out the request."""

    @property
    def needs_request(self) -> bool:
        """Return True if there is no result yet, and the budget has not ruled out a request."""
        return not (self.attempts or self.budget_problem)

    @property
    def reply(self) -> ModelReply | None:
        return self.attempts[-1].reply if self.attempts else None

    @property
    def reached_model(self) -> bool:
        """Return True if the reply came from the endpoint, which shows that the endpoint works."""
        return self.reply is not None and not (self._from_cache or self._by_stand_in)

    def look_up_cache(self, ctx: SessionContext) -> bool:
        """Take the reply that this same request got in any session. Return True if there is one."""
        if attempt := logged_tries.cached_attempt(ctx.tx, self._request):
            self.attempts, self._from_cache = [attempt], True
        return self._from_cache

    def use_stand_in(self, text: str, reply_tokens: int) -> None:
        """Take `text` as the reply, without asking a model. The tokens serve cost estimates."""
        tokens = count_prompt_tokens(self._request.messages), reply_tokens
        self.attempts = [Attempt(time.time(), 0, {}, ModelReply(text, tokens))]
        self._by_stand_in = True

    def check_budget(self, ctx: SessionContext) -> None:
        """Set `budget_problem` if the session's budget allows no further request."""
        self.budget_problem = _budget_problem(ctx.session, self._price, self._client)

    def send(
        self,
        is_wanted: Callable[[SessionContext], bool],
        earlier: Sequence[Event] = (),
        on_text: TextCallback | None = None,
    ) -> None:
        """Wait for a free slot, and then ask the model for as long as `is_wanted` holds.

        The wait may be long, so the budget is checked after it. If the budget or `is_wanted` says
        no, or the process is stopping, nothing is sent and `attempts` stays empty. `earlier` has
        the player's `shown` and `prompted` events, by which a cut prompt is noticed.

        `on_text` is for a reply that a person is watching. Such a request takes no slot, and is
        retried only briefly.
        """
        client, session = self._client, self._session
        with nullcontext() if on_text else client.slots:
            with client.budget_lock, self._engine.db.read() as tx:
                self.check_budget(self._engine.context(tx, session))
            if self.budget_problem or client.stopping.is_set():
                return
            self.attempts = client.call(
                self._request,
                partial(self._announce, is_wanted),
                on_text,
                _WATCHED_SECONDS if on_text else math.inf,
            )
            if self.reply:
                money = logged_tries.cost_of(self.reply.tokens, self._price) or Decimal(0)
                client.unlogged[self] = Spending(session, sum(self.reply.tokens), money)
        if self.reply:
            found = silent_changes.warnings(self._request, self._parts, self.reply, earlier)
            self._warnings = list(found)
        for warning in self._warnings:
            if (session, warning) not in client.warned:
                client.warned.add((session, warning))
                log.warning('Session "%s": %s', session, warning)

    def _announce(
        self,
        is_wanted: Callable[[SessionContext], bool],
        request: ModelRequest,
        failed: Sequence[Attempt],
    ) -> bool:
        """Log the attempt that has just failed and the next one, or return False to make none.

        These events change nothing for any player, so the transaction is not settled. Settling
        would wake the agents on a live page.
        """
        with self._engine.db.write(exclusive=False) as tx:
            tx.lock_session(self._session)
            ctx = self._engine.context(tx, self._session, Cause.AGENT)
            # People may be waiting. The task must finish to report the trouble and to count the
            # model as gone, and then asks again by itself. A simulation would stop instead.
            is_overdue = sum(attempt.seconds for attempt in failed) >= request.timeout
            if is_overdue and ctx.session.design is None:
                return False
            if self._erasures.has_erased(ctx) or not is_wanted(ctx):
                return False
            if failed:
                self._log(ctx, failed[-1], TryResult(Outcome.FAILED))
            payload = logged_tries.sent_payload(request, self._parts)
            unit = player_key(self._player)
            self._sent = ctx.emit(EventKind.SENT, unit, self._at, payload, self._player)
        return True

    def release_spending(self) -> None:
        """Stop counting this call apart from the log, which is about to hold its cost."""
        self._client.unlogged.pop(self, None)

    def log_result(self, ctx: SessionContext, result: TryResult) -> None:
        """Log the last attempt, with what the task made of it."""
        self._log(ctx, self.attempts[-1], result)

    def _log(self, ctx: SessionContext, attempt: Attempt, result: TryResult) -> None:
        payload = logged_tries.prompted_payload(
            *(self._request, self._parts, attempt, result, self._price),
            cached=self._from_cache,
            by_stand_in=self._by_stand_in,
            warnings=self._warnings,
            sent=self._sent,
        )
        if self._erasures.has_erased(ctx):
            payload = logged_tries.without_texts(payload)
        ctx.emit(EventKind.PROMPTED, player_key(self._player), self._at, payload, self._player)


def _budget_problem(session: SessionState, price: Price | None, client: ModelClient) -> str | None:
    """Return why the budget allows no further request, or None if it allows one."""
    budget = codec.loads(session.budget)
    # Copy the values first, because other threads add to them.
    unlogged = [spent for spent in list(client.unlogged.values()) if spent.session == session.name]
    tokens = session.tokens + sum(spent.tokens for spent in unlogged)
    money = Decimal(session.cost) + sum(spent.money for spent in unlogged)
    if "tokens" in budget and tokens >= budget["tokens"]:
        return f"The budget of {budget['tokens']:,} tokens is used up.\nRaise it to go on."
    if "money" in budget and price is None:
        return "A budget in money needs the model's price.\nGive LLM(price=...), or --price."
    if "money" in budget and money >= Decimal(budget["money"]):
        return f"The budget of {budget['money']} is used up.\nRaise it to go on."
    return None


def stop_for_budget(ctx: SessionContext, reason: str) -> None:
    """Pause the session, and tell the researcher why."""
    note_trouble(ctx, reason)
    session_controls.set_paused(ctx, True)


def note_trouble(ctx: SessionContext, message: str | None) -> None:
    """Record why the session's models cannot be asked, or clear that with None.

    A message whose first line is already recorded is skipped. So the researcher hears of a
    problem once, however many players it keeps waiting.
    """
    known = ctx.session.trouble
    if message is None and ctx.paused:
        return  # A request that was still under way must not hide why the session has stopped.
    if (message or "").partition("\n")[0] != (known or "").partition("\n")[0]:
        ctx.emit(EventKind.TROUBLE, SESSION, payload=payloads.Trouble(message=message))
        if message and ctx.session.design is None:
            log.error('Session "%s": %s', ctx.session.name, message)


def next_try(ctx: SessionContext, waiting_since: float) -> float:
    """Return when to ask a failing endpoint again.

    The pause is a quarter of the time waited so far, but from 10 seconds to 10 minutes.
    """
    return ctx.now + min(600, max(10, (ctx.now - waiting_since) / 4))
