"""Runs `proband test --chaos` a thousand times, with each bundled study in turn and a new seed."""

import multiprocessing
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from proband.study.loading.loader import bundled, load
from proband.testing.chaos.run import run_with_faults
from proband.testing.chaos.server import SUFFIX

RUNS = 1_000
_AT_ONCE = 3
_LEAST_BOTS = 3


def run(db: Path) -> Iterator[tuple[str, str]]:
    names, totals, failed = sorted(bundled()), Counter[str](), 0
    seeds = range(1, RUNS + 1)
    studies = [names[seed % len(names)] for seed in seeds]
    with ProcessPoolExecutor(_AT_ONCE, multiprocessing.get_context("spawn")) as pool:
        for counts, problem in pool.map(_one_run, studies, seeds, [db.parent] * RUNS):
            totals += counts
            if problem:
                failed += 1
                yield "Failed", problem
    yield "Runs", f"{RUNS:,} of {len(names)} studies, of which {failed} failed"
    yield from ((name, f"{count:,}") for name, count in sorted(totals.items()))


def _one_run(study: str, seed: int, folder: Path) -> tuple[Counter[str], str]:
    """Return how many moves and faults a run had, and what went wrong, if anything did."""
    plan = load(study, SUFFIX)
    bots = -(-_LEAST_BOTS // plan.group_size) * plan.group_size
    with TemporaryDirectory(dir=folder) as own:
        report = run_with_faults(plan, bots, seed, {}, str(Path(own, "soak.db").resolve()))
    line = f"proband test {study} --chaos -n {bots} --seed {seed}"
    problem = f"{line}\n{next(iter(report.problems))}" if report.problems else ""
    return report.faults + Counter(moves=len(report.moves)), problem
