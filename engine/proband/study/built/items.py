"""This module defines the items of a study.json, and the types that they can have."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from proband.core.errors import SourceLocation, StudyError, UsageError
from proband.core.names import variable_problem
from proband.study.builder_options import Argument, BuilderForm, Category, ChildList
from proband.study.built.calls import BuildState, ConstructorCall
from proband.study.built.sandbox import ATTRIBUTES


@dataclass(frozen=True)
class ItemType:
    """Describes one type of item: its form in the builder, and how it becomes calls."""

    name: str
    """The value of "type" in the file."""
    category: Category | None
    """The category of slot that it fits into. This is None for the study itself."""
    title: str
    about: str
    options: Sequence[Argument]
    slots: Sequence[ChildList]
    make: Callable[["Item"], Any]
    """Turns an item of this type into a `ConstructorCall`, a text, or a list of them."""
    starts_with: Mapping[str, Sequence[str]]
    """The types of the items that a new item of this type contains, by slot."""


@dataclass(frozen=True)
class Item:
    """Holds one item of a study.json, with its values checked and converted.

    `item["rounds"]` returns the value of an option, or its default if the file has none.
    """

    kind: ItemType
    values: Mapping[str, Any]
    """The values of the options that the file gives, without defaults."""
    inside: Mapping[str, Sequence["Item"]]
    """The items that it contains, by slot."""
    where: SourceLocation
    shared: BuildState

    def __getitem__(self, name: str) -> Any:
        option = next(option for option in self.kind.options if option.name == name)
        return self.values.get(name, option.default)

    def make(self) -> Any:
        """Return the call, the text or the list of them that this item stands for."""
        try:
            return self.kind.make(self)
        except UsageError as error:  # A formula that is made of the item's own can pass a limit.
            raise self.error(f"This item {error.message}") from None

    def made(self, slot: str) -> list[Any]:
        """Return the calls for the items in one of its slots.

        A player may skip the steps in a slot, so a Treatments step in there is forgotten when the
        slot ends. The exception is a `Block` without a time limit. In a `Shuffle`, it is forgotten
        at once, because the steps may come in any order.
        """
        outer = list(self.shared.treatments)
        made: list[Any] = []
        self.shared.shuffled += self.kind.name == "Shuffle"
        for item in self.inside[slot]:
            one = item.make()
            if self.kind.name == "Shuffle":
                self.shared.treatments[:] = outer
            spread = isinstance(one, list) and self.kind.name != "Shuffle"
            made += one if spread else [one]
        self.shared.shuffled -= self.kind.name == "Shuffle"
        if self.kind.name != "Block" or "timeout" in self.values:
            self.shared.treatments[:] = outer
        return made

    def call(self, cls: type, /, *args: Any, **keywords: Any) -> ConstructorCall:
        """Describe a call of `cls` at this item's location. Keywords that are None are left out."""
        return ConstructorCall(
            cls, self.where, args, {k: v for k, v in keywords.items() if v is not None}
        )

    def error(self, message: str) -> StudyError:
        return StudyError(message, self.where)


composed: dict[str, ItemType] = {}
"""The item types that have no public class, by name. Each stands for a few ordinary steps."""


def composes(
    name: str, category: Category, form: BuilderForm, **starts_with: Sequence[str]
) -> Callable[[Callable[[Item], Any]], Callable[[Item], Any]]:
    """Register the decorated function as the `make` of a new item type in `composed`.

    `starts_with` names the types of the items that a new item contains, by slot.
    """

    def register(make: Callable[[Item], Any]) -> Callable[[Item], Any]:
        described = form.title or name, form.about, form.options, form.slots
        composed[name] = ItemType(name, category, *described, make, starts_with)
        return make

    return register


def name_problem(name: object) -> str | None:
    """Say why `name` cannot be a variable of a built study, or return None if it can."""
    if name in ATTRIBUTES and not variable_problem(name):
        return f'Every player has player.{name} already.\nChoose another name, such as "my_{name}".'
    return variable_problem(name)


def exact(value: Any) -> Any:
    """Convert a float to the `Decimal` with the same digits. Return other values unchanged."""
    return Decimal(repr(value)) if isinstance(value, float) else value
