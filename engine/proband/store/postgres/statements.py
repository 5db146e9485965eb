"""Runs the store's SQL statements on PostgreSQL."""

import hashlib
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import psycopg

from proband.store.sql import Unavailable

Connection = psycopg.Connection[Any]

_ROWS_AT_ONCE = 1_000
_TEMPORARY_ERRORS = (psycopg.OperationalError, psycopg.InterfaceError, psycopg.InternalError)
"""These mean a lost connection, a full disk, a deadlock, or a server that has become a replica."""
_DISK_ERRORS = (psycopg.errors.DiskFull, psycopg.errors.ReadOnlySqlTransaction)
"""Some hosts make a database read-only when it has used up its space."""


def problem(name: str, error: psycopg.Error) -> str:
    """Return a message with only the error's first line, because the rest may quote a row."""
    return f"The database {name} cannot be used: {str(error).strip().partition(chr(10))[0]}"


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


def _adapted(parameters: Sequence[Any]) -> list[Any]:
    """Turn booleans into numbers, and replace zero bytes, which PostgreSQL's text cannot hold."""
    return [
        int(one) if type(one) is bool else one.replace("\0", "\ufffd") if type(one) is str else one
        for one in parameters
    ]


class PostgresStatements:
    """Implements `Sql` for one PostgreSQL transaction.

    After a temporary error, such as a lost connection, every further statement raises
    `Unavailable`.
    """

    concurrent = True

    def __init__(self, connection: Connection, name: str, schema: str) -> None:
        self._cursor = psycopg.RawCursor(connection)
        self._name, self._schema = name, schema
        self._streams = itertools.count()
        self.failure: Unavailable | None = None
        self.disk_failed = False
        self.new_events: dict[tuple[str, str, str, str], None] = {}
        """The session, subject, kind and step of each event written, to announce on commit."""

    @contextmanager
    def _handling_errors(self) -> Iterator[None]:
        if self.failure:
            raise self.failure
        try:
            yield
        except _TEMPORARY_ERRORS as error:
            self.disk_failed = isinstance(error, _DISK_ERRORS)
            self.failure = Unavailable(problem(self._name, error))
            raise self.failure from error

    def script(self, statements: str) -> None:
        """Run several statements in one round trip. They cannot have parameters."""
        with self._handling_errors():
            self._cursor.execute(statements, prepare=False)

    def run(self, statement: str, *parameters: Any) -> None:
        with self._handling_errors():
            self._cursor.execute(_translated(statement), _adapted(parameters))

    def run_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        remaining = map(_adapted, rows)
        while some := list(itertools.islice(remaining, _ROWS_AT_ONCE)):
            with self._handling_errors():
                self._cursor.executemany(_translated(statement), some)

    def insert_event(self, statement: str, row: Sequence[Any]) -> int:
        session, _, subject, kind, step = row[:5]
        self.new_events[session, subject, kind, step] = None
        return int(self.one(f"{statement} RETURNING seq", *row)[0])

    def continue_numbering(self) -> None:
        self.run("SELECT setval(pg_get_serial_sequence('events', 'seq'), max(seq)) FROM events")

    def one(self, statement: str, *parameters: Any) -> Any:
        self.run(statement, *parameters)
        return self._cursor.fetchone()

    def all(self, statement: str, *parameters: Any) -> list[Any]:
        self.run(statement, *parameters)
        return self._cursor.fetchall()

    def stream(self, statement: str, *parameters: Any) -> Iterator[Any]:
        name = f"rows_{next(self._streams)}"
        with self._handling_errors():
            declare = f"DECLARE {name} NO SCROLL CURSOR FOR {_translated(statement)}"
            self._cursor.execute(declare, _adapted(parameters), prepare=False)
        while True:
            self.script(f"FETCH {_ROWS_AT_ONCE} FROM {name}")
            yield from (rows := self._cursor.fetchall())
            if len(rows) < _ROWS_AT_ONCE:
                return self.script(f"CLOSE {name}")

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        self.script("SAVEPOINT attempt")
        try:
            yield
        except BaseException:
            self.script("ROLLBACK TO attempt; RELEASE attempt")
            raise
        self.script("RELEASE attempt")

    def lock(self, name: str, shared: bool = False) -> None:
        self.run(
            f"SELECT pg_advisory_xact_lock{'_shared' * shared}(?)", lock_key(self._schema, name)
        )
