"""Measures whether reading `history()` and the export `long` get slower as the rounds go on."""

import io
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from benchmarks import meter, swarm
from proband.export.exporter import Export
from proband.store.database import open_database
from proband.testing.server import Server, served

STUDY = Path(__file__).parent / "remembering"
SHORT, LONG = 300, 3_000
_WINDOW, _REPEATS = 20, 9


def run(db: Path) -> Iterator[tuple[str, str]]:
    with served([STUDY, "--db", db]) as server, closing(swarm.SwarmClient(server.url)) as old:
        old.join(STUDY.name)
        _play(server, old, SHORT)
        short_export = _export_seconds(db)
        _play(server, old, LONG - SHORT)
        long_export = _export_seconds(db)
        with closing(swarm.SwarmClient(server.url)) as new:
            new.join(STUDY.name)
            _play(server, new, SHORT)
            # The two alternate, because a shared machine's speed drifts.
            costs = [[_play(server, one, _WINDOW) for one in (new, old)] for _ in range(_REPEATS)]
    early, late = (1000 * sum(some) / _WINDOW / _REPEATS for some in zip(*costs, strict=True))
    yield f"CPU per turn, round {SHORT} and {LONG:,}", meter.compared(early, late, "ms")
    yield "The export long, likewise", meter.compared(1000 * short_export, 1000 * long_export, "ms")


def _play(server: Server, client: swarm.SwarmClient, rounds: int) -> float:
    before = meter.cpu_seconds(server)
    for number in range(rounds):
        client.submit({"guess": number})
    return meter.cpu_seconds(server) - before


def _export_seconds(db: Path) -> float:
    """Return the CPU time of the quickest of three exports, without starting a process."""
    times = []
    with closing(open_database(str(db))) as database:
        for _ in range(3):
            began = time.process_time()
            Export(STUDY.name, "long").write(database, io.BytesIO())
            times.append(time.process_time() - began)
    return min(times)
