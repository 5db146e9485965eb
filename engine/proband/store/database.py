"""The protocol that every database meets, and the way to open one."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from proband.store.sqlite import SqliteDatabase
from proband.store.transaction import Transaction
from proband.study.errors import ProbandError


class Database(Protocol):
    @property
    def location(self) -> str | None:
        """What another process would open it by. None if it is temporary."""

    def write(self, urgent: bool = False) -> AbstractContextManager[Transaction]:
        """A transaction that is on disk when the block ends, or else raises.

        In a burst, an `urgent` one goes before the others.
        """

    def read(self) -> AbstractContextManager[Transaction]:
        """One snapshot. It blocks no writer."""

    def purge(self) -> None:
        """Leave no trace in the database's files of what has been changed or deleted."""

    def close(self) -> None: ...


def open_database(location: str | None, create: bool = True) -> Database:
    """The database at a path, or a temporary one."""
    if location is not None and "://" in location:
        raise ProbandError("--db takes the path of an SQLite file, not a URL.")
    return SqliteDatabase(None if location is None else Path(location), create)
