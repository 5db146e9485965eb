"""Measures how soon a model's first words reach the page while many replies are being streamed."""

import json
import os
import secrets
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import mean
from typing import Any
from unittest.mock import patch
from urllib.request import ProxyHandler, build_opener

from benchmarks import meter, swarm, turns
from benchmarks.client import Client
from benchmarks.endpoint import Endpoint, Streamed
from proband.testing.server import served

STUDY = Path(__file__).parent / "adviser"
PEOPLE = 210
"""A few more than 200, because each is without a stream for a moment between two replies."""
_WORDS, _WORDS_A_SECOND = 200, 20
_REPLIES = 4
_open = build_opener(ProxyHandler({})).open


def run(db: Path) -> Iterator[tuple[str, str]]:
    streaming: set[object] = set()

    def pieces() -> Iterator[Any]:
        streaming.add(own := object())
        yield f"{time.perf_counter()} "  # The first word says when it was sent.
        yield from [1 / _WORDS_A_SECOND, "word "] * _WORDS
        streaming.discard(own)

    with closing(Endpoint(lambda request: Streamed(pieces()))) as endpoint:
        for workers in (1, 2):
            arguments = [STUDY, turns.STUDY, "--db", f"{db}{workers}", "--workers", workers]
            with (
                patch.dict(os.environ, OPENAI_BASE_URL=endpoint.url, PROBAND_MODEL="stub"),
                served(arguments) as server,
                ThreadPoolExecutor(PEOPLE) as pool,
            ):
                seconds = _WORDS / _WORDS_A_SECOND
                people = [
                    pool.submit(_chat, server.url, seconds * n / PEOPLE) for n in range(PEOPLE)
                ]
                time.sleep(seconds + 2)
                cpu, began, counts = meter.cpu_seconds(server), time.perf_counter(), []
                with turns.steady_load(server) as times:
                    while time.perf_counter() - began < seconds * (_REPLIES - 1.5):
                        counts.append(len(streaming))
                        time.sleep(0.5)
                ended = time.perf_counter()
                share = (meter.cpu_seconds(server) - cpu) / (ended - began)
                delays = [took for one in people for at, took in one.result() if began < at < ended]
            yield (
                f"Streams at once, {workers} worker(s)",
                f"{mean(counts):.0f}, {share:.0%} of a core",
            )
            yield (
                "From the endpoint to the page",
                f"{swarm.percentiles(delays)}, {len(delays)} replies",
            )
            rate = len(times) / (ended - began)
            yield "Page turns", f"{rate:.0f} a second, {swarm.percentiles([t for _, t in times])}"


def _chat(url: str, pause: float) -> list[tuple[float, float]]:
    """Send messages as a browser does. Return when each reply began, and its first words' delay."""
    time.sleep(pause)
    delays = []
    with closing(Client(url)) as client:
        client.join(STUDY.name)
        for turn in range(_REPLIES):
            client.submit({"_action": "talk", "_key": secrets.token_hex(8), "text": "Go on."})
            is_first = True
            while "data-busy" in client.html:
                state = client.find(r'data-state="([^"]*)"')
                with _open(f"{url}{client.path}/chat?hold=45&state={state}") as response:
                    for event in (json.loads(line[6:]) for line in response if line.strip()):
                        client.html = event.get("screen", client.html)
                        if is_first and event.get("turn") == turn:
                            sent, is_first = float(event["text"].split()[0]), False
                            delays.append((sent, time.perf_counter() - sent))
            if is_first or "chat-notice" in client.html:
                raise RuntimeError("A reply was not streamed.")
    return delays
