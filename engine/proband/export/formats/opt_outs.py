"""Finds the answers that are missing because someone opted out, and picks SPSS's codes for them.

A field with `opt_out=` has a second variable, `NAME__opt_out`, which says which one was chosen.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from proband.export.formats.stats_columns import LARGEST_EXACT_INT, WHOLE, Content, StatsColumn
from proband.export.shapes.columns import Column

_SUFFIX = "__opt_out"
_TYPED_NUMBERS = ("integer", "number", "money")
_FIRST_CODE = -99
_FIRST_CODE_WITHOUT_MIN = -9_999_999


def note_opt_outs(columns: Sequence[StatsColumn]) -> None:
    """Fill in `opt_outs` and `opted_out` for each column of a field that offers opt-outs.

    Columns of text are left alone, because someone could have typed any code.
    """
    reasons = {
        key._replace(variable=key.variable.removesuffix(_SUFFIX)): column
        for column in columns
        if (key := column.about.column) and column.about.variable
        if column.about.variable.kind == "opt_out"
    }
    chosen = {key: dict(_chosen(column)) for key, column in reasons.items()}
    # One list for all rows and passes of a field, so that .a means the same in each of them.
    offered = defaultdict[str, dict[str, str]](dict)
    for key, column in reasons.items():
        labels = offered[key.variable]
        labels |= {value: label or value for value, label in (column.about.options or {}).items()}
        # An earlier version of the study may have offered others.
        labels |= {value: value for value in chosen[key].values() if value not in labels}
    for column in columns:
        key = _question(column)
        if key and key.variable in offered and column.content is not Content.TEXT:
            column.opt_outs = offered[key.variable]
            places = {value: place for place, value in enumerate(column.opt_outs)}
            column.opted_out = {
                row: places[value]
                for row, value in chosen.get(key, {}).items()
                if math.isnan(column.values[row])  # The admin may have filled in an answer since.
            }


def spss_codes(columns: Mapping[str, StatsColumn]) -> dict[str, list[int]]:
    """Return the code of each opt-out, by column. All columns of one field get the same codes.

    Dates get none, because SPSS would show a code as a day in 1582.
    """
    fields = defaultdict[str, dict[str, StatsColumn]](dict)
    for name, column in columns.items():
        if column.opt_outs and column.about.variable and column.content is Content.NUMBER:
            fields[column.about.variable.name][name] = column
    return {
        name: codes
        for own in fields.values()
        if (codes := _free_codes(list(own.values())))
        for name in own
    }


def _question(column: StatsColumn) -> Column | None:
    """Return the column's field, row and pass, without the option that a tick or a rank is for."""
    key, variable = column.about.column, column.about.variable
    return key._replace(part=key.part[: variable.repeated]) if key and variable else None


def _chosen(column: StatsColumn) -> Iterator[tuple[int, str]]:
    """Yield each row that has an opt-out in an `__opt_out` column, with its value as text."""
    options = {code: value for value, code in column.codes.items()}
    for row, cell in enumerate(column.values):
        if column.content is Content.TEXT:
            if cell:
                yield row, cell
        elif not math.isnan(cell):
            yield row, options.get(cell, repr(cell).removesuffix(".0"))


def _free_codes(columns: Sequence[StatsColumn]) -> list[int]:
    """Return codes for one field's opt-outs that lie outside the range of its answers.

    They are the opt-outs' own values, if those are such numbers. Otherwise they count up from -99,
    or from -999 and so on. Return none if the answers are so low that no exact code is left.
    """
    values, variable = list(columns[0].opt_outs), columns[0].about.variable
    assert variable
    numbers = [n for c in columns for n in (*c.extremes(), *c.codes.values()) if math.isfinite(n)]
    numbers += [
        float(value) for c in columns for value in c.about.options or () if _is_number(value)
    ]
    given = {end: variable.details.get(end, "") for end in ("min", "max")}
    bounds = {end: float(text) for end, text in given.items() if _is_number(text)}
    low, high = (pick([0, *numbers, *bounds.values()]) for pick in (min, max))
    has_options = all(column.about.options for column in columns)
    has_min, has_max = (has_options or end in bounds for end in ("min", "max"))
    if all(map(WHOLE.fullmatch, values)):
        own = list(map(int, values))
        if (has_min and max(own) < low) or (has_max and min(own) > high):
            return own
    is_open = variable.kind in _TYPED_NUMBERS and not has_min
    first = _FIRST_CODE_WITHOUT_MIN if is_open else _FIRST_CODE
    while first + len(values) > low:
        first = first * 10 - 9
    return list(range(first, first + len(values))) if first >= -LARGEST_EXACT_INT else []


def _is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False
