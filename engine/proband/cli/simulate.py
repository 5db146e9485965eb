"""Defines `proband simulate`, which lets agents play a study in place of people."""

import sys
from typing import Any

import click

from proband.cli import options
from proband.cli.printing import print_table
from proband.core.errors import ProbandError

_BAR_WIDTH = 20


@click.command()
@click.argument("study")
@click.option(
    "--agent",
    "agents",
    multiple=True,
    required=True,
    help="Which of the study's agents plays. Repeat the option to compare several.",
)
@click.option(
    "-n",
    type=click.IntRange(1),
    default=10,
    show_default=True,
    help="The number of participants in each combination.",
)
@click.option(
    "--model",
    "models",
    multiple=True,
    help="The language model. Repeat the option to compare several.  [default: PROBAND_MODEL]",
)
@click.option(
    "--temperature",
    "temperatures",
    type=float,
    multiple=True,
    help="How much the model's replies vary. Repeat the option to compare several.",
)
@click.option(
    "--vary",
    multiple=True,
    metavar="KEY=A,B",
    help="Run the study with each of these values of a setting.",
)
@options.settings
@click.option("--session", help="The session's name.  [default: STUDY-simulation]")
@click.option(
    "--seed",
    type=int,
    help="The seed for all random draws. With the same seed and database, a second run reuses "
    "the stored replies.  [default: random]",
)
@options.budget_tokens
@options.budget_money
@options.price
@options.concurrency
@click.option(
    "--estimate", is_flag=True, help="Only estimate the calls, tokens and cost. No model is called."
)
@options.db
def simulate(
    study: str, vary: list[str], assignments: list[str], estimate: bool, **given: Any
) -> None:
    """Let agents play a study in place of people.

    Every combination of the agents, models, temperatures and varied settings gets -n participants.
    At the end, this prints the study's report. After Ctrl-C or any other stop, run the same command
    again to resume.
    """
    from proband.simulation import api, planning
    from proband.study.loading.loader import load
    from proband.study.settings import parse_assignments, parse_setting

    plan, varied = load(study), {}
    settings = parse_assignments(assignments, plan.study.settings)
    for text in vary:
        key, equals, values = text.partition("=")
        if not equals:
            raise ProbandError(f"--vary {text} lists no values.\nWrite --vary {text}=A,B.")
        varied[key] = [parse_setting(key, one, plan.study.settings) for one in values.split(",")]
    if estimate:
        factors = (given[name] for name in ("agents", "n", "models", "temperatures"))
        design = planning.cross(plan, *factors, varied)  # type: ignore[call-arg]
        session_options = planning.session_options(design, None, settings, given["seed"])
        total = len(design.cells) * design.n
        click.echo(
            f"{total:,} participants. {planning.estimate(plan, session_options, given['price'])}"
        )
        return
    try:
        result = api.simulate(plan, vary=varied, settings=settings, **given)  # type: ignore[arg-type]
    except KeyboardInterrupt:
        click.echo("Stopped. The same command goes on from here.", err=True)
        sys.exit(130)
    for title, block in result.report().items():
        _print_block(title, block)
    click.echo(f"\nFor the data: proband export {result.session} --shape long", err=True)


def _print_block(title: str, block: Any) -> None:
    """Print one part of the study's report. A chart or a comparison becomes a table."""
    from proband.export.formats.text import figure
    from proband.study.reports.charts import Chart
    from proband.study.reports.compare import Compare

    def interval(one: Any) -> dict[str, str]:
        return (
            {} if one.low is None else {"95% interval": f"{figure(one.low)} to {figure(one.high)}"}
        )

    if isinstance(block, Chart):
        largest = max((abs(point.value) for point in block.points), default=0) or 1
        rows = [
            {block.x: point.x, **({block.by: point.series} if block.by else {})}
            | {block.y or "count": point.value, **interval(point)}
            | {"n": point.n, "": "#" * round(_BAR_WIDTH * abs(point.value) / largest)}
            for point in block.points
        ]
        print_table(title, rows, "" if rows else "No data.")
    elif isinstance(block, Compare):
        rows = [
            {"column": one.x, "level": one.level, "base": block.base[one.x]}
            | {"difference": one.value, **interval(one), "p": f"{one.p:.3f}", "n": one.n}
            for one in block.estimates
        ]
        print_table(title, rows, block.message or "\n".join([block.method, *block.warnings]))
    elif isinstance(block, str):
        print_table(title, [], block)
    else:
        print_table(title, block, "" if block else "No data.")
