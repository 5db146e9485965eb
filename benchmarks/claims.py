"""Measures a page turn that uses an item and claims the next, in a small and a large collection."""

import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks import meter, swarm
from proband.runtime.sessions.lifecycle import SessionOptions, open_session
from proband.store.database import open_database
from proband.study.loading.loader import load
from proband.testing.server import served

STUDY = Path(__file__).parent / "ratings"
SIZES = (1_000, 100_000)
_PEOPLE, _ROUNDS = 100, 4


def run(db: Path) -> Iterator[tuple[str, str]]:
    with closing(open_database(str(db))) as database, database.write() as tx:
        for size in SIZES:
            open_session(tx, load(STUDY), time.time(), SessionOptions(str(size), {"items": size}))
    cpu = dict.fromkeys(SIZES, 0.0)
    with served([STUDY, "--db", db]) as server:
        for size in SIZES:
            began = time.perf_counter()
            _rate(server.url, size)
            yield f"First person, who stocks {size:,}", f"{time.perf_counter() - began:.2f} s"
        for size in SIZES * _ROUNDS:  # The sizes alternate, because the machine's speed drifts.
            before = meter.cpu_seconds(server)
            swarm.together(_PEOPLE, 8, partial(_rate, server.url, size))
            cpu[size] += meter.cpu_seconds(server) - before
    for size in SIZES:
        yield f"CPU per claim among {size:,}", f"{100 * cpu[size] / (_PEOPLE * _ROUNDS):.2f} ms"
    yield "Ratio", f"{cpu[SIZES[1]] / cpu[SIZES[0]]:.2f}"


def _rate(url: str, size: int) -> list[float]:
    with closing(swarm.SwarmClient(url)) as client:
        client.join(str(size))
        times = [client.timed_submit({"trust": 3}) for _ in range(10)]
    if not client.finished:
        raise RuntimeError("A participant did not finish.")
    return times
