"""A page's minimum time, as people meet it in a browser."""

import pytest

from browser.test_bots import play
from support import exported, start, violations, write_study

OVER = "#_wait[data-over]"
PLACES = """() => [document.documentElement.scrollHeight,
  ...[...document.querySelectorAll("#form button, #form input")].map((one) => {
    const { x, y, width, height } = one.getBoundingClientRect();
    return [x + scrollX, y + scrollY, width, height];
  })]"""
LISTEN = """() => {
  window.heard = [];
  const status = document.getElementById("_wait_status");
  new MutationObserver(() => heard.push(status.textContent)).observe(status, { childList: true });
}"""


def test_nothing_sends_the_page_early_and_nothing_moves_when_the_wait_ends(context, serve):
    source = """study = Study("T", Page("first"),
        Page("type", Text("word", "A word"), back=True, min_seconds=600))"""
    context.clock.install()
    page = start(context, serve(source))
    page.click("#_next")
    page.fill("[name=word]", "hello")
    page.evaluate(LISTEN)
    page.keyboard.press("Enter")
    assert "when this time has passed" in page.inner_text("#notice")
    assert page.get_attribute("#_next", "aria-disabled") == "true"
    assert page.inner_text("#_next .wait-time")[:2] in ("10", "9:")
    assert page.text_content("#_error") == "" and violations(page) == []
    before = page.evaluate(PLACES)
    page.clock.fast_forward(600_000)
    page.wait_for_selector(OVER)
    assert page.evaluate(PLACES) == before
    assert page.evaluate("heard") == ["You can go on now."]
    # Only the browser's clock has moved, so the server refuses, and the count starts again.
    page.click("#_next")
    page.wait_for_selector("#_error:has-text('a little more time')")
    assert page.input_value("[name=word]") == "hello" and not page.locator(OVER).count()
    page.click("#_back")
    page.wait_for_selector("[data-page=first]")


@pytest.mark.slow
def test_a_scripts_early_send_is_made_when_the_time_is_over(context, serve, tmp_path):
    source = """study = Study("T", Page("task", button=None, scripts="send.js", min_seconds=2),
        Page("click", YesNo("ok", "All right?"), button=None, min_seconds=600))"""
    page = start(context, serve(source, static__send_js="proband.submit()"))
    page.locator("[name=ok]").first.click(force=True)
    assert "when this time has passed" in page.inner_text("#notice")
    (row,) = exported(tmp_path / "x.db", "s")
    assert float(row["task__seconds"]) >= 2 and row["ok"] == ""


@pytest.mark.slow
def test_bots_in_a_browser_wait(browser, serve, tmp_path):
    source = """study = Study("T", Page("a", Shuffle(Text("x"), Text("y"), pick=1), min_seconds=1),
        Page("b", YesNo("ok"), button=None, min_seconds=1))"""
    report = play(browser, serve, tmp_path, write_study(tmp_path / "s", source), 2)
    assert len(report.moves) == 4
