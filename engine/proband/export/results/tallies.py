"""Counts the answers to each question by arm, for `summaries`."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from proband.core.codebook import Variable
from proband.core.field_kinds import Trait, has_trait
from proband.core.ids import field_of
from proband.export.results import splits
from proband.export.session_set import SessionSet
from proband.export.shapes.labels import ColumnLabels
from proband.export.shapes.rows import single_answers
from proband.export.snapshot import Person
from proband.store import codec
from proband.store.events import ValueSource
from proband.study.forms.view import OPT_OUT, UNTOUCHED
from proband.study.keys import key_text

_SAMPLES = 20
_DEFAULTED = "__defaulted"
"""Ends the variable that lists the rows which a timeout has filled in."""


@dataclass
class Tally:
    """Collects the answers to one question, or to one row of `each`.

    Options and numbers are kept in `values`. Texts and files are only counted and sampled.
    """

    values: defaultdict[str, list[tuple[Any, int]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    """For each arm, answers with how many gave them. The same answer may stand more than once."""
    passes: defaultdict[tuple[Any, str], list[float]] = field(
        default_factory=lambda: defaultdict(list)
    )
    written: Counter[str] = field(default_factory=Counter)
    samples: deque[tuple[str, Any]] = field(default_factory=lambda: deque(maxlen=_SAMPLES))
    opt_outs: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By the opt-out's variable and its value."""
    untouched: int = 0

    def add_written(self, arm: str, value: Any) -> None:
        self.written[arm] += 1
        self.samples.appendleft((arm, value))


class Tallies:
    """Reads everyone whom a split includes, and keeps a `Tally` for each question and row.

    Values that `on_timeout` supplied do not count as answers.
    """

    def __init__(self, sessions: SessionSet, split: splits.Split) -> None:
        self.variables = variables = ColumnLabels(sessions.codebook).variables
        self.asked = {n: v for n, v in variables.items() if v.asked and n not in sessions.withheld}
        self.found: dict[str, dict[str | None, Tally]] = {
            name: {row: Tally() for row in v.rows} if v.rows else {None: Tally()}
            for name, v in self.asked.items()
        }
        self.arms: set[str] = set()
        self._counted = {
            name for name, v in self.asked.items() if has_trait(v.kind, Trait.OPTION | Trait.NUMBER)
        }
        self._written = self.asked.keys() - self._counted
        self._alike = defaultdict[str, Counter[tuple[str, str]]](Counter)
        """For each arm, how many gave each answer, as its variable and its JSON text."""
        # A value's rows depend on the version under which it was given, and codes are in no table.
        is_plain = not any(
            part.loops or part.codings or len({*part.session.versions}) > 1
            for part in sessions.parts
        )
        names = [
            *filter(None, [split.by]),
            *(f"{n}{_DEFAULTED}" for n, v in self.asked.items() if v.repeated),
        ]
        for person in split.people(sessions, names if is_plain else None):
            arms = split.arms(person)
            if not (is_plain and self._add_plain(person, arms.at(()))):
                self._add_person(
                    Person(person.snapshot, person.player) if is_plain else person, arms
                )
        for arm, counts in self._alike.items():
            for (name, text), count in sessions.throttle.through(counts.items()):
                self._add_text(name, text, arm, count)

    def _add_person(self, person: Person, arms: splits.PlayerArms) -> None:
        for stored, row, value, source in single_answers(person.snapshot, person):
            if source != ValueSource.DEFAULT:
                tally = self._add(stored.name, row, value, arm := arms.at(stored.scope), 1)
                if tally and stored.scope and is_number(value):
                    tally.passes[person.keys(stored.scope)[-1], arm].append(float(value))

    def _add_plain(self, person: Person, arm: str) -> bool:
        """Take the usual survey's answers as texts, so that equal ones are decoded only once.

        Return False, and add nothing, if this person needs `_add_person`.
        """
        player = person.player
        texts = person.snapshot.tx.variables.plain_answers(player.session, player.key)
        has_defaults = any(stored.name.endswith(_DEFAULTED) for stored in person.stored_values)
        if texts is None or has_defaults or not player.human:
            return False
        for name in self._written & texts.keys():
            if self.asked[name].repeated or self.asked[name].rows:
                self._add_text(name, texts.pop(name), arm, 1)
            elif (text := texts.pop(name)) != "null":
                self.arms.add(arm)
                self.found[name][None].add_written(arm, codec.from_text(text, plain=True))
        self._alike[arm].update(texts.items())
        return True

    def _add_text(self, name: str, text: str, arm: str, count: int) -> None:
        value, variable = codec.from_text(text, plain=True), self.variables.get(name)
        if variable and variable.repeated and isinstance(value, Mapping):
            for row, one in value.items():
                self._add(name, key_text(row), one, arm, count)
        else:
            self._add(name, None, value, arm, count)

    def _add(self, name: str, row: str | None, value: Any, arm: str, count: int) -> Tally | None:
        """Count an answer `count` times. Return its tally if it is an option or a number."""
        is_asked = name in self.asked
        rows = self.found.get(name if is_asked else field_of(name))
        if value is None or rows is None or name not in self.variables:
            return None
        # Rows that differ between people, such as one per partner, are taken together.
        tally = rows.get(row) or rows.setdefault(None, Tally())
        if not is_asked:
            self._add_companion(tally, self.variables[name], value, count)
            return None
        self.arms.add(arm)
        if name in self._counted:
            tally.values[arm].append((value, count))
            return tally
        tally.add_written(arm, value)
        return None

    def _add_companion(self, tally: Tally, companion: Variable, value: Any, count: int) -> None:
        """Count an opt-out or an untouched default with the question that it belongs to."""
        if companion.kind == OPT_OUT:
            tally.opt_outs[companion.name, key_text(value)] += count
        elif companion.kind == UNTOUCHED:
            tally.untouched += count * bool(value)


def is_number(value: Any) -> bool:
    return type(value) in (int, float, Decimal) and math.isfinite(value)
