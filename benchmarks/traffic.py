"""Fills in the benchmark survey in a real browser, and records the requests that its pages make."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from playwright.sync_api import Page, Request

from benchmarks import turns
from proband.testing.browser import chromium
from proband.testing.server import served

_STEP_SECONDS = 0.25


class PageTraffic(NamedTuple):
    """Holds how long someone took over one page, and what it sent meanwhile."""

    seconds: float
    requests: list[tuple[float, str]]
    """The seconds since the page appeared, and "draft" or "poll"."""


def answering(page: Page, number: int) -> list[Callable[[], None]]:
    """Return a function for each of a page's five answers. They work on the peers' pages too."""

    def fill(name: str, value: object) -> None:
        inputs = page.locator(f"[name={name}]")
        if inputs.first.evaluate("input => input.tagName") == "SELECT":
            inputs.select_option(index=1)
        elif inputs.count() > 1:
            inputs.nth(1).evaluate("input => input.click()")
        else:
            inputs.press_sequentially(str(value))

    return [partial(fill, *answer) for answer in turns.answers(number).items()]


def record(db: Path, participants: int) -> list[PageTraffic]:
    """Return the traffic of ten pages, of 10 to 30 s each, in a session with so many people.

    The browser's clock is moved ahead, so this takes only a few seconds.
    """
    with served([turns.STUDY, "--db", db]) as server, chromium() as browser:
        with closing(sqlite3.connect(db)) as connection, connection:
            connection.execute("UPDATE sessions SET people = ?", [participants])
        page = browser.new_page()
        page.goto(f"{server.url}/join/{turns.STUDY.name}")
        page.clock.install()
        page.click("#_start")
        page.wait_for_selector("#screen[data-ready]")
        page.clock.pause_at(time.time() + 1)
        return [_one_page(page, number, 10 + 20 * (number - 1) / 9) for number in range(1, 11)]


def _one_page(page: Page, number: int, seconds: float) -> PageTraffic:
    now, requests = 0.0, list[tuple[float, str]]()

    def note(request: Request) -> None:
        if "/p/" in request.url:
            requests.append((now, "poll" if "/poll" in request.url else "draft"))

    page.wait_for_selector(f"#screen[data-ready] [data-page=page{number}]")
    page.on("request", note)
    answers = answering(page, number)
    for place in range(1, 7):
        while now < seconds * place / 6:
            page.clock.run_for(int(1000 * _STEP_SECONDS))
            now += _STEP_SECONDS
        if answers:
            answers.pop(0)()
    page.remove_listener("request", note)
    page.locator("#_next").evaluate("button => button.click()")
    page.wait_for_timeout(200)
    page.clock.run_for(100)
    return PageTraffic(seconds, requests)
