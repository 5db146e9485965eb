"""Keeps the time in which a page's pictures load off the page's clock, and out of its seconds.

The browser hides a page until its pictures are there, and then reports that. A time limit may be
over before the report comes. So `hold_clock` first adds the longest wait to the deadline, and
`note_loaded` takes back what was not needed. Each is logged at most once for a visit, so nobody can
gain more than `limits.PICTURE_SECONDS` on a page.
"""

from proband.core import limits
from proband.runtime.pages.visit import Visit
from proband.store import payloads
from proband.store.events import Event, EventKind


def held_seconds(visit: Visit) -> float | None:
    """Return how much of the page's time left is only there for its pictures.

    Return None if the clock is not held, or no longer.
    """
    last = _last_event(visit)
    return _unused(visit, last) if last and last.kind == EventKind.LOADING else None


def can_hold_clock(visit: Visit) -> bool:
    """Return True if the page has a clock for this player alone, which has not been held yet.

    A group's clock must be the same for all members. A block's clock could be held again and again
    by going Back, and a time of day cannot move.
    """
    deadlines = visit.ctx.deadlines(visit.player.number)
    own = any(deadline.position == visit.at and not deadline.fixed for deadline in deadlines)
    return own and visit.page.per == "player" and _last_event(visit) is None


def hold_clock(visit: Visit) -> None:
    """Add the longest wait for pictures to the page's deadline, if that is possible."""
    if can_hold_clock(visit):
        payload = payloads.Loading(seconds=limits.PICTURE_SECONDS)
        visit.ctx.emit(EventKind.LOADING, visit.player.key, visit.at, payload)


def note_loaded(visit: Visit, waited: float) -> None:
    """Log that the page is shown, after the browser has kept it hidden for `waited` seconds."""
    last = _last_event(visit)
    if last and last.kind == EventKind.LOADED:
        return
    on_page = visit.ctx.clock_time - visit.player.since
    payload = payloads.Loaded(
        seconds=round(max(0, min(waited, on_page, limits.PICTURE_SECONDS)), 3),
        unused=round(_unused(visit, last), 3) if last else 0,
    )
    visit.ctx.emit(EventKind.LOADED, visit.player.key, visit.at, payload)


def _unused(visit: Visit, loading: Event) -> float:
    """Return the part of the added time that has not passed yet."""
    passed = max(0, visit.ctx.clock_time - loading.time)
    return max(0, loading.read(payloads.Loading)["seconds"] - passed)


def _last_event(visit: Visit) -> Event | None:
    player, kinds = visit.player, (EventKind.LOADING, EventKind.LOADED)
    events = visit.ctx.tx.log.of_kinds(player.session, player.key, *kinds, after=player.visit)
    return events[-1] if events else None
