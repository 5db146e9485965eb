"""Measures a server on which thousands take the survey at once, at a human pace.

Each sends the drafts and polls that a real browser has just sent for a page.
"""

import random
import resource
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import gevent

from benchmarks import meter, swarm, traffic, turns
from proband.testing.server import Server, served

PARTICIPANTS = 10_000
ARRIVING_SECONDS = 80
MEASURED_SECONDS = 60
WORKERS = 2


def run(db: Path) -> Iterator[tuple[str, str]]:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 2 * PARTICIPANTS), hard))
    pages = traffic.record(db.with_stem("recording"), PARTICIPANTS)
    sent = Counter(kind for page in pages for _, kind in page.requests)
    yield "A browser sent, on ten pages", f"{sent['draft']} drafts and {sent['poll']} polls"
    with served([turns.STUDY, "--db", db, "--workers", WORKERS]) as server:
        turns.load(server, turns.AT_ONCE)
        times, errors = list[float](), Counter[str]()
        cpu, memory = _run_participants(server, pages, times, errors)
    yield (
        "Participants",
        f"{PARTICIPANTS:,}, each on a connection of their own, on {WORKERS} workers",
    )
    yield "Page turns a second", f"{len(times) / MEASURED_SECONDS:.0f}"
    yield "Reply time", swarm.percentiles(times)
    yield "Errors", ", ".join(f"{n} {error}" for error, n in errors.items()) or "none"
    yield (
        "Server",
        f"{100 * cpu / MEASURED_SECONDS:.0f}% of a core, {memory}",
    )


def _run_participants(
    server: Server, pages: list[traffic.PageTraffic], times: list[float], errors: Counter[str]
) -> tuple[float, str]:
    """Fill `times` and `errors`. Return the server's CPU seconds and its memory."""
    rng, start = random.Random(1), time.monotonic() + ARRIVING_SECONDS

    def take_part(delay: float) -> None:
        gevent.sleep(delay)
        try:
            with closing(swarm.SwarmClient(server.url)) as client:
                client.join(turns.STUDY.name)
                for page in range(1, 11):
                    recorded, began = rng.choice(pages), time.monotonic()
                    for at, kind in recorded.requests:
                        gevent.sleep(began + at - time.monotonic())
                        if kind == "poll":
                            client.poll(hold=0)
                        else:
                            client.submit(turns.answers(page) | {"_do": "draft"})
                    gevent.sleep(began + recorded.seconds - time.monotonic())
                    seconds = client.timed_submit(turns.answers(page))
                    times.extend([seconds] if time.monotonic() > start else [])
        except (OSError, RuntimeError) as error:
            errors[repr(error)] += 1

    delays = (ARRIVING_SECONDS * number / PARTICIPANTS for number in range(PARTICIPANTS))
    participants = [gevent.spawn(take_part, delay) for delay in delays]
    gevent.sleep(ARRIVING_SECONDS)
    cpu = meter.cpu_seconds(server)
    gevent.sleep(MEASURED_SECONDS)
    used = meter.cpu_seconds(server) - cpu, meter.memory(server)
    gevent.killall(participants)
    return used
