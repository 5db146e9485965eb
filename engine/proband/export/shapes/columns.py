"""Spreads one variable's value over columns, such as one for each option or row."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from proband.core.codebook import Variable
from proband.study.keys import key_text
from proband.study.steps.claims import CLAIM_PARTS
from proband.study.steps.conjoint import profile_key
from proband.study.steps.conjoint_design import column_name

ColumnSuffix = tuple[str, ...]
"""The parts that follow the variable's name in a column's name, such as a row and an option."""


class Column(NamedTuple):
    """Identifies a column by its variable, its suffix, and in `wide` its pass of each loop."""

    variable: str
    part: ColumnSuffix = ()
    passes: tuple[str, ...] = ()
    loops: tuple[str, ...] = ()

    def name(self, with_loops: bool) -> str:
        """Return the column's name: `offer__2`, or `offer__round_2` if `with_loops` is True."""
        pairs = zip(self.loops, self.passes, strict=True)
        passes = [f"{loop}_{key}" for loop, key in pairs] if with_loops else self.passes
        return "__".join((self.variable, *self.part, *passes))


def known_parts(variable: Variable) -> list[ColumnSuffix]:
    """Return the suffixes of the columns that a variable has before anyone has answered."""
    if variable.kind == "claimed":
        return [(_claimed_column(column),) for column in variable.rows or ()] or [()]
    if variable.kind == "item":
        return [(), *((column,) for column in variable.rows or ())]
    rows: list[ColumnSuffix] = (
        [(row,) for row in variable.rows or ()] if variable.repeated else [()]
    )
    options = list(variable.options or ()) if variable.spread in ("chosen", "ranks") else []
    return [
        part
        for row in rows
        for part in (row, *((*row, tick(variable, option)) for option in options))
    ]


def spread(
    variable: Variable | None, value: Any, number: int
) -> Iterator[tuple[ColumnSuffix, Any]]:
    """Yield the suffix and the cell of each column that a value fills.

    `number` is the participant's number, which is part of the path of an uploaded file.
    """
    if variable is None or not (variable.repeated or variable.spread or variable.kind == "item"):
        yield (), value
    elif variable.kind == "claimed" and variable.rows and isinstance(value, Mapping):
        yield from (((_claimed_column(key_text(key)),), one) for key, one in value.items())
    elif (variable.repeated or variable.kind == "item") and isinstance(value, Mapping):
        for key, one in value.items():
            yield from _spread_row(variable, (key_text(key),), one, number)
    elif value is not None:
        yield from _spread_row(variable, (), value, number)


def _claimed_column(key: str) -> str:
    """Return the suffix for one column of a claimed row. The `Claim` has some suffixes itself."""
    return f"{key}_value" if key in CLAIM_PARTS else key


def profile_cells(name: str, profiles: Any) -> Iterator[tuple[str, ColumnSuffix, Any]]:
    """Yield the variable, the suffix and the level for each attribute of a task's profiles."""
    for number, profile in enumerate(profiles, 1):
        for attribute, level in profile.items():
            yield f"{name}__{column_name(attribute)}", (profile_key(number),), level


def file_path(number: int, file: Mapping[str, Any]) -> str:
    """Return the path of an uploaded file in the zip of uploads.

    The file's name is cleaned so that it cannot point outside its folder and is valid on Windows.
    """
    name = re.sub(r"[^\w.-]+", "_", file["name"])[-100:].rstrip(".")
    return f"{number}/{file['id']}-{name}"


def tick(variable: Variable, option: str) -> str:
    """Return the suffix of the column that says whether an option was chosen, or its rank."""
    # The column `name__other` is taken by the text that goes with the option "other".
    return "other_chosen" if option == "other" and variable.spread == "chosen" else option


def _spread_row(
    variable: Variable, row: ColumnSuffix, value: Any, number: int
) -> Iterator[tuple[ColumnSuffix, Any]]:
    """Yield the columns for a single answer, or for one row of `each`."""
    if variable.spread == "file" and isinstance(value, Mapping) and {"id", "name"} <= value.keys():
        yield row, file_path(number, value)
        return
    yield row, value
    if variable.spread in ("chosen", "ranks") and isinstance(value, list):
        ranks = {key_text(option): rank for rank, option in enumerate(value, 1)}
        for option in dict.fromkeys(variable.options or ()) | ranks:
            chosen = variable.spread == "chosen"
            # If the options differ between participants, a blank could mean "not chosen" or "not
            # offered". So such a multiple choice gets no column for each option.
            if variable.options or not chosen:
                yield (
                    (*row, tick(variable, option)),
                    option in ranks if chosen else ranks.get(option),
                )
