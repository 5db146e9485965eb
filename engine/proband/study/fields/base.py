"""Defines `Field`, the base class of all questions, and helpers for its subclasses."""

import random
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self, TypedDict

from proband.core.codebook import Variable
from proband.core.errors import did_you_mean
from proband.core.names import variable_problem
from proband.study.fields import companions
from proband.study.fields.asking import build_question
from proband.study.fields.common_keywords import ASK, COMMON_FORM, contradiction
from proband.study.fields.listed import REVERSE, is_reversed, option_pairs, some_of
from proband.study.forms.view import OPT_OUT, FormData, Input, Question
from proband.study.keys import fingerprints, is_simple, key_text, keyed_rows
from proband.study.part import Part
from proband.study.text.built_in import built_in
from proband.study.text.language import Language
from proband.study.text.renderer import (
    UNSET,
    DeclaredFunction,
    Label,
    Renderer,
    ValueOrFunction,
    is_function,
    takes_item,
)
from proband.study.text.templates import dedent
from proband.study.units import Player

_BOTS_SKIP = 0.2
"""The probability that a bot leaves an optional question empty."""
_BOTS_OPT_OUT = 0.15
_BOTS_FOLLOW_RULE = 0.9
_MENTIONS_ITEM = re.compile(r"\{[{%][^}]*(?<![.\w])item\b")


class InvalidAnswer(Exception):
    """Raised when a field refuses an answer.

    `key` names the built-in message for the participant, such as "min", and `values` fill its
    placeholders. A `CustomField` gives a `text` of its own instead.
    """

    def __init__(self, key: str, text: str = "", /, **values: object) -> None:
        self.key = key
        self.text = text
        self.values = values


@dataclass(frozen=True)
class Attachment:
    """Holds a file that is being sent with a form and has not been stored yet."""

    name: str
    data: bytes


@dataclass(frozen=True)
class AnswerSchema:
    """Tells a language model what kind of answer one input takes."""

    words: str
    """The description for the prompt, such as "a whole number from 0 to 10"."""
    schema: Mapping[str, Any]
    """The JSON schema. For a field with options, the caller adds the labels that a person sees."""


class CommonArguments(TypedDict, total=False):
    """Lists the keywords that every field takes, for the type of a subclass's `**common`."""

    help: Label | None
    validate: Callable[[Any, Player], str | None] | None
    validators: Sequence[Callable[[Any, Any], object]]
    errors: Mapping[str, str] | None
    show_if: ValueOrFunction
    each: ValueOrFunction
    correct: ValueOrFunction
    personal: bool
    opt_out: Sequence[Any] | Mapping[Any, Label]
    default: ValueOrFunction
    placeholder: Label | None
    shuffle_rows: bool
    pinned_rows: Sequence[Any]
    rows_if: Callable[[Player, Any], object] | None
    revises: str | None


class Field(Part):
    """This is the base class of all questions. It holds the keywords that every field takes.

    A field holds no player's state. `ask` turns it into a `Question` for one player. That has one
    `Input`, called a row here, or one for each item of `each=`. A subclass sets `kind` and
    `widget`, and implements at least `parse`, `sample` and `answer_schema`.
    """

    builder_form = COMMON_FORM
    kind: ClassVar[str]
    """The name of this kind of field. It is stored in codebooks."""
    spread: ClassVar[str] = ""
    """How exports spread an answer over several columns. See `Variable.spread`."""
    widget: str
    """The name of the control that the theme draws for it."""
    blank_key: ClassVar[str] = "required"
    """The key of the message that is shown when a required answer is missing."""
    takes_placeholder: ClassVar[bool] = False
    picks_one = False
    """True if exactly one option is picked, so that an opt-out can be sent like one of them."""
    shuffle: bool | str = False
    options_if: Callable[[Player, Any], object] | None = None
    text_required = True
    text_boxes: Mapping[str, str] = {}
    """Maps the token of each option that has a text box to the suffix of that text's variable."""
    _keywords_given: dict[str, Any]

    def __new__(cls, *args: Any, **keywords: Any) -> Self:
        field = super().__new__(cls, *args, **keywords)
        field._keywords_given = dict(zip(("name", "label", "required"), args, strict=False))
        field._keywords_given |= keywords
        return field

    def __init__(
        self,
        name: str,
        label: Label = "",
        required: ValueOrFunction = True,
        *,
        help: Label | None = None,
        validate: Callable[[Any, Player], str | None] | None = None,
        validators: Sequence[Callable[[Any, Any], object]] = (),
        errors: Mapping[str, str] | None = None,
        show_if: ValueOrFunction = True,
        each: ValueOrFunction = None,
        correct: ValueOrFunction = UNSET,
        personal: bool = False,
        opt_out: Sequence[Any] | Mapping[Any, Label] = (),
        default: ValueOrFunction = None,
        placeholder: Label | None = None,
        shuffle_rows: bool = False,
        pinned_rows: Sequence[Any] = (),
        rows_if: Callable[[Player, Any], object] | None = None,
        revises: str | None = None,
    ) -> None:
        if problem := variable_problem(name):
            raise self.error(problem)
        self.name = name
        if not (isinstance(required, bool) or required == ASK or is_function(required)):
            cure = "Name every argument after the label, as in options=[...] or min=0."
            if str(required).title() in ("True", "False"):
                cure = f"Write required={str(required).title()}, without quotation marks."
            elif isinstance(required, str) and len(required.split()) == 1:
                cure = 'Write required="ask" for one reminder, or else True or False.'
            raise self.error(f"{self} got {required!r} for required=.\n{cure}")
        if validate is not None:
            self.require_function(validate, "validate=", "value", "player")
        if not isinstance(show_if, bool):
            self.require_function(show_if, "show_if=", "player")
        if rows_if is not None:
            self.require_function(rows_if, "rows_if=", "player", "row")
        self.label = label
        self.required = required
        self.help = help
        self.validate = validate
        self.validators = tuple(validators)
        self.errors = checked_errors(errors or {}, self)
        self.show_if = show_if
        self.correct = correct
        self.personal = personal
        with self.reporting_errors():
            self.each = each if each is None or is_function(each) else keyed_rows(each)
            self.opt_out = option_pairs(opt_out, "opt_out=") if opt_out else []
            rows = list(self.each.items()) if isinstance(self.each, dict) else None
            self.pinned_rows = some_of(rows, pinned_rows, "pinned_rows=", "rows")
        self.label_per_row = mentions_item(label)
        self.default, self.placeholder = default, placeholder
        self.shuffle_rows, self.rows_if, self.revises = shuffle_rows, rows_if, revises
        if problem := contradiction(self):
            raise self.error(f"{self} {problem}")

    def __str__(self) -> str:
        return f'field "{self.name}"'

    def again(self, name: str, label: Label | None = None, **changes: Any) -> Self:
        """Return the same question under a new name, showing the answer that was given to this one.

        Both answers are kept. Keywords replace those of the first question:

            guess = Integer("guess", "How many beans are in the jar?", min=0)
            Page("first", guess), Page("second", guess.again("revised", "And now?"))
        """
        keywords = {**self._keywords_given, "name": name, "revises": self.name, **changes}
        if label is not None:
            keywords["label"] = label
        return type(self)(**keywords)

    # What a kind of field defines.

    def prepare(self, row: Input, typed: FormData, renderer: Renderer) -> Input:
        """Return the row with the limits or options that apply to this player."""
        return row

    def parse(self, row: Input, typed: FormData, renderer: Renderer) -> Any:
        """Return the answer in a row that is not blank, or raise `InvalidAnswer`."""
        raise NotImplementedError

    def sample(self, row: Input, rng: random.Random, renderer: Renderer) -> Any:
        """Return a random answer for a bot, within the field's own limits and options."""
        raise NotImplementedError

    def to_form(self, row: Input, value: Any, language: Language) -> dict[str, list[Any]]:
        """Return what a browser would send for `value`. A string is sent as if it were typed."""
        return {row.name: [str(value)]}

    def answer_schema(self, row: Input, renderer: Renderer) -> AnswerSchema | None:
        """Describe the row's answer to a language model, or return None if no model can give it."""
        raise NotImplementedError

    def from_model(self, row: Input, value: Any, language: Language) -> dict[str, list[Any]]:
        """Return what a browser would send for a model's answer.

        The caller has already turned the labels of chosen options back into their values.
        """
        return self.to_form(row, value, language)

    def is_blank(self, row: Input, typed: FormData) -> bool:
        return not any(text.strip() for text in typed.get(row.name, ()))

    def blank(self) -> Any:
        """Return the value to store when an optional question is left empty."""
        return None

    def measurements(self, row: Input, typed: FormData) -> Mapping[str, Any]:
        """Return further values to store beside the row's answer, by the suffix of their names."""
        return {}

    def is_correct(self, value: Any, correct: Any) -> bool:
        """Return True if an answer matches the author's `correct=`."""
        return bool(value == correct)

    def check_rows(self, question: Question, values: Mapping[Any, Any]) -> None:
        """Check the answers of all rows together, and raise `InvalidAnswer` to refuse them."""

    def finish(self, question: Question, renderer: Renderer) -> Question:
        """Return the question with whatever this kind of field adds to it as a whole."""
        return question

    def describe(self, variable: Variable) -> Iterator[Variable]:
        """Yield the field's completed codebook entry, and then those of any further columns."""
        yield variable

    def fits(self, value: Any) -> bool:
        """Return True if the field could store this value from `correct=` or `on_timeout=`."""
        return True

    def accepts(self, value: Any) -> bool:
        """Return False if a value that `fits` is outside the limits that are the same for all."""
        return True

    def upload_bytes(self) -> int:
        """Return the most bytes that the field's files may add to a request."""
        return 0

    def refuse_file(self, file: Attachment) -> str | None:
        """Return None if a file may be stored, or else a note to add to what was typed.

        `parse` turns the note into an error. The file that was attached before stays.
        """
        return None

    def without_refusals(self, texts: Sequence[str]) -> Sequence[str]:
        """Return what was typed in one row, without the notes of `refuse_file`."""
        return texts

    def file_ids(self, answer: Any) -> list[str]:
        """Return the ids of the uploaded files that an answer refers to."""
        return []

    # What they all do alike.

    @property
    def submits(self) -> bool:
        """True if one click answers the field, so that it can send a page without a Next button."""
        return self.widget == "buttons" and self.each is None and not self.spread

    @cached_property
    def constant(self) -> bool:
        """True if all players with the same language get the same question."""
        varies = any(map(is_function, (*self.texts(), *self.dynamic_arguments())))
        varies = varies or self.draws_order or self.revises is not None
        return not (varies or any("{" in str(text) for text in self.texts()))

    @property
    def draws_order(self) -> bool:
        return bool(self.shuffle or self.options_if or self.shuffle_rows)

    def orders(self, question: Question, renderer: Renderer) -> dict[str, Any]:
        """Return the variables that record in which order a question's options and rows are."""
        found: dict[str, Any] = {}
        if self.shuffle or self.options_if:
            found["order"] = question.options
        if self.shuffle == REVERSE:
            found["reversed"] = is_reversed(renderer)
        if self.shuffle_rows:
            found["row_order"] = question.rows
        return {f"{self.name}__{suffix}": value for suffix, value in found.items()}

    def ask(self, typed: FormData, renderer: Renderer) -> Question:
        """Return the field as this player sees it. A constant one is cached for each language."""
        asked = renderer.texts.question_cache[renderer.language.code]
        question: Question = asked.get(self) or build_question(self, typed, renderer)
        if self.constant and not question.constant and not self.upload_bytes():
            question = asked[self] = replace(question, constant=True)
        return question

    def random_answer(
        self, question: Question, rng: random.Random, renderer: Renderer
    ) -> dict[str, Any]:
        """Return a bot's answer by the field's name, with extra inputs such as `name__other`.

        A bot answers a comprehension question correctly. It sometimes skips an optional one, and
        sometimes opts out.
        """
        if not (question.required or question.has_default) and rng.random() < _BOTS_SKIP:
            return {self.name: None}
        if self.opt_out and rng.random() < _BOTS_OPT_OUT:
            opt_outs = {row.key: rng.choice(row.opt_outs).value for row in question.inputs}
            chosen = opt_outs if question.repeated else opt_outs[None]
            return {self.name: None, f"{self.name}__{OPT_OUT}": chosen}
        rows, texts = {}, {}
        for row in question.inputs:
            correct = self.solution(row, renderer)
            answer = self._guess(row, rng, renderer) if correct is UNSET else correct
            rows[row.key] = answer
            for option in row.options if self.text_boxes else ():
                if option.text_box and option.value in as_several(answer):
                    texts[row.part(option.text_box)] = "something else"
        return {self.name: rows if question.repeated else rows[None], **texts}

    def _guess(self, row: Input, rng: random.Random, renderer: Renderer) -> Any:
        """Return a random answer, or mostly one that a built study's rule asks for."""
        if isinstance(self.validate, DeclaredFunction):
            wanted = self.validate.wanted_answers(renderer.player, self.name, row.key)
            if wanted and rng.random() < _BOTS_FOLLOW_RULE:
                if self.spread == "chosen":
                    return rng.choice([wanted, [rng.choice(wanted)]])
                if not self.spread:
                    return rng.choice(wanted)
        return self.sample(row, rng, renderer)

    def solution(self, row: Input, renderer: Renderer) -> Any:
        """Return the row's correct answer, or `UNSET` if it has none."""
        return self.for_row(self.correct, row, renderer)

    def for_row(self, spec: ValueOrFunction, row: Input, renderer: Renderer) -> Any:
        """Evaluate an argument that may be a dict by row. Return `UNSET` for a row not in it."""
        value = renderer.value(spec, row.item)
        if self.each is not None and isinstance(value, Mapping):
            return value.get(row.key, UNSET)
        return value

    def variables(self) -> Iterator[Variable]:
        """Yield the codebook entries of all variables that the field sets."""
        variable = Variable(
            self.name,
            self.kind,
            label=dedent(self.label) if isinstance(self.label, str) else "",
            asked=True,
            personal=self.personal,
            repeated=self.each is not None,
            rows=[key_text(key) for key in self.each] if isinstance(self.each, dict) else None,
            row_labels={
                key_text(key): key_text(item)
                for key, item in (self.each.items() if isinstance(self.each, dict) else ())
                if is_simple(item)
            },
            spread=self.spread,
            details=fingerprints(self.each.items() if isinstance(self.each, dict) else ()),
        )
        yield from self.describe(with_details(variable, default=self.default, revises=self.revises))
        if self.shuffle_rows:
            yield companions.row_order(variable)
        if self.opt_out:
            yield companions.opt_out(variable, self.opt_out)
        if self.default is not None:
            yield companions.untouched(variable)
        if self.correct is not UNSET:
            for suffix, label in (("wrong", "Wrong tries"), ("tried", "Wrong answers given")):
                name = f"{self.name}__{suffix}"
                yield Variable(name, suffix, f"{label} at {self.name}", personal=self.personal)

    def texts(self) -> Iterator[ValueOrFunction]:
        yield from (self.label, self.help, self.placeholder, *self.errors.values())
        yield from (label for _, label in self.opt_out)
        if isinstance(self.each, dict) and not self.label_per_row:
            yield from self.each.values()

    def dynamic_arguments(self) -> Iterable[ValueOrFunction]:
        return (self.required, self.show_if, self.each, self.rows_if, self.correct, self.default)

    def validator(self) -> Callable[..., Any] | None:
        return self.validate


def mentions_item(label: Label) -> bool:
    """Return True if a label uses the row's `item`, and so differs from row to row."""
    if isinstance(label, str):
        return bool(_MENTIONS_ITEM.search(label))
    return is_function(label) and takes_item(label)


def checked_errors(errors: Mapping[str, str], part: Part) -> dict[str, str]:
    """Return a copy of `errors=`, after checking that each key names a built-in message."""
    for key in errors.keys() - built_in("en").keys():
        hint = did_you_mean(
            key, built_in("en"), "The keys are listed in docs/reference/languages.md."
        )
        raise part.error(f'{part} replaces the message "{key}", which does not exist.{hint}')
    return dict(errors)


def bounds_in_words(low: object, high: object) -> str:
    """Describe limits in a model's prompt, such as " from 0 to 10" or ", at least 0"."""
    if low is None or high is None:
        return (
            f", at least {low}" if low is not None else "" if high is None else f", at most {high}"
        )
    return f" from {low} to {high}"


def with_details(variable: Variable, **details: ValueOrFunction) -> Variable:
    """Return a codebook entry with these arguments added, except for functions and None."""
    known = {k: str(v) for k, v in details.items() if v is not None and not is_function(v)}
    return replace(variable, details=variable.details | known)


def as_several(value: Any) -> list[Any]:
    """Return a collection as a list, and a single value as a list of one."""
    return list(value) if isinstance(value, list | tuple | set | frozenset) else [value]


def first(row: Input, typed: FormData) -> str:
    """Return the first text sent for a row that is not blank, stripped. There must be one."""
    return next(text.strip() for text in typed[row.name] if text.strip())
