"""Defines the commands for sessions and their data: `session` and `export`."""

import sys
import time
from contextlib import closing
from pathlib import Path

import click

from proband.cli import options
from proband.cli.output import open_output, record_export, require_other_file
from proband.core.errors import ProbandError
from proband.export.formats.registry import FORMATS


@click.group()
def session() -> None:
    """Open, list and close sessions.

    A session is one run of a study, with its own link and data. You can use these commands while
    the server runs.
    """


@session.command("new")
@click.argument("study")
@click.argument("name", required=False)
@options.settings
@click.option(
    "--seed", type=int, help="The seed for all the session's random draws.  [default: random]"
)
@click.option("--size", type=click.IntRange(1), help="Admit no more than this many people.")
@click.option("--test", is_flag=True, help="Mark the session's data as test data.")
@options.db
def new_session(
    study: str,
    name: str | None,
    assignments: list[str],
    seed: int | None,
    size: int | None,
    test: bool,
    db: str,
) -> None:
    """Open a new session of a study.

    If you leave out NAME, the session is named after the study.
    """
    from proband.runtime.engine import Engine
    from proband.runtime.sessions.lifecycle import SessionOptions
    from proband.services import sessions
    from proband.services.actor import Actor
    from proband.store.database import open_database
    from proband.study.loading.loader import load
    from proband.study.settings import parse_assignments

    plan = load(study)
    settings = parse_assignments(assignments, plan.study.settings)
    session_options = SessionOptions(name, settings, seed, size, test)
    with closing(open_database(db)) as database:
        name = sessions.open_session(
            Engine(database, [plan]), plan, session_options, Actor.of_command()
        )
    click.echo(f'Opened the session "{name}". Its link is /join/{name} on the server.')


@session.command("list")
@options.db
def list_sessions(db: str) -> None:
    """List the sessions and count their participants."""
    from rich.console import Console
    from rich.table import Table

    from proband.store.database import open_database

    table = Table("Session", "Study", "Entry", "Participants", box=None, pad_edge=False)
    with closing(open_database(db, create=False)) as database, database.read() as tx:
        for found in tx.state.sessions():
            counts = [f"{n} {status}" for status, n in tx.state.statuses(found.name).items()]
            if parked := tx.state.parked(found.name):
                counts.append(f"{len(parked)} of the active ones stopped by an error")
            entry = "open" if found.admits else "closed" if found.closed else "full"
            entry = "simulation" if found.design else entry
            entry += ", test" if found.test else ""
            table.add_row(found.name, found.study, entry, ", ".join(counts) or "none")
    # In a pipe or a file, Rich would assume a narrow screen and cut long names short.
    Console(width=None if sys.stdout.isatty() else 500, markup=False).print(table)


@session.command("close")
@click.argument("name")
@options.db
def close_session(name: str, db: str) -> None:
    """Close a session to new participants.

    Those who have already started can still finish.
    """
    from proband.services import sessions
    from proband.services.actor import Actor
    from proband.store.database import open_database

    with closing(open_database(db, create=False)) as database:
        sessions.close_session(database, name, time.time(), Actor.of_command())
    click.echo(f'Closed the session "{name}".')


@click.command()
@click.argument("names", metavar="SESSION...", nargs=-1, required=True)
@click.option(
    "--shape",
    default="wide",
    show_default=True,
    help="The table to export: wide, long, answers, payments, bonuses, payment_runs, balances, "
    "transcripts, codes, codebook, log, records:NAME, conjoint:NAME or collection:NAME. Use "
    "uploads for a zip of the uploaded files.",
)
@click.option(
    "--format",
    "format_name",
    type=click.Choice(list(FORMATS)),
    help="The file format.  [default: from the file's ending, otherwise csv]",
)
@click.option("--personal", is_flag=True, help="Include the answers to fields marked personal.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write.  [default: print in the terminal]",
)
@options.db
def export(
    names: tuple[str, ...],
    shape: str,
    format_name: str | None,
    personal: bool,
    output: Path | None,
    db: str,
) -> None:
    """Export a session's data, or those of several sessions of one study as one table.

    You can do this while the server runs. Beside a CSV file, it writes an R script that reads the
    file with types and labels.
    """
    from proband.export.exporter import Export, RScript
    from proband.store.database import open_database

    ending = output.suffix.lower().lstrip(".") if output else ""
    require_other_file(output, db)
    if ending == "xls" and not format_name:
        raise ProbandError("Proband cannot write .xls files.\nEnd the file's name with .xlsx.")
    ending = "sqlite" if ending in ("db", "sqlite3") else ending
    format_name = format_name or (ending if ending in FORMATS else "csv")
    requested = Export(names[0], shape, format_name, personal, names[1:])
    script = RScript(output.name) if output and ending == format_name == "csv" else None
    if requested.binary and output is None and sys.stdout.isatty():
        raise ProbandError(
            "This export is not text, so it cannot be printed in the terminal.\n"
            f"Name a file to write it to, as in -o {requested.file_name}"
        )
    with closing(open_database(db, create=False)) as database, open_output(output) as file:
        warnings = requested.write(database, file, script)
        record_export(database, requested.describe(), names[0])
    for warning in warnings:
        click.secho(warning, fg="yellow", err=True)
    if output:
        click.echo(f"Wrote {output}.", err=True)
    if output and script and script.text:
        _write_r_script(output.with_suffix(".R"), script.text)


def _write_r_script(path: Path, text: str) -> None:
    """Write the script, unless the researcher has one of their own under that name."""
    from proband.export.formats.r_script import FIRST_LINE

    if path.exists() and not (path.is_file() and path.read_bytes().startswith(FIRST_LINE.encode())):
        click.secho(f"Wrote no R script, because {path} is your own.", fg="yellow", err=True)
        return
    with open_output(path) as file:
        file.write(text.encode())
    click.echo(f"Wrote {path}, which reads it into R with types and labels.", err=True)
