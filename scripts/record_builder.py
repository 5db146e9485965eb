"""Makes the builder's screen recording and screenshots for the manual. It needs ffmpeg."""

import base64
import os
import re
import secrets
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from playwright.sync_api import Locator, Page

from proband.testing.browser import chromium
from proband.testing.server import served

DOCS = Path(__file__).resolve().parent.parent / "docs"
MOST_SECONDS, MOST_BYTES = 120, 3_000_000
_READING_MS_A_WORD = 230
_TICKET = """<svg xmlns="http://www.w3.org/2000/svg" width="260" height="110">
<rect width="260" height="110" rx="14" fill="#00695c"/>
<text x="130" y="66" font-family="sans-serif" font-size="32" fill="white" text-anchor="middle">
Job ticket</text></svg>"""

# A recording has neither the pointer nor captions, so the page gets both as elements.
_OVERLAY = """if (self === top) addEventListener("DOMContentLoaded", () => {
  const add = (id, style) => {
    const element = Object.assign(document.createElement("div"), { id });
    element.style.cssText = `position: fixed; z-index: 99; pointer-events: none; ${style}`;
    return document.body.appendChild(element);
  };
  add("caption", "inset: auto 0 0; padding: 14px; background: #111; color: white;" +
    "font: 22px sans-serif; text-align: center").textContent = sessionStorage.caption ?? "";
  const dot = add("pointer", "width: 20px; height: 20px; margin: -10px; border-radius: 50%;" +
    "background: #e11d48aa; top: -50px");
  addEventListener("pointermove", ({ x, y }) => {
    Object.assign(dot.style, { left: `${x}px`, top: `${y}px` });
  });
});"""


class Tour:
    """Uses the builder at the pace of a person, and captions what it does."""

    def __init__(self, page: Page) -> None:
        self.page = page

    def say(self, caption: str) -> None:
        script = "text => sessionStorage.caption = document.all.caption.textContent = text"
        self.page.evaluate(script, caption)
        self.page.wait_for_timeout(_READING_MS_A_WORD * len(caption.split()))

    def point(self, target: Locator, share: float = 0.5) -> None:
        target.evaluate("one => one.scrollIntoView({ block: 'nearest' })")
        box = target.bounding_box()
        assert box
        x, y = box["x"] + min(box["width"] / 2, 90), box["y"] + share * box["height"]
        self.page.mouse.move(x, y, steps=20)
        self.page.wait_for_timeout(350)

    def click(self, target: Locator) -> None:
        self.point(target)
        self.page.mouse.down()
        self.page.mouse.up()
        self.page.wait_for_timeout(900)

    def button(self, name: str, within: str = "main") -> Locator:
        return self.page.locator(within).get_by_role("button", name=re.compile(name)).first

    def choose(self, label: str, option: str) -> None:
        self.point(menu := self.page.get_by_label(label))
        menu.select_option(option)
        self.page.wait_for_timeout(1200)

    def type(self, box: Locator, text: str) -> None:
        self.click(box)
        box.press("End")
        box.press_sequentially(text, delay=60)
        self.page.wait_for_timeout(900)


def _show_the_builder(tour: Tour, folder: Path) -> None:
    page, button = tour.page, tour.button
    tour.say("Start from an empty page, or from a survey that you have exported from Qualtrics.")
    tour.type(page.get_by_label(re.compile("^Name")), "commuting")
    tour.point(upload := page.get_by_label("Or from a file"))
    upload.set_input_files(DOCS / "guide" / "commuting.qsf")
    tour.click(button("Create the study"))
    page.locator("#note").evaluate("note => note.remove()")
    tour.say(
        "The outline is on the left, the chosen item in the middle, and its page on the right."
    )
    tour.click(button("^Treatments", "#outline"))
    tour.say("The survey's randomizer has become a table of treatments.")
    tour.say("What could not come along is a to-do. Here, a picture from the library is missing.")
    tour.click(button("1 to-do"))
    tour.click(button("^Text", "#outline"))
    (ticket := folder / "ticket.svg").write_text(_TICKET)
    with page.expect_file_chooser() as chooser:
        tour.click(button("^Upload"))
    chooser.value.set_files(ticket)
    page.wait_for_timeout(1500)
    tour.click(page.get_by_label("Only to-dos"))
    tour.say("Search finds any word, option or name.")
    tour.type(search := page.get_by_label("Search the study"), "park")
    tour.click(button("parking", "#outline"))
    search.fill("")
    tour.say("For a condition, choose a question, a comparison and an answer.")
    tour.point(button("Write it as a formula"))
    page.mouse.wheel(0, 200)
    tour.choose("Answer of condition 1", "By bicycle")
    page.evaluate("scrollTo(0, 0)")
    tour.say("To show an earlier answer in a text, pick it from the menu.")
    tour.type(page.get_by_label("Question", exact=True), " You said: ")
    tour.choose("Insert a value", "player.ways")
    tour.say("Drag a question or a page to move it.")
    tour.point(button("parking", "#outline"))
    page.mouse.down()
    tour.point(button("main", "#outline"), 0.2)
    page.mouse.up()
    page.wait_for_timeout(1500)
    tour.say("Translations stand beside the original texts.")
    tour.click(page.get_by_role("link", name="Translate"))
    tour.choose("Another language", "de")
    tour.click(button("Add the language"))
    tour.type(page.locator("#text-1"), "Der Weg zur Arbeit")
    tour.click(page.get_by_role("link", name="Back to the study"))
    tour.say("Let bots try every path.")
    tour.click(button("Run the bots"))
    page.get_by_text("Passed.").wait_for(timeout=60_000)
    page.wait_for_timeout(2500)
    tour.say("For your ethics board, print the questionnaire with its logic, arms and codes.")
    tour.click(button("Download or print"))
    tour.point(page.get_by_role("link", name="Print the questionnaire").first)
    tour.say("Deploy the study, open a session, and hand out its link.")
    tour.click(button("^Deploy"))
    page.wait_for_timeout(2500)


def _record(page: Page, folder: Path) -> None:
    frames: list[tuple[float, Path]] = []
    protocol = page.context.new_cdp_session(page)

    def keep(frame: dict[str, Any]) -> None:
        (file := folder / f"{len(frames)}.png").write_bytes(base64.b64decode(frame["data"]))
        frames.append((time.monotonic(), file))
        protocol.send("Page.screencastFrameAck", {"sessionId": frame["sessionId"]})

    protocol.on("Page.screencastFrame", keep)
    protocol.send("Page.startScreencast", {"format": "png"})
    _show_the_builder(Tour(page), folder)
    protocol.send("Page.stopScreencast")
    ends = [*(start for start, _ in frames[1:]), time.monotonic()]
    timed = (
        f"file '{f}'\nduration {end - t:.3f}\n" for (t, f), end in zip(frames, ends, strict=True)
    )
    (listing := folder / "frames.txt").write_text("".join(timed) + f"file '{frames[-1][1]}'\n")
    video, seconds = DOCS / "images" / "builder.mp4", ends[-1] - frames[0][0]
    encoding = "-vf fps=12,format=yuv420p -c:v libx264 -crf 26 -g 240 -movflags +faststart"
    reading = ["-y", "-loglevel", "error", "-f", "concat", "-safe", "0", "-i", str(listing)]
    subprocess.run(["ffmpeg", *reading, *encoding.split(), str(video)], check=True)
    print(f"{video.name}: {seconds:.0f} seconds, {video.stat().st_size:,} bytes")
    if seconds > MOST_SECONDS or video.stat().st_size > MOST_BYTES:
        raise SystemExit("The recording is too long or too large.")


def _take_screenshots(page: Page, url: str) -> None:
    page.goto(f"{url}/admin/builder")
    page.get_by_label(re.compile("^Name")).fill("dilemma")
    page.get_by_label("Start from").select_option("built_dilemma")
    page.get_by_role("button", name="Create the study").click()
    shots = {"treatments": ["Treatments"], "game": ["Two-player"], "question": ["Page", "Likert"]}
    for name, items in shots.items():
        for words in items:
            page.locator("#outline .item:not(.add)", has_text=words).last.click()
            page.wait_for_timeout(1200)
        page.screenshot(path=DOCS / "images" / f"builder-{name}.png")


def main() -> None:
    password = os.environ["PROBAND_ADMIN_PASSWORD"] = secrets.token_hex(8)
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        os.chdir(folder := Path(name))
        with served(["--db", folder / "tour.db"]) as server:
            context = browser.new_context(viewport={"width": 1360, "height": 800})
            page = context.new_page()
            page.goto(f"{server.url}/admin")
            page.fill("[name=password]", password)
            page.keyboard.press("Enter")
            page.wait_for_selector("h1:text-is('Sessions')")
            page.add_init_script(_OVERLAY)
            page.goto(f"{server.url}/admin/builder")
            _record(page, folder)
            _take_screenshots(context.new_page(), server.url)


if __name__ == "__main__":
    main()
