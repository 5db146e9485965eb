"""This module has the functions behind a formula's filters that Python does not have itself.

A downloaded study.py gets a copy of those that it uses, so each stands on its own.
"""

import re
from decimal import Decimal
from typing import Any


def as_number(value: Any, otherwise: Any = None) -> Any:
    """Return a number, or a text such as "2.5", as a number. Return `otherwise` for all else."""
    if isinstance(value, int | Decimal):
        return value
    is_number = re.fullmatch(
        r"[+-]?([0-9]{1,15}(\.[0-9]{0,12})?|\.[0-9]{1,12})", str(value).strip()
    )
    return Decimal(str(value).strip()) if is_number else otherwise


def as_text(value: Any) -> str:
    """Return a value as text. None gives an empty text, and a list has commas."""
    if isinstance(value, list):
        return ", ".join(map(as_text, value))
    if isinstance(value, Decimal):
        return f"{value.normalize():f}"
    return "" if value is None else str(value)


def lower_case(value: Any) -> str:
    """Return a text in lower case. None gives an empty text."""
    return "" if value is None else str(value).lower()


def link_parameter(params: Any, name: str) -> str:
    """Return a parameter of the participant's link, in any case, or else an empty text."""
    alike = (value for key, value in params.items() if key.lower() == name.lower())
    return str(params.get(name, next(alike, "")))


def in_row(answers: Any, row: Any) -> Any:
    """Return the answer in one row of a grid, or None if there is none."""
    return answers.get(row) if isinstance(answers, dict) else None


def place_of(ranking: Any, option: Any) -> int | None:
    """Return an option's place in a ranking, from 1, or None if it has none."""
    return ranking.index(option) + 1 if isinstance(ranking, list) and option in ranking else None


def recode(value: Any, codes: Any) -> Any:
    """Return what the dict `codes` gives for a value, or None if it does not list the value."""
    return next((code for old, code in codes.items() if old == value), None)


FILTERS = {
    "number": as_number,
    "text": as_text,
    "lower": lower_case,
    "parameter": link_parameter,
    "row": in_row,
    "place": place_of,
    "recode": recode,
}
