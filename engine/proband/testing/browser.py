"""Runs bots that click and type in Chromium, against a real server: `proband test --browser`."""

import os
import random
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from proband.agents.bots import BotMove, refused
from proband.core.errors import ProbandError, StudyError
from proband.runtime.admin.commands import NotApplicable
from proband.runtime.engine import Engine
from proband.runtime.groups import deadlocks
from proband.runtime.pages.visit import Visit
from proband.runtime.waves import progress
from proband.store.events import Cause
from proband.study.fields.base import Attachment
from proband.study.forms.view import REMINDED
from proband.testing import bots
from proband.testing.bots import Report

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Locator, Page

# The headless shell comes first, because it is made for automation and takes a third less time.
_CHROMIUM_COMMANDS = (
    "chromium-headless-shell",
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
)
# An `End` may redirect to a panel's site. A test must not reach that, or any other outside host.
_LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
TIMEOUT_MS = 15_000
_ACTION_TIMEOUT_MS = 2_000
_DOUBLE_CLICK_MS = 600
_HANG_SECONDS = 10
_NAME_AND_KIND = "input => [input.name, input.closest('.ranking') ? 'ranking' : input.type]"


@contextmanager
def chromium() -> Iterator["Browser"]:
    """Start Chromium: the one in PROBAND_CHROMIUM, else one on PATH, else Playwright's own."""
    try:
        from playwright.sync_api import Error, sync_playwright
    except ImportError:
        raise ProbandError(
            "Browser bots need Playwright.\nInstall it with: python -m pip install playwright"
        ) from None
    path = os.environ.get("PROBAND_CHROMIUM") or next(
        filter(None, map(shutil.which, _CHROMIUM_COMMANDS)), None
    )
    with sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(executable_path=path, args=[_LOOPBACK_ONLY])
        except Error as error:
            raise ProbandError(
                f"Chromium did not start: {error.message.splitlines()[0]}\n"
                "Install it with: python -m playwright install chromium"
            ) from None
        with browser:
            yield browser


def play(
    browser: "Browser", engine: Engine, url: str, session: str, count: int, seed: int
) -> Report:
    """Let `count` bots play the session at `url`, each in a tab of its own.

    `engine` has the server's database open. The bots read from it to choose valid answers and to
    see how the session stands. They write only to open a wave or to pass contributions.
    """
    report, rng = Report(), random.Random(seed)
    with engine.db.read() as tx:
        plan = engine.context(tx, session).plan
    languages = list(plan.languages)
    with browser.new_context() as context:
        context.set_default_timeout(TIMEOUT_MS)
        for batch in bots.batches(plan, count):
            if batch.start:
                bots.pass_reviews(engine, session)
            tabs = []
            for number in batch:
                query = f"label=bot{number + 1}&lang={languages[number % len(languages)]}"
                tab = Tab(context.new_page(), report)
                tab.start(f"{url}/join/{session}?{query}")
                tabs.append(tab)
            take_turns(tabs, engine, session, report, rng)
    return report.conclude(engine, session)


def take_turns(
    players: Sequence["Tab"], engine: Engine, session: str, report: Report, rng: random.Random
) -> None:
    """Let the tabs move in turn, until all have ended or the study hangs."""
    from playwright.sync_api import Error

    tabs, count = list(players), len(players)
    with engine.db.read() as tx:
        plan = engine.context(tx, session).plan
    last_move = time.monotonic()
    while tabs:
        moves = len(report.moves)
        for tab in list(tabs):
            try:
                playing = tab.step(engine, rng)
            except (StudyError, Error) as error:
                report.add_problem(error)
                playing = False
            if not playing:
                tabs.remove(tab)
                tab.page.close()
        if len(report.moves) > moves or any(tab.is_reading for tab in tabs):
            last_move = time.monotonic()
        if tabs and len(report.moves) == moves:
            tabs[0].page.wait_for_timeout(50)
        if (
            tabs
            and time.monotonic() - last_move > _HANG_SECONDS
            and (hang := deadlocks.describe_deadlock(engine, session))
        ):
            report.add_problem(hang)
            break
        if moves > count * bots.MAX_PAGES:
            report.add_problem(bots.endless_error(plan, report.moves[-1].at))
            break


class Tab:
    """Plays one bot in one browser tab, and reports the page's script errors."""

    def __init__(self, page: "Page", report: Report) -> None:
        self.page = page
        self.token = self.link = ""
        self.report = report
        self.is_reading = False
        """True while the bot waits for its page's minimum time to pass."""
        page.on("pageerror", lambda error: report.add_problem(f"A script failed: {error.message}"))
        page.on("console", lambda message: self._on_console_message(message.text))

    def start(self, link: str) -> None:
        self.page.goto(link)
        self.page.click("#_start")
        self.page.wait_for_selector("#screen[data-ready]", state="attached")
        self.link = self.page.url
        self.token = self.link.rpartition("/")[2]

    def step(self, engine: Engine, rng: random.Random) -> bool:
        """Play one page, if there is one. Return False once the bot has ended or is parked."""
        from playwright.sync_api import TimeoutError

        with engine.read_as_player(self.token) as (ctx, number):
            player, visit = ctx.player(number), Visit.of(ctx, number)
            self.is_reading = bool(visit and visit.wait_left())
        if player.parked or not player.active:
            return False
        self.begin_wave(engine)
        move = bots.choose(engine, self.token, rng)
        if move is None:
            return True
        ready = f'#screen[data-ready="{move.visit}.0"]'
        try:
            self.page.bring_to_front()  # A background tab draws slowly, and clicks wait for it.
            self.page.wait_for_selector(ready, state="attached")
            if move.submission.action:
                self.press_action(move, ready)
                self.page.wait_for_selector("#form[aria-busy]", state="detached")
                return True
            button = self.send(move)
            messages = self.wait_for_reply(ready, button)
        except TimeoutError:
            if not move.timed or engine.show(self.token).player.visit == move.visit:
                raise
            return True  # The page ended while the bot was filling it in.
        if messages:
            errors = {"in the browser": " ".join(messages)}
            raise refused(ctx.plan, move.at, move.answers, errors)
        self.report.moves.append(move)
        return True

    def begin_wave(self, engine: Engine) -> None:
        """If the bot is between two waves, open the next one ahead of its time, and press Start."""
        with engine.read_as_player(self.token) as (ctx, number):
            session, wave = ctx.session.name, progress.awaited_wave(ctx, ctx.player(number))
        if wave is None:
            return
        with engine.writing(session, Cause.ADMIN) as ctx, suppress(NotApplicable):
            progress.open_early(ctx, ctx.player(number))
        self.page.goto(self.link)
        self.page.click("#_begin")
        resting = f'[data-visit="{ctx.player(number).visit}.0"]'
        self.page.wait_for_selector(f"#screen[data-ready]:not({resting})", state="attached")

    def send(self, move: BotMove) -> "Locator | None":
        """Enter the move's answers and submit the page. Return the button that is one, if any."""
        button = self.enter_all(move)
        self.wait_for_fields(move)
        self.submit(button)
        return button

    def wait_for_fields(self, move: BotMove) -> None:
        """Wait until the fields that depend on the move's answers have appeared or disappeared."""
        shown = css_string(" ".join(move.shown))
        self.page.wait_for_selector(f"#form [name=_shown][value={shown}]", state="attached")

    def submit(self, button: "Locator | None") -> None:
        """Send the page: by the button that is an answer, or by Next, or as its script would."""
        # The page's count of a minimum time ends a moment after the server's.
        self.page.wait_for_selector("#_wait:not([data-over])", state="detached")
        if button:
            self.press(button)
        elif self.page.locator("#_next").count():
            self.press(self.page.locator("#_next"))
        else:
            self.page.evaluate("proband.submit()")

    def wait_for_reply(self, ready: str, button: "Locator | None") -> list[str]:
        """Wait until the screen `ready` has gone, or has refused the answers. Return its errors.

        After a reminder of unanswered questions, send the page once more.
        """
        refusal = f"{ready} #form:not([aria-busy]) #_error:not(:empty)"
        replied = f"{refusal}, #screen[data-ready]:not({ready})"
        self.page.wait_for_selector(replied)
        if self.page.locator(f"{ready} [name={REMINDED}]").count():
            self.page.wait_for_timeout(_DOUBLE_CLICK_MS)
            self.submit(button)
            self.page.wait_for_selector(replied)
        return self.page.locator(f"{ready} .error:not(:empty)").all_inner_texts()

    def press(self, control: "Locator") -> None:
        control.click()

    def press_action(self, move: BotMove, ready: str) -> bool:
        """Use one of the page's actions, and return True if its button could be pressed.

        Other players act at the same time, so it is no error if the button has disappeared or the
        server refuses the action.
        """
        from playwright.sync_api import TimeoutError

        if move.is_hidden_action:
            self.send_hidden_action(move)
            return True
        button = self.page.locator(
            f"{ready} [name=_action][value={css_string(move.submission.action or '')}]"
        )
        self.page.set_default_timeout(_ACTION_TIMEOUT_MS)
        try:
            button.wait_for()
            self.enter_all(move)
            self.press(button)
        except TimeoutError:
            return False
        finally:
            self.page.set_default_timeout(TIMEOUT_MS)
        self.report.moves.append(move)
        return True

    def send_hidden_action(self, move: BotMove) -> None:
        """Send an action that has no button, in place of the page's script."""
        sent = move.submission
        own = {"_visit": sent.visit, "_action": sent.action, "_key": sent.key}
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        body = urlencode({**sent.typed, **own}, doseq=True)
        self.page.request.post(self.link, data=body, headers=headers)
        self.report.moves.append(move)

    def enter_all(self, move: BotMove) -> "Locator | None":
        """Enter all the move's answers. Return the button to click, if one of them is a button."""
        button, remaining = None, {name: values for name, values in move.inputs.items() if values}
        while remaining:
            # Take the first field on the page, since others may appear only once it is answered.
            inputs = self.page.locator(
                ", ".join(f"#form [name={css_string(n)}]" for n in remaining)
            )
            name, kind = inputs.first.evaluate(_NAME_AND_KIND)
            button = self.enter(name, kind, remaining.pop(name)) or button
        return button

    def enter(self, name: str, kind: str, values: list[Any]) -> "Locator | None":
        """Enter one field's values as a person would.

        If the answer is a button that submits the page, return that button without clicking it.
        """
        selector = f"#form [name={css_string(name)}]"
        first = self.page.locator(selector).first
        # A field's default may have ticked or ranked something else.
        undo = f"{selector}:checked" if kind == "checkbox" else None
        if kind == "ranking":
            undo = f".control:has([name={css_string(name)}]) [aria-pressed=true]"
        while undo and self.page.locator(undo).count():
            self.press(self.page.locator(undo).first)
        for value in values:
            if isinstance(value, Attachment):
                file: Any = {"name": value.name, "mimeType": "", "buffer": value.data}
                first.set_input_files(file)
            elif kind == "ranking":
                control = self.page.locator(f".control:has([name={css_string(name)}])")
                self.press(control.locator(f"button[value={css_string(value)}]"))
            elif kind in ("radio", "checkbox"):
                option = self.page.locator(f"{selector}[value={css_string(value)}]")
                if not option.is_checked():
                    self.press(option)
            elif kind == "submit":
                return self.page.locator(f"{selector}[value={css_string(value)}]")
            elif kind == "select-one":
                first.select_option(value)
            elif kind == "hidden":
                first.evaluate("(input, value) => { input.value = value }", value)
            elif self.page.locator(f".no-value [name={css_string(name)}]").count():
                control = self.page.locator(f".control:has([name={css_string(name)}])")
                control.locator("input[type=range]").fill(value.replace(",", "."))
            else:
                first.fill(value)
        return None

    def _on_console_message(self, text: str) -> None:
        if "Content Security Policy" in text:
            self.report.add_problem(f"The browser blocked part of a page: {text}")


def css_string(text: str) -> str:
    """Quote and escape a text for use in a CSS selector."""
    return '"' + "".join(c if c.isalnum() else f"\\{ord(c):x} " for c in text) + '"'
