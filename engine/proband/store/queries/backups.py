"""Stores how the server's own backups have gone, so that every worker knows."""

from typing import NamedTuple

from proband.store.sql import Sql


class BackupState(NamedTuple):
    """Says when a backup was last begun, and which was the last good one."""

    tried: float = 0
    made: float | None = None
    file: str | None = None
    problem: str | None = None
    """Why the last one failed, if it did."""


class Backups:
    """Reads and writes the one row of the table `backups`."""

    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def state(self) -> BackupState:
        return BackupState(*self._sql.one("SELECT tried, made, file, problem FROM backups") or ())

    def save(self, state: BackupState) -> None:
        self._sql.run("DELETE FROM backups")
        self._sql.run("INSERT INTO backups VALUES (?, ?, ?, ?)", *state)
