"""Moves players on when their time is up, and gives back the time that an outage took.

`catch_up` is called by the ticker, at the start of a player's request, and by `settle`. So a
deadline takes effect whichever of them comes first. A player on a page goes on through
`Visit.run_out`, and one at a waiting step through `groups.waiting.time_out`.
"""

from proband.core import limits
from proband.core.errors import StudyError
from proband.core.ids import SESSION
from proband.runtime.claims import places
from proband.runtime.context import EventWriter, SessionContext
from proband.runtime.flow.parking import Resume, park
from proband.runtime.flow.runner import FlowRunner
from proband.runtime.groups import waiting
from proband.runtime.pages import ticks
from proband.runtime.pages.visit import Visit
from proband.runtime.waves import progress
from proband.store import payloads
from proband.store.events import Cause, EventKind
from proband.store.queries.groups import WaitingPlace
from proband.store.queries.state import Deadline, PlayerState
from proband.store.transaction import Transaction
from proband.study.loading.plan import Plan

HEARTBEAT_SECONDS = 1.0
OUTAGE_SECONDS = 5.0
"""A running server that has been silent for this long was asleep, stuck or unable to write."""


def is_behind(ctx: SessionContext, player: PlayerState) -> bool:
    """Return True if `catch_up` has something to do. Raise `StudyError` if `until=` fails."""
    if not player.active or player.parked or ctx.paused:
        return False
    return bool(ctx.due_deadline(player) or _is_over(Visit.of(ctx, player.number)))


def catch_up(ctx: SessionContext, number: int) -> None:
    """Move a player past each page, block or waiting step whose time is up.

    This also ends a page whose `until=` holds. If study code fails, the player is parked.
    """
    if ctx.paused:
        return
    cause = ctx.cause
    for _ in range(limits.STEPS_WITHOUT_PAGE):
        player = ctx.player(number)
        if (
            not player.active
            or player.parked
            or player.position.step not in ctx.plan_of(number).nodes
        ):
            break
        deadline = ctx.due_deadline(player)
        if deadline and _make_up_for_outage(ctx):
            continue  # The deadlines have moved, so read them again.
        try:
            if not deadline and not _is_over(Visit.of(ctx, number)):
                break
            ctx.cause = Cause.CLOCK
            with ctx.savepoint():
                _end_expired_step(ctx, player, deadline)
        except StudyError as error:
            park(ctx, number, player.position, Resume.SHOW, error)
    else:
        step = ctx.plan_of(number).nodes[ctx.player(number).position.step].step
        endless = step.error(f"{step} is over at once, in a loop that never ends.\nCheck until=.")
        park(ctx, number, ctx.player(number).position, Resume.SHOW, endless)
    ctx.cause = cause


def stop_expired_clock(ctx: SessionContext, deadline: Deadline) -> None:
    """Stop an expired clock that moves nobody, such as a group's or the session's.

    Each player under a shared clock has a deadline of their own, which `catch_up` handles. The
    clock of a page's ticks is not just stopped: its function runs, and it is set again.
    """
    _make_up_for_outage(ctx)
    if ticks.is_tick(deadline.position):
        if not ctx.paused:
            ticks.run_due(ctx, deadline.unit, deadline.position, ctx.cutoff)
        return
    for current in ctx.tx.state.deadlines(deadline.session, deadline.unit):
        if current.position == deadline.position and current.due <= ctx.cutoff:
            ctx.emit(EventKind.CLOCK_STOPPED, deadline.unit, deadline.position)


def _make_up_for_outage(ctx: SessionContext) -> bool:
    """Give back the time lost in an outage, and return True if there was one.

    A simulation has a clock of its own, and so has no outages.
    """
    return ctx.session.design is None and return_lost_time(ctx, OUTAGE_SECONDS)


def return_lost_time(writer: EventWriter, tolerance: float) -> bool:
    """Extend the running clocks by the time for which no server ran, and return True if so.

    A gap of up to `tolerance` seconds does not count as an outage.
    """
    tx, session, now = writer.tx, writer.session, writer.now
    heartbeat = tx.deployments.last_heartbeat(session.study)
    if heartbeat is None or now - heartbeat <= tolerance or session.paused is not None:
        return False
    # No heartbeat is saved while no clock runs, so an outage starts no earlier than the oldest one.
    oldest = tx.state.oldest_clock(session.name)
    if oldest is None or now - (since := max(heartbeat, oldest)) <= tolerance:
        return False
    EventWriter(tx, session, now, Cause.SERVER).emit(
        EventKind.TIME_RETURNED, SESSION, payload=payloads.TimeReturned(since=since)
    )
    return True


def end_outage(tx: Transaction, plan: Plan, now: float, tolerance: float) -> None:
    """Give a study's sessions their lost time, after a period in which no server may have run."""
    for session in tx.state.sessions():
        if session.runner == plan.name:
            return_lost_time(EventWriter(tx, session, now, Cause.SERVER), tolerance)
    tx.deployments.save_heartbeat(plan.name, now)
    # No browser could reach the server, so nobody may count as gone for that time.
    tx.presence.extend_all(plan.name, now + (plan.study.idle or 0))


def _is_over(visit: Visit | None) -> bool:
    """Return True if the player is on a page whose `until=` holds."""
    return bool(visit and visit.page.until is not None and visit.page.is_over(visit.renderer()))


def _end_expired_step(ctx: SessionContext, player: PlayerState, deadline: Deadline | None) -> None:
    """End the page, waiting step, block, wave or reservation that `deadline` belongs to.

    Without a deadline, end the player's page because its `until=` holds.
    """
    visit, at, plan = Visit.of(ctx, player.number), player.position, ctx.plan_of(player.number)
    if deadline and deadline.position.step in plan.claims:
        ctx.emit(EventKind.CLOCK_STOPPED, deadline.unit, deadline.position)
        places.free(ctx, player.number, deadline.position)
        return
    if visit and visit.page.every and deadline and player.pool:
        # The number of ticks must not depend on whether the ticker has come round to the last one.
        ticks.run_due(ctx, player.pool, at, deadline.due)
        if ctx.player(player.number).parked:
            return
    if deadline and deadline.position == at and at.step in plan.waves:
        progress.on_deadline(ctx, player, at)
        return
    if deadline is None or deadline.position == at:
        if visit:
            visit.run_out(timed_out=bool(deadline and not deadline.fixed))
        else:
            waiting.time_out(ctx, WaitingPlace(player.pool or "", at), player.number)
        return
    block = plan.nodes.get(deadline.position.step)
    if block is None or block not in plan.nodes[at.step].ancestors():
        # After an edit of the study, the player is no longer inside that block.
        ctx.emit(EventKind.CLOCK_STOPPED, deadline.unit, deadline.position)
        return
    if block.id in plan.waves:
        progress.on_deadline(ctx, player, deadline.position)
        return
    places.free_within(ctx, player.number, block)
    if visit:
        visit.run_out(block)
    else:
        if player.rewound:  # What they had sent before going back still counts.
            ctx.emit(EventKind.RESTORED, player.key, at)
        FlowRunner(ctx, player.number).leave_waiting_step(block, at.scope)
