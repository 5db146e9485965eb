"""Times the monitor, the results page and the CSV export of a large session that is in use."""

import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from statistics import median, quantiles
from urllib.parse import urlencode

import psutil

from benchmarks import crowding, meter, turns
from benchmarks.client import FORM, Client
from proband.testing.server import Server, served

FINISHED = 10_000
_SESSION = f"/admin/sessions/{turns.STUDY.name}"


def run(db: Path) -> Iterator[tuple[str, str]]:
    crowding.fill(db, FINISHED)
    os.environ["PROBAND_ADMIN_PASSWORD"] = password = os.urandom(8).hex()
    with served([turns.STUDY, "--db", db]) as server, closing(Client(server.url)) as admin:
        cookie = _log_in(admin, password)

        def get(path: str) -> tuple[float, str]:
            began = time.perf_counter()
            response, text = admin.request("GET", _SESSION + path, None, cookie)
            if response.status != 200:
                raise RuntimeError(f"{path} was answered with {response.status}.")
            return time.perf_counter() - began, text

        get("")  # Templates compile on first use.
        stop, peak = threading.Event(), [0.0]
        with turns.steady_load(server) as times, ThreadPoolExecutor(1) as pool:
            tracking = pool.submit(_track_export_memory, server, stop, peak)
            try:
                time.sleep(1)
                views = ["", "?page=150", "?q=5000", "?q=abc", "?order=longest", "?state=gone"]
                monitor = [get(view)[0] for view in views * 4]
                began = time.perf_counter()
                seconds, text = get("/export?shape=wide&format=csv")
                during = [took for at, took in times if at > began]
                results = get("/results")[0]
            finally:
                stop.set()
        tracking.result()
        quiet, again = (get("/results")[0] for _ in range(2))
        worker = meter.megabytes(server)[1]
    slowest = f"slowest {1000 * max(monitor):.0f} ms"
    yield "Monitor", f"median {1000 * median(monitor):.0f} ms, {slowest}"
    yield "Wide CSV", f"{seconds:.1f} s for {text.count(chr(10)) - 1:,} rows"
    yield "Memory", f"export process {peak[0]:.0f} MB, worker {worker:.0f} MB"
    p99 = 1000 * quantiles(during, n=100)[98]
    yield "Page turns during the export", f"{len(during) / seconds:.0f} a second, p99 {p99:.0f} ms"
    yield "Results page, under that load", f"{results:.2f} s"
    yield "Without it, and a reload", f"{quiet:.2f} and {again:.2f} s"
    yield "Slowest page turn throughout", f"{1000 * max(took for _, took in times):.0f} ms"


def _log_in(admin: Client, password: str) -> dict[str, str]:
    """Log in to the admin, and return the header with the login cookie."""
    response, admin.html = admin.request("GET", "/admin/login", None, {})
    cookie = {"Cookie": response.headers["Set-Cookie"].partition(";")[0]}
    body = urlencode({"password": password, "_csrf": admin.find(r'name="_csrf" value="(\w+)"')})
    response, _ = admin.request("POST", "/admin/login", body, FORM | cookie)
    return {"Cookie": response.headers["Set-Cookie"].partition(";")[0]}


def _track_export_memory(server: Server, stop: threading.Event, peak: list[float]) -> None:
    """Keep the largest memory use of the worker's export process in `peak[0]`, in megabytes."""
    worker = meter.processes(server)[1]
    while not stop.wait(0.1):
        for child in worker.children():
            with suppress(psutil.NoSuchProcess):
                peak[0] = max(peak[0], child.memory_info().rss / 1e6)
