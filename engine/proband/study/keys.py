"""Makes the keys that identify options, rows and items in forms and in column names.

In the column `agree__fair`, for example, "fair" is the key of a row.
"""

import hashlib
from collections.abc import Iterable, Mapping
from decimal import Decimal
from enum import Enum
from typing import Any

from proband.core.errors import UsageError
from proband.study.units import Player


def key_text(value: object) -> str:
    """Return a key as text. An enum gives its value, and the tuple (1, "a") gives "1_a"."""
    if isinstance(value, Enum):
        return key_text(value.value)
    if isinstance(value, tuple):
        return "_".join(map(key_text, value))
    return str(value)


def is_simple(value: object) -> bool:
    """Return True for a string, a number or an enum member, which can serve as its own key."""
    return isinstance(value, str | int | float | Decimal | Enum)


def as_list(values: Any, what: str) -> list[Any]:
    """Turn a collection that the author gave into a list. `what` names it in an error message.

    A set is sorted, because its own order can change from one run of Python to the next.
    """
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise UsageError(f"needs a list for {what}, not {values!r}.\nWrite it in square brackets.")
    return sorted(values, key=key_text) if isinstance(values, set | frozenset) else list(values)


def keyed_rows(each: Any) -> dict[Any, Any]:
    """Return the items of `each=` as a dict by key.

    A dict keeps its own keys. In a list, a string or a number is its own key, a player has their
    number as key, and any other item has its place in the list, from 1.
    """
    if isinstance(each, Mapping):
        pairs = list(each.items())
    else:
        items = enumerate(as_list(each, "each="), 1)
        pairs = [(_row_key(item, place), item) for place, item in items]
    refuse_repeats([key for key, _ in pairs], "row")
    return dict(pairs)


def fingerprints(rows: Iterable[Any]) -> dict[str, str]:
    """Return a short hash for each (key, item) pair whose item is a dict, such as a table's row.

    The codebook keeps the hashes, so that Proband notices an edit that puts another row under the
    same key. An item whose `repr` has a memory address gets none, as it would differ in each run.
    """
    return {
        f"row {key_text(key)}": hashlib.sha256(repr(item).encode()).hexdigest()[:8]
        for key, item in rows
        if isinstance(item, Mapping) and " at 0x" not in repr(item)
    }


def digest_of(items: Iterable[Any]) -> str:
    """Return a short hash of a list, by which Proband notices that an edit has changed it."""
    texts = (repr(item) for item in items)
    stable = "\n".join(text for text in texts if " at 0x" not in text)
    return hashlib.sha256(stable.encode(errors="replace")).hexdigest()[:8]


def refuse_repeats(keys: Iterable[object], what: str) -> None:
    """Raise an error if two keys have the same text. `what` names a key, such as "option"."""
    seen: set[str] = set()
    for text in map(key_text, keys):
        if text in seen:
            raise UsageError(f'has the {what} "{text}" twice.\nMake each {what} different.')
        seen.add(text)


def _row_key(item: object, place: int) -> object:
    if isinstance(item, Player):
        return item.number
    return item if is_simple(item) else place
