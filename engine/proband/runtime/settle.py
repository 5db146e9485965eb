"""Works out everything that follows from a transaction's changes, just before it commits.

`Engine` and `SessionHost.settling` call `settle` after their own work. By then a player who
submitted has moved on, but nobody else has. If that player was the last to reach a `Wait`, this is
where the group is released, through `groups.waiting.try_release`. The release is thus committed
together with the arrival, and a crash cannot fall between the two.
"""

from proband.core.ids import is_player, number_of
from proband.core.statuses import PARTNER_LEFT, REMOVED
from proband.runtime.chats import turns
from proband.runtime.context import SessionContext
from proband.runtime.flow import deadlines
from proband.runtime.flow.agent_jobs import wake_agent
from proband.runtime.flow.ending import end_player
from proband.runtime.flow.parking import park_all
from proband.runtime.groups import leaving, membership, waiting
from proband.runtime.pages import ticks
from proband.store.queries.groups import WaitingPlace
from proband.store.queries.state import PlayerState

_MOST_REPETITIONS = 1000


def settle(ctx: SessionContext) -> None:
    """Handle the consequences for each unit in `ctx.changed_units`, until nothing more changes.

    Each repetition takes the changed players past their deadlines, and then tries to release each
    waiting place that the changes may affect. Released players count as changed in the next one. If
    that never ends, the players who are still moving are parked.
    """
    if ctx.paused:
        return  # Ending the pause marks every active player as changed.
    for _ in range(_MOST_REPETITIONS):
        units, ctx.changed_units = ctx.changed_units, {}
        players = [number_of(unit) for unit in units if is_player(unit)]
        for number in players:
            deadlines.catch_up(ctx, number)
        while ctx.blocked_by_erasure:
            _end_blocked_by_erasure(ctx, ctx.player(min(ctx.blocked_by_erasure)))
        if not (ctx.plan.interactive or ctx.mixes_versions):
            return  # In this study, no player's move can affect another.
        for number in players if ctx.plan.has_ticks else ():
            ticks.start(ctx, ctx.player(number))
        for number in players if ctx.plan.has_model_chats or ctx.mixes_versions else ():
            turns.attend(ctx, ctx.player(number))
        if ctx.plan.has_on_leave:
            for group in filter(None, dict.fromkeys(ctx.player(n).group for n in players)):
                leaving.run_for_new_leavers(ctx, group)
        for place in dict.fromkeys(
            place for unit in units for place in waiting.places_affected_by(ctx, unit)
        ):
            waiting.try_release(ctx, place)
            if place.at.step in ctx.plan_at(place).pages:
                _refresh_live_page(ctx, place)
        if not ctx.changed_units:
            return
    error = ctx.plan.study.error(
        "Players keep passing Waits without ever seeing a page.\n"
        "Check the conditions around the pages of their loop, and its until=."
    )
    moving = [ctx.player(number_of(unit)) for unit in ctx.changed_units if is_player(unit)]
    park_all(ctx, [player for player in moving if player.active], error)


def _refresh_live_page(ctx: SessionContext, place: WaitingPlace) -> None:
    """After a change to a live page, end it if its `until=` holds, and wake the agents on it."""
    has_until = ctx.plan_at(place).pages[place.at.step].until is not None
    if not (has_until or ctx.session.joined > ctx.session.people or ctx.session.design):
        return
    for player in ctx.waiting_at(place):
        if has_until:
            deadlines.catch_up(ctx, player.number)
        if not player.human and ctx.player(player.number).visit == player.visit:
            wake_agent(ctx, player.number)


def _end_blocked_by_erasure(ctx: SessionContext, player: PlayerState) -> None:
    """End the study for a player who is parked because their code needs an erased value.

    For an agent in a group, end it for the whole group. The group cannot go on without its agent,
    and another agent would lack the same values.
    """
    ctx.blocked_by_erasure.discard(player.number)
    if not player.parked:
        return
    with_group = player.group and not player.human
    for other in membership.members(ctx, player.group or 0) if with_group else [player]:
        if other.active:
            end_player(
                ctx,
                other.number,
                ctx.plan_of(other.number).ending(PARTNER_LEFT if player.group else REMOVED),
            )
