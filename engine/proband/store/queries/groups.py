"""Reads who is in which group, and who waits where."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from proband.core.ids import Pool
from proband.core.position import Position, parse_scope, scope_text
from proband.store.sql import Sql

_MEMBERS = (
    "SELECT grp, number, member, role, step, scope, out_step, out_scope, replaced, seq FROM members"
)


class Member(NamedTuple):
    """Describes one player's seat in one group."""

    group: int
    number: int
    member: int
    role: str | None
    matched: Position
    out: Position | None
    """The position at which the group went on without them, if it did."""
    replaced: bool
    seq: int
    """The event that formed the group."""


class WaitingPlace(NamedTuple):
    """Identifies a place at which players wait together, or share a live page."""

    pool: str
    """Who waits together: a unit's key. A lobby may add "|" and a stratum."""
    at: Position

    @property
    def unit(self) -> str:
        """The key of the player, group or session whose players wait here."""
        return Pool.parse(self.pool).owner


class Groups:
    """Reads the members of groups, the waiting players, and the actions that players have used."""

    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def members(self, session: str, group: int) -> list[Member]:
        """Return a group's members in seat order, without those whom an agent has replaced."""
        select = f"{_MEMBERS} WHERE session = ? AND grp = ? AND replaced = 0"
        return sorted(map(_member, self._sql.all(select, session, group)), key=lambda m: m.member)

    def has_dropouts(self, session: str, group: int) -> bool:
        """Return True if the group still counts on someone who is gone or has left."""
        select = (
            "SELECT 1 FROM players INDEXED BY players_dropping_out WHERE session = ? AND grp = ? "
            "AND grp IS NOT NULL AND status != 'finished' AND (gone = 1 OR status != 'active') "
            "AND EXISTS (SELECT 1 FROM members AS m WHERE m.session = players.session "
            "AND m.grp = players.grp AND m.number = players.number AND replaced = 0 "
            "AND out_step IS NULL) LIMIT 1"
        )
        return self._sql.one(select, session, group) is not None

    def elsewhere(self, session: str, group: int, place: WaitingPlace, gone: bool) -> Iterator[int]:
        """Yield the numbers of the group's active members who are not at this place.

        Most callers need only the first, so the rest are read only if they are asked for.
        """
        select = (
            "SELECT m.number FROM members AS m CROSS JOIN players AS p "
            "WHERE m.session = ? AND m.grp = ? AND m.number > ? AND replaced = 0 "
            "AND out_step IS NULL AND p.session = m.session AND p.number = m.number "
            "AND p.grp = m.grp AND +status = 'active' AND +gone = ? "
            "AND (coalesce(pool, '') != ? OR p.step != ? OR p.scope != ?) ORDER BY m.number LIMIT ?"
        )
        if first := self._sql.one(select, session, group, 0, gone, *_key(place), 1):
            yield first[0]
            rest = self._sql.all(select, session, group, first[0], gone, *_key(place), 2**62)
            yield from (number for (number,) in rest)

    def seats(self, session: str, number: int, step: str | None = None) -> list[Member]:
        """Return a player's seats, oldest group first. With `step`, only those from that Match."""
        select = f"{_MEMBERS} INDEXED BY members_by_player WHERE session = ? AND number = ?"
        if step is None:
            rows = self._sql.all(select, session, number)
        else:
            rows = self._sql.all(f"{select} AND step = ?", session, number, step)
        return sorted(map(_member, rows), key=lambda member: member.group)

    def waiting_places(self, session: str, unit: str) -> Iterator[WaitingPlace]:
        """Yield each place at which players wait in one of this unit's pools.

        It jumps through the index from place to place, so its cost does not grow with the number of
        players who wait there.
        """
        select = (
            "SELECT pool, step, scope FROM players INDEXED BY players_waiting "
            "WHERE session = ? AND pool IS NOT NULL AND "
        )
        # Each column is advanced by its own query, because comparing all three at once with > would
        # step through all equal rows. The two ranges are the unit's key alone, and the key with any
        # stratum.
        for low, high in ((unit, f"{unit} "), (f"{unit}|", f"{unit}}}")):
            first = f"{select} pool >= ? AND pool < ? ORDER BY pool, step, scope LIMIT 1"
            row = self._sql.one(first, session, low, high)
            while row:
                pool, step, scope = row
                yield WaitingPlace(pool, Position(step, parse_scope(scope)))
                same_step = f"{select} pool = ? AND step = ? AND scope > ? ORDER BY scope LIMIT 1"
                same_pool = f"{select} pool = ? AND step > ? ORDER BY step, scope LIMIT 1"
                row = (
                    self._sql.one(same_step, session, pool, step, scope)
                    or self._sql.one(same_pool, session, pool, step)
                    or self._sql.one(first, session, f"{pool} ", high)
                )

    def waiting(self, session: str, place: WaitingPlace) -> list[int]:
        """Return the numbers of the players who wait here, in the order of their arrival."""
        rows = self._sql.all(f"SELECT number {_AT_PLACE} ORDER BY visit", session, *_key(place))
        return [number for (number,) in rows]

    def first_waiting(self, session: str, place: WaitingPlace) -> int | None:
        row = self._sql.one(
            f"SELECT number {_AT_PLACE} ORDER BY visit LIMIT 1", session, *_key(place)
        )
        return row[0] if row else None

    def count_waiting(self, session: str, place: WaitingPlace) -> int:
        return int(self._sql.one(f"SELECT count(*) {_AT_PLACE}", session, *_key(place))[0])

    def count_ready(self, session: str, place: WaitingPlace, expiring_after: float) -> int:
        """Count the agents in a lobby, and the people whose page is open (`Presence.is_here`)."""
        here = (
            "SELECT 1 FROM presence AS p WHERE p.session = players.session "
            "AND p.number = players.number AND away = 0 AND expires > ?"
        )
        select = f"SELECT count(*) {_AT_PLACE} AND (kind != 'human' OR EXISTS ({here}))"
        return int(self._sql.one(select, session, *_key(place), expiring_after)[0])

    def has_key(self, session: str, number: int, key: str) -> bool:
        """Return True if an action or admin command with this single-use key has been done."""
        select = "SELECT 1 FROM acts WHERE session = ? AND number = ? AND key = ?"
        return self._sql.one(select, session, number, key) is not None

    def count_acts(self, session: str, number: int, action: str, since: float = 0) -> int:
        """Count how often a player has used an action after the time `since`."""
        select = (
            "SELECT count(*) FROM acts WHERE session = ? AND number = ? AND action = ? AND time > ?"
        )
        return int(self._sql.one(select, session, number, action, since)[0])


_AT_PLACE = (
    "FROM players INDEXED BY players_waiting "
    "WHERE session = ? AND pool = ? AND step = ? AND scope = ? AND pool IS NOT NULL"
)


def _key(place: WaitingPlace) -> tuple[str, str, str]:
    return place.pool, place.at.step, scope_text(place.at.scope)


def _member(row: Any) -> Member:
    group, number, member, role, step, scope, out_step, out_scope, replaced, seq = row
    out = Position(out_step, parse_scope(out_scope)) if out_step else None
    return Member(
        group, number, member, role, Position(step, parse_scope(scope)), out, bool(replaced), seq
    )
