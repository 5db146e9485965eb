"""This module makes Branch steps, and lets those that exclude each other share their columns."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from proband.qualtrics.expressions import logic
from proband.qualtrics.expressions.conditions import Condition
from proband.qualtrics.flow.embedded import assignments
from proband.qualtrics.state import ImportState
from proband.qualtrics.survey import walk
from proband.qualtrics.values import Json, number, numbered, text
from proband.study.built.document import JsonItem

_LONGEST_CHAIN = 16
"""Each link of a chain is nested in the one before, and a study's nesting is limited."""


@dataclass(frozen=True)
class Alternative:
    """Holds one of several ways, of which a participant takes at most one."""

    condition: Callable[[], Condition]
    elements: list[Json]
    id: str = ""
    """The id under which the account has its condition's notes, if it has one of its own."""


def chained(
    state: ImportState,
    sides: Sequence[Alternative],
    convert: Callable[[ImportState, list[Json]], list[JsonItem]],
) -> list[JsonItem]:
    """Return a Branch for each side.

    If two sides have a question in common, each stands in the Otherwise of the one before. Proband
    then knows that they exclude each other, and gives the question one column.
    """
    asked = Counter(id for side in sides for id in {*state.survey.question_ids(side.elements)})
    is_chain = max(asked.values(), default=0) > 1 and len(state.way) + len(sides) <= _LONGEST_CHAIN
    steps: list[JsonItem] = []
    current = steps
    with ExitStack() as otherwise:
        for side in sides:
            with state.account.about(side.id or state.account.current.id, "A branch"):
                branch: JsonItem = {
                    "type": "If",
                    "condition": logic.written(state, side.condition()),
                }
                current += [*state.take_before(), state.account.place_todos(branch)]
            number = state.new_branch()
            with state.inside(number, True):
                branch["steps"] = convert(state, side.elements)
            if is_chain and side is not sides[-1]:
                otherwise.enter_context(state.inside(number, False))
                current = branch["otherwise"] = []
    return steps


def exclude_each_other(state: ImportState, branches: list[Json]) -> bool:
    """Return True if the logic of these branches shows that at most one of them can hold."""
    demands = [_demands(state, branch) for branch in branches]
    changed = {name.lower() for element in walk(branches) for name, _ in assignments(element)}
    changed |= {*state.survey.question_ids(branches)}
    return all(
        any(key not in changed and other.get(key, value) != value for key, value in one.items())
        for place, one in enumerate(demands)
        for other in demands[:place]
    )


def _demands(state: ImportState, branch: Json) -> dict[str, object]:
    """Return the value that a branch needs for each field and each single choice that it tests."""
    sets = numbered(branch.get("BranchLogic"))
    rows = numbered(sets[0]) if len(sets) == 1 else []
    if any("or" in text(row.get("Conjuction")).lower() for row in rows[1:]):
        return {}
    found: dict[str, object] = {}
    for row in rows:
        left, right = text(row.get("LeftOperand")), text(row.get("RightOperand")).strip()
        question, *rest = left.removeprefix("q://").split("/")
        parts = [part for asking in state.asked.get(question, ()) for part in asking.parts]
        is_single = [(part.type, part.rows) for part in parts] == [("Choice", [])]
        if row.get("Operator") == "EqualTo" and "$" not in right and not rest:
            value = right.lower() if number(right) is None else number(right)
            found[left.strip().lower()] = value
        elif row.get("Operator") == "Selected" and is_single:
            found[question] = rest
    return found
