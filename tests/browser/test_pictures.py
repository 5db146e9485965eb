"""A page appears only with its pictures, and its clock runs from then."""

import pytest
from playwright.sync_api import expect

from other_host import other_host
from support import exported, run, start

expect.set_options(timeout=20_000)

SCRIPT = 'document.body.dataset.width = document.querySelector("main img").naturalWidth;'


@pytest.fixture
def host():
    with other_host() as server:
        yield server


def at(page, name):
    page.wait_for_selector(f'#screen[data-ready] [data-page="{name}"]')


@pytest.mark.slow
def test_a_slow_picture_does_not_eat_a_short_time_limit(context, serve, host, tmp_path):
    source = f"""
    pick = Choice("c", "Who?", options={{1: "![A face]({host.url}/slow)"}}, required=False)
    look = Page("look", "Look!", pick, timeout=1.5, scripts=["a.js"])
    study = Study("T", Page("ready"), look, Page("after"), allow=["{host.url}"])
    """
    page = start(context, serve(source, static__a_js=SCRIPT))
    page.click("#_next")
    expect(page.get_by_text("Loading the pictures")).to_be_visible()
    page.wait_for_timeout(1800)  # The server's own clock must pass the limit.
    assert not page.is_visible("text=Look!") and not page.is_visible("#_next")
    assert page.inner_text("#clock") == "0:02" and page.get_attribute("body", "data-width") is None
    host.release.set()
    expect(page.locator("body")).to_have_attribute("data-width", "90")
    at(page, "after")
    assert 1.4 < float(exported(tmp_path / "x.db", "s")[0]["look__seconds"]) < 10
    run("verify", "s", "--db", tmp_path / "x.db")


def test_a_broken_or_endless_picture_holds_nobody_up(context, serve, host):
    source = f"""
    study = Study(
        "T",
        Page("broken", "![A]({host.url}/broken) ![B](static/none.png) ![C](http://localhost:1/)"),
        Page("endless", '<p style="background: url({host.url}/slow)">A</p>', Text("t", "Word")),
        allow=["{host.url}"],
    )
    """
    page = start(context, serve(source))
    page.clock.install()
    page.click("#_next")
    expect(page.get_by_text("Loading the pictures")).to_be_visible()
    page.clock.fast_forward(15_000)
    at(page, "endless")
    expect(page.locator("main")).to_be_focused()
    page.click("#_next")  # A refusal redraws the page, which must not hide it again.
    expect(page.locator("[name=t]")).to_be_focused()
    assert not page.is_visible(".loading")


@pytest.mark.slow
def test_a_reload_and_a_lost_report_leave_the_time_limit_as_it_is(context, serve, host, tmp_path):
    source = f"""
    look = Page("look", "![A]({host.url}/slow)", timeout=3)
    study = Study("T", Page("ready"), look, Page("after"), allow=["{host.url}"])
    """
    page = start(context, serve(source))
    page.route("**/loaded?*", lambda route: route.abort(), times=1)
    page.click("#_next")
    expect(page.locator(".loading")).to_be_visible()
    page.reload(wait_until="domcontentloaded")
    expect(page.locator(".loading")).to_be_visible()
    assert page.inner_text("#clock") == "0:03"
    host.release.set()
    at(page, "after")
    assert 2.9 < float(exported(tmp_path / "x.db", "s")[0]["look__seconds"]) < 10


@pytest.mark.slow
def test_without_javascript_nothing_is_hidden_and_no_time_is_added(browser, serve, host, tmp_path):
    source = f"""
    look = Page("look", "Look! ![A]({host.url}/a)", timeout=2)
    study = Study("T", look, Page("after"), allow=["{host.url}"])
    """
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(serve(source))
        page.click("#_start")
        expect(page.get_by_text("Look!")).to_be_visible()
        page.wait_for_selector("[data-page=after]")
    assert float(exported(tmp_path / "x.db", "s")[0]["look__seconds"]) < 8
