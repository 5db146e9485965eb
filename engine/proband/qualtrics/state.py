"""This module holds what the parts of one import share while they go through the survey."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from proband.qualtrics.account import Account
from proband.qualtrics.expressions.conditions import Condition
from proband.qualtrics.names import Names
from proband.qualtrics.questions.parts import FieldPlan
from proband.qualtrics.survey import Survey
from proband.study.built.document import JsonItem

Way = Mapping[int, bool]
"""Says for each Branch around a place, by its number, whether its condition holds there."""


@dataclass
class Asking:
    """Holds the fields of a question under one name. A block that is shown twice has two."""

    name: str
    parts: list[FieldPlan]
    ways: list[Way] = field(default_factory=list)
    """The places at which it has been put so far. They exclude each other."""


@dataclass(frozen=True)
class Value:
    """Says how a study reads a value that logic or piped text refers to."""

    formula: str
    shown: str = ""
    """What a text says to show it. If this is empty, a step has to calculate it first."""
    is_number: bool = False
    """True if the formula gives a number or none."""
    is_typed: bool = False
    """True if it may be a text, but never one that looks like a number."""


EMPTY = Value('""')


@dataclass
class EmbeddedField:
    """Describes a field of embedded data, with all that the flow ever puts into it."""

    name: str
    values: list[str] = field(default_factory=list)
    is_from_link: bool = False
    is_set: bool = False
    """True once the flow has put something into it, which the link then cannot replace."""
    has_html: bool = False
    """True if its values are all the researcher's own, and some of them have HTML."""
    ways: list[Way] = field(default_factory=list)
    """The places at which it names a Treatments step."""


@dataclass
class ImportState:
    """Holds the state of an import, from the top of the flow to the place that it has reached."""

    survey: Survey
    refused: dict[str, str]
    """The reason for each question that has turned out not to work, by its id."""
    names: Names
    account: Account = field(default_factory=Account)
    asked: dict[str, list[Asking]] = field(default_factory=dict)
    """The fields of every question in the flow, by its id."""
    embedded: dict[str, EmbeddedField] = field(default_factory=dict)
    """The fields of embedded data, by their names in lower case."""
    undeclared: list[str] = field(default_factory=list)
    """The names of those among them that are read, but that no element of the flow has."""
    scores: dict[str, str] = field(default_factory=dict)
    """The variable of each scoring category, by its id."""
    quotas: dict[str, str] = field(default_factory=dict)
    """The variable of each quota that has been passed, by its id."""
    derived: dict[str, str] = field(default_factory=dict)
    """The variables that are worked out from an answer, by the names that were wished for."""
    languages: dict[str, str] = field(default_factory=dict)
    """Proband's code for each of the survey's languages, by Qualtrics' code."""
    catalogs: dict[str, dict[str, str]] = field(default_factory=dict)
    """The translations of the study's texts, by Qualtrics' code of the language."""
    shown: dict[str, list[Condition]] = field(default_factory=dict)
    """For each question so far, the conditions of which one holds if it has been shown."""
    loop: dict[str, Value] = field(default_factory=dict)
    """The values of the current loop, by their address after lm://."""
    on_page: set[str] = field(default_factory=set)
    """The ids of the questions on the current page."""
    way: Way = field(default_factory=dict)
    branches: int = 0
    before: list[JsonItem] = field(default_factory=list)
    """The steps that have to run before the page or the step that is being made."""
    after: list[JsonItem] = field(default_factory=list)
    """The steps that work out scores and codes from earlier pages, and have not been placed."""
    needs_signals: bool = False

    def calculate(self, wish: str, formula: str) -> str:
        """Have a step set a new variable before the current page, and return how to read it."""
        name = self.names.new(wish)
        self.before.append({"type": "Set", "name": name, "value": formula})
        return f"player.{name}"

    def take_before(self) -> list[JsonItem]:
        steps, self.before = self.before, []
        return steps

    def take_after(self) -> list[JsonItem]:
        steps, self.after = self.after, []
        return steps

    def new_branch(self) -> int:
        self.branches += 1
        return self.branches

    @contextmanager
    def inside(self, branch: int, holds: bool) -> Iterator[None]:
        """Go into one side of a Branch."""
        outer, self.way = self.way, {**self.way, branch: holds}
        try:
            yield
        finally:
            self.way = outer

    def excludes(self, ways: list[Way]) -> bool:
        """Return True if nobody who comes to the current place can come to any of `ways`."""
        return all(any(way.get(n, side) != side for n, side in self.way.items()) for way in ways)
