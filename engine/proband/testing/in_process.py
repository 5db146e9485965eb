"""Runs the bots of a plain `proband test` in a `Sandbox`, where the clock jumps over any wait."""

import math
import random
from collections.abc import Mapping
from typing import Any, cast

from proband.agents.bots import refused
from proband.core.errors import StudyError, as_study_error
from proband.runtime.groups import deadlocks
from proband.runtime.pages.screen import Screen
from proband.runtime.ticker import Ticker
from proband.study.loading.plan import Plan
from proband.testing import bots
from proband.testing.admin_buttons import AdminButtons
from proband.testing.bots import Report
from proband.testing.sandbox import Participant, Sandbox
from proband.web.rendering.screen import render_screen
from proband.web.rendering.theme import Theme

_THINKING_SECONDS = 1.0
_MAX_REFUSALS = 20
_PAUSES = [*[60] * 60, *[1800] * 48, *[86_400] * 14, *(86_400 * 2**n for n in range(4, 12))]
"""The seconds that pass, one after the other, while only the time can move anyone on.

A page's `until` function may wait for any time. The small steps find an hour of the day or a day of
the week, and the large ones reach ten years ahead.
"""
_PRESSES_PER_BUTTON = 3
_BUSY_TURNS = 50


def play(plan: Plan, count: int, seed: int, settings: Mapping[str, Any]) -> Report:
    """Let `count` bots play the study to its end, and return the report."""
    box = Sandbox(cast(Any, plan), seed, settings, size=count)
    run = _BotRun(box, Theme(plan), random.Random(seed))
    later = bots.batches(plan, count)
    playing, visits = run.join(later.pop(0)), list[int]()
    buttons = AdminButtons(box._engine, box._session, plan, seed)
    # These count the turns without a move, the pauses taken, and the turns on the same pages.
    stalled = idle = stayed = 0
    for _ in range(bots.MAX_PAGES):
        moved = len(run.report.moves)
        screens = {person: screen for person in playing if (screen := run.step(person))}
        playing = list(screens)
        if later and (stalled or not playing):
            bots.pass_reviews(box._engine, box._session)
            playing += run.join(later.pop(0))
            continue
        if not playing:
            break
        buttons.try_new()
        waits = [screen.wait_left for screen in screens.values() if screen.wait_left]
        if waits and moved == len(run.report.moves):
            run.wait(min(waits))
            continue
        stalled = stalled + 1 if moved == len(run.report.moves) else 0
        before, visits = visits, [screen.player.visit for screen in screens.values()]
        stayed = stayed + 1 if visits == before else 0
        idle = idle if stalled and stayed else 0
        # On a live page, the bots can keep busy for ever while they wait for a button.
        is_stuck = stayed and not stalled and stayed % _BUSY_TURNS == 0
        if is_stuck and deadlocks.describe_deadlock(box._engine, box._session):
            buttons.press_next()
        if stalled > 1 and (hang := deadlocks.describe_deadlock(box._engine, box._session)):
            if idle == len(_PAUSES):
                run.report.add_problem(hang)
                break
            run.skip_time(_PAUSES[idle])
            if idle < _PRESSES_PER_BUTTON * len(plan.study.actions):
                buttons.press_next()
            idle += 1
            continue
        run.pass_time(list(screens.values()), waiting=stalled > 1)
    else:
        run.report.add_problem(bots.endless_error(plan, playing[0]._screen.player.position))
    buttons.try_all()
    for problem in buttons.problems():
        run.report.add_problem(problem)
    run.report.buttons_needed, run.report.buttons_unused = buttons.needed, buttons.unused()
    return run.report.conclude(box._engine, box._session)


class _BotRun:
    """Makes the bots' moves and advances the clock, and notes each error in the report."""

    def __init__(self, box: Sandbox, theme: Theme, rng: random.Random) -> None:
        self.report = Report()
        self._box = box
        self._theme = theme
        self._rng = rng

    def join(self, indexes: range) -> list[Participant]:
        """Let the bots with these indexes press Start, and return them."""
        languages, before = list(self._box._plan.languages), len(self._box._people)
        for index in indexes:
            try:
                self._box.join(label=f"bot{index + 1}", lang=languages[index % len(languages)])
            except StudyError as error:
                self.report.add_problem(error)
        return list(self._box._people.values())[before:]

    def step(self, person: Participant) -> Screen | None:
        """Play one page. Return the next screen, or None if the bot cannot go on."""
        engine, token = self._box._engine, person._token
        try:
            screen = person._screen
            self._render(screen, token)
            if screen.rest:
                screen = person._begin_wave(screen)
                self._render(screen, token)
            if screen.player.parked or not screen.player.active:
                return None
            for tries in range(1, _MAX_REFUSALS + 1):
                move = bots.choose(engine, token, self._rng)
                if move is None:
                    return screen
                screen = engine.submit(token, move.submission)
                if move.submission.action or not (screen.view and screen.view.errors):
                    self.report.moves.append(move)
                    return screen
                if tries == _MAX_REFUSALS:
                    raise refused(screen.plan, move.at, move.answers, screen.view.errors)
        except StudyError as error:
            self.report.add_problem(error)
        return None

    def pass_time(self, screens: list[Screen], waiting: bool) -> None:
        """Advance the clock by a moment, but not so far that a page times out.

        With `waiting`, no bot can move, so advance it to the next timeout or scheduled event.
        """
        left = min((s.seconds_left for s in screens if s.seconds_left is not None), default=None)
        if waiting and (openings := [s.rest.wave.opens for s in screens if s.rest]):
            seconds = min(max(0, min(openings) - self._box._now), left or math.inf)
        elif waiting:
            due = Ticker(self._box._engine).next_due()
            seconds = 60 if left is None else left
            seconds = min(seconds, max(0, due - self._box._now)) if due else seconds
        else:
            seconds = min(_THINKING_SECONDS, max((left or 60) / 2, 0.05))
        self.wait(seconds)

    def wait(self, seconds: float) -> None:
        """Advance the clock, and let each deadline on the way take effect."""
        try:
            self._box.advance(seconds)
        except StudyError as error:
            self.report.add_problem(error)

    def skip_time(self, seconds: float) -> None:
        """Advance the clock while no deadline is pending."""
        try:
            self._box._skip(seconds)
        except StudyError as error:
            self.report.add_problem(error)

    def _render(self, screen: Screen, token: str) -> None:
        """Render the screen as HTML, to find errors in the study's own templates."""
        try:
            render_screen(self._theme, screen, token)
        except Exception as error:
            raise as_study_error(error, "A template", screen.plan.study.where) from error
