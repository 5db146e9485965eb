"""What only a browser shows of a right-to-left language: the order of characters, and dates."""

import pytest
from playwright.sync_api import expect

from support import log_in, violations

pytestmark = pytest.mark.slow

STUDY = """
study = Study(
    "T", Page("a", Integer("n", "N", min=-5)), Do(lambda player: player.pay(player["n"])),
    language="ar", currency="EUR", show_up_fee=10,
)
"""
# An element's visible characters, from the left of the screen to the right.
AS_SEEN = """element => {
  const node = element.firstChild, range = new Range();
  const boxes = node.data.split("").map((character, at) => {
    range.setStart(node, at);
    range.setEnd(node, at + 1);
    return [range.getBoundingClientRect().x, character];
  });
  return boxes.sort((a, b) => a[0] - b[0]).map((box) => box[1]).join("").replace(/\\p{Cf}/gu, "");
}"""


def test_a_minus_stays_on_the_left_in_an_arabic_message_and_receipt(browser, context, serve):
    link = serve(STUDY)
    with browser.new_context(java_script_enabled=False) as without_scripts:
        page = without_scripts.new_page()
        page.goto(link)
        page.click("#_start")
        page.fill("[name=n]", "-٩")
        page.click("#_next")
        assert "-5" in page.locator("#f-n-error:not(:empty)").evaluate(AS_SEEN)
        page.fill("[name=n]", "-٣")
        page.click("#_next")
        page.wait_for_selector(".ending")

    admin = log_in(context, link)
    admin.goto(link.replace("/join/s", "/admin/sessions/s/receipts"))
    assert "-3.00" in admin.locator(".receipt td").nth(1).evaluate(AS_SEEN)
    assert admin.locator(".receipt time").evaluate(
        "time => /\\p{sc=Arabic}/u.test(time.textContent)"
    )
    assert violations(admin) == []
    admin.select_option("#lang", "en")
    expect(admin.locator(".receipt[dir=ltr] h2")).to_have_text("Receipt")
