"""Opt-outs, exclusive options, defaults, reminders and the newer widgets in a browser."""

import subprocess
import sys

import pytest
from playwright.sync_api import expect

from proband.testing.server import served
from support import exported, start, violations, write_study

STUDY = """
OUT, ROWS = ["Unsure", "Private"], {"a": "First", "b": "Second"}
FIVE = ["Nie", "Selten", "Gelegentlich", "Häufig", "Immer"]
first = Integer("n", "N", opt_out=OUT, placeholder="12")
study = Study(
    "T",
    Page("apart", first, Slider("s", "S", ends=("Low", "High"), show_value=False, opt_out=OUT),
         Choices("c", "C", options=["Cat", "Dog", "None"], exclusive=["None"], text_for=["Dog"]),
         Ranking("r", "R", options=["u", "v"], opt_out=OUT),
         Likert("l", "L", min=-1, max=1, each=ROWS, opt_out=OUT, shuffle_rows=True)),
    Page("defaults", Choice("d", "D", options=FIVE, widget="row", default="Nie"),
         Slider("e", "E", labels=FIVE, default=50),
         Choices("f", "F", required=False, options=["u", "v"], widget="cards", default=["u"]),
         Ranking("o", "O", options=["u", "v"], default=["v", "u"])),
    Page("ask", first.again("n2", required="ask"),
         Likert("p", "P", "ask", ends={"w": ("Cold", "Warm")}, shuffle="reverse"),
         Choice("m", "M", False, options=["u", "v"], each=ROWS, widget="select", opt_out=OUT,
                text_for=["v"])),
    Page("last"),
    language=["en", "ar"],
)
"""
PHONE = {"viewport": {"width": 360, "height": 740}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("keywords") / "s", STUDY, locales__ar_po="")


@pytest.fixture(scope="module")
def link(folder):
    with served([folder, "--db", folder.parent / "x.db"]) as server:
        yield f"{server.url}/join/s"


def stored(folder, label, *names):
    row = next(row for row in exported(folder.parent / "x.db", "s") if row["label"] == label)
    return [row[name] for name in names]


def option(page, name, value):
    return page.locator(f"[name={name}][value$='{value}']")


def opt_out_of_all(page):
    for name in ("n__opt_out", "s__opt_out", "r__opt_out", "l__a", "l__b"):
        option(page, name, "Unsure").check()
    option(page, "c", "None").check()


def go_on(page, to):
    page.click("#_next")
    page.wait_for_selector(f"[data-page={to}]")


def test_what_cannot_stand_together_is_cleared_and_what_is_touched_is_noted(browser, link, folder):
    with browser.new_context(**PHONE) as context:
        page = start(context, f"{link}?label=ann&lang=ar")
        page.fill("[name=n]", "5")
        page.locator("#f-s-range").press("ArrowUp")
        page.click("#f-r-f-u")
        option(page, "c", "Dog").check()
        page.fill("[name=c__Dog__text]", "Rex")
        option(page, "n__opt_out", "Private").check()
        opt_out_of_all(page)
        expect(page.locator("[name=c__Dog__text]")).to_be_hidden()
        assert page.locator(":checked:not(option)").count() == 6
        assert [page.input_value(box) for box in ("[name=n]", "[name=s]", "#f-r-1")] == [""] * 3
        page.fill("[name=n]", "7")
        option(page, "c", "Dog").check()
        expect(page.locator("[name=s]")).to_be_hidden()
        assert violations(page) == []
        go_on(page, "defaults")

        option(page, "d", "Nie").click()
        option(page, "f", "u").uncheck()
        page.reload()
        page.wait_for_selector("#screen[data-ready]")
        expect(option(page, "f", "u")).not_to_be_checked()
        marks = [mark.bounding_box() for mark in page.locator(".marks li").all()]
        assert [m["x"] for m in marks] == sorted((m["x"] for m in marks), reverse=True)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert violations(page) == []
        go_on(page, "ask")

        page.dblclick("#_next", delay=100)
        expect(page.locator(".question .error:not(:empty)")).to_have_count(2)
        assert violations(page) == []
        page.select_option("[name=m__a]", "v")
        page.fill("[name=m__a__v__text]", "why")
        page.select_option("[name=m__b]", label="Private")
        go_on(page, "last")
    expected = {
        "n": "7",
        "n__opt_out": "",
        "s": "",
        "s__opt_out": "Unsure",
        "r__opt_out": "Unsure",
        "c__Dog": "1",
        "c__None": "0",
        "c__Dog__text": "Rex",
        "d": "Nie",
        "d__untouched": "0",
        "e": "50",
        "e__untouched": "1",
        "f__u": "0",
        "f__untouched": "0",
        "o__v": "1",
        "n2": "",
        "m__v__text__a": "why",
        "m__opt_out__b": "Private",
    }
    assert dict(zip(expected, stored(folder, "ann", *expected), strict=True)) == expected


def test_without_javascript_the_server_asks_for_the_same(browser, link, folder):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(f"{link}?label=bob")
        page.click("#_start")
        page.fill("[name=s]", "5")
        option(page, "c", "Cat").check()
        opt_out_of_all(page)
        page.click("#_next")
        expect(page.locator(".error", has_text="cannot be chosen together")).to_have_count(2)
        option(page, "s__opt_out", "Unsure").uncheck()
        option(page, "c", "Cat").uncheck()
        go_on(page, "defaults")
        option(page, "f", "u").uncheck()
        go_on(page, "ask")
        page.click("#_next")
        expect(page.locator("#_error")).to_contain_text("press the button again")
        go_on(page, "last")
    assert stored(folder, "bob", "s", "c__None", "f", "d__untouched") == ["5", "1", "[]", "1"]


@pytest.mark.slow
@pytest.mark.parametrize("flags", [["--chaos"], ["--browser", "--chaos"]])
def test_every_kind_of_bot_gets_through(folder, flags):
    # The command needs a process of its own, for its Playwright.
    line = [sys.executable, "-m", "proband", "test", folder, "-n", "3", *flags]
    done = subprocess.run(line, capture_output=True, text=True, check=False)
    assert "Passed" in done.stdout, done.stdout + done.stderr


def test_a_second_enter_does_not_pass_a_reminder(browser, link):
    with browser.new_context() as context:
        page = start(context, f"{link}?label=cy")
        opt_out_of_all(page)
        go_on(page, "defaults")
        go_on(page, "ask")
        page.evaluate("performance.now = () => 1")  # No time passes between the two.
        page.press("[name=n2]", "Enter")
        expect(page.locator("#_error")).to_contain_text("press the button again")
        page.press("[name=n2]", "Enter")
        page.reload()
        expect(page.locator("[data-page=ask] #_error")).to_contain_text("press the button again")
