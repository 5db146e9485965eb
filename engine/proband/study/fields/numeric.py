"""Defines the fields whose answer is a typed number: `Number`, `Integer` and `Money`."""

import random
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from math import ceil, floor
from numbers import Real
from typing import Any, Unpack

from proband.core import limits
from proband.core.codebook import Variable
from proband.core.errors import UsageError
from proband.core.numbers import (
    bare_number,
    currency_signs,
    plain,
    possible_readings,
    smallest_coin,
    to_decimal,
)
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
from proband.study.text.language import Language
from proband.study.text.renderer import Label, Renderer, ValueOrFunction, is_function
from proband.study.text.templates import visible_text


class Number(Field):
    """Asks for a number that may have decimals.

    Participants may type a decimal point or a decimal comma:

        Number("height", "How tall are you?", min=1, max=2.5, step=0.01, unit="m")

    `step` counts from `min`, and `unit` is shown beside the box. For a field with rows (`each`),
    `total` is the sum that they must add up to. Your code gets a `Decimal`, which Python does not
    mix with numbers such as 0.5, so write `float(player["height"]) * 0.5`.
    """

    builder_form = BuilderForm(
        "Number",
        Argument("min", "Lowest", "amount"),
        Argument("max", "Highest", "amount"),
        Argument("unit", "Unit", "label", rare=True),
        PLACEHOLDER,
        Argument("step", "In steps of", "number", rare=True),
        Argument("total", "The rows add up to", "amount", rare=True),
        about="Asks for a number, with or without decimals.",
    )
    kind = "number"
    widget = "number"
    takes_placeholder = True

    def __init__(
        self,
        name: str,
        label: Label = "",
        required: ValueOrFunction = True,
        *,
        min: ValueOrFunction = None,
        max: ValueOrFunction = None,
        step: ValueOrFunction = None,
        unit: Label | None = None,
        total: ValueOrFunction = None,
        **common: Unpack[CommonArguments],
    ) -> None:
        super().__init__(name, label, required, **common)
        self.min, self.max, self.step, self.unit, self.total = min, max, step, unit, total
        if total is not None and self.each is None:
            raise self.error(f"{self} has total= but no rows to add up.\nGive it each=[...].")
        with self.reporting_errors():
            _bounds(*(None if is_function(spec) else spec for spec in (min, max, step)))

    def prepare(self, row: Input, typed: FormData, renderer: Renderer) -> Input:
        low, high, step = _bounds(*(renderer.value(s, row.item) for s in self._bound_specs()))
        unit = visible_text(renderer.html(self.unit, row.item)) if self.unit else ""
        row = replace(row, min=low, max=high, step=step, unit=unit, units=(unit,) if unit else ())
        row = self._with_defaults(row, renderer.language)
        in_cents = row.step and not any(
            Fraction(n) * 100 % 1 for n in (row.step, self._origin(row))
        )
        return replace(row, coarse=bool(self._is_whole(row) or in_cents))

    def _with_defaults(self, row: Input, language: Language) -> Input:
        """Return the row with the step and the unit that this kind of field has by default."""
        return row

    def finish(self, question: Question, renderer: Renderer) -> Question:
        total = renderer.value(self.total)
        if total is None:
            return question
        total = narrow(total)
        return replace(question, total=total, hints={"total": renderer.language.show(total)})

    def parse(self, row: Input, typed: FormData, renderer: Renderer) -> Any:
        number = self._read(first(row, typed), row, renderer.language)
        if self._is_whole(row) and number != number.to_integral_value():
            raise InvalidAnswer("integer")
        if row.min is not None and number < row.min:
            raise InvalidAnswer("min", min=row.min, max=row.max)
        if row.max is not None and number > row.max:
            raise InvalidAnswer("max", min=row.min, max=row.max)
        if row.step and (Fraction(number) - Fraction(self._origin(row))) % Fraction(row.step):
            raise InvalidAnswer("step", step=row.step)
        return int(number) if self._is_whole(row) else number

    def check_rows(self, question: Question, values: Mapping[Any, Any]) -> None:
        given = [value for value in values.values() if value is not None]
        if question.total is not None and given and sum(given) != question.total:
            raise InvalidAnswer("total", total=question.total, sum=sum(given))

    def fits(self, value: Any) -> bool:
        # Bounds do not apply: -1 may be the author's code for no answer.
        return isinstance(value, Real | Decimal)

    def accepts(self, value: Any) -> bool:
        low, high, step = _bounds(*(None if is_function(s) else s for s in self._bound_specs()))
        number = to_decimal(value)
        if self.kind == "integer" and number % 1:
            return False
        if step and not is_function(self.min) and Fraction(number - (low or 0)) % Fraction(step):
            return False
        return (low is None or number >= low) and (high is None or number <= high)

    def is_correct(self, value: Any, correct: Any) -> bool:
        return bool(value == to_decimal(correct))

    def to_form(self, row: Input, value: Any, language: Language) -> dict[str, list[Any]]:
        if isinstance(value, float | Decimal):
            value = plain(Decimal(str(value))).replace(".", language.decimal_mark)
        return super().to_form(row, value, language)

    def answer_schema(self, row: Input, renderer: Renderer) -> AnswerSchema:
        whole = self._is_whole(row)
        words = f"a {'whole ' * whole}number{bounds_in_words(row.min, row.max)}"
        words += f", in steps of {row.step}" if row.step and (row.step != 1 or not whole) else ""
        bounds = {"minimum": row.min, "maximum": row.max}
        schema = {k: v if type(v) is int else float(v) for k, v in bounds.items() if v is not None}
        return AnswerSchema(words, {"type": "integer" if whole else "number", **schema})

    def sample(self, row: Input, rng: random.Random, renderer: Renderer) -> Any:
        low = row.min
        if low is None:
            low = 0 if row.max is None or row.max > 0 else row.max - 100
        high = row.max if row.max is not None else low + 100
        step, origin = self._grain(row), self._origin(row)
        steps = rng.randint(ceil((low - origin) / step), floor((high - origin) / step))
        return narrow(origin + steps * step)

    def random_answer(
        self, question: Question, rng: random.Random, renderer: Renderer
    ) -> dict[str, Any]:
        guess = super().random_answer(question, rng, renderer)
        rows = guess[self.name]
        if question.total is not None and rows:
            for row in rng.sample(question.inputs, len(rows)):
                value = rows[row.key] + question.total - sum(rows.values())
                value = value if row.min is None else max(value, row.min)
                rows[row.key] = value if row.max is None else min(value, row.max)
        return guess

    def _grain(self, row: Input) -> Decimal:
        """Return the distance between the values from which a bot chooses."""
        return Decimal(row.step or (1 if self._is_whole(row) else "0.01"))

    def describe(self, variable: Variable) -> Iterator[Variable]:
        yield with_details(variable, min=self.min, max=self.max, step=self.step, unit=self.unit)

    def texts(self) -> Iterator[ValueOrFunction]:
        yield from (*super().texts(), self.unit)

    def dynamic_arguments(self) -> Iterable[ValueOrFunction]:
        return (*super().dynamic_arguments(), *self._bound_specs(), self.total)

    def _bound_specs(self) -> tuple[ValueOrFunction, ValueOrFunction, ValueOrFunction]:
        return self.min, self.max, self.step

    def _is_whole(self, row: Input) -> bool:
        """Return True if the row takes only whole numbers, which are stored as `int`."""
        return False

    def _origin(self, row: Input) -> Any:
        """Return the value from which steps count: the minimum, as in HTML, or else 0."""
        return row.min if self.step is not None and row.min is not None else 0

    def _read(self, text: str, row: Input, language: Language) -> Decimal:
        """Parse a typed number, or raise `InvalidAnswer` if it is not one or is ambiguous."""
        if text.isascii() and text.isdecimal() and len(text) <= limits.NUMBER_DIGITS:
            return Decimal(text)
        if len(text) <= limits.TEXT_CHARS:
            text = bare_number(text, row.units)
        if sum(map(str.isdecimal, text)) > limits.NUMBER_DIGITS:
            raise InvalidAnswer("digits", max=limits.NUMBER_DIGITS)
        found = possible_readings(text)
        if not found:
            raise InvalidAnswer("integer" if self._is_whole(row) else "number")
        small, large = min(found.values(), key=abs), max(found.values(), key=abs)
        if small == large:
            return small
        # One mark before exactly three digits. The page's language decides, unless the other
        # reading is the likelier one or both are likely.
        native = found.get(language.decimal_mark, small)
        looks_large = row.coarse or small == small.to_integral_value()
        if (native == large) == looks_large:
            return native
        raise InvalidAnswer("ambiguous", small=small, large=large)


class Integer(Number):
    """Asks for a whole number.

    Your code gets an `int`:

        Integer("minutes", "How long is your commute?", min=0, max=180, unit="minutes")

    `step=5` allows only steps of five, counted from `min`. For a field with rows (`each`), `total`
    is the sum that they must add up to.
    """

    builder_form = BuilderForm("Whole number")
    kind = "integer"

    def _is_whole(self, row: Input) -> bool:
        return True


class Money(Number):
    """Asks for an amount in the study's currency, which you set with `Study(currency=...)`.

    Your code gets a `Decimal`:

        Money("price", "What is the most that you would pay for the mug?", min=0, max=20)

    It has the keywords of `Number`. By default, `unit` is the currency's sign and `step` is its
    smallest unit, such as one cent.
    """

    builder_form = BuilderForm("Money", about="Asks for an amount in the study's currency.")
    kind = "money"

    def _with_defaults(self, row: Input, language: Language) -> Input:
        currency, unit = language.rates.currency, row.unit or language.currency_symbol
        signs = currency_signs(currency, language.locale) if currency else ()
        # With a unit such as "cents", "€5" does not mean 5.
        units = (*row.units, *signs) if {unit, *unit.split()} & {*signs} else row.units
        return replace(row, step=row.step or smallest_coin(currency), unit=unit, units=units)


def narrow(value: object) -> Any:
    """Return a number as an `int` if it is whole, and otherwise as a `Decimal`. None stays None."""
    if value is None or type(value) is int:
        return value
    number = to_decimal(value)
    return int(number) if number == number.to_integral_value() else number


def _bounds(low: object, high: object, step: object) -> tuple[Any, Any, Any]:
    """Check `min`, `max` and `step`, and return each as an `int`, a `Decimal` or None."""
    bounds = least, most, stride = narrow(low), narrow(high), narrow(step)
    if least is not None and most is not None and least > most:
        raise UsageError(
            f"has min={least} above max={most}, so no answer fits.\nChange one of them."
        )
    if stride is not None and stride <= 0:
        raise UsageError(f"has step={stride}.\nA step must be above zero.")
    return bounds
