"""This module turns the logic of a branch, a question or a validation into a condition."""

import re
from collections.abc import Callable, Iterable

from proband.core import limits
from proband.qualtrics.account import Unsupported, excerpt
from proband.qualtrics.expressions import answers
from proband.qualtrics.expressions.conditions import (
    ALWAYS,
    NEVER,
    Condition,
    all_of,
    any_of,
    compare,
    negated,
    one_of,
    size_of,
)
from proband.qualtrics.expressions.locators import belongs_to, embedded_value, value_at
from proband.qualtrics.expressions.piped import PIPE, as_number, whole_value
from proband.qualtrics.questions.parts import Entry
from proband.qualtrics.state import EMPTY, ImportState, Value
from proband.qualtrics.texts.cleaning import as_line, clean
from proband.qualtrics.values import Json, is_on, nested, number, numbered, text
from proband.study.built.formulas import constant

_NEGATIVE = {
    "NotSelected": "Selected",
    "NotDisplayed": "Displayed",
    "NotEqualTo": "EqualTo",
    "DoesNotContain": "Contains",
    "Empty": "NotEmpty",
    "IsNot": "Is",
    "QuotaNotMet": "QuotaMet",
}
_ORDER = {"LessThan": "<", "LessThanOrEqual": "<=", "GreaterThan": ">", "GreaterThanOrEqual": ">="}
_OTHER_TYPES = {
    "DeviceType": "the kind of device",
    "GeoIP": "where the participant is",
    "PanelData": "a contact list",
}
_MOST_COMPARISONS = 20
"""With more, a formula could be nested too deeply."""

Comparer = Callable[[ImportState, Json], Condition]


def condition_of(state: ImportState, logic: object, compared: Comparer | None = None) -> Condition:
    """Return the condition for some logic. Without any, it always holds."""
    sets = []
    for group in numbered(logic):
        rows = [
            ("or" in text(row.get("Conjuction", row.get("Conjunction"))).lower(), row)
            for row in numbered(group)
        ]
        inner = _joined((is_or, (compared or lenient)(state, row)) for is_or, row in rows)
        sets += [(group.get("Type") in ("ElseIf", "OrIf"), inner)] if rows else []
    return _joined(sets) if sets else ALWAYS


def _joined(conditions: Iterable[tuple[bool, Condition]]) -> Condition:
    """Join conditions, each of which says whether Or stands before it. And binds tighter."""
    groups: list[list[Condition]] = []
    for is_or, condition in conditions:
        if is_or or not groups:
            groups.append([])
        groups[-1].append(condition)
    return any_of(map(all_of, groups))


def questions_in(logic: object) -> set[str]:
    """Return the ids of the questions that some logic reads."""
    keys = ("LeftOperand", "RightOperand", "ChoiceLocator", "Locator")
    addresses = " ".join(text(row.get(key)) for row in nested(logic) for key in keys)
    return set(re.findall(r"q://(QID\d+)", addresses))


def lenient(state: ImportState, row: Json) -> Condition:
    """Return one comparison. What a study cannot know counts as empty, with a to-do."""
    try:
        return strict(state, row)
    except Unsupported as reason:
        holds = text(row.get("Operator")) in _NEGATIVE
        state.account.todo(
            f"Its logic depends on {reason}. That part now counts as "
            f"{'true' if holds else 'false'} for everyone. Check the condition."
        )
        return ALWAYS if holds else NEVER


def strict(state: ImportState, row: Json) -> Condition:
    """Return one comparison. Raise `Unsupported` if a study cannot make it."""
    operator = text(row.get("Operator"))
    found = _positive(state, row, _NEGATIVE.get(operator, operator))
    return negated(found) if operator in _NEGATIVE else found


def _positive(state: ImportState, row: Json, operator: str) -> Condition:
    kind = text(row.get("LogicType"))
    address = text(row.get("LeftOperand")) or text(row.get("ChoiceLocator"))
    if kind in _OTHER_TYPES:
        raise Unsupported(_OTHER_TYPES[kind])
    if not operator:
        raise Unsupported("a condition that was left unfinished")
    if kind == "Quota":
        return _quota_is_met(state, text(row.get("QuotaID")), operator)
    if kind == "EmbeddedField":
        field, wanted = state.embedded.get(address.strip().lower()), text(row.get("RightOperand"))
        if field and field.has_html and not PIPE.search(wanted):
            row = {**row, "RightOperand": as_line(clean(wanted).paragraphs)}
        return _compared(state, embedded_value(state, address), operator, row)
    question, what, choice, column, *_ = [*address.removeprefix("q://").split("/"), "", "", ""]
    if address.startswith("q://"):
        _note_source(state, question, row)
    if operator == "Selected" and what in ("SelectableChoice", "SelectableAnswer"):
        ids = (choice, column) if what == "SelectableChoice" else ("", choice)
        return answers.selected(state, question, *ids)
    if operator == "Displayed":
        entries = answers.choices_of(state, question) if what == "ChoiceDisplayed" else []
        offers = [offered(state, entry) for entry in entries if entry.id == choice]
        return all_of([answers.displayed(state, question), *offers])
    return _compared(state, value_at(state, address), operator, row)


def _note_source(state: ImportState, question: str, row: Json) -> None:
    if question not in state.asked:
        state.account.remark(f"Its logic reads {question[:40]}, which the flow never asks.")
    elif is_on(row.get("QuestionIsInLoop")) and (
        not state.loop or row.get("LoopAndMergeLoops") in ("any", "all")
    ):
        state.account.todo(
            f"Its logic reads {question}, which is asked in a loop. Here only the answer in the "
            "latest round counts. Check the condition."
        )


def _quota_is_met(state: ImportState, id: str, operator: str) -> Condition:
    if operator != "QuotaMet" or id not in state.quotas:
        raise Unsupported("the count of a quota")
    state.account.todo(
        "Here a quota is met only for those to whom it applies, and who found it full. In "
        "Qualtrics it is met for everyone. Check the condition."
    )
    return one_of(f"player.get({constant(state.quotas[id])})", [False])


def _compared(state: ImportState, left: Value, operator: str, row: Json) -> Condition:
    source = text(row.get("RightOperand")).strip()
    if operator == "EqualTo" and not source:
        return negated(_compared(state, left, "NotEmpty", row))
    if operator not in ("NotEmpty", "EqualTo", "Contains", *_ORDER):
        words = "a regular expression" if "Regex" in operator else f"the test {excerpt(operator)}"
        raise Unsupported(words)
    if left == EMPTY:
        return NEVER
    as_text = f"{left.formula} | text"
    if operator == "NotEmpty":
        return (
            compare(left.formula, "!=", "none") if left.is_number else compare(as_text, "!=", '""')
        )
    right = whole_value(state, source) if PIPE.search(source) else None
    if operator in _ORDER:
        if right is None and number(source) is None:
            raise Unsupported(f"a comparison with {excerpt(source)}, which is no number")
        sides = [as_number(left), as_number(right) if right else constant(number(source))]
        known = [compare(side, "!=", "none") for side in (sides if right else sides[:1])]
        # As one comparison, it is never parted from the test that keeps it from failing.
        whole = all_of([*known, compare(sides[0], _ORDER[operator], sides[1])]).text
        return Condition(whole, f"not ({whole})")
    if operator == "EqualTo" and number(source) is not None:
        return one_of(left.formula if left.is_typed else as_number(left), [number(source)])
    wanted = f"{right.formula} | text" if right else constant(source)
    if is_on(row.get("IgnoreCase")):
        as_text = f"{left.formula} | lower"
        wanted = f"{wanted} | lower" if right else constant(source.lower())
    elif operator == "EqualTo" and not right:
        return one_of(left.formula, [source])
    return (
        compare(wanted, "in", as_text) if operator == "Contains" else compare(as_text, "==", wanted)
    )


def offered(state: ImportState, entry: Entry) -> Condition:
    """Return the condition under which an option or a row is offered."""
    own = condition_of(state, entry.data.get("DisplayLogic"))
    if not entry.carried:
        return own
    source = entry.carried
    if source.group.startswith(("Displayed", "NotDisplayed")):
        shown = all_of([answers.displayed(state, source.question), offered(state, source.entry)])
        return all_of([own, shown if source.group.startswith("Displayed") else negated(shown)])
    belongs = belongs_to(state, source.question, source.entry, source.group, source.column)
    if belongs is None:
        state.account.todo(
            f"It carries forward {excerpt(source.group)}, which cannot be done here. "
            "All of those choices are offered. Check them."
        )
    is_rest = source.group.startswith("Unselected") and source.entry.is_conditional
    was_offered = offered(state, source.entry) if is_rest else ALWAYS
    return all_of([own, belongs or ALWAYS, was_offered])


def fits(condition: Condition) -> bool:
    return len(condition.text) <= limits.FORMULA_CHARS and size_of(condition) <= _MOST_COMPARISONS


def written(state: ImportState, condition: Condition) -> str:
    """Return a condition's formula. Steps before the page work out the parts of a long one."""
    if fits(condition):
        return condition.text
    if len(condition.values) > 1:
        middle = len(condition.values) // 2
        halves = (condition.values[:middle], condition.values[middle:])
        return any_of(stored(state, one_of(condition.subject, half)) for half in halves).text
    if not condition.parts:
        state.account.todo("A comparison in its logic is too long, and counts as false. Check it.")
        return NEVER.text
    join, middle = all_of if condition.joiner == "and" else any_of, len(condition.parts) // 2
    halves = (condition.parts[:middle], condition.parts[middle:])
    return join(stored(state, join(half)) for half in halves).text


def stored(state: ImportState, condition: Condition) -> Condition:
    """Have a step before the page work out a condition, and return one that reads the result."""
    variable = state.calculate("condition", written(state, condition))
    return Condition(variable, f"not {variable}")
