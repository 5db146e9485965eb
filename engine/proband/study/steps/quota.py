"""Defines `Quota`, which admits only so many participants of each kind."""

import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from proband.core.codebook import Variable
from proband.core.errors import UsageError, did_you_mean, quoted
from proband.core.field_kinds import Trait, has_trait
from proband.core.ids import field_of
from proband.core.names import variable_problem
from proband.core.numbers import to_decimal
from proband.study.keys import as_list, key_text, refuse_repeats
from proband.study.steps.base import NextStep, Node, Step, StepContext, StepResult, count
from proband.study.steps.flow import End
from proband.study.text.renderer import ValueOrFunction, is_function

QuotaCell = tuple[str | None, ...]
"""A value for each variable in `by`, as text. None stands for no answer."""

_ADMITTED = "admitted"
_USE_DO = "Set a variable with a single value in a Do, and go by that."
_FRACTION = re.compile(r"-?[0-9]+\.[0-9]+")


@dataclass(frozen=True)
class Limits:
    """Holds how many places each cell of a quota has."""

    listed: Mapping[QuotaCell, int]
    others: int | None = None
    """The limit of every cell that is not listed. None means that they have none."""

    def of(self, cell: QuotaCell) -> int | None:
        return self.listed.get(cell, self.others)


class Quota(Step):
    """Admits only so many participants for each value of a variable, or of several.

    Give a name, the variables, and the limits. These are one number for every value, or a dict:

        Quota("by_region", "region", 50)
        Quota("mix", ["student", "region"], {(True, "North"): 20, (True, "South"): 30})

    A value that the dict leaves out has no limit. Someone whose places are all held gets the steps
    in `full`, by default `End("full")`. A dropout's place is offered to a later participant. The
    variable `name` says whether they were admitted.
    """

    kind = "quota"
    exclusive = True

    def __init__(
        self, name: str, by: Sequence[str] | str, limits: ValueOrFunction, *, full: Any = None
    ) -> None:
        if problem := variable_problem(name):
            raise self.error(problem)
        super().__init__(name)
        self.variable, self.limits = name, limits
        with self.reporting_errors():
            self.by = [by] if isinstance(by, str) else as_list(by, "by=")
            refuse_repeats(self.by, "variable")
        if not self.by or not all(isinstance(one, str) for one in self.by):
            raise self.error(
                f"{self} needs the names of variables after its own name.\n"
                'Write Quota("sample", "region", 50), or ["region", "student"] for several.'
            )
        if limits is None:
            raise self.error(f"{self} has no limits.\nGive a number, or a dict by value.")
        self.check_constant(limits, self.read_limits)
        self.branches = (self.steps([End("full") if full is None else full]),)

    def enter(self, context: StepContext) -> NextStep:
        # Otherwise they could try another answer, or change theirs once they have a place.
        context.forbid_back()
        cell = context.evaluate(lambda player: cell_of(player[name] for name in self.by))
        limits = self.read_limits(context.evaluate(self.limits))
        if is_function(self.limits) and limits.listed:
            self._check_cells(context.node, limits.listed)
        limit = limits.of(cell)

        def admit(held: Mapping[str, int]) -> str | None:
            return _ADMITTED if limit is None or held.get(_ADMITTED, 0) < limit else None

        # Each cell is a stratum with one arm, because the log spells out an arm but not a stratum.
        if context.assign(cell, admit, {_ADMITTED: {self.variable: True}}):
            return StepResult.DONE
        context.note({self.variable: False})
        return context.node.first()

    def read_limits(self, given: Any) -> Limits:
        """Check the author's number or dict, and return it as `Limits`."""
        if not isinstance(given, Mapping):
            if isinstance(given, Collection) or given is None:
                raise UsageError(
                    f"has {given!r:.60} for its limits.\n"
                    'Give one number, or a dict by value, such as {"North": 20, "South": 30}.'
                )
            return Limits({}, count(given, "its limits"))
        listed: dict[QuotaCell, int] = {}
        for key, limit in given.items():
            values = key if isinstance(key, tuple) else (key,)
            if len(values) != len(self.by):
                cure = (
                    'Give one value for each variable. Several go into brackets: ("North", True).'
                )
                if len(self.by) == 1 and all(type(value) is int for value in values):
                    cure = "For ranges such as age groups, set the group in a Do, and go by that."
                raise UsageError(f"has a limit for {key!r}, but goes by {quoted(self.by)}.\n{cure}")
            if (cell := cell_of(values)) in listed:
                raise UsageError(f"has two limits for {key!r}.\nRemove one.")
            if limit is None:
                raise UsageError(f"has None as the limit for {key!r}.\nFor no limit, leave it out.")
            listed[cell] = count(limit, f"the limit for {key!r}")
        if not listed:
            raise UsageError("has no limits.\nGive a number, or a dict by value.")
        return Limits(listed)

    def check(self, node: Node) -> None:
        if node.loops:
            raise self.error(f"{self} is inside a loop.\nPut it before the loop.")
        with self.reporting_errors():
            listed = () if is_function(self.limits) else self.read_limits(self.limits).listed
            self._check_cells(node, listed)

    def _check_cells(self, node: Node, cells: Collection[QuotaCell]) -> None:
        """Refuse a variable that has several values, and a limit for a value that nobody has."""
        earlier = [variable for _, variable in node.earlier_variables()]
        for place, name in enumerate(self.by):
            if any((v.repeated or v.spread) and v.name == field_of(name) for v in earlier):
                raise UsageError(
                    f'goes by "{name}", which is not a question with a single answer.\n{_USE_DO}'
                )
            if namesakes := [variable for variable in earlier if variable.name == name]:
                _check_values(namesakes, [cell[place] for cell in cells])

    def own_id(self) -> str | None:
        return None

    def stem(self) -> str | None:
        return self.variable

    def weigh(self, branches: Sequence[float]) -> float:
        return 0

    def variables(self) -> Iterable[Variable]:
        label = f"Whether the quota by {', '.join(self.by)} admitted them"
        options = {"True": "Admitted", "False": "Turned away"}
        details = {"by": json.dumps(self.by, ensure_ascii=False)}
        return [Variable(self.variable, "quota", label, options=options, details=details)]

    def dynamic_arguments(self) -> Iterable[ValueOrFunction]:
        return (self.limits,)

    def reads(self) -> Iterable[str]:
        return self.by


def cell_of(values: Iterable[Any]) -> QuotaCell:
    """Return the cell for a value of each variable. 2, 2.0 and "2" all give the same."""
    return tuple(None if value is None else _as_text(value) for value in values)


def _as_text(value: Any) -> str:
    if isinstance(value, list | set | Mapping):
        raise UsageError(f"goes by a variable that holds several values.\n{_USE_DO}")
    text = key_text(value)
    return text.rstrip("0").rstrip(".") if _FRACTION.fullmatch(text) else text


def _check_values(namesakes: Sequence[Variable], values: Iterable[str | None]) -> None:
    """Refuse a value that a variable cannot have. Several branches may each ask for it."""
    for value in dict.fromkeys(values):
        if value is not None and not any(_can_store(variable, value) for variable in namesakes):
            options = dict.fromkeys(key for v in namesakes for key in v.options or ())
            cure = (
                f"It stores {_listed([*options][:20])}. For no answer or an opt-out, write None."
                if options
                else "Give a number that the field accepts. For age groups, set them in a Do."
            )
            raise UsageError(
                f'has a limit for "{value}", which "{namesakes[0].name}" cannot store.'
                f"{did_you_mean(value, options, cure)}"
            )


def _listed(values: Iterable[str]) -> str:
    return ", ".join(one if re.fullmatch(r"-?[0-9.]+", one) else f'"{one}"' for one in values)


def _can_store(variable: Variable, value: str) -> bool:
    """Return False if the codebook shows that a variable never has this value."""
    if variable.options is not None:
        return value in cell_of(variable.options)
    if not has_trait(variable.kind, Trait.NUMBER):
        return True
    try:
        number = to_decimal(value)
    except ValueError:
        return False
    low, high = (to_decimal(variable.details.get(end, number)) for end in ("min", "max"))
    is_whole = number == number.to_integral_value()
    return low <= number <= high and (is_whole or variable.kind != "integer")
