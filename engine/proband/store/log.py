"""Appends events, and reads them back."""

from collections.abc import Iterator
from typing import Any

from proband.core.ids import SESSION, number_of
from proband.core.position import parse_scope, scope_text
from proband.store.codec import dumps, loads
from proband.store.events import Event, EventKind
from proband.store.feed import Notification
from proband.store.projection import project
from proband.store.sql import Sql

_COLUMNS = (
    "session, time, subject, kind, step, scope, version, cause, owner, personal, payload, run, call"
)
_EVENTS = f"SELECT {_COLUMNS}, seq FROM events"
_APPEND = f"INSERT INTO events ({_COLUMNS}, seq) VALUES ({'?, ' * 13}?)"


class Log:
    """Writes and reads the table `events`, as `tx.log`."""

    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def append(self, event: Event) -> int:
        """Add an event, update the derived tables, and return the event's sequence number.

        An event that was copied from another log keeps the number that it has.
        """
        row = (
            event.session, event.time, event.subject, event.kind, event.step,
            scope_text(event.scope), event.version, event.cause, event.owner, int(event.personal),
            dumps(event.payload), event.run, event.call and dumps(event.call),
        )  # fmt: skip
        if seq := event.seq:
            self._sql.run(_APPEND, *row, seq)
        else:
            seq = self._sql.insert_event(_APPEND, row)
        project(self._sql, event, seq)
        return seq

    def event(self, seq: int) -> Event:
        return _event(self._sql.one(f"{_EVENTS} WHERE seq = ?", seq))

    def events(self, session: str, after: int = 0) -> Iterator[Event]:
        # The + keeps SQLite from using the index by subject, after which it would have to sort.
        select = f"{_EVENTS} WHERE +session = ? AND seq > ? ORDER BY seq"
        return map(_event, self._sql.stream(select, session, after))

    def by_runs(self, session: str) -> Iterator[Event]:
        """Yield the events in order, but keep those of each run of study code together.

        With several writers, other events can lie between those of one run.
        """
        select = f"{_EVENTS} WHERE +session = ? ORDER BY coalesce(run, seq), seq"
        return map(_event, self._sql.stream(select, session))

    def page_of(self, session: str, subject: str, before: int | None, limit: int) -> list[Event]:
        """Return a unit's latest events before the number `before`, newest first."""
        select = (
            f"{_EVENTS} WHERE session = ? AND subject = ? AND seq < ? ORDER BY seq DESC LIMIT ?"
        )
        return [*map(_event, self._sql.all(select, session, subject, before or 2**62, limit))]

    def of_kinds(
        self, session: str, subject: str, *kinds: EventKind, after: int = 0
    ) -> list[Event]:
        """Return a unit's events of these kinds after the number `after`, oldest first."""
        select = (
            f"{_EVENTS} WHERE session = ? AND subject = ? AND seq > ? "
            f"AND kind IN ({', '.join('?' * len(kinds))}) ORDER BY seq"
        )
        return [*map(_event, self._sql.all(select, session, subject, after, *kinds))]

    def newest_first(self, session: str, subject: str, kind: EventKind) -> Iterator[Event]:
        """Yield a unit's events of one kind, newest first. Most callers need only the first."""
        select = (
            f"{_EVENTS} WHERE session = ? AND subject = ? AND kind = ? AND seq < ? "
            "ORDER BY seq DESC LIMIT ?"
        )
        before, limit = 2**62, 1
        while rows := self._sql.all(select, session, subject, kind, before, limit):
            events = [*map(_event, rows)]
            yield from events
            before, limit = events[-1].seq, limit * 8

    def cached_reply(self, key: str) -> Event | None:
        """Return the first event, of any session, in which a model answered the same request."""
        (seq,) = self._sql.one("SELECT min(seq) FROM replies WHERE key = ?", key)
        return self.event(seq) if seq else None

    def last_time(self, session: str) -> float:
        select = "SELECT time FROM events WHERE +session = ? ORDER BY seq DESC LIMIT 1"
        return float(self._sql.one(select, session)[0])

    def pages_seen(self, session: str, subject: str) -> list[str]:
        """Return the step of each page that a player has arrived at, in order."""
        select = "SELECT step FROM events WHERE session = ? AND subject = ? AND kind = ?"
        rows = self._sql.all(f"{select} ORDER BY seq", session, subject, EventKind.ARRIVED)
        return [step for (step,) in rows]

    def last_of(self, session: str, subject: str) -> int:
        """Return the sequence number of a unit's last event, or 0 if it has none."""
        select = "SELECT max(seq) FROM events WHERE session = ? AND subject = ?"
        return int(self._sql.one(select, session, subject)[0] or 0)

    def last_of_members(self, session: str, group: int) -> dict[str, int]:
        """Return `last_of` for each member whom a group still counts on, by their key."""
        select = (
            "SELECT 'p' || number, (SELECT max(seq) FROM events WHERE subject = 'p' || number "
            "AND events.session = members.session) FROM members "
            "WHERE session = ? AND grp = ? AND replaced = 0 AND out_step IS NULL ORDER BY number"
        )
        return dict(self._sql.all(select, session, group))

    def snapshot(self) -> object:
        """Return a value that is the same for all read transactions that see the same log."""
        if self._sql.concurrent:
            return self._sql.one("SELECT pg_current_snapshot()::text")[0]
        return self.last()

    def last(self) -> int:
        return int(self._sql.one("SELECT max(seq) FROM events")[0] or 0)

    def notifications(self, after: int) -> list[Notification]:
        select = "SELECT seq, session, subject, kind, step FROM events WHERE seq > ? ORDER BY seq"
        return [*map(Notification._make, self._sql.all(select, after))]

    def adoptions(self, session: str) -> list[tuple[int, str]]:
        """Return each version that the session has run, after the `seq` at which it began to."""
        select = "SELECT seq, version FROM events WHERE session = ? AND subject = ? AND kind = ?"
        return sorted(self._sql.all(select, session, SESSION, EventKind.ADOPTED))

    def stamps(self, session: str, subject: str) -> dict[int, tuple[float, str]]:
        """Return the time and the study version of each of a unit's events, by `seq`."""
        select = "SELECT seq, time, version FROM events WHERE session = ? AND subject = ?"
        return {
            seq: (time, version) for seq, time, version in self._sql.all(select, session, subject)
        }

    def answerers(self, session: str) -> dict[str, list[int]]:
        """Return, for each version of the study, the players who left a page under it."""
        select = "SELECT DISTINCT version, subject FROM events WHERE +session = ? AND kind = ?"
        found: dict[str, list[int]] = {}
        for version, subject in self._sql.stream(select, session, EventKind.LEFT):
            found.setdefault(version, []).append(number_of(subject))
        return {version: sorted(numbers) for version, numbers in found.items()}

    def derive(self, event: Event) -> None:
        """Apply another log's event to the derived tables only. This needs no study code."""
        project(self._sql, event, event.seq)

    def derived(self, session: str, table: str) -> Iterator[Any]:
        """Yield a session's rows in one derived table, to compare them with a rebuilt table."""
        column = "name" if table == "sessions" else "session"
        return self._sql.stream(f"SELECT * FROM {table} WHERE {column} = ?", session)


def _event(row: Any) -> Event:
    (
        session, time, subject, kind, step, scope, version, cause, owner, personal, payload, run,
        call, seq,
    ) = row  # fmt: skip
    return Event(
        session, time, subject, kind, step, parse_scope(scope), version, cause, owner,
        bool(personal), loads(payload), seq, run, call and loads(call),
    )  # fmt: skip
