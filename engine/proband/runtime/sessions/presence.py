"""Keeps track of who has their page open, who has just closed it, and who is gone.

Each request moves a player's expiry to the study's `idle` seconds from now. `Engine` collects these
in memory, and the ticker saves them. When an expiry passes, the ticker calls `mark_gone`. When a
gone player makes a request again, `Engine` calls `mark_present`.
"""

from proband.runtime.context import SessionContext
from proband.store.events import EventKind
from proband.store.queries.state import PlayerState

POLL_SECONDS = 45
"""An open page polls at least this often. Proxies tend to cut a request off after a minute."""
_SILENCE_SECONDS = 60
_IN_FLIGHT_SECONDS = 1


def here_threshold(ctx: SessionContext, idle: float) -> float:
    """Return the time that a player's expiry must exceed if they were heard from lately."""
    return ctx.now + idle - min(idle, _SILENCE_SECONDS)


def is_here(ctx: SessionContext, player: PlayerState) -> bool:
    """Return True if the player was heard from lately and has not closed their page.

    This is stricter than not being gone, because a lobby must not match someone who left a minute
    ago. An agent is always here.
    """
    idle = ctx.plan.study.idle
    if idle is None or not player.human:
        return True
    return ctx.tx.presence.is_here(player.session, player.number, here_threshold(ctx, idle))


def has_come_back(ctx: SessionContext, player: PlayerState, polling: bool = False) -> bool:
    """Return True if a sign of life from this player must be written at once.

    That is so if they are gone, or if a lobby would not count them as here.
    """
    # Only waiting pages and live pages tell the server when they are closed.
    pooled = player.pool is not None and bool(ctx.plan_of(player.number).matches)
    if not (player.active and (player.gone or (pooled and not is_here(ctx, player)))):
        return False
    # A page's last poll may arrive just after the notice that it was closed.
    just_now = ctx.now - _IN_FLIGHT_SECONDS
    return not (polling and ctx.tx.presence.left_after(player.session, player.number, just_now))


def mark_present(ctx: SessionContext, number: int) -> None:
    """Note that this player is making the request, and log their return if they were gone.

    Only a return is written at once. The ticker saves other signs of life within a second.
    """
    player = ctx.player(number)
    ctx.actor = number
    if has_come_back(ctx, player):
        ctx.changed_units[player.key] = None
        if player.gone:
            ctx.emit(EventKind.RETURNED, player.key, player.position)
        save(ctx, number)


def save(ctx: SessionContext, number: int) -> None:
    """Write now that the player counts as present for the study's `idle` seconds."""
    if ctx.plan.study.idle is not None:
        ctx.tx.presence.watch(ctx.session.name, number, ctx.now + ctx.plan.study.idle)


def mark_gone(ctx: SessionContext, number: int) -> None:
    """Stop watching a player's presence, and log them as gone if they are still active."""
    player = ctx.player(number)
    ctx.tx.presence.forget(player.session, number)
    is_resting = player.position.step in ctx.plan_of(number).waves
    if (
        player.active
        and not (player.gone or is_resting)
        and (ctx.plan.study.idle or not player.human)
    ):
        ctx.emit(EventKind.GONE, player.key, player.position)
