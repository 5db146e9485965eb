"""Opens an SQLite file, runs transactions on it, and lets writes share a commit."""

import shutil
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

from proband.core.errors import ProbandError
from proband.store import schema, sqlite_utils_import
from proband.store.sql import Unavailable
from proband.store.sqlite.feed import LogFeed
from proband.store.sqlite.file_checks import require_usable
from proband.store.sqlite.filelock import FileLock
from proband.store.sqlite.open_files import OpenFiles
from proband.store.sqlite.statements import SqliteStatements
from proband.store.sqlite.threads import in_thread
from proband.store.sqlite.writer_queue import WriterQueue
from proband.store.transaction import Transaction
from proband.store.trial_write import Recovery, try_writing

_IDLE_READERS = 8
_BATCH_SECONDS = 0.01
_SLOW_COMMIT_SECONDS = 0.003
_PURGE_SECONDS = 30
_EMPTY_WAL = "PRAGMA wal_checkpoint(TRUNCATE)"


class _Batch:
    """Holds the writes that share one commit. None of them returns before that commit.

    Each write after the first runs in a savepoint, so that its failure does not undo the others.
    """

    def __init__(self, sql: SqliteStatements) -> None:
        self.sql = sql
        self.tx = Transaction(sql)
        self.began = time.monotonic()
        self.saved = False
        self.files_checked = False
        self.finished: threading.Event | None = None
        """Set when the batch ends. It is created only once a write has to wait for that."""


class SqliteDatabase:
    """Implements `Database` on an SQLite file, or on a temporary database if `path` is None.

    Threads and greenlets may share one instance, but a forked process must open its own.
    """

    shared = False

    def __init__(self, path: Path | None, create: bool = True) -> None:
        self.path = path
        self.location = str(path.resolve()) if path else None
        self.name = str(path or "in the temporary folder")
        self.feed = LogFeed(self.read)
        self._queue = WriterQueue()
        self._readers: list[sqlite3.Connection] = []
        self._batch: _Batch | None = None
        self._commit_seconds = 0.0
        self._disk_busy = threading.Event()
        self._disk_failed = False
        self._files: OpenFiles | None = None
        self.on_recovery: Recovery | None = None
        if path:
            require_usable(path, create)
        # Every write takes this lock, and so does every checkpoint. Before 3.51.3, SQLite can
        # corrupt a WAL file when one connection checkpoints while another writes.
        self._file_lock = FileLock(Path(f"{path.resolve()}.lock")) if path else nullcontext()
        try:
            self._writer = self._connect()
            self._prepare()
            self._files = OpenFiles(path.resolve(), self._connect()) if path else None
        except sqlite3.DatabaseError as error:
            raise ProbandError(f"{path} cannot be opened as a database: {error}.") from None

    @property
    def refuses_writes(self) -> bool:
        return self._disk_failed or (isinstance(self._file_lock, FileLock) and self._file_lock.flag)

    def _refuse_writes(self, refuse: bool) -> None:
        """Tell the other processes too, or their clocks would run on."""
        self._disk_failed = refuse
        if isinstance(self._file_lock, FileLock):
            self._file_lock.flag = refuse

    def check(self) -> None:
        if self._files:
            self._files.require()
        if self.refuses_writes:
            try_writing(self._write(priority=True), self.on_recovery)
            self._refuse_writes(False)

    def free_bytes(self) -> int | None:
        with suppress(OSError):
            return shutil.disk_usage(Path(self.location).parent).free if self.location else None
        return None

    def write(
        self, priority: bool = False, exclusive: bool = True
    ) -> AbstractContextManager[Transaction]:
        if self.refuses_writes or (self._files and self._files.were_lost):
            self.check()
        return self._write(priority)

    @contextmanager
    def _write(self, priority: bool) -> Iterator[Transaction]:
        with self._queue.wait_to_write(priority):
            open_batch = self._batch
            batch = open_batch or self._begin()
            try:
                with batch.sql.savepoint() if open_batch else nullcontext():
                    yield batch.tx
            except BaseException:
                self._end(batch, commit=bool(open_batch))
                raise
            # Leave the commit to the next writer, if there is one. This delays the replies to the
            # batch's writes, so stop once the batch is older than a commit takes (or
            # _BATCH_SECONDS, if that is longer).
            is_recent = time.monotonic() - batch.began < max(_BATCH_SECONDS, self._commit_seconds)
            if is_recent and self.path and self._queue.has_waiters and not batch.sql.failure:
                batch.finished = batch.finished or threading.Event()
            else:
                self._end(batch, commit=True)
        while batch.finished and not batch.finished.wait(1):
            with self._outside_transaction():  # The next writer was interrupted, so commit here.
                pass
        if not batch.saved:
            raise Unavailable(str(batch.sql.failure))
        if self._files and not batch.files_checked:
            self._files.require()  # A commit to a deleted file has saved nothing.
            batch.files_checked = True
        if batch.finished:
            self._wait_for_next_commit()

    def _wait_for_next_commit(self) -> None:
        """On a slow disk, let the queued writers reach their commit before this one goes on.

        This request's reply is then built while the disk is busy, and does not delay that commit.
        If another process wants the file lock, there is no wait: that process keeps the disk busy,
        and needs the gap to get the lock.
        """
        contended = isinstance(self._file_lock, FileLock) and self._file_lock.is_contended
        if self._disk_is_slow and self._queue.has_waiters and not contended:
            self._disk_busy.wait(self._commit_seconds)

    @property
    def _disk_is_slow(self) -> bool:
        return self._commit_seconds > _SLOW_COMMIT_SECONDS

    def _begin(self) -> _Batch:
        self._file_lock.__enter__()
        self._batch = batch = _Batch(SqliteStatements(self._writer, self.name))
        try:
            batch.sql.run("BEGIN IMMEDIATE")
        except BaseException:
            self._end(batch, commit=False)
            raise
        return batch

    def _end(self, batch: _Batch, commit: bool) -> None:
        try:
            if commit:
                with suppress(Unavailable):
                    self._commit(batch)
        finally:
            batch.sql.end()
            if batch.sql.disk_failed:
                self._refuse_writes(True)
            self._batch = None
            self._file_lock.__exit__(None, None, None)
            if batch.finished:
                batch.finished.set()

    def _commit(self, batch: _Batch) -> None:
        """Commit the batch, and update the moving average of how long a commit takes."""

        def timed() -> None:
            began = time.monotonic()
            batch.sql.run("COMMIT")
            batch.saved = True
            self._commit_seconds += (min(time.monotonic() - began, 0.1) - self._commit_seconds) / 8

        # Committing in a thread lets the worker serve other requests meanwhile. On a fast disk, the
        # thread would cost more than the commit.
        if not self._disk_is_slow:
            timed()
            return
        self._disk_busy.set()
        try:
            in_thread(timed, Unavailable)
        finally:
            self._disk_busy.clear()

    @contextmanager
    def _outside_transaction(self) -> Iterator[None]:
        """Commit any open batch, and reserve the writer's connection for the block."""
        with self._queue.wait_to_write():
            if self._batch:
                self._end(self._batch, commit=True)
            with self._file_lock:
                yield

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        if self.path is None:
            with self.write() as tx:
                yield tx
            return
        # A new connection would create an empty file in place of a deleted one.
        if self._files and (self._files.were_lost or not self._readers):
            self._files.require()
        try:
            reader = self._readers.pop()
        except IndexError:
            reader = self._reader()
        sql = SqliteStatements(reader, self.name)
        try:
            sql.run("BEGIN")
            yield Transaction(sql)
        except sqlite3.DatabaseError as error:
            sql.fail(error)  # It was raised while the caller iterated over rows.
        finally:
            sql.end()
            if len(self._readers) < _IDLE_READERS:
                self._readers.append(reader)
            else:
                reader.close()

    def purge(self) -> None:
        execute = self._writer.execute
        give_up = time.monotonic() + _PURGE_SECONDS
        try:
            with self._outside_transaction(), self._pragma("temp_store", "FILE"):
                in_thread(lambda: execute("VACUUM"), sqlite3.Error)
            while True:
                with self._outside_transaction(), self._pragma("busy_timeout", "0"):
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
        # Closing the last connection runs a checkpoint, which needs the file lock.
        with self._outside_transaction():
            while self._readers:
                self._readers.pop().close()
            if self._files:
                self._files.close()
            self._writer.close()
        if isinstance(self._file_lock, FileLock):
            self._file_lock.close()

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(
            self.path or "",  # With "", SQLite uses a temporary file once the data are large.
            isolation_level=None,
            check_same_thread=False,
            cached_statements=256,
        )

    def _reader(self) -> sqlite3.Connection:
        try:
            reader = self._connect()
            reader.execute("PRAGMA query_only = ON")
        except sqlite3.DatabaseError as error:
            raise Unavailable(f"The database {self.name} cannot be read: {error}.") from error
        return reader

    def _prepare(self) -> None:
        execute = self._writer.execute
        (version,) = execute("PRAGMA user_version").fetchone()
        execute("PRAGMA synchronous = FULL")
        execute("PRAGMA temp_store = MEMORY")  # Savepoints keep their undo pages there.
        execute("PRAGMA fullfsync = ON")  # On macOS, a plain fsync stops at the disk's cache.
        if version < schema.FORMAT:
            with self._file_lock:
                execute(f"PRAGMA application_id = {schema.APPLICATION_ID}")
                execute("PRAGMA journal_mode = WAL")
                schema.migrations.apply(
                    sqlite_utils_import.Database(self._writer, execute_plugins=False)
                )
        if self.path is None:
            # It guards a file against other programs, and slows every insert.
            execute("DROP TRIGGER events_no_insert")
