"""Defines `Sandbox` and `Participant`, with which a test plays a study.

They use the real runtime, with a database in memory and a clock that only the test moves.
"""

import datetime as dt
import os
import time
from collections.abc import Callable, Mapping
from typing import Any

from proband.core.errors import ProbandError, StudyError
from proband.core.ids import field_of
from proband.export.results.report import run_report
from proband.export.session_set import SessionSet
from proband.export.shapes import pooled
from proband.runtime.admin.commands import AdminCommand
from proband.runtime.jobs import claim
from proband.runtime.pages import submissions
from proband.runtime.pages.screen import Screen
from proband.runtime.pages.visit import Submission, Visit
from proband.runtime.sessions.joining import JoinRequest
from proband.runtime.sessions.lifecycle import SessionOptions
from proband.runtime.ticker import Ticker
from proband.runtime.variables.detached import detached_player
from proband.services import interventions, sessions
from proband.services.actor import Actor
from proband.services.in_memory import engine_in_memory
from proband.services.mail.mailer import Mailer
from proband.services.tasks import Tasks
from proband.store.waves.outbox import MailState
from proband.study import units
from proband.study.agents import Act
from proband.study.definition import Study
from proband.study.forms.view import PAGE, View
from proband.study.loading.loader import load
from proband.study.loading.plan import Plan
from proband.study.text.renderer import UNSET
from proband.study.text.templates import visible_text

_MAX_AGENT_MOVES = 5_000


class Sandbox:
    """Runs one session of a study in memory, for a test to play.

    `study` is a `Study`, the path of its folder, or the name of a bundled study. Time passes only
    when you call `advance`, and starts at `now` if you give a `datetime`. An error in the study's
    code is raised in the test.

        box = Sandbox(Study("Coffee", Page("drink", Integer("cups", "How many cups?"))))
        box.join().submit(cups=2)
        assert box.table()[0]["cups"] == 2
    """

    def __init__(
        self,
        study: Study | str | os.PathLike[str],
        seed: int = 1,
        settings: Mapping[str, Any] | None = None,
        size: int | None = None,
        now: dt.datetime | None = None,
    ) -> None:
        self._plan = study if isinstance(study, Plan) else load(study)
        self._session = "sandbox"
        self._now = (
            now.replace(tzinfo=now.tzinfo or dt.UTC).timestamp() if now else time.time() // 1
        )
        self._failures: list[StudyError] = []
        self._people: dict[str, Participant] = {}
        options = SessionOptions(
            self._session, settings or {}, seed, size, test=True, stand_ins=True
        )
        self._engine = engine_in_memory(
            self._plan, options, lambda: self._now, self._failures.append
        )
        self._mailer = Mailer(self._engine, "http://localhost")

    def join(self, **params: object) -> "Participant":
        """Open the public link with these URL parameters, press Start, and return the person.

        `_zone` is no parameter, but the time zone of their browser, such as "Europe/Berlin".
        """
        texts = {name: str(value) for name, value in params.items()}
        zone = texts.pop("_zone", None)
        request = JoinRequest(texts, zone=zone)
        token = self._engine.join(self._session, request)
        person = self._people.setdefault(token, Participant(self, token))
        person._load()
        return person

    def advance(self, seconds: float | dt.timedelta) -> None:
        """Move the clock forward. Each deadline on the way takes effect at its own time."""
        if isinstance(seconds, dt.timedelta):
            seconds = seconds.total_seconds()
        if seconds < 0:
            raise ValueError("Time cannot run backwards.")
        ticker, target = Ticker(self._engine), self._now + seconds
        while True:
            mail = self._mailer.next_due() if self._plan.study.contact else None
            due = min(filter(None, (ticker.next_due(), mail)), default=None)
            self._now = target if due is None else min(max(due, self._now), target)
            for person in self._people.values():
                if person._tab_open:
                    self._engine.ping(person._token)
            ticker.save_presence()
            fired = ticker.tick()
            self._run_due_jobs()
            if self._now == target and not fired:
                return

    def close(self) -> None:
        """Close the session to new participants, so that a step that waits for everyone can end."""
        sessions.close_session(self._engine.db, self._session, self._now, Actor())
        self.advance(0)

    def table(self, shape: str = "wide", personal: bool = False) -> list[dict[str, Any]]:
        """Return the data in one of the export shapes, as a list with a dict for each row."""
        with self._engine.db.read() as tx:
            return pooled.table(SessionSet(tx, [self._session], personal), shape)

    def press(self, name: str, /, **answers: Any) -> None:
        """Press one of the study's own buttons in the admin. Raise an error if it is refused."""
        item, command = answers.pop("item", UNSET), AdminCommand("action", answers=answers)
        interventions.press_button(self._engine, self._session, name, command, Actor(), item)
        self._run_due_jobs()

    def report(self) -> dict[str, Any]:
        """Return the result of the study's `report` function."""
        with self._engine.db.read() as tx:
            return run_report(self._engine.context(tx, self._session))

    def _skip(self, seconds: float) -> None:
        """Move the clock forward in one go. No deadline may lie on the way.

        `advance` stops whenever an open tab has to show that it is still there, which would take
        too long for weeks.
        """
        self._now += seconds
        self.advance(0)

    def _run_due_jobs(self) -> None:
        """Run agents and `Call` steps until nothing is due. Then raise the study's first error."""
        moved = 0
        while self._plan.interactive and (jobs := claim(self._engine, 1)):
            Tasks(self._engine).do(jobs[0])
            if (moved := moved + 1) > _MAX_AGENT_MOVES:
                raise self._plan.study.error(
                    f"An agent at {jobs[0].at} keeps moving without any pause.\n"
                    "Have it return None when it has nothing to do, or give it delay=."
                )
        if self._plan.study.contact:
            self._mailer.send_due()
        if self._failures:
            first, self._failures[:] = self._failures[0], []
            raise first


class Participant:
    """Plays one person with one browser tab in a `Sandbox`. Get one from `Sandbox.join`.

    box = Sandbox(Study("Coffee", Page("drink", Integer("cups", "How many cups?", min=0))))
    ann = box.join()
    ann.submit(cups=-1)
    assert ann.page == "drink" and "cups" in ann.errors
    ann.submit(cups=2)
    assert ann.status == "finished"
    """

    def __init__(self, box: Sandbox, token: str) -> None:
        self._box = box
        self._token = token
        self._tab_open = True
        self._refusal: tuple[int, Mapping[str, str]] = 0, {}

    def __repr__(self) -> str:
        return f"<Participant {self.player.number} at {self._screen.player.position}>"

    @property
    def page(self) -> str:
        """The name of the step that they are at."""
        return self._seen.player.position.step

    @property
    def status(self) -> str:
        """Their status: "active" at first, and later how their study ended, such as "finished"."""
        return self._screen.player.status

    @property
    def view(self) -> View | None:
        """The page that they see, with its fields and actions. It is None on any other screen."""
        return self._seen.view

    @property
    def errors(self) -> dict[str, str]:
        """The error messages from their last submission of this page, by field.

        A message about the page as a whole has the key "_page".
        """
        visit, errors = self._refusal
        by_field: dict[str, str] = {}
        for name, message in errors.items() if visit == self._screen.player.visit else ():
            by_field.setdefault(_field_of(name), message)
        return by_field

    @property
    def text(self) -> str:
        """All the text that they can read on their screen."""
        screen = self._seen
        if rest := screen.rest:
            say = screen.language.message
            when = say("wave_open") if rest.is_open else say("wave_opens", time=rest.opens)
            before = rest.before and say("wave_done" if rest.before == "done" else "wave_missed")
            return "\n".join(filter(None, [before, rest.code, visible_text(rest.html), when]))
        if screen.view:
            return "\n".join([screen.view.text, *self.errors.values()])
        if screen.waiting:
            return f"{visible_text(screen.waiting)}\n{screen.missing}".strip()
        if screen.ending:
            return f"{visible_text(screen.ending.html)}\n{screen.ending.code or ''}".strip()
        return screen.language.message("parked")

    @property
    def mails(self) -> list[str]:
        """The invitations and reminders that they have got, each with its subject as first line."""
        player = self._screen.player
        with self._box._engine.db.read() as tx:
            mails = tx.outbox.of_person(player.session, player.number)
        return [mail.note or "" for mail in mails if mail.state is MailState.SHOWN]

    @property
    def player(self) -> units.Player:
        """Their data, read-only and always up to date."""
        return detached_player(self._box._engine, self._box._session, self._screen.player.number)

    def submit(self, /, **answers: Any) -> None:
        """Press Next with these answers. Give Python values, or strings as a browser sends them.

        A page with `min_seconds` refuses this until `Sandbox.advance` has let that time pass.
        """
        self._send(self._box._engine.submit, answers)

    def act(self, name: str, /, **answers: Any) -> None:
        """Use one of the page's actions. With `each`, `item=` picks the row."""
        self._send(self._box._engine.submit, Act(name, **answers))

    def fill(self, /, **answers: Any) -> None:
        """Enter these answers without submitting the page, so that they are saved as a draft."""
        self._send(self._box._engine.save_draft, answers)

    def back(self) -> None:
        """Press Back. Nothing happens on a page that does not offer it."""
        view = self.view
        self._tab_open = True
        sent = Submission(self._screen.player.visit, view.typed if view else {})
        self._box._engine.go_back(self._token, sent)
        self._box._run_due_jobs()

    def close_tab(self) -> None:
        """Close the browser tab. If enough time passes before they return, they count as gone."""
        self._box._engine.leave(self._token)
        self._tab_open = False

    def reload(self) -> None:
        """Load the page again, or open it again after `close_tab`. An open wave is begun."""
        self._load()
        self._begin_wave(self._screen)

    def _load(self) -> None:
        self._tab_open, self._refusal = True, (0, {})
        self._box._engine.show(self._token)
        self._box._run_due_jobs()

    @property
    def _screen(self) -> Screen:
        screen = self._box._engine.show(self._token, present=self._tab_open)
        self._box._run_due_jobs()
        return screen

    @property
    def _seen(self) -> Screen:
        """The screen once they have pressed Start for an open wave, unless it shows a new code."""
        screen = self._screen
        has_code = screen.rest and (screen.rest.code or screen.rest.link)
        return screen if has_code or not self._tab_open else self._begin_wave(screen)

    def _begin_wave(self, screen: Screen) -> Screen:
        if not (screen.rest and screen.rest.is_open):
            return screen
        self._box._engine.begin_wave(self._token, Submission(screen.player.visit))
        return self._screen

    def _send(
        self, send: Callable[[str, Submission], Screen], move: Mapping[str, Any] | Act
    ) -> None:
        self._tab_open = True
        screen = self._begin_wave(self._screen)
        with self._box._engine.read_as_player(self._token) as (ctx, number):
            visit = Visit.of(ctx, number)
            if visit is None and isinstance(move, Act):
                visit = Visit.of_waiting(ctx, number)
            if visit is None:
                where = f"is at {screen.player.position.step} ({screen.player.status})"
                raise ProbandError(f"Participant {number} {where}, and has no page to send.")
            sent = submissions.from_answers(visit, move)
        screen = send(self._token, sent)
        self._refusal = sent.visit, screen.form.errors if screen.form else {}
        self._box._run_due_jobs()


def _field_of(key: str) -> str:
    """Return the field or action that an error is about, given the name of its HTML input."""
    if key.startswith("_") and key != PAGE:
        return key[1:].partition(".")[0]
    return field_of(key).rpartition(".")[2]
