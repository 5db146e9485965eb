"""Opens connections to PostgreSQL, and keeps them in pools."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

import psycopg
from psycopg.types.numeric import IntLoader
from psycopg_pool import ConnectionPool, PoolTimeout

from proband.store.postgres.pipeline import Connection
from proband.store.sql import Unavailable

POOL_SIZE = 5
_TIMEOUT_SECONDS = 20
_OUTAGE_SECONDS = 0.5
# A prepared statement is planned once, perhaps while its table is still empty. Sequential scans are
# turned off so that the plan stays quick when the table grows.
_SET_UP = f"""
    SET client_encoding = 'UTF8'; SET extra_float_digits = 3;
    SET lock_timeout = '{_TIMEOUT_SECONDS}s';
    SET enable_seqscan = off; SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false)
        WHERE current_setting('synchronous_commit') = 'off'
"""

# In an outage, the pool would log several warnings for each request, in its own terms.
# `Connections.borrowed` raises one error with the reason instead.
logging.getLogger("psycopg.pool").setLevel(logging.ERROR)


def problem(name: str, error: psycopg.Error) -> str:
    """Return a message with only the error's first line, because the rest may quote a row."""
    return f"The database {name} cannot be used: {str(error).strip().partition(chr(10))[0]}"


def connect(conninfo: str) -> Connection:
    """Open a connection that belongs to no pool."""
    connection = psycopg.connect(conninfo, autocommit=True)
    _configure(connection)
    return connection


def _configure(connection: Connection) -> None:
    connection.prepare_threshold = None  # After a rollback, psycopg would drop ours too.
    connection.adapters.register_loader("numeric", IntLoader)  # Only sums have that type.
    connection.execute(_SET_UP)


class _PooledConnection(Connection):
    """Reports how each attempt to connect went, because the pool keeps its errors to itself."""

    @classmethod
    def connect(cls, conninfo: str = "", **options: Any) -> Self:
        report: Callable[[psycopg.Error | None], None] = options.pop("report")
        try:
            connection = super().connect(conninfo, **options)
            _configure(connection)
        except psycopg.Error as error:
            report(error)
            raise
        report(None)
        return connection


class Connections:
    """Lends connections from a `psycopg_pool`, and fails quickly while the database is down.

    By default, the pool would make each request wait for its whole timeout in an outage, and would
    pause longer and longer between attempts to reconnect. Here each new request makes it try again.
    """

    def __init__(self, conninfo: str, name: str) -> None:
        self.name = name
        self._problem: str | None = None
        """Why the last attempt to connect failed, if it did."""
        self._pool = ConnectionPool[Connection](
            conninfo,
            connection_class=_PooledConnection,
            kwargs={"autocommit": True, "report": self._note_attempt},
            name=name,
            open=True,
            min_size=0,
            max_size=POOL_SIZE,
            num_workers=1,
            reconnect_timeout=0,
        )

    @contextmanager
    def borrowed(self) -> Iterator[Connection]:
        """Lend a connection. Raise `Unavailable` if none can be opened or becomes free.

        Afterwards, the pool replaces it if it is broken.
        """
        connection = self._take()
        try:
            yield connection
        finally:
            # The pool would roll back too, but treats an open transaction as a mistake.
            with suppress(psycopg.Error):
                connection.rollback()
            self._pool.putconn(connection)

    def _take(self) -> Connection:
        for seconds in (_OUTAGE_SECONDS, _TIMEOUT_SECONDS):
            try:
                return self._pool.getconn(seconds)
            except PoolTimeout:
                if self._problem:
                    raise Unavailable(self._problem) from None
        raise Unavailable(
            f"All connections to {self.name} have been busy for {_TIMEOUT_SECONDS} seconds."
        )

    def close(self) -> None:
        self._pool.close()

    def _note_attempt(self, error: psycopg.Error | None) -> None:
        self._problem = problem(self.name, error) if error else None
