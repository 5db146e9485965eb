"""Styles, formulas, other hosts, the logo and the accent, as a browser treats them."""

import json

import pytest
from playwright.sync_api import expect

from other_host import PICTURE, other_host
from proband.testing.server import served
from support import log_in, start, violations, write_study

expect.set_options(timeout=20_000)

RED = "rgb(200, 0, 0)"


def at(page, name):
    page.wait_for_selector(f'#screen[data-ready] [data-page="{name}"]')


def test_styles_take_effect_on_loading_and_after_a_swap_and_a_morph_but_no_script_runs(
    context, serve
):
    source = """
    red = '<b style="color: rgb(200, 0, 0)">Red</b>'
    more = Text("more", red, show_if=lambda p: p["yes"])
    scripts = '<script>document.title = "ran"</script> <i onclick="this.remove()">Press</i>'
    sheet = "<style>b { display: none }</style>"
    study = Study("T", Page("a", red, scripts, sheet), Page("b", red, YesNo("yes", "Yes?"), more))
    """
    page = start(context, serve(source))
    page.emulate_media(color_scheme="dark")
    expect(page.locator("main b")).to_have_css("color", RED)
    expect(page.locator("main")).to_have_css("background-color", "rgb(255, 255, 255)")
    page.click("main i")
    assert page.is_visible("main b") and page.is_visible("main i") and page.title() == "T"
    page.click("#_next")
    at(page, "b")
    expect(page.locator(".prose b")).to_have_css("color", RED)
    page.locator("[name=yes]").first.check()
    expect(page.locator(".label b")).to_have_css("color", RED)


def test_an_allowed_host_never_learns_a_participants_address(context, serve):
    source = """
    def files(n):
        return f'''
        <div><meta NAME=Referrer content="unsafe-url"><meta name="&#114;eferrer" content="always">
        <img alt=it's ReferrerPolicy=unsafe-url src="HOST/{n}/img"></div>
        <img src="HOST/{n}/plain" alt="">
        <p style="background: url(HOST/{n}/background)">Text</p>
        <audio src="HOST/{n}/audio" preload="auto"></audio>
        <iframe src="HOST/{n}/frame" referrerpolicy="no-referrer-when-downgrade"></iframe>
        <iframe src="HOST/{n}/player" referrerpolicy="strict-origin-when-cross-origin"></iframe>
        <iframe srcdoc="<img src='HOST/{n}/inner' referrerpolicy='unsafe-url'>"></iframe>
        <img src="STRANGER/{n}" alt=""><iframe src="STRANGER/{n}"></iframe>
        <script src="HOST/{n}/script"></script>
        '''
    study = Study("T", Page("a", files(1)), Page("b", files(2)), allow=["HOST"])
    """
    with other_host() as host, other_host() as stranger:
        link = serve(source.replace("HOST", host.url).replace("STRANGER", stranger.url))
        page = start(context, f"{link}?PROLIFIC_PID=secret")
        kinds = ("plain", "img", "background", "audio", "frame", "player", "inner")
        for number in (1, 2):  # A whole document, and then a page that htmx swaps in.
            for _ in range(400):
                if all(f"/{number}/{kind}" in host.requests for kind in kinds):
                    break
                page.wait_for_timeout(50)
            page.click("#_next")
        assert set(host.requests) == {f"/{number}/{kind}" for number in (1, 2) for kind in kinds}
        # For a background, Chromium names the server whatever the page's policy is.
        named = {path: h["Referer"] for path, h in host.requests.items() if h["Referer"]}
        assert set(named.values()) == {link.partition("join/")[0]}
        assert {path[3:] for path in named} - {"background"} == {"player"}
        assert stranger.requests == {}


@pytest.mark.slow
def test_a_host_that_is_allowed_while_someone_takes_part_works_for_them(context, serve, tmp_path):
    with other_host() as host:
        source = f'study = Study("T", Page("a"), Page("b", "![A]({host.url}/a)"), allow=[])'
        with served([write_study(tmp_path / "s", source), "--db", tmp_path / "x.db"]) as server:
            page = start(context, f"{server.url}/join/s")
        serve(source.replace("[])", f'["{host.url}"])'), "--port", server.url.rpartition(":")[2])
        page.click("#_next")
        at(page, "b")
        expect(page.locator("main img")).to_have_js_property("naturalWidth", 90)


@pytest.mark.slow
def test_the_builders_preview_has_styles_formulas_and_other_hosts(
    context, serve, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with other_host() as host:
        title = f'<b style="color: {RED}">Red</b> {{{{ math("\\frac12") }}}} ![A]({host.url}/a)'
        steps = [{"type": "Page", "name": "a", "title": title}]
        (tmp_path / "b").mkdir()
        (tmp_path / "b/study.json").write_text(
            json.dumps({"format": 1, "title": "T", "allow": [host.url], "steps": steps})
        )
        link = serve(tmp_path / "b")
        admin = log_in(context, link)
        admin.goto(link.replace("/join/", "/admin/builder/"))
        preview = admin.frame_locator("#frame")
        expect(preview.locator("h1 b")).to_have_css("color", RED)
        expect(preview.locator("h1 mfrac")).to_be_visible()
        expect(preview.locator("h1 img")).to_have_js_property("naturalWidth", 90)


@pytest.mark.slow
def test_a_pale_accent_is_readable_in_both_modes(context, serve):
    accent = "#ffe600"
    source = f"""
    text = '> A [link](https://example.org) and {{{{ math("x^2") }}}}'
    study = Study("T", Page("a", text, YesNo("y", "Yes?")), logo="a.svg", accent="{accent}")
    """
    page = start(context, serve(source, static__a_svg=PICTURE))
    expect(page.locator("header .logo")).to_have_js_property("naturalWidth", 90)
    page.locator("[name=y]").first.check()
    page.hover("#_next")
    own = "rgb({}, {}, {})".format(*bytes.fromhex(accent[1:]))
    expect(page.locator("#_next")).to_have_css("background-color", own)
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert violations(page) == []
