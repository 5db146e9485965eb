"""One person stays one participant, and a browser that is too old is told before it starts."""

import pytest
from playwright.sync_api import expect

from support import ROOT, exported, run, start, violations, write_study

expect.set_options(timeout=20_000)

PAGES = 'study = Study("T", Page("a", Text("x", "X")), Page("b", back=True), Page("c"))'
RELEASED = ROOT / "tests" / "formats" / "theme" / "templates"
THEMES = {
    "today": {},
    "released": {
        f"templates__{path.stem}_html": path.read_text() for path in RELEASED.glob("*.html")
    },
}
both_themes = pytest.mark.parametrize("files", THEMES.values(), ids=THEMES)


def at(page, name):
    page.wait_for_selector(f'#screen[data-ready] [data-page="{name}"]')


def back_to_the_start_page(page):
    """As from the list that a long press on the browser's Back opens."""
    browser = page.context.new_cdp_session(page)
    entries = browser.send("Page.getNavigationHistory")["entries"]
    entry = next(entry for entry in entries if "/join/" in entry["url"])
    with page.expect_navigation():
        browser.send("Page.navigateToHistoryEntry", {"entryId": entry["id"]})


def press_back(page):
    """Presses the browser's Back, and waits until the history is where it was."""
    page.evaluate("""() => new Promise((done) => {
        const before = JSON.stringify(history.state);
        addEventListener("popstate", () => JSON.stringify(history.state) === before && done());
        history.back();
    })""")


@both_themes
def test_start_leads_back_unless_someone_else_starts(context, serve, tmp_path, files):
    link = serve(PAGES, **files)
    page = start(context, link)
    own = page.url
    back_to_the_start_page(page)
    page.click("#_start")
    at(page, "a")
    assert page.url == own

    page.goto(f"{link}?lang=en")
    expect(page.locator("main")).to_contain_text("already started")
    assert violations(page) == []
    page.get_by_role("button", name="Start as someone else").click()
    at(page, "a")
    second = page.url
    page.goto(link)
    page.click("#_start")
    at(page, "a")
    assert own != second == page.url
    assert start(context, link).url not in (own, second)
    assert len(exported(tmp_path / "x.db", "s")) == 3


@pytest.mark.slow
def test_another_id_in_the_same_tab_is_another_participant(context, serve, tmp_path):
    link = serve(PAGES)
    page = start(context, f"{link}?label=ann")
    for label in ("bob", "ann"):
        page.goto(f"{link}?label={label}")
        expect(page.locator("button:visible")).to_have_text(["Start"])
        page.click("#_start")
        at(page, "a")
    assert [row["label"] for row in exported(tmp_path / "x.db", "s")] == ["ann", "bob"]


@pytest.mark.slow
def test_start_leads_back_into_a_session_that_is_full(context, serve, tmp_path):
    folder = write_study(tmp_path / "s", 'study = Study("T", Match(2), Page("a"))')
    run("session", "new", folder, "--size", 2, "--db", tmp_path / "x.db")
    link = serve(folder)
    page, _ = start(context, link), start(context, link)
    own = page.url
    back_to_the_start_page(page)
    page.reload()
    expect(page.get_by_text("not taking any more")).to_be_hidden()
    page.click("#_start")
    at(page, "a")
    assert page.url == own
    stranger = context.new_page()
    stranger.goto(link)
    expect(stranger.get_by_text("not taking any more")).to_be_visible()
    expect(stranger.locator("button:visible")).to_have_count(0)


@pytest.mark.slow
def test_start_leads_back_if_it_was_pressed_before_its_script_had_loaded(context, serve, tmp_path):
    context.add_init_script("""addEventListener("submit", (event) => {
        if (!localStorage.pressed) event.stopImmediatePropagation();
        localStorage.pressed = true;
    })""")
    page = start(context, serve(PAGES))
    back_to_the_start_page(page)
    page.click("#_start")
    at(page, "a")
    assert len(exported(tmp_path / "x.db", "s")) == 1


@pytest.mark.slow
def test_start_leads_back_without_javascript(browser, serve, tmp_path):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(serve(PAGES))
        page.click("#_start")
        page.wait_for_selector("[data-page=a]")
        page.go_back()
        page.click("#_start")
        page.wait_for_selector("[data-page=a]")
    assert len(exported(tmp_path / "x.db", "s")) == 1


def test_the_browsers_back_does_what_the_pages_back_does_or_nothing(context, serve):
    page = start(context, serve(PAGES))
    press_back(page)
    page.fill("[name=x]", "kept")
    page.click("#_next")
    at(page, "b")
    page.reload()
    at(page, "b")
    press_back(page)
    expect(page.locator("[name=x]")).to_have_value("kept")
    for name in "bc":
        page.click("#_next")
        at(page, name)
    for _ in range(3):
        press_back(page)
    page.click("#_next")
    page.wait_for_selector(".ending")
    page.evaluate("history.back()")  # Once the study is over, nobody is kept in it.
    page.wait_for_selector("#_start")


@both_themes
@pytest.mark.slow
def test_a_browser_that_is_too_old_gets_a_message_and_no_start_button(context, serve, files):
    context.add_init_script("delete window.BroadcastChannel")  # As in Safari before 15.4.
    page = context.new_page()
    page.goto(serve(PAGES, **files))
    expect(page.get_by_role("alert")).to_contain_text("browser is too old")
    expect(page.locator("#_start")).to_be_hidden()
    assert violations(page) == []


@pytest.mark.slow
def test_an_own_link_in_a_browser_that_is_too_old_says_so(context, serve):
    page = start(context, serve(PAGES))
    context.add_init_script("delete window.BroadcastChannel")
    page.reload()
    expect(page.get_by_text("browser is too old")).to_be_visible()


@both_themes
@pytest.mark.slow
def test_drafts_and_retries_work_with_what_safari_15_has(context, serve, files):
    context.add_init_script(
        "delete HTMLFormElement.prototype.requestSubmit; delete AbortSignal.timeout"
    )
    page = start(context, serve(PAGES, **files))
    with page.expect_response(lambda response: response.request.method == "POST"):
        page.fill("[name=x]", "kept")
    context.set_offline(True)
    page.click("#_next")
    expect(page.locator("#notice")).to_contain_text("connection is lost")
    context.set_offline(False)
    at(page, "b")
    page.evaluate("proband.submit()")
    at(page, "c")
