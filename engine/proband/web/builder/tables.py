"""Changes the size of an item's table, and fills it with cells that were pasted."""

import csv
import io
import re
from typing import Any

from flask import request

from proband.core.errors import ProbandError
from proband.study.built.document import JsonItem, type_of
from proband.web.builder.forms import parse_cell

_MOST_CELLS = 4_000
"""Each cell is an input of the form, whose number is limited."""


def change(entry: JsonItem, what: str, language: str) -> None:
    """Change the item's table as `what` says: `row+`, `column-2`, or `paste-1-0` at a cell."""
    option = next((o for o in type_of(entry).options if o.control == "table"), None)
    found = re.fullmatch(r"(row|column)(?:\+|-([0-9]{1,6}))|paste-([0-9]{1,6})-([0-9]{1,3})", what)
    if not (option and found) or (found[1] == "column" and option.among):
        raise ProbandError("The table cannot be changed in that way.\nReload the page.")
    rows, removed = entry.get(option.name) or option.start, found[2] and int(found[2])
    if found[1] == "row":
        kept = [row for place, row in enumerate(rows) if place != removed]
        entry[option.name] = [*rows, [""] * len(rows[0])] if removed is None else kept or rows
    elif not found[1]:
        top, left = min(int(found[3]), len(rows)), min(int(found[4]), len(rows[0]))
        entry[option.name] = _pasted(rows, top, left, bool(option.among), language)
    elif removed is None:
        entry[option.name] = _widened(rows)
    elif removed:
        entry[option.name] = [row[:removed] + row[removed + 1 :] for row in rows]


def _widened(rows: list[list[Any]]) -> list[list[Any]]:
    return [[*row, "" if place else f"value_{len(row)}"] for place, row in enumerate(rows)]


def _pasted(
    rows: list[list[Any]], top: int, left: int, is_fixed: bool, language: str
) -> list[list[Any]]:
    """Return a table with the cells of a spreadsheet, which are parted by tabs, from a cell on."""
    sent = io.StringIO(request.form.get("pasted", "").replace("\r\n", "\n"))
    try:
        lines = [line for line in csv.reader(sent, delimiter="\t") if any(map(str.strip, line))]
    except csv.Error:
        raise ProbandError("These cells cannot be read.\nCopy fewer or shorter ones.") from None
    width = left + max(map(len, lines), default=0)
    if is_fixed and width > len(rows[0]):
        raise ProbandError(f"This table has only {len(rows[0])} columns.\nCopy fewer.")
    if width * (top + len(lines)) > _MOST_CELLS:
        raise ProbandError(f"A table can take up to {_MOST_CELLS:,} cells.\nCopy fewer.")
    while len(rows[0]) < width:
        rows = _widened(rows)
    rows = [*map(list, rows), *([""] * len(rows[0]) for _ in range(top + len(lines) - len(rows)))]
    for row, line in zip(rows[top:], lines, strict=False):
        row[left : left + len(line)] = [parse_cell(cell.strip(), language) for cell in line]
    return rows
