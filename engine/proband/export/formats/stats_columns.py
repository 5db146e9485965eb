"""Converts a sheet's columns to what Stata and SPSS can hold: numbers, dates, times or texts."""

import datetime as dt
import math
import re
from array import array
from collections.abc import Mapping, MutableSequence
from dataclasses import dataclass, field
from decimal import Decimal
from enum import Enum, auto
from fractions import Fraction
from functools import cached_property
from typing import Any

from proband.core.field_kinds import TRAITS, Trait
from proband.core.numbers import smallest_coin
from proband.core.signals import SIMILAR_TO
from proband.export.formats.text import as_text
from proband.export.snapshot import ColumnLabel, Sheet
from proband.study.keys import key_text

TRUTH = {"False": 0, "True": 1}
SPSS_FIRST_DAY = dt.date(1582, 10, 14)
SECONDS_PER_DAY = 86_400
LARGEST_EXACT_INT = 2**53
WHOLE = re.compile(r"0|-?[1-9][0-9]{0,8}")

_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_MOST_DECIMALS = 6
_ORDINAL_KINDS = ("likert", "ranking", "counter", "order")
_NOMINAL_KINDS = ("assigned", "group", "item", "opt_out", "timed_out")
_IDENTIFIER = re.compile(r"(.+__)?(participant|group)|owner|participant__cell")
"""Matches Proband's own columns whose numbers only name someone or something."""

_OWN_TEXTS = ("label", "agent", "role", "participant__code", "participant__seat")


class Content(Enum):
    """Says what a column's values are."""

    TEXT = auto()
    NUMBER = auto()
    DATE = auto()
    MOMENT = auto()
    """A date with a time."""
    TIME = auto()
    """A time of day."""


@dataclass
class StatsColumn:
    """Holds one column, with all its values converted to texts or all to floats."""

    name: str
    about: ColumnLabel
    content: Content
    values: MutableSequence[Any]
    """A missing number is NaN. Dates count seconds since SPSS_FIRST_DAY, times since midnight."""
    measure: str = "nominal"
    """SPSS's level of measurement: "nominal", "ordinal" or "scale"."""
    decimals: int = 0
    codes: Mapping[str, int] = field(default_factory=dict)
    """The number that stands for each option, if the column is stored that way."""
    value_labels: dict[int, str] = field(default_factory=dict)
    opt_outs: Mapping[str, str] = field(default_factory=dict)
    """The label of each opt-out that the question offers, by its value as text."""
    opted_out: dict[int, int] = field(default_factory=dict)
    """Maps each row in which someone opted out to the place of their choice in `opt_outs`."""

    @cached_property
    def text_bytes(self) -> int:
        """The length of the longest text, in bytes of UTF-8."""
        return max((len(text.encode()) for text in self.values), default=0)

    def extremes(self) -> tuple[float, float]:
        """Return the lowest and the highest number, or infinity and its negative if none."""
        given = [number for number in self.values if not math.isnan(number)]
        return min(given, default=math.inf), max(given, default=-math.inf)


def stats_columns(sheet: Sheet) -> list[StatsColumn]:
    """Read all of the sheet's rows, and return them as columns."""
    series: list[list[Any]] = [[] for _ in sheet.columns]
    for row in sheet.rows:
        for values, value in zip(series, row, strict=True):
            values.append(value)
    columns = []
    for name, values in zip(sheet.columns, series, strict=True):
        about = sheet.column_labels.get(name, ColumnLabel())
        columns.append(_converted(name, about, values, sheet.currency))
        values.clear()
    return columns


def _converted(
    name: str, about: ColumnLabel, values: list[Any], currency: str | None
) -> StatsColumn:
    """Convert a column to the one type that fits all its values."""
    given, options = [value for value in values if value is not None], about.options or {}
    codes = _codes(options) or {}
    labels = {n: options[v] or v for v, n in codes.items() if options[v] or str(n) != v}
    if codes and all(key_text(value) in codes for value in given):
        numbers = array("d", (math.nan if v is None else codes[key_text(v)] for v in values))
        measure = _measure(name, about, is_category=True)
        return StatsColumn(name, about, Content.NUMBER, numbers, measure, 0, codes, labels)
    contents = set(map(content_of, given)) or {content_if_empty(about)}
    content = contents.pop() if len(contents) == 1 else Content.TEXT
    if content is Content.TEXT:
        texts = (as_text(v).encode("utf-8", "backslashreplace").decode() for v in values)
        # A NUL would end the text early.
        return StatsColumn(name, about, content, [text.replace("\0", "\\x00") for text in texts])
    numbers = array("d", (math.nan if v is None else _as_float(v) for v in values))
    if content is not Content.NUMBER:
        return StatsColumn(name, about, content, numbers, "scale")
    are_truths = bool(given) and all(isinstance(value, bool) for value in given)
    return StatsColumn(
        *(name, about, content, numbers),
        measure=_measure(name, about, is_category=are_truths or bool(options)),
        decimals=_decimals(about, given, currency),
        # A scale keeps its labels when `on_timeout` has supplied a number that is not on it.
        value_labels=labels if all(map(WHOLE.fullmatch, options)) else {},
    )


def _codes(options: Mapping[str, str]) -> dict[str, int] | None:
    """Return the whole number that stands for each option in a Stata or SPSS file.

    Whole numbers stand for themselves, False and True become 0 and 1, and texts are numbered from
    1. Return None for numbers with decimals, which need no codes.
    """
    if options.keys() <= TRUTH.keys():
        return {value: TRUTH[value] for value in options}
    if all(map(WHOLE.fullmatch, options)):
        return {value: int(value) for value in options}
    if all(map(_NUMBER.fullmatch, options)):
        return None
    return {value: place for place, value in enumerate(options, 1)}


def content_of(value: Any) -> Content:
    """Return what a value can be stored as without a loss."""
    if isinstance(value, str):
        return Content.TEXT
    if isinstance(value, int):
        return Content.NUMBER if abs(value) <= LARGEST_EXACT_INT else Content.TEXT
    if isinstance(value, float | Decimal | Fraction):
        is_finite = not isinstance(value, Decimal) or value.is_finite()
        return Content.NUMBER if is_finite and -1e300 < value < 1e300 else Content.TEXT
    if isinstance(value, dt.date) and value.year > SPSS_FIRST_DAY.year:
        return Content.MOMENT if isinstance(value, dt.datetime) else Content.DATE
    if isinstance(value, dt.time) and not value.tzinfo:
        return Content.TIME
    return Content.NUMBER if isinstance(value, dt.timedelta) else Content.TEXT


def content_if_empty(about: ColumnLabel) -> Content:
    """Return what a column without values would hold, so that a later export has the same type."""
    variable, column = about.variable, about.column
    if column and column[:2] in (("participant", ("started",)), ("participant", ("ended",))):
        return Content.MOMENT
    if variable is None:
        name = column and "__".join((column.variable, *column.part))
        return Content.TEXT if name in _OWN_TEXTS else Content.NUMBER
    if variable.kind == "date":
        return Content.DATE
    is_list = variable.spread and column and len(column.part) <= variable.repeated
    is_text = TRAITS.get(variable.kind, Trait(0)) & (Trait.FREE_TEXT | Trait.FILE)
    return Content.TEXT if is_list or is_text else Content.NUMBER


def _as_float(value: Any) -> float:
    """Return a number as a float, and a date or a time as seconds. Times with a zone are in UTC."""
    if isinstance(value, dt.datetime):
        start = dt.datetime.combine(SPSS_FIRST_DAY, dt.time(), value.tzinfo and dt.UTC)
        return (value - start).total_seconds()
    if isinstance(value, dt.date):
        return (value - SPSS_FIRST_DAY).total_seconds()
    if isinstance(value, dt.time):
        return _as_float(dt.datetime.combine(SPSS_FIRST_DAY, value))
    return value.total_seconds() if isinstance(value, dt.timedelta) else float(value)


def _measure(name: str, about: ColumnLabel, is_category: bool) -> str:
    """Return the level of measurement of a column of numbers."""
    variable, column = about.variable, about.column
    if variable is None:
        own_name = "__".join((column.variable, *column.part)) if column else name
        return "nominal" if is_category or _IDENTIFIER.fullmatch(own_name) else "scale"
    if variable.kind in _ORDINAL_KINDS:
        return "ordinal"
    is_item_detail = variable.kind == "item" and column and column.part
    is_named = variable.kind in _NOMINAL_KINDS and not is_item_detail
    is_named |= variable.kind == "signal" and variable.name.endswith(SIMILAR_TO)
    is_option = Trait.OPTION in TRAITS.get(variable.kind, Trait(0))
    return "nominal" if is_category or is_named or is_option else "scale"


def _decimals(about: ColumnLabel, given: list[Any], currency: str | None) -> int:
    """Return how many decimals the column's values, and its field's steps, need to be shown."""
    # A Decimal keeps its own trailing zeros, so that a payment of 2.00 is shown like one of 2.50.
    numbers = {str(v) if isinstance(v, int | Decimal) else _shortest(v) for v in given}
    numbers -= TRUTH.keys()
    if about.variable:
        usual = smallest_coin(currency) if about.variable.kind == "money" else 1
        step = about.variable.details.get("step", "")
        numbers |= {str(usual), step if _NUMBER.fullmatch(step) else "1"}
    needed = (-int(Decimal(number).as_tuple().exponent) for number in numbers)
    return min(max([0, *needed]), _MOST_DECIMALS)


def _shortest(value: Any) -> str:
    return repr(_as_float(value)).removesuffix(".0")
