"""Decides which answers count when a page's time runs out before it is sent."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from proband.core.ids import field_of
from proband.study.fields.base import InvalidAnswer
from proband.study.forms.form import Form, FormResult
from proband.study.forms.rows import FieldResult
from proband.study.forms.view import OPT_OUT, UNTOUCHED


def keep_valid_answers(unsent: Form, defaults: Mapping[str, Any]) -> FormResult:
    """Keep the valid answers in an unsent form, and take the others from `defaults`.

    If the page's `validate` refuses the combination, drop the answers that it names, or all of them
    if it names none, and try again.
    """
    typed = {
        name: field.without_refusals(texts)
        if (field := unsent.fields.get(field_of(name)))
        else texts
        for name, texts in unsent.typed.items()
    }
    settled: dict[str, Any] = {}
    dropped: set[str] = set()
    while True:
        form = unsent.retyped(typed, settled)
        found = _merge(form, defaults, dropped)
        merged = found.defaults | found.answers
        # A default can show further fields.
        if fresh := {name: value for name, value in merged.items() if name not in settled}:
            settled = settled | fresh
            continue
        needed = [name for name, question in form.questions().items() if question.required]
        complete = all(_is_whole(merged.get(name), form, name) for name in needed)
        objections = form.validate_together(merged) if found.answers and complete else {}
        if not objections:
            answers = found.answers | form.companions(found.answers)
            return replace(found, answers=answers, notes=found.notes | form.orders())
        dropped |= (objections.keys() & found.answers.keys()) or found.answers.keys()
        settled = {}


def _is_whole(value: Any, form: Form, name: str) -> bool:
    """Return True if a field has a value, or with `each`, a value in every row."""
    rows = value.values() if form.fields[name].each is not None and value else [value]
    return all(row is not None for row in rows)


def _merge(form: Form, defaults: Mapping[str, Any], dropped: set[str]) -> FormResult:
    """Take each shown field's answer if it is valid and not `dropped`, and else its default.

    In a field with rows, defaults fill the missing rows, which `name__defaulted` then lists.
    """
    found = FormResult({})
    for name, reading in form.shown().items():
        question, default = reading.question, defaults.get(name)
        by_row = question.repeated and isinstance(default, Mapping)
        fallback = {
            r.key: defaults[name].get(r.key) if by_row else default for r in question.inputs
        }
        # A field's untouched `default=` is no answer here, since they may never have looked at it.
        valid = {
            key: value
            for key, value in reading.rows.items()
            if key not in reading.blank or reading.has(OPT_OUT, key)
            if not reading.has(UNTOUCHED, key)
        }
        if valid and name not in dropped and _stands(form, reading, fallback | valid):
            found.answers[name] = reading.whole(fallback | valid)
            if name in defaults and (rest := [key for key in fallback if key not in valid]):
                found.notes[f"{name}__defaulted"] = rest
        elif name in defaults or not question.required:
            found.defaults[name] = reading.whole(fallback)
            found.defaults.update(_unanswered_companions(name, reading))
            for row in question.inputs:
                measured = form.fields[name].measurements(row, form.typed)
                found.notes.update({row.part(suffix): value for suffix, value in measured.items()})
    return found


def _unanswered_companions(name: str, reading: FieldResult) -> dict[str, Any]:
    """Return `name__opt_out` and `name__untouched` for a field that counts as not answered."""
    keys = [row.key for row in reading.question.inputs]
    by_suffix: dict[str, dict[Any, Any]] = {
        OPT_OUT: dict.fromkeys(keys),
        UNTOUCHED: {key: reading.has(UNTOUCHED, key) for key in keys},
    }
    return {
        f"{name}__{suffix}": reading.whole(by_row)
        for suffix, by_row in by_suffix.items()
        if suffix in reading.companions
    }


def _stands(form: Form, reading: FieldResult, rows: dict[Any, Any]) -> bool:
    """Return True if these rows pass `correct=`, `total=` and the author's validators."""
    name = reading.question.name
    merged = replace(reading, rows=rows, blank={k for k, value in rows.items() if value is None})
    if form.mistakes(name, merged):
        return False
    if merged.blank and reading.question.required:
        return True  # The author's checks expect every row, so they cannot judge half a grid.
    try:
        form.fields[name].check_rows(reading.question, rows)
    except InvalidAnswer:
        return False
    return not form.validate(name, merged, complete=False)
