"""`proband verify` on a session of the survey."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import crowding
from benchmarks.turns import STUDY

PARTICIPANTS = 1_000


def run(db: Path) -> Iterator[tuple[str, str]]:
    crowding.fill(db, PARTICIPANTS)
    command = [sys.executable, "-m", "proband", "verify", STUDY.name, "--db", str(db)]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        said = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(said)
    yield f"{PARTICIPANTS:,} participants", " ".join(said.split())
    yield "The whole command", f"{time.perf_counter() - began:.1f} s"
    yield (
        "Its peak memory",
        f"{usage.ru_maxrss / (1e6 if sys.platform == 'darwin' else 1e3):.0f} MB",
    )
