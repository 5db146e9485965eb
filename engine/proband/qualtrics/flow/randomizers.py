"""This module turns a randomizer into Treatments, a Shuffle, or both."""

import math
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Any
from urllib.parse import unquote

from proband.core import limits
from proband.qualtrics.expressions.conditions import NEVER, one_of
from proband.qualtrics.expressions.piped import PIPE
from proband.qualtrics.flow import embedded
from proband.qualtrics.flow.branches import Alternative, chained
from proband.qualtrics.questions.order import UNEVEN
from proband.qualtrics.state import EmbeddedField, ImportState
from proband.qualtrics.survey import children, is_block, ungrouped
from proband.qualtrics.values import Json, count, is_on, number, text
from proband.study.built.document import JsonItem
from proband.study.text.markdown import to_html
from proband.study.text.templates import visible_text

Convert = Callable[[ImportState, list[Json]], list[JsonItem]]
_MOST_SUBSETS = 30


def steps_of(state: ImportState, element: Json, convert: Convert) -> list[JsonItem]:
    """Return the steps for a randomizer. `convert` makes those of the elements inside it."""
    inside, is_even = children(element), is_on(element.get("EvenPresentation"))
    has_number = number(element.get("SubSet")) is not None
    pick = min(count(element.get("SubSet")) if has_number else len(inside), len(inside))
    if not has_number and inside[1:]:
        state.account.todo("The file does not say how many elements it shows. Here it shows all.")
    if not pick:
        state.account.todo(
            "It is set to show none of its elements, so nobody gets them. Check that."
        )
        return chained(state, [Alternative(lambda: NEVER, inside)], convert)
    if len(inside) == 1:
        return convert(state, inside)
    if pick == 1:
        return _treatments(state, inside, is_even, convert)
    shuffle: JsonItem = {"type": "Shuffle", "name": state.names.new("blocks")}
    steps, conditions = [shuffle], [""] * len(inside)
    if pick < len(inside) and is_even and math.comb(len(inside), pick) <= _MOST_SUBSETS:
        name, subsets = state.names.new("arm"), list(combinations(range(len(inside)), pick))
        arms = ["_".join(str(place + 1) for place in subset) for subset in subsets]
        steps.insert(
            0, {"type": "Treatments", "name": name, "table": [["treatment"], *([a] for a in arms)]}
        )
        for place in range(len(inside)):
            having = (arm for arm, subset in zip(arms, subsets, strict=True) if place in subset)
            conditions[place] = one_of(f"player.{name}", having).text
        state.account.remark(f"{name} has the numbers of the elements that a person got.")
    elif pick < len(inside):
        shuffle["pick"] = pick
        if is_even:
            state.account.changed(UNEVEN)
    made = (_one_step(convert(state, [one]), c) for one, c in zip(inside, conditions, strict=True))
    shuffle["steps"] = list(made)
    state.account.current.name = shuffle["name"]
    state.account.remark(f"The order of its elements is in {shuffle['name']}__order.")
    return steps


def _one_step(steps: list[JsonItem], condition: str) -> JsonItem:
    if condition:
        return {"type": "If", "condition": condition, "steps": steps}
    return steps[0] if len(steps) == 1 else {"type": "Block", "steps": steps}


def _treatments(
    state: ImportState, inside: list[Json], is_even: bool, convert: Convert
) -> list[JsonItem]:
    """Return a table with the embedded data of each arm, and then whatever else the arms have."""
    arms = [ungrouped([element]) for element in inside]
    settings = [_leading_constants(arm) for arm in arms]
    times = Counter(key for values in settings for key in values)
    # An empty cell would overwrite what another element of the flow has put into the field.
    only_here = {k for k, n in times.items() if n == len(state.embedded[k].values)}
    keys = [key for key, n in times.items() if n == len(arms) or key in only_here]
    columns: dict[str, list[Any]] = {}
    for key in keys:
        field = state.embedded[key]
        field.is_set = True
        columns[key] = [embedded.stored_value(state, field, one.get(key, "")) for one in settings]
    name, labels = _arms(state, inside, columns)
    header = ["treatment", *(state.embedded[key].name for key in columns)]
    table = [header, *([*row] for row in zip(labels, *columns.values(), strict=True))]
    step: JsonItem = {"type": "Treatments", "name": name, "table": table}
    state.account.current.name = name
    state.account.remark(f"Which of its elements a person got is in {name}.")
    rests = [_without(arm, frozenset(keys)) for arm in arms]
    steps = [step | ({} if is_even else {"independent": True})]
    alike: dict[str, list[int]] = {}
    for place, rest in enumerate(rests):
        is_plain = all(map(is_block, rest))
        alike.setdefault(str([one.get("ID") for one in rest] if is_plain else place), []).append(
            place
        )
    if len(alike) == 1:
        return steps + convert(state, rests[0])
    sides = [
        Alternative(
            partial(one_of, f"player.{name}", [labels[n] for n in places]), rests[places[0]]
        )
        for places in alike.values()
        if rests[places[0]]
    ]
    return steps + chained(state, sides, convert)


def _leading_constants(arm: list[Json]) -> dict[str, str]:
    """Return the constants that an arm sets before it does anything else, by field."""
    found: dict[str, str] = {}
    for element in arm:
        if element.get("Type") != "EmbeddedData":
            break
        for name, value in embedded.assignments(element):
            if value is None or PIPE.search(value) or len(value) > limits.BUILT_TEXT_CHARS // 6:
                continue
            others = [
                n for one in arm for n, _ in embedded.assignments(one) if n.lower() == name.lower()
            ]
            is_read = f"field/{name.lower()}" in unquote(str(arm[: arm.index(element) + 1])).lower()
            if len(others) == 1 and not is_read:
                found[name.lower()] = value
    return found


def _without(arm: list[Json], keys: frozenset[str]) -> list[Json]:
    """Return an arm's elements without the embedded data that its row of the table sets."""
    rest: list[Json] = []
    taken = keys & _leading_constants(arm).keys()
    for element in arm:
        if element.get("Type") != "EmbeddedData":
            rest.append(element)
        elif left := [
            pair for pair in embedded.assignments(element) if pair[0].lower() not in taken
        ]:
            data = [
                {"Field": n, "Type": "Recipient" if v is None else "Custom", "Value": v}
                for n, v in left
            ]
            rest.append({**element, "EmbeddedData": data})
    return rest


def _arms(
    state: ImportState, inside: list[Json], columns: dict[str, list[Any]]
) -> tuple[str, list[Any]]:
    """Return the variable for the arms, and their names. A column that names them is taken out."""
    for key, cells in columns.items():
        field = state.embedded[key]
        if _can_name_arms(field, cells) and state.excludes(field.ways) and not state.loop:
            field.ways.append(state.way)
            return field.name, columns.pop(key)
    titles = [
        text(state.survey.block_of(one).get("Description", one.get("Description")))
        for one in inside
    ]
    labels: list[Any] = [
        "_".join("".join(c if c.isalnum() else " " for c in t[:40]).split()) for t in titles
    ]
    if (
        "" in labels
        or len(set(labels)) < len(labels)
        or any(number(one) is not None for one in labels)
    ):
        labels = list(range(1, len(inside) + 1))
    return state.names.new("arm"), labels


def _can_name_arms(field: EmbeddedField, cells: list[Any]) -> bool:
    words = [str(cell) for cell in cells]
    is_plain = all(
        0 < len(one) <= 40 and visible_text(to_html(one, True)) == one.strip() == one
        for one in words
    )
    return is_plain and not field.has_html and len({one.lower() for one in words}) == len(words)
