"""Reads the items of a session's collections, and the claims that players have on them."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Any, NamedTuple

from proband.core.position import Position, parse_scope, scope_text
from proband.store.sql import Sql

_COLUMNS = (
    "collection, item, state, taken, uses, draw, chain, generation, parent, author, seq, value"
)
_ITEMS = f"SELECT {_COLUMNS} FROM items"
_COLLECTION = "session = ? AND collection = ?"
_CLAIMS = "SELECT step, scope, collection, item, times, state FROM claims"
_NO_LIMIT = 2**62


class ItemState(StrEnum):
    """Says whether an item can be claimed. The values are stored."""

    OFFERED = "offered"
    """It can be claimed, as long as it has not been taken too often."""
    PENDING = "pending"
    """Its author is not through the claim in which they added it, or came too late."""
    REVIEW = "review"
    REJECTED = "rejected"


class ClaimState(StrEnum):
    """Says whether a player's claim takes one of its item's places. The values are stored."""

    RESERVED = "reserved"
    AWAY = "away"
    """The player is gone. If they return, they get the place back unless it has been taken."""
    LAPSED = "lapsed"
    """The place is free again. The claim can still count, until someone else takes it."""
    USED = "used"
    REJECTED = "rejected"
    """What the player added was rejected, so the place is free again."""


class StoredItem(NamedTuple):
    """Holds one item of a collection."""

    collection: str
    item: int
    state: str
    taken: int
    """The number of its uses and reservations."""
    uses: int
    draw: int
    """Its rank among the items that are taken equally often."""
    chain: int
    """The item from which it descends, or its own number if it has no parent."""
    generation: int
    parent: int | None
    author: int | None
    seq: int
    """The event that added it. A contribution's value is only there, so that it can be erased."""
    text: str | None
    """The value of a `start` item, as JSON text."""


class StoredClaim(NamedTuple):
    """Holds one player's claim on one item."""

    at: Position
    collection: str
    item: int
    times: int
    state: str


class Claims:
    """Reads the derived tables `items` and `claims`."""

    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def size(self, session: str, collection: str) -> int:
        """Return how many items a collection has ever had. They are numbered from 1."""
        select = f"SELECT item FROM items WHERE {_COLLECTION} ORDER BY item DESC LIMIT 1"
        row = self._sql.one(select, session, collection)
        return int(row[0]) if row else 0

    def item(self, session: str, collection: str, item: int) -> StoredItem:
        select = f"{_ITEMS} WHERE {_COLLECTION} AND item = ?"
        return StoredItem._make(self._sql.one(select, session, collection, item))

    def on_offer(
        self, session: str, collection: str, times: int, generations: int | None
    ) -> Iterator[StoredItem]:
        """Yield the items that have a free place, the least taken first.

        Most callers need only the first, so each query fetches a few more than the one before.
        """
        select = (
            f"{_ITEMS} INDEXED BY items_on_offer WHERE {_COLLECTION} AND state = 'offered' "
            "AND (taken, generation, draw, item) > (?, ?, ?, ?) AND taken < ? AND generation < ? "
            "ORDER BY taken, generation, draw, item LIMIT ?"
        )
        after, limit, bounds = (-1, 0, 0, 0), 4, (times, generations or _NO_LIMIT)
        while rows := self._sql.all(select, session, collection, *after, *bounds, limit):
            for item in map(StoredItem._make, rows):
                after = item.taken, item.generation, item.draw, item.item
                yield item
            limit = min(limit * 8, 4096)

    def reserved(self, session: str, collection: str) -> Iterator[StoredItem]:
        """Yield the items on which someone has a reservation."""
        select = (
            f"SELECT DISTINCT item FROM claims INDEXED BY claims_reserved WHERE {_COLLECTION} "
            "AND state = 'reserved' ORDER BY item"
        )
        rows = self._sql.all(select, session, collection)
        return (self.item(session, collection, item) for (item,) in rows)

    def chains_met(self, session: str, number: int, collection: str) -> set[int]:
        """Return the chains of which a player has claimed or added an item."""
        select = (
            "SELECT chain FROM claims WHERE session = ? AND number = ? AND +collection = ? "
            "UNION ALL SELECT chain FROM items INDEXED BY items_by_author "
            "WHERE session = ? AND author = ? AND collection = ?"
        )
        return {chain for (chain,) in self._sql.all(select, *[session, number, collection] * 2)}

    def claim(self, session: str, number: int, at: Position) -> StoredClaim | None:
        select = f"{_CLAIMS} WHERE session = ? AND number = ? AND step = ? AND scope = ?"
        row = self._sql.one(select, session, number, at.step, scope_text(at.scope))
        return _claim(row) if row else None

    def unfinished(self, session: str, number: int) -> list[StoredClaim]:
        """Return the claims that hold a place for a player, or would if they returned."""
        select = f"{_CLAIMS} WHERE session = ? AND number = ? AND state IN (?, ?)"
        states = ClaimState.RESERVED, ClaimState.AWAY
        rows = self._sql.all(f"{select} ORDER BY step, scope", session, number, *states)
        return [*map(_claim, rows)]

    def names(self, session: str) -> list[str]:
        """Return the names of the collections that have an item."""
        select = "SELECT collection FROM items WHERE session = ? AND item = 1 ORDER BY collection"
        return [name for (name,) in self._sql.all(select, session)]

    def items(self, session: str, collection: str) -> Iterator[StoredItem]:
        select = f"{_ITEMS} WHERE {_COLLECTION} ORDER BY item"
        return map(StoredItem._make, self._sql.stream(select, session, collection))


def _claim(row: Any) -> StoredClaim:
    step, scope, *rest = row
    return StoredClaim(Position(step, parse_scope(scope)), *rest)
