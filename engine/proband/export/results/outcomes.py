"""Finds what can be compared between arms among a player's values: numbers, and chosen options."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from proband.core.codebook import Variable
from proband.core.field_kinds import Trait, has_trait
from proband.core.position import Scope
from proband.export.shapes.rows import single_answers
from proband.export.snapshot import Person, value_of
from proband.store.events import ValueSource
from proband.study.keys import key_text

_DERIVED = ("score", "model_label", "chat_turns", "seconds", "result")
"""The kinds of variable that are outcomes, although nobody is asked for them."""
_MOST_OPTIONS = 12


class Measurement(NamedTuple):
    """Holds one number that describes a player in one pass."""

    name: str
    """A column's name. For an option it is like `colour = red`, and the value is 1 or 0."""
    scope: Scope
    value: float
    seq: int
    """The event that has the value."""


def measurements(person: Person) -> Iterator[Measurement]:
    """Yield a player's measurements, without the defaults that a timeout has supplied."""
    snapshot, answered = person.snapshot, set()
    for stored, row, value, source in single_answers(snapshot, person):
        answered.add((stored.name, stored.scope))
        variable = snapshot.variable(stored)
        if variable and variable.asked and source != ValueSource.DEFAULT and value is not None:
            name = stored.name if row is None else f"{stored.name}__{row}"
            for own, number in _numbers(name, variable, value):
                yield Measurement(own, stored.scope, number, stored.seq)
    groups = (snapshot.group_values(seat.group) for seat in person.seats)
    for prefix, values in (("", person.stored_values), *(("group__", one) for one in groups)):
        for stored in {(v.name, v.home): v for v in values}.values():
            variable = snapshot.variable(stored)
            is_derived = variable.kind in _DERIVED if variable else False
            is_outcome = is_derived or stored.source == ValueSource.CODE
            if is_outcome and (stored.name, stored.scope) not in answered:
                for own, number in _numbers(prefix + stored.name, None, value_of(stored)):
                    yield Measurement(own, stored.home, number, stored.seq)
    if person.player.ended and not person.player.left:
        yield Measurement("payoff", (), float(person.player.payoff), person.player.visit)


def _numbers(name: str, variable: Variable | None, value: Any) -> Iterator[tuple[str, float]]:
    """Yield a value as a number, or an answer as a 1 or 0 for each of its field's options."""
    options: Mapping[str, str] = (variable and variable.options) or {}
    if type(value) in (bool, int, float, Decimal) and value == value and abs(value) < 1e100:
        yield name, float(value)
    elif variable and has_trait(variable.kind, Trait.OPTION) and len(options) <= _MOST_OPTIONS:
        chosen = [*map(key_text, value if isinstance(value, list) else [value])]
        for option in options:
            if variable.spread != "ranks":
                yield f"{name} = {option}", float(option in chosen)
            elif option in chosen:
                yield f"{name}__{option}", chosen.index(option) + 1
