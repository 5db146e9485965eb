"""Reads the values in the rows that a `Chart` or a `Compare` is given."""

from collections.abc import Iterable, Mapping
from typing import Any

from proband.study.keys import is_simple, key_text

Row = Mapping[str, Any]


def plain(value: Any) -> Any:
    """Return a number or a string as it is, and anything else, such as an enum, as text."""
    return value if is_simple(value) and not hasattr(value, "value") else key_text(value)


def in_order(values: Iterable[Any]) -> list[Any]:
    """Return the distinct values: first the numbers by size, then the rest by their text."""
    return sorted(
        set(values), key=lambda v: (1, 0, str(v)) if isinstance(v, str | None) else (0, v, "")
    )


def is_number(value: Any) -> bool:
    return not isinstance(value, str) and hasattr(value, "__float__")


def unit_of(row: Row, unit: str) -> tuple[Any, Any]:
    """Identify a row's group or participant. Their numbers start again in each session."""
    return plain(row.get("session", "")), plain(row[unit])
