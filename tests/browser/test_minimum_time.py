"""A page's minimum time, as people meet it in a browser."""

import pytest

from support import exported, run, start, violations, write_study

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


@pytest.mark.slow
def test_nothing_sends_the_page_early_and_nothing_moves_when_the_wait_ends(
    context, serve, tmp_path
):
    source = """study = Study("T",
        Page("type", Text("word"), Text("more", show_if=lambda p: p["word"] == "x"), min_seconds=4),
        Page("click", YesNo("ok"), button=None, min_seconds=2, back=True),
        Page("script", button=None, scripts="send.js", min_seconds=1))"""
    page = start(context, serve(source, static__send_js="proband.submit()"))
    refusals = []
    page.on("response", lambda reply: reply.status == 422 and refusals.append(reply))
    page.evaluate(LISTEN)
    page.fill("[name=word]", "hello")
    page.keyboard.press("Enter")
    assert "when this time has passed" in page.inner_text("#notice")
    assert page.get_attribute("#_next", "aria-disabled") == "true"
    assert page.inner_text("#_next .wait-time").startswith("0:0")
    before = page.evaluate(PLACES)
    page.wait_for_selector(OVER)
    assert page.evaluate(PLACES) == before and violations(page) == []
    with page.expect_response(lambda reply: reply.request.method == "POST"):
        page.fill("[name=word]", "hello again")
    page.wait_for_timeout(100)
    assert page.evaluate("heard") == ["You can go on now."]
    page.keyboard.press("Enter")
    page.locator("[name=ok]").first.dispatch_event("click")
    assert "when this time has passed" in page.inner_text("#notice")
    page.click("#_back")
    page.wait_for_selector(f"[data-page=type] {OVER}", state="attached")
    page.click("#_next")
    page.locator("[name=ok]").first.click()
    page.wait_for_selector(".ending")
    (row,) = exported(tmp_path / "x.db", "s")
    assert refusals == [] and row["word"] == "hello again"
    assert float(row["click__seconds"]) >= 2 and float(row["script__seconds"]) >= 1


@pytest.mark.slow
def test_bots_in_a_browser_wait(tmp_path):
    source = """study = Study("T", Page("a", Shuffle(Text("x"), Text("y"), pick=1), min_seconds=1),
        Page("b", YesNo("ok"), button=None, min_seconds=1))"""
    said = run("test", write_study(tmp_path / "s", source), "--browser", "-n", 2).output
    assert "2 bots made 4 moves: 2 finished" in said
