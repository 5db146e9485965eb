"""This module finds a built study's logic that an edit of a question's options has left behind."""

import re
from collections.abc import Iterator
from typing import Any

from proband.core.errors import SourceLocation, StudyError
from proband.study.built import conditions, document
from proband.study.built.document import JsonItem
from proband.study.built.known_values import (
    KnownValue,
    Reference,
    labels_of,
    plain_words,
    values_named_in,
)
from proband.study.loading.plan import Plan

_CARRIED = re.compile(r"""(?:option|row) (?:not )?in player\.get\(["'](\w+)["'], \[\]\)""")


def find(plan: Plan) -> Iterator[StudyError]:
    if not plan.built:
        return
    file = str(plan.folder / document.FILE)
    study = document.read(plan.files[document.FILE].content or b"", file)
    items = list(_located(study, SourceLocation(file)))
    keys = (*conditions.OPTIONS, "options_if", "rows_if")
    formulas = " ".join(str(entry[key]) for entry, _ in items for key in keys if key in entry)
    values = values_named_in(study, formulas)
    for entry, where in items:
        for key in (key for key in conditions.OPTIONS if key in entry):
            rows = conditions.read(entry[key], values) or ()
            yield from (StudyError(one, where) for row in rows for one in _lost_answers(row))
        for key, listed in (("options_if", "options"), ("rows_if", "each")):
            found = _CARRIED.fullmatch(entry.get(key, ""))
            source = values.get(Reference(found[1])) if found else None
            if source and (problem := _out_of_step(source, entry.get(listed, []))):
                yield StudyError(problem, where)


def _located(entry: JsonItem, where: SourceLocation) -> Iterator[tuple[JsonItem, SourceLocation]]:
    yield entry, where
    for slot in document.type_of(entry).slots:
        for index, inner in enumerate(entry.get(slot.name, ())):
            yield from _located(inner, document.within(where, slot.name, index, inner))


def _lost_answers(row: conditions.ConditionRow) -> Iterator[str]:
    """Warn of a row of a grid, or a tick, that is compared with a code which no option has.

    `comparisons` finds that for whole answers.
    """
    value = row.value
    is_part = value.reference.row is not None or value.kind == "several"
    if is_part and value.answers and row.comparison not in conditions.ORDER:
        for answer in (answer for answer in row.answers if answer not in value.answers):
            yield (
                f'This condition looks for {answer} in "{value.reference}", which has no such '
                "option.\nChoose the answer again."
            )


def _out_of_step(source: KnownValue, listed: list[Any]) -> str | None:
    """Say how a list differs from the question whose ticks it carries forward."""
    own = labels_of(listed)
    for code, label in source.answers.items():
        words = plain_words(label)
        if code not in own or plain_words(str(own[code])) != words:
            problem = "words it differently" if code in own else "lacks it"
            return (
                f'This question goes by the ticks in "{source.reference}". That has the option '
                f'{code} = "{words}", but this {problem}.\nCopy its options over.'
            )
    return None
