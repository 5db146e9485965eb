"""Defines the commands for writing a study: `new`, `check` and `test`."""

import math
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from proband.cli import options
from proband.cli.printing import print_warnings
from proband.core.code_timer import make_sleep_interruptible
from proband.core.errors import ProbandError, counted

if TYPE_CHECKING:
    from proband.study.loading.plan import Plan
    from proband.testing.bots import Report


@click.command()
@click.argument("name", type=click.Path(path_type=Path))
@click.option("--template", default="starter", show_default=True, help="The study to copy.")
def new(name: Path, template: str) -> None:
    """Create a folder with a new study and a test for it."""
    from proband.study.loading.loader import find, load, source_in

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
@click.option(
    "--write-locales", is_flag=True, help="Add the texts that need translating to locales/*.po."
)
def check(study: str, write_locales: bool) -> None:
    """Look for mistakes in a study without running it."""
    from proband.study.loading import checks
    from proband.study.loading.loader import load, load_unchecked
    from proband.study.text import translations

    if write_locales:
        for path in translations.write_catalogs(load_unchecked(study)):
            click.echo(f"Wrote {path}")
    plan = load(study)
    checks.refuse_sure_failure(plan)
    found = *checks.warnings(plan), *translations.untranslated(plan), *checks.open_todos(plan)
    print_warnings(found)
    fields = sum(len(page.fields) for page in plan.pages.values())
    pages = counted(len(plan.pages), "page")
    click.echo(f"{plan.name} loads: {pages}, {counted(fields, 'field')}.")


@click.command()
@click.argument("study")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write.  [default: NAME-questionnaire.html]",
)
@click.option("--language", metavar="CODE", help="The language of the study's texts.")
def questionnaire(study: str, output: Path | None, language: str | None) -> None:
    """Write a study's pages, logic, arms and codes as one file for printing."""
    from proband.export.questionnaire.document import as_html
    from proband.study.loading.loader import load

    plan = load(study)
    output = output or Path(
        "-".join(filter(None, [plan.name, "questionnaire", language])) + ".html"
    )
    if output.suffix.lower() not in (".html", ".htm"):
        raise ProbandError(
            "The questionnaire is a web page, so its name must end in .html.\n"
            "For a PDF, open that file in a browser and print it."
        )
    try:
        output.write_text(as_html(plan, language), "utf-8")
    except OSError as error:
        raise ProbandError(f"{output} cannot be written: {error.strerror}.") from None
    click.echo(f"Wrote {output}. Open it in a browser to print it, or to save it as a PDF.")


@click.command()
@click.argument("study")
@click.option(
    "-n",
    "count",
    type=click.IntRange(1),
    help="The number of bots.  [default: 20, or 4 with --browser, rounded up to whole groups]",
)
@click.option("--browser", is_flag=True, help="Let the bots click and type in Chromium.")
@click.option(
    "--chaos",
    is_flag=True,
    help="Let the bots double-click, reload and leave, and kill the server while they play. "
    "With --browser, let them slip as people do.",
)
@click.option(
    "--seed",
    type=int,
    default=1,
    show_default=True,
    help="The seed for the random choices. The same seed gives the same run.",
)
@options.settings
@click.option("--db", metavar="FILE", help="With --chaos, keep the session in this database.")
def test(
    study: str,
    count: int | None,
    browser: bool,
    chaos: bool,
    seed: int,
    assignments: list[str],
    db: str | None,
) -> None:
    """Test a study with bots that give random valid answers."""
    from proband.study.loading import checks
    from proband.study.loading.loader import load
    from proband.study.settings import parse_assignments
    from proband.testing import in_process
    from proband.testing.chaos.run import run_with_faults
    from proband.testing.chaos.server import SUFFIX

    if db and browser:
        raise ProbandError("A test in the browser stores nothing.\nLeave out --db or --browser.")
    if db and not chaos:
        raise ProbandError(
            "A test stores its session only with --chaos.\nAdd --chaos, or leave out --db."
        )
    make_sleep_interruptible()
    plan = load(study, SUFFIX if chaos and not browser else "")
    settings = parse_assignments(assignments, plan.study.settings)
    count = count or math.ceil((4 if browser else 20) / plan.group_size) * plan.group_size
    if browser or chaos:
        with tempfile.TemporaryDirectory() as folder:
            play = partial(_play_in_browser, slips=chaos) if browser else run_with_faults
            report = play(plan, count, seed, settings, db or str(Path(folder, "bots.db")))
    else:
        report = in_process.play(plan, count, seed, settings)
    warnings = list(checks.warnings(plan))
    print_warnings(warnings)
    _print_report(plan, report)
    if db:
        click.echo(f'The session is kept as "{report.session}".')
    if report.problems:
        mode = ["--browser"] * browser + ["--chaos"] * chaos
        overrides = [word for assignment in assignments for word in ("--set", assignment)]
        line = shlex.join([study, *mode, "-n", str(count), "--seed", str(seed), *overrides])
        click.echo(f"\nTo repeat this run: proband test {line}", err=True)
        sys.exit(1)
    click.secho("Passed.", fg="green")
    if warnings:
        click.secho(f"But see the {counted(len(warnings), 'warning')} above.", fg="yellow")


def _print_report(plan: "Plan", report: "Report") -> None:
    endings = ", ".join(f"{number} {status}" for status, number in report.statuses.most_common())
    bots = counted(report.statuses.total(), "bot")
    click.echo(f"{bots} made {counted(len(report.moves), 'move')}: {endings}.")
    if report.faults:
        faults = (f"{name} {number}" for name, number in report.faults.most_common())
        click.echo(f"Faults: {', '.join(faults)}.")
    for step, arms in report.arms.items():
        shares = (f"{arm} {assigned} ({kept})" for arm, (assigned, kept) in sorted(arms.items()))
        click.echo(f"Arms of {step}, assigned (and kept): {', '.join(shares)}.")
    if report.unreached:
        click.secho(f"No bot reached: {', '.join(report.unreached)}.", fg="yellow")
    for way in report.untaken:
        click.secho(way, fg="yellow")
    if report.buttons_needed:
        click.echo(f"To let the bots go on, the test pressed: {', '.join(report.buttons_needed)}.")
    if report.buttons_unused:
        click.secho(f"The test could not press: {', '.join(report.buttons_unused)}.", fg="yellow")
    if report.payments and (plan.study.rates.currency or any(report.payments)):
        money = plan.language(None).money
        click.echo(f"Payments: {money(min(report.payments))} to {money(max(report.payments))}.")
    for where, seconds in plan.code_timer.slow_functions():
        click.secho(
            f"Warning: {where}: This function took {seconds:.1f} s, and everyone else waits while "
            "it runs.\nPut slow work into a Call step.",
            fg="yellow",
        )
    for problem in report.problems:
        click.secho(f"\n{problem}", fg="red", err=True)


def _play_in_browser(
    plan: "Plan", count: int, seed: int, settings: Mapping[str, Any], location: str, slips: bool
) -> "Report":
    """Start a server on the database at `location`, and let bots play the study in Chromium."""
    from proband.runtime.engine import Engine
    from proband.runtime.sessions.lifecycle import SessionOptions
    from proband.services import sessions
    from proband.store.database import open_database
    from proband.testing import browser
    from proband.testing.chaos import browser_run
    from proband.testing.server import served

    with browser.chromium() as chromium, closing(open_database(location)) as db:
        options = SessionOptions(f"{plan.name}-bots", settings, seed, count, stand_ins=True)
        name = sessions.open_test_session(db, plan, time.time(), options)
        with served([plan.folder, "--db", location]) as server:
            play = browser_run.play if slips else browser.play
            return play(chromium, Engine(db, [plan]), server.url, name, count, seed)
