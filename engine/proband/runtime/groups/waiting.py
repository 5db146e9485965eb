"""Releases the players at a `Wait`, `Match`, `Call` or live page, through one handler for each.

`settle` asks `places_affected_by` which places to check, and calls `try_release` for each.
`flow.deadlines` calls `time_out` when a player's time at a place is up. Both pass the question to
the step's handler in `HANDLERS`. For a `Wait`, read `WaitHandler.try_release` and then
`_release_all`, which hands each player back to `flow.runner`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

from proband.core.errors import StudyError
from proband.core.ids import COLLECTIONS, SESSION, group_key, is_player, number_of
from proband.core.position import Position
from proband.runtime.claims.handler import ClaimHandler
from proband.runtime.context import SessionContext
from proband.runtime.flow.parking import park_all
from proband.runtime.flow.runner import FlowRunner
from proband.runtime.flow.step_context import RuntimeStepContext
from proband.runtime.groups import chats, membership
from proband.runtime.groups.handler import WaitingHandler
from proband.runtime.groups.lobby import MatchHandler
from proband.store.events import RunKind, ValueSource
from proband.store.queries.groups import WaitingPlace
from proband.study.steps.base import Step
from proband.study.steps.claims import Claim
from proband.study.steps.page import Page
from proband.study.steps.waiting import Call, Match, Wait, WaitingStep


class WaitHandler(WaitingHandler):
    """Releases a `Wait` once everyone in its group or session has arrived."""

    def try_release(self) -> None:
        # Stop early while anyone may join, or only present players are missing. This saves loading
        # all the players of a large group or session at each arrival.
        session = self.ctx.session
        if self.place.pool == SESSION:
            if session.admits or (not any(self.gone_blockers()) and any(self.blockers())):
                return
        elif any(self.blockers()) and not self.ctx.tx.groups.has_dropouts(
            session.name, number_of(self.place.pool)
        ):
            return
        if not _handle_dropouts(self, even_if_arrived=False):
            return
        if any(self.blockers()) or any(self.gone_blockers()):
            return
        waiting = self.waiting()  # A stand-in may have come straight here.
        # Under a shared clock, a member whose time ran out first has skipped this Wait. The others
        # must time out too instead of being released, so mark them for `settle` to catch up.
        if overdue := [player.key for player in waiting if self.ctx.due_deadline(player)]:
            self.ctx.changed_units |= dict.fromkeys(overdue)
        else:
            _release_all(self)


class CallHandler(WaitingHandler):
    """Releases a `Call` when its job delivers a result, or when its time runs out.

    `jobs.CallTask` runs the author's function outside any transaction, and then calls `complete`.
    """

    waits_for_players = False

    def missing(self) -> None:
        return None

    def on_timeout(self, number: int) -> None:
        scope = self.place.at.scope
        step = RuntimeStepContext(self.ctx, number, self.node, scope)
        if self.node.branches:  # Its on_timeout is an End.
            step.stop_clocks()
            FlowRunner(self.ctx, number).enter(self.node.branches[0][0], scope)
        else:
            self.complete(step.evaluate(cast(Call, self.node.step).on_timeout))

    def complete(self, result: Any) -> None:
        """Store the result as the Call's variable, and release everyone who waits for it."""
        values = {cast(Call, self.node.step).variable: result}
        self.ctx.set(self.place.pool, self.place.at, values, ValueSource.CODE)
        _release_all(self)


class LivePageHandler(WaitingHandler):
    """Keeps a group's page with `until=` from waiting for ever for a member who is gone.

    It releases nobody itself: `deadlines.catch_up` ends the page once `until` holds.
    """

    waits_for_players = False

    def try_release(self) -> None:
        page = cast(Page, self.node.step)
        if page.until is not None and page.per == "group":
            _handle_dropouts(self, even_if_arrived=True)
        chats.handle_failed_models(self.ctx, self.place)

    def deadlock_reason(self) -> str:
        return "the page to end, but none of them moves"


HANDLERS: dict[type[Step], type[WaitingHandler]] = {
    Wait: WaitHandler,
    Match: MatchHandler,
    Call: CallHandler,
    Claim: ClaimHandler,
    Page: LivePageHandler,
}
WAITING_KINDS = {step.kind for step in HANDLERS if issubclass(step, WaitingStep)}
"""The kinds of step that show a waiting page, as a codebook names them."""


def handler_at(ctx: SessionContext, place: WaitingPlace) -> WaitingHandler | None:
    """Return the handler for a place, or None if an edit has removed its step."""
    node = ctx.plan_at(place).nodes.get(place.at.step)
    for step_class, handler in HANDLERS.items():
        if node and isinstance(node.step, step_class):
            return handler(ctx, place)
    return None


def try_release(ctx: SessionContext, place: WaitingPlace) -> None:
    """Release the players at a place if its condition is now met.

    `settle` calls this for each place that the transaction may have affected.
    """
    if handler := handler_at(ctx, place):
        with _parking_on_error(handler):
            handler.try_release()


def time_out(ctx: SessionContext, place: WaitingPlace, number: int) -> None:
    """Handle a player whose time limit at a place has just passed."""
    if handler := handler_at(ctx, place):
        with _parking_on_error(handler):
            handler.on_timeout(number)


@contextmanager
def _parking_on_error(handler: WaitingHandler) -> Iterator[None]:
    """If the study's code raises an error, undo the block and park everyone who waits there."""
    try:
        with handler.ctx.savepoint(), handler.node.step.reporting_errors():
            yield
    except StudyError as error:
        park_all(handler.ctx, handler.waiting(), error)


def places_affected_by(ctx: SessionContext, unit: str) -> Iterator[WaitingPlace]:
    """Yield the places whose players may be able to go on, now that this unit has changed."""
    session, groups = ctx.session.name, ctx.tx.groups
    if not is_player(unit):
        yield from groups.waiting_places(session, unit)
        return
    player = ctx.player(number_of(unit))
    pages = ctx.plan_of(player.number).pages
    if player.pool and (player.pool != SESSION or player.position.step not in pages):
        yield WaitingPlace(player.pool, player.position)
    if ctx.plan.claims and (player.gone or player.left):  # Their reservations have come free.
        yield from groups.waiting_places(session, COLLECTIONS)
    cohorts = (step for steps in ctx.plan.cohorts.values() for step in steps)
    seats = [seat.group for step in cohorts for seat in groups.seats(session, player.number, step)]
    for group in filter(None, {player.group, *seats}):
        yield from groups.waiting_places(session, group_key(group))
    # While anyone may still join, no player's move can end a wait for the whole session.
    if not ctx.session.admits:
        yield from (p for p in groups.waiting_places(session, SESSION) if p.at.step not in pages)


def run_on_release(ctx: SessionContext, at: Position, number: int) -> None:
    """Run the step's function once for all who wait with this player, and mark the step done."""
    node = ctx.plan_of(number).nodes[at.step]
    fn = node.step.on_release if isinstance(node.step, WaitingStep) else None
    with ctx.replayable(RunKind.GATE, at, number):
        RuntimeStepContext(ctx, number, node, at.scope).run_once(fn or (lambda unit: None))


def _release_all(handler: WaitingHandler) -> None:
    """Run the step's function once, and then move each waiting player on past the step."""
    ctx, at, waiting = handler.ctx, handler.place.at, handler.waiting()
    run_on_release(ctx, at, waiting[0].number)
    for player in waiting:
        if ctx.player(player.number).active and not player.parked:
            FlowRunner(ctx, player.number).leave_waiting_step(handler.node, at.scope)


def _handle_dropouts(handler: WaitingHandler, even_if_arrived: bool) -> bool:
    """Drop the gone players whom a person waits for, and apply the group's rule for dropouts.

    Return False if those who wait cannot go on now. `even_if_arrived` is for a page on which the
    group must act: there a gone player holds up the others although they have arrived.
    """
    ctx, place, waiting = handler.ctx, handler.place, handler.waiting()
    if not waiting or any(player.parked for player in waiting):
        return False
    if any(player.human and not player.gone for player in waiting):
        absent = [player for player in waiting if even_if_arrived and player.gone]
        membership.drop(ctx, [*handler.gone_blockers(), *absent])
    if place.pool == SESSION:
        return True
    return membership.handle_leavers(ctx, number_of(place.pool), place.at, handler.waiting())
