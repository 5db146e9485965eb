"""Defines the commands that look after data: `verify`, `archive`, `erase`, `backup` and `copy`."""

import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from proband.cli import options
from proband.cli.output import open_output, record_export, require_other_file
from proband.core.errors import ProbandError, counted

if TYPE_CHECKING:
    from proband.audit.verify.findings import Findings
    from proband.store.transaction import Transaction

_MAX_UNITS_LISTED = 50
_study_option = click.option(
    "--study",
    metavar="FOLDER",
    help="Use the study's code in this folder.  [default: the folder it was served from]",
)
_stored_source_option = click.option(
    "--run-stored-source",
    "stored",
    is_flag=True,
    help="Run the study's code that is stored with the data. Do so only if you trust "
    "whoever made the data.",
)


@click.command()
@click.argument("name", metavar="SESSION")
@_study_option
@_stored_source_option
@options.db
def verify(name: str, study: str | None, stored: bool, db: str) -> None:
    """Check a session's data against its log and study.

    This replays the session with the study's code and reports any difference. SESSION may also be
    an archive's zip file. No language model is called, and no data are changed.
    """
    from proband.archive.read import opened
    from proband.audit.verify.findings import Findings
    from proband.audit.verify.registration import registration_notes
    from proband.audit.verify.session import verify as verify_session
    from proband.audit.verify.study_code import StudyCode
    from proband.runtime.sessions.lifecycle import require_session
    from proband.store.database import open_database

    findings, code = Findings(click.echo), StudyCode(study, stored)
    with ExitStack() as stack:
        # A session's name never contains a dot or a slash, so such a name must be a file's.
        if is_archive := "." in name or "/" in name:
            tx, session = stack.enter_context(opened(Path(name), findings))
        else:
            database = stack.enter_context(closing(open_database(db, create=False)))
            tx = stack.enter_context(database.read())
            session = require_session(tx, name)
        replay = not is_archive or bool(study or stored)
        verify_session(tx, session, code if replay else None, findings)
        findings.notes += registration_notes(tx, session)
    _print_findings(findings, replay)


def _print_findings(findings: "Findings", replayed: bool) -> None:
    for reason, units in findings.unchecked.items():
        click.secho(f"Not checked, because {reason}:", fg="yellow")
        for unit, steps in list(units.items())[:_MAX_UNITS_LISTED]:
            click.echo(f"  {unit}: what ran at or after {', '.join(steps)}")
        if len(units) > _MAX_UNITS_LISTED:
            click.echo(f"  and {len(units) - _MAX_UNITS_LISTED:,} more")
    for note in findings.notes:
        click.secho(note, fg="yellow")
    click.echo(f"Rebuilt the state from {counted(findings.events, 'event')}.")
    if replayed:
        click.echo(f"Replayed {counted(findings.runs, 'run')} of the study's code.")
    else:
        click.secho(
            "The study's code was not run. For that, name its folder with --study, or add "
            "--run-stored-source if you trust the archive.",
            fg="yellow",
        )
    if findings.differences:
        click.secho(f"{counted(findings.differences, 'difference')}.", fg="red")
        sys.exit(1)
    click.secho("No differences.", fg="green")


@click.command()
@click.argument("name", metavar="SESSION")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write.  [default: SESSION.zip]",
)
@_study_option
@_stored_source_option
@options.db
def archive(name: str, output: Path | None, study: str | None, stored: bool, db: str) -> None:
    """Write a session's replication archive for a journal.

    The archive is one zip file with the data, the study's code and its pages.
    """
    from proband.archive.write import write_archive
    from proband.audit.verify.study_code import StudyCode
    from proband.runtime.sessions.lifecycle import require_name
    from proband.store.database import open_database

    require_name(name, "session")
    output = output or Path(f"{name}.zip")
    require_other_file(output, db)
    with closing(open_database(db, create=False)) as database, open_output(output) as file:
        gaps = write_archive(database, name, StudyCode(study, stored), file)
        record_export(database, f'wrote an archive of "{name}"', name)
    for gap in gaps:
        click.secho(f"Left out: {gap}", fg="yellow")
    click.echo(
        f"Wrote {output}. It has no labels or personal fields.\n"
        "Before you publish it, check its free-text answers, uploads and source for names and keys."
    )


@click.command()
@click.argument("name", metavar="SESSION")
@click.argument("who", metavar="[PARTICIPANT]", required=False)
@click.option(
    "--personal",
    is_flag=True,
    help="Erase everyone's labels and personal fields, instead of one participant's data.",
)
@click.option("--yes", is_flag=True, help="Do not ask for confirmation.")
@options.db
def erase(name: str, who: str | None, personal: bool, yes: bool, db: str) -> None:
    """Erase one participant's data permanently.

    PARTICIPANT is their number or their label. You can do this while the server runs. It cannot be
    undone.
    """
    from proband.audit.erase import erasure
    from proband.services import sessions
    from proband.services.actor import Actor
    from proband.store.database import open_database

    if personal == (who is not None):
        raise ProbandError(
            "Give either one participant, or --personal for the whole session, but not both."
        )
    with closing(open_database(db, create=False)) as database:
        with database.read() as tx:
            number = None if who is None else _find_participant(tx, name, who)
            click.echo("\n".join(erasure.consequences(tx, name, number)))
        if (
            not yes
            and click.prompt("To erase, type the session's name", "", show_default=False) != name
        ):
            raise ProbandError("That is not the session's name. Nothing was erased.")
        sessions.erase(database, name, number, Actor.of_command())
    click.echo(erasure.DONE)


def _find_participant(tx: "Transaction", name: str, who: str) -> int:
    """Return the number of the participant whom `who` names, by number or by label.

    If it could mean two people, the researcher must write `number=7` or `label=7`.
    """
    from proband.runtime.sessions.joining import find_labelled
    from proband.runtime.sessions.lifecycle import require_session

    session = require_session(tx, name)
    label, digits = who.removeprefix("label="), who.removeprefix("number=")
    labelled = find_labelled(tx, name, label) if digits == who and label.isprintable() else None
    numbered = int(digits) if digits.isdecimal() and len(digits) < 10 else None
    found = {n for n in (labelled, numbered) if n and n <= session.joined}
    if len(found) > 1:
        raise ProbandError(
            f"{who} is a participant's number, and also the label of participant {labelled}.\n"
            f"Write number={who} or label={who}."
        )
    if not found:
        raise ProbandError(f'The session "{name}" has nobody with the number or label "{who}".')
    return found.pop()


@click.command()
@click.argument("file")
@options.db
def backup(file: str, db: str) -> None:
    """Copy the whole database into a new file.

    You can do this while the server runs. To restore a backup, copy the file and give that copy to
    `proband serve` with --db.
    """
    _copy(db, file)


@click.command()
@click.argument("source")
@click.argument("target")
def copy(source: str, target: str) -> None:
    """Copy a database, such as from SQLite to PostgreSQL.

    SOURCE and TARGET are each a file or a postgresql:// URL. TARGET must be new or empty. Stop the
    server first, because answers that arrive during the copy are not copied.
    """
    _copy(source, target)


def _copy(source: str, target: str) -> None:
    from proband.store import copying
    from proband.store.database import is_url, open_database

    with (
        closing(open_database(source, create=False)) as old,
        closing(open_database(target)) if is_url(target) else copying.new_file(Path(target)) as new,
    ):
        events = copying.copy(old, new)
        record_export(old, "copied the whole database")
    click.echo(f"Wrote {new.name if is_url(target) else target}, with {counted(events, 'event')}.")
