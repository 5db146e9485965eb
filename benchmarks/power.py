"""Times `proband power`, and checks its results against the powers that theory gives."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

STUDY = Path(__file__).parent / "two_arms"
_CASES = ((200, 0.2, 0.29), (100, 0.2, 0.17), (128, 0.5, 0.80), (100, 0.0, 0.05))
"""The people, the effect in standard deviations, and the power of a t-test."""


def run(db: Path) -> Iterator[tuple[str, str]]:
    for people, effect, theory in _CASES:
        command = [sys.executable, "-m", "proband", "power", str(STUDY), "--agent=expected"]
        command += [f"-n{people}", "--runs=500", f"--set=effect={effect}", "--json"]
        began = time.perf_counter()
        (found,) = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
        yield (
            f"500 runs, {people} people, {effect} SD",
            f"{time.perf_counter() - began:.0f} s, power {found['power']:.3f} "
            f"± {found['error']:.3f} (theory {theory:.2f})",
        )
