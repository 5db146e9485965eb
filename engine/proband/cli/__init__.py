"""Defines the `proband` command and its subcommands.

Each subcommand imports what it needs only when it runs, so that `--help` appears quickly.
"""

import gc
import sys
from typing import Any

import click

from proband.cli import (
    coding,
    data,
    develop,
    importing,
    maintenance,
    planning,
    serve,
    simulate,
    users,
)
from proband.core.errors import ProbandError


class _Commands(click.Group):
    """Lists the subcommands in the order added, and prints a `ProbandError` without a traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ProbandError as error:
            click.secho(str(error), err=True, fg="red")
            sys.exit(1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="proband")
def main() -> None:
    """Run surveys and behavioural experiments in the browser.

    A STUDY is a folder with a study.py or study.json, or the name of a study that comes with
    Proband. To try those studies, run: proband demo
    """
    # With Python's default threshold, the garbage collector takes a tenth of the running time.
    gc.set_threshold(10_000)


for command in (
    serve.demo,
    develop.new,
    importing.import_survey,
    serve.dev,
    develop.check,
    develop.test,
    develop.questionnaire,
    planning.power,
    planning.register,
    serve.serve,
    simulate.simulate,
    users.user,
    data.session,
    data.export,
    coding.code,
    maintenance.verify,
    maintenance.archive,
    maintenance.erase,
    maintenance.backup,
    maintenance.copy,
):
    main.add_command(command)
