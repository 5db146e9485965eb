"""Defines `proband code`, which has a language model code written answers."""

import sys
from contextlib import closing
from pathlib import Path

import click

from proband.cli import options

_LEFT_UNCODED = {
    "unclear": "its replies could not be read",
    "cut_off": "its replies were cut off",
    "declined": "the model or its filter refused",
    "failed": "they are too long for the model",
}


@click.command()
@click.argument("name", metavar="SESSION")
@click.argument("field")
@click.option(
    "--codes",
    "file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A table with the columns code and definition.  [default: the last one used]",
)
@click.option("--model", help="The language model.  [default: the last one used, or PROBAND_MODEL]")
@click.option("--temperature", type=float, help="How much the model's replies vary.")
@options.budget_tokens
@options.budget_money
@options.price
@options.concurrency
@click.option(
    "--estimate", is_flag=True, help="Only estimate the tokens and the cost. No model is called."
)
@options.db
def code(
    name: str,
    field: str,
    file: Path | None,
    model: str | None,
    temperature: float | None,
    budget_tokens: int | None,
    budget_money: float | None,
    price: tuple[float, float] | None,
    concurrency: int,
    estimate: bool,
    db: str,
) -> None:
    """Let a language model code the written answers to a field.

    FIELD may also be an interview, or a chat with a model. After Ctrl-C or any other stop, run the
    same command again to resume.
    """
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from proband.agents.endpoints.client import ModelClient
    from proband.export.snapshot import Snapshot
    from proband.services.coding import definitions
    from proband.services.coding.coder import Coder, CodingBudget, CodingProgress
    from proband.store.database import open_database

    budget = CodingBudget(budget_tokens, budget_money, price)
    with closing(open_database(db, create=False)) as database:
        with database.read() as tx:
            snapshot = Snapshot(tx, name, personal=False)
            progress = CodingProgress(
                snapshot, definitions.planned(snapshot, field, file, model, temperature)
            )
        click.echo(progress.estimate(price))
        if estimate:
            return
        progress.coding = definitions.define(database, name, progress.coding)
        coder, total = (
            Coder(database, progress, budget, ModelClient(concurrency)),
            len(progress.answers),
        )
        columns = *Progress.get_default_columns(), MofNCompleteColumn()
        try:
            with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
                task = bar.add_task("", total=total, completed=total - len(progress.to_do))
                outcomes = coder.run(
                    lambda: bar.update(task, advance=1, description=f"{coder.tokens:,} tokens")
                )
        except KeyboardInterrupt:
            click.echo("Stopped. The same command goes on from here.", err=True)
            sys.exit(130)
    left = {_LEFT_UNCODED[o]: count for o, count in outcomes.items() if o in _LEFT_UNCODED}
    click.echo(
        f"{total - sum(left.values()):,} of {total:,} answers are labelled by "
        f"{progress.coding.source}. That has taken {coder.tokens:,} tokens."
    )
    for reason, count in left.items():
        click.echo(f"Left blank, because {reason}: {count:,}.")
    if left:
        click.echo("The export Transcripts has each reply. Another run asks again for unread ones.")
    click.echo("Before you rely on the labels, code a sample yourself, under Coding > Check it.")
