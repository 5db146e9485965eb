"""Reads one row of a field: its answer, or the opt-out that was chosen instead, and its texts."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from proband.core import limits
from proband.study.fields.base import Field, InvalidAnswer
from proband.study.fields.text import checked_text
from proband.study.forms.view import (
    OPT_OUT,
    OTHER,
    TOUCHED,
    UNTOUCHED,
    FormData,
    Input,
    Option,
    Question,
)
from proband.study.text.renderer import Renderer


@dataclass
class FieldResult:
    """Holds one shown field's answers and errors after the built-in checks, such as `min`."""

    question: Question
    rows: dict[Any, Any] = field(default_factory=dict)
    """The valid answers by row key. A field without `each` has the single key None."""
    companions: dict[str, dict[Any, Any]] = field(default_factory=dict)
    """What is stored beside the answers, by a suffix such as "other" and then by row key."""
    blank: set[Any] = field(default_factory=set)
    """The keys of the rows that were left empty, or in which an opt-out was chosen."""
    errors: dict[str, str] = field(default_factory=dict)
    """The error messages, by the name of the input or of the field."""

    def whole(self, rows: dict[Any, Any]) -> Any:
        """Return values by row key as they are stored: a dict with `each`, or else one value.

        The dict has the author's order, also if the rows were shuffled.
        """
        if not self.question.repeated:
            return rows[None]
        return {key: rows[key] for key in self.question.listed_rows or rows if key in rows}

    def has(self, suffix: str, key: Any) -> bool:
        """Return True if an opt-out was chosen in a row, or its default is untouched."""
        value = self.companions.get(suffix, {}).get(key)
        return value is not None and value is not False

    def unanswered(self) -> list[Input]:
        """Return the rows that have neither an answer nor an opt-out."""
        rows = self.question.inputs
        return [row for row in rows if row.key in self.blank and not self.has(OPT_OUT, row.key)]

    def note(self, suffix: str, row: Input, value: Any) -> None:
        self.companions.setdefault(suffix, {})[row.key] = value


def read_row(
    source: Field, row: Input, typed: FormData, renderer: Renderer, result: FieldResult
) -> None:
    """Add a row's answer to `result`, or raise `InvalidAnswer`."""
    for suffix, measured in source.measurements(row, typed).items():
        result.note(suffix, row, measured)
    if row.default is not None:
        result.note(UNTOUCHED, row, False)
    if row.opt_outs:
        result.note(OPT_OUT, row, None)
        if opt_out := _chosen_opt_out(source, row, typed):
            result.note(OPT_OUT, row, opt_out.value)
            result.blank.add(row.key)
            result.rows[row.key] = None
            return
    if source.is_blank(row, typed):
        result.blank.add(row.key)
        if result.question.required:
            raise InvalidAnswer(source.blank_key)
        result.rows[row.key] = source.blank()
        return
    value = source.parse(row, typed, renderer)
    if result.question.has_text_boxes:
        for suffix, text in _texts(source, row, typed).items():
            result.note(suffix, row, text)
    result.rows[row.key] = value
    if row.default is not None and "1" not in typed.get(row.part(TOUCHED), ()):
        # Without JavaScript, only a different answer shows that the row was touched.
        for default in {row.default, row.default_given(typed) or ()}:
            sent = {row.name: default}
            with suppress(InvalidAnswer):
                if not source.is_blank(row, sent) and value == source.parse(row, sent, renderer):
                    result.note(UNTOUCHED, row, True)


def _chosen_opt_out(source: Field, row: Input, typed: FormData) -> Option | None:
    """Return the opt-out that was chosen, if any. Refuse one that comes with anything else."""
    sent = {text for text in typed.get(row.opt_out_name, ()) if text}
    chosen = [option for option in row.opt_outs if option.token in sent]
    if not chosen:
        if sent and row.opt_out_apart:
            raise InvalidAnswer("option")
        return None
    if len(sent) > 1 or (row.opt_out_apart and not source.is_blank(row, typed)):
        raise InvalidAnswer("exclusive", option=chosen[0].label)
    return chosen[0]


def _texts(source: Field, row: Input, typed: FormData) -> dict[str, str]:
    """Return what was typed beside the chosen options, by the suffix of its variable."""
    texts = {}
    for option in row.options:
        if option.text_box and option.token in typed[row.name]:
            text = "".join(typed.get(row.part(option.text_box), ())[:1]).strip()
            if text:
                texts[option.text_box] = checked_text(text, limits.TEXT_CHARS)
            elif option.text_box == OTHER:
                raise InvalidAnswer("other_missing")
            # In a ranking, nobody chooses to include an option.
            elif source.text_required and source.spread != "ranks":
                raise InvalidAnswer("text_missing", option=option.label)
    return texts
