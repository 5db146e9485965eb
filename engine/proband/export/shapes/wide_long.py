"""Builds the shapes `wide` and `long`, which hold the participants' values.

`wide` has a row for each participant, with the passes side by side. `long` has a row for each
participant and pass.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

from proband.core import limits
from proband.core.codebook import Variable
from proband.core.names import FIXED_COLUMNS
from proband.core.position import Scope, encloses, loops_of
from proband.export.shapes.columns import Column, known_parts, profile_cells, spread
from proband.export.shapes.payments import payment_due
from proband.export.shapes.spool import Spool
from proband.export.snapshot import Person, Sheet, Snapshot, moment, tidy, value_of
from proband.runtime.sessions.simulation_design import read_design
from proband.store import codec
from proband.store.events import ValueSource
from proband.store.queries.groups import Member
from proband.store.queries.variables import StoredValue, values_by_pass
from proband.study.keys import key_text
from proband.study.steps.conjoint import PROFILES, conjoints_in

Row = dict[Column, Any]

_MOST_EMPTY_PASSES = 1_000
"""A loop over more items than this gets columns only for those that someone saw."""
_END_OF_LOG = 2**62
_PARTICIPANT_DETAILS = ("language", "version", "started", "ended", "step", "code", "payment")
_FIRST = (
    *map(Column, FIXED_COLUMNS),
    *(Column("participant", (name,)) for name in _PARTICIPANT_DETAILS),
)
_TEST = Column("session", ("test",))


class TableBuilder:
    """Holds the spool of rows, and makes the cells that `wide` and `long` have in common."""

    def __init__(self, snapshot: Snapshot, first: list[str]) -> None:
        self.snapshot = snapshot
        self.spool = Spool(snapshot, first)
        # A Conjoint sets its order of attributes once, before its first task.
        orders = {f"{name}__order" for name in conjoints_in(snapshot.codebook)}
        self.variables = [
            replace(v, loops=v.loops[:-1]) if v.name in orders else v
            for v in snapshot.codebook.variables
            if v.name not in snapshot.withheld
        ]
        # Anyone can invent parameters, and Excel and Stata take only so many columns.
        counts = snapshot.tx.state.link_parameters(snapshot.session.name)
        self._params = dict(counts.most_common(limits.URL_PARAM_COLUMNS))
        self._has_signals = snapshot.codebook.has_signals
        self._has_currency = snapshot.codebook.currency is not None
        self.spool.expect(
            Column("participant", (n,))
            for n in _PARTICIPANT_DETAILS[: None if self._has_currency else -1]
        )
        self.spool.expect([_TEST])

    def start_row(self, person: Person) -> Row:
        """Return a new row with the fixed columns and the details of the participant."""
        p = person.player
        about: list[Any] = [
            p.language,
            p.version,
            moment(p.started),
            moment(p.ended),
            p.position.step,
            p.code,
        ]
        if self._has_currency:
            about.append(payment_due(self.snapshot.tx, self.snapshot.codebook, p).payment)
        row: Row = dict(zip(_FIRST, [*person.fixed(), *about], strict=False))
        row |= {Column("params", (n,)): value for n, value in p.params.items() if n in self._params}
        if rare := {name: value for name, value in p.params.items() if name not in self._params}:
            row[Column("participant", ("more_params",))] = rare
        if p.model is not None:
            row[Column("participant", ("model",))] = p.model
            row[Column("participant", ("temperature",))] = p.temperature
        if p.cell is not None and (design := self.snapshot.session.design):
            cell = read_design(design, plain=True).cells[p.cell]
            row |= {Column("settings", (key,)): value for key, value in cell.settings.items()}
            row[Column("participant", ("cell",))] = p.cell + 1
            row[Column("participant", ("simulated",))] = bool(p.simulated)
        if p.seat is not None:
            row[Column("participant", ("seat",))] = p.seat
        if corrected := set(p.corrected.split()) - self.snapshot.withheld:
            row[Column("participant", ("corrected",))] = sorted(corrected)
        if p.erased:
            row[Column("participant", ("erased",))] = True
        if self._has_signals:
            row[Column("participant", ("flags",))] = p.flags.strip() or None
        row[_TEST] = self.snapshot.session.test
        return row

    def units(
        self, person: Person, seats: Sequence[Member]
    ) -> Iterator[tuple[str | None, list[StoredValue]]]:
        """Yield the values of the player, the session and the groups, each with a column prefix.

        The prefix is None for the player's own values.
        """
        yield None, [stored for stored in person.stored_values if not stored.name.endswith("__key")]
        yield "session", self.snapshot.session_values
        # If two of a player's groups have the same variable in one pass, the earlier group's column
        # is prefixed with the id of its Match instead of "group".
        taken: set[tuple[str, Scope]] = set()
        for seat in reversed(seats):
            unit_values = self.snapshot.group_values(seat.group)
            yield (
                "group",
                [stored for stored in unit_values if (stored.name, stored.home) not in taken],
            )
            yield (
                seat.matched.step,
                [stored for stored in unit_values if (stored.name, stored.home) in taken],
            )
            taken |= {(stored.name, stored.home) for stored in unit_values}

    def cells(
        self, prefix: str | None, stored: StoredValue, person: Person, *where: tuple[str, ...]
    ) -> Iterator[tuple[Column, Any]]:
        """Yield the column and the cell for each part of one stored value.

        For `wide`, `where` is the column's passes and then their loops. `long` leaves it out.
        """
        if prefix:
            yield Column(f"{prefix}__{stored.name}", (), *where), value_of(stored)
            return
        variable = self.snapshot.variable(stored)
        if variable and variable.spread == PROFILES:
            for name, part, level in profile_cells(stored.name, value_of(stored)):
                yield Column(name, part, *where), level
            return
        for part, value in spread(variable, value_of(stored), person.player.number):
            yield Column(stored.name, part, *where), value


def wide(snapshot: Snapshot) -> Sheet:
    """Build the shape `wide`, which has one row for each player."""
    builder = TableBuilder(snapshot, [])
    seen: defaultdict[tuple[str, ...], dict[tuple[str, ...], None]] = defaultdict(dict)
    for variable in builder.variables:
        builder.spool.expect(wide_columns(variable, known_passes(snapshot, variable)))
    # This is a fast path. Most of a survey's variables have one column, and need only their last
    # value.
    single = {
        v.name: builder.spool.place(Column(v.name))
        for v in builder.variables
        if not v.loops and snapshot.is_plain(v.name)
    }
    for player in snapshot.throttle.through(snapshot.tx.state.players(snapshot.session.name)):
        is_simple = not (snapshot.loops or snapshot.codebook.waves or snapshot.codings)
        last = snapshot.tx.variables.unlooped(player.session, player.key) if is_simple else None
        person = Person(snapshot, player, last and last.keys() - single.keys())
        single_texts = {name: last[name] for name in last.keys() & single.keys()} if last else {}
        suffixes = pass_suffixes(person)
        for scope, keys in suffixes.items():
            seen[loops_of(scope)][keys] = None
        row = wide_row(builder, person, suffixes)
        values = codec.from_texts(single_texts.values())
        builder.spool.add(row, zip(map(single.__getitem__, single_texts), values, strict=True))
    for variable in builder.variables:
        builder.spool.expect(wide_columns(variable, list(seen[tuple(variable.loops)])))
    present = {column.variable for column in builder.spool.columns}
    for variable in builder.variables:
        if variable.asked and variable.name not in present:
            loops = tuple(variable.loops)
            builder.spool.expect([Column(variable.name, (), ("1",) * len(loops), loops)])
    return builder.spool.sheet()


def pass_suffixes(person: Person) -> dict[Scope, tuple[str, ...]]:
    """Return the suffixes that the columns of each of a player's passes have in `wide`."""
    return {(): (), **{s: tuple(map(str, person.keys(s))) for s in person.passes()}}


def wide_row(
    builder: TableBuilder, person: Person, suffixes: Mapping[Scope, tuple[str, ...]]
) -> Row:
    """Return a player's row of `wide`. `suffixes` comes from `pass_suffixes`."""
    snapshot, row = builder.snapshot, builder.start_row(person)
    one_match = len(snapshot.matches) == 1
    for seat in person.seats:
        where = suffixes.get(seat.matched.scope, ()), loops_of(seat.matched.scope)
        prefix = "" if one_match else f"{seat.matched.step}__"
        if len(where[0]) == len(where[1]) and (prefix or where[0]):
            row[Column(f"{prefix}group", (), *where)] = seat.group
            row[Column(f"{prefix}role", (), *where)] = seat.role
    for unit, unit_values in builder.units(person, person.seats):
        for stored in unit_values:
            # An answer has a column per pass, even if code had set that variable before.
            for scope in {
                stored.home,
                stored.home if stored.source == ValueSource.CODE else stored.scope,
            }:
                if scope not in suffixes:
                    # This is a group's or the session's value, from a pass that this player had
                    # no part in.
                    continue
                keys = suffixes[scope]
                if unit:
                    keys = _shared_keys(snapshot, unit, scope, keys)
                if unit or not _repeats_suffix(stored, keys):
                    row.update(builder.cells(unit, stored, person, keys, loops_of(scope)))
    for paid in (paid for paid in person.points if paid.scope):
        column = Column(
            "payoff", (), tuple(map(str, person.keys(paid.scope))), loops_of(paid.scope)
        )
        row[column] = tidy(row.get(column, 0) + paid.points)
    return row


def long(snapshot: Snapshot) -> Sheet:
    """Build the shape `long`, which has a row for each player and innermost pass.

    A player who has entered no loop gets a single row.
    """
    builder = TableBuilder(snapshot, snapshot.loops)
    builder.spool.expect([Column("payoff", ("total",))])
    for variable in builder.variables:
        builder.spool.expect(Column(variable.name, part) for part in known_parts(variable))
    for person in snapshot.people():
        passes = person.passes()
        outer = {scope[:-1] for scope in passes}
        start = builder.start_row(person) | {
            Column("payoff", ("total",)): tidy(person.player.payoff)
        }
        rows = {scope: dict(start) for scope in passes if scope not in outer} or {(): start}
        # Rows with the same groups are filled together, so that each variable is read once.
        by_seats = defaultdict[tuple[Member, ...], dict[Scope, int]](dict)
        for scope, row in rows.items():
            began = passes.get(scope, _END_OF_LOG)
            seat = person.seat_in(scope, began)
            row[Column("group")], row[Column("role")] = (
                (seat.group, seat.role) if seat else (None, None)
            )
            around = (s for s in person.seats if s is seat or encloses(s.matched.scope, scope))
            by_seats[tuple(s for s in around if seat and s.group <= seat.group)][scope] = began
        for seats, scopes in by_seats.items():
            for unit, unit_values in builder.units(person, seats):
                by_name = defaultdict[str, list[StoredValue]](list)
                for stored in unit_values:
                    by_name[stored.name].append(stored)
                for series in by_name.values():
                    values = values_by_pass(scopes, series, or_later=True)
                    for scope, found in zip(scopes, values, strict=True):
                        if found:
                            rows[scope].update(builder.cells(unit, found, person))
        paid = defaultdict[Scope, Decimal](Decimal)
        for payment in person.points:
            paid[payment.scope] += payment.points
        for scope, row in rows.items():
            for loop, key in person.counters(scope).items():
                item = row.get(Column(loop))
                if item is None or key_text(item) != str(key):
                    row[Column(loop)] = key
                    row |= {} if item is None else {Column(loop, ("item",)): item}
            row[Column("payoff")] = tidy(paid[scope])
            for depth in range(1, len(scope)):
                if scope[:depth] in paid:
                    row[Column("payoff", (scope[depth - 1][0],))] = tidy(paid[scope[:depth]])
            builder.spool.add(row)
    present = {column.variable for column in builder.spool.columns}
    builder.spool.expect(Column(v.name) for v in builder.variables if v.name not in present)
    return builder.spool.sheet()


def _shared_keys(
    snapshot: Snapshot, unit: str, scope: Scope, keys: tuple[str, ...]
) -> tuple[str, ...]:
    """Return the pass keys for the column of a group's or the session's variable.

    If the members go through a loop's items in different orders, a shared pass is not about one
    item. Its number is then used instead of the item's key.
    """
    own = ("player", "group") if unit == "session" else ("player",)
    orders = snapshot.codebook.orders
    return tuple(
        str(n) if orders.get(loop) in own else key
        for (loop, n), key in zip(scope, keys, strict=True)
    )


def known_passes(snapshot: Snapshot, variable: Variable) -> list[tuple[str, ...]]:
    """Return the keys of a variable's passes, or [] if they are unknown or too many."""
    known = [snapshot.codebook.passes.get(loop) or [] for loop in variable.loops]
    return (
        list(itertools.product(*known)) if math.prod(map(len, known)) <= _MOST_EMPTY_PASSES else []
    )


def wide_columns(variable: Variable, passes: list[tuple[str, ...]]) -> Iterator[Column]:
    """Return the `wide` columns that a variable has in these passes, even without answers."""
    is_counter = variable.kind in ("counter", "item")
    parts = [part for part in known_parts(variable) if part or not is_counter]
    return (
        Column(variable.name, part, keys, tuple(variable.loops))
        for part in parts
        for keys in passes
    )


def _repeats_suffix(stored: StoredValue, keys: tuple[str, ...]) -> bool:
    """Return True if this is a loop's own variable, and only repeats its column's suffix."""
    is_counter = stored.scope and stored.name == stored.scope[-1][0]
    return bool(is_counter and key_text(value_of(stored)) == keys[-1])
