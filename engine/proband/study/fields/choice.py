"""Defines the fields whose options the author lists: `Choice`, `Choices` and `Ranking`."""

import json
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Unpack

from markupsafe import Markup, escape

from proband.core.codebook import Variable
from proband.core.errors import Unanswered, UsageError, quoted
from proband.study.builder_options import WHICH_LINES, Argument, BuilderForm
from proband.study.fields import companions
from proband.study.fields.base import (
    AnswerSchema,
    CommonArguments,
    Field,
    InvalidAnswer,
    as_several,
    with_details,
)
from proband.study.fields.listed import REVERSE, Pairs, arranged, option_pairs, some_of, token_of
from proband.study.forms.view import OTHER, FormData, Input, Option, Question
from proband.study.keys import as_list, key_text
from proband.study.text.language import Language
from proband.study.text.renderer import Label, Renderer, ValueOrFunction, is_function
from proband.study.units import Player

_WIDGET_TEMPLATES = {"row": "side_by_side", "scale": "choice_scale"}
"""The theme's names for widgets, where they differ. In a theme, a row is a row of a grid."""
_WIDGET_TITLES = {"row": "Side by side", "cards": "Cards, for pictures", "buttons": "Buttons"}
SHUFFLE = Argument(
    "shuffle",
    "Order",
    "pick",
    among={False: "As listed", True: "Random", REVERSE: "Reversed for half the people"},
)


class OptionField(Field):
    """This is the base class of the fields with options. By default, exactly one is picked."""

    picks_one = True

    def parse(self, row: Input, typed: FormData, renderer: Renderer) -> Any:
        chosen = self._chosen(row, typed.get(row.name, ()))
        if len(chosen) != 1:
            raise InvalidAnswer("option")
        return chosen[0]

    def sample(self, row: Input, rng: random.Random, renderer: Renderer) -> Any:
        return rng.choice(row.options).value

    def to_form(self, row: Input, value: Any, language: Language) -> dict[str, list[Any]]:
        return {row.name: [self._token_of(row, value)]}

    def answer_schema(self, row: Input, renderer: Renderer) -> AnswerSchema:
        return AnswerSchema("one of", {"type": "string"})

    def _token_of(self, row: Input, value: Any) -> str:
        return next((o.token for o in row.options if o.value == value), token_of(value))

    def _chosen(self, row: Input, tokens: Sequence[str]) -> list[Any]:
        """Return the values of the options that were sent. An unknown one is an invalid answer."""
        values = {option.token: option.value for option in row.options}
        tokens = [token for token in tokens if token]
        if not values.keys() >= set(tokens):
            raise InvalidAnswer("option")
        return [values[token] for token in tokens]


class _ListedOptionField(OptionField):
    """This is the base class of the fields that take `options=` and `shuffle=`."""

    builder_form = BuilderForm(
        None,
        Argument(
            "options",
            "Options",
            "options",
            "One on each line. To store a code, write: 1 = Never",
            ["One", "Two"],
            needed=True,
        ),
        SHUFFLE,
        Argument("pinned", "Options that keep their place", "options", WHICH_LINES, rare=True),
        Argument("text_for", "Options with a text box", "options", WHICH_LINES, rare=True),
        Argument("text_required", "A chosen option's box must be filled in", "flag", rare=True),
        Argument(
            "options_if",
            "Offer an option only if",
            "formula",
            'In it, option stands for the option or its code, as in: option != player.get("best")',
            rare=True,
            second="option",
        ),
    )
    other: bool | str = False
    exclusive: Sequence[Any] = ()

    def __init__(
        self,
        name: str,
        label: Label = "",
        required: ValueOrFunction = True,
        *,
        options: ValueOrFunction = (),
        shuffle: bool | str = False,
        pinned: Sequence[Any] = (),
        text_for: Sequence[Any] = (),
        text_required: bool = True,
        options_if: Callable[[Player, Any], object] | None = None,
        **common: Unpack[CommonArguments],
    ) -> None:
        super().__init__(name, label, required, **common)
        self.shuffle, self.text_required, self.options_if = shuffle, text_required, options_if
        if options_if is not None:
            self.require_function(options_if, "options_if=", "player", "option")
        if shuffle != REVERSE and str(shuffle).lower().startswith("rev"):
            raise self.error(f'{self} has shuffle={shuffle!r}.\nWrite shuffle="reverse".')
        with self.reporting_errors():
            self.options = options if is_function(options) else option_pairs(options)
            self.pinned = some_of(self._offered(), pinned, "pinned=")
            self.text_for = some_of(self._offered(), text_for, "text_for=")
        if self.pinned and not shuffle:
            raise self.error(
                f"{self} has pinned=, but its options never move.\n"
                "Give it shuffle=True, or remove pinned=."
            )
        self.text_boxes = {token_of(value): f"{token_of(value)}__text" for value in self.text_for}
        for value, _ in self.opt_out:
            if key_text(value) in (self._labels() or ()):
                raise self.error(
                    f"{self} has {value!r} both as an option and in opt_out=.\nKeep one of them."
                )

    def prepare(self, row: Input, typed: FormData, renderer: Renderer) -> Input:
        if is_function(self.options):
            pairs = option_pairs(renderer.value(self.options, row.item))
            options = [self._option(value, renderer.plain(label)) for value, label in pairs]
        else:
            options = [self._option(v, renderer.html(x, row.item)) for v, x in self.options]
        if self.options_if:
            options = [one for one in options if renderer.value(self.options_if, one.value)]
            if not options:
                raise Unanswered("has no option to offer.")  # This hides the question.
        fixed = [*self.pinned, *self.exclusive]
        return replace(row, options=arranged(options, self.shuffle, fixed, self.name, renderer))

    def _option(self, value: Any, html: Markup) -> Option:
        token = token_of(value)
        return Option(value, token, html, value in self.exclusive, self.text_boxes.get(token, ""))

    def _offered(self) -> Pairs | None:
        """Return the options with any that `other=` adds, or None if a function gives them."""
        if is_function(self.options):
            return None
        label = self.other if isinstance(self.other, str) else "Other"
        return [*self.options, *([(OTHER, label)] if self.other else [])]

    def describe(self, variable: Variable) -> Iterator[Variable]:
        yield replace(variable, options=self._labels())
        yield from companions.option_order(variable, self.shuffle or bool(self.options_if))
        if self.other:
            yield companions.typed_text(variable, OTHER, f'What "other" meant for {self.name}')
        for value in self.text_for:
            label = f'The text beside "{key_text(value)}" in {self.name}'
            suffix = self.text_boxes[token_of(value)]
            yield companions.typed_text(replace(variable, details={}), suffix, label)

    def texts(self) -> Iterator[ValueOrFunction]:
        yield from super().texts()
        if not is_function(self.options):
            yield from (label for _, label in self.options)

    def dynamic_arguments(self) -> Iterable[ValueOrFunction]:
        return (*super().dynamic_arguments(), self.options, self.options_if)

    def fits(self, value: Any) -> bool:
        if bool(self.spread) != isinstance(value, list | set) and not isinstance(value, tuple):
            return False
        if is_function(self.options):
            return True
        listed = [OTHER, *(option for option, _ in self.options)]
        return all(one in listed for one in (value if self.spread else [value]))

    def _labels(self) -> dict[str, str] | None:
        """Return the options' labels for the codebook, or None if a function gives the options."""
        if (offered := self._offered()) is None:
            return None
        return {key_text(v): "" if is_function(x) else str(x) for v, x in offered}


class Choice(_ListedOptionField):
    """Lets participants pick one of several options.

    With a list, the option itself is stored. With a dict, the text is shown and its key is stored:

        Choice("shop", "Where do you buy food?", options=["Market", "Online"], other=True)
        Choice("often", "How often?", options={1: "Daily", 2: "Weekly", 3: "Less often"})

    `shuffle=True` shows the options in a random order. `other=True` adds "Other" with a text box,
    whose text is stored as `shop__other`. `widget` is "radios" (the default), "row", "cards",
    "select", "buttons" or "scale".
    """

    builder_form = BuilderForm(
        "Single choice",
        Argument("other", 'Add "Other", with a text box', "flag"),
        Argument(
            "widget",
            "Shown as",
            "pick",
            among={"radios": "A list", "select": "A menu", "scale": "A scale", **_WIDGET_TITLES},
        ),
    )
    kind = "choice"
    widgets: ClassVar[tuple[str, ...]] = ("radios", "row", "cards", "select", "buttons", "scale")

    def __init__(
        self,
        name: str,
        label: Label = "",
        required: ValueOrFunction = True,
        *,
        options: ValueOrFunction = (),
        shuffle: bool | str = False,
        pinned: Sequence[Any] = (),
        text_for: Sequence[Any] = (),
        text_required: bool = True,
        options_if: Callable[[Player, Any], object] | None = None,
        other: bool | str = False,
        widget: str | None = None,
        **common: Unpack[CommonArguments],
    ) -> None:
        self.other = other
        super().__init__(
            name,
            label,
            required,
            options=options,
            shuffle=shuffle,
            pinned=pinned,
            text_for=text_for,
            text_required=text_required,
            options_if=options_if,
            **common,
        )
        widget = widget or self.widgets[0]
        if widget not in self.widgets:
            raise self.error(f'{self} has no widget "{widget}".\nUse {quoted(self.widgets)}.')
        self.widget = _WIDGET_TEMPLATES.get(widget, widget)
        if not other:
            return
        if not is_function(options) and OTHER in (key_text(value) for value, _ in self.options):
            raise self.error(f'{self} lists "other", which other= adds.\nRemove the option.')
        if OTHER in self.text_boxes:
            raise self.error(f'{self} has a box for "other" already.\nRemove it from text_for=.')
        self.text_boxes = {**self.text_boxes, OTHER: OTHER}

    def prepare(self, row: Input, typed: FormData, renderer: Renderer) -> Input:
        row = super().prepare(row, typed, renderer)
        if not self.other:
            return row
        own = isinstance(self.other, str)
        label = renderer.html(self.other) if own else escape(renderer.language.message("other"))
        listed = [option for option in row.options if option.token != OTHER]
        # "Other" is the last real option, so it stands before a closing "None of these".
        place = len(listed)
        while place and listed[place - 1].exclusive:
            place -= 1
        return replace(row, options=(*listed[:place], self._option(OTHER, label), *listed[place:]))

    def finish(self, question: Question, renderer: Renderer) -> Question:
        among = bool(self.text_for or self.exclusive)
        return replace(question, hints={"other": bool(self.other), "texts_among_options": among})

    def texts(self) -> Iterator[ValueOrFunction]:
        yield from (*super().texts(), self.other)


class Choices(Choice):
    """Lets participants tick several options.

    The answer is a list, in the order of `options`:

        Choices("news", "Where do you get news?", options=["TV", "Radio", "Online"], max=2)

    `min` and `max` limit the number of ticks. At least one is needed, unless you add
    `required=False`. An option in `exclusive`, such as "None of these", cannot be ticked with
    another. `shuffle` and `other` work as for `Choice`. `widget` is "checkboxes" (the default),
    "row", "cards" or "buttons".
    """

    builder_form = BuilderForm(
        "Multiple choice",
        Argument("widget", "Shown as", "pick", among={"checkboxes": "A list", **_WIDGET_TITLES}),
        Argument("exclusive", "Options that clear the others", "options", WHICH_LINES),
        Argument("min", "Fewest to tick", "amount"),
        Argument("max", "Most to tick", "amount"),
    )
    kind = "choices"
    spread = "chosen"
    widgets = ("checkboxes", "row", "cards", "buttons")
    picks_one = False

    def __init__(
        self,
        name: str,
        label: Label = "",
        required: ValueOrFunction = True,
        *,
        options: ValueOrFunction = (),
        shuffle: bool | str = False,
        pinned: Sequence[Any] = (),
        text_for: Sequence[Any] = (),
        text_required: bool = True,
        options_if: Callable[[Player, Any], object] | None = None,
        other: bool | str = False,
        widget: str | None = None,
        min: ValueOrFunction = None,
        max: ValueOrFunction = None,
        exclusive: Sequence[Any] = (),
        **common: Unpack[CommonArguments],
    ) -> None:
        super().__init__(
            name,
            label,
            required,
            options=options,
            shuffle=shuffle,
            pinned=pinned,
            text_for=text_for,
            text_required=text_required,
            options_if=options_if,
            other=other,
            widget=widget,
            **common,
        )
        self.min, self.max = min, max
        with self.reporting_errors():
            self.exclusive = some_of(self._offered(), exclusive, "exclusive=")
            if self.exclusive and (offered := self._offered()) and not is_function(min):
                _most_ticks(min or 0, None, len(offered) - len(self.exclusive))

    def prepare(self, row: Input, typed: FormData, renderer: Renderer) -> Input:
        row = super().prepare(row, typed, renderer)
        low, high = renderer.value(self.min, row.item) or 0, renderer.value(self.max, row.item)
        together = sum(not option.exclusive for option in row.options)
        low = min(low, max(together, 1)) if self.options_if else low
        return replace(row, min=low, max=_most_ticks(low, high, together))

    def blank(self) -> Any:
        return []

    def answer_schema(self, row: Input, renderer: Renderer) -> AnswerSchema:
        least = max(row.min, self.required is True)
        words = f"a list of {least} to {row.max} of"
        if alone := [option.label for option in row.options if option.exclusive]:
            only = " or ".join(json.dumps(label, ensure_ascii=False) for label in alone)
            words = f"a list with nothing but {only}, or else {words}"
            least = min(least, 1)
        return AnswerSchema(words, {"type": "array", "minItems": least, "maxItems": row.max})

    def accepts(self, value: Any) -> bool:
        if any(one in self.exclusive for one in value):
            return len(value) == 1
        return is_function(self.max) or self.max is None or len(value) <= self.max

    def is_correct(self, value: Any, correct: Any) -> bool:
        return set(value) == set(as_list(correct, "correct="))

    def sample(self, row: Input, rng: random.Random, renderer: Renderer) -> Any:
        if self.exclusive and (one := rng.choice(row.options)).exclusive:
            return [one.value]
        together = [option for option in row.options if not option.exclusive]
        count = rng.randint(min(max(row.min, 1), row.max), row.max)
        return [option.value for option in rng.sample(together, count)]

    def to_form(self, row: Input, value: Any, language: Language) -> dict[str, list[Any]]:
        return {row.name: [self._token_of(row, one) for one in as_several(value)]}

    def describe(self, variable: Variable) -> Iterator[Variable]:
        alone = ", ".join(map(key_text, self.exclusive)) or None
        yield from super().describe(
            with_details(variable, min=self.min, max=self.max, exclusive=alone)
        )

    def dynamic_arguments(self) -> Iterable[ValueOrFunction]:
        return (*super().dynamic_arguments(), self.min, self.max)

    def parse(self, row: Input, typed: FormData, renderer: Renderer) -> Any:
        chosen = self._chosen(row, list(dict.fromkeys(typed[row.name])))
        for option in row.options:
            if option.exclusive and option.value in chosen:
                if len(chosen) > 1:
                    raise InvalidAnswer("exclusive", option=option.label)
                return chosen  # It is a whole answer, whatever `min` asks of the others.
        if len(chosen) < row.min:
            raise InvalidAnswer("min_choices", min=row.min)
        if len(chosen) > row.max:
            raise InvalidAnswer("max_choices", max=row.max)
        # In the author's order, so that equal answers are equal whatever order was shown.
        listed = [value for value, _ in _pairs_for(self.options, row, renderer)]
        return sorted(chosen, key=lambda v: listed.index(v) if v in listed else len(listed))


class Ranking(_ListedOptionField):
    """Asks participants to put all of the options in order.

    The answer is a list that starts with the option in first place:

        Ranking("matters", "What matters most in a job?", options=["Pay", "Security", "Meaning"])

    `shuffle=True` shows the options in a random order at first.
    """

    kind = "ranking"
    spread = "ranks"
    widget = "ranking"
    picks_one = False

    def parse(self, row: Input, typed: FormData, renderer: Renderer) -> Any:
        ranked = self._chosen(row, typed[row.name])
        if not len(ranked) == len(set(typed[row.name]) - {""}) == len(row.options):
            raise InvalidAnswer("ranking")
        return ranked

    def answer_schema(self, row: Input, renderer: Renderer) -> AnswerSchema:
        schema = {"type": "array", "minItems": len(row.options), "maxItems": len(row.options)}
        return AnswerSchema("a list in your order, first place first, with each of", schema)

    def accepts(self, value: Any) -> bool:
        return is_function(self.options) or len(set(value)) == len(value) == len(self.options)

    def is_correct(self, value: Any, correct: Any) -> bool:
        return bool(value == list(correct))

    def sample(self, row: Input, rng: random.Random, renderer: Renderer) -> Any:
        return [option.value for option in rng.sample(row.options, len(row.options))]

    def to_form(self, row: Input, value: Any, language: Language) -> dict[str, list[Any]]:
        return {row.name: [self._token_of(row, one) for one in as_several(value)]}


def _most_ticks(least: int, most: int | None, together: int) -> int:
    """Return how many may be ticked, if `together` options are not exclusive. Check `min=`."""
    # With only exclusive options left by a function, one of those can still be ticked.
    most = max(together, 1) if most is None else min(most, max(together, 1))
    if least > most:
        raise UsageError(f"asks for {least} options where {most} can be chosen.\nLower min=.")
    return most


def _pairs_for(options: ValueOrFunction, row: Input, renderer: Renderer) -> list[tuple[Any, Any]]:
    """Return (value, label) for each of a row's options, in the author's order."""
    return option_pairs(renderer.value(options, row.item)) if is_function(options) else options
