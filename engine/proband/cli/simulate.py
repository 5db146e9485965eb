"""Defines `proband simulate`, which lets agents play a study in place of people."""

import sys
from collections.abc import Mapping
from typing import Any

import click

from proband.cli import options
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
    """Print one part of the study's report: a text, a table, or a chart as a table with bars."""
    from rich.console import Console
    from rich.table import Table

    from proband.export.formats.text import figure
    from proband.study.charts import Chart

    def text(value: Any) -> str:
        # Text from a model or a participant must not send control codes to the terminal.
        return "".join(c if c.isprintable() or c == "\n" else " " for c in figure(value))

    console = Console(
        width=None if sys.stdout.isatty() else 200, markup=False, highlight=False, emoji=False
    )
    console.print(f"\n{text(title)}", style="bold")
    rows: list[Mapping[str, Any]] = [] if isinstance(block, str | Chart) else block
    if isinstance(block, Chart):
        largest = max((abs(point.value) for point in block.points), default=0) or 1
        rows = [
            {block.x: point.x, **({block.by: point.series} if block.by else {})}
            | {block.y or "count": point.value}
            | (
                {"95% interval": f"{figure(point.low)} to {figure(point.high)}"}
                if point.low is not None
                else {}
            )
            | {"n": point.n, "": "#" * round(_BAR_WIDTH * abs(point.value) / largest)}
            for point in block.points
        ]
    if not rows:
        console.print(text(block) if isinstance(block, str) else "No data.")
        return
    columns = list(dict.fromkeys(column for row in sorted(rows, key=len)[::-1] for column in row))
    table = Table(*map(text, columns), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(text(row.get(column)) for column in columns))
    console.print(table)
