"""Builds the shape `collection:NAME`, which has a row for each item of a collection."""

from contextlib import suppress
from typing import Any

from proband.core.errors import ErasedValue, ProbandError, did_you_mean
from proband.export.snapshot import Sheet, Snapshot, unique
from proband.runtime.claims.places import stored_value
from proband.store import codec
from proband.store.queries.claims import StoredItem
from proband.store.transaction import Transaction
from proband.study.keys import key_text

_COLUMNS = ("item", "chain", "generation", "parent", "author", "state", "uses")


def value_of_item(tx: Transaction, item: StoredItem) -> Any:
    """Return an item's value as plain data, or None if it has been erased."""
    with suppress(ErasedValue):
        return codec.from_text(stored_value(tx, item), plain=True)
    return None


def collection_names(snapshot: Snapshot) -> list[str]:
    """Return the names of the session's collections, also of those that are still empty."""
    claimed = (v.details["collection"] for v in snapshot.codebook.variables if v.kind == "claimed")
    return list(dict.fromkeys([*claimed, *snapshot.tx.claims.names(snapshot.session.name)]))


def collection(snapshot: Snapshot, name: str) -> Sheet:
    """Build the shape for one collection, with what nobody has claimed and what was rejected."""
    tx, session, known = snapshot.tx, snapshot.session.name, collection_names(snapshot)
    if name not in known:
        hint = did_you_mean(name, known, f"It has: {', '.join(known) or 'none'}.")
        raise ProbandError(f'The session has no collection "{name}".{hint}')
    items = snapshot.throttle.through(tx.claims.items(session, name))
    values = [(item, value_of_item(tx, item)) for item in items]
    keys = dict.fromkeys(key for _, value in values if isinstance(value, dict) for key in value)
    rows = (
        [session, *(getattr(item, column) for column in _COLUMNS), value, *map(parts.get, keys)]
        for item, value in values
        for parts in [value if isinstance(value, dict) else {}]
    )
    spread = (f"value__{key_text(key)}" for key in keys)
    return Sheet(unique(["session", *_COLUMNS, "value", *spread]), rows)
