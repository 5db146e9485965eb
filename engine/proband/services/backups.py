"""Makes the backups of `proband serve --backup-every`, and deletes the oldest."""

import datetime as dt
import logging
import re
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from proband.core.errors import ProbandError
from proband.store import copying
from proband.store.database import Database, open_database
from proband.store.queries.backups import BackupState

log = logging.getLogger("proband")

_RETRY_SECONDS = 300


@dataclass(frozen=True)
class BackupPlan:
    """Says how often a server makes a backup, where, and how many it keeps."""

    seconds: float
    folder: Path
    keep: int

    def make_if_due(self, db: Database, clock: Callable[[], float]) -> None:
        """Make a backup if one is due. Of several workers, only the first to ask makes it."""
        with db.read() as tx:
            if not self._is_due(tx.backups.state(), clock()):
                return
        with db.write(exclusive=False) as tx:
            tx.lock("backups")
            if not self._is_due(state := tx.backups.state(), now := clock()):
                return
            tx.backups.save(state := state._replace(tried=now))
        try:
            state = BackupState(now, now, str(self._make(db, now)))
        except (OSError, ProbandError) as error:
            log.error("A backup failed: %s", error)
            state = state._replace(problem=str(error))
        with db.write(exclusive=False) as tx:
            tx.lock("backups")
            tx.backups.save(state._replace(tried=clock() if state.problem else now))

    def _is_due(self, state: BackupState, now: float) -> bool:
        pause = min(self.seconds, _RETRY_SECONDS) if state.problem else self.seconds
        return not state.tried <= now < state.tried + pause

    def _make(self, db: Database, now: float) -> Path:
        """Write one backup. Only once it is complete are the oldest deleted."""
        stem = re.sub(r"\W", "_", Path(db.name).stem)
        time = dt.datetime.fromtimestamp(now, dt.UTC)
        path = self.folder / f"{stem}-{time:%Y%m%d-%H%M%S}.db"
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        # The copy takes a process of its own, so that no participant waits for it. The database's
        # address goes to stdin, because it may hold a password.
        command = [sys.executable, "-P", "-X", "utf8", "-m", __name__, str(path)]
        done = subprocess.run(command, input=(db.location or "").encode(), capture_output=True)
        if done.returncode:
            raise ProbandError(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])
        own = re.compile(rf"{stem}-\d{{8}}-\d{{6}}\.db")
        files = sorted(one for one in self.folder.iterdir() if own.fullmatch(one.name))
        for old in {*files[: -self.keep]} - {path}:
            old.unlink(missing_ok=True)
        return path


def _main() -> None:
    """Run as the subprocess, which copies the database that stdin names."""
    try:
        with (
            closing(open_database(sys.stdin.read(), create=False)) as db,
            copying.new_file(Path(sys.argv[1])) as new,
        ):
            copying.copy(db, new)
    except ProbandError as error:
        sys.exit(" ".join(str(error).split()))


if __name__ == "__main__":
    _main()
