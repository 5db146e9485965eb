"""Opens a PostgreSQL database, and runs transactions on its pooled connections."""

import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from proband.core.errors import ProbandError
from proband.store import schema as formats
from proband.store.postgres import schema
from proband.store.postgres.connections import Connections, connect, problem
from proband.store.postgres.feed import NoticeFeed, notice
from proband.store.postgres.pipeline import Connection
from proband.store.postgres.statements import PostgresStatements, lock_key
from proband.store.sql import Unavailable
from proband.store.transaction import Transaction
from proband.store.trial_write import Recovery, try_writing

_PURGE_SECONDS = 30
_DEFAULTS = {
    "application_name": "proband",
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
}
# The timeout ends the transaction of a machine that has died, and so frees its locks.
_WRITE = (
    "BEGIN ISOLATION LEVEL READ COMMITTED",
    "SET LOCAL idle_in_transaction_session_timeout = '60s'",
)
_READ = ("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",)
_OLDER_READERS = (
    "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND pid != pg_backend_pid() "
    "AND backend_type = 'client backend' AND age(backend_xmin) >= age($1::text::xid8::xid)"
)


class PostgresDatabase:
    """Implements `Database` on PostgreSQL, where several transactions can write at once.

    Threads and greenlets may share one instance, but a forked process must open its own. Call
    `close` to stop the pools' threads.
    """

    shared = True

    def __init__(self, url: str, create: bool = True) -> None:
        try:
            given = conninfo_to_dict(url)
        except psycopg.Error:
            raise ProbandError(
                "This is not a valid PostgreSQL address.\nWrite "
                "postgresql://user:password@host/database, with %40 for an @ in the password."
            ) from None
        self.location = url
        self.refuses_writes = False
        self.on_recovery: Recovery | None = None
        defaults = {key: value for key, value in _DEFAULTS.items() if key not in given}
        self._conninfo = make_conninfo(url, **defaults)
        # Keep the password out of the name. One with an unescaped @ or / ends up in these parts.
        host, database = (str(given.get(key, "")).rpartition("@")[2] for key in ("host", "dbname"))
        self.name = f"postgresql://{host}/{database}"
        try:
            self._connect().close()  # Fail at once, before any pool is started.
        except psycopg.Error as error:
            raise Unavailable(problem(self.name, error)) from None
        # Readers have their own pool, so that pages still load while writers wait for a lock.
        self._writers = Connections(self._conninfo, self.name)
        self._readers = Connections(self._conninfo, self.name)
        self._schema = self._channel = ""
        try:
            self._prepare(create)
        except BaseException:
            self._close_pools()
            raise
        self._channel = f"proband_{lock_key(self._schema, '')}"
        self.feed = NoticeFeed(self._connect, self._channel)

    def _prepare(self, create: bool) -> None:
        """Check the encoding and the format, and create or migrate the tables if needed."""
        with self._transaction(_READ, self._readers) as sql:
            self._schema, encoding = sql.one("SELECT current_schema(), getdatabaseencoding()")
            if encoding != "UTF8" or not self._schema:
                fault = f"the encoding {encoding}" if self._schema else "no schema for this user"
                raise ProbandError(
                    f"{self.name} has {fault}.\n"
                    "Create a database with the encoding UTF8, and make this user its owner."
                )
            if schema.format_of(sql, self.name, create) == formats.FORMAT:
                return
        try:
            with self._transaction(_WRITE, self._writers) as sql:
                sql.lock("")  # Another server may be starting too.
                schema.migrate(sql, schema.format_of(sql, self.name, create))
        except psycopg.errors.InsufficientPrivilege as error:
            raise ProbandError(
                f"{problem(self.name, error)}\nMake this user the owner of the database."
            ) from None

    def check(self) -> None:
        if self.refuses_writes:
            try_writing(self._write(exclusive=True), self.on_recovery)
            self.refuses_writes = False

    def free_bytes(self) -> None:
        """Return None, because PostgreSQL does not tell its clients."""

    def write(
        self, priority: bool = False, exclusive: bool = True
    ) -> AbstractContextManager[Transaction]:
        self.check()
        return self._write(exclusive)

    @contextmanager
    def _write(self, exclusive: bool) -> Iterator[Transaction]:
        with self._transaction(_WRITE, self._writers) as sql:
            sql.lock("", shared=not exclusive)
            if exclusive:
                sql.send()  # The caller may rely on this lock for something outside the database.
            yield Transaction(sql)

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with self._transaction(_READ, self._readers) as sql:
            yield Transaction(sql)

    @contextmanager
    def _transaction(
        self, begin: Sequence[str], connections: Connections
    ) -> Iterator[PostgresStatements]:
        sql = PostgresStatements(connections, self._schema, begin)
        try:
            yield sql
            # NOTIFY comes after COMMIT, because inside the transaction it would make all commits
            # queue behind one lock. Both go together, so it is sent even if this process dies.
            notify = ("SELECT pg_notify($1, $2)", (self._channel, notice(sql.new_events)))
            sql.commit(*[notify] * bool(sql.new_events))
        finally:
            if sql.disk_failed and connections is self._writers:
                self.refuses_writes = True
            sql.end()

    def _connect(self) -> Connection:
        return connect(self._conninfo)

    def purge(self) -> None:
        """Rewrite the tables with VACUUM FULL. This cannot clear PostgreSQL's own WAL."""
        give_up = time.monotonic() + _PURGE_SECONDS
        try:
            with self._connect() as connection:
                cursor = psycopg.RawCursor(connection)
                now = cursor.execute("SELECT pg_current_xact_id()::text").fetchone()
                # Wait for older transactions, because VACUUM keeps any row that they can see.
                while cursor.execute(_OLDER_READERS, now).fetchone():
                    if time.monotonic() > give_up:
                        raise Unavailable(f"Another program is still reading {self.name}.")
                    time.sleep(0.02)
                cursor.execute(f"VACUUM (FULL, ANALYZE) {', '.join(formats.tables())}")
        except psycopg.Error as error:
            raise Unavailable(problem(self.name, error)) from error

    def close(self) -> None:
        self.feed.closed = True
        self._close_pools()

    def _close_pools(self) -> None:
        self._writers.close()
        self._readers.close()
