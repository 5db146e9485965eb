"""Defines `CustomField`, from which authors derive their own kinds of question.

Its few methods are public. They are kept apart from those of `Field`, which may change.
"""

import json
import random
from collections.abc import Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from functools import cache, partial
from typing import Any, ClassVar, Unpack

import jinja2
from markupsafe import Markup

from proband.core import limits
from proband.core.codebook import Variable
from proband.core.errors import UsageError
from proband.study.builder_options import BuilderForm
from proband.study.fields.base import AnswerSchema, CommonArguments, Field, InvalidAnswer, first
from proband.study.fields.text import checked_text
from proband.study.forms.view import FormData, Input, Question
from proband.study.keys import key_text
from proband.study.text.language import Language
from proband.study.text.renderer import Label, Renderer, ValueOrFunction

_PROBE = "name_of_the_input"
_KINDS = {"integer": "integer", "number": "number", "boolean": "yes_no"}
"""For each type of a JSON schema, the kind of field whose answers are exported in the same way."""


class CustomField(Field):
    """This is the base class for a kind of question of your own.

    A subclass sets `template`, and defines `read` and `bot_answer`. It may also define `schema` and
    `value_labels`. See docs/reference/extending.md.
    """

    builder_form = BuilderForm(None)
    kind = "custom"
    widget = "custom"
    template: ClassVar[str] = ""
    """The control's HTML, as a Jinja template that gets `field`, `name` and `value`."""

    def __init__(
        self,
        name: str,
        label: Label = "",
        required: ValueOrFunction = True,
        **common: Unpack[CommonArguments],
    ) -> None:
        super().__init__(name, label, required, **common)
        own = type(self)
        missing = [n for n in ("template", "read", "bot_answer") if getattr(own, n) is _base(n)]
        if missing:
            raise self.error(f"The class {own.__name__} lacks {missing[0]}.\nDefine it there.")
        try:
            _compiled(self.template)
        except jinja2.TemplateSyntaxError as error:
            raise self.error(
                f"The template of the class {own.__name__} has a mistake in its line "
                f"{error.lineno}.\n{error.message}"
            ) from None

    def read(self, text: str) -> Any:
        """Return the answer in the text that was sent. Raise `ValueError` to refuse it."""
        raise NotImplementedError

    def bot_answer(self, rng: random.Random) -> Any:
        """Return a valid answer for a test bot. `read` gets it as text."""
        raise NotImplementedError

    def schema(self) -> Mapping[str, Any]:
        """Return the JSON schema of an answer, for language models and for the codebook."""
        return {"type": "string"}

    def value_labels(self) -> Mapping[Any, str]:
        """Return the label of each possible answer, for the codebook."""
        return {}

    # The methods below connect those above to the rest of Proband.

    def parse(self, row: Input, typed: FormData, renderer: Renderer) -> Any:
        text = checked_text(first(row, typed), limits.ANY_TEXT_CHARS)
        try:
            return renderer.source.code_timer.call(self.read, text)
        except ValueError as error:
            raise InvalidAnswer("invalid", str(error)) from None

    def sample(self, row: Input, rng: random.Random, renderer: Renderer) -> Any:
        return self.bot_answer(rng)

    def to_form(self, row: Input, value: Any, language: Language) -> dict[str, list[Any]]:
        is_plain = isinstance(value, str | Decimal)
        return {row.name: [str(value) if is_plain else json.dumps(value, default=float)]}

    def answer_schema(self, row: Input, renderer: Renderer) -> AnswerSchema:
        schema = dict(self.schema())
        words = schema.pop("description", None)
        return AnswerSchema(words or f"a value that fits the schema {json.dumps(schema)}", schema)

    def finish(self, question: Question, renderer: Renderer) -> Question:
        draw = partial(self._draw, renderer.language.translate)
        # Drawing it once here makes a mistake in the template an error of the study.
        if _PROBE not in draw(_PROBE, ""):
            raise UsageError(
                "has a template whose input has another name, so nobody could answer it.\n"
                'Give the input name="{{ name }}".'
            )
        return replace(question, hints={"draw": draw})

    def describe(self, variable: Variable) -> Iterator[Variable]:
        labels = {key_text(value): label for value, label in self.value_labels().items()}
        kind = _KINDS.get(str(self.schema().get("type")), "text")
        if labels:
            kind = "likert" if kind == "integer" else "choice"
        yield replace(variable, kind=kind, options=labels or None)

    def _draw(self, translate: Any, name: str, value: str) -> Markup:
        try:
            names = {"field": self, "name": name, "value": value, "_": translate}
            return Markup(_compiled(self.template).render(names))
        except jinja2.UndefinedError as error:
            raise UsageError(
                f"has a template in which {error}.\nIt can use field, name and value."
            ) from None


def _base(name: str) -> object:
    return getattr(CustomField, name)


@cache
def _compiled(template: str) -> jinja2.Template:
    jinja = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    return jinja.from_string(template)
