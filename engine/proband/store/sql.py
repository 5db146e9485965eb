"""What the rest of the store needs from a database."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from proband.study.errors import Interruption


class Unavailable(Interruption):
    """The database cannot be read or written just now. Nothing of the transaction was saved."""


class Sql(Protocol):
    """One open transaction. Statements mark their parameters with `?`."""

    def run(self, statement: str, *parameters: Any) -> None: ...
    def run_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> None: ...
    def insert(self, statement: str, *parameters: Any) -> int:
        """Insert one row, and give the key that it got."""

    def one(self, statement: str, *parameters: Any) -> Any:
        """The first row, or None."""

    def all(self, statement: str, *parameters: Any) -> list[Any]: ...
    def stream(self, statement: str, *parameters: Any) -> Iterator[Any]: ...
    def savepoint(self) -> AbstractContextManager[None]: ...
