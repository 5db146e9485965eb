"""Defines `Slider`, the field whose answer is a point on a line."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from numbers import Real
from typing import Any, Unpack

from proband.core.codebook import Variable
from proband.core.errors import UsageError
from proband.study.builder_options import ENDS, Argument, BuilderForm
from proband.study.fields.base import CommonArguments
from proband.study.fields.ends import Ends, EndsArgument, rows_of
from proband.study.fields.numeric import Number, narrow
from proband.study.forms.view import FormData, Input, Question
from proband.study.keys import as_list
from proband.study.text.renderer import Label, Renderer, ValueOrFunction, is_function

_MOST_LABELS = 11


class Slider(Number):
    """Lets participants pick a point on a line, from 0 to 100 by default.

    It has no value until the participant touches it:

        Slider("chance", "How likely is it to rain tomorrow?", step=5, unit="%")
        Slider("pain", "How much does it hurt?", ends=("Not at all", "Worst"), show_value=False)

    `ends` labels its two ends. `labels` is a list to spread along the line, or a dict by value.
    `show_value=False` hides all numbers. It also has the keywords of `Number`, and `step` is 1 by
    default. Your code gets an `int`, or a `Decimal` if `step` or `min` has decimals.
    """

    builder_form = BuilderForm(
        "Slider",
        ENDS,
        Argument(
            "labels",
            "Or labels along the line",
            "options",
            "One on each line, to spread them evenly. To place one, write: 50 = Unsure",
        ),
        Argument("show_value", "Show the numbers", "flag"),
    )
    kind = "slider"
    widget = "slider"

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
        ends: EndsArgument = (),
        labels: Sequence[Label] | Mapping[Any, Label] = (),
        show_value: bool = True,
        **common: Unpack[CommonArguments],
    ) -> None:
        common["each"] = rows_of(ends, common.get("each"))
        super().__init__(
            name, label, required, min=min, max=max, step=step, unit=unit, total=total, **common
        )
        self.show_value = show_value
        with self.reporting_errors():
            self.ends = Ends(ends, self.each)
            self.labels = (
                dict(labels) if isinstance(labels, Mapping) else as_list(labels, "labels=")
            )
            self._marks(*self._fixed_limits())
        if ends and labels:
            raise self.error(
                f"{self} has both ends= and labels=.\nPut the labels of the ends into labels=."
            )
        if total is not None and not show_value:
            raise self.error(
                f"{self} hides the numbers that must add up to total=.\nRemove show_value=False."
            )

    def _fixed_limits(self) -> tuple[Any, Any]:
        """Return `min` and `max`, or two Nones if either depends on the player."""
        low, high, _ = self._bound_specs()
        varies = is_function(low) or is_function(high)
        return (None, None) if varies else (narrow(low), narrow(high))

    def _marks(self, low: Any, high: Any) -> list[tuple[Any, Label]]:
        """Check `labels=`, and return each with its value. The limits may be None."""
        labels = self.labels
        if labels and not (1 if isinstance(labels, dict) else 2) <= len(labels) <= _MOST_LABELS:
            raise UsageError(f"has {len(labels)} in labels=.\nGive from 2 to {_MOST_LABELS}.")
        if isinstance(labels, list):
            if low is None:
                return []
            gap = Decimal(high - low) / max(len(labels) - 1, 1)
            return [(narrow(round(low + n * gap, 4)), label) for n, label in enumerate(labels)]
        for value in labels:
            is_number = isinstance(value, Real | Decimal)
            if not is_number or (low is not None and not low <= narrow(value) <= high):
                raise UsageError(
                    f"has a label at {value!r}, which is not on its line.\n"
                    'Give numbers from min to max, as in labels={0: "Never", 100: "Always"}.'
                )
        return sorted((narrow(value), label) for value, label in labels.items())

    def prepare(self, row: Input, typed: FormData, renderer: Renderer) -> Input:
        row = self.ends.add_to(super().prepare(row, typed, renderer), renderer)
        marks = ((v, renderer.html(label, row.item)) for v, label in self._marks(row.min, row.max))
        return replace(row, marks=tuple(marks))

    def finish(self, question: Question, renderer: Renderer) -> Question:
        question = super().finish(question, renderer)
        hints = {"hides_value": not self.show_value, "own_ends": bool(self.ends.by_row)}
        return replace(question, hints={**question.hints, **hints})

    def describe(self, variable: Variable) -> Iterator[Variable]:
        (variable,) = super().describe(variable)
        labels = {f"label {value}": label for value, label in self._marks(*self._fixed_limits())}
        labels |= zip(("low end", "high end"), self.ends.shared, strict=False)
        details = {key: label for key, label in labels.items() if isinstance(label, str)}
        details |= {} if self.show_value else {"show_value": "False"}
        yield self.ends.describe(replace(variable, details=variable.details | details))

    def texts(self) -> Iterator[ValueOrFunction]:
        labels = self.labels.values() if isinstance(self.labels, dict) else self.labels
        yield from (*super().texts(), *self.ends.texts(), *labels)

    def _bound_specs(self) -> tuple[ValueOrFunction, ValueOrFunction, ValueOrFunction]:
        low, high = self.min, self.max
        return (0 if low is None else low, 100 if high is None else high, self.step or 1)

    def _is_whole(self, row: Input) -> bool:
        return isinstance(row.step, int) and isinstance(row.min, int)

    def _origin(self, row: Input) -> Any:
        return row.min
