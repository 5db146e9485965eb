"""Lets study code read a player's data while no transaction is open.

A `Call`'s function needs this because it may be slow, and the `Sandbox` uses it for tests.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from random import Random
from typing import Any, cast

from proband.core.position import Position
from proband.runtime.transactions import SessionHost
from proband.runtime.variables.access import StudyData
from proband.study.units import Player, PlayerSource, VariableSource


def detached_player(
    host: SessionHost, session: str, number: int, at: Position | None = None
) -> Player:
    """Return a read-only `Player`, seen from `at`, or else from wherever they are at each read."""
    return Player(DetachedData(host, session, number, at), number)


class DetachedData:
    """Implements `DataSource` by opening a short read transaction for each thing that is read."""

    def __init__(self, host: SessionHost, session: str, number: int, at: Position | None) -> None:
        self._host, self._session, self._number, self._at = host, session, number, at
        self._randoms: dict[str, Random] = {}
        self._authors: list[tuple[int, str]] = []
        self.variables = cast(VariableSource, _Forwarder(self._open, lambda data: data.variables))
        self.players = cast(PlayerSource, _Forwarder(self._open, lambda data: data.players))

    @property
    def settings(self) -> Mapping[str, Any]:
        with self._open() as data:
            return data.settings

    @property
    def now(self) -> float:
        with self._open() as data:
            return data.now

    def random(self, unit: str) -> Random:
        with self._open() as data:
            return self._randoms.setdefault(unit, data.random(unit))

    def table(self, shape: str) -> list[dict[str, Any]]:
        with self._open() as data:
            return data.table(shape)

    def label_of(self, name: str, value: Any) -> str:
        with self._open() as data:
            return data.label_of(name, value)

    def author_of(self, number: int, name: str) -> int | None:
        with self._open() as data:
            author = data.author_of(number, name)
        self._authors.append((number, name))
        return author

    def pay_author(self, number: int, name: str, points: object, reason: str) -> None:
        with self._open() as data:
            data.pay_author(number, name, points, reason)

    @contextmanager
    def _open(self) -> Iterator[StudyData]:
        with self._host.db.read() as tx:
            ctx = self._host.context(tx, self._session)
            data = StudyData(ctx, self._number, self._at or ctx.player(self._number).position)
            for claim in self._authors:
                data.author_of(*claim)
            yield data


@dataclass(frozen=True)
class _Forwarder:
    """Passes each method call on to one part of a freshly opened `StudyData`."""

    open_data: Callable[[], AbstractContextManager[StudyData]]
    part_of: Callable[[StudyData], object]

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            with self.open_data() as data:
                return getattr(self.part_of(data), name)(*arguments)

        return call
