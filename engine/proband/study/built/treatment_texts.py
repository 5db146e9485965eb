"""This module finds the variables of a built study that hold texts from a Treatments table.

The researcher wrote those texts, so they are Markdown like any other text of the study. All other
values stay plain text, because a participant may have typed them.
"""

import re
from typing import Any

from proband.study.built.calls import ConstructorCall, parts_of
from proband.study.built.formulas import Formula, Program
from proband.study.fields.base import Field

_MAY_BE_MARKDOWN = re.compile(r"[*_<\[`~&\\\n]")


def cells_of(name: str, formula: Formula) -> list[Any]:
    """Return the cells of the Treatments column from which `formula` sets `name`, if it does."""
    tables = [table for table in formula.tables.values() if isinstance(table, dict)]
    return [row[name] for table in tables for row in table.values() if name in row]


def markdown_variables(study: ConstructorCall) -> dict[str, list[str]]:
    """Return each Treatments column that has formatting, with its texts.

    A column is left out if a question or a calculation sets the same variable.
    """
    texts: dict[str, list[str]] = {}
    set_otherwise = set()
    for part in parts_of(study):
        if isinstance(part, ConstructorCall) and issubclass(part.cls, Field):
            set_otherwise.add(part.args[0])
        for name, formula in part.sets if isinstance(part, Program) else ():
            if cells := cells_of(name, formula):
                texts.setdefault(name, []).extend(cell for cell in cells if isinstance(cell, str))
            else:
                set_otherwise.add(name)
    return {
        name: cells
        for name, cells in texts.items()
        if name not in set_otherwise and any(map(_MAY_BE_MARKDOWN.search, cells))
    }
