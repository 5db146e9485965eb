"""Runs a `Match`'s `on_leave` function, once for each member who leaves a group.

`settle` calls `run_for_new_leavers` in the transaction in which someone leaves. So does
`membership.handle_leavers`, so that the function runs before the rule for dropouts is applied.
"""

from proband.core.errors import StudyError
from proband.core.ids import group_key
from proband.core.position import Position, parse_scope
from proband.core.statuses import PARTNER_LEFT
from proband.runtime.context import SessionContext
from proband.runtime.flow.parking import park_all
from proband.runtime.variables.access import StudyData
from proband.store import payloads
from proband.store.events import RunKind, ValueSource
from proband.store.queries.state import PlayerState


def run_for_new_leavers(ctx: SessionContext, group: int) -> bool:
    """Run the function for the leavers for whom it has not run. Return False if it fails.

    The other members are then parked, and it is tried again when they go on.
    """
    seats = ctx.tx.groups.members(ctx.session.name, group)
    match = ctx.plan_of(seats[0].number).matches.get(seats[0].matched.step)
    if match is None or match.on_leave is None:
        return True
    members = [ctx.player(seat.number) for seat in seats if seat.out is None]
    staying = [player for player in members if player.active and player.group == group]
    for leaver in (p for p in members if p.left and p.group == group and p.status != PARTNER_LEFT):
        done = ctx.tx.variables.newest(ctx.session.name, group_key(group), _mark(leaver))
        if next(done, None) or leaver.erased:
            continue
        if any(player.parked for player in staying):
            return False
        step, scope = ctx.tx.log.event(leaver.visit).read(payloads.Ended)["from"]
        try:
            with ctx.savepoint():
                run_on_leave(ctx, Position(step, parse_scope(scope)), leaver.number)
        except StudyError as error:
            park_all(ctx, staying, error)
            return False
    return True


def run_on_leave(ctx: SessionContext, at: Position, number: int) -> None:
    """Call the function for a player who left at `at`. `proband verify` also calls this."""
    leaver = ctx.player(number)
    group = leaver.group or 0
    seat = ctx.tx.groups.members(ctx.session.name, group)[0]
    match = ctx.plan_of(number).matches[seat.matched.step]
    assert match.on_leave
    with ctx.replayable(RunKind.LEAVE, at, number), match.reporting_errors():
        ctx.set(group_key(group), at, {_mark(leaver): True}, ValueSource.DECISION)
        data = StudyData(ctx, number, at, writable=True)
        ctx.plan.code_timer.call(match.on_leave, data.player)
        data.finish()


def _mark(leaver: PlayerState) -> str:
    """Return the name of the group's value which says that the function has run for a leaver."""
    return f"match__left_{leaver.number}"
