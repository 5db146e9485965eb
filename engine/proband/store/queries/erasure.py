"""Removes data from the log and the other tables. Nothing else may change a stored event."""

from collections.abc import Collection
from typing import Any

from proband.core.ids import SESSION, group_key, number_of, player_key
from proband.store import schema
from proband.store.codec import dumps
from proband.store.events import Cause, Event, EventKind
from proband.store.log import Log
from proband.store.projection import project
from proband.store.projection.values import file_texts, record_erased_names, text_keys
from proband.store.queries.uploads import field_of_slot
from proband.store.sql import Sql

_VALUE_KEY = "session = ? AND unit = ? AND name = ? AND seq = ?"
_DROP_DRAFTS = (
    "UPDATE chats SET turn = turn + 1, lease = NULL, draft = '', replaced = '' WHERE session = ?"
)
"""Drops what models have written of their next messages, and makes their tasks stale."""


class Erasure:
    """Makes the changes to the tables that `audit.erase` has decided on."""

    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def replace(self, event: Event, payload: dict[str, Any], copy_holders: Collection[str]) -> None:
        """Replace an event's payload, and change the derived tables to what a rebuild would give.

        `copy_holders` are the agents that started with copies of the values of the event's subject.
        """
        sql, new = self._sql, event._replace(payload=payload)
        sql.run("UPDATE events SET payload = ? WHERE seq = ?", dumps(payload), event.seq)
        record_erased_names(sql, new)
        unit = event.session, event.subject
        if event.kind in (EventKind.SET, EventKind.CORRECTED):
            for holder in (event.subject, *copy_holders):
                self._replace_values(event, payload["values"], holder)
            if "compared" in payload:
                keys = [(key, event.seq) for key in text_keys(event)]
                sql.run_many("DELETE FROM replies WHERE key = ? AND seq = ?", keys)
                file_texts(sql, new, event.seq)
        elif event.kind in (EventKind.IDENTIFIED, EventKind.SEATED):
            project(sql, new, event.seq)
        elif event.kind == EventKind.RECORDED:
            delete = f"DELETE FROM records WHERE {_VALUE_KEY}"
            sql.run(delete, *unit, payload["name"], event.seq)
            project(sql, new, event.seq)
        elif event.kind == EventKind.PAID:
            update = "UPDATE points SET reason = ? WHERE session = ? AND unit = ? AND seq = ?"
            sql.run(update, payload["reason"], *unit, event.seq)
        elif event.kind == EventKind.ENDED:
            update = "UPDATE players SET code = ? WHERE session = ? AND number = ?"
            sql.run(update, payload["code"], event.session, number_of(event.subject))
        elif event.kind == EventKind.PROMPTED and "key" in event.payload:
            delete = "DELETE FROM replies WHERE key = ? AND seq = ?"
            sql.run(delete, event.payload["key"], event.seq)

    def _replace_values(self, event: Event, values: dict[str, Any], holder: str) -> None:
        for name, old in event.payload["values"].items():
            stored = event.session, holder, name, event.payload.get("of", event.seq)
            if name not in values:
                self._sql.run(f"DELETE FROM facts WHERE {_VALUE_KEY}", *stored)
            elif values[name] != old:
                update = f"UPDATE facts SET value = ? WHERE {_VALUE_KEY} AND value = ?"
                self._sql.run(update, dumps(values[name]), *stored, dumps(old))

    def forget_person(self, session: str, number: int, label: str | None) -> None:
        """Delete one participant's uploads, drafts, mails and invitation. None is in the log."""
        self._sql.run("DELETE FROM uploads WHERE session = ? AND owner = ?", session, number)
        for table in ("drafts", "mails"):
            self._sql.run(f"DELETE FROM {table} WHERE session = ? AND number = ?", session, number)
        self._sql.run("DELETE FROM invitations WHERE session = ? AND label = ?", session, label)
        select = "SELECT grp FROM members WHERE session = ? AND number = ?"
        groups = [group_key(group) for (group,) in self._sql.all(select, session, number)]
        units = [(session, unit) for unit in (player_key(number), *groups)]
        self._sql.run_many(f"{_DROP_DRAFTS} AND unit = ?", units)

    def forget_personal(self, session: str, fields: Collection[str]) -> None:
        """Delete a session's drafts, mails and invitations, and the uploads to these fields."""
        for table in ("drafts", "mails", "invitations"):
            self._sql.run(f"DELETE FROM {table} WHERE session = ?", session)
        self._sql.run(_DROP_DRAFTS, session)
        files = self._sql.all("SELECT owner, id, slot FROM uploads WHERE session = ?", session)
        self._sql.run_many(
            "DELETE FROM uploads WHERE session = ? AND owner = ? AND id = ?",
            [(session, owner, id) for owner, id, slot in files if field_of_slot(slot) in fields],
        )

    def delete_test_session(self, session: str, now: float) -> None:
        """Delete all of a test session. The database refuses this for any other session."""
        # SQLite would give out the last events' numbers again, and the feed would then miss some.
        Log(self._sql).append(
            Event("", now, SESSION, EventKind.DELETED, "", (), "", Cause.ADMIN, None, False, {})
        )
        self._sql.run("UPDATE sessions SET runner = '' WHERE name = ?", session)
        for name, table in schema.tables().items():
            if "session" in table.columns and name not in ("rooms", "activity"):
                self._sql.run(f"DELETE FROM {name} WHERE session = ?", session)
        self._sql.run("DELETE FROM sessions WHERE name = ?", session)
