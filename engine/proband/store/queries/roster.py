"""Counts, searches and pages through a session's participants, without loading them all."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

from proband.core.position import Position, parse_scope
from proband.store.queries.groups import WaitingPlace
from proband.store.queries.state import PLAYERS, PlayerState, player_of
from proband.store.sql import Sql

STATES = {
    "gone": "status = 'active' AND gone = 1",
    "waiting": "status = 'active' AND pool IS NOT NULL",
    "held": "held = 1",
    "error": "parked IS NOT NULL",
    "agents": "kind != 'human'",
    "flagged": "flags != ''",
}
"""The SQL condition for each state, besides the status, by which participants can be filtered."""
_ORDERS = {"number": "number", "longest": "status != 'active', since, number"}


@dataclass(frozen=True)
class RosterFilter:
    """Says which participants to list, and in what order. An empty part matches everyone."""

    search: str = ""
    """A number, or part of a label or seat."""
    state: str = ""
    """One of STATES."""
    status: str = ""
    step: str = ""
    numbers: Collection[int] | None = None
    order: str = "number"
    in_labels: bool = True
    """Whether the search looks at labels. It would give them away, letter by letter."""


class StepCounts(NamedTuple):
    """Counts the active players at one step, and how many of them are gone, held or parked."""

    step: str
    players: int
    gone: int
    held: int
    parked: int


class PlaceCounts(NamedTuple):
    """Counts the players who were given a place in one stratum of a step."""

    held: int
    """How many of them count now, because they have neither left nor are gone."""
    finished: int
    """How many of those who count have finished."""
    gone: int
    """How many do not count now, but would again if they came back."""
    first: int
    """The lowest player number among them."""
    last: int


class Roster:
    """Answers the queries of the admin's monitor about a session's participants."""

    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def find(
        self, session: str, query: RosterFilter, offset: int, limit: int
    ) -> tuple[int, list[PlayerState]]:
        """Return how many players match, and up to `limit` of them from `offset` on."""
        where, values = _conditions(session, query)
        (total,) = self._sql.one(f"SELECT count(*) FROM players WHERE {where}", *values)
        order = _ORDERS.get(query.order, "number")
        select = f"{PLAYERS} WHERE {where} ORDER BY {order} LIMIT ? OFFSET ?"
        return total, [*map(player_of, self._sql.all(select, *values, limit, offset))]

    def step_counts(self, session: str) -> list[StepCounts]:
        select = (
            "SELECT step, count(*), sum(gone), sum(held), count(parked) FROM players "
            "WHERE session = ? AND status = 'active' GROUP BY step"
        )
        return [*map(StepCounts._make, self._sql.all(select, session))]

    def assignment_counts(self, session: str) -> list[tuple[str, str, int, int]]:
        """Return each Assign step and arm, how many were given it, and how many still count."""
        select = "SELECT step, arm, count(*), sum(held) FROM places WHERE session = ?"
        return self._sql.all(f"{select} GROUP BY step, arm ORDER BY step, arm", session)

    def place_counts(self, session: str, step: str) -> dict[str, PlaceCounts]:
        """Count the places that a step has given to players, by the name of their pool."""
        select = (
            "SELECT places.pool, sum(places.held), "
            "sum(CASE WHEN status = 'finished' THEN places.held ELSE 0 END), "
            "sum(CASE WHEN status = 'active' THEN 1 - places.held ELSE 0 END), "
            "min(number), max(number) FROM places CROSS JOIN players "
            "WHERE places.session = ? AND places.step = ? AND players.session = places.session "
            "AND number = CAST(substr(unit, 2) AS INTEGER) GROUP BY places.pool"
        )
        rows = self._sql.all(select, session, step)
        return {pool: PlaceCounts(*map(int, counts)) for pool, *counts in rows}

    def count_simulated(self, session: str) -> tuple[int, int]:
        """Return the number of active simulated participants, and of all active players."""
        select = (
            "SELECT coalesce(sum(simulated), 0), count(*) FROM players "
            "INDEXED BY players_elsewhere WHERE session = ? AND status = 'active'"
        )
        own, everyone = self._sql.one(select, session)
        return own, everyone

    def waiting_places(self, session: str, limit: int) -> list[tuple[WaitingPlace, int, float]]:
        """Return each waiting place, how many are there, and since when. Longest wait first."""
        select = (
            "SELECT pool, step, scope, count(*), min(since) FROM players "
            "WHERE session = ? AND pool IS NOT NULL GROUP BY pool, step, scope "
            "ORDER BY min(since) LIMIT ?"
        )
        return [
            (WaitingPlace(pool, Position(step, parse_scope(scope))), count, since)
            for pool, step, scope, count, since in self._sql.all(select, session, limit)
        ]


def _conditions(session: str, query: RosterFilter) -> tuple[str, list[Any]]:
    conditions: list[str] = ["session = ?"]
    values: list[Any] = [session]
    if query.state in STATES:
        conditions.append(STATES[query.state])
    for column, wanted in (("status", query.status), ("step", query.step)):
        if wanted:
            conditions.append(f"{column} = ?")
            values.append(wanted)
    if query.numbers is not None:
        conditions.append(f"number IN ({', '.join(str(int(n)) for n in [0, *query.numbers])})")
    if text := query.search.strip():
        like = "%" + re.sub(r"[%_!]", r"!\g<0>", text) + "%"
        label = "label" if query.in_labels else "''"
        # A short number must match exactly, or it would find every panel ID with these digits.
        if re.fullmatch(r"[0-9]{1,5}", text):
            conditions.append(f"(number = ? OR {label} = ? OR seat = ?)")
            values += [int(text), text, text]
        else:
            found = (f"lower({c}) LIKE lower(?) ESCAPE '!'" for c in (label, "seat", "agent"))
            conditions.append(f"({' OR '.join(found)})")
            values += [like] * 3
    return " AND ".join(conditions), values
