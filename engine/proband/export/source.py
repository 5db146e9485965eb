"""One session's data in one snapshot, as every shape reads them."""

import datetime as dt
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

from proband.runtime.sessions import codebook_of, need_session
from proband.store import codec
from proband.store.events import Source
from proband.store.facts import Fact
from proband.store.state import PlayerState
from proband.store.transaction import Transaction
from proband.study.codebook import Variable
from proband.study.names import FIXED_COLUMNS
from proband.study.numbers import plain
from proband.study.position import Scope
from proband.study.units import SESSION


@dataclass(frozen=True)
class Sheet:
    columns: list[str]
    rows: Iterable[list[Any]]


def moment(time: float | None) -> dt.datetime | None:
    return None if time is None else dt.datetime.fromtimestamp(round(time, 3), dt.UTC)


def value_of(fact: Fact) -> Any:
    return codec.from_text(fact.text, plain=True)


def tidy(points: Decimal) -> Decimal:
    return Decimal(plain(points))


def unique(names: Iterable[str]) -> list[str]:
    """Number the later of two columns that would have the same name."""
    wanted = list(names)
    taken, given = set(wanted), dict[str, None]()
    for name in wanted:
        free, number = name, 1
        while free in given or (number > 1 and free in taken):
            number += 1
            free = f"{name}_{number}"
        given[free] = None
    return list(given)


class Snapshot:
    def __init__(self, tx: Transaction, session: str, personal: bool) -> None:
        self.tx = tx
        self.session = need_session(tx, session)
        self.codebook = codebook_of(tx, self.session)
        self.personal = personal
        self.withheld = {v.name for v in self.codebook.variables if v.personal and not personal}
        self.loops = list(self.codebook.passes)
        variables = self.codebook.variables
        self.order = {v.name: place for place, v in reversed(list(enumerate(variables)))}
        self._by_step = {(v.name, v.step): v for v in variables}

    def variable(self, fact: Fact) -> Variable | None:
        """Branches that exclude each other may use one name for different kinds of field."""
        found = self._by_step.get((fact.name, fact.step))
        if found is None and fact.name in self.order:
            return self.codebook.variables[self.order[fact.name]]
        return found

    def people(self) -> Iterator["Person"]:
        return (Person(self, player) for player in self.tx.state.players(self.session.name))

    def facts(self, unit: str) -> list[Fact]:
        return [
            fact
            for fact in self.tx.facts.of(self.session.name, unit)
            if fact.source != Source.DECISION and fact.name not in self.withheld
        ]

    @cached_property
    def shared(self) -> list[Fact]:
        return self.facts(SESSION)


class Person:
    def __init__(self, snapshot: Snapshot, player: PlayerState) -> None:
        self.player = player
        self.facts = snapshot.facts(player.key)
        self.points = snapshot.tx.facts.points(player.session, player.key)
        self._keys = {f.scope: f for f in self.facts if f.scope and f.name.endswith("__key")}

    def fixed(self) -> dict[str, Any]:
        """The columns that `wide` and `long` start with."""
        p = self.player
        values = p.session, p.number, p.label, p.kind, p.agent, p.status, None, None, tidy(p.payoff)
        return dict(zip(FIXED_COLUMNS, values, strict=True))

    def keys(self, scope: Scope) -> tuple[int | str, ...]:
        """What each pass goes by: a ForEach's key, or else its number."""
        return tuple(
            value_of(fact) if (fact := self._keys.get(scope[:depth])) else number
            for depth, (_, number) in enumerate(scope, 1)
        )

    def counters(self, scope: Scope) -> dict[str, int | str]:
        return {loop: key for (loop, _), key in zip(scope, self.keys(scope), strict=True)}

    def passes(self) -> list[Scope]:
        """In the order in which they were begun."""
        counters = (f for f in self.facts if f.scope and f.name == f.scope[-1][0])
        return list(dict.fromkeys(fact.scope for fact in counters))
