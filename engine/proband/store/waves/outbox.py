"""Stores which mails are to be sent, and what became of each.

A mail is keyed by its person, wave and reminder, so it cannot be there twice. It has no address and
no text: those are worked out when it is sent. The outbox is not in the log.
"""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from proband.core.position import Position, parse_scope, scope_text
from proband.store.queries.state import SessionState, run_by
from proband.store.sql import Sql

_MAILS = "SELECT session, number, step, scope, reminder, state, due, tries, tried, note FROM mails"
_WAVE = "session = ? AND number = ? AND step = ? AND scope = ?"


class MailState(StrEnum):
    """Says what has become of a mail. The values are stored."""

    DUE = "due"
    """It is still to be sent, at its time."""
    SENDING = "sending"
    """It may have gone out. It keeps this state if the server or the connection fails just then."""
    SENT = "sent"
    SHOWN = "shown"
    """It belongs to a test session, so its text is kept in place of sending it."""
    FAILED = "failed"
    """It was refused for good, or could not be sent while it made sense."""
    DROPPED = "dropped"
    """It was not needed, or the person has no address or wants no mails."""


class OutboxEntry(NamedTuple):
    """Describes one invitation, whose `reminder` is 0, or one reminder."""

    session: str
    number: int
    at: Position
    reminder: int
    state: MailState
    due: float
    tries: int
    tried: float | None
    note: str | None
    """What went wrong at the last try, or the text of a mail that is shown."""


class Outbox:
    """Adds mails, finds those that are due, and notes what became of them."""

    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def add(self, session: SessionState, number: int, at: Position, dues: dict[int, float]) -> None:
        """Add a wave's mails. `dues` has the time of each by its `reminder`."""
        wave = session.name, number, at.step, scope_text(at.scope)
        self._sql.run_many(
            "INSERT INTO mails (session, number, step, scope, reminder, test, state, due) "
            "VALUES (?, ?, ?, ?, ?, ?, 'due', ?) ON CONFLICT DO NOTHING",
            [(*wave, reminder, int(session.test), due) for reminder, due in dues.items()],
        )

    def next(self, studies: Sequence[str], test: bool, until: float) -> OutboxEntry | None:
        """Return the mail that is due first, of either the test sessions or the real ones."""
        select = (
            f"{_MAILS} INDEXED BY mails_by_due WHERE state = 'due' AND test = ? AND due <= ? "
            f"AND {run_by(studies)} ORDER BY due LIMIT 1"
        )
        row = self._sql.one(select, int(test), until, *studies)
        return _entry(row) if row else None

    def of_wave(self, session: str, number: int, at: Position) -> list[OutboxEntry]:
        """Return the mails of one person's wave, the invitation first."""
        select = f"{_MAILS} WHERE {_WAVE} ORDER BY reminder"
        rows = self._sql.all(select, session, number, at.step, scope_text(at.scope))
        return [*map(_entry, rows)]

    def of_person(self, session: str, number: int) -> list[OutboxEntry]:
        select = f"{_MAILS} WHERE session = ? AND number = ? ORDER BY due"
        return [*map(_entry, self._sql.all(select, session, number))]

    def save(self, mail: OutboxEntry) -> None:
        """Store a mail's state, time, tries and note."""
        self._sql.run(
            f"UPDATE mails SET state = ?, due = ?, tries = ?, tried = ?, note = ? WHERE {_WAVE} "
            "AND reminder = ?",
            *(mail.state, mail.due, mail.tries, mail.tried, mail.note, mail.session, mail.number),
            *(mail.at.step, scope_text(mail.at.scope), mail.reminder),
        )

    def cancel(self, session: str, number: int) -> None:
        """Delete a person's mails that have not been tried yet."""
        delete = "DELETE FROM mails WHERE session = ? AND number = ? AND state = ? AND tries = 0"
        self._sql.run(delete, session, number, MailState.DUE)

    def counts(self, session: str, now: float) -> dict[str, int]:
        """Count a session's mails by state, without those whose time has not come yet."""
        select = (
            "SELECT state, count(*) FROM mails WHERE session = ? AND (due <= ? OR tries > 0) "
            "GROUP BY state"
        )
        return dict(self._sql.all(select, session, now))

    def latest(self, session: str, state: MailState, limit: int) -> list[OutboxEntry]:
        """Return the mails in this state that were tried last."""
        select = (
            f"{_MAILS} WHERE session = ? AND tried IS NOT NULL AND +state = ? "
            "ORDER BY tried DESC, number LIMIT ?"
        )
        return [*map(_entry, self._sql.all(select, session, state, limit))]


def _entry(row: Any) -> OutboxEntry:
    session, number, step, scope, reminder, state, *rest = row
    at = Position(step, parse_scope(scope))
    return OutboxEntry(session, number, at, reminder, MailState(state), *rest)
