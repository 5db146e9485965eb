"""Measures one and two servers behind nginx on a distant PostgreSQL, and kills one of the two."""

import os
import secrets
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import gevent

from benchmarks import meter, postgres, swarm, turns
from benchmarks.peers.peer import free_port
from proband.export.session_set import SessionSet
from proband.export.shapes import pooled
from proband.store.database import open_database
from proband.testing.server import Server, served

_AT_ONCE = 32
_TRIES = 50


def run(db: Path) -> Iterator[tuple[str, str]]:
    if postgres.VARIABLE not in os.environ or not shutil.which("nginx"):
        yield "Skipped", "Install nginx, and run: python tests/cluster.py scripts/bench two-servers"
        return
    for delay, people in ((0.005, 192), (0.020, 96)):
        with postgres.temporary_schema() as url, _delayed(url, delay) as far, ExitStack() as stack:
            servers = [stack.enter_context(served([turns.STUDY, "--db", far])) for _ in range(2)]
            words, rates = list[str](), []
            for count in (1, 2):
                with _nginx(db.parent.resolve(), servers[:count]) as site:
                    play = partial(_take_part, site, words)
                    swarm.together(_AT_ONCE // 2, _AT_ONCE, play)
                    began = time.perf_counter()
                    rates.append(
                        len(swarm.together(people, _AT_ONCE, play)) / (time.perf_counter() - began)
                    )
            label = f"{1000 * delay:.0f} ms added"
            yield (
                f"{label}, one and two servers",
                meter.compared(rates[0], rates[1], "turns a second"),
            )
            with _nginx(db.parent.resolve(), servers) as site:
                gevent.spawn_later(2, _kill, servers[0])
                times = swarm.together(people, _AT_ONCE, partial(_take_part, site, words))
            lost = f"{_count_wrong(url, words)} of {len(words)} people lost an answer"
            yield f"{label}, one killed", f"{lost}; slowest turn {max(times):.2f} s"


def _take_part(site: str, words: list[str]) -> list[float]:
    """Take the survey, and send a request again if it fails, as a page does."""
    word, times = secrets.token_hex(6), []
    words.append(word)
    with closing(swarm.SwarmClient(site)) as client:
        sends: list[Callable[[], object]] = [partial(client.join, turns.STUDY.name, label=word)]
        sends += [partial(client.submit, turns.answers(page, word)) for page in range(1, 11)]
        for send in sends:
            began = time.perf_counter()
            for _ in range(_TRIES):
                with suppress(OSError, RuntimeError):
                    send()
                    break
                gevent.sleep(0.1)
            times.append(time.perf_counter() - began)
    return times[1:]


def _count_wrong(url: str, words: Sequence[str]) -> int:
    with closing(open_database(url)) as db, db.read() as tx:
        rows = pooled.table(SessionSet(tx, [turns.STUDY.name]), "wide")
    right = {
        row["label"]
        for row in rows
        if row["status"] == "finished" and all(row[f"txt{n}"] == row["label"] for n in range(1, 11))
    }
    return len({*words} - right) + len(rows) - len(words)


def _kill(server: Server) -> None:
    for process in meter.processes(server):
        process.kill()


@contextmanager
def _delayed(url: str, seconds: float) -> Iterator[str]:
    port = urlsplit(url).port
    command = [sys.executable, "-m", "benchmarks.delay", str(port), str(seconds)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            yield url.replace(f":{port}/", f":{int(process.stdout.readline())}/")
        finally:
            process.terminate()


@contextmanager
def _nginx(folder: Path, servers: Sequence[Server]) -> Iterator[str]:
    port, kinds = free_port(), ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    upstream = "".join(f"server {urlsplit(server.url).netloc};" for server in servers)
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid {folder}/pid; events {{}}
        http {{
            access_log off; {"".join(f"{kind}_temp_path {folder};" for kind in kinds)}
            upstream proband {{ {upstream} keepalive 64; }}
            server {{
                listen 127.0.0.1:{port};
                location / {{
                    proxy_pass http://proband; proxy_http_version 1.1;
                    proxy_set_header Connection "";
                }}
            }}
        }}""")
    with subprocess.Popen(["nginx", "-e", folder / "log", "-c", folder / "nginx.conf"]) as process:
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()
