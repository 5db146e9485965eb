"""Commands for writing a study: new, check, test."""

import math
import shutil
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from proband.cli import options
from proband.study.errors import ProbandError

if TYPE_CHECKING:
    from proband.study.plan import Plan
    from proband.testing.bots import Report


@click.command()
@click.argument("name", type=click.Path(path_type=Path))
@click.option("--template", default="starter", show_default=True, help="The study to copy.")
def new(name: Path, template: str) -> None:
    """Create a study's folder, with a test."""
    from proband.study.loading import find, load, source_in

    if name.exists() and (name.is_file() or any(name.iterdir())):
        raise ProbandError(f"{name} exists already.\nChoose another name.")
    plan = load(find(template))
    tests = [path.name for path in plan.folder.glob("test_*.py")]
    for file in [*plan.files, *tests]:
        if (plan.folder / file).is_file():
            (name / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(plan.folder / file, name / file)
    click.echo(f"Created {source_in(name)}. Edit it, and see it with: proband dev {name}")


@click.command()
@click.argument("study")
@click.option("--write-locales", is_flag=True, help="Add untranslated texts to locales/*.po.")
def check(study: str, write_locales: bool) -> None:
    """Look for mistakes without running the study."""
    from proband.study import checks, translations
    from proband.study.loading import load, load_unchecked

    if write_locales:
        for path in translations.write_catalogs(load_unchecked(study)):
            click.echo(f"Wrote {path}")
    plan = load(study)
    for advice in (*checks.advice(plan), *translations.untranslated(plan)):
        click.secho(f"Warning: {advice}", fg="yellow", err=True)
    fields = sum(len(page.fields) for page in plan.pages.values())
    click.echo(f"{plan.name} loads: {_count(len(plan.pages), 'page')}, {_count(fields, 'field')}.")


@click.command()
@click.argument("study")
@click.option(
    "-n",
    "count",
    type=click.IntRange(1),
    help="How many bots.  [default: whole groups, from 20; in a browser, from 4]",
)
@click.option("--browser", is_flag=True, help="Play in Chromium, against a real server.")
@click.option("--seed", type=int, default=1, show_default=True, help="The same seed, the same run.")
@options.settings
def test(study: str, count: int | None, browser: bool, seed: int, assignments: list[str]) -> None:
    """Let bots play the study with random valid answers."""
    from proband.study.loading import load
    from proband.study.settings import parse_assignments
    from proband.testing import in_process

    plan = load(study)
    settings = parse_assignments(assignments, plan.study.settings)
    play = _in_browser if browser else in_process.play
    whole_groups = math.ceil((4 if browser else 20) / plan.group_size) * plan.group_size
    report = play(plan, count or whole_groups, seed, settings)
    endings = ", ".join(f"{number} {status}" for status, number in report.statuses.most_common())
    bots, pages = _count(report.statuses.total(), "bot"), _count(len(report.moves), "move")
    click.echo(f"{bots} made {pages}: {endings}.")
    if report.unreached:
        click.secho(f"No bot reached: {', '.join(report.unreached)}.", fg="yellow")
    if plan.study.rates.currency or any(report.payments):
        money = plan.language(None).money
        click.echo(f"Payments: {money(min(report.payments))} to {money(max(report.payments))}.")
    for problem in report.problems:
        click.secho(f"\n{problem}", fg="red", err=True)
    if report.problems:
        sys.exit(1)
    click.secho("Passed.", fg="green")


def _in_browser(plan: "Plan", count: int, seed: int, settings: dict[str, Any]) -> "Report":
    from proband.runtime import sessions
    from proband.runtime.engine import Engine
    from proband.store.database import open_database
    from proband.testing import browser
    from proband.testing.served import served

    with tempfile.TemporaryDirectory() as folder, browser.chromium() as chromium:
        path, name = str(Path(folder, "bots.db")), f"{plan.name}-bots"
        with closing(open_database(path)) as db:
            with db.write() as tx:
                opening = sessions.Opening(name, settings, seed, count, test=True, stand_ins=True)
                sessions.open_session(tx, plan, time.time(), opening)
            with served([plan.folder, "--db", path]) as server:
                return browser.play(chromium, Engine(db, [plan]), server.url, name, count, seed)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
