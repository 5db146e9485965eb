"""Keeps the time zone that a person's browser names, in a study with waves."""

import datetime as dt
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from proband.core.ids import player_key
from proband.core.waves import ZONE
from proband.runtime.context import NOWHERE, SessionContext
from proband.store import codec
from proband.store.events import ValueSource

_known_zones = cache(available_timezones)


def zone_of(ctx: SessionContext, number: int) -> dt.tzinfo:
    """Return a player's time zone, or UTC if they have none."""
    name = _stored(ctx, number)
    return ZoneInfo(name) if name in _known_zones() else dt.UTC


def note_zone(ctx: SessionContext, number: int, name: str | None) -> None:
    """Store a browser's time zone, if it is a real one and is not the person's already."""
    is_wanted = name and ctx.plan_of(number).waves and ctx.player(number).active
    if is_wanted and name in _known_zones() and name != _stored(ctx, number):
        ctx.set(player_key(number), NOWHERE, {ZONE: name}, ValueSource.BROWSER)


def _stored(ctx: SessionContext, number: int) -> str:
    stored = next(ctx.tx.variables.newest(ctx.session.name, player_key(number), ZONE), None)
    return str(codec.from_text(stored.text)) if stored else ""
