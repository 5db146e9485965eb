"""Runs bots in Chromium that slip as people do: `proband test --browser --chaos`.

Each bot's answers and slips are drawn from the seed, its number and its place in the study. So a
run repeats itself, however fast the machine is and in whatever order the bots get to move.
"""

import random
import time
from collections import Counter
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from proband.agents.bots import BotMove, choose_move
from proband.core.position import Position
from proband.runtime.engine import Engine
from proband.runtime.pages.visit import Visit
from proband.testing import bots, browser
from proband.testing.bots import Report
from proband.testing.browser import Tab
from proband.testing.chaos.log_checks import check_log
from proband.testing.chaos.network import TabNetwork
from proband.testing.chaos.slips import OUTAGES, Slip, Turn

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Locator, Page


_PHONE: dict[str, Any] = {"viewport": {"width": 390, "height": 760}, "has_touch": True}
_SLIPS_BEFORE_SENDING = 3
_CHANCE_IN_LATER_ROUNDS = 0.1
_DOUBLE_TAP_SECONDS = 0.55


def play(
    chromium: "Browser", engine: Engine, url: str, session: str, count: int, seed: int
) -> Report:
    """Let `count` bots slip through the session at `url`, check the log, and return the report.

    Each bot has a browser of its own. Every second one is on a phone, and has a panel's ID.
    """
    report = Report()
    with engine.db.read() as tx:
        plan = engine.context(tx, session).plan
    languages = list(plan.languages)
    with ExitStack() as contexts:
        tabs = []
        for batch in bots.batches(plan, count):
            if batch.start:
                bots.pass_reviews(engine, session)
            for index in batch:
                on_phone = index % 2 == 1
                context = contexts.enter_context(
                    chromium.new_context(**(_PHONE if on_phone else {}))
                )
                context.set_default_timeout(browser.TIMEOUT_MS)
                tab = SlippingTab(context.new_page(), report, seed, on_phone)
                # Without an ID, only the browser can tell that someone has been here before.
                label = f"&label=bot{index + 1}" if on_phone else ""
                tab.start(f"{url}/join/{session}?lang={languages[index % len(languages)]}{label}")
                tabs.append(tab)
            browser.take_turns(tabs[batch.start :], engine, session, report, random.Random(seed))
    check_log(engine, session, [move for tab in tabs for move in tab.confirmed], report)
    return report.conclude(engine, session)


class SlippingTab(Tab):
    """Plays one bot that slips, and checks that each page is stored as the browser showed it."""

    def __init__(self, page: "Page", report: Report, seed: int, on_phone: bool) -> None:
        super().__init__(page, report)
        self.confirmed: list[BotMove] = []
        self._seed, self._on_phone = seed, on_phone
        self.network = TabNetwork(page)
        self._made = Counter[Slip]()
        self._turns = Counter[Position]()
        self._first_rounds: dict[str, Position] = {}
        self._seen_at = 0.0
        page.on("dialog", lambda dialog: dialog.accept())

    def step(self, engine: Engine, rng: random.Random) -> bool:
        """Make one slip or one move. Return False once the bot has ended or is parked."""
        from playwright.sync_api import Error

        self.begin_wave(engine)
        with engine.read_as_player(self.token) as (ctx, number):
            player, visit = ctx.player(number), Visit.of(ctx, number)
            self.is_reading = bool(visit and visit.wait_left())
            if player.parked or not player.active:
                return False
            # The same answers come up again after a slip, as they would for a person.
            draw = f"{self._seed} {number} {player.position}"
            if visit is None:
                return True
            move = choose_move(visit, random.Random(f"{draw} {self._acts(visit)}"))
            if move is None:
                return True
            turn = Turn(self, engine, visit, move)
        self._turns[move.at] += 1
        rng = random.Random(f"{draw} slip {self._turns[move.at]}")
        try:
            self.page.wait_for_selector(turn.screen, state="attached")
            self._seen_at = time.monotonic()
            turn.play(self._choose_slip(turn, rng), rng)
        except Error as error:
            # A timed page may end while the bot is filling it in.
            if not move.timed or engine.show(self.token).player.visit == move.visit:
                cause = error.message.strip().rstrip(".")
                if "Timeout" in cause.partition("\n")[0]:
                    cause = "The page did not react, or lacked a control that the bot needed"
                turn.fail(f"it could not go on.\n{cause}")
                return False
        return True

    def _acts(self, visit: Visit) -> int:
        """Return the number of turns on a page with actions, where each turn needs a new move."""
        return self._turns[visit.at] if visit.page.actions else 0

    def _choose_slip(self, turn: Turn, rng: random.Random) -> Slip | None:
        """Return one of the possible slips that this bot has made least often, or None."""
        at = turn.move.at
        is_new = self._first_rounds.setdefault(at.step, at) == at
        is_new = is_new and not (turn.move.submission.action and self._turns[at] > len(Slip))
        if turn.is_hurried or not (is_new or rng.random() < _CHANCE_IN_LATER_ROUNDS):
            return None
        possible = turn.possible_slips()
        if self._turns[at] > _SLIPS_BEFORE_SENDING:
            possible = [slip for slip in possible if slip in OUTAGES]
        rng.shuffle(possible)
        # One that leaves the page unsent comes first, so that a short study gets both kinds.
        slip = min(possible, key=lambda one: (self._made[one], one in OUTAGES))
        self._made[slip] += 1
        self.report.faults[slip] += 1
        return slip

    def press(self, control: "Locator") -> None:
        if self._on_phone:
            # A new or refused page ignores what looks like the second half of a double tap.
            if (wait := self._seen_at + _DOUBLE_TAP_SECONDS - time.monotonic()) > 0:
                self.page.wait_for_timeout(1000 * wait)
            control.tap()
        else:
            control.click()

    def press_at(self, control: "Locator") -> None:
        """Press where a control is, as a person does, whether or not the page has locked it."""
        place = control.evaluate_all(
            """([control]) => {
              control?.scrollIntoView({ block: "center" });
              const box = control?.getBoundingClientRect();
              return box && [box.x + box.width / 2, box.y + box.height / 2];
            }"""
        )
        if place:
            (self.page.touchscreen.tap if self._on_phone else self.page.mouse.click)(*place)
