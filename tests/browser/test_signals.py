"""What the page counts, and erasing from the admin."""

import pytest

from support import exported, log_in, start, violations

STUDY = """
study = Study(
    "T", Page("a", LongText("essay")), Page("b", LongText("again")), Page("c", LongText("made")),
    signals=True,
)
"""
TEXT = "Thirty characters, and some more."


def test_typing_pasting_and_leaving_are_counted_and_can_be_erased(serve, context, tmp_path):
    link = serve(STUDY)
    page = start(context, link)
    page.locator("[name=essay]").press_sequentially(TEXT[:10])
    page.reload()
    page.wait_for_selector("#screen[data-ready]")
    page.locator("[name=essay]").press("End")
    page.locator("[name=essay]").press_sequentially(TEXT[10:])
    page.keyboard.press("ControlOrMeta+a"), page.keyboard.press("ControlOrMeta+c")
    page.click("#_next")
    page.locator("[name=again]").press("ControlOrMeta+v")
    # Playwright has every tab believe that it has the focus. A frame takes it for real.
    page.evaluate(
        "document.body.appendChild(document.createElement('iframe')).contentWindow.focus()"
    )
    page.click("#_next")
    page.fill("[name=made]", TEXT)
    page.click("#_next")
    page.wait_for_selector("[data-status=finished]")

    (row,) = exported(tmp_path / "x.db", "s")
    counts = [[int(row[f"{p}__{what}"]) for what in ("keys", "pasted", "switches")] for p in "abc"]
    assert counts == [[len(TEXT), 0, 0], [0, len(TEXT), 1], [1, 0, 0]]
    assert row["participant__flags"] == "automated pasted untyped"

    admin = log_in(context, link)
    admin.goto(link.replace("/join/", "/admin/sessions/"))
    assert admin.locator("#p1 .is-flag").all_inner_texts() == ["automated", "pasted", "untyped"]
    admin.click("#p1 a")
    admin.click("#erasure a")
    assert violations(admin) == []
    admin.fill("[name=confirm]", "s")
    admin.keyboard.press("Enter")
    admin.wait_for_selector("#state .is-erased")
    assert exported(tmp_path / "x.db", "s")[0]["essay"] == ""


CLICKS = """
study = Study(
    "T",
    Page(
        "a",
        Likert("mood"),
        Choices("shops", options=["Market", "Web"]),
        Slider("chance"),
        Choice("fruit", options=["Plum", "Pear", "Fig"], widget="select"),
        Text("town"),
    ),
    Page("b", YesNo("happy"), button=None, back=True),
    signals=True,
)
"""
TIMED = """
study = Study(
    "T", Page("a", "Look.", Text("town", required=False), timeout=5), Page("b", "Rest.", timeout=2),
    signals=True,
)
"""
NOT_AUTOMATED = "Object.defineProperty(navigator, 'webdriver', {value: false})"
ANDROID = (
    "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 Chrome/130.0.0.0 Mobile Safari/537.36"
)
IPAD = "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 Safari/605.1.15"


def arrive_at(page, name):
    page.wait_for_selector(f"#screen[data-ready] [data-page={name}]")


def answer_by_pointer(page, press):
    for target in ("label:has([name=mood][value='4'])", "label:has([name=shops])", "[type=range]"):
        getattr(page.locator(target).first, press)()
    page.locator("[name=fruit]").press("ArrowDown")
    getattr(page.locator("[name=town]"), press)()
    page.keyboard.type("Köln")


@pytest.mark.slow
def test_mouse_finger_and_keyboard_count_one_click_for_each_answer(serve, browser, tmp_path):
    link = serve(CLICKS)
    phone = {"user_agent": ANDROID, "has_touch": True, "viewport": {"width": 390, "height": 800}}
    for way, options in (("click", {}), ("tap", phone), ("keys", {"user_agent": IPAD})):
        with browser.new_context(**options) as context:
            if options:
                context.add_init_script(NOT_AUTOMATED)
            if way == "keys":
                context.add_init_script(
                    "Object.defineProperty(navigator, 'maxTouchPoints', {value: 5})"
                )
            page = start(context, link)
            if way == "keys":
                page.locator("[name=mood]").first.focus()
                for key in ["ArrowRight"] * 3 + ["Tab", "Space"]:
                    page.keyboard.press(key)
                for target in ("[type=range]", "[name=fruit]"):
                    for _ in range(2):
                        page.locator(target).press("ArrowDown")
                page.locator("[name=town]").press_sequentially("Köln")
                page.keyboard.press("Enter")
                page.locator("[name=happy]").first.press("Enter")
            else:
                answer_by_pointer(page, way)
                page.locator("#_next").dblclick()
                arrive_at(page, "b")
                getattr(page.locator("[name=happy]").first, way)()
            page.wait_for_selector("[data-status=finished]")
    rows = exported(tmp_path / "x.db", "s")
    assert [(row["a__clicks"], row["b__clicks"]) for row in rows] == [("5", "1")] * 3
    assert [row["participant__device"] for row in rows] == ["computer", "phone", "tablet"]
    assert ["automated" in row["participant__flags"] for row in rows] == [True, False, False]
    assert b"Mozilla" not in b"".join(file.read_bytes() for file in tmp_path.glob("x.db*"))


@pytest.mark.slow
def test_clicks_and_their_times_outlast_a_reload_and_back(serve, context, tmp_path):
    page = start(context, serve(CLICKS))
    page.wait_for_timeout(600)
    page.reload()
    arrive_at(page, "a")
    page.mouse.click(5, 300)
    page.reload()
    arrive_at(page, "a")
    answer_by_pointer(page, "click")
    page.click("#_next")
    arrive_at(page, "b")
    page.mouse.click(5, 300)
    page.click("#_back")
    arrive_at(page, "a")
    page.locator("label:has([name=mood])").first.click()
    page.click("#_next")
    page.locator("[name=happy]").first.click()
    page.wait_for_selector("[data-status=finished]")
    (row,) = exported(tmp_path / "x.db", "s")
    first, last, whole = (float(row[f"a__{n}"]) for n in ("first_click", "last_click", "seconds"))
    assert (row["a__clicks"], row["b__clicks"]) == ("7", "2")
    assert 0.6 < first < last < whole


@pytest.mark.slow
def test_a_page_that_times_out_keeps_its_clicks_and_its_answers(serve, context, tmp_path):
    page = start(context, serve(TIMED))
    page.locator("[name=town]").press_sequentially("Bonn")
    page.wait_for_timeout(1000)
    page.mouse.click(5, 300)
    page.wait_for_selector("[data-status=finished]")
    (row,) = exported(tmp_path / "x.db", "s")
    found = [row[name] for name in ("town", "a__clicks", "b__clicks", "b__first_click")]
    assert (found, row["participant__flags"]) == (["Bonn", "2", "0", ""], "automated")
