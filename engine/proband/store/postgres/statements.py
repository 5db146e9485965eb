"""Runs the store's SQL statements on PostgreSQL."""

import hashlib
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from typing import Any

import psycopg

from proband.store.postgres.connections import POOL_SIZE, Connections, problem
from proband.store.postgres.pipeline import Statement, exchange
from proband.store.sql import Unavailable

_ROWS_AT_ONCE = 1_000
_MOST_KNOWN = 50
_FIRST_NUMBERS = 6
_DRAW = "SELECT nextval('events_seq_seq') FROM generate_series(1, ?)"
_TEMPORARY_ERRORS = (psycopg.OperationalError, psycopg.InterfaceError, psycopg.InternalError)
"""These mean a lost connection, a full disk, a deadlock, or a server that has become a replica."""
_DISK_ERRORS = (psycopg.errors.DiskFull, psycopg.errors.ReadOnlySqlTransaction)
"""Some hosts make a database read-only when it has used up its space."""


def lock_key(schema: str, name: str) -> int:
    """Return the number of the advisory lock with this name.

    The schema is part of it, because locks are shared by the whole database, and another schema may
    hold another installation of Proband.
    """
    return int.from_bytes(hashlib.blake2b(f"{schema} {name}".encode(), digest_size=7).digest())


@lru_cache(maxsize=1024)
def _translated(statement: str) -> str:
    """Remove the hints for SQLite, and turn each `?` into `$1`, `$2` and so on."""
    numbers = itertools.count(1)
    plain = re.sub(r" INDEXED BY \w+|(?<= )\+(?=[a-z])", "", statement)
    plain = plain.replace("group_concat(", "string_agg(")
    return re.sub(r"\?", lambda _: f"${next(numbers)}", plain)


@lru_cache(maxsize=1024)
def _table_changed_by(statement: str) -> str:
    """Return the table that a statement changes. "" stands for any table."""
    found = re.match(r"(?:INSERT INTO|UPDATE|DELETE FROM) (\w+)", statement)
    return found[1] if found else ""


class _Noted(Exception):
    """Stops a function in `read_ahead` at its first query."""


class PostgresStatements:
    """Implements `Sql` for one PostgreSQL transaction, in as few round trips as it can.

    A statement without a result waits, and is sent with the next one that has a result. A query's
    result is remembered until its table is changed or a lock is taken. An error thus comes later
    than its statement, and every further statement raises it too.
    """

    concurrent = True

    def __init__(self, connections: Connections, schema: str, begin: Sequence[str]) -> None:
        self._connections, self._schema = connections, schema
        self._borrowed = ExitStack()
        self._connection = self._borrowed.enter_context(connections.borrowed())
        self._waiting: list[Statement] = [(statement, ()) for statement in begin]
        self._ahead: dict[Statement, None] = {}
        """Queries that are sent with the next round trip, since they will soon be asked."""
        self._known: dict[Statement, list[Any]] = {}
        self._is_noting = False
        self._round_trips = 0
        self._streams = itertools.count()
        self._numbers: list[int] = []
        """Numbers for new events, drawn since the last lock was taken."""
        self._drawn = 0
        self.failure: Exception | None = None
        self.disk_failed = False
        self.new_events: dict[tuple[str, str, str, str], None] = {}
        """The session, subject, kind and step of each event written, to announce on commit."""

    def send(self, *last: Statement) -> list[Any]:
        """Send all that waits, followed by `last`. Return the rows of the last statement."""
        ahead = [(_translated(text), parameters) for text, parameters in self._ahead]
        statements, self._waiting = [*self._waiting, *ahead, *last], []
        with self._handling_errors():
            results = self._exchange(statements)
        first = len(statements) - len(last) - len(ahead)
        self._known.update(zip(self._ahead, results[first:], strict=False))
        self._ahead = {}
        return results[-1] if results else []

    def _exchange(self, statements: Sequence[Statement]) -> list[list[Any]]:
        """Make one round trip. A first one skips connections that broke in a restart.

        The pool's own check for those would cost every transaction one more round trip.
        """
        self._round_trips += 1
        for _ in range(POOL_SIZE if self._round_trips == 1 else 0):
            try:
                return exchange(self._connection, statements)
            except psycopg.Error:
                if not self._connection.closed:
                    raise
            self._borrowed.close()
            self._connection = self._borrowed.enter_context(self._connections.borrowed())
        return exchange(self._connection, statements)

    @contextmanager
    def _handling_errors(self) -> Iterator[None]:
        if self.failure:
            raise self.failure
        try:
            yield
        except _TEMPORARY_ERRORS as error:
            self.disk_failed = isinstance(error, _DISK_ERRORS)
            self.failure = Unavailable(problem(self._connections.name, error))
            raise self.failure from error
        except Exception as error:
            self.failure = error
            raise

    def script(self, statements: str) -> None:
        """Run a text of several statements at once. They cannot have parameters."""
        self.send()
        self._known.clear()
        with self._handling_errors():
            self._connection.execute(statements.encode(), prepare=False)

    def commit(self, *afterwards: Statement) -> None:
        self._ahead = {}
        if not self._round_trips:  # A first round trip may be repeated, and a commit must not be.
            self.send()
        self.send(("COMMIT", ()), *afterwards)

    def end(self) -> None:
        """Undo whatever has not been committed, and give the connection back."""
        self.failure = Unavailable("This transaction is over.")
        self._borrowed.close()

    def run(self, statement: str, *parameters: Any) -> None:
        if self.failure:
            raise self.failure
        table = _table_changed_by(statement)
        self._known = {query: rows for query, rows in self._known.items() if table not in query[0]}
        self._waiting.append((_translated(statement), parameters))
        if len(self._waiting) >= _ROWS_AT_ONCE:
            self.send()

    def run_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        for row in rows:
            self.run(statement, *row)

    def insert_event(self, statement: str, row: Sequence[Any]) -> int:
        session, _, subject, kind, step = row[:5]
        self.new_events[session, subject, kind, step] = None
        if not self._numbers:
            # Numbers that are left over become gaps, so draw few at first.
            count = min(max(_FIRST_NUMBERS, self._drawn), _ROWS_AT_ONCE)
            self._numbers = sorted((one for (one,) in self.all(_DRAW, count)), reverse=True)
            del self._known[_DRAW, (count,)]
            self._drawn += count
        self.run(statement, *row, seq := self._numbers.pop())
        return seq

    def continue_numbering(self) -> None:
        self.run("SELECT setval(pg_get_serial_sequence('events', 'seq'), max(seq)) FROM events")

    def read_ahead(self, *reads: Callable[[], object], numbers: bool = False) -> None:
        if numbers:
            self._ahead[_DRAW, (_FIRST_NUMBERS,)] = None
        self._is_noting = True
        try:
            for read in reads:
                with suppress(_Noted):
                    read()
        finally:
            self._is_noting = False

    def one(self, statement: str, *parameters: Any) -> Any:
        rows = self._rows((statement, parameters))
        return rows[0] if rows else None

    def all(self, statement: str, *parameters: Any) -> list[Any]:
        return [*self._rows((statement, parameters))]

    def _rows(self, query: Statement) -> list[Any]:
        if self.failure:
            raise self.failure
        if query not in self._known:
            self._ahead[query] = None
            if self._is_noting:
                raise _Noted
            if len(self._known) > _MOST_KNOWN:
                self._known = {}
            self.send()
        return self._known[query]

    def stream(self, statement: str, *parameters: Any) -> Iterator[Any]:
        name = f"rows_{next(self._streams)}"
        declare = f"DECLARE {name} NO SCROLL CURSOR FOR {_translated(statement)}"
        self._waiting.append((declare, parameters))
        while True:
            yield from (rows := self.send((f"FETCH {_ROWS_AT_ONCE} FROM {name}", ())))
            if len(rows) < _ROWS_AT_ONCE:
                return self._waiting.append((f"CLOSE {name}", ()))

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Undo what the block wrote if it raises. If nothing is sent meanwhile, that is free."""
        place, round_trips = len(self._waiting), self._round_trips
        self._waiting.append(("SAVEPOINT attempt", ()))
        try:
            yield
        except BaseException:
            self._known.clear()
            if round_trips == self._round_trips:
                del self._waiting[place:]
            else:
                self._waiting += [("ROLLBACK TO attempt", ()), ("RELEASE attempt", ())]
            raise
        if round_trips == self._round_trips:
            del self._waiting[place]
        else:
            self._waiting.append(("RELEASE attempt", ()))

    def lock(self, name: str, shared: bool = False) -> None:
        """Take a lock before any later statement runs. What was read without it is out of date."""
        self._numbers = []
        key = lock_key(self._schema, name)
        self.run(f"SELECT pg_advisory_xact_lock{'_shared' * shared}(?)", key)
