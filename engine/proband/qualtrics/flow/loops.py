"""This module turns a block's loop and merge into a loop over the rows of a table."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from proband.qualtrics.account import Unsupported, excerpt
from proband.qualtrics.expressions import answers
from proband.qualtrics.expressions.conditions import compare
from proband.qualtrics.expressions.locators import value_at
from proband.qualtrics.expressions.piped import PIPE, as_number
from proband.qualtrics.flow.embedded import HAS_HTML, piped_formula
from proband.qualtrics.questions import order
from proband.qualtrics.questions.parts import Carried, Entry
from proband.qualtrics.state import ImportState, Value
from proband.qualtrics.survey import Wording
from proband.qualtrics.texts import writing
from proband.qualtrics.values import Json, count, keyed, keys_in_order, text, whole_or_text
from proband.study.built.document import JsonItem
from proband.study.built.formulas import constant

_SOURCE = re.compile(r"q://(QID\d+(?:#\d+)?)/(\w+)(?:/(\w+))?(?:/(\w+))?(?:\?v=(\d{1,6}))?")
_MOST_ROUNDS = 100
"""The rounds of a loop over a number, unless the survey gives a limit."""


@dataclass
class _Row:
    """Holds one round of a loop."""

    entry: Entry
    cells: Mapping[str, Wording]
    """The fields to merge, by their numbers."""


def looped(state: ImportState, block: Json, inside: Callable[[], list[JsonItem]]) -> list[JsonItem]:
    """Return a block's steps, which `inside` makes, in a loop if the block has one."""
    options = keyed(block, "Options", "LoopingOptions")
    kind = text(keyed(block, "Options").get("Looping"))
    if kind in ("", "None"):
        return inside()
    name = state.names.new("loop")
    try:
        rows, condition = _rows(state, options, kind, name)
    except Unsupported as reason:
        state.account.todo(f"It is shown only once, because its loop goes by {reason}. Check it.")
        return inside()
    loop: JsonItem = {"type": "TableLoop", "name": name, **_order(state, options, rows, condition)}
    outside = state.take_before()
    loop["rows"], settings = _table(state, name, rows)
    if "lm://CurrentLoopNumber" in _sources(state, block):
        counter = state.names.new(f"{name}_number")
        state.loop["CurrentLoopNumber"] = Value(f"player.{counter}", f"player.{counter}", True)
        outside.append({"type": "Set", "name": counter, "value": "0"})
        settings.append({"type": "Set", "name": counter, "value": f"player.{counter} + 1"})
    if not condition:
        total = str(loop.get("pick", len(rows)))
        state.loop["TotalLoops"] = Value(total, total, is_number=True)
    state.account.remark("A column such as 2_Q5 in Qualtrics is Q5__2 here.")
    if settings and state.survey.has_back_button:
        state.account.changed("Nobody can go Back from the first page of a round. Try it.")
    steps = [*settings, *inside()]
    state.loop = {}
    loop["steps"] = [{"type": "If", "condition": condition, "steps": steps}] if condition else steps
    return [*outside, loop] if any("Page" in str(step) for step in steps) else []


def _sources(state: ImportState, block: Json) -> str:
    ids = state.survey.question_ids([{"Type": "Block", "ID": block.get("ID")}])
    return "".join(
        str(state.survey.questions[id].data) for id in ids if id in state.survey.questions
    )


def _rows(state: ImportState, options: Json, kind: str, name: str) -> tuple[list[_Row], str]:
    """Return the rows of a loop, and the formula that says whether the current one is run."""
    static = {
        id: {field: {"": text(value)} for field, value in keyed(options, "Static", id).items()}
        for id in keys_in_order(options, "Static")
    }
    key = f"player.{name}.key"
    if kind == "Static":
        if not static:
            raise Unsupported("a table without rows")
        return [_Row(_plain_entry(id), cells) for id, cells in static.items()], ""
    address = text(options.get("Locator")) or text(options.get("ChoiceGroupLocator"))
    if not (found := _SOURCE.match(address)) or found[1] not in state.asked:
        raise Unsupported(excerpt(address))
    if found[2] == "MergeOnNumericResponse" or found[3] == "MergeOnNumericResponse":
        rounds = min(count(found[5]) or len(static) or _MOST_ROUNDS, 10 * _MOST_ROUNDS)
        times = as_number(value_at(state, f"q://{found[1]}/ChoiceTextEntryValue"), 0)
        ids = map(str, range(1, rounds + 1))
        rows = [_Row(_plain_entry(id), {**static.get(id, {}), "1": {"": id}}) for id in ids]
        return rows, f"{key} <= {times}"
    rows = []
    for source in answers.choices_of(state, found[1]):
        carried = Carried(found[1], source, found[3] or "", found[4] or "")
        entry = replace(_plain_entry(source.id), carried=carried)
        is_typed = source.has_text_box and "Text" in carried.group
        typed = {"": f"${{q://{found[1]}/ChoiceTextEntryValue/{source.id}}}"}
        rows.append(
            _Row(entry, {**static.get(source.id, {}), "1": typed if is_typed else source.wording})
        )
    if not rows:
        raise Unsupported("a question without choices")
    offered = order.order_of(state, [row.entry for row in rows], {}, name)
    return rows, order.formula_for(state, offered, key) if offered.offered else ""


def _plain_entry(id: str) -> Entry:
    return Entry(id, whole_or_text(id), whole_or_text(id), {"": ""}, {})


def _order(state: ImportState, options: Json, rows: list[_Row], condition: str) -> JsonItem:
    kind = text(options.get("Randomization")).lower()
    found: JsonItem = {"shuffle": True} if kind in ("all", "subset") else {}
    pick = count(options.get("TotalRandSubset", options.get("Subset")))
    if kind == "subset" and 0 < pick < len(rows):
        found["pick"] = pick
        if condition:
            state.account.todo(
                "Its random rounds are drawn from all choices, and then those that do not apply "
                "are skipped. So people may get fewer rounds. Check that."
            )
    return found


def _table(
    state: ImportState, name: str, rows: list[_Row]
) -> tuple[list[list[Any]], list[JsonItem]]:
    """Return the loop's table, and the steps that work out those fields that have piped text."""
    table: list[list[Any]] = [["key"], *([row.entry.code] for row in rows)]
    steps: list[JsonItem] = []
    fields = {field for row in rows for field in row.cells if field.isascii() and field.isdigit()}
    state.loop = {"key": Value(f"player.{name}.key")}  # A loop without fields is a loop too.
    for field in sorted(fields, key=lambda field: (len(field), field)):
        cells = [row.cells.get(field, {"": ""}) for row in rows]
        if any(PIPE.search(cell[""]) for cell in cells):
            variable = state.names.new(f"{name}_field_{field}")
            for row, cell in zip(rows, cells, strict=True):
                formula = piped_formula(state, variable, cell[""]) if cell[""] else '""'
                own = [*state.take_before(), {"type": "Set", "name": variable, "value": formula}]
                is_row = compare(f"player.{name}.key", "==", constant(row.entry.code))
                steps.append({"type": "If", "condition": is_row.text, "steps": own})
            formula = f"player.get({constant(variable)})"
            state.loop[f"Field/{field}"] = Value(formula, formula)
            continue
        is_formatted = any(len(cell) > 1 or HAS_HTML.search(cell[""]) for cell in cells)
        table[0].append(f"field_{field}")
        for line, cell in zip(table[1:], cells, strict=True):
            writing.note_if_picture(state, cell[""])
            line.append(writing.line(state, cell) if is_formatted else whole_or_text(cell[""]))
        formula = f"player.{name}.field_{field}"
        filters = (
            " | translate" * any(len(cell) > 1 for cell in cells) + " | markdown" * is_formatted
        )
        state.loop[f"Field/{field}"] = Value(formula, formula + filters)
    return table, steps
