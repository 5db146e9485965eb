"""Defines the commands that run a server: `demo`, `dev` and `serve`."""

import re
from pathlib import Path

import click

from proband.cli import options

_UNITS = {"s": 1, "m": 60, "min": 60, "": 60, "h": 3600, "d": 86_400}


def _seconds(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    """Turn a time such as "6h" into seconds. A number alone is in minutes."""
    if text is None:
        return None
    found = re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]+)?) ?(s|m|min|h|d|)", text.strip().lower())
    if not found or (seconds := float(found[1]) * _UNITS[found[2]]) < 1:
        raise click.BadParameter("Write it like 30m, 6h or 1d.")
    return seconds


@click.command()
@options.host
@options.port
@options.db
def demo(host: str, port: int, db: str) -> None:
    """Try out the studies that come with Proband."""
    from proband.cli.launch import Launch
    from proband.study.loading.loader import bundled
    from proband.web.server.run import listen

    Launch([*map(str, bundled().values())], db, suffix="-demo").run(listen(host, port))


@click.command()
@click.argument("studies", metavar="STUDY...", nargs=-1, required=True)
@options.host
@options.port
@options.settings
@options.db
def dev(studies: list[str], host: str, port: int, assignments: list[str], db: str) -> None:
    """Serve studies while you write them.

    The server reloads whenever you save a file. Your answers go into a test session called
    STUDY-dev, apart from real data.
    """
    from proband.cli.launch import Launch
    from proband.cli.reloader import supervise
    from proband.web.server.run import listen

    supervise(Launch(studies, db, assignments, suffix="-dev"), listen(host, port))


@click.command()
@click.argument("studies", metavar="[STUDY]...", nargs=-1)
@options.host
@options.port
@click.option(
    "--workers",
    type=click.IntRange(1),
    default=1,
    show_default=True,
    help="How many processes answer participants.",
)
@options.settings
@options.concurrency
@click.option(
    "--force",
    is_flag=True,
    help="Start even if an edit to a study would harm a running session's data.",
)
@click.option(
    "--backup-every",
    metavar="TIME",
    callback=_seconds,
    help="Copy the whole database this often, such as 30m, 6h or 1d.",
)
@click.option(
    "--backup-keep",
    type=click.IntRange(1),
    default=24,
    show_default=True,
    help="How many of those backups to keep.",
)
@click.option(
    "--backup-folder",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    default="backups",
    show_default=True,
    help="Where to put them.",
)
@options.db
def serve(
    studies: list[str],
    host: str,
    port: int,
    workers: int,
    assignments: list[str],
    concurrency: int,
    force: bool,
    backup_every: float | None,
    backup_keep: int,
    backup_folder: Path,
    db: str,
) -> None:
    """Serve studies to real participants.

    The first time that you serve a study, this opens a session with the study's name. Without a
    STUDY, it serves the admin with its builder, and the studies that you have deployed from there.
    """
    from proband.cli.launch import Launch
    from proband.services.backups import BackupPlan
    from proband.web.server.run import listen

    backups = BackupPlan(backup_every, backup_folder, backup_keep) if backup_every else None
    launch = Launch(studies, db, assignments, "", workers, force, concurrency, backups)
    launch.run(listen(host, port))
