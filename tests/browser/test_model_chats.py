"""A model's reply is streamed to the browser, through reloads, broken streams and kills."""

import threading
import time

import pytest
from benchmarks.endpoint import Hang, Raw, Streamed
from playwright.sync_api import expect

from proband.testing.server import served
from support import exported, kill, log_in, run, start, violations, write_study

STUDY = """
study = Study(
    "Advice",
    Page(
        "chat",
        Chat("talk", agent="m", shown_as="Kim", min_turns=1),
        timeout=lambda player: player.session.settings["seconds"],
    ),
    Page("after"),
    agents={"m": LLM()},
    settings={"seconds": 600},
)
"""
GROUP = """
study = Study(
    "Group", Match(2), Page("chat", Chat("talk", agent="m", silence=None)), agents={"m": LLM()}
)
"""


def send(page, text):
    page.fill("[name=text]", text)
    page.keyboard.press("Enter")
    expect(page.locator(".line.own").last).to_contain_text(text)


def replies(tmp_path):
    rows = exported(tmp_path / "x.db", "s", "records:talk")
    return [(row["text"], row["problem"], row["shown_before"]) for row in rows if row.get("agent")]


def test_a_reply_streams_on_two_workers_outlasts_a_reload_and_is_read_out_once(
    endpoint, serve, context, tmp_path
):
    first, second, third = (threading.Event() for _ in range(3))
    endpoint.replies = [Streamed([first, "Take the **tr", second, "am** <b>now</b>", third, "."])]
    page = start(context, serve(STUDY, "--workers", 2))
    send(page, "How?")
    expect(page.locator(".draft .dots")).to_be_visible()
    first.set()
    expect(page.locator(".draft[aria-hidden] strong")).to_have_text("tr")
    page.fill("[name=text]", "Meanwhile")
    page.keyboard.press("Enter")
    page.reload()
    expect(page.locator(".draft")).to_contain_text("Take the tr")
    second.set()
    expect(page.locator(".draft .written")).to_have_text("Take the tram <b>now</b>")
    page.evaluate("""() => {
        window.added = [];
        const isRead = (node) => node.isConnected && node.closest && !node.closest("[aria-hidden]");
        new MutationObserver((changes) => {
            const nodes = changes.flatMap((change) => [...change.addedNodes]);
            added.push(...nodes.filter(isRead).map((node) => node.innerText));
        }).observe(document.querySelector("[role=log]"), { childList: true, subtree: true });
    }""")
    third.set()
    expect(page.locator(".line .written")).to_have_text("Take the tram <b>now</b>.")
    assert [text.split() for text in page.evaluate("added")] == [
        ["Kim", "Take", "the", "tram", "<b>now</b>."]
    ]
    expect(page.locator(".draft")).to_be_hidden()
    expect(page.locator("[name=text]")).to_have_value("Meanwhile")
    assert replies(tmp_path) == [("Take the **tram** <b>now</b>.", "", "")]
    assert len(endpoint.requests) == 1 and violations(page) == []


def test_a_stream_that_breaks_off_is_logged_as_it_was_seen(endpoint, serve, context, tmp_path):
    cut = threading.Event()
    endpoint.replies = [Streamed(["Half a", cut], finish=None)]
    page = start(context, serve(STUDY))
    send(page, "How?")
    expect(page.locator(".draft")).to_contain_text("Half a")
    cut.set()
    expect(page.locator(".chat-notice")).to_contain_text("broke off")
    page.click("#_next")
    page.wait_for_selector("[data-page=after]")
    assert replies(tmp_path) == [("Half a", "broken_off", "")]
    assert exported(tmp_path / "x.db", "s")[0]["talk__failed"] == "1"


def test_the_reply_goes_on_while_the_browser_is_offline(endpoint, serve, context, tmp_path):
    rest = threading.Event()
    endpoint.replies = [Streamed(["One ", rest, "two"])]
    page = start(context, serve(STUDY))
    send(page, "Count")
    expect(page.locator(".draft")).to_contain_text("One")
    context.set_offline(True)
    rest.set()
    context.set_offline(False)
    expect(page.locator(".line .written")).to_have_text("One two")


def test_after_a_kill_the_reply_comes_once_and_the_log_has_what_was_shown_before(
    endpoint, context, tmp_path
):
    endpoint.replies = [
        Streamed(["A first tr", threading.Event()]),
        Streamed(["The whole ", 0.3, "reply."]),
    ]
    arguments = [write_study(tmp_path / "s", STUDY), "--db", tmp_path / "x.db"]
    with served(arguments) as server:
        page = start(context, f"{server.url}/join/s")
        send(page, "How?")
        expect(page.locator(".draft")).to_contain_text("A first tr")
        kill(server)
    with served([*arguments, "--port", server.url.rpartition(":")[2]]):
        expect(page.locator(".line .written")).to_have_text(["The whole reply."], timeout=20_000)
    assert replies(tmp_path) == [("The whole reply.", "", "A first tr")]
    assert "No differences" in run("verify", "s", "--db", tmp_path / "x.db").output


def test_a_page_whose_time_runs_out_logs_the_words_shown_so_far(endpoint, serve, context, tmp_path):
    endpoint.replies = [Streamed(["So far", threading.Event(), " never seen"])]
    page = start(context, serve(STUDY, "--set", "seconds=7"))
    send(page, "How?")
    expect(page.locator(".draft")).to_contain_text("So far")
    page.wait_for_selector("[data-page=after]")
    assert replies(tmp_path) == [("So far", "interrupted", "")]


@pytest.mark.slow
def test_someone_who_waits_for_a_slow_model_is_told_and_can_go_on(
    endpoint, serve, context, tmp_path
):
    endpoint.replies = [Hang()]
    page = start(context, serve(STUDY))
    send(page, "How?")
    expect(page.get_by_text("longer than usual")).to_be_visible(timeout=20_000)
    page.click("#_next")
    page.wait_for_selector("[data-page=after]")
    row = exported(tmp_path / "x.db", "s")[0]
    assert (row["talk__slow"], row["talk__failed"]) == ("1", "1")


def test_enter_sends_unless_it_confirms_japanese_input_or_comes_with_shift(
    endpoint, serve, context
):
    endpoint.answer = lambda request: "はい"
    page = start(context, serve(STUDY))
    page.fill("[name=text]", "にほん")
    for composing in ({"isComposing": True}, {"keyCode": 229}):
        page.dispatch_event("[name=text]", "keydown", {"key": "Enter", **composing})
    page.keyboard.press("Shift+Enter")
    page.keyboard.type("go")
    page.keyboard.press("Enter")
    expect(page.locator(".line .written")).to_have_text("はい")
    assert [request["messages"][-1]["content"][-6:] for request in endpoint.requests] == [
        "にほん\ngo"
    ]


def test_on_a_phone_it_fills_the_screen_and_leaves_a_reader_where_they_are(
    endpoint, serve, browser
):
    more = threading.Event()
    endpoint.replies = [Streamed(["Line\n\n" * 40, more, "More\n\n" * 10, threading.Event()])]
    with browser.new_context(viewport={"width": 390, "height": 700}, color_scheme="dark") as phone:
        page = start(phone, serve(STUDY))
        send(page, "Go on")
        expect(page.locator(".draft p").nth(39)).to_be_in_viewport()
        assert page.evaluate("document.documentElement.scrollHeight") == 700
        assert page.locator(".lines").bounding_box()["height"] > 400
        page.locator(".lines").evaluate(
            "log => { log.scrollTop = 0; return new Promise(requestAnimationFrame); }"
        )
        more.set()
        expect(page.locator(".newer")).to_be_visible()
        assert (
            page.locator(".lines").evaluate("log => log.scrollTop") == 0 and violations(page) == []
        )
        page.click(".newer")
        expect(page.locator(".draft p").last).to_be_in_viewport()


def test_a_group_sees_who_types_and_never_an_overtaken_draft(endpoint, serve, context, tmp_path):
    late, end = threading.Event(), threading.Event()
    endpoint.replies = [Streamed([late, "Out of date", 1]), Streamed(["Both of you", end, "."])]
    link = serve(GROUP)
    ann, bob = start(context, link), start(context, link)
    ann.locator("[name=text]").press_sequentially("Hel")
    expect(bob.locator(".typing")).to_have_text("Participant 1 is typing…")
    send(ann, "Hello")
    expect(bob.locator(".typing")).to_be_empty()
    while not endpoint.requests:
        time.sleep(0.05)
    send(bob, "One more thing")
    late.set()
    for page in (ann, bob):
        expect(page.locator(".draft .written")).to_have_text("Both of you")
    end.set()
    expect(ann.locator(".line .written")).to_have_text(["Both of you."])
    tries = exported(tmp_path / "x.db", "s", "transcripts")
    assert sorted((row["outcome"], row["reply"]) for row in tries) == [
        ("accepted", "Both of you."),
        ("overtaken", "Out of date"),
    ]


def test_the_admin_tests_the_connection_and_is_told_what_is_wrong(endpoint, serve, context):
    link = serve(STUDY)
    admin = log_in(context, link)
    admin.goto(link.replace("/join/", "/admin/sessions/"))
    admin.get_by_role("link", name="Links").click()
    endpoint.replies = [Raw(401, ""), Streamed(["ready"])]
    admin.get_by_role("button", name="Test the connection").click()
    expect(admin.locator("#connection .problem")).to_contain_text("refuses the key")
    admin.get_by_role("button", name="Test the connection").click()
    expect(admin.get_by_text('For the agent "m"')).to_contain_text("answered in")


def test_the_admin_has_answers_coded_and_checks_them_blind(endpoint, serve, context, tmp_path):
    link = serve('study = Study("T", Page("ask", LongText("why")))')
    for text in ("It is cheap", "It is <b>good</b>"):
        page = start(context, f"{link}?label={len(text)}")
        page.fill("[name=why]", text)
        page.click("#_next")
        page.wait_for_selector("#form", state="detached")
    endpoint.answer = lambda request: {"price": "cheap" in request["messages"][-1]["content"]}
    admin = log_in(context, link)
    admin.goto(link.replace("/join/", "/admin/sessions/") + "/coding")
    for content in ("price,Money\nb,c", "code;definition\nprice;It mentions money."):
        admin.set_input_files(
            "[name=file]",
            {"name": "my codes.csv", "mimeType": "text/csv", "buffer": content.encode()},
        )
        admin.get_by_role("button", name="Save").click()
        expect(admin.locator("main")).to_contain_text(
            "0 of 2 answers" if ";" in content else 'one called "code"'
        )
    admin.get_by_role("button", name="Start").dblclick()
    expect(admin.locator("#coding-run")).to_contain_text(
        "2 of 2 answers are labelled", timeout=30_000
    )
    admin.get_by_role("link", name="Code a sample blind").click()
    for place in (1, 2):
        expect(admin.get_by_role("heading", name=f"Answer {place} of 2")).to_be_visible()
        admin.get_by_label("price").set_checked("cheap" in admin.inner_text("#answer"))
        assert violations(admin) == []
        admin.get_by_role("button", name="Save and go on").click()
    expect(admin.locator(".empty")).to_contain_text("every answer")
    admin.get_by_role("link", name="See the agreement").click()
    expect(admin.locator("#agreement td").last).to_have_text("1.00")
    assert violations(admin) == [] and len(endpoint.requests) == 2
