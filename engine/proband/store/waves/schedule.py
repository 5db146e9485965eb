"""Reads when each player's waves open, and how far they are with them."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from proband.core.position import Position, parse_scope
from proband.core.waves import PersonWave, WaveState
from proband.store.codec import loads
from proband.store.queries.state import run_by
from proband.store.sql import Sql

_WAVES = (
    "SELECT number, step, scope, state, opens, closes, grace, early, began, ended, fee, params "
    "FROM waves WHERE session = ?"
)


class Waves:
    """Reads the derived table `waves`, which has a row for each wave that a player has reached."""

    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def latest(self, session: str, number: int, count: int) -> list[PersonWave]:
        """Return the last waves that a player has reached, newest first."""
        select = f"{_WAVES} AND number = ? ORDER BY seq DESC LIMIT ?"
        return [*map(_wave, self._sql.all(select, session, number, count))]

    def last(self, session: str, number: int) -> PersonWave | None:
        return next(iter(self.latest(session, number, 1)), None)

    def of(self, session: str, number: int) -> list[PersonWave]:
        """Return all the waves that a player has reached, in order."""
        select = f"{_WAVES} AND number = ? ORDER BY seq"
        return [*map(_wave, self._sql.all(select, session, number))]

    def fees(self, session: str, number: int) -> Decimal:
        """Return the money that a player has earned by doing waves."""
        select = "SELECT fee FROM waves WHERE session = ? AND number = ? AND fee != '0'"
        return sum((Decimal(fee) for (fee,) in self._sql.all(select, session, number)), Decimal(0))

    def all(self, session: str) -> Iterator[PersonWave]:
        return map(_wave, self._sql.stream(f"{_WAVES} ORDER BY number, seq", session))

    def next_opening(self, studies: Sequence[str], now: float) -> float | None:
        """Return when the next wave opens for anyone. No server asks this, only bots do."""
        select = (
            "SELECT min(opens) FROM waves WHERE state = 'waiting' AND early = 0 AND opens > ? "
            f"AND {run_by(studies)}"
        )
        opens: float | None = self._sql.one(select, now, *studies)[0]
        return opens


def _wave(row: Any) -> PersonWave:
    number, step, scope, state, opens, closes, grace, early, began, ended, fee, params = row
    at, times = Position(step, parse_scope(scope)), (opens, closes, grace)
    return PersonWave(
        number, at, WaveState(state), *times, bool(early), began, ended, Decimal(fee), loads(params)
    )
