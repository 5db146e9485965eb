"""Works out when an open page must be updated, without rendering it.

A page polls with the `PollState.state` that it was rendered with. The poll route in
`web.participant.routes` gets the current one from `Engine.poll`, and sends a new screen if
they differ. Otherwise it may hold the request open until an event arrives on one of the `channels`.
This is how a waiting player's browser learns that they have been released.
"""

from dataclasses import dataclass, field

from proband.core.ids import SESSION, Pool, group_key, is_group, player_key
from proband.core.waves import PersonWave
from proband.runtime.context import SessionContext
from proband.runtime.groups.waiting import handler_at
from proband.runtime.sessions import presence
from proband.runtime.waves import progress
from proband.store.queries.groups import WaitingPlace
from proband.store.queries.state import Deadline, PlayerState
from proband.study.steps.waiting import WaitingStep

_CROWD = 20
"""If more players than this wait at one place, an arrival wakes none of their pages.

Otherwise N arrivals would cost N × N renders.
"""
_CROWD_SECONDS = 10
"""For how long the count of a crowd's missing players is reused."""
_PARKED_SECONDS = 5
_UNTIL_SECONDS = 5
_SOONEST_SECONDS = 2
_POLLS_PER_SECOND = 50
_NEAR_SECONDS = 1200

EVERYONE = "*"
"""The channel for events that change every page: the start and the end of a pause."""


@dataclass
class CrowdCache:
    """Keeps what all pages of a crowd would otherwise each work out for themselves."""

    counts: dict[tuple[str, WaitingPlace], tuple[float, int | None]] = field(default_factory=dict)
    """By session and place, when it was last counted and how many players were missing."""
    groups: dict[tuple[str, int], tuple[object, tuple[str, ...], int]] = field(default_factory=dict)
    """By session and large group, the `Log.snapshot` for which `_watched` last gave what."""


@dataclass(frozen=True)
class PollState:
    """Tells an open page whether it is out of date, and how to wait for the next change."""

    visit: str
    """The number of the visit and of any parking, as text. A change replaces the whole page."""
    revision: int
    """Grows when the page must be redrawn."""
    missing: int | None
    """How many more players a waiting page needs, if that is known."""
    seconds_left: float | None
    """The time left on the clock that runs out first."""
    channels: tuple[str, ...]
    """Names the sources of events that may change the page.

    Each is a unit's key, `EVERYONE`, or "@" and the id of a waiting step. If there are any, the
    page holds a request open.
    """
    poll_interval: float | None
    """After how many seconds the page asks again in any case. With None, it stops asking."""

    @property
    def state(self) -> str:
        """Return the string that a poll compares to tell whether the page has changed."""
        return f"{self.visit}.{self.revision}.{self.missing or 0}"


def poll_state(ctx: SessionContext, player: PlayerState, crowds: CrowdCache) -> PollState:
    """Return the player's `PollState`. `crowds` is a cache that the caller keeps between calls."""
    visit, idle = f"{player.visit}.{player.parked or 0}", ctx.plan.study.idle
    revision = max(player.revision, ctx.session.revision)
    if not player.active:
        # At a seat, a corrected payment or a message must still appear.
        return PollState(visit, revision, None, None, (), _SOONEST_SECONDS if player.seat else None)
    # Often enough that one lost request does not make anyone count as gone.
    poll_interval = min(presence.POLL_SECONDS, idle / 3 if idle else presence.POLL_SECONDS)
    if player.parked:
        return PollState(visit, revision, None, None, (), min(poll_interval, _PARKED_SECONDS))
    if wave := progress.awaited_wave(ctx, player):
        return _resting_state(ctx, wave, visit, revision)
    deadlines = [] if ctx.paused else _shown_deadlines(ctx, player)
    left = max(0, deadlines[0].due - ctx.now) if deadlines else None
    channels = [player.key, EVERYONE]
    if player.held or ctx.paused:
        return PollState(visit, revision, None, left, tuple(channels), poll_interval)
    if player.pool is None:
        # The admin may step in. The smaller the session, the sooner a page asks whether they have.
        soon = max(_SOONEST_SECONDS, ctx.session.people / _POLLS_PER_SECOND)
        return PollState(visit, revision, None, left, (), min(poll_interval, soon))
    place, page = (
        WaitingPlace(player.pool, player.position),
        ctx.plan_of(player.number).pages.get(player.position.step),
    )
    if page:
        watched, revision = _watched(ctx, player, crowds)
        # A condition may depend on the time, or on someone who is in no group with them.
        poll_interval = (
            min(poll_interval, _UNTIL_SECONDS) if callable(page.until) else poll_interval
        )
        return PollState(visit, revision, None, left, watched, poll_interval)
    node = ctx.plan_of(player.number).nodes.get(player.position.step)
    if node and isinstance(node.step, WaitingStep) and (chat := node.step.chat_page):
        shared = group_key(player.group) if chat.per == "group" and player.group else SESSION
        channels.append(shared)
        revision += ctx.tx.log.last_of(player.session, shared)
    counted_at, missing = crowds.counts.get((player.session, place), (0, None))
    if ctx.now - counted_at > _CROWD_SECONDS:
        handler = handler_at(ctx, place)
        missing = handler.missing() if handler else None
        if ctx.tx.groups.count_waiting(player.session, place) > _CROWD:
            crowds.counts[player.session, place] = ctx.now, missing
        elif is_group(place.pool) and not Pool.parse(place.pool).stratum:
            channels += _group_channels(ctx, player.group)
        else:
            channels.append(f"@{place.at.step}")
    return PollState(visit, revision, missing, left, tuple(channels), poll_interval)


def _watched(
    ctx: SessionContext, player: PlayerState, crowds: CrowdCache
) -> tuple[tuple[str, ...], int]:
    """Return the channels of a live page, and a number that grows with each event on them."""
    log, session, key = ctx.tx.log, player.session, (player.session, player.group or 0)
    if (known := crowds.groups.get(key)) and known[0] == log.snapshot() and player.key in known[1]:
        return known[1:]
    last = log.last_of_members(session, player.group) if player.group else {}
    units = [SESSION, player.key, *([group_key(player.group)] if player.group else [])]
    last |= {unit: log.last_of(session, unit) for unit in units if unit not in last}
    # A sum, not the maximum: on PostgreSQL, an earlier event may commit after a later one.
    found = (EVERYONE, *last), sum(last.values())
    if len(last) > _CROWD:
        crowds.groups[key] = log.snapshot(), *found
    return found


def _shown_deadlines(ctx: SessionContext, player: PlayerState) -> list[Deadline]:
    """Return the deadlines that a page counts down to.

    A reservation's end moves nobody on, and a wave's is shown only when it is near.
    """
    deadlines = ctx.deadlines(player.number)
    if not deadlines:
        return deadlines
    plan = ctx.plan_of(player.number)
    return [
        deadline
        for deadline in deadlines
        if deadline.position.step not in plan.claims
        if deadline.position.step not in plan.waves or deadline.due - ctx.now < _NEAR_SECONDS
    ]


def _resting_state(ctx: SessionContext, wave: PersonWave, visit: str, revision: int) -> PollState:
    """Return the state of the page between two waves, which asks seldom until the wave is near."""
    left = 0 if wave.is_open(ctx.now) else wave.opens - ctx.now
    phase = 2 if left <= 0 else 1 if left < _NEAR_SECONDS else 0
    interval = min(left + 0.5, _UNTIL_SECONDS) if phase == 1 else _NEAR_SECONDS / 2
    return PollState(visit, 3 * revision + phase, None, None, (), interval)


def _group_channels(ctx: SessionContext, group: int | None) -> list[str]:
    if group is None:
        return []
    seats = ctx.tx.groups.members(ctx.session.name, group)
    return [group_key(group), *(player_key(seat.number) for seat in seats if seat.out is None)]
