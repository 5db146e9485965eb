"""Appends events, and reads them back."""

from collections.abc import Iterator
from typing import Any

from proband.store import schema
from proband.store.codec import dumps, loads
from proband.store.events import Event, Kind
from proband.store.projection import project
from proband.store.sql import Sql
from proband.study.position import parse_scope, scope_text
from proband.study.units import SESSION

_COLUMNS = "session, time, subject, kind, step, scope, version, cause, owner, personal, payload"


class Log:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def append(self, event: Event) -> int:
        """Add an event and bring the derived tables up to date. Gives its sequence number."""
        seq = self._sql.insert(
            f"INSERT INTO events ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            event.session,
            event.time,
            event.subject,
            event.kind,
            event.step,
            scope_text(event.scope),
            event.version,
            event.cause,
            event.owner,
            event.personal,
            dumps(event.payload),
        )
        project(self._sql, event, seq)
        return seq

    def event(self, seq: int) -> Event:
        return _event(self._sql.one(f"SELECT {_COLUMNS}, seq FROM events WHERE seq = ?", seq))

    def events(self, session: str) -> Iterator[Event]:
        # The + keeps SQLite from using the index by subject, after which it would have to sort.
        select = f"SELECT {_COLUMNS}, seq FROM events WHERE +session = ? ORDER BY seq"
        return map(_event, self._sql.stream(select, session))

    def page_of(self, session: str, subject: str, before: int | None, limit: int) -> list[Event]:
        """A unit's latest events before one, newest first."""
        select = (
            f"SELECT {_COLUMNS}, seq FROM events WHERE session = ? AND subject = ? AND seq < ? "
            "ORDER BY seq DESC LIMIT ?"
        )
        return [*map(_event, self._sql.all(select, session, subject, before or 2**62, limit))]

    def of_kinds(self, session: str, subject: str, *kinds: Kind) -> list[Event]:
        """Some of a unit's events, oldest first."""
        select = (
            f"SELECT {_COLUMNS}, seq FROM events WHERE session = ? AND subject = ? "
            f"AND kind IN ({', '.join('?' * len(kinds))}) ORDER BY seq"
        )
        return [*map(_event, self._sql.all(select, session, subject, *kinds))]

    def cached_reply(self, key: str) -> Event | None:
        """The first time that a model answered this very request, in any session."""
        (seq,) = self._sql.one("SELECT min(seq) FROM replies WHERE key = ?", key)
        return self.event(seq) if seq else None

    def last_time(self, session: str) -> float:
        select = "SELECT time FROM events WHERE +session = ? ORDER BY seq DESC LIMIT 1"
        return float(self._sql.one(select, session)[0])

    def pages_seen(self, session: str, subject: str) -> list[str]:
        """Each page that a player has come to, in order."""
        select = "SELECT step FROM events WHERE session = ? AND subject = ? AND kind = ?"
        rows = self._sql.all(f"{select} ORDER BY seq", session, subject, Kind.ARRIVED)
        return [step for (step,) in rows]

    def last_of(self, session: str, subject: str) -> int:
        """The sequence number of a unit's last event."""
        select = "SELECT max(seq) FROM events WHERE session = ? AND subject = ?"
        return int(self._sql.one(select, session, subject)[0] or 0)

    def last(self) -> int:
        return int(self._sql.one("SELECT max(seq) FROM events")[0] or 0)

    def news(self, after: int) -> list[tuple[int, str, str, str, str]]:
        """The number, session, subject, kind and step of each later event."""
        select = "SELECT seq, session, subject, kind, step FROM events WHERE seq > ? ORDER BY seq"
        return self._sql.all(select, after)

    def adoptions(self, session: str) -> list[tuple[int, str]]:
        """From which event on a session ran which version."""
        select = "SELECT seq, version FROM events WHERE session = ? AND subject = ? AND kind = ?"
        return sorted(self._sql.all(select, session, SESSION, Kind.ADOPTED))

    def stamps(self, session: str, subject: str) -> dict[int, tuple[float, str]]:
        """The time and the study version of each of a unit's events."""
        select = "SELECT seq, time, version FROM events WHERE session = ? AND subject = ?"
        return {row[0]: row[1:] for row in self._sql.all(select, session, subject)}

    def rebuild(self, session: str) -> None:
        """Derive a session's tables afresh. This needs no study code."""
        for table in schema.DERIVED:
            self._sql.run(f"DELETE FROM {table} WHERE {_session_column(table)} = ?", session)
        for event in self.events(session):
            project(self._sql, event, event.seq)

    def derived(self, session: str) -> dict[str, set[Any]]:
        """The rows of a session's derived tables, to compare one state with another."""
        return {
            table: set(
                self._sql.all(f"SELECT * FROM {table} WHERE {_session_column(table)} = ?", session)
            )
            for table in schema.DERIVED
        }


def _session_column(table: str) -> str:
    return "name" if table == "sessions" else "session"


def _event(row: Any) -> Event:
    session, time, subject, kind, step, scope, version, cause, owner, personal, payload, seq = row
    return Event(
        session,
        time,
        subject,
        kind,
        step,
        parse_scope(scope),
        version,
        cause,
        owner,
        bool(personal),
        loads(payload or "{}"),
        seq,
    )
