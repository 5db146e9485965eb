"""Updates the items of collections, and the claims on them."""

import hashlib
from typing import NamedTuple

from proband.core.ids import number_of
from proband.core.position import scope_text
from proband.store import payloads
from proband.store.codec import dumps
from proband.store.events import Event, EventKind
from proband.store.projection.registry import on
from proband.store.queries.claims import Claims, ClaimState, ItemState
from proband.store.sql import Sql

_ITEM = "session = ? AND collection = ? AND item = ?"
_CLAIM = "session = ? AND number = ? AND step = ? AND scope = ?"
_ADD_ITEM = "INSERT INTO items VALUES (?, ?, ?, ?, 0, 0, ?, ?, ?, ?, ?, ?, ?, ?)"
_PLACES = {ClaimState.RESERVED: (1, 0), ClaimState.USED: (1, 1)}
"""What a claim in each state adds to its item's `taken` and `uses`."""


class _ClaimKey(NamedTuple):
    """Holds the parameters for the condition `_CLAIM`."""

    session: str
    number: int
    step: str
    scope: str

    @classmethod
    def of(cls, e: Event) -> "_ClaimKey":
        return cls(e.session, number_of(e.subject), e.step, scope_text(e.scope))


def _seed(sql: Sql, session: str) -> int:
    return int(sql.one("SELECT seed FROM sessions WHERE name = ?", session)[0])


def _draw(seed: int, collection: str, item: int, taken: int) -> int:
    """Return an item's random rank among those that are taken equally often.

    It changes with each use, or the same items would always go to the same person together.
    """
    digest = hashlib.sha256(f"{seed}|{collection}|{item}|{taken}".encode()).digest()
    return int.from_bytes(digest[:6])


def _count(sql: Sql, session: str, collection: str, number: int, taken: int, uses: int) -> None:
    """Add to an item's counts. A contribution that nobody has taken is ranked by its age."""
    item = Claims(sql).item(session, collection, number)
    taken += item.taken
    is_new = item.author is not None and not taken
    draw = number if is_new else _draw(_seed(sql, session), collection, number, taken)
    update = f"UPDATE items SET taken = ?, uses = uses + ?, draw = ? WHERE {_ITEM}"
    sql.run(update, taken, uses, draw, session, collection, number)


def _change_claim(sql: Sql, key: _ClaimKey, state: ClaimState) -> None:
    """Give a claim a new state, and change its item's counts to match."""
    select = f"SELECT collection, item, state FROM claims WHERE {_CLAIM}"
    collection, item, before = sql.one(select, *key)
    sql.run(f"UPDATE claims SET state = ? WHERE {_CLAIM}", state, *key)
    old, new = (_PLACES.get(one, (0, 0)) for one in (before, state))
    if old != new:
        _count(sql, key.session, collection, item, new[0] - old[0], new[1] - old[1])


def free_reservations(sql: Sql, e: Event, state: ClaimState) -> None:
    """Free the places of a player who is gone (`AWAY`) or has left (`LAPSED`)."""
    player = e.session, number_of(e.subject)
    for claim in Claims(sql).unfinished(*player):
        _change_claim(sql, _ClaimKey(*player, claim.at.step, scope_text(claim.at.scope)), state)


def restore_reservations(sql: Sql, e: Event) -> None:
    """Give a player who has come back the places that nobody has taken meanwhile."""
    player, claims = (e.session, number_of(e.subject)), Claims(sql)
    for claim in claims.unfinished(*player):
        item = claims.item(e.session, claim.collection, claim.item)
        if item.state == ItemState.OFFERED and item.taken < claim.times:
            key = _ClaimKey(*player, claim.at.step, scope_text(claim.at.scope))
            _change_claim(sql, key, ClaimState.RESERVED)


@on(EventKind.STOCKED)
def _stocked(sql: Sql, e: Event, seq: int) -> None:
    payload, seed = e.read(payloads.Stocked), _seed(sql, e.session)
    name, offered = payload["collection"], str(ItemState.OFFERED)
    rows = [
        (e.session, name, n, offered, draw, n, 0, None, None, seq, dumps(value), 0)
        for n, value in enumerate(payload["items"], 1)
        for draw in [_draw(seed, name, n, 0)]
    ]
    sql.run_many(_ADD_ITEM, rows)


@on(EventKind.CLAIMED)
def _claimed(sql: Sql, e: Event, seq: int) -> None:
    payload = e.read(payloads.Claimed)
    item = Claims(sql).item(e.session, payload["collection"], payload["item"])
    row = item.collection, item.item, item.chain, payload["times"], ClaimState.RESERVED
    sql.run("INSERT INTO claims VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", *_ClaimKey.of(e), *row)
    _count(sql, e.session, item.collection, item.item, 1, 0)


@on(EventKind.FREED)
def _freed(sql: Sql, e: Event, seq: int) -> None:
    _change_claim(sql, _ClaimKey.of(e), ClaimState.LAPSED)


@on(EventKind.USED)
def _used(sql: Sql, e: Event, seq: int) -> None:
    key = _ClaimKey.of(e)
    _change_claim(sql, key, ClaimState.USED)
    if e.read(payloads.Used)["through"]:
        parent = sql.one(f"SELECT collection, item FROM claims WHERE {_CLAIM}", *key)
        sql.run(
            "UPDATE items INDEXED BY items_by_author "
            "SET state = CASE WHEN review = 1 THEN 'review' ELSE 'offered' END "
            "WHERE session = ? AND author = ? AND collection = ? AND parent = ? "
            "AND state = 'pending'",
            *(e.session, key.number, *parent),
        )


@on(EventKind.CONTRIBUTED)
def _contributed(sql: Sql, e: Event, seq: int) -> None:
    payload, author = e.read(payloads.Contributed), number_of(e.subject)
    name, number = payload["collection"], payload["item"]
    state = ItemState.REVIEW if payload["review"] else ItemState.OFFERED
    chain, generation = number, 0
    if payload["parent"]:
        parent = Claims(sql).item(e.session, name, payload["parent"])
        state, chain, generation = ItemState.PENDING, parent.chain, parent.generation + 1
    origin = chain, generation, payload["parent"], author, seq
    sql.run(
        _ADD_ITEM, e.session, name, number, state, number, *origin, None, int(payload["review"])
    )


@on(EventKind.REVIEWED)
def _reviewed(sql: Sql, e: Event, seq: int) -> None:
    payload = e.read(payloads.Reviewed)
    key = e.session, payload["collection"], payload["item"]
    item = Claims(sql).item(*key)
    state = ItemState.OFFERED if payload["passed"] else ItemState.REJECTED
    sql.run(f"UPDATE items SET state = ? WHERE {_ITEM}", state, *key)
    if payload["passed"]:
        return
    claims = f"SELECT session, number, step, scope FROM claims WHERE {_ITEM} AND state = "
    for row in sql.all(f"{claims} 'reserved'", *key):
        _change_claim(sql, _ClaimKey(*row), ClaimState.LAPSED)
    # The chain goes on from the parent, unless someone has already built on this item.
    if item.parent and not item.uses and item.state != ItemState.PENDING:
        parent = e.session, item.collection, item.parent
        for row in sql.all(f"{claims} 'used' AND number = ?", *parent, item.author):
            _change_claim(sql, _ClaimKey(*row), ClaimState.REJECTED)
