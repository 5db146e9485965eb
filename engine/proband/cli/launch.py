"""Starts a server for `proband serve`, `dev` and `demo`."""

import os
import socket
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import click

from proband.agents.llm.settings import unconnected
from proband.cli.printing import print_warnings
from proband.core import limits
from proband.core.errors import ProbandError, counted
from proband.runtime.engine import Engine
from proband.runtime.sessions import deploy
from proband.runtime.sessions.lifecycle import SessionOptions
from proband.services import sessions
from proband.services.actor import Actor
from proband.services.backups import BackupPlan
from proband.services.mail.mailer import site_address
from proband.services.mail.smtp import MailServer
from proband.store import codec
from proband.store.accounts.activity import ActivityKind
from proband.store.database import is_url, open_database
from proband.study.loading import checks
from proband.study.loading.loader import load
from proband.study.loading.plan import Plan
from proband.study.settings import parse_assignments, require_setting
from proband.web.admin.auth import passwords
from proband.web.server import logs, process, run


@dataclass(frozen=True)
class Launch:
    """Holds the options with which a server starts.

    `run` loads the studies, opens their sessions, prints the links and then serves.
    """

    studies: Sequence[str]
    db: str
    assignments: Sequence[str] = ()
    suffix: str = ""
    """A suffix such as "-dev" makes the sessions test sessions, which `proband serve` ignores."""
    workers: int = 1
    force: bool = False
    model_calls: int = limits.MODEL_CALLS
    backups: BackupPlan | None = None

    def run(self, listener: socket.socket) -> None:
        """Serve on the listening socket until the server is stopped."""
        run.prepare_process()
        logs.set_up(discreet=not self.suffix)
        plans = self._load()
        url, mail_server = (
            run.address(listener),
            None if self.suffix else MailServer.from_environment(),
        )
        site = url if self.suffix else site_address(url, mail_server)
        self._prepare(plans, url)
        self._say_how_mails_go(plans, site, mail_server)
        if any(len(unconnected(plan)) < len(plan.models) for plan in plans):
            # Importing this later, in a worker, would hold up participants' pages for a second.
            import openai  # noqa: F401
        calls_per_worker = max(1, self.model_calls // self.workers)
        app = partial(
            process.start, self.db, plans, self.suffix, calls_per_worker, site, self.backups
        )
        master = os.getpid()
        for plan in plans:
            logs.log.info('Serving version %s of "%s".', plan.version, plan.name)
        code_seconds = max([limits.CODE_SECONDS, *(plan.study.code_timeout for plan in plans)])
        try:
            run.run(app, listener, self.workers, code_seconds)
        finally:
            if os.getpid() == master:
                # When the last connection closes, SQLite merges its write-ahead log into the
                # database file. A copy of that one file is then complete.
                if not is_url(self.db) and Path(self.db).exists():
                    open_database(self.db).close()
                logs.log.info("Stopped.")

    def _load(self) -> list[Plan]:
        """Load the studies, and check that each `--set` names a setting of at least one of them."""
        plans: dict[str, Plan] = {}
        for plan in (load(study, self.suffix) for study in self.studies):
            if plans.setdefault(plan.name, plan).folder != plan.folder:
                raise ProbandError(f'Two studies are called "{plan.name}".\nRename one folder.')
            _look_for_mistakes(plan)
        known_settings = {key: None for plan in plans.values() for key in plan.study.settings}
        for assignment in self.assignments:
            require_setting(assignment.partition("=")[0], known_settings)
        return list(plans.values())

    def _prepare(self, plans: list[Plan], url: str) -> None:
        """Open the sessions, deploy the studies, and print the links and any warnings."""
        # This runs once, before the workers are forked. The connection is closed again so that no
        # worker inherits it.
        with closing(open_database(self.db)) as db:
            engine = Engine(db, plans, server=self.suffix)
            for plan in plans:
                self._open_default_session(engine, plan)
            report = deploy.deploy_all(engine, self.force)
            for plan in plans if not self.suffix else ():
                what = f'started a server with version {plan.version} of "{plan.name}"'
                Actor.of_command().record_alone(db, ActivityKind.PUBLICATION, what)
            given = os.environ.get("PROBAND_ADMIN_PASSWORD")
            password = passwords.set_up(db, given, provisional=bool(self.suffix))
            with db.read() as tx:
                served, has_shared = engine.plans, not tx.logins.password_is_off()
                listed = [
                    session
                    for session in tx.state.sessions()
                    if session.runner in served and (session.name in served or not self.suffix)
                    if session.study in engine.initial_studies or not session.test
                ]
        if self.suffix:
            click.secho(f"Gallery: {url}/", bold=True)
        links = {f"{url}/join/{session.name}": session for session in listed}
        for link, session in links.items():
            note = "" if session.admits else " (closed)"
            click.echo(f"{link:{max(map(len, links))}}  {served[session.study].study.title}{note}")
        for session in listed:
            plan = served[session.study]
            if self.suffix and plan.matches:
                click.echo(f"All screens side by side: {url}/preview/{session.name}")
            elif plan.needs_everyone and session.admits and session.size is None:
                click.secho(
                    f'The session "{session.name}" has a step that waits for everyone, but no '
                    "size. Once everyone has joined, close the session in the admin.",
                    fg="yellow",
                )
        if without_model := [plan.name for plan in plans if unconnected(plan)]:
            outcome = "Scripts stand in for it" if self.suffix else "Its agents will not play"
            click.secho(
                f"No language model is connected for {', '.join(without_model)}. {outcome}.\n"
                "To connect one, set PROBAND_MODEL, and OPENAI_API_KEY or OPENAI_BASE_URL.",
                fg="yellow",
            )
        _print_report(report)
        click.echo(f"Admin: {url}/admin")
        if password:
            click.secho(f"Its password is {password}. Note it: it is not shown again.", bold=True)
        elif has_shared and not given:
            click.echo(
                "To change the password, start once with the new one in PROBAND_ADMIN_PASSWORD."
            )
        if (db.location or "").startswith("\\\\"):
            click.secho(
                f"{db.name} is on a network drive, where a lost connection can damage it.\n"
                "For a real session, use --db with a file on this computer's own disk.",
                fg="yellow",
            )
        if self.backups:
            click.echo(
                f"Backups go to {self.backups.folder}. The last {self.backups.keep} are kept."
            )
        kind = "Test data" if self.suffix else "Data"
        click.echo(f"{kind} are saved in {db.name}. Press Ctrl-C to stop.")
        if self.suffix and len(links) > 5:
            # So many links may have pushed the first line off the screen.
            click.secho(f"Start at the gallery: {url}/", bold=True)

    def _say_how_mails_go(self, plans: list[Plan], site: str, server: MailServer | None) -> None:
        if self.suffix or not (names := [plan.name for plan in plans if plan.study.contact]):
            return
        if server:
            click.echo(f"Mails are sent from {server.sender}, with links to {site}.")
        else:
            click.secho(
                f"No mails are sent for {', '.join(names)}, because PROBAND_SMTP is not set.\n"
                "The admin's tab Waves lists who is due.",
                fg="yellow",
            )

    def _open_default_session(self, engine: Engine, plan: Plan) -> None:
        """Open the session that is named after the study, unless an earlier start has done so."""
        defaults = plan.study.settings
        own = [text for text in self.assignments if text.partition("=")[0] in defaults]
        given = parse_assignments(own, defaults)
        with engine.db.read() as tx:
            session, test = tx.state.session(plan.name), bool(self.suffix)
        stand_ins = test and bool(unconnected(plan))
        options = SessionOptions(plan.name, given, test=test, stand_ins=stand_ins)
        if session is None:
            sessions.open_session(engine, plan, options, Actor.of_command(), exist_ok=True)
        elif session.study != plan.name:
            raise ProbandError(
                f'The session "{plan.name}" runs the study "{session.study}".\n'
                "Rename this study's folder, or use another --db."
            )
        elif self.suffix:
            sessions.reconfigure_test_session(engine.db, plan, options)
        else:
            _compare_settings(plan, codec.from_text(session.settings), given)


def _look_for_mistakes(plan: Plan) -> None:
    """Print what `proband check` warns of. Code that it cannot read must not stop a study."""
    try:
        print_warnings([*checks.warnings(plan), *checks.open_todos(plan)])
    except Exception:
        logs.log.exception('Proband could not look for mistakes in "%s".', plan.name)


def _print_report(report: deploy.DeployReport) -> None:
    """Say who does not get the new version of an edited study, and print any warnings."""
    if report.keeping:
        people = counted(report.keeping, "participant")
        click.echo(f"{people} had already started, and will finish the earlier version.")
    for name in report.skipped:
        click.echo(f'The session "{name}" stays on an earlier version of its study.')
    for warning in report.warnings:
        click.secho(f"Warning: {warning}", fg="yellow")


def _compare_settings(plan: Plan, stored: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    """Report each setting whose value differs from the one that the session was opened with.

    A session's settings never change, or its participants could not be compared. A different value
    from `--set` is an error. A changed default in the study only gives a warning.
    """
    for key, wanted in {**plan.study.settings, **given}.items():
        current = stored.get(key, plan.study.settings[key])
        if codec.to_text(current) == codec.to_text(wanted):
            continue
        message = (
            f'The session "{plan.name}" keeps {key}={current}, with which it was opened.\n'
            f"To use {key}={wanted}, open another session: "
            f"proband session new {plan.name} --set {key}=..."
        )
        if key in given:
            raise ProbandError(message)
        click.secho(message, fg="yellow", err=True)
