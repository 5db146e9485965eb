"""Defines the command `import`, which makes a study from a Qualtrics survey."""

import json
import os
import re
import shlex
from pathlib import Path

import click

from proband.core import limits
from proband.core.errors import ProbandError, counted


@click.command("import")
@click.argument("file", type=click.Path(path_type=Path))
@click.argument("folder", type=click.Path(path_type=Path), required=False)
@click.option("--json", "as_json", is_flag=True, help="Print what became of each question as JSON.")
def import_survey(file: Path, folder: Path | None, as_json: bool) -> None:
    """Make a study from a Qualtrics survey file (.qsf).

    FOLDER must not exist yet. By default, it is named after the file.
    """
    from proband.qualtrics import importer, report

    folder = folder or Path(re.sub(r"[^\w-]+", "_", file.stem).strip("_-") or "survey")
    if os.path.lexists(folder):
        raise importer.folder_exists(folder)
    try:
        with file.open("rb") as stream:
            content = stream.read(limits.IMPORT_BYTES + 1)
    except OSError as error:
        raise ProbandError(f"{file} cannot be read: {error.strerror}.") from None
    survey = importer.convert(content, str(file))
    survey.write(folder)
    if as_json:
        click.echo(json.dumps(survey.account.as_json(), indent=2))
        return
    click.echo(f"Created {folder}. {report.summary(survey.account)}")
    click.echo(f'Participants see the title "{survey.title}".')
    if todos := sum(bool(item.todos) for item in survey.account.listed()):
        click.secho(f"Before fielding, look at {counted(todos, 'to-do')}.", fg="yellow")
    click.echo(f"Read {folder / report.FILE}, which says what differs.")
    click.echo(f"To edit the study in the builder, run: proband serve {shlex.quote(str(folder))}")
