"""Defines the fields whose answer is typed: `Text`, `LongText`, `Email` and `Date`."""

import datetime as dt
import random
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, ClassVar, Unpack

from rstr.xeger import Xeger

from proband.core import limits
from proband.core.codebook import Variable
from proband.core.errors import UsageError
from proband.study.builder_options import PLACEHOLDER, Argument, BuilderForm
from proband.study.fields.base import (
    AnswerSchema,
    CommonArguments,
    Field,
    InvalidAnswer,
    bounds_in_words,
    first,
    with_details,
)
from proband.study.forms.view import FormData, Input, Question
from proband.study.text.renderer import UNSET, Label, Renderer, ValueOrFunction, is_function

# Control characters and lone surrogates, which spreadsheets and UTF-8 cannot hold.
_UNSTORABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff\ufffe\uffff]")
# Word's own characters for a line break, a page break, a fixed hyphen and an optional hyphen.
_FROM_WORD = str.maketrans({"\v": "\n", "\f": "\n", "\x1e": "-", "\x1f": None})
_EMAIL = re.compile(r"[^@\s,;<>]+@(?:[^@\s,;<>.]+\.)+[^@\s,;<>.]{2,}")
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_FOUR_DIGITS = 1000
_WORDS = ("apple", "river", "café", "blue", "Zürich", "north", "it's", "seven", "garden", "map")
SHAPES = {
    "letters": ("Without digits", r"[^0-9]*"),
    "digits": ("Only digits", "[0-9]+"),
    "us_zip": ("A US ZIP code", "[0-9]{5}(-[0-9]{4})?"),
    "us_phone": ("A US phone number", r"(\+?1[ .-]?)?\(?[0-9]{3}\)?[ .-]?[0-9]{3}[ .-]?[0-9]{4}"),
}
"""The title and the pattern of what the builder offers for `pattern=`.

A study.json cannot give a pattern of its own, because some take hours to match.
"""
_SHAPE_TITLES = {"any": "Any text"} | {name: title for name, (title, _) in SHAPES.items()}


def checked_text(text: str, longest: int) -> str:
    """Return a text with Unix line breaks, or refuse it if it is too long or cannot be stored."""
    text = text.replace("\r\n", "\n").replace("\r", "\n").translate(_FROM_WORD)
    if len(text) > longest:
        raise InvalidAnswer("max_length", max=longest)
    if _UNSTORABLE.search(text):
        raise InvalidAnswer("characters")
    return text


class Text(Field):
    """Asks for one line of text.

    Spaces before and after the answer are removed:

        Text("job", "What is your occupation?", max=100)
        Text("postcode", "What is your postcode?", pattern="[0-9]{5}")

    `min` and `max` count characters, and `max` is 1,000 by default. `pattern` is a regular
    expression that the whole answer must match.
    """

    builder_form = BuilderForm(
        "Short text",
        PLACEHOLDER,
        Argument("min", "Fewest characters", "whole", rare=True),
        Argument("max", "Most characters", "whole", rare=True),
        Argument("shape", "The answer must be", "pick", among=_SHAPE_TITLES, rare=True),
    )
    kind = "text"
    widget = "text"
    takes_placeholder = True
    longest: ClassVar[int] = limits.TEXT_CHARS
    """The default for `max=`."""

    def __init__(
        self,
        name: str,
        label: Label = "",
        required: ValueOrFunction = True,
        *,
        min: ValueOrFunction = None,
        max: ValueOrFunction = None,
        pattern: str | None = None,
        **common: Unpack[CommonArguments],
    ) -> None:
        super().__init__(name, label, required, **common)
        self.min, self.max = min, max
        with self.reporting_errors():
            self.pattern = re.compile(pattern) if pattern else None
            self._lengths(*(None if is_function(spec) else spec for spec in (min, max)))

    def prepare(self, row: Input, typed: FormData, renderer: Renderer) -> Input:
        low, high = self._lengths(
            renderer.value(self.min, row.item), renderer.value(self.max, row.item)
        )
        return replace(row, min=low, max=high)

    def parse(self, row: Input, typed: FormData, renderer: Renderer) -> Any:
        text = checked_text(first(row, typed), row.max)
        if len(text) < row.min:
            raise InvalidAnswer("min_length", min=row.min)
        if self.pattern and not self.pattern.fullmatch(text):
            raise InvalidAnswer("pattern")
        return text

    def answer_schema(self, row: Input, renderer: Renderer) -> AnswerSchema:
        what = "an e-mail address" if self.kind == "email" else "a text"
        least = f"at least {row.min} and " if row.min else ""
        # llama.cpp cannot make a grammar for a long bound.
        bound = {"maxLength": row.max} if row.max <= limits.TEXT_CHARS else {}
        return AnswerSchema(
            f"{what} of {least}at most {row.max} characters", {"type": "string", **bound}
        )

    def accepts(self, value: Any) -> bool:
        # A default may be the start of an answer, so only its length counts.
        return len(str(value)) <= (self.max if isinstance(self.max, int) else limits.ANY_TEXT_CHARS)

    def is_correct(self, value: Any, correct: Any) -> bool:
        return bool(value.casefold() == str(correct).casefold())

    def sample(self, row: Input, rng: random.Random, renderer: Renderer) -> Any:
        if self.pattern:
            return Xeger(rng).xeger(self.pattern.pattern)
        text = rng.choice(_WORDS)
        while len(text) < row.min:
            text += f" {rng.choice(_WORDS)}"
        return re.sub(" $", "s", text[: row.max])

    def describe(self, variable: Variable) -> Iterator[Variable]:
        pattern = self.pattern.pattern if self.pattern else None
        yield with_details(variable, min=self.min, max=self.max, pattern=pattern)

    def dynamic_arguments(self) -> Iterable[ValueOrFunction]:
        return (*super().dynamic_arguments(), self.min, self.max)

    def _lengths(self, low: int | None, high: int | None) -> tuple[int, int]:
        """Check `min=` and `max=`, and return them with their defaults filled in."""
        low = low or 0
        high = max(self.longest, 2 * low) if high is None else high
        if not low <= high <= limits.ANY_TEXT_CHARS:
            raise UsageError(
                f"asks for {low} to {high} characters.\n"
                f"max= must lie between min= and {limits.ANY_TEXT_CHARS:,}."
            )
        return low, high


class LongText(Text):
    """Asks for several lines of text, in a larger box.

    It has the keywords of `Text`, and `max` is 20,000 characters by default:

        LongText("reason", "Why did you decide as you did?", min=20)
    """

    builder_form = BuilderForm("Long text")
    kind = "long_text"
    widget = "long_text"
    longest = limits.LONG_TEXT_CHARS


class Email(Text):
    """Asks for an email address, and refuses an answer that does not look like one.

    Add `personal=True` to keep the addresses out of the data files that you share:

        Email("email", "Where may we send the second survey?", personal=True)
    """

    builder_form = BuilderForm("Email", about="Asks for an email address.")
    kind = "email"
    longest = 254

    def parse(self, row: Input, typed: FormData, renderer: Renderer) -> Any:
        text = super().parse(row, typed, renderer)
        if not _EMAIL.fullmatch(text):
            raise InvalidAnswer("email")
        return text

    def sample(self, row: Input, rng: random.Random, renderer: Renderer) -> Any:
        if self.pattern:
            return super().sample(row, rng, renderer)
        return f"bot{rng.randrange(10_000)}@example.org"


class Date(Field):
    """Asks for a day.

    `min` and `max` are the earliest and the latest day allowed. Your code gets a `datetime.date`.

        Date("moved", "When did you last move?", min="1950-01-01", max="2030-12-31")
    """

    builder_form = BuilderForm(
        "Date",
        Argument("min", "Earliest", "line", "Such as 2030-01-31"),
        Argument("max", "Latest", "line"),
        about="Asks for a day.",
    )
    kind = "date"
    widget = "text"

    def __init__(
        self,
        name: str,
        label: Label = "",
        required: ValueOrFunction = True,
        *,
        min: ValueOrFunction = None,
        max: ValueOrFunction = None,
        **common: Unpack[CommonArguments],
    ) -> None:
        super().__init__(name, label, required, **common)
        with self.reporting_errors():
            self.min, self.max = (spec if is_function(spec) else _day(spec) for spec in (min, max))

    def prepare(self, row: Input, typed: FormData, renderer: Renderer) -> Input:
        low, high = (_day(renderer.value(spec, row.item)) for spec in (self.min, self.max))
        if low and high and low > high:
            raise UsageError(
                f"has min={low} after max={high}, so no day fits.\nChange one of them."
            )
        return replace(row, min=low, max=high)

    def finish(self, question: Question, renderer: Renderer) -> Question:
        return replace(
            question, hints={"unfinished": renderer.language.message("date", self.errors)}
        )

    def parse(self, row: Input, typed: FormData, renderer: Renderer) -> Any:
        text = first(row, typed)
        try:
            day = dt.date.fromisoformat(text if _ISO_DATE.fullmatch(text) else "")
        except ValueError:
            raise InvalidAnswer("date") from None
        # A browser turns the year 20 into 0020.
        if day.year < _FOUR_DIGITS and not self._expects_early_year(row, renderer):
            raise InvalidAnswer("year")
        if row.min and day < row.min:
            raise InvalidAnswer("min_date", min=row.min)
        if row.max and day > row.max:
            raise InvalidAnswer("max_date", max=row.max)
        return day

    def _expects_early_year(self, row: Input, renderer: Renderer) -> bool:
        """Return True if a limit or the correct answer has a year of fewer than four digits."""
        correct = self.solution(row, renderer)
        days = row.min, row.max, None if correct is UNSET else _day(correct)
        return any(day and day.year < _FOUR_DIGITS for day in days)

    def answer_schema(self, row: Input, renderer: Renderer) -> AnswerSchema:
        words = f"a date as YYYY-MM-DD{bounds_in_words(row.min, row.max)}"
        return AnswerSchema(words, {"type": "string", "format": "date"})

    def accepts(self, value: Any) -> bool:
        low, high = (end if isinstance(end, dt.date) else None for end in (self.min, self.max))
        day = _day(value)
        return isinstance(day, dt.date) and (low or day) <= day <= (high or day)

    def is_correct(self, value: Any, correct: Any) -> bool:
        return bool(value == _day(correct))

    def sample(self, row: Input, rng: random.Random, renderer: Renderer) -> Any:
        span = dt.timedelta(days=10_000)
        low = row.min or (row.max or dt.date(2020, 1, 1)) - span
        return low + dt.timedelta(days=rng.randint(0, ((row.max or low + span) - low).days))

    def describe(self, variable: Variable) -> Iterator[Variable]:
        yield with_details(variable, min=self.min, max=self.max)

    def dynamic_arguments(self) -> Iterable[ValueOrFunction]:
        return (*super().dynamic_arguments(), self.min, self.max)


def _day(value: str | dt.date | None) -> dt.date | None:
    """Return an ISO text, a datetime or a date as a date. None stays None."""
    if isinstance(value, dt.datetime):
        return value.date()
    return dt.date.fromisoformat(value) if isinstance(value, str) else value
