"""Defines how the rest of the store runs SQL, whether on SQLite or on PostgreSQL."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from proband.core.errors import InfrastructureError


class Unavailable(InfrastructureError):
    """The database cannot be read or written just now. No caller may report a change as saved."""


class Sql(Protocol):
    """Runs statements in one open transaction.

    Statements use only the SQL that SQLite and PostgreSQL share, and mark their parameters with
    `?`. They may have two hints for SQLite's query planner, which are removed for PostgreSQL:
    INDEXED BY, and a + before a column. `group_concat` is renamed for PostgreSQL.
    """

    concurrent: bool
    """Whether other transactions may write at the same time. If not, `lock` does nothing."""

    def run(self, statement: str, *parameters: Any) -> None: ...
    def run_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> None: ...
    def insert_event(self, statement: str, row: Sequence[Any]) -> int:
        """Insert an event and return its `seq`, which is the statement's last parameter.

        The database's feed will report it.
        """

    def read_ahead(self, *reads: Callable[[], object], numbers: bool = False) -> None:
        """Say which queries will soon be asked, so that one round trip can fetch them all.

        Each of `reads` is a function that makes one query. With `numbers`, events will be written.
        """

    def continue_numbering(self) -> None:
        """Number new events after the highest `seq`. Call this after copying events in."""

    def one(self, statement: str, *parameters: Any) -> Any:
        """Return the first row, or None."""

    def all(self, statement: str, *parameters: Any) -> list[Any]: ...
    def stream(self, statement: str, *parameters: Any) -> Iterator[Any]:
        """Yield the rows without loading them all into memory."""

    def savepoint(self) -> AbstractContextManager[None]: ...
    def lock(self, name: str, shared: bool = False) -> None:
        """Hold a lock until the transaction ends."""
