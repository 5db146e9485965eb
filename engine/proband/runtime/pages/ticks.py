"""Runs a live page's `on_tick` function every few seconds, for the group or session on the page.

The next tick is a deadline of that unit, at a position beside the page's. It therefore outlasts a
restart, and stands still during a pause or an outage, as the page's own clock does.
"""

from proband.core.errors import StudyError
from proband.core.position import Position
from proband.runtime.context import SessionContext
from proband.runtime.flow.parking import park_all
from proband.runtime.variables.access import StudyData
from proband.store import payloads
from proband.store.events import EventKind, RunKind, ValueSource
from proband.store.queries.groups import WaitingPlace
from proband.store.queries.state import Deadline, PlayerState

_TICK = ".tick"
_SAME_MOMENT_SECONDS = 0.001
"""A tick that is due as the page ends still counts, although the two sums may differ a little."""


def is_tick(position: Position) -> bool:
    return position.step.endswith(_TICK)


def _tick_position(page: Position) -> Position:
    return Position(page.step + _TICK, page.scope)


def _next_tick(ctx: SessionContext, unit: str, clock: Position) -> Deadline | None:
    deadlines = ctx.tx.state.deadlines(ctx.session.name, unit)
    return next((deadline for deadline in deadlines if deadline.position == clock), None)


def run_due(ctx: SessionContext, unit: str, position: Position, until: float) -> None:
    """Run the ticks that are due by the time `until`. `position` is the page's or its tick's.

    The ticks stop when nobody is on the page any longer, or all who are there are parked.
    """
    at = Position(position.step.removesuffix(_TICK), position.scope)
    place, clock = WaitingPlace(unit, at), _tick_position(at)
    while tick := _next_tick(ctx, unit, clock):
        if tick.due > until + _SAME_MOMENT_SECONDS:
            return
        ctx.emit(EventKind.CLOCK_STOPPED, unit, clock)
        page, players = ctx.plan_at(place).pages.get(at.step), ctx.waiting_at(place)
        in_time = [
            player
            for player in players
            if not player.parked
            if all(d.due + _SAME_MOMENT_SECONDS >= tick.due for d in ctx.deadlines(player.number))
        ]
        if not (page and page.every and in_time):
            return
        payload = payloads.ClockSet(due=tick.due + page.every, fixed=False)
        ctx.emit(EventKind.CLOCK_SET, unit, clock, payload)
        try:
            with ctx.savepoint():
                run_tick(ctx, at, in_time[0].number)
        except StudyError as error:
            park_all(ctx, players, error)


def start(ctx: SessionContext, player: PlayerState) -> None:
    """Start the ticks of the player's page unless they run. `settle` calls this."""
    page = ctx.plan_of(player.number).pages.get(player.position.step)
    if not (page and page.every and player.pool and player.active) or player.parked or player.held:
        return
    clock = _tick_position(player.position)
    if _next_tick(ctx, player.pool, clock) is None:
        payload = payloads.ClockSet(due=ctx.clock_time + page.every, fixed=False)
        ctx.emit(EventKind.CLOCK_SET, player.pool, clock, payload)


def run_tick(ctx: SessionContext, at: Position, number: int) -> None:
    """Call the page's function with a player's unit. `proband verify` also calls this."""
    page = ctx.plan_of(number).pages[at.step]
    assert page.on_tick
    with ctx.replayable(RunKind.TICK, at, number), page.reporting_errors():
        unit = page.shared(StudyData(ctx, number, at).renderer())._key
        # Counting the ticks gives each one random numbers of its own.
        name = f"{at.step}__ticks"
        last = next(ctx.tx.variables.newest(ctx.session.name, unit, name, at.scope), None)
        count = int(last.text) + 1 if last else 1
        ctx.set(unit, at, {name: count}, ValueSource.DECISION)
        data = StudyData(ctx, number, at, writable=True, salt=-count)
        ctx.plan.code_timer.call(page.on_tick, page.shared(data.renderer()))
        data.finish()
