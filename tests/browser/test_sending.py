"""What a page sends is what the participant meant, however the connection behaves."""

import pytest
from playwright.sync_api import expect

from support import exported, start

expect.set_options(timeout=20_000)

AGE = """
fields = (
    Integer("age", "Age"),
    YesNo("well", "Well?"),
    Choice("town", "Town", options=["Bonn", "Ulm"], widget="select", required=False),
    Slider("mood", "Mood", required=False),
)
study = Study("T", Page("a", fields, timeout=999, on_timeout=End()), Page("b"))
"""
LIVE = """
def bid(player, price):
    player.session.record("bids", price=price)

study = Study("T", Page("a", Action("bid", bid, Integer("price", "Price")), timeout=999))
"""


def answering(context, serve):
    page = start(context, serve(AGE))
    page.fill("[name=age]", "52")
    page.locator("[name=well]").first.check()
    return page


def retype(page, name, text):
    page.focus(f"[name={name}]")
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type(text)


def click_on(page, locator):
    """Clicks as a person does, who does not wait until the control is ready."""
    box = locator.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def test_answers_cannot_be_changed_while_the_reply_is_missing(context, serve, tmp_path):
    page = answering(context, serve)
    entered = "[...new FormData(document.forms.form)].join()"
    before = page.evaluate(entered)
    page.route("**/poll?*", lambda route: route.abort())
    page.route("**/p/*", lambda route: (route.fetch(), route.abort()))
    page.click("#_next")
    expect(page.locator("#notice")).to_contain_text("connection is lost")
    retype(page, "age", "25")
    click_on(page, page.locator("[name=well]").last)
    click_on(page, page.locator("[type=range]"))
    for control in ("[name=well]", "[name=town]", "[type=range]"):
        page.locator(control).first.focus()
        page.keyboard.press("ArrowDown")
    assert page.evaluate(entered) == before
    page.unroute_all(behavior="ignoreErrors")
    page.wait_for_selector("[data-page=b]")
    assert exported(tmp_path / "x.db", "s")[0]["age"] == "52"


def test_a_retry_sends_only_what_next_sent(context, serve, tmp_path):
    page = answering(context, serve)
    context.set_offline(True)
    page.click("#_next")
    expect(page.locator("#notice")).to_contain_text("connection is lost")
    page.evaluate("document.forms.form.age.value = '10'")  # As a script or autofill might.
    context.set_offline(False)
    page.wait_for_selector("[data-page=b]")
    assert exported(tmp_path / "x.db", "s")[0]["age"] == "52"


@pytest.mark.slow
def test_a_refused_answer_can_be_corrected_after_a_retry(context, serve, tmp_path):
    page = answering(context, serve)
    page.fill("[name=age]", "old")
    context.set_offline(True)
    page.click("#_next")
    expect(page.locator("#notice")).to_contain_text("connection is lost")
    context.set_offline(False)
    expect(page.locator("[name=age]")).to_be_focused()
    retype(page, "age", "25")
    page.select_option("[name=town]", label="Ulm")
    page.click("#_next")
    page.wait_for_selector("[data-page=b]")
    row = exported(tmp_path / "x.db", "s")[0]
    assert (row["age"], row["town"]) == ("25", "Ulm")


@pytest.mark.slow
def test_a_retried_action_sends_only_what_its_button_sent(context, serve, tmp_path):
    page, held = start(context, serve(LIVE)), []
    page.route("**/p/*", lambda route: held.append(route), times=1)
    page.fill("[name=price]", "45")
    page.click("[value=bid]")
    retype(page, "price", "4")  # The start of their next bid.
    with page.expect_response(lambda response: response.request.method == "POST"):
        held[0].abort()
    expect(page.locator("#form[aria-busy]")).to_have_count(0)
    assert [row["price"] for row in exported(tmp_path / "x.db", "s", "records:bids")] == ["45"]
    expect(page.locator("[name=price]")).to_have_value("4")


@pytest.mark.slow
def test_a_file_that_has_vanished_does_not_lock_the_page_for_good(context, serve, tmp_path):
    page = start(context, serve('study = Study("T", Page("a", Upload("f", "F")), Page("b"))'))
    (file := tmp_path / "cv.txt").write_text("1")
    context.set_offline(True)
    page.set_input_files("[type=file]", file)
    page.click("#_next")
    file.unlink()
    context.set_offline(False)
    expect(page.locator("#f-f-error")).to_have_text("Please answer this question.")


@pytest.mark.parametrize("width", [320, 1100])
@pytest.mark.slow
def test_the_offline_notice_leaves_the_clock_in_view(context, serve, width):
    page = answering(context, serve)
    page.set_viewport_size({"width": width, "height": 500})
    context.set_offline(True)
    page.click("#_next")
    expect(page.locator("#notice")).to_contain_text("connection is lost")
    header, notice = (page.locator(part).bounding_box() for part in (".masthead", "#notice"))
    assert 0 < header["y"] + header["height"] <= notice["y"]


@pytest.mark.slow
def test_the_offline_notice_goes_with_the_first_reply(context, serve):
    page = start(context, serve(LIVE))
    page.clock.install()
    online, let_through = False, []

    def connection(route):
        if not online:
            return route.abort()
        let_through.append(route.request.url)
        return route.continue_()

    page.route("**/poll?*", connection)
    while not page.inner_text("#notice"):
        page.evaluate("dispatchEvent(new Event('online'))")
    # The server would keep a request with a `hold` to itself for as long as nothing changes.
    online = True
    page.clock.fast_forward(2000)
    expect(page.locator("#notice")).to_be_empty()
    assert let_through[0].endswith("hold=0")


@pytest.mark.slow
def test_the_offline_notice_does_not_outlive_its_page(context, serve):
    link = serve('study = Study("T", Page("a", Text("x", "X")), Page("b"))')
    page = start(context, link)
    page.route("**/p/*", lambda route: route.abort())
    page.fill("[name=x]", "unsent")
    expect(page.locator("#notice")).to_contain_text("connection is lost")
    context.request.post(page.url, form={"_visit": page.input_value("[name=_visit]"), "x": "1"})
    page.evaluate("dispatchEvent(new Event('online'))")
    page.wait_for_selector("[data-page=b]")
    assert page.inner_text("#notice") == ""


@pytest.mark.slow
def test_a_text_that_a_firewall_refuses_can_be_changed(context, serve, tmp_path):
    page = start(context, serve('study = Study("T", Page("a", Text("x", "X")), Page("b"))'))
    page.route(
        "**/p/*",
        lambda route: (
            route.fulfill(status=403) if "rude" in route.request.post_data else route.continue_()
        ),
    )
    page.fill("[name=x]", "rude")
    page.click("#_next")
    expect(page.locator("#notice")).not_to_be_empty()
    page.fill("[name=x]", "polite", timeout=5000)
    page.click("#_next")
    page.wait_for_selector("[data-page=b]")
    assert exported(tmp_path / "x.db", "s")[0]["x"] == "polite"
