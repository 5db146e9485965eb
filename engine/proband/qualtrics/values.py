"""This module reads single values from a survey file.

Qualtrics writes one thing in many ways: a number as 5 or "5", a switch as true or "ON", and an
empty or zero-based mapping as a list. Each function here accepts any JSON value.
"""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

from proband.study.built.filters import as_number

Json = Mapping[str, Any]

_UNSTORABLE = re.compile("[\0-\x08\x0e-\x1f\x7f\ud800-\udfff]")
_WHOLE = re.compile("0|-?[1-9][0-9]{0,13}")
_LARGEST = 10**14


def keyed(value: Any, *path: str) -> Json:
    """Return the mapping at `path` inside `value`, or an empty one. A list is keyed from "0"."""
    if isinstance(value, list):
        value = {str(index): inner for index, inner in enumerate(value)}
    if not isinstance(value, dict):
        return {}
    return keyed(value.get(path[0]), *path[1:]) if path else value


def keys_in_order(value: Any, *path: str) -> list[str]:
    """Return a mapping's keys as the file has them, unless a program has sorted 10 before 2."""
    keys = list(keyed(value, *path))
    return sorted(keys, key=lambda key: (len(key), key)) if keys == sorted(keys) else keys


def listed(value: Any) -> list[Any]:
    return list(keyed(value).values())


def mappings(value: Any) -> list[Json]:
    """Return the elements of a list, or the values of a mapping, that are mappings themselves."""
    return [inner for inner in listed(value) if isinstance(inner, dict)]


def numbered(value: Any) -> list[Json]:
    """Return the mappings under the keys "0", "1" and so on, in the order of those numbers."""
    found = keyed(value)
    keys = [key for key in found if key.isascii() and key.isdigit()]
    return [keyed(found[key]) for key in sorted(keys, key=lambda key: (len(key), key))]


def nested(value: Any) -> Iterator[Json]:
    """Yield every mapping inside `value`, at any depth."""
    pending = [value]
    while pending:
        one = pending.pop()
        if isinstance(one, dict):
            yield one
        pending += [inner for inner in listed(one) if isinstance(inner, dict | list)]


def text(value: Any) -> str:
    """Return a text or a number as text, and anything else as an empty text."""
    return _UNSTORABLE.sub("", str(value)) if type(value) in (str, int, float) else ""


def number(value: Any) -> int | float | None:
    """Return a number as a study.json holds it, or None if `value` is no number."""
    found: Decimal | None = as_number(text(value))
    if found is None or abs(found) >= _LARGEST:
        return None
    return int(found) if found == int(found) else float(found)


def count(value: Any) -> int:
    """Return a whole number of at least 0. Anything that is no number gives 0."""
    return max(int(number(value) or 0), 0)


def whole_or_text(value: str) -> int | str:
    """Return a whole number if that is written exactly as `value` is, and otherwise the text."""
    return int(value) if _WHOLE.fullmatch(value) else value


def is_on(value: Any) -> bool:
    return value is True or text(value).lower() in ("true", "on", "yes", "1")
