"""An imported survey, edited with the mouse, the clipboard and the file chooser."""

import json
import re

import pytest
from playwright.sync_api import expect

from browser.test_builder import builder  # noqa: F401
from support import ROOT, violations

PICTURE = ROOT / "docs/images/survey.png"
PASTE = """(box, text) => {
  const clipboardData = new DataTransfer();
  clipboardData.setData("text/plain", text);
  const how = { clipboardData, bubbles: true, cancelable: true };
  box.dispatchEvent(new ClipboardEvent("paste", how));
}"""


@pytest.fixture
def editor(builder):  # noqa: F811
    page = builder.page
    page.set_viewport_size({"width": 1440, "height": 900})
    page.get_by_role("link", name="Builder", exact=True).click()
    page.get_by_label(re.compile("^Name")).fill("s")
    page.get_by_label("Or from a file").set_input_files(ROOT / "docs/guide/commuting.qsf")
    page.get_by_role("button", name="Create the study").click()
    expect(page.locator("#note")).to_contain_text("10 questions")
    return builder


def steps(tmp_path):
    return json.loads((tmp_path / "s/study.json").read_text())["steps"]


def item(page, words):
    return page.locator("#outline .item", has_text=words).first


def drag(page, words, onto, share, drop=True):
    start, end = item(page, words).bounding_box(), item(page, onto).bounding_box()
    page.mouse.move(start["x"] + 40, start["y"] + 10)
    page.mouse.down()
    page.mouse.move(end["x"] + 40, end["y"] + share * end["height"], steps=4)
    expect(page.locator("[data-drop]")).to_have_count(1)
    if not drop:
        page.keyboard.press("Escape")
    page.mouse.up()


def test_items_are_dragged_and_found(editor, tmp_path):
    page = editor.page
    drag(page, "Page The_offer", "Page Consent", 0.1, drop=False)
    drag(page, "Page The_offer", "Page Your_trip", 0.9)
    expect(page.locator("#details [name='v.name']")).to_have_value("The_offer")
    assert [step.get("name") for step in steps(tmp_path)][1:5] == [
        "Consent",
        None,
        "Your_trip",
        "The_offer",
    ]
    drag(page, "Likert scale view", "Page offer", 0.5)
    expect(editor.preview).to_contain_text("job ticket")
    assert steps(tmp_path)[-1]["content"][-1]["name"] == "view"
    page.get_by_label("Search the study").press_sequentially("where park")
    expect(page.locator("#outline .item")).to_have_count(1)
    editor.press("Short text parking", "#outline")
    expect(editor.preview).to_contain_text("Where do you park?")
    assert violations(page) == []


def test_values_pictures_and_lists_go_where_the_cursor_is(editor, tmp_path):
    page = editor.page
    page.get_by_role("button", name="1 to-do").click()
    expect(page.locator("#outline .item")).to_have_count(1)
    editor.press("Text Missing picture", "#outline")
    assert violations(page) == []
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Upload Job ticket").click()
    chooser.value.set_files(PICTURE)
    expect(editor.preview.get_by_alt_text("Job ticket")).to_have_js_property("complete", True)
    expect(page.locator("#outline")).to_contain_text("0 items found")
    page.get_by_label("Only to-dos").uncheck()
    editor.press("Page Your_trip_2", "#outline")
    editor.press("Single choice main", "#outline")
    editor.fill({"Question": "Of , which?", "Options": ""})
    page.get_by_label("Options", exact=True).evaluate(PASTE, "1\tWalking\r\n2\tCycling\r\n")
    label = page.get_by_label("Question", exact=True)
    label.focus()
    label.evaluate("box => box.setSelectionRange(3, 3)")
    page.get_by_label("Insert a value").select_option("player.ways")
    expect(editor.preview).to_contain_text(re.compile("Of On foot, which.*Cycling", re.S))
    editor.press("Treatments", "#outline")
    page.get_by_label("Row 2: treatment").evaluate(PASTE, "loss\tOne\nnone\tTwo\n")
    expect(page.get_by_label("Row 3: variable 1")).to_have_value("Two")


def test_a_translation_is_saved_after_the_connection_returns(editor, tmp_path):
    page = editor.page
    page.get_by_role("link", name="Translate").click()
    page.get_by_label("Another language").select_option("de")
    page.get_by_role("button", name="Add the language").click()
    box = page.get_by_label("Where do you park?")
    box.wait_for()
    page.context.set_offline(True)
    box.fill("Wo parken Sie?")
    expect(page.get_by_text("Not saved yet")).to_be_visible()
    page.context.set_offline(False)
    expect(page.get_by_text("Saved.", exact=True)).to_be_visible()
    assert violations(page) == []
    page.reload()
    expect(box).to_have_value("Wo parken Sie?")
