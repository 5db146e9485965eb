import pytest
from playwright.sync_api import expect

from proband.testing.server import served
from support import violations


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with served(["--db", tmp_path_factory.mktemp("demo") / "x.db"], command="demo") as server:
        yield server


def test_the_terminal_leads_with_the_gallerys_address(demo):
    assert demo.log.read_text().startswith(f"Gallery: {demo.url}/\n")


@pytest.mark.parametrize(("width", "scheme"), [(320, "light"), (1280, "dark")])
def test_axe_finds_no_violation_and_nothing_sticks_out(browser, demo, width, scheme):
    viewport = {"width": width, "height": 800}
    with browser.new_context(viewport=viewport, color_scheme=scheme) as context:
        page = context.new_page()
        for path in ("/", "/gallery/stroop", "/gallery/built_dilemma"):
            page.goto(demo.url + path)
            assert violations(page) == []
            assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_keyboard_alone_copies_a_command_reads_the_source_and_starts_a_study(context, demo):
    def tab_to(target):
        for _ in range(20):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        raise AssertionError(f"Tab does not reach {target}.")

    def follow(role, name):
        tab_to(page.get_by_role(role, name=name))
        page.keyboard.press("Enter")

    context.grant_permissions(["clipboard-read", "clipboard-write"])
    page = context.new_page()
    page.goto(demo.url)
    follow("link", "Games and markets")
    follow("button", "my_trust --template")
    command = "proband new my_trust --template trust"
    expect(page.get_by_role("status")).to_have_text(f"Copied: {command}")
    assert page.evaluate("navigator.clipboard.readText()") == command
    follow("link", "Source (Public-goods game)")
    page.wait_for_url("**/gallery/public_goods")
    follow("link", "Take one seat")
    expect(page.locator("#_start")).to_be_visible()


def test_without_a_clipboard_the_command_is_selected(context, demo):
    page = context.new_page()
    page.add_init_script("delete Navigator.prototype.clipboard")
    page.goto(demo.url)
    page.get_by_role("button", name="my_starter").click()
    expect(page.get_by_role("status")).to_contain_text("selected")
    assert page.evaluate("String(getSelection())") == "proband new my_starter --template starter"
