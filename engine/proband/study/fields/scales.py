"""Defines the fields whose options are built in: `Likert`, `YesNo` and `Consent`."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Unpack

from markupsafe import escape

from proband.core.codebook import Variable
from proband.core.errors import UsageError
from proband.study.builder_options import ENDS, Argument, BuilderForm
from proband.study.fields import companions
from proband.study.fields.base import (
    AnswerSchema,
    CommonArguments,
    InvalidAnswer,
    first,
    with_details,
)
from proband.study.fields.choice import OptionField
from proband.study.fields.ends import Ends, EndsArgument, rows_of
from proband.study.fields.listed import REVERSE, is_reversed
from proband.study.forms.view import FormData, Input, Option, Question
from proband.study.text.language import Language
from proband.study.text.renderer import Label, Renderer, ValueOrFunction


class Likert(OptionField):
    """Shows a rating scale, and stores the chosen point as a number.

    Label either its two ends or every point:

        Likert("happy", "How happy are you?", points=7, ends=("Not at all", "Very"))
        Likert("lonely", "How often are you lonely?", labels=["Never", "Sometimes", "Often"])
        Likert("mood", "How do you feel?", min=-3, max=3, ends=("Bad", "Good"))

    A scale has 2 to 11 `points`: by default 5, or the number of `labels`. It starts at `min`, which
    is 1 by default. For several items on one scale, list them in `each`. `ends` may then be a dict
    with a pair for each row. `shuffle="reverse"` turns the scale round for half the people.
    """

    builder_form = BuilderForm(
        "Likert scale",
        Argument("points", "Points", "whole", "From 2 to 11. It is 5 if left empty."),
        ENDS,
        Argument("labels", "Or a label for every point", "lines", "One on each line.", rare=True),
        Argument("min", "Lowest number", "whole", "Such as 0 or -3. It is 1 if empty.", rare=True),
        Argument("max", "Highest number", "whole", "Give either this or Points.", rare=True),
        Argument(
            "shuffle",
            "Direction",
            "pick",
            among={False: "The same for everyone", REVERSE: "Reversed for half the people"},
            rare=True,
        ),
    )
    kind = "likert"
    widget = "scale"

    def __init__(
        self,
        name: str,
        label: Label = "",
        required: ValueOrFunction = True,
        *,
        points: int | None = None,
        min: int | None = None,
        max: int | None = None,
        ends: EndsArgument = (),
        labels: Sequence[Label] | Mapping[int, Label] = (),
        shuffle: bool | str = False,
        **common: Unpack[CommonArguments],
    ) -> None:
        common["each"] = rows_of(ends, common.get("each"))
        super().__init__(name, label, required, **common)
        self.labels = tuple(labels.values() if isinstance(labels, Mapping) else labels)
        with self.reporting_errors():
            self.values = _scale(points, min, max, len(labels))
            self.ends = Ends(ends, self.each)
        self.points, self.shuffle = len(self.values), shuffle
        if isinstance(labels, Mapping) and [*labels] != [*self.values][: len(labels)]:
            first = ", ".join(str(self.values.start + n) for n in range(3))
            raise self.error(
                f"{self} has labels= whose keys are not {first} and so on, in that order.\n"
                "To start at another number, give it min=. For other values, use a Choice."
            )
        if labels and (ends or len(labels) != self.points):
            raise self.error(
                f"{self} has {self.points} points and {len(labels)} labels.\n"
                "Give either one label per point in labels=, or two in ends=."
            )
        if shuffle not in (False, REVERSE):
            raise self.error(
                f"{self} has shuffle={shuffle!r}, but a scale's points have an order.\n"
                'Use shuffle="reverse", or shuffle_rows=True for its rows.'
            )
        for value, _ in self.opt_out:
            if value in self.values:
                raise self.error(
                    f"{self} has {value!r} both as a point and in opt_out=.\nUse another number."
                )

    def prepare(self, row: Input, typed: FormData, renderer: Renderer) -> Input:
        labels = [renderer.html(label, row.item) for label in self.labels]
        options = tuple(
            Option(n, str(n), labels[place] if labels else escape(n))
            for place, n in enumerate(self.values)
        )
        row = self.ends.add_to(row, renderer)
        if self.shuffle and is_reversed(renderer):
            options, row = options[::-1], replace(row, ends=row.ends[::-1])
        return replace(row, options=options, min=self.values[0], max=self.values[-1])

    def fits(self, value: Any) -> bool:
        return isinstance(value, int)

    def accepts(self, value: Any) -> bool:
        return value in self.values

    def finish(self, question: Question, renderer: Renderer) -> Question:
        hints = {"worded": bool(self.labels), "own_ends": bool(self.ends.by_row)}
        return replace(question, hints=hints)

    def describe(self, variable: Variable) -> Iterator[Variable]:
        labels = list(self.labels) or [""] * self.points
        if self.ends.shared:
            labels[0], labels[-1] = self.ends.shared
        pairs = zip(self.values, labels, strict=True)
        options = {str(n): label if isinstance(label, str) else "" for n, label in pairs}
        variable = with_details(variable, points=self.points)
        if self.values[0] != 1:
            variable = with_details(variable, min=self.values[0], max=self.values[-1])
        yield replace(self.ends.describe(variable), options=options)
        yield from companions.option_order(variable, self.shuffle)

    def texts(self) -> Iterator[ValueOrFunction]:
        yield from (*super().texts(), *self.ends.texts(), *self.labels)


def _scale(points: Any, low: Any, high: Any, labels: int) -> range:
    """Return a scale's values from those of `points=`, `min=` and `max=` that were given."""
    for argument, value in (("min", low), ("max", high)):
        if value is not None and type(value) is not int:
            raise UsageError(f"has {argument}={value!r:.60}.\nGive a whole number, such as 0.")
    start = 1 if low is None else low
    if high is not None and high <= start:
        raise UsageError(f"runs from {start} to {high}.\nGive a max= that is above min=.")
    if high is not None and points not in (None, high - start + 1):
        raise UsageError(
            f"has {points!r} points, but {start} to {high} makes {high - start + 1}.\n"
            "Remove points= or max=."
        )
    count = high - start + 1 if high is not None else (labels or 5) if points is None else points
    if not isinstance(count, int) or not 2 <= count <= 11:
        raise UsageError(f"has {count!r} points.\nUse 2 to 11, or else a Slider.")
    return range(start, start + count)


class YesNo(OptionField):
    """Shows two buttons, Yes and No, in the participant's language.

    Your code gets True or False:

        YesNo("licence", "Do you have a driving licence?")
    """

    builder_form = BuilderForm("Yes or no", about="Shows two buttons, and stores true or false.")
    kind = "yes_no"
    widget = "buttons"
    _WORDS: ClassVar = {"yes": True, "true": True, "1": True, "on": True} | dict.fromkeys(
        ["no", "false", "0"], False
    )

    def prepare(self, row: Input, typed: FormData, renderer: Renderer) -> Input:
        say = renderer.language.message
        options = Option(True, "yes", escape(say("yes"))), Option(False, "no", escape(say("no")))
        return replace(row, options=options)

    def parse(self, row: Input, typed: FormData, renderer: Renderer) -> Any:
        answer = self._WORDS.get(first(row, typed).lower())
        if answer is None:
            raise InvalidAnswer("option")
        return answer

    def fits(self, value: Any) -> bool:
        return value in (True, False)

    def describe(self, variable: Variable) -> Iterator[Variable]:
        yield replace(variable, options={"True": "Yes", "False": "No"})


class Consent(YesNo):
    """Shows a box that participants must tick to go on, unless you make it optional.

    Your code gets True, or False for an optional box that was left empty:

        Consent("agrees", "I have read the information above, and agree to take part.")
        Consent("recontact", "You may invite me to later studies.", required=False)
    """

    kind = "consent"
    widget = "consent"
    blank_key = "consent"
    picks_one = False

    def prepare(self, row: Input, typed: FormData, renderer: Renderer) -> Input:
        return row

    def is_blank(self, row: Input, typed: FormData) -> bool:
        return super().is_blank(row, typed) or self._WORDS.get(first(row, typed).lower()) is False

    def blank(self) -> Any:
        return False

    def answer_schema(self, row: Input, renderer: Renderer) -> AnswerSchema:
        return AnswerSchema("true to tick the box, or false", {"type": "boolean"})

    def sample(self, row: Input, rng: random.Random, renderer: Renderer) -> Any:
        return True

    def to_form(self, row: Input, value: Any, language: Language) -> dict[str, list[Any]]:
        return {row.name: ["yes"] if value is True else [] if value is False else [str(value)]}
