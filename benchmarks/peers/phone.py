"""Takes the survey in Chromium on one system: on a slow phone, and then at a human pace."""

import time
from contextlib import closing
from dataclasses import dataclass
from statistics import median

from playwright.sync_api import Browser, Page

from benchmarks import meter, traffic
from benchmarks.peers import survey
from benchmarks.peers.system import System
from proband.testing.server import Server

_LINE = {
    "offline": False,
    "latency": 150,
    "downloadThroughput": 200_000,
    "uploadThroughput": 93_750,
}
"""Lighthouse's settings for a phone: 1.6 Mbit/s down, 0.75 up, and a CPU four times as slow."""
_SLOWER = 4
_TRIES = 3
_PEOPLE = 12
_SECONDS_A_PAGE = 10
_NEXT = "#_next, .otree-btn-next, #uproot-button-next"
_IS_READY = """number => document.readyState === "complete"
    && document.querySelector(`[name=num${number}]`)?.checkVisibility()
    && !document.querySelector("#screen:not([data-ready])")"""


@dataclass(frozen=True)
class Felt:
    """Holds what a participant waits for, and what they cost the server."""

    first_page: float
    """The seconds from opening the link until the first question can be answered."""
    first_bytes: float
    page_turn: float
    cpu_seconds: float
    """The server's CPU for each participant, with every request and its idle time."""


def run(system: System, server: Server, browser: Browser) -> Felt:
    links = [server.url + link for link in system.invite(server, survey.STUDY, _TRIES + _PEOPLE)]
    tries = [_on_phone(browser, link) for link in links[:_TRIES]]
    first_page, first_bytes, page_turn = map(median, zip(*tries, strict=True))
    return Felt(first_page, first_bytes, page_turn, _cpu_each(server, browser, links[_TRIES:]))


def _on_phone(browser: Browser, link: str) -> tuple[float, int, float]:
    with closing(browser.new_context(viewport={"width": 390, "height": 800})) as context:
        page, sizes, turns = context.new_page(), list[int](), []
        tools = context.new_cdp_session(page)
        tools.send("Network.enable")
        tools.send("Network.emulateNetworkConditions", _LINE)
        tools.send("Emulation.setCPUThrottlingRate", {"rate": _SLOWER})
        tools.on("Network.loadingFinished", lambda done: sizes.append(done["encodedDataLength"]))
        began = time.perf_counter()
        _open(page, link)
        first = time.perf_counter() - began, sum(sizes)
        for number in range(1, 5):
            for answer in traffic.answering(page, number):
                answer()
            page.wait_for_timeout(1_500)
            began = time.perf_counter()
            _press_next(page)
            page.wait_for_function(_IS_READY, arg=number + 1)
            turns.append(time.perf_counter() - began)
    return *first, median(turns)


def _cpu_each(server: Server, browser: Browser, links: list[str]) -> float:
    """Let everyone take the whole survey at the same time, each with an empty cache."""
    pages, before = [browser.new_page() for _ in links], meter.cpu_seconds(server)
    for page, link in zip(pages, links, strict=True):
        _open(page, link)
    for number in survey.PAGES:
        began = time.monotonic()
        for page in pages:
            page.wait_for_function(_IS_READY, arg=number)
        for place, answers in enumerate(
            zip(*(traffic.answering(one, number) for one in pages), strict=True), 1
        ):
            for answer in answers:
                answer()
            time.sleep(max(0, began + _SECONDS_A_PAGE * place / 5 - time.monotonic()))
        for page in pages:
            _press_next(page)
    for page in pages:
        page.wait_for_selector(f"[name=num{number}]", state="detached")
        page.close()
    return (meter.cpu_seconds(server) - before) / len(links)


def _open(page: Page, link: str) -> None:
    """Go to the first question. Only Proband has a Start button, which is pressed at once."""
    page.goto(link, wait_until="commit")
    if "/join/" in link:
        page.click("#_start")
    page.wait_for_function(_IS_READY, arg=1)


def _press_next(page: Page) -> None:
    page.locator(_NEXT).evaluate("button => button.click()")
