"""Defines the commands for planning a study: `power` and `register`."""

import json
import sys
import time
from collections.abc import Sequence
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import click

from proband.cli import options
from proband.core import limits
from proband.core.errors import ProbandError, counted, did_you_mean

if TYPE_CHECKING:
    from proband.simulation.power.curve import SampleSummary
    from proband.study.loading.plan import Plan

_BAR_WIDTH = 20
_KEYS = ("n", "title", "x", "level", "power", "error", "mean")


@click.command()
@click.argument("study")
@click.option("--agent", help="The study's Scripted agent that behaves as you expect people to.")
@click.option(
    "-n",
    "sizes",
    type=click.IntRange(2, limits.SIMULATED),
    multiple=True,
    default=(50, 100, 200, 400),
    show_default=True,
    help="The number of participants, in all arms together. Repeat the option for a curve.",
)
@click.option(
    "--runs",
    type=click.IntRange(1, 100_000),
    default=500,
    show_default=True,
    help="How many samples of each size are made up.",
)
@click.option("--outcome", help="In place of --agent: the number or score that you will compare.")
@click.option("--effect", type=float, help="By how much it is higher than in the first arm.")
@click.option("--spread", type=float, help="Its standard deviation within an arm.")
@click.option("--by", default="", help="The variable with the arms.  [default: the first Assign]")
@options.settings
@click.option("--seed", type=int, default=1, show_default=True, help="The seed for all runs.")
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
def power(
    study: str,
    agent: str | None,
    sizes: Sequence[int],
    runs: int,
    outcome: str | None,
    effect: float | None,
    spread: float | None,
    by: str,
    assignments: list[str],
    seed: int,
    as_json: bool,
) -> None:
    """Simulate how often a sample would show the effect that you expect.

    Made-up people play the real study many times, and each Compare of its report is tested. Nothing
    is stored, and no language model is called.
    """
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from proband.export.formats import text
    from proband.simulation.power.curve import power_curve
    from proband.simulation.power.runs import PowerDesign, plan_of, require_stated
    from proband.study.settings import parse_assignments

    plan, stated, sizes = plan_of(study), None, sorted(set(sizes))
    parse_assignments(assignments, plan.study.settings)
    if agent and (outcome, effect, spread, by) == (None, None, None, ""):
        _require_script(plan, agent)
    elif not agent and outcome and effect is not None and spread is not None:
        stated = require_stated(plan, outcome, effect, spread, by)
    else:
        raise ProbandError("Give either --agent, or all of --outcome, --effect and --spread.")
    if not find_spec("statsmodels"):
        raise ProbandError(
            "This needs the package statsmodels.\nInstall it: python -m pip install statsmodels"
        )
    design = PowerDesign(study, tuple(assignments), seed, agent, stated)
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    columns, samples = (*Progress.get_default_columns(), MofNCompleteColumn()), []
    if stated:
        console.print(f'An effect of {effect:g} on "{outcome}", whose spread is {spread:g}.')
    console.print(f"{counted(runs, 'run')} each with {', '.join(map(str, sizes))} people.")
    try:
        with Progress(*columns, console=console, transient=True) as bar:
            task = bar.add_task("", total=runs * len(sizes))
            for sample in power_curve(design, sizes, runs, lambda done: bar.advance(task, done)):
                samples.append(sample)
                if not console.is_terminal:  # The bar is not drawn there, as in the builder.
                    console.print(f"Done with {sample.n} people.")
    except KeyboardInterrupt:
        console.print("Stopped.")
        sys.exit(130)
    if as_json:
        rows = [{key: getattr(one, key) for key in _KEYS} for s in samples for one in s.powers]
        click.echo(json.dumps(json.loads(text.as_json(rows)), indent=2))
    else:
        _print_curves(samples, plan)
    for sample in samples:
        for note in sample.notes:
            console.print(f"With {sample.n}: {note}", style="yellow")


def _require_script(plan: "Plan", name: str) -> None:
    scripts = [key for key, agent in plan.study.agents.items() if key not in plan.models]
    if name not in scripts:
        add = f'Give it one: Study(agents={{"{name}": Scripted(...)}}).'
        hint = did_you_mean(name, scripts, f"It has: {', '.join(scripts)}." if scripts else add)
        raise ProbandError(f'The study has no Scripted agent "{name}".{hint}')


def _print_curves(samples: Sequence["SampleSummary"], plan: "Plan") -> None:
    """Print a table with bars for each level of each comparison."""
    from proband.cli.printing import print_table
    from proband.export.formats.text import figure

    rates, curves = plan.codebook.rates, dict[str, list[dict[str, object]]]()
    for sample in samples:
        cost = (
            {"Cost": f"{rates.rounded(sample.cost):,} {rates.currency}"} if rates.currency else {}
        )
        for one in sample.powers:
            level = f": {one.x} = {figure(one.level)}, against {figure(one.base)}"
            level = level if one.x else ", without an estimate"
            curves.setdefault(one.title + level, []).append(
                {"People": one.n, "Power": f"{one.power:.2f}", "Error": f"{one.error:.3f}"}
                | {"Mean estimate": one.mean, **cost, "": "#" * round(_BAR_WIDTH * one.power)}
            )
    for title, rows in curves.items():
        print_table(title, rows)
        enough = [row["People"] for row in rows if float(str(row["Power"])) >= 0.8]
        click.echo(
            f"{enough[0]} people reach 0.80." if enough else "None of these sizes reaches 0.80."
        )
    click.echo(
        "\nPower is the share of runs with p < 0.05, two-sided. 0.80 is the usual aim.\n"
        "Error says how far chance may have moved that share. Four times the runs halve it."
    )
    if rates.currency:
        click.echo("Cost is what the participants get, without a panel's fee.")


@click.command()
@click.argument("study")
@click.option(
    "-n", "size", type=click.IntRange(1), help="The number of participants that you plan."
)
@options.db
def register(study: str, size: int | None, db: str) -> None:
    """Draft a pre-registration, with a fingerprint of the study's files.

    This writes registration.md into the study's folder. If that file exists, only its fingerprint
    is renewed. Sessions record it from then on, also those that are running.
    """
    from proband.services import registering
    from proband.store.database import open_database
    from proband.study.loading.loader import load

    plan = load(study)
    click.echo(registering.write_draft(plan, size, time.time()))
    if "://" in db or Path(db).exists():
        with closing(open_database(db, create=False)) as database:
            for session in registering.record_in_running(database, plan, time.time()):
                late = f" {counted(session.people, 'person', 'people')} had joined before."
                click.echo(
                    f'Recorded it in the session "{session.name}".{late * bool(session.people)}'
                )
    click.echo(
        "Proband sends this to no registry. The fingerprint proves a date only once you have\n"
        "lodged it elsewhere, such as at AsPredicted or OSF."
    )
