"""This module describes a field for the printed questionnaire."""

from collections.abc import Iterator
from dataclasses import dataclass

from markupsafe import Markup, escape

from proband.export.questionnaire.wording import PaperWording
from proband.study.built.catalogue import catalogue
from proband.study.built.field_formulas import Rule
from proband.study.fields.base import Field
from proband.study.fields.common_keywords import ASK
from proband.study.keys import key_text
from proband.study.text.renderer import UNSET, is_function

_LIMITS = {
    "min": "At least",
    "max": "At most",
    "step": "In steps of",
    "total": "The rows add up to",
    "unit": "Unit:",
    "types": "Kinds of file:",
    "max_mb": "Megabytes at most:",
    "default": "Filled in at first:",
    "revises": "Asks again for",
    "options_if": "An option is offered only if",
    "rows_if": "A row is shown only if",
}


@dataclass(frozen=True)
class PrintedQuestion:
    """Holds what the questionnaire says about one field."""

    name: str
    kind: str
    label: Markup
    help: Markup
    condition: str
    rows: list[tuple[str, Markup]]
    options: list[tuple[str, Markup]]
    """The code and the label of each option, point of a scale, or label along a slider."""
    notes: list[str]


def printed(field: Field, words: PaperWording) -> PrintedQuestion:
    kind = catalogue().get(type(field).__name__)
    return PrintedQuestion(
        field.name,
        kind.title if kind else type(field).__name__,
        words.text(field.label),
        words.text(field.help or ""),
        "" if field.show_if is True else words.value(field.show_if),
        list(_rows(field, words)),
        list(_options(field, words)),
        list(_notes(field, words)),
    )


def _rows(field: Field, words: PaperWording) -> Iterator[tuple[str, Markup]]:
    ends = getattr(getattr(field, "ends", None), "by_row", {})
    for key, item in field.each.items() if isinstance(field.each, dict) else ():
        pair = Markup(" … ").join(map(words.text, ends.get(key, ())))
        label = [] if pair and item == key else [words.text(item)]
        yield key_text(key), Markup(" ").join([*label, pair])


def _options(field: Field, words: PaperWording) -> Iterator[tuple[str, Markup]]:
    variable, kept = next(field.variables()), list(getattr(field, "pinned", ()))
    for code, label in (variable.options or {}).items():
        remarks = {
            "with a text box": code in field.text_boxes,
            "clears the others": code in map(key_text, getattr(field, "exclusive", ())),
            "keeps its place": code in map(key_text, kept),
        }
        said = ", ".join(remark for remark, applies in remarks.items() if applies)
        yield code, words.text(label) + (escape(f" ({said})") if said else "")
    for key, label in variable.details.items() if field.kind == "slider" else ():
        if key.startswith("label ") or key.endswith(" end"):
            yield key.removeprefix("label "), words.text(label)
    for code, label in field.opt_out:
        yield key_text(code), words.text(label) + escape(" (stored as no answer)")


def _notes(field: Field, words: PaperWording) -> Iterator[str]:
    if is_function(field.required):
        yield f"Required if {words.value(field.required)}."
    else:
        yield {True: "Required.", ASK: "Optional, with one reminder.", False: "Optional."}[
            field.required
        ]
    if field.personal:
        yield "Personal: left out of the exports unless it is asked for."
    for what, source in (("options", getattr(field, "options", ())), ("rows", field.each)):
        if is_function(source):
            yield f"Its {what} come from {words.value(source)}."
    if field.shuffle:
        is_reversed = field.shuffle == "reverse"
        yield "Reversed for half the people." if is_reversed else "Options in a random order."
    if field.shuffle_rows:
        but = f", except for {words.value(field.pinned_rows)}" if field.pinned_rows else ""
        yield f"Rows in a random order{but}."
    details = next(field.variables()).details
    for key, start in _LIMITS.items():
        value = getattr(field, key, None)
        value = details.get(key) if value is None and key in ("min", "max") else value
        if value not in (None, (), []) and not (field.kind == "likert" and key in ("min", "max")):
            is_length = key in ("min", "max") and field.kind in ("text", "long_text", "email")
            yield f"{start} {words.value(value)}{' characters' * is_length}."
    if field.correct is not UNSET:
        yield f"People cannot go on until they answer: {words.value(field.correct)}."
    if field.validate:
        start = "Accepted only if" if isinstance(field.validate, Rule) else "Checked by"
        yield f"{start} {words.value(field.validate)}."
