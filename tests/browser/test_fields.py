"""The fields' scripts and styles, with today's templates and with a study's copy of older ones."""

import json
import re
from decimal import Decimal
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from proband.testing.server import served
from support import ROOT, exported, start, write_study

expect.set_options(timeout=20_000)

NUMBERS = json.loads((ROOT / "tests/study/fields/typed_numbers.json").read_text("utf-8"))
RELEASED = ROOT / "tests" / "formats" / "theme" / "templates"
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
STUDY = """
WORDS = ["Gar nicht", "Unterdurchschnittlich", "Durchschnittlich", "Überdurchschnittlich"]
ROWS = {"a": "Lohn", "b": "Arbeitsunfähigkeitsbescheinigungen"}
PAGES = [
    Page("total", Integer("t", "T", each=["a", "b"], min=0, total=10000, unit="%")),
    Page("slider", Slider("s", "S"), Slider("big", "Big", max=100000, required=False)),
    Page("date", Date("d", "D", required=False),
         Text("why", "Why", required=False, show_if=lambda p: p["more"]), YesNo("more", "More")),
    Page("upload", Upload("u", "U", types=["pdf", "image/*"])),
    Page("errors", Choice("c", "C", options=["a"], other=True), Integer("n", "N", max=9)),
    Page("grids", Likert("l", "L", each=ROWS), Likert("w", "W", each=ROWS, labels=WORDS),
         Likert("m", "M", each=ROWS, labels=[f"Unterdurchschnittlich{n}" for n in range(7)]),
         Choice("r", "R", each=ROWS, options=WORDS), Integer("i", "I", each=ROWS),
         Choice("p", "P", each=ROWS, options=WORDS, widget="buttons")),
    Page("signs", "Not translated (yet).", "GPT קיבל -7 נקודות, 3-4 פעמים",
         Slider("z", "How much?", min=-5, max=5), Choice("o", "O", options=[-3, 3])),
]
study = Study(
    "T", *(If(lambda p, page=page: p.params["page"] == page.name, page) for page in PAGES),
    Page("last"), language=["en", "de", "he"],
)
"""
# Where on the screen each character of an element is, in the order in which they are written.
BOXES = """element => {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT), found = [];
  while (walker.nextNode()) [...walker.currentNode.data].forEach((character, at) => {
    const range = new Range();
    range.setStart(walker.currentNode, at);
    range.setEnd(walker.currentNode, at + 1);
    const { x, y } = range.getBoundingClientRect();
    found.push([character, x, y]);
  });
  return found;
}"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """One server for all studies. It gives the address and the database."""
    root = tmp_path_factory.mktemp("fields")
    locales = {"locales__de_po": "", "locales__he_po": ""}
    folders = [write_study(root / name, STUDY, **locales) for name in ("today", "released")]
    for file in RELEASED.rglob("*.html"):
        copy = root / "released" / "templates" / file.relative_to(RELEASED)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(file.read_bytes())
    for number, table in enumerate(NUMBERS):
        keywords = {"each": ["a"], "total": 1, **table.get("keywords", {})}
        source = f"""
        study = Study("T", Page("a", {table["field"]}("x", **{keywords!r})),
                      language={table["language"]!r}, currency={table.get("currency")!r})
        """
        folders.append(write_study(root / f"numbers{number}", source))
    with served([*folders, "--db", root / "x.db"]) as server:
        yield server.url, root / "x.db"


@pytest.fixture(params=["today", "released"])
def theme(request):
    return request.param


@pytest.fixture
def phone(browser):
    with browser.new_context(**PHONE) as opened:
        yield opened


def open_page(context, site, theme, name, language="en"):
    return start(context, f"{site[0]}/join/{theme}?page={name}&lang={language}")


def sent(page, site, theme):
    """Press Next, and return the participant's row of the export."""
    page.click("#_next")
    page.wait_for_selector("[data-page=last]")
    return exported(site[1], theme)[-1]


@pytest.mark.slow
def test_a_total_reads_each_number_as_the_server_does(context, site):
    type_all = """texts => texts.map((text) => {
      const box = document.querySelector("[name=x__a]");
      box.value = text;
      box.dispatchEvent(new Event("input", { bubbles: true }));
      return document.querySelector("output").textContent;
    })"""
    for number, table in enumerate(NUMBERS):
        page = start(context, f"{site[0]}/join/numbers{number}")
        texts = [typed for typed, _ in table["cases"]]
        totals = [
            None if "?" in total else Decimal(total.replace(",", "."))
            for total in page.evaluate(type_all, texts)
        ]
        meant = {typed: value and Decimal(value) for typed, value in table["cases"]}
        assert dict(zip(texts, totals, strict=True)) == meant
        page.close()


def test_a_total_adds_up_what_will_be_stored(context, site, theme):
    page = open_page(context, site, theme, "total", "de")
    page.fill("[name=t__a]", "7.500")
    page.fill("[name=t__b]", "viel")
    assert page.inner_text("output") == "7500 + ?"
    page.fill("[name=t__b]", "٢٥٠٠ %")
    assert page.inner_text("output") == "10000"
    row = sent(page, site, theme)
    assert (row["t__a"], row["t__b"]) == ("7500", "2500")


def test_a_tap_on_the_middle_of_an_untouched_slider_answers_it(phone, site, theme):
    page = open_page(phone, site, theme, "slider")
    page.tap("#f-s-range")
    assert page.input_value("[name=s]") == "50"
    row = sent(page, site, theme)
    assert (row["s"], row["big"]) == ("50", "")


def test_scrolling_over_a_slider_does_not_answer_it(phone, site):
    page = open_page(phone, site, "today", "slider")
    box, finger = page.locator("#f-s-range").bounding_box(), phone.new_cdp_session(page)
    for share in (0.2, 0.5):
        x, y = box["x"] + share * box["width"], box["y"] + box["height"] / 2
        for kind, down in [("touchStart", 0), *(("touchMove", n) for n in (9, 30, 60))]:
            point = {"x": x, "y": y + down}
            finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
        finger.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        assert page.input_value("[name=s]") == ""


def test_a_slider_follows_its_box_which_shows_every_digit(phone, site, theme):
    page = open_page(phone, site, theme, "slider", "de")
    page.fill("[name=big]", "100000")
    assert page.locator("[name=big]").evaluate("box => box.scrollWidth <= box.clientWidth")
    page.fill("[name=big]", "75.000")
    assert page.input_value("#f-big-range") == "75000"


@pytest.mark.parametrize("keys", ["11312026", "1130"], ids=["no such day", "no year"])
def test_a_date_that_the_browser_cannot_read_is_asked_again_and_kept(context, site, theme, keys):
    page = open_page(context, site, theme, "date")
    page.locator("[type=date]").press_sequentially(keys)
    page.check("[name=more][value=yes]")
    page.wait_for_selector("[name=why]")
    page.click("#_next")
    page.wait_for_selector("#f-d-error:not(:empty), [data-page=last]")
    assert "Please enter a date" in page.inner_text("main")
    # Only the wrong part is typed again.
    page.locator("[type=date]").click(position={"x": 20, "y": 24})
    page.keyboard.type("12" if len(keys) == 8 else "12312026")
    assert sent(page, site, theme)["d"] == "2026-12-31"


@pytest.mark.parametrize(("language", "words"), [("en", "March 11, 2020"), ("de", "11. März 2020")])
def test_a_date_is_repeated_with_the_name_of_its_month(context, site, language, words):
    page = open_page(context, site, "today", "date", language)
    page.locator("[type=date]").press_sequentially("31/12/2020")
    assert page.inner_text(".in-words") == words
    page.check("[name=more][value=yes]")
    page.wait_for_selector("[name=why]")
    assert page.inner_text(".in-words") == words
    page.fill("[type=date]", "")
    assert page.inner_text(".in-words") == ""


def test_a_saved_date_that_loses_its_year_is_kept_too(context, site):
    page = open_page(context, site, "today", "date")
    page.locator("[type=date]").press_sequentially("12312026")
    page.check("[name=more][value=yes]")
    page.wait_for_selector("[name=why]")
    page.locator("[type=date]").click(position={"x": 90, "y": 24})
    page.keyboard.press("Backspace")
    page.click("#_next")
    page.wait_for_selector("#f-d-error:not(:empty), [data-page=last]")
    assert "Please enter a date" in page.inner_text("main")
    page.locator("[type=date]").click(position={"x": 90, "y": 24})
    page.keyboard.type("2025")
    assert sent(page, site, "today")["d"] == "2025-12-31"


def test_an_unfinished_date_can_be_taken_back(context, site):
    page = open_page(context, site, "today", "date")
    page.check("[name=more][value=no]")
    page.locator("[type=date]").press_sequentially("1")
    page.keyboard.press("Enter")
    page.wait_for_selector("#f-d-error:not(:empty), [data-page=last]")
    assert "Please enter a date" in page.inner_text("main")
    page.keyboard.press("Backspace")
    assert sent(page, site, "today")["d"] == ""


def test_without_javascript_an_unfinished_date_is_marked_at_once(browser, site):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(f"{site[0]}/join/today?page=date")
        page.click("#_start")
        assert "Please enter a date" not in page.inner_text("#form")
        page.locator("[type=date]").press_sequentially("1130")
        assert "Please enter a date" in page.inner_text("#form")


def attach(page, name, content=b"1"):
    page.set_input_files("[type=file]", {"name": name, "mimeType": "", "buffer": content})


def test_a_forbidden_file_is_refused_at_once_and_the_good_one_stays(context, site, theme):
    page = open_page(context, site, theme, "upload")
    attach(page, "good.PDF")
    expect(page.locator(".attached a")).to_have_text("good.PDF")
    attach(page, "bad.exe")
    assert ".pdf" in page.inner_text("#f-u-error")
    assert "good.PDF" in sent(page, site, theme)["u"]


def test_an_upload_shows_how_far_it_has_come(context, site, theme):
    page = open_page(context, site, theme, "upload")
    line, speeds = context.new_cdp_session(page), {"latency": 0, "downloadThroughput": -1}
    slow = {"offline": False, "uploadThroughput": 300_000, **speeds}
    line.send("Network.enable")
    line.send("Network.emulateNetworkConditions", slow)
    attach(page, "large.pdf", bytes(3_000_000))
    assert page.locator(".sending progress").is_visible()
    expect(page.locator(".sending")).to_contain_text(re.compile(r"large.pdf.* [1-9]\d?%"))
    line.send("Network.emulateNetworkConditions", slow | {"uploadThroughput": -1})
    expect(page.locator(".attached a")).to_have_text("large.pdf")
    expect(page.locator(".sending")).to_have_count(0)


def test_an_error_goes_when_its_answer_changes_and_nothing_jumps(context, site, theme):
    page = open_page(context, site, theme, "errors")
    page.fill("[name=n]", "10")
    page.click("#_next")
    page.wait_for_selector("#f-n-error:not(:empty)")
    place = "button => button.getBoundingClientRect().y + scrollY"
    before = page.locator("#_next").evaluate(place)
    page.fill("[name=n]", "11")
    assert page.locator(".error:not(:empty)").count() == 2
    page.check("[name=c][value=a]")
    assert page.locator(".error:not(:empty), [aria-invalid]").count() == 0
    assert page.locator("#_next").evaluate(place) == before
    page.click("#_next")
    expect(page.locator("#f-n-error")).to_be_visible()
    expect(page.locator("#_error")).to_be_visible()
    expect(page.locator("#f-c-error")).to_be_hidden()


def test_a_missing_other_text_puts_the_focus_in_its_box(context, site, theme):
    page = open_page(context, site, theme, "errors")
    page.check("[value=other]")
    page.click("#_next")
    page.wait_for_selector("#f-c-error:not(:empty)")
    page.wait_for_selector("#form input:focus")
    assert page.evaluate("document.activeElement.name") == "c__other"


@pytest.mark.parametrize("width", [360, 1100])
def test_a_grid_breaks_no_word_and_keeps_its_scales_in_line(context, site, theme, width):
    page = open_page(context, site, theme, "grids", "de")
    page.set_viewport_size({"width": width, "height": 800})
    page.reload()
    page.wait_for_selector("#screen[data-ready]")
    for text in page.locator(".option > span, .row > .label").all():
        boxes = text.evaluate(BOXES)
        broken = [a for a, b in pairwise(boxes) if (a[0] + b[0]).isalnum() and b[2] > a[2]]
        assert not broken, text.inner_text()
    for question in page.locator(".question").all():
        first, second = (one.bounding_box() for one in question.locator(".control").all())
        assert (first["x"], first["width"]) == (second["x"], second["width"])
    assert page.evaluate(
        "[...document.querySelectorAll('.row')].every(r => r.scrollWidth <= r.clientWidth + 1)"
    )


def test_right_to_left_a_minus_and_untranslated_text_keep_their_order(context, site, theme):
    page = open_page(context, site, theme, "signs", "he")
    page.fill("[name=z]", "-9")
    page.click("#_next")
    page.wait_for_selector("#f-z-error:not(:empty)")

    def seen(selector):
        boxes = page.locator(selector).first.evaluate(BOXES)
        ordered = "".join(c for c, _, _ in sorted(boxes, key=lambda box: box[1]))
        return "".join(c for c in ordered if c not in "\u200e\u2068\u2069").strip()

    assert seen(".ends span") == "-5"
    assert seen(".option span") == "-3"
    assert seen("#f-z-label") == "How much?"
    assert seen("#f-z-error") == f"{'או יותר.'[::-1]} -5 {'נא להזין'[::-1]}"
    assert seen(".prose p") == "Not translated (yet)."
    mixed = seen(".prose + .prose p")
    assert "-7" in mixed and "3-4" in mixed and mixed.endswith("GPT")
