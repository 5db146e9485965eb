"""Stores what is going on in chats just now: whose turn it is, a model's draft, and who types.

None of this is in the log. A finished message is a record.
"""

from collections.abc import Iterable
from typing import NamedTuple

from proband.store.sql import Sql

_KEY = "session = ? AND unit = ? AND name = ? AND scope = ?"


class ChatKey(NamedTuple):
    """Names one conversation: that of a player or a group, in one pass."""

    session: str
    unit: str
    name: str
    scope: str


class ChatState(NamedTuple):
    """Says how far a model has got in one conversation."""

    turn: int = 0
    """How many of its turns are over. A task whose turn is over can change nothing."""
    since: float = 0
    """When the conversation began, or the model's last turn ended."""
    latest: int = 0
    """The event number of the last message from a player."""
    heard: int = 0
    """The event number of the last such message on which the model has had its turn."""
    forgotten: int = 0
    """Prompts leave out the messages before this event number, because the context was full."""
    silences: int = 0
    """How often the model has been asked since a player last wrote, because nobody did."""
    drops: int = 0
    """How many of its drafts in a row the talk has overtaken."""
    slow: int = 0
    """1 if people have been told that this turn's reply is slow."""
    lease: str | None = None
    """The lease of the job that has written `draft`."""
    draft: str = ""
    """What has been shown of this turn's reply. Nothing is shown before it is stored here."""
    replaced: str = ""
    """What was shown of this turn's earlier replies, which a stop of the server cut short."""


class ShownDraft(NamedTuple):
    """Holds a text that a model's task wants to show, and the conditions for that."""

    key: ChatKey
    turn: int
    lease: str
    text: str
    latest: int | None
    """If given, the first words are not shown once a player has written a later message."""


class Chats:
    """Reads and writes the tables `chats` and `typing`, as `tx.chats`."""

    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def get(self, key: ChatKey) -> ChatState | None:
        row = self._sql.one(f"SELECT {', '.join(ChatState._fields)} FROM chats WHERE {_KEY}", *key)
        return ChatState(*row) if row else None

    def lock(self, key: ChatKey) -> ChatState | None:
        """Return the state, and keep the draft from growing until this transaction ends."""
        if self._sql.concurrent:
            self._sql.run(f"UPDATE chats SET turn = turn WHERE {_KEY}", *key)
        return self.get(key)

    def put(self, key: ChatKey, state: ChatState) -> None:
        """Store a state. If it was changed from a stored one, `lock` must have returned that."""
        changes = ", ".join(f"{name} = excluded.{name}" for name in ChatState._fields)
        self._sql.run(
            f"INSERT INTO chats VALUES ({', '.join('?' * (len(key) + len(state)))}) "
            f"ON CONFLICT (session, unit, name, scope) DO UPDATE SET {changes}",
            *key,
            *state,
        )

    def show(self, drafts: Iterable[ShownDraft]) -> None:
        """Store each draft whose turn is not over, and whose job still has its lease."""
        self._sql.run_many(
            "UPDATE chats SET replaced = CASE WHEN lease = ? OR draft = '' THEN replaced "
            "ELSE replaced || draft || ? END, lease = ?, draft = ? "
            f"WHERE {_KEY} AND turn = ? AND (draft != '' OR latest <= ?) AND EXISTS "
            "(SELECT 1 FROM jobs WHERE (jobs.session, jobs.unit, jobs.lease) = (?, ?, ?))",
            [
                (d.lease, "\n", d.lease, d.text, *d.key, d.turn, latest, *d.key[:2], d.lease)
                for d in drafts
                for latest in [2**62 if d.latest is None else d.latest]
            ],
        )

    def drafts(self) -> dict[ChatKey, tuple[int, str, str]]:
        """Return the turn, the lease and the text of every draft that is being shown."""
        select = (
            "SELECT session, unit, name, scope, turn, lease, draft FROM chats "
            "INDEXED BY chats_with_draft WHERE lease IS NOT NULL"
        )
        return {ChatKey(*row[:4]): tuple(row[4:]) for row in self._sql.all(select)}

    def note_typing(self, session: str, unit: str, name: str, number: int, until: float) -> None:
        self._sql.run(
            "INSERT INTO typing VALUES (?, ?, ?, ?, ?) ON CONFLICT (session, unit, name, number) "
            "DO UPDATE SET expires = excluded.expires",
            *(session, unit, name, number, until),
        )

    def end_typing(self, session: str, unit: str, name: str, number: int) -> None:
        delete = "DELETE FROM typing WHERE session = ? AND unit = ? AND name = ? AND number = ?"
        self._sql.run(delete, session, unit, name, number)

    def typing(self, now: float) -> list[tuple[str, str, str, int]]:
        """Return the session, the unit, the chat's name and the number of everyone who types."""
        select = "SELECT session, unit, name, number FROM typing WHERE expires > ?"
        return sorted(map(tuple, self._sql.all(select, now)))
