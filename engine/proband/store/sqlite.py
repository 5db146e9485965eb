"""The store on one SQLite file."""

import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from proband.store import library, schema
from proband.store.blocking import in_thread
from proband.store.filelock import FileLock
from proband.store.inspection import need_usable
from proband.store.queue import WriterQueue
from proband.store.sql import Unavailable
from proband.store.transaction import Transaction
from proband.study.errors import ProbandError

_IDLE_READERS = 8
_PURGE_SECONDS = 30
_EMPTY_WAL = "PRAGMA wal_checkpoint(TRUNCATE)"


class _Sql:
    """A transaction that refuses all further statements once one has failed.

    SQLite may roll back by itself when the disk is full. A later statement would then commit
    on its own, if study code had swallowed the error.
    """

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._failure: Unavailable | None = None

    def _execute(self, statement: str, parameters: Any, many: bool = False) -> sqlite3.Cursor:
        if self._failure:
            raise self._failure
        try:
            if many:
                return self._connection.executemany(statement, parameters)
            return self._connection.execute(statement, parameters)
        except sqlite3.DatabaseError as error:
            if isinstance(error, sqlite3.IntegrityError | sqlite3.ProgrammingError):
                raise
            self._failure = Unavailable(f"The database cannot be used: {error}.")
            raise self._failure from error

    def run(self, statement: str, *parameters: Any) -> None:
        self._execute(statement, parameters)

    def run_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        self._execute(statement, rows, many=True)

    def insert(self, statement: str, *parameters: Any) -> int:
        return self._execute(statement, parameters).lastrowid or 0

    def one(self, statement: str, *parameters: Any) -> Any:
        return self._execute(statement, parameters).fetchone()

    def all(self, statement: str, *parameters: Any) -> list[Any]:
        return self._execute(statement, parameters).fetchall()

    def stream(self, statement: str, *parameters: Any) -> Iterator[Any]:
        return self._execute(statement, parameters)

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        self.run("SAVEPOINT attempt")
        try:
            yield
        except BaseException:
            self.run("ROLLBACK TO attempt")
            raise
        finally:
            self.run("RELEASE attempt")

    @contextmanager
    def transaction(self, begin: str) -> Iterator[Transaction]:
        self.run(begin)
        try:
            yield Transaction(self)
            self.run("COMMIT")
        finally:
            self._failure = Unavailable("This transaction is over.")
            if self._connection.in_transaction:
                with suppress(sqlite3.Error):
                    self._connection.rollback()


class SqliteDatabase:
    """Without a `path`, a temporary one. Threads and greenlets may share one; a fork may not."""

    def __init__(self, path: Path | None, create: bool = True) -> None:
        self.path = path
        self.location = str(path.resolve()) if path else None
        self._queue = WriterQueue()
        self._readers: list[library.Database] = []
        if path:
            need_usable(path, create)
        # One lock around every write, and so every checkpoint. Before 3.51.3, SQLite can corrupt
        # a WAL file when one connection checkpoints while another writes.
        self._file_lock = FileLock(Path(f"{path.resolve()}.lock")) if path else nullcontext()
        try:
            self._writer = self._connect()
            self._prepare()
        except sqlite3.DatabaseError as error:
            raise ProbandError(f"{path} cannot be opened as a database: {error}.") from None

    @contextmanager
    def write(self, urgent: bool = False) -> Iterator[Transaction]:
        sql = _Sql(self._writer.conn)
        with self._queue.turn(urgent), self._file_lock, sql.transaction("BEGIN IMMEDIATE") as tx:
            yield tx

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        if self.path is None:
            with self._queue.turn(), _Sql(self._writer.conn).transaction("BEGIN") as tx:
                yield tx
            return
        try:
            reader = self._readers.pop()
        except IndexError:
            reader = self._reader()
        try:
            with _Sql(reader.conn).transaction("BEGIN") as tx:
                yield tx
        finally:
            if len(self._readers) < _IDLE_READERS:
                self._readers.append(reader)
            else:
                reader.close()

    def purge(self) -> None:
        execute = self._writer.conn.execute
        give_up = time.monotonic() + _PURGE_SECONDS
        try:
            with self._queue.turn(), self._file_lock, self._pragma("temp_store", "FILE"):
                in_thread(lambda: execute("VACUUM"), sqlite3.Error)
            while True:
                with self._queue.turn(), self._file_lock, self._pragma("busy_timeout", "0"):
                    if not in_thread(lambda: execute(_EMPTY_WAL).fetchone()[0], sqlite3.Error):
                        return
                if time.monotonic() > give_up:
                    raise Unavailable(f"Another program is still reading {self.path}.")
                time.sleep(0.02)
        except sqlite3.DatabaseError as error:
            raise Unavailable(f"{self.path} cannot be rewritten: {error}.") from error

    @contextmanager
    def _pragma(self, name: str, value: str) -> Iterator[None]:
        (before,) = self._writer.execute(f"PRAGMA {name}").fetchone()
        self._writer.execute(f"PRAGMA {name} = {value}")
        try:
            yield
        finally:
            self._writer.execute(f"PRAGMA {name} = {before}")

    def close(self) -> None:
        # The last connection to close checkpoints.
        with self._queue.turn(), self._file_lock:
            while self._readers:
                self._readers.pop().close()
            self._writer.close()
        if isinstance(self._file_lock, FileLock):
            self._file_lock.close()

    def _connect(self) -> library.Database:
        connection = sqlite3.connect(
            self.path or "",  # Without a name, it goes to a temporary file once it is large.
            isolation_level=None,
            check_same_thread=False,
            cached_statements=256,
        )
        return library.Database(connection, execute_plugins=False)

    def _reader(self) -> library.Database:
        try:
            reader = self._connect()
            reader.execute("PRAGMA query_only = ON")
        except sqlite3.DatabaseError as error:
            raise Unavailable(f"The database cannot be read: {error}.") from error
        return reader

    def _prepare(self) -> None:
        db = self._writer
        (version,) = db.execute("PRAGMA user_version").fetchone()
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA temp_store = MEMORY")  # Savepoints keep their undo pages there.
        db.execute("PRAGMA fullfsync = ON")  # On macOS, a plain fsync stops at the disk's cache.
        if version < schema.FORMAT:
            with self._file_lock:
                db.execute(f"PRAGMA application_id = {schema.APPLICATION_ID}")
                db.enable_wal()
                schema.migrations.apply(db)
