"""Collects rows whose columns are not all known in advance, and puts the columns in order."""

import pickle
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import IO, Any

from proband.core.names import FIXED_COLUMNS
from proband.core.signals import with_all_signals
from proband.export.shapes.columns import Column, ColumnSuffix
from proband.export.shapes.labels import ColumnLabels
from proband.export.snapshot import Sheet, Snapshot, unique

_BOOKKEEPING = ("order", "wrong", "tried", "seconds", "timed_out", "signal", "device")
_MOST_BYTES_IN_MEMORY = 8_000_000


class Spool:
    """Keeps rows in a temporary file until the last is added and all columns are known.

    `first` names the columns that come directly after FIXED_COLUMNS.
    """

    def __init__(self, snapshot: Snapshot, first: Iterable[str]) -> None:
        self._snapshot = snapshot
        # A session that an earlier release began may have signals that its codebook lacks.
        self._codebook = with_all_signals(snapshot.codebook)
        self._first = [*FIXED_COLUMNS, *first]
        self._index: dict[Column, int] = {}
        self._file: IO[bytes] = tempfile.SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY)  # noqa: SIM115
        self._count = 0
        self.expect(Column(name) for name in self._first)

    @property
    def columns(self) -> Iterable[Column]:
        return self._index

    def expect(self, columns: Iterable[Column]) -> None:
        """Include these columns in the table even if no row has a value for them."""
        for column in columns:
            self._index.setdefault(column, len(self._index))

    def place(self, column: Column) -> int:
        """Return a column's index for use with `add`, and register the column if it is new."""
        return self._index.setdefault(column, len(self._index))

    def add(self, row: Mapping[Column, Any], placed: Iterable[tuple[int, Any]] = ()) -> None:
        """Add a row. `placed` holds further cells as (index from `place`, value)."""
        index = self._index
        cells = {index.setdefault(column, len(index)): value for column, value in row.items()}
        cells.update(placed)
        # Pickle is safe here: only this process writes and reads the file, and no stored data are
        # ever unpickled.
        pickle.dump(cells, self._file)
        self._count += 1

    def sheet(self) -> Sheet:
        """Return the finished table, whose rows can be read once."""
        ordered = self._ordered()
        places = [self._index[column] for column in ordered]
        # A variable that is set in two loops has two first passes, so its column names include the
        # loop's name.
        loops = Counter(name for name, _ in {(c.variable, c.loops) for c in ordered if c.loops})
        names = unique(column.name(loops[column.variable] > 1) for column in ordered)
        label_of = ColumnLabels(self._codebook).of
        labels = {
            name: replace(label_of(column), column=column)
            for name, column in zip(names, ordered, strict=True)
        }
        return Sheet(names, self._rows(places), labels, currency=self._codebook.currency)

    def _rows(self, places: list[int]) -> Iterator[list[Any]]:
        with self._file:
            self._file.seek(0)
            for _ in self._snapshot.throttle.through(range(self._count)):
                yield list(map(pickle.load(self._file).get, places))

    def _ordered(self) -> list[Column]:
        """Return the columns in the order in which they are exported.

        The fixed columns come first, then the declared variables in the study's order, then what
        code has set, then bookkeeping such as timings, and last the details of the participant and
        the session.
        """
        declared: dict[str, tuple[int, int]] = {}
        for place, variable in enumerate(self._codebook.variables):
            declared.setdefault(variable.name, (3 if variable.kind in _BOOKKEEPING else 1, place))
        parts: dict[tuple[str, ColumnSuffix], int] = {}
        for column in self._index:
            parts.setdefault(column[:2], len(parts))
        listed = {
            key: place
            for keys in self._codebook.passes.values()
            for place, key in enumerate(keys or ())
        }

        def order(column: Column) -> tuple[Any, ...]:
            if column.variable in self._first and not (column.part or column.passes):
                return ((0, self._first.index(column.variable)),)
            about = column.variable in ("participant", "params", "session", "settings")
            rank = declared.get(column.variable, (4 if about else 2, 0))
            passes = [
                (0, int(key), "") if key.isdecimal() else (1, listed.get(key, len(listed)), key)
                for key in column.passes
            ]
            return rank, column.variable, parts[column[:2]], column.loops, passes

        return sorted(self._index, key=order)
