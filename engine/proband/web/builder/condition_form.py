"""Shows a condition as rows of lists in the builder's form, and reads those lists back.

The inputs of row 0 of the option `show_if` are named `c.show_if.0.value`, `.comparison`, `.answer`
and `.join`. `c.show_if` has the number of rows.
"""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from flask import request

from proband.core.errors import ProbandError
from proband.study.built import conditions
from proband.study.built.conditions import ConditionRow
from proband.study.built.document import JsonItem
from proband.study.built.known_values import KnownValue, values_at
from proband.web.builder.forms import form_text, parse_cell, value_text

_MOST_ROWS = 30


@dataclass
class ConditionForm:
    """Gives the lists for the conditions of the item at the path `at`."""

    study: JsonItem
    at: str
    entry: JsonItem

    @cached_property
    def values(self) -> list[KnownValue]:
        """All that the item's texts and formulas can read, the nearest first."""
        return values_at(self.study, self.at, with_inner=self.entry.get("type") == "Loop")

    def values_for(self, option: str) -> list[KnownValue]:
        """Return what a condition can test. Only a validation can test the item's own answer."""
        own = self.entry.get("name") if option == "show_if" else None
        found = [value for value in self.values if value.reference.name != own]
        if option == "valid_if":
            found.sort(key=lambda value: value.reference.name != self.entry.get("name"))
        return found

    def rows(self, option: str) -> list[ConditionRow] | None:
        """Return the rows of a condition, or None if only its formula can say it."""
        known = {value.reference: value for value in self.values_for(option)}
        return conditions.read(self.entry.get(option, ""), known)

    def apply(self) -> list[str]:
        """Write a new formula for each condition whose lists were changed, and name those."""
        changed = []
        for option in (one for one in conditions.OPTIONS if f"c.{one}" in request.form):
            before = self.rows(option) or []
            count = min(request.form.get(f"c.{option}", 0, type=int), _MOST_ROWS)
            rows = [
                self._sent_row(option, place, before[place : place + 1]) for place in range(count)
            ]
            if rows != before:
                self._store(option, rows)
                changed.append(f"c.{option}")
        return changed

    def change(self, argument: str) -> None:
        """Add or remove a row, as `show_if:add` or `show_if:2` says. `show_if:` does neither."""
        option, _, what = argument.partition(":")
        rows = self.rows(option) if option in conditions.OPTIONS else None
        if rows is None or (what == "add" and len(rows) >= _MOST_ROWS):
            raise ProbandError("This condition cannot be changed in that way.\nUse its formula.")
        if what == "add":
            values = self.values_for(option)
            value = next((one for one in values if one.kind != "other"), values[0])
            self._store(option, [*rows, _fitted(value, "", [])])
        elif what:
            self._store(option, [row for place, row in enumerate(rows) if str(place) != what])

    def _store(self, option: str, rows: list[ConditionRow]) -> None:
        self.entry[option] = conditions.write(rows)
        if not rows:
            del self.entry[option]

    def _sent_row(self, option: str, place: int, before: list[ConditionRow]) -> ConditionRow:
        name = f"c.{option}.{place}"
        key = request.form.get(f"{name}.value")
        value = next((one for one in self.values_for(option) if one.reference.source == key), None)
        if value is None:
            raise ProbandError("A condition reads a value that is gone.\nReload the page.")
        comparison, sent = form_text(f"{name}.comparison"), request.form.getlist(f"{name}.answer")
        is_same = bool(before) and before[0].value == value
        answers: list[Any] = []
        if is_same and sent == [answer_text(value, one) for one in before[0].answers]:
            answers = list(before[0].answers)
        elif is_same and value.answers:
            listed = [*value.answers, *before[0].answers]
            answers = [*dict.fromkeys(one for one in listed if answer_text(value, one) in sent)]
        elif is_same and sent:
            answers = [parse_cell(sent[0].strip(), self.study.get("language", "en"))]
            needs_number = comparison in conditions.ORDER or value.kind == "number"
            if needs_number and isinstance(answers[0], str) and comparison == before[0].comparison:
                raise ProbandError(f'"{sent[0][:40]}" does not fit the condition. Give a number.')
        is_kept = is_same and comparison == before[0].comparison
        row = _fitted(value, comparison, answers, is_kept)
        after_or = bool(place) and form_text(f"{name}.join") == "or"
        return ConditionRow(value, row.comparison, row.answers, after_or)


def _fitted(
    value: KnownValue, comparison: str, answers: list[Any], is_kept: bool = False
) -> ConditionRow:
    """Return a whole row. A comparison or an answer that does not fit gives way to the first."""
    offered = conditions.comparisons_for(value)
    comparison = comparison if is_kept or comparison in offered else offered[0]
    if comparison in conditions.WITHOUT_ANSWER:
        return ConditionRow(value, comparison)
    if comparison in conditions.ORDER:
        answers = [one for one in answers if not isinstance(one, str)]
    needs_number = comparison in conditions.ORDER or value.kind == "number"
    answers = answers or [next(iter(value.answers), 0 if needs_number else "")]
    return ConditionRow(
        value, comparison, tuple(answers if comparison in ("in", "not in") else answers[:1])
    )


def answer_text(value: KnownValue, answer: Any) -> str:
    """Return what the form sends for an answer. In a list, 1 and "1" must differ."""
    return json.dumps(answer) if value.answers else value_text(answer)
