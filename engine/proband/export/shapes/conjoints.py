"""Builds the shape `conjoint:NAME`, which has a row for each participant, task and profile.

A row holds one profile, and then the participant's row of `wide` as it looks from that task: the
task's own answers lose their suffix, and those of the other tasks are left out.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from proband.core.codebook import Variable
from proband.core.errors import ProbandError, did_you_mean
from proband.core.position import Scope, loops_of
from proband.export.shapes import wide_long
from proband.export.shapes.columns import Column
from proband.export.shapes.labels import ColumnLabels
from proband.export.shapes.wide_long import Row, TableBuilder
from proband.export.snapshot import ColumnLabel, Person, Sheet, Snapshot, unique, value_of
from proband.store.events import ValueSource
from proband.store.queries.variables import StoredValue
from proband.study.keys import key_text
from proband.study.steps.conjoint import PROFILES, attributes_of, conjoints_in
from proband.study.steps.conjoint_design import KEY_COLUMNS, column_name

_SENT = (ValueSource.SUBMITTED, ValueSource.AGENT, ValueSource.ADMIN)
"""The sources of an answer that was sent, unlike a draft or a default when the time ran out."""
_OWN = "_"
"""Stands for a variable in the columns that describe the profile. No real one has this name."""
_KEY_LABELS = {
    "task": "Number of the task",
    "profile": "Number of the profile in its task, which is its side in the table",
    "chosen": "1 if the profile was chosen, 0 if not, and empty if the task was not answered",
}


@dataclass(frozen=True)
class ConjointTask:
    """Holds one task of one player."""

    scope: Scope
    profiles: list[dict[str, Any]]
    chosen: list[int] | None
    """Has 1 or 0 for each profile. It is None if the task was not answered."""


def tasks_of(snapshot: Snapshot, person: Person, loop: Variable) -> Iterator[ConjointTask]:
    """Yield the tasks that a player has begun in the `Conjoint` whose variable is `loop`."""
    latest = {(v.name, v.scope): v for v in person.stored_values if v.source != ValueSource.CODE}
    for stored in {v.scope: v for v in person.stored_values if v.name == loop.name}.values():
        declared = snapshot.variable(stored)
        if declared and declared.spread == PROFILES:
            # An edit may have named the choice only after this task.
            choice = declared.details.get("choice") or loop.details.get("choice", "")
            profiles, answer = value_of(stored), latest.get((choice, stored.scope))
            yield ConjointTask(stored.scope, profiles, _chosen(snapshot, answer, len(profiles)))


def _chosen(snapshot: Snapshot, answer: StoredValue | None, profiles: int) -> list[int] | None:
    if answer is None or answer.source not in _SENT or (value := value_of(answer)) is None:
        return None
    picked = key_text(int(value) if isinstance(value, bool) else value)
    chosen = [int(picked == str(number)) for number in range(1, profiles + 1)]
    field = snapshot.variable(answer)
    # A further option, such as "neither", turns down all profiles. Any other value says nothing.
    is_listed = isinstance(value, bool) or bool(field and picked in (field.options or ()))
    return chosen if any(chosen) or is_listed else None


def conjoint(snapshot: Snapshot, name: str) -> Sheet:
    """Build the shape `conjoint:NAME` for the `Conjoint` of that name."""
    known = conjoints_in(snapshot.codebook)
    if name not in known:
        listed = f"It has {', '.join(known)}." if known else "Its study has none."
        raise ProbandError(
            f'The session has no Conjoint "{name}".{did_you_mean(name, known, listed)}'
        )
    return _ConjointTable(snapshot, known[name]).sheet()


class _ConjointTable:
    """Collects the rows of one `Conjoint`, and names their columns."""

    def __init__(self, snapshot: Snapshot, loop: Variable) -> None:
        self._snapshot, self._loop = snapshot, loop
        self._builder = TableBuilder(snapshot, loop.loops[:-1])
        codebook = snapshot.codebook
        self._attributes = {v.name for v in codebook.variables if v.kind == "attribute"}
        sides = [str(n) for n in range(1, int(loop.details["profiles"]) + 1)]
        self._per_profile = {
            v.name
            for v in self._builder.variables
            if v.loops == loop.loops and sorted(v.rows or ()) == sorted(sides) and v.repeated
        }
        """The fields that have a row for each profile, such as a rating."""
        self._own_labels = dict(self._labels())

    def sheet(self) -> Sheet:
        snapshot, spool = self._snapshot, self._builder.spool
        spool.expect(map(_own, self._own_labels))
        spool.expect(map(Column, self._per_profile))
        for variable in self._builder.variables:
            passes = wide_long.known_passes(snapshot, variable)
            for column in wide_long.wide_columns(variable, passes):
                spool.expect(filter(None, [self._in_task(column, tuple(self._loop.loops))]))
        for person in snapshot.people():
            for row in self._rows(person):
                spool.add(row)
        choice = self._loop.details.get("choice")
        warning = f'"chosen" is empty, because "{choice}" is personal. Include the personal fields.'
        return replace(
            self._renamed(spool.sheet()), warnings=[warning] if choice in snapshot.withheld else ()
        )

    def _labels(self) -> Iterator[tuple[str, ColumnLabel]]:
        """Yield the name and the label of each column that describes the profile."""
        codebook, name = self._snapshot.codebook, self._loop.name
        has_choice = any("choice" in v.details for v in codebook.variables if v.name == name)
        for key, text in _KEY_LABELS.items():
            if has_choice or key != "chosen":
                yield key, ColumnLabel(text)
        merged = ColumnLabels(codebook).variables
        attributes = attributes_of(codebook, name)
        for one in attributes:
            yield column_name(one.label), ColumnLabel(one.label, merged[one.name].options, one)
        for one in attributes:
            yield f"{column_name(one.label)}__row", ColumnLabel(f"Row of {one.label} in the table")

    def _rows(self, person: Person) -> Iterator[Row]:
        if not (tasks := list(tasks_of(self._snapshot, person, self._loop))):
            return
        suffixes = wide_long.pass_suffixes(person)
        # Sorting the cells by pass first keeps the work from growing with the square of the tasks.
        by_pass: dict[tuple[tuple[str, ...], tuple[str, ...]], Row] = {}
        for column, value in wide_long.wide_row(self._builder, person, suffixes).items():
            depth = self._shared_depth(column, tuple(self._loop.loops))
            by_pass.setdefault((column.loops[:depth], column.passes[:depth]), {})[column] = value
        for task in tasks:
            loops, keys, shared = loops_of(task.scope), suffixes[task.scope], Row()
            for depth in range(len(loops) + 1):
                for column, value in by_pass.get((loops[:depth], keys[:depth]), {}).items():
                    if own := self._in_task(column, loops):
                        shared[own] = value
            shared |= {Column(loop): key for loop, key in person.counters(task.scope[:-1]).items()}
            for number in range(1, len(task.profiles) + 1):
                yield shared | self._profile_cells(task, number, shared)

    def _profile_cells(self, task: ConjointTask, number: int, shared: Row) -> Row:
        cells: Row = {_own("task"): task.scope[-1][1], _own("profile"): number}
        if task.chosen:
            cells[_own("chosen")] = task.chosen[number - 1]
        for row, (attribute, level) in enumerate(task.profiles[number - 1].items(), 1):
            cells[_own(column_name(attribute))] = level
            cells[_own(f"{column_name(attribute)}__row")] = row
        for name in self._per_profile:
            cells[Column(name)] = shared.get(Column(name, (str(number),)))
        return cells

    @staticmethod
    def _shared_depth(column: Column, loops: tuple[str, ...]) -> int:
        """Return how many of a column's loops, from the outside, are also around the task."""
        pairs = zip(column.loops, loops, strict=False)
        return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))

    def _in_task(self, column: Column, loops: tuple[str, ...]) -> Column | None:
        """Return a column of `wide` without the passes that a row is in. None leaves it out."""
        if column.variable in self._attributes or column.variable == f"{self._loop.name}__order":
            return None
        depth, part = self._shared_depth(column, loops), column.part
        if column.variable == "payoff" and depth == len(column.loops) > 0:
            part = column.loops[-1:]  # The plain column has the points of the whole study.
        elif column.variable in loops and not part:
            part = ("item",)  # The plain column has the key of the outer loop's pass.
        return Column(column.variable, part, column.passes[depth:], column.loops[depth:])

    def _renamed(self, sheet: Sheet) -> Sheet:
        """Put the profile's columns first under their own names, and rename those that clash."""
        prefix = f"{_OWN}__"
        own = {c: c.removeprefix(prefix) for c in sheet.columns if c.startswith(prefix)}
        outer = self._loop.loops[:-1]
        first = ["session", "participant", *outer, *own]
        ordered = [*first, *(column for column in sheet.columns if column not in first)]
        # SPSS ignores the case of names.
        taken = {name.lower() for name in (*own.values(), *KEY_COLUMNS[2:])}
        names = unique(
            own.get(c) or (f"participant__{c}" if c.lower() in taken else c) for c in ordered
        )
        labels: Mapping[str, ColumnLabel] = {
            name: self._own_labels.get(own[c], ColumnLabel())
            if c in own
            else sheet.column_labels[c]
            for name, c in zip(names, ordered, strict=True)
        }
        place = {column: index for index, column in enumerate(sheet.columns)}
        places = [place[column] for column in ordered]
        rows = ([row[index] for index in places] for row in sheet.rows)
        return Sheet(names, rows, labels, currency=sheet.currency)


def _own(name: str) -> Column:
    return Column(_OWN, (name,))
