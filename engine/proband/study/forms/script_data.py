"""Turns a study's Python values into the JSON that a page's script gets."""

import datetime as dt
import json
from collections.abc import Iterable
from dataclasses import asdict, is_dataclass
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import partial
from typing import Any

from proband.core.errors import UsageError


def to_json(value: Any, where: str) -> str:
    """Return a value as JSON. `where` names its place for an error message, such as "in data="."""
    return json.dumps(value, default=partial(_simplified, where), allow_nan=False)


def _simplified(where: str, value: Any) -> Any:
    """Convert a value that `json.dumps` cannot write by itself."""
    if isinstance(value, Decimal | Fraction):
        return float(value)
    if isinstance(value, dt.date | dt.time):
        return value.isoformat()
    if isinstance(value, Enum):
        return value.value
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return list(value)
    raise UsageError(f"has a {type(value).__name__} {where}.\nGive numbers, text, lists and dicts.")
