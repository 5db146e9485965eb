"""Defines `Captured`, the field whose value comes from a page's JavaScript."""

import json
import math
import random
import re
from typing import Any, NoReturn, Unpack

from proband.core import limits
from proband.study.builder_options import BuilderForm
from proband.study.fields.base import AnswerSchema, CommonArguments, Field, InvalidAnswer, first
from proband.study.forms.view import FormData, Input
from proband.study.text.language import Language
from proband.study.text.renderer import Label, Renderer, ValueOrFunction

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class Captured(Field):
    """Stores a value that your own JavaScript measures, such as a reaction time.

    The participant sees no box for it. Here, `static/width.js` must call `proband.set("width",
    window.innerWidth)`:

        Page("welcome", "Welcome!", Captured("width", example=1280), scripts=["width.js"])

    The value can be anything that JSON can hold. Test bots run no scripts, so they send `example`.
    """

    builder_form = BuilderForm(None)
    kind = "captured"
    widget = "captured"
    blank_key = "captured"

    def __init__(
        self,
        name: str,
        label: Label = "",
        required: ValueOrFunction = True,
        *,
        example: ValueOrFunction = 0,
        **common: Unpack[CommonArguments],
    ) -> None:
        super().__init__(name, label, required, **common)
        self.example = example

    def parse(self, row: Input, typed: FormData, renderer: Renderer) -> Any:
        text = first(row, typed)
        if len(text) > limits.ANY_TEXT_CHARS:
            raise InvalidAnswer("max_length", max=limits.ANY_TEXT_CHARS)
        return read_json(text)

    def sample(self, row: Input, rng: random.Random, renderer: Renderer) -> Any:
        return json.dumps(renderer.value(self.example, row.item))

    def to_form(self, row: Input, value: Any, language: Language) -> dict[str, list[Any]]:
        return {row.name: [value if isinstance(value, str) else json.dumps(value)]}

    def answer_schema(self, row: Input, renderer: Renderer) -> AnswerSchema | None:
        """Ask a model to make up a value if the field is required, since it runs no scripts."""
        if not renderer.value(self.required):
            return None
        shape = _schema_like(renderer.value(self.example, row.item))
        return AnswerSchema(f"what the page would record, by the schema {json.dumps(shape)}", shape)

    def from_model(self, row: Input, value: Any, language: Language) -> dict[str, list[Any]]:
        return {row.name: [json.dumps(value, default=float)]}


def read_json(text: str) -> Any:
    """Return the value in JSON that a script has sent, or raise `InvalidAnswer`."""
    try:
        value = json.loads(text, parse_constant=_refuse)
    except (ValueError, RecursionError):
        raise InvalidAnswer("invalid") from None
    _check(value, limits.VALUE_DEPTH // 2)
    return value


def _schema_like(example: Any) -> dict[str, Any]:
    """Return a JSON schema for values of the same form as `example`."""
    if isinstance(example, dict):
        parts = {str(key): _schema_like(part) for key, part in example.items()}
        closed = {"required": list(parts), "additionalProperties": False}
        return {"type": "object", "properties": parts, **closed}
    if isinstance(example, list | tuple):
        return {"type": "array", "items": _schema_like(example[0] if example else 0)}
    kinds = {bool: "boolean", int: "number", float: "number"}
    return {"type": kinds.get(type(example), "string")}


def _refuse(_: str) -> NoReturn:
    """Refuse NaN and Infinity, which Python's JSON parser would otherwise accept."""
    raise ValueError


def _check(value: Any, depth: int) -> None:
    """Refuse JSON that an export could not hold: deep nesting, bad characters or huge numbers."""
    if isinstance(value, dict | list):
        if not depth:
            raise InvalidAnswer("invalid")
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            _check(part, depth - 1)
    elif isinstance(value, str):
        if _UNSTORABLE.search(value):
            raise InvalidAnswer("characters")
    elif isinstance(value, int | float) and not abs(value) < math.ldexp(1, 1023):
        raise InvalidAnswer("invalid")
