"""Runs the store's SQL statements on SQLite."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

from proband.store.sql import Unavailable

_DISK_ERRORS = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY)


class SqliteStatements:
    """Implements `Sql` for one SQLite transaction, and refuses to go on after a database failure.

    SQLite may roll back by itself when the disk is full. If study code caught that error, a later
    statement would otherwise be committed on its own.
    """

    concurrent = False

    def __init__(self, connection: sqlite3.Connection, name: str) -> None:
        self._connection, self._name = connection, name
        self.failure: Unavailable | None = None
        self.disk_failed = False
        """Whether the failure came from a disk that is full, broken or read-only."""

    def stream(self, statement: str, *parameters: Any) -> sqlite3.Cursor:
        if self.failure:
            raise self.failure
        try:
            return self._connection.execute(statement, parameters)
        except sqlite3.DatabaseError as error:
            self.fail(error)

    def fail(self, error: sqlite3.DatabaseError) -> NoReturn:
        """Raise `Unavailable`, unless the error is the statement's own fault."""
        if isinstance(error, sqlite3.IntegrityError | sqlite3.ProgrammingError):
            raise error
        self.disk_failed = getattr(error, "sqlite_errorcode", 0) & 0xFF in _DISK_ERRORS
        self.failure = Unavailable(f"The database {self._name} cannot be used: {error}.")
        raise self.failure from error

    def run(self, statement: str, *parameters: Any) -> None:
        self.stream(statement, *parameters)

    def run_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        if self.failure:
            raise self.failure
        try:
            self._connection.executemany(statement, rows)
        except sqlite3.DatabaseError as error:
            self.fail(error)

    def insert_event(self, statement: str, row: Sequence[Any]) -> int:
        return self.stream(statement, *row, None).lastrowid or 0

    def one(self, statement: str, *parameters: Any) -> Any:
        return self.stream(statement, *parameters).fetchone()

    def all(self, statement: str, *parameters: Any) -> list[Any]:
        return self.stream(statement, *parameters).fetchall()

    def read_ahead(self, *reads: Callable[[], object], numbers: bool = False) -> None:
        """Do nothing, because a query takes no round trip."""

    def continue_numbering(self) -> None:
        """Do nothing, because SQLite always continues from the highest number."""

    def lock(self, name: str, shared: bool = False) -> None:
        """Do nothing, because a writer has already locked the whole file."""

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        self.run("SAVEPOINT attempt")
        try:
            yield
        except BaseException:
            self.run("ROLLBACK TO attempt")
            raise
        finally:
            self.run("RELEASE attempt")

    def end(self) -> None:
        """Undo whatever has not been committed."""
        self.failure = self.failure or Unavailable("This transaction is over.")
        if self._connection.in_transaction:
            with suppress(sqlite3.Error):
                self._connection.rollback()
