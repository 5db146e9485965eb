"""Measures page turns in the benchmark survey, with participants who answer without a pause."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import meter, swarm
from benchmarks.client import Client
from proband.testing.server import Server, served

STUDY = Path(__file__).parent / "bench_survey"
AT_ONCE = 16
PARTICIPANTS = 400


def answers(page: int, word: str = "hello") -> dict[str, object]:
    """Return valid answers to the survey's page with this number."""
    given = {"num": 42, "pick": "green", "lik": 4, "txt": word, "yes": "yes"}
    return {f"{name}{page}": value for name, value in given.items()}


class Load(NamedTuple):
    """Holds the results of one measurement: each reply's seconds, the CPU cost and the rate."""

    times: list[float]
    cpu_ms: float
    """The CPU milliseconds per page turn, summed over all the server's processes."""
    per_second: float


def load(server: Server, participants: int = PARTICIPANTS) -> Load:
    """Warm the server up, and then measure it while this many participants take the survey."""
    play = partial(_take_part, server.url)
    swarm.together(AT_ONCE, AT_ONCE, play)  # Templates compile on first use.
    cpu, began = meter.cpu_seconds(server), time.perf_counter()
    times = swarm.together(participants, AT_ONCE, play)
    cpu, seconds = meter.cpu_seconds(server) - cpu, time.perf_counter() - began
    return Load(times, 1000 * cpu / len(times), len(times) / seconds)


def run(db: Path | str, module: str = "proband", workers: int = 1) -> Iterator[tuple[str, str]]:
    with served([STUDY, "--db", db, "--workers", workers], module=module) as server:
        times, cpu_ms, per_second = load(server)
        yield "Page turns", f"{len(times)}, by {AT_ONCE} at a time, on {workers} worker(s)"
        yield "Server CPU per page turn", f"{cpu_ms:.2f} ms, joining included"
        yield "Page turns a second", f"{per_second:.0f}"
        yield "Reply time", swarm.percentiles(times)
        yield "Memory of a worker", f"{meter.megabytes(server)[1]:.0f} MB"


def _take_part(url: str) -> list[float]:
    with closing(swarm.SwarmClient(url)) as client:
        client.join(STUDY.name)
        times = [client.timed_submit(answers(page)) for page in range(1, 11)]
    if not client.finished:
        raise RuntimeError("A participant did not finish.")
    return times


@contextmanager
def steady_load(server: Server) -> Iterator[list[tuple[float, float]]]:
    """Let four people take the survey again and again, at about 90 pages a second in all.

    The list grows by a pair for each page turn: when it began, and how long it took.
    """
    stop, times = threading.Event(), list[tuple[float, float]]()

    def take_part() -> None:
        with closing(Client(server.url)) as client:
            while not stop.is_set():
                client.join(STUDY.name)
                for page in range(1, 11):
                    began = time.perf_counter()
                    if client.submit(answers(page)) != 200:
                        raise RuntimeError("A page turn failed.")
                    times.append((began, time.perf_counter() - began))
                    time.sleep(0.04)

    with ThreadPoolExecutor(4) as pool:
        people = [pool.submit(take_part) for _ in range(4)]
        try:
            yield times
        finally:
            stop.set()
    for person in people:
        person.result()
