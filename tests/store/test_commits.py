"""Writes that share one commit in SQLite."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from proband.store.database import open_database
from proband.store.sql import Unavailable
from proband.store.sqlite import database
from proband.store.sqlite.statements import Statements

pytestmark = pytest.mark.own_database


@pytest.mark.parametrize("disk_fails", [False, True])
def test_nobody_is_answered_before_the_commit_and_a_failure_is_ones_own(
    tmp_path, monkeypatch, disk_fails
):
    commits, inside = [], threading.Event()

    def run(self, statement, *parameters):
        if statement == "COMMIT":
            commits.append(statement)
            statement = "SELECT * FROM no_room_left" if disk_fails else statement
        self.stream(statement, *parameters)

    def write(name):
        with db.write() as tx:
            tx.studies.beat(name, 1)
            inside.set()
            while name == "first" and len(db._queue._waiting) < 3:
                time.sleep(0.001)
            if name == "mistaken":
                raise ValueError
        with db.read() as tx:
            return tx.studies.pulse(name)

    monkeypatch.setattr(database, "_BATCH_SECONDS", 60)
    monkeypatch.setattr(Statements, "run", run)
    with closing(open_database(str(tmp_path / "x.db"))) as db, ThreadPoolExecutor(4) as pool:
        writes = [pool.submit(write, "first")]
        inside.wait()
        for name in ("second", "third", "mistaken"):
            writes.append(pool.submit(write, name))
            while name != "mistaken" and len(db._queue._waiting) < len(writes) - 1:
                time.sleep(0.001)
        outcomes = [type(one.exception()) if one.exception() else one.result() for one in writes]
        assert outcomes == [Unavailable if disk_fails else 1] * 3 + [ValueError]
        with db.read() as tx:
            assert (len(commits), tx.tables.count("studies")) == (1, 0 if disk_fails else 3)
