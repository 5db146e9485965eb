"""Turns answers given as Python values into what a browser would send.

Tests, bots and agents fill in forms this way, so their answers pass the same checks as a person's.
"""

import random
from collections.abc import Iterator, Mapping
from typing import Any

from proband.core.errors import did_you_mean
from proband.core.ids import field_of, part_of
from proband.study.forms.form import Form
from proband.study.forms.view import OPT_OUT, TOUCHED, UNTOUCHED, Input, Question
from proband.study.keys import key_text

FormValues = dict[str, list[Any]]
"""Maps each input's name to what is sent for it: strings, or an `Attachment`."""


def form_values(form: Form, answers: Mapping[str, Any]) -> FormValues:
    """Return what a browser would send for these answers. Hidden fields are left out."""
    for name in answers:
        if field_of(name) not in form.fields:
            known = f"Its fields are: {', '.join(form.fields)}." if form.fields else "It has none."
            hint = did_you_mean(name, form.fields, known)
            raise form.owner.error(f'{form.owner} has no field "{name}".{hint}')
    sent: FormValues = {}
    # One field's options may depend on another's answer, so go on until nothing changes.
    for _ in range(len(form.fields) + 1):
        current = filled(form, sent)
        questions = current.questions()
        before, sent = sent, {}
        for name in answers:
            for input, values in _as_sent(form, name, answers, questions.get(field_of(name))):
                sent[input] = [*sent.get(input, ()), *values]
        if sent == before or not current.reactive:
            break
    return sent


def filled(form: Form, sent: FormValues) -> Form:
    """Return a copy of the form that is filled with the strings in `sent`, without the files."""
    return form.retyped({n: [v for v in sent[n] if isinstance(v, str)] for n in sent})


def complete(form: Form, given: Mapping[str, Any], rng: random.Random) -> dict[str, Any]:
    """Return the `given` answers, plus random ones for every other field that is then shown."""
    answers = dict(given)
    for name, value in given.items():
        if part_of(name) == OPT_OUT and value is not None:
            answers.setdefault(field_of(name), None)
    while True:
        current = filled(form, form_values(form, answers))
        left = [question for name, question in current.questions().items() if name not in answers]
        if not left:
            return answers
        for question in left[:1] if current.reactive else left:
            field = form.fields[question.name]
            with field.reporting_errors():
                guess = field.random_answer(question, rng, form.renderer)
            answers |= {name: value for name, value in guess.items() if name not in answers}


def touched(question: Question) -> FormValues:
    """Return the inputs which say that someone has touched each row that has a default."""
    return {row.part(TOUCHED): ["1"] for row in question.inputs if question.has_default}


def _as_sent(
    form: Form, name: str, answers: Mapping[str, Any], question: Question | None
) -> Iterator[tuple[str, list[Any]]]:
    """Yield the inputs that a browser would send for one answer, or for one of its companions.

    `question` is None for a hidden field.
    """
    value, suffix = answers[name], part_of(name)
    if question is None or suffix == UNTOUCHED:
        return
    field = form.fields[question.name]
    is_by_row = isinstance(value, Mapping) and question.repeated
    if suffix and suffix != OPT_OUT and not is_by_row:  # An input by its own name.
        texts = value if isinstance(value, list) else [] if value is None else [value]
        yield from [(name, [*map(str, texts)])] if texts else ()
        return
    if question.repeated and value is not None and not is_by_row:
        raise field.error(f"{field} has rows, so its answer is a dict by row, not {value!r}.")
    by_row = {key_text(key): one for key, one in value.items()} if is_by_row else {}
    # A text that reads like an opt-out means that opt-out, unless the opt-outs are given too.
    may_opt_out = f"{name}__{OPT_OUT}" not in answers
    for row in question.inputs:
        answer = by_row.get(key_text(row.key)) if question.repeated else value
        if question.has_default and not suffix and (not is_by_row or key_text(row.key) in by_row):
            yield row.part(TOUCHED), ["1"]
        if answer is None:
            continue
        if suffix == OPT_OUT:
            yield row.opt_out_name, [_opt_out_token(row, answer) or str(answer)]
        elif suffix:
            yield row.part(suffix), [str(answer)]
        elif may_opt_out and isinstance(answer, str) and (token := _opt_out_token(row, answer)):
            yield row.opt_out_name, [token]
        else:
            yield from field.to_form(row, answer, form.renderer.language).items()


def _opt_out_token(row: Input, value: Any) -> str | None:
    return next((option.token for option in row.opt_outs if option.value == value), None)
