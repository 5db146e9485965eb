"""Measures what resting participants cost, and how a wave for many delays other people's pages."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from unittest.mock import patch

from benchmarks import meter, swarm, turns
from proband.runtime.engine import Engine
from proband.runtime.sessions import joining
from proband.runtime.sessions.lifecycle import SessionOptions, open_session
from proband.store.database import open_database
from proband.store.transaction import Transaction
from proband.study.loading.loader import load
from proband.testing.server import Server, served

STUDY = Path(__file__).parent / "panel"
RESTING = 50_000
INVITED = 10_000
_IDLE_SECONDS = 30
_MOST_SECONDS = 600


def run(db: Path) -> Iterator[tuple[str, str]]:
    with closing(open_database(str(db))) as database, _mail_server():
        engine = Engine(database, [load(STUDY)])
        _fill(engine, "resting", RESTING, time.time() + 86_400, 3600)

        def is_sending(tx: Transaction) -> bool:
            return tx.outbox.counts("opening", time.time()).get("sent", 0) < INVITED

        def is_closing(tx: Transaction) -> bool:
            return bool(tx.state.next_deadlines([STUDY.name], 1, time.time()))

        with served([STUDY, turns.STUDY, "--db", db]) as server:
            time.sleep(5)
            cpu = meter.cpu_seconds(server)
            time.sleep(_IDLE_SECONDS)
            share = (meter.cpu_seconds(server) - cpu) / _IDLE_SECONDS
            yield f"CPU with {RESTING:,} resting", f"{100 * share:.2f}% of a core"
            yield "Turns while they rest", _turns_while(engine, server, lambda tx: False)
        # Each wave's moment comes while no server runs, so all of it is due when one starts.
        _fill(engine, "opening", INVITED, time.time() + 1, 86_400)
        with served([STUDY, turns.STUDY, "--db", db]) as server:
            yield (
                f"Turns while {INVITED:,} are invited",
                _turns_while(engine, server, is_sending),
            )
        _fill(engine, "closing", INVITED, time.time() + 1, 1)
        time.sleep(2)
        with served([STUDY, turns.STUDY, "--db", db]) as server:
            yield (
                f"Turns while {INVITED:,} miss a wave",
                _turns_while(engine, server, is_closing),
            )


def _fill(engine: Engine, name: str, count: int, opens: float, window: int) -> None:
    """Open a session, and let this many people come to rest in it."""
    options = SessionOptions(name, {"opens": int(opens) + 1, "window": window})
    with engine.db.write() as tx:
        open_session(tx, engine.plans[STUDY.name], time.time(), options)
    with engine.writing(name) as ctx:
        for _ in range(count):
            joining.admit(ctx, joining.JoinRequest())


def _turns_while(engine: Engine, server: Server, goes_on: Callable[[Transaction], bool]) -> str:
    """Let other people take the survey for as long as `goes_on` holds, and describe their turns."""
    began = time.perf_counter()
    with turns.steady_load(server) as times:
        while (seconds := time.perf_counter() - began) < _MOST_SECONDS:
            with engine.db.read() as tx:
                if seconds > 5 and not goes_on(tx):
                    delays = swarm.percentiles([took for _, took in times])
                    return f"{len(times) / seconds:.0f} a second, {delays}, for {seconds:.0f} s"
            time.sleep(1)
    raise RuntimeError("The wave's work was never done.")


@contextmanager
def _mail_server() -> Iterator[None]:
    """Run a mail server on loopback that throws its mails away, and name it in PROBAND_SMTP."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = [
        sys.executable,
        "-m",
        "aiosmtpd",
        "-n",
        "-c",
        "aiosmtpd.handlers.Sink",
        "-l",
        address,
    ]
    with subprocess.Popen(command) as process:
        try:
            with patch.dict(os.environ, PROBAND_SMTP=f"smtp://{address}"):
                yield
        finally:
            process.terminate()
