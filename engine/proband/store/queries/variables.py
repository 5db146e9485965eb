"""Reads what has been answered, set, recorded and paid."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from decimal import Decimal
from operator import itemgetter
from typing import Any, NamedTuple

from proband.core.position import Scope, encloses, is_later_pass, parse_scope, scope_text
from proband.store.events import ANSWERS, ValueSource
from proband.store.sql import Sql

_NO_LIMIT = 2**62
_INHERITED, _DECISION = str(ValueSource.INHERITED), str(ValueSource.DECISION)
_DEFAULT, _ANSWERS = str(ValueSource.DEFAULT), sorted(map(str, ANSWERS))
_VALUES = "SELECT name, seq, step, scope, home, source, value FROM facts"
_RECORDS = "SELECT unit, name, seq, time, step, scope, owner, row FROM records"


class StoredValue(NamedTuple):
    """Holds one value of one variable, and says where it was set."""

    name: str
    seq: int
    step: str
    scope: Scope
    """The pass in which it was set."""
    home: Scope
    """The pass that it belongs to. For a variable from before a loop, this is shorter."""
    source: str
    text: str
    """The value as JSON text, which `codec.from_text` decodes."""


class Record(NamedTuple):
    """Holds one row that study code added to a table of its own. `text` is the row as JSON."""

    unit: str
    name: str
    seq: int
    time: float
    step: str
    scope: Scope
    owner: int | None
    text: str


class Points(NamedTuple):
    """Holds the points that a player earned from one call of `pay`."""

    seq: int
    scope: Scope
    points: Decimal
    reason: str


class Variables:
    """Reads units' variables, records and points from the derived tables."""

    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def newest(
        self, session: str, unit: str, name: str, home: Scope | None = None, hidden: bool = False
    ) -> Iterator[StoredValue]:
        """Yield a variable's values, newest first.

        Most callers need only one, so the first query fetches one, and each further query more.
        """
        select, parameters = _VALUES, [session, unit, name, hidden]
        if home is not None:
            select += " INDEXED BY facts_by_home"
        select += " WHERE session = ? AND unit = ? AND name = ? AND hidden = ?"
        if home is not None:
            select += " AND home = ?"
            parameters.append(scope_text(home))
        select += " AND seq < ? ORDER BY seq DESC LIMIT ?"
        before, limit = _NO_LIMIT, 1
        while True:
            rows = self._sql.all(select, *parameters, before, limit)
            yield from map(_stored_value, rows)
            if len(rows) < limit:
                return
            before, limit = rows[-1][1], limit * 8

    def of(
        self, session: str, unit: str, names: Collection[str] | None = None
    ) -> list[StoredValue]:
        """Return all or some of a unit's values, oldest first, with those that Back has hidden."""
        select = f"{_VALUES} WHERE session = ? AND unit = ?"
        if names is not None:
            select += f" AND name IN ({', '.join('?' * len(names)) or 'NULL'})"
        rows = self._sql.all(select, session, unit, *(names or ()))
        rows.sort(key=itemgetter(1))
        # An export of 10,000 people makes a million of these, so skip StoredValue's own __new__.
        new = tuple.__new__
        return [
            new(StoredValue, (name, seq, step, parse_scope(scope), parse_scope(home), source, text))
            if scope
            else new(StoredValue, (name, seq, step, (), (), source, text))
            for name, seq, step, scope, home, source, text in rows
        ]

    def unlooped(self, session: str, unit: str) -> dict[str, str] | None:
        """Return each variable's last value as JSON text, as a shortcut for exports.

        Return None if any of the unit's values was set in a loop or inherited.
        """
        select = (
            "SELECT name, CASE WHEN scope = '' AND source != ? THEN value END FROM facts "
            "WHERE session = ? AND unit = ? AND source != ? ORDER BY name, seq"
        )
        rows = self._sql.all(select, _INHERITED, session, unit, _DECISION)
        return None if None in map(itemgetter(1), rows) else dict(rows)

    def series(self, session: str, unit: str, name: str) -> tuple[list[str], list[str]] | None:
        """Return the scopes and the JSON texts of all of a variable's values, oldest first.

        One row holds them all, which takes a tenth of the time of a row for each.
        """
        select = (
            f"SELECT {_joined('scope', 'value')} FROM (SELECT scope, value FROM facts "
            "WHERE session = ? AND unit = ? AND name = ? AND hidden = 0 ORDER BY seq) t"
        )
        scopes, texts = self._sql.one(select, session, unit, name)
        return (scopes.split("\n"), texts.split("\n")) if texts else None

    def plain_answers(self, session: str, unit: str) -> dict[str, str] | None:
        """Return each last answer as JSON text, by name, as a shortcut for the results.

        Return None if any answer is in a loop, or is a default.
        """
        name = "CASE WHEN scope = '' AND source != ? THEN name ELSE '*' END AS name"
        select = (
            f"SELECT {_joined('name', 'value')} FROM (SELECT {name}, value FROM facts "
            f"WHERE session = ? AND unit = ? AND source IN ({', '.join('?' * len(_ANSWERS))}) "
            "ORDER BY facts.name, seq) t"
        )
        names, texts = self._sql.one(select, _DEFAULT, session, unit, *_ANSWERS)
        found = dict(zip(names.split("\n"), texts.split("\n"), strict=True)) if names else {}
        return None if "*" in found else found

    def names(self, session: str, unit: str) -> list[str]:
        select = "SELECT DISTINCT name FROM facts WHERE session = ? AND unit = ?"
        return [name for (name,) in self._sql.all(select, session, unit)]

    def texts_named(self, session: str, names: Collection[str]) -> list[str]:
        """Return every value that anyone has had for these variables, as JSON text."""
        select = "SELECT DISTINCT value FROM facts WHERE session = ? AND name IN "
        marks = f"({', '.join('?' * len(names))})"
        return [text for (text,) in self._sql.all(select + marks, session, *names)] if names else []

    def has_value(self, session: str, name: str) -> bool:
        select = "SELECT 1 FROM facts WHERE session = ? AND name = ? LIMIT 1"
        return self._sql.one(select, session, name) is not None

    def filed_under(self, keys: Sequence[str], latest: int) -> list[int]:
        """Return the `latest` events that have a written answer under each of these keys."""
        one = "SELECT seq FROM (SELECT seq FROM replies WHERE key = ? ORDER BY seq DESC LIMIT ?) t"
        select = f"{' UNION ALL '.join([one] * len(keys))} ORDER BY seq"
        return [seq for (seq,) in self._sql.all(select, *(p for k in keys for p in (k, latest)))]

    def records(self, session: str, unit: str, name: str) -> list[Record]:
        select = f"{_RECORDS} WHERE session = ? AND unit = ? AND name = ? ORDER BY seq"
        return [*map(_record, self._sql.all(select, session, unit, name))]

    def last_records(self, session: str, unit: str, name: str, count: int) -> list[Record]:
        select = f"{_RECORDS} WHERE session = ? AND unit = ? AND name = ? ORDER BY seq DESC LIMIT ?"
        return [*map(_record, reversed(self._sql.all(select, session, unit, name, count)))]

    def all_records(self, session: str, name: str) -> Iterator[Record]:
        select = f"{_RECORDS} WHERE session = ? AND name = ? ORDER BY seq"
        return map(_record, self._sql.stream(select, session, name))

    def record_names(self, session: str) -> list[str]:
        select = "SELECT DISTINCT name FROM records WHERE session = ? ORDER BY name"
        return [name for (name,) in self._sql.all(select, session)]

    def points(self, session: str, unit: str) -> list[Points]:
        select = "SELECT seq, scope, points, reason FROM points WHERE session = ? AND unit = ?"
        return [
            Points(seq, parse_scope(scope), Decimal(points), reason)
            for seq, scope, points, reason in self._sql.all(f"{select} ORDER BY seq", session, unit)
        ]


def values_by_pass(
    passes: Mapping[Scope, int], values: Sequence[StoredValue], or_later: bool = False
) -> list[StoredValue | None]:
    """Return one variable's value at the end of each pass.

    `passes` gives the event at which each pass began, and `values` are oldest first. With
    `or_later`, a variable that was first set after the loop has its final value in every pass.
    """
    by_home: dict[Scope, list[StoredValue]] = {}
    for stored in values:
        by_home.setdefault(stored.home, []).append(stored)
    # What was not set by the end of a pass was not set by the end of an earlier one. So go from the
    # last pass to the first, and skip those values. Otherwise the time would be quadratic.
    found, candidates, later = [], dict[Scope, int](), None
    for scope, began in reversed([*passes.items()]):
        if not (later and is_later_pass(later, scope) and passes[later] >= began):
            candidates = {}
        found.append(_at_end(by_home, candidates, scope, began, or_later))
        later = scope
    return found[::-1]


def _at_end(
    by_home: dict[Scope, list[StoredValue]],
    candidates: dict[Scope, int],
    scope: Scope,
    began: int,
    or_later: bool,
) -> StoredValue | None:
    """Return the value at the end of one pass. `candidates` counts those not yet ruled out."""

    def is_set_by_then(stored: StoredValue) -> bool:
        within = encloses(scope, stored.scope) or is_later_pass(scope, stored.scope)
        return within or (stored.seq < began and not is_later_pass(stored.scope, scope))

    for home in (scope[:depth] for depth in range(len(scope), -1, -1)):
        if values := by_home.get(home):
            count = candidates.get(home, len(values))
            while count and not is_set_by_then(values[count - 1]):
                count -= 1
            candidates[home] = count
            if count or or_later:
                return values[count - 1]  # With none set by then, this is the last.
    return None


def _joined(*columns: str) -> str:
    """Return SQL that joins each column's texts by line breaks, which none of them can hold."""
    return ", ".join(f"group_concat({column}, '\n')" for column in columns)


def _stored_value(row: Any) -> StoredValue:
    name, seq, step, scope, home, source, text = row
    return StoredValue(name, seq, step, parse_scope(scope), parse_scope(home), source, text)


def _record(row: Any) -> Record:
    unit, name, seq, time, step, scope, owner, text = row
    return Record(unit, name, seq, time, step, parse_scope(scope), owner, text)
