"""Spreads the runs of a power analysis over all cores, and sums them up for each sample size."""

import gc
import math
import multiprocessing
import os
import signal
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from decimal import Decimal
from statistics import fmean, mode
from typing import Any

from proband.core.errors import ProbandError
from proband.simulation.power.runs import PowerDesign, PowerRun, do_runs

_SIGNIFICANT = 0.05
_PEOPLE_IN_A_BATCH = 1_000
_RUNS_WITH_ONE_PLAY = 250
"""With a stated effect, so many runs share the arms and groups of one played session."""


@dataclass(frozen=True)
class Power:
    """Says how often one level's difference was significant, at one sample size."""

    n: int
    title: str
    x: str | None
    level: Any
    power: float
    error: float
    """The Monte Carlo standard error of `power`."""
    mean: float | None
    """The mean of the estimates, over the runs that have one."""
    base: Any = None
    """The level that it was compared with in most runs."""


@dataclass(frozen=True)
class SampleSummary:
    """Holds the results of all runs at one sample size."""

    n: int
    powers: list[Power]
    cost: Decimal
    """What the participants are paid, on average."""
    notes: list[str]


def power_curve(
    design: PowerDesign, sizes: Sequence[int], runs: int, on_runs: Callable[[int], None]
) -> Iterator[SampleSummary]:
    """Yield the summary of each size in turn. `on_runs` is told how many more runs are done."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(min(cores or 1, 60), context, _set_up_process) as pool:
        try:
            started = {
                n: [pool.submit(_do_batch, design, n, batch) for batch in _batches(design, n, runs)]
                for n in sizes
            }
            for n, batches in started.items():
                results: list[PowerRun] = []
                for batch in batches:
                    if isinstance(found := batch.result(), str):
                        raise ProbandError(found)
                    results += found
                    on_runs(len(found))
                yield _summary(n, results)
        finally:
            pool.shutdown(cancel_futures=True)


def _batches(design: PowerDesign, n: int, runs: int) -> list[range]:
    size = _RUNS_WITH_ONE_PLAY if design.stated else max(1, _PEOPLE_IN_A_BATCH // n)
    return [range(start, min(start + size, runs)) for start in range(0, runs, size)]


def _set_up_process() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The main process answers Ctrl-C.
    # Each core has a process already, so NumPy's own threads would only get in each other's way.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    gc.set_threshold(100_000)


def _do_batch(design: PowerDesign, n: int, runs: range) -> list[PowerRun] | str:
    """Return the runs' results, or an error as text, which any process can be sent."""
    try:
        return do_runs(design, n, runs)
    except ProbandError as error:
        return str(error)


def _summary(n: int, results: Sequence[PowerRun]) -> SampleSummary:
    """Sum up the runs. One without an estimate counts as not significant."""
    found = defaultdict[tuple[str, str, str], list[tuple[Any, float, float, Any]]](list)
    for key, estimate in (pair for result in results for pair in result.estimates.items()):
        found[key].append(estimate)
    powers, runs = [], len(results)
    for (title, x, _), estimates in found.items():
        share = sum(p < _SIGNIFICANT for _, _, p, _ in estimates) / runs
        error, mean = math.sqrt(share * (1 - share) / runs), fmean(one[1] for one in estimates)
        base = mode(one[3] for one in estimates)
        powers.append(Power(n, title, x, estimates[0][0], share, error, mean, base))
    notes = []
    for title in dict.fromkeys(
        [*(key[0] for key in found), *(t for r in results for t in r.messages)]
    ):
        fewest = min((len(one) for key, one in found.items() if key[0] == title), default=0)
        reasons = Counter(result.messages[title] for result in results if title in result.messages)
        if not fewest:
            powers.append(Power(n, title, None, None, 0, 0, None))
        if fewest < runs:
            why = reasons.most_common(1)[0][0].partition("\n")[0] if reasons else ""
            notes.append(
                f'"{title}" lacked an estimate in {runs - fewest:,} of {runs:,} runs, which count '
                f"as not significant. {why}".strip()
            )
    warnings = Counter(text for result in results for text in set(result.warnings))
    notes += sorted(text for text, count in warnings.items() if count >= runs / 10)[:5]
    return SampleSummary(n, powers, sum(result.cost for result in results) / Decimal(runs), notes)
