"""A quota on a real server with two workers."""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from benchmarks.client import Client

from proband.testing.server import served
from support import exported, run, write_study

STUDY = """
study = Study(
    "T",
    Page("ask", Choice("region", options=["n", "s"])),
    Quota("admitted", "region", {"n": 5, "s": 3}),
    Page("main", YesNo("quits")),
    If(lambda p: p["quits"], End("screened_out")),
)
"""


@pytest.mark.both_databases
def test_a_burst_on_two_workers_admits_nobody_to_places_that_are_held(tmp_path, backend):
    folder, db, rng = (
        write_study(tmp_path / "s", STUDY),
        backend.location(tmp_path),
        random.Random(1),
    )

    def burst(count):
        """Let people answer at the same moment, and return those who got in, by region."""
        clients = [stack.enter_context(closing(Client(server.url))) for _ in range(count)]
        regions, start = rng.sample(["n", "s"] * (count // 2), count), threading.Barrier(count)

        def take_part(client, region):
            client.join("s")
            start.wait(60)
            assert client.submit({"region": region}) == 200

        with ThreadPoolExecutor(count) as pool:
            list(pool.map(take_part, clients, regions))
        return [(r, c) for r, c in zip(regions, clients, strict=True) if c.page == "main"]

    with ExitStack() as stack:
        server = stack.enter_context(served([folder, "--db", db, "--workers", 2]))
        inside = burst(40)
        assert Counter(region for region, _ in inside) == {"n": 5, "s": 3}
        assert burst(10) == []
        for _, client in inside[:2]:
            client.submit({"quits": "yes"})
        assert sorted(r for r, _ in burst(20)) == sorted(r for r, _ in inside[:2])
    statuses = Counter(row["status"] for row in exported(db, "s"))
    assert statuses == {"active": 8, "screened_out": 2, "full": 60}
    run("verify", "s", "--db", db)
