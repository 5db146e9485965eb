"""Page turns of the survey, with no time to think."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import quantiles

from benchmarks import meter
from benchmarks.client import Client
from proband.testing.served import served

STUDY = Path(__file__).parent / "bench_survey"
AT_ONCE = 16
PARTICIPANTS = 400


def answers(page: int, word: str = "hello") -> dict[str, object]:
    given = {"num": 42, "pick": "green", "lik": 4, "txt": word, "yes": "yes"}
    return {f"{name}{page}": value for name, value in given.items()}


def run(db: Path) -> Iterator[tuple[str, str]]:
    with served([STUDY, "--db", db]) as server, ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(_take_part, [server.url] * AT_ONCE))  # Templates compile on first use.
        cpu, began = meter.cpu_seconds(server), time.perf_counter()
        times = [t for one in pool.map(_take_part, [server.url] * PARTICIPANTS) for t in one]
        cpu, seconds = meter.cpu_seconds(server) - cpu, time.perf_counter() - began
        percentiles = quantiles(times, n=100)
        yield "Page turns", f"{len(times)}, by {AT_ONCE} participants at a time, on one worker"
        yield "Server CPU per page turn", f"{1000 * cpu / len(times):.2f} ms, joining included"
        yield "Page turns a second", f"{len(times) / seconds:.0f}"
        yield (
            "Reply time",
            f"p50 {1000 * percentiles[49]:.0f} ms, p99 {1000 * percentiles[98]:.0f} ms",
        )
        yield "Memory of the worker", f"{meter.megabytes(server)[1]:.0f} MB"


def _take_part(url: str) -> list[float]:
    times = []
    with closing(Client(url)) as client:
        client.join(STUDY.name)
        for page in range(1, 11):
            began = time.perf_counter()
            if (status := client.submit(answers(page))) != 200:
                raise RuntimeError(f"Page {page} was answered with {status}.")
            times.append(time.perf_counter() - began)
        if 'data-status="finished"' not in client.html:
            raise RuntimeError("A participant did not finish.")
    return times
