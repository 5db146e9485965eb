"""Stores the record of who did what. Like the log, it can only be added to."""

from enum import StrEnum
from typing import NamedTuple

from proband.store.sql import Sql


class ActivityKind(StrEnum):
    """Sorts what people do, so that the record can be filtered. The values are stored."""

    LOGIN = "login"
    ACCOUNT = "account"
    SESSION = "session"
    ROOM = "room"
    INTERVENTION = "intervention"
    PAYMENT = "payment"
    EXPORT = "export"
    ERASURE = "erasure"
    PUBLICATION = "publication"


class ActivityEntry(NamedTuple):
    """Says who did one thing. It holds no label and no answer, since erasure does not reach it."""

    time: float
    who: str
    via: str
    kind: str
    session: str | None
    what: str


class Activity:
    """Reads and adds to the table `activity`."""

    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def add(self, entry: ActivityEntry) -> None:
        self._sql.run("INSERT INTO activity VALUES (?, ?, ?, ?, ?, ?)", *entry)

    def newest_first(
        self, who: str = "", kind: str = "", session: str = "", offset: int = 0, limit: int = 2**62
    ) -> list[ActivityEntry]:
        """Return the entries that match. An empty filter matches all."""
        given = {c: v for c, v in {"who": who, "kind": kind, "session": session}.items() if v}
        where = " AND ".join(["1 = 1", *(f"{column} = ?" for column in given)])
        select = f"SELECT * FROM activity WHERE {where} ORDER BY time DESC LIMIT ? OFFSET ?"
        return [*map(ActivityEntry._make, self._sql.all(select, *given.values(), limit, offset))]

    def people(self) -> list[str]:
        return [who for (who,) in self._sql.all("SELECT DISTINCT who FROM activity ORDER BY who")]
