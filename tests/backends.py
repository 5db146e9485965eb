"""Where a test's databases are: in SQLite files, or in schemas of a PostgreSQL."""

import os

import pytest

from cluster import VARIABLE
from proband.store import schema

URL = os.environ.get(VARIABLE)
needs_postgres = pytest.mark.skipif(not URL, reason=f"needs PostgreSQL, and {VARIABLE} is not set")


class Files:
    name = "sqlite"

    def location(self, folder):
        return str(folder / "test.db")


class Schemas:
    """They are emptied and used again, since making the tables takes longer than most tests."""

    name = "postgres"

    def __init__(self):
        import psycopg

        self.connection = psycopg.connect(URL, autocommit=True)
        self.connection.execute("SET session_replication_role = replica")  # No triggers.
        self._made = set()

    def location(self, folder=None, which="site"):
        name = f"test_{os.getpid()}_{which}"
        self.connection.execute(f"CREATE SCHEMA IF NOT EXISTS {name}; SET search_path = {name}")
        if self.connection.execute("SELECT to_regclass('events')").fetchone()[0]:
            emptying = "".join(f"DELETE FROM {table};" for table in schema.tables())
            self.connection.execute(f"{emptying} ALTER TABLE events ALTER seq RESTART")
        self._made.add(name)
        return f"{URL}{'&' if '?' in URL else '?'}options=-csearch_path%3D{name}"

    def close(self):
        for name in self._made:
            self.connection.execute(f"DROP SCHEMA {name} CASCADE")
        self.connection.close()


current = Files()
