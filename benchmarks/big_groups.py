"""Measures a submit before a `Wait`, and a change to a live page, in small and large groups."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import gevent

from benchmarks import meter
from benchmarks.swarm import SwarmClient
from proband.testing.server import Server, served

STUDY = Path(__file__).parent / "assembly"
SMALL, LARGE = 40, 400
_SUBMITS = 1_600
_CHANGES = 5


def run(db: Path) -> Iterator[tuple[str, str]]:
    with _group(db, SMALL) as (server, people):
        small = _submit_ms(server, people)
    with _group(db, LARGE) as (server, people):
        yield (
            f"CPU per submit, groups of {SMALL} and {LARGE}",
            meter.compared(small, _submit_ms(server, people), "ms"),
        )
        for action, field in (("bid", "price"), ("talk", "text")):
            seconds = _change_seconds(server, people, action, field)
            yield f'CPU for one "{action}", with {LARGE} viewers', f"{seconds:.2f} s"


@contextmanager
def _group(db: Path, size: int) -> Iterator[tuple[Server, list[SwarmClient]]]:
    settings = f"--set=size={size}", f"--set=rounds={_SUBMITS // size}"
    with served([STUDY, *settings, "--db", db.with_stem(f"group{size}")]) as server:
        people = [SwarmClient(server.url) for _ in range(size)]
        for person in people:
            person.join(STUDY.name)
        yield server, people
        for person in people:
            person.close()


def _submit_ms(server: Server, people: list[SwarmClient]) -> float:
    """Play all rounds, and return the CPU per submit. Each round's last one releases the group."""
    seconds = 0.0
    for _ in range(_SUBMITS // len(people)):
        for person in people:
            person.reload()
            if person.page != "give":
                raise RuntimeError("The group was not released.")
        before = meter.cpu_seconds(server)
        for person in people:
            person.submit({"give": 1})
        seconds += meter.cpu_seconds(server) - before
    return 1000 * seconds / _SUBMITS


def _change_seconds(server: Server, people: list[SwarmClient], action: str, field: str) -> float:
    """Return the median CPU from one change until everyone has it, and is waiting for the next."""

    def watch(person: SwarmClient) -> None:
        while True:
            person.poll()

    for person in people:
        person.reload()
    (actor, *viewers), costs = people, []
    watching = [gevent.spawn(watch, person) for person in viewers]
    for number in range(70_001, 70_001 + _CHANGES):
        before, marker = _cpu_once_idle(server), f"{number}{len(action)}"
        actor.submit({"_action": action, "_key": secrets.token_hex(12), field: marker})
        with gevent.Timeout(30):
            while not all(marker in person.html for person in viewers):
                gevent.sleep(0.05)
        costs.append(_cpu_once_idle(server) - before)
    gevent.killall(watching)
    return median(costs)


def _cpu_once_idle(server: Server) -> float:
    before = -1.0
    while (now := meter.cpu_seconds(server)) - before > 0.025:
        before = now
        gevent.sleep(0.2)
    return now
