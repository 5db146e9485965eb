"""Runs WTForms validators, and makes sure that an author's validators can refuse an answer.

Proband does not use WTForms' own fields for parsing, because they accept "nan" and read "1,5" as
15.
"""

import logging
from collections.abc import Callable, Iterable, Mapping
from typing import Any
from weakref import WeakSet

from wtforms import Field, ValidationError
from wtforms.fields.core import UnboundField
from wtforms.form import BaseForm
from wtforms.meta import DefaultMeta
from wtforms.validators import StopValidation

from proband.study.fields import base
from proband.study.fields.validator_results import Returns, possible_results
from proband.study.part import Part
from proband.study.text.language import Language

log = logging.getLogger("proband")

HOW_TO_VALIDATE = (
    "Return a message to refuse the answer, and None to accept it, as in:\n"
    '    None if value % 2 == 0 else "Please give an even number."'
)

_judged: WeakSet[Part] = WeakSet()
"""The parts whose validator has given a message, or has been looked at after it gave False."""


def check_validators(part: Part) -> None:
    """Raise a `StudyError` if a field's or a page's validator gives true or false for a verdict.

    False accepts an answer, so that `value < 0 and "Too low"` works. A function is therefore
    refused only if its source shows that it can never refuse an answer, or never accept one.
    """
    if validate := part.validator():
        found = possible_results(validate) & ~Returns.RAISES
        if _is_true_or_false(found) or found == Returns.TRUE | Returns.MESSAGE:
            raise part.error(
                f"{part} has a validate= function that gives true or false.\n{HOW_TO_VALIDATE}"
            )
    for validator in part.validators if isinstance(part, base.Field) else ():
        found = possible_results(validator)
        # One that ends with a plain `return True` may refuse through a function that it calls.
        if Returns.BOOLEAN in found and _is_true_or_false(found):
            raise part.error(
                f"{part} has a function in validators= that gives true or false, which is ignored."
                f"\nGive it as validate=, with the arguments (value, player). {HOW_TO_VALIDATE}"
            )


def _is_true_or_false(found: Returns) -> bool:
    return bool(found & Returns.BOOLEAN) and found in Returns.BOOLEAN | Returns.NOTHING


def warn_if_false(part: Part, result: object) -> None:
    """Warn once if a validator has returned False, and is not known to give messages as well."""
    results = list(result.values()) if isinstance(result, Mapping) else [result]
    if any(one and isinstance(one, str) for one in results):
        _judged.add(part)
    elif part not in _judged and any(one is False for one in results):
        _judged.add(part)
        if Returns.MESSAGE not in possible_results(part.validator()):
            problem = f"{part} has a validator that returned False, so the answer was accepted."
            log.warning("%s", part.error(f"{problem}\n{HOW_TO_VALIDATE}"))


def validator_message(
    validators: Iterable[Callable[[Any, Any], object]],
    name: str,
    answers: Mapping[str, Any],
    language: Language,
) -> str | None:
    """Run validators on `answers[name]`, and return the first one's error message, or None.

    The other answers make up the form that a validator gets, so that `EqualTo` and the like work.
    """
    meta = DefaultMeta()
    # WTForms has Traditional Chinese as zh_TW, and would give zh_Hant its Simplified messages.
    code = "zh_TW" if language.locale.script == "Hant" else str(language.locale)
    meta.update_values({"locales": [code, "en"]})
    form = BaseForm([(key, UnboundField(Field)) for key in answers], meta=meta)
    for key, value in answers.items():
        form[key].data = value
        form[key].raw_data = [] if value is None else [str(value)]
        form[key].errors = []
    for validator in validators:
        try:
            validator(form, form[name])
        except (StopValidation, ValidationError) as stop:
            return language.translate(str(stop.args[0])) if stop.args and stop.args[0] else None
    return None
