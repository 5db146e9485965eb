"""Describes the steps and variables of one version of a study as plain data.

The codebook is stored with each version, so exports work without loading the study's code. The
field names of these dataclasses are stored and hashed into the version's id, so they cannot change.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

from proband.core.ids import field_of
from proband.core.numbers import Rates

NO_FEE = "participant__no_fee"
"""The variable that is True for a player whose ending has no show-up fee."""


@dataclass(frozen=True)
class Variable:
    """Describes one variable that a step asks for or sets."""

    name: str
    kind: str
    """A field's kind, such as "likert", or else "assigned", "counter", "item", "order" and so on.
    """
    label: str = ""
    step: str = ""
    """The id of the step that sets it."""
    loops: list[str] = field(default_factory=list)
    """The names of the loops in which it is set, outermost first."""
    asked: bool = False
    """True if it is the answer to a field."""
    personal: bool = False
    options: dict[str, str] | None = None
    """Maps each option's value, as text, to its label. None if the options differ between players.
    """
    repeated: bool = False
    """True if the field has rows (`each=`)."""
    rows: list[str] | None = None
    """The keys of `each`, or the columns of a `ForEach` item. None if they differ between players.
    """
    row_labels: dict[str, str] = field(default_factory=dict)
    spread: str = ""
    """How an answer is spread over columns: "chosen", "ranks", "file", or "" for a single column.
    """
    details: dict[str, str] = field(default_factory=dict)
    """The field's constant arguments, such as `min`, and the hashes of rows from a table."""


@dataclass(frozen=True)
class StepEntry:
    """Records where one step stands, so that an edit that moves it can be detected."""

    id: str
    kind: str
    frames: list[str]
    """The ids of the loops and shuffles around it, which keep state for the players inside them."""


@dataclass(frozen=True)
class Codebook:
    """Holds the steps, variables and payment rates of one version of a study."""

    title: str
    steps: list[StepEntry]
    variables: list[Variable]
    passes: dict[str, list[str] | None]
    """Maps each loop's name to its passes' column suffixes, or to None if they are not known yet.
    """
    orders: dict[str, str]
    """Maps each `ForEach` that shuffles or picks its items to its `per`, such as "player"."""
    currency: str | None
    point_value: str
    show_up_fee: str

    def __post_init__(self) -> None:
        """Mark a score as personal if one of its items is, because it gives their answers away."""
        if scores := [variable for variable in self.variables if variable.kind == "score"]:
            personal = {variable.name for variable in self.variables if variable.personal}
            derived = {
                score.name
                for score in scores
                if not personal.isdisjoint(map(field_of, json.loads(score.details["items"])))
            }
            self.variables[:] = [
                replace(v, personal=True) if field_of(v.name) in derived else v
                for v in self.variables
            ]

    @property
    def rates(self) -> Rates:
        return Rates(self.currency, Decimal(self.point_value), Decimal(self.show_up_fee))

    @property
    def has_signals(self) -> bool:
        return any(variable.kind == "signal" for variable in self.variables)

    @cached_property
    def has_ending_without_fee(self) -> bool:
        return any(variable.name == NO_FEE for variable in self.variables)

    @cached_property
    def waves(self) -> dict[str, str]:
        """The name of each `Wave`, by the id of its step."""
        return {v.step: field_of(v.name) for v in self.variables if v.kind == "wave"}

    @property
    def personal_fields(self) -> list[str]:
        return list(dict.fromkeys(v.name for v in self.variables if v.personal and v.asked))

    def arms(self) -> dict[str, dict[str, str]]:
        """Return the options of each assigned variable, where they are the same for everyone."""
        found: dict[str, dict[str, str]] = {}
        for variable in self.variables:
            if variable.kind == "assigned" and variable.options:
                found.setdefault(variable.name, {}).update(variable.options)
        return found

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Codebook":
        data: dict[str, Any] = json.loads(text)
        data["steps"] = [StepEntry(**entry) for entry in data["steps"]]
        data["variables"] = [Variable(**entry) for entry in data["variables"]]
        return cls(**data)


def merged(versions: Sequence[Codebook]) -> Codebook:
    """Return the newest codebook, plus the variables and loops that only older ones have.

    `versions` is ordered from oldest to newest. A variable that was personal in any version stays
    personal, and an assigned variable keeps the arms that it had in any version.
    """
    personal = {v.name for book in versions for v in book.variables if v.personal}
    variables: list[Variable] = []
    passes: dict[str, list[str] | None] = {}
    for book in reversed(versions):
        newer = {variable.name for variable in variables}
        variables += [
            replace(variable, personal=variable.name in personal)
            for variable in book.variables
            if variable.name not in newer
        ]
        passes = book.passes | passes
    for arms in (book.arms() for book in reversed(versions[:-1])):
        variables = [
            replace(v, options=v.options | arms.get(v.name, {}))
            if v.kind == "assigned" and v.options
            else v
            for v in variables
        ]
    return replace(versions[-1], variables=variables, passes=passes)
