"""Measures whether page turns and the server's start get slower once the log is long."""

import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from statistics import median

from benchmarks import crowding, meter, swarm, turns
from benchmarks.client import Client
from proband.store import schema
from proband.testing.server import Server, served

GAME = Path(__file__).parent / "long_game"
ROUNDS, WINDOW = 1_000, 100
PARTICIPANTS, ORIGINALS = 100_000, 500
_REPEATS = 5


def run(db: Path) -> Iterator[tuple[str, str]]:
    help_command = [sys.executable, "-m", "proband", "--help"]
    seconds = _median_seconds(lambda: subprocess.run(help_command, check=True, capture_output=True))
    yield "proband --help", f"{seconds:.2f} s"
    with served([GAME, "--db", db.with_stem("game")]) as server:
        first, last = _long_game(server)
    yield f"CPU per page turn, round 1 and {ROUNDS:,}", meter.compared(first, last, "ms")

    crowding.fill(db, ORIGINALS)
    _multiply(db)
    yield f"A session of {PARTICIPANTS:,}", f"{db.stat().st_size / 1e6:,.0f} MB"
    paths = db.with_stem("empty"), db
    small, large = (_median_seconds(lambda path=path: _start(path)) for path in paths)  # type: ignore[misc]
    yield "Start to first reply, empty and large", meter.compared(small, large, "s")
    with served([turns.STUDY, "--db", paths[0]]) as new, served([turns.STUDY, "--db", db]) as old:
        # Alternate between the servers, because a shared machine's speed drifts.
        pairs = [[turns.load(one, 48).cpu_ms for one in (new, old)] for _ in range(_REPEATS)]
    small, large = map(median, zip(*pairs, strict=True))
    yield "CPU per page turn, empty and large", meter.compared(small, large, "ms")


def _median_seconds(do: Callable[[], object]) -> float:
    def once() -> float:
        began = time.perf_counter()
        do()
        return time.perf_counter() - began

    return median(once() for _ in range(_REPEATS))


def _start(db: Path) -> None:
    with served([turns.STUDY, "--db", db]) as server, closing(Client(server.url)) as client:
        client.join(turns.STUDY.name)


def _long_game(server: Server) -> tuple[float, float]:
    """Return the CPU milliseconds per page turn near the start and near the end of a long game.

    A new pair of players and a pair near the end alternate, because a shared machine's speed
    drifts.
    """

    def play(pair: list[swarm.SwarmClient], rounds: int) -> float:
        before = meter.cpu_seconds(server)
        for _ in range(rounds):
            for client in pair:
                client.poll(hold=0)
                client.submit({"give": 3})
        return 1000 * (meter.cpu_seconds(server) - before)

    def join_pair() -> list[swarm.SwarmClient]:
        pair = [swarm.SwarmClient(server.url) for _ in range(2)]
        for client in pair:
            client.join(GAME.name)
        return pair

    old = join_pair()
    play(old, ROUNDS - WINDOW // 2)
    # Join only now: on a slow machine, the server would have closed their idle connections.
    new = join_pair()
    costs = [[play(pair, WINDOW // _REPEATS) for pair in (new, old)] for _ in range(_REPEATS)]
    old[0].poll(hold=0)
    for client in (*old, *new):
        client.close()
    if not all(client.finished for client in old):
        raise RuntimeError("The long game did not come to its end.")
    first, last = (sum(some) / (2 * WINDOW) for some in zip(*costs, strict=True))
    return first, last


def _multiply(db: Path) -> None:
    """Copy the participants with SQL until there are enough. Playing all would take ten minutes."""
    with closing(sqlite3.connect(db)) as connection, connection:
        connection.execute("PRAGMA cache_size = -500000")
        (last,) = connection.execute("SELECT max(seq) FROM events").fetchone()
        for table, unit_column in {
            "events": "subject",
            "facts": "unit",
            "players": "",
            "tokens": "",
        }.items():
            original = f"{unit_column} != 's' AND seq <= {last}" if unit_column else "1"
            connection.execute(
                f"CREATE TEMP TABLE originals AS SELECT * FROM {table} WHERE {original}"
            )
            for copy in range(1, PARTICIPANTS // ORIGINALS):
                shifted = {
                    **{name: f"{name} + {copy * last}" for name in ("seq", "run", "visit")},
                    **{name: f"{name} + {copy * ORIGINALS}" for name in ("number", "owner")},
                    **dict.fromkeys(("token", "label"), "lower(hex(randomblob(16)))"),
                    unit_column: f"'p' || (substr({unit_column}, 2) + {copy * ORIGINALS})",
                }
                columns = ", ".join(
                    shifted.get(name, name) for name in schema.tables()[table].columns
                )
                connection.execute(f"INSERT INTO {table} SELECT {columns} FROM originals")
            connection.execute("DROP TABLE originals")
        connection.execute("UPDATE sessions SET joined = ?1, people = ?1", [PARTICIPANTS])
