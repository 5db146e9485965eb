"""Defines the slips of a bot in the browser, and what must hold after each of them."""

import random
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from enum import StrEnum
from typing import TYPE_CHECKING

from proband.agents.bots import BotMove, refused
from proband.runtime.engine import Engine
from proband.runtime.pages.visit import Visit
from proband.study.fields.base import Attachment
from proband.study.fields.numeric import Number
from proband.study.forms import autofill
from proband.study.forms.view import Input
from proband.testing.browser import css_string
from proband.testing.chaos import typos
from proband.testing.chaos.network import Outage
from proband.testing.chaos.shown import PageQuestions, ShownAnswers, in_words, stored_answers

if TYPE_CHECKING:
    from playwright.sync_api import Locator

    from proband.testing.chaos.browser_run import SlippingTab


class Slip(StrEnum):
    """Names what a bot can do wrong on a page, as the report counts it."""

    BACK = "presses of the browser's Back"
    RELOAD = "reloads"
    NUMBER = "mistyped numbers"
    DATE = "mistyped dates"
    TAP = "taps on sliders"
    SECOND_CLICK = "second clicks"
    EDIT = "edits while sending"
    LOST_REPLY = "lost replies"
    OFFLINE = "sends while offline"
    RELOAD_WHILE_SENDING = "reloads while sending"


OUTAGES = {
    Slip.SECOND_CLICK: Outage.LATE_REPLY,
    Slip.EDIT: Outage.LATE_REPLY,
    Slip.RELOAD_WHILE_SENDING: Outage.LATE_REPLY,
    Slip.LOST_REPLY: Outage.LOST_REPLY,
    Slip.OFFLINE: Outage.LOST_REQUEST,
}
"""The slips that happen while a page is being sent, and what the network does meanwhile."""
_SECONDS_FOR_SLIPS = 20
_BACK_MS = 3_000
_WHERE_TO_LOOK = (
    "If the study has scripts or templates of its own, look there first. "
    "Otherwise, this is a fault in Proband."
)
_EDITABLE = (
    ".question :is(input[type=text], textarea, button.option:not([name]), "
    "input[type=checkbox], input[type=radio]:not(:checked)):visible"
)


class Turn:
    """Plays one move of a bot, with at most one slip, and checks what comes of it."""

    def __init__(self, tab: "SlippingTab", engine: Engine, visit: Visit, move: BotMove) -> None:
        self.move = move
        self.screen = f'#screen[data-ready="{move.visit}.0"]'
        self._tab, self._page, self._engine = tab, tab.page, engine
        self._plan, self._step, self._session = visit.ctx.plan, visit.page, visit.player.session
        renderer = visit.renderer()
        form = autofill.filled(visit.page.form({}, renderer), move.inputs)
        self._asked = PageQuestions(form.fields, form.questions(), renderer.language)
        self._earlier = visit.earlier() if visit.can_go_back() else None
        self._slip: Slip | None = None
        deadlines = visit.ctx.tx.state.deadlines(self._session, visit.player.key)
        free_from = visit.player.since + visit.page.minimum(renderer)
        self._seconds = min((one.due - free_from for one in deadlines), default=None)

    @property
    def is_hurried(self) -> bool:
        """True if the page has so little time that a slip would decide whether it is answered."""
        return self._seconds is not None and self._seconds < _SECONDS_FOR_SLIPS

    def possible_slips(self) -> list[Slip]:
        if self.move.submission.action:
            return [Slip.LOST_REPLY, Slip.OFFLINE]
        needs = {
            Slip.NUMBER: self._numbers(),
            Slip.DATE: self._rows("date"),
            Slip.TAP: self._rows("slider"),
            Slip.EDIT: self._asked.questions and not self._step.live,
        }
        return [slip for slip in Slip if needs.get(slip, True)]

    def play(self, slip: Slip | None, rng: random.Random) -> None:
        self._slip = slip
        if self.move.submission.action:
            self._act(slip)
            return
        button = self._fill_in()
        if slip is Slip.BACK:
            self._go_back()
        elif slip is Slip.RELOAD:
            self._reload()
        elif slip is Slip.TAP:
            self._tap_slider(rng.choice(self._rows("slider")))
        elif slip is Slip.NUMBER:
            row, number = rng.choice(self._numbers())
            text, meaning = typos.mistyped_number(number, row.unit, rng)
            self._asked.meanings[row.name, text] = meaning
            self._control(row.name).fill(text)
            self._send(button, rng)
        elif slip is Slip.DATE:
            box = self._control(rng.choice(self._rows("date")).name)
            _empty_date(box)
            box.press_sequentially(rng.choice(typos.BAD_DATES))
            self._send(button, rng)
        else:
            self._send(button, rng)

    def _rows(self, kind: str) -> list[Input]:
        return [row for question, row in self._asked.rows() if question.kind == kind]

    def _numbers(self) -> list[tuple[Input, Decimal]]:
        """Return each box for a number that the move fills, with that number."""
        found = []
        for question, row in self._asked.rows():
            answer = self.move.answers.get(question.name)
            answer = answer.get(row.key) if isinstance(answer, dict) else answer
            is_number = isinstance(answer, int | float | Decimal)
            has_box = is_number and not question.hints.get("hides_value")
            if isinstance(self._asked.fields[question.name], Number) and has_box:
                found.append((row, Decimal(str(answer))))
        return found

    def _control(self, name: str) -> "Locator":
        return self._page.locator(f"{self.screen} [name={css_string(name)}]").first

    def _shown(self) -> ShownAnswers | None:
        return ShownAnswers.on(self._page, self.screen)

    def _fill_in(self) -> "Locator | None":
        """Make the page show the move's answers, and return the button that is one of them, if any.

        After a slip, most of them are there already, and a box may hold something else.
        """
        shown = (self._shown() or ShownAnswers({}, {})).texts
        for question, row in self._asked.rows():
            if question.kind == "date" and shown.get(row.name):
                _empty_date(self._control(row.name))
                del shown[row.name]
            elif question.kind == "slider" and shown.get(row.name):
                _empty_slider(self._control(row.name))
                del shown[row.name]
        missing = {
            name: values
            for name, values in self.move.inputs.items()
            if shown.get(name) != [v.name if isinstance(v, Attachment) else v for v in values]
        }
        button = self._tab.enter_all(replace(self.move, inputs=missing))
        self._tab.wait_for_fields(self.move)
        return button

    def _reload(self) -> None:
        before = self._shown()
        self._page.reload()
        self._page.wait_for_selector(self.screen, state="attached")
        files = {row.name for row in self._rows("upload")}  # One may still have been on its way.
        self._check_kept(before, files)

    def _go_back(self) -> None:
        """Press the browser's Back, and then get on as a person would: by Start, or by Forward."""
        from playwright.sync_api import TimeoutError

        page, joined = self._page, self._joined()
        page.go_back()
        if not page.url.startswith("http"):
            page.go_forward()
        if self._earlier:
            # The page may take this for its own Back button, or do nothing.
            with suppress(TimeoutError):
                page.wait_for_selector(self.screen, state="detached", timeout=_BACK_MS)
        page.wait_for_selector(
            "#screen[data-ready]:not(:has(#form[aria-busy])), main.door", state="attached"
        )
        if page.locator("#_start").count():
            self._tab.press(page.locator("#_start"))
            page.wait_for_selector(
                "#screen[data-ready], main.door:not(:has(#_start))", state="attached"
            )
        if self._joined() > joined:
            self.fail("Start made a second participant")
        elif "/p/" not in page.url:
            self.fail(f'there was no way on from "{page.inner_text("main .lead").rstrip(".")}"')
        now = self._engine.show(self._tab.token).player.position
        if now not in (self.move.at, self._earlier) and not self.move.timed:
            self.fail(f"they were taken to {now}")
        if not page.url.endswith(self._tab.token):
            page.goto(self._tab.link)

    def _joined(self) -> int:
        with self._engine.db.read() as tx:
            return sum(player.human for player in tx.state.players(self._session))

    def _tap_slider(self, row: Input) -> None:
        box = self._control(row.name)
        _empty_slider(box)
        track = self._page.locator(f".control:has([name={css_string(row.name)}]) [type=range]")
        track.evaluate("track => { track.value = track.defaultValue }")  # As it was at first.
        self._tab.press(track)
        if not box.input_value():
            self.fail(f'a tap on the middle of the slider "{row.name}" did nothing')

    def _act(self, slip: Slip | None) -> None:
        """Use an action, and check that it counts at most once, however often the page sends it."""
        before = self._count_acts()
        if slip:
            with self._tab.network.broken(OUTAGES[slip]):
                if self._tab.press_action(self.move, self.screen):
                    self._tab.network.wait_for_send()
        else:
            self._tab.press_action(self.move, self.screen)
        self._page.wait_for_selector("#form[aria-busy]", state="detached")
        if (times := self._count_acts() - before) > 1:
            self.fail(f"one press of a button counted {times} times")

    def _count_acts(self) -> int:
        with self._engine.db.read() as tx:
            count, number = tx.groups.count_acts, self.move.number
            return sum(count(self._session, number, action.name) for action in self._step.actions)

    def _send(self, button: "Locator | None", rng: random.Random) -> None:
        """Send the page, and compare what it showed with the log, or with what it shows then."""
        pressed = last = self._shown()
        if self._slip in OUTAGES:
            with self._tab.network.broken(OUTAGES[self._slip]):
                self._tab.submit(button)
                self._tab.network.wait_for_send()
                last = self._while_sending(button, rng)
        else:
            self._tab.submit(button)
        messages = self._tab.wait_for_reply(self.screen, button)
        if messages and self._slip in (Slip.NUMBER, Slip.DATE):
            self._check_kept(pressed)
        elif messages and last != pressed:
            self.fail(f'the page sent what was entered after Next, and got "{messages[-1]}"')
        elif messages:
            errors = {"in the browser": " ".join(messages)}
            raise refused(self._plan, self.move.at, self.move.answers, errors)
        else:
            self._tab.report.moves.append(self.move)
            self._check_stored(pressed, last)

    def _while_sending(self, button: "Locator | None", rng: random.Random) -> ShownAnswers | None:
        """Do what an impatient person does, and return what the page shows after that."""
        if self._slip is Slip.RELOAD_WHILE_SENDING:
            self._page.reload()
            return None
        if self._step.live:
            return None  # It updates by itself, so the next page might get the clicks.
        if self._slip is Slip.SECOND_CLICK:
            self._tab.press_at(button or self._page.locator(f"{self.screen} #_next"))
        elif controls := self._page.locator(f"{self.screen} {_EDITABLE}").all():
            control = rng.choice(controls)
            is_box = control.evaluate("control => ['text', 'textarea'].includes(control.type)")
            self._tab.press_at(control)
            if is_box:
                self._page.keyboard.press("End")
                self._page.keyboard.press("Backspace")
                self._page.keyboard.type(str(rng.randrange(10)))
        return self._shown()

    def _check_kept(self, before: ShownAnswers | None, exempt: Collection[str] = ()) -> None:
        """Check that the page still shows what was entered, after a reload or a refusal."""
        if before and (now := self._shown()):
            for name in sorted(before.texts.keys() & now.texts.keys() - set(exempt)):
                if before.texts[name] != now.texts[name]:
                    was, left = (in_words(shown.texts[name]) for shown in (before, now))
                    self.fail(f'"{name}" showed {was}, and then {left}')

    def _check_stored(self, pressed: ShownAnswers | None, last: ShownAnswers | None) -> None:
        stored = stored_answers(self._engine, self._tab.token, self.move.visit)
        if stored is None:
            return  # The time ran out first, or the study's code failed.
        self._tab.confirmed.append(self.move)
        for shown, when in ((pressed, "when it was sent"), (last, "when the page was left")):
            if shown and (found := list(self._asked.differences(shown, stored))):
                self.fail(f"{when}, {'; '.join(found)}")
                return

    def fail(self, what: str) -> None:
        report, slip = self._tab.report, f" ({self._slip})" if self._slip else ""
        problem = f"Bot {self.move.number} at {self.move.at}{slip}: {what}."
        if not any(_WHERE_TO_LOOK in earlier for earlier in report.problems):
            problem += f"\n{_WHERE_TO_LOOK}"
        report.add_problem(self._step.error(problem))


def _empty_slider(box: "Locator") -> None:
    """Empty the box of a slider, even if the slider hides it."""
    box.evaluate("box => { box.value = '' }")
    box.dispatch_event("input")


def _empty_date(box: "Locator") -> None:
    """Empty a date box. Filling it with nothing would leave an unfinished date as it is."""
    box.fill("2000-01-01")
    box.fill("")
    box.blur()
