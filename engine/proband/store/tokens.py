"""The secrets in participants' links. They stay out of the log, and so out of every export."""

import secrets

from proband.store.sql import Sql


class Tokens:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def issue(self, session: str, number: int, start_key: str | None) -> str:
        token = secrets.token_hex(16)
        self._sql.run("INSERT INTO tokens VALUES (?, ?, ?, ?)", token, session, number, start_key)
        return token

    def holder(self, token: str) -> tuple[str, int] | None:
        """The session and the number of whoever has this token."""
        row = self._sql.one("SELECT session, number FROM tokens WHERE token = ?", token)
        return (row[0], row[1]) if row else None

    def of(self, session: str, number: int) -> str:
        select = "SELECT token FROM tokens WHERE session = ? AND number = ?"
        return str(self._sql.one(select, session, number)[0])

    def started_with(self, session: str, start_key: str) -> str | None:
        select = "SELECT token FROM tokens WHERE session = ? AND start_key = ?"
        row = self._sql.one(select, session, start_key)
        return row[0] if row else None
