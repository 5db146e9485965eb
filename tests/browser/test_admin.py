"""Every admin page, with data in it, is accessible and free of failing scripts."""

import pytest
from playwright.sync_api import expect

from proband.runtime.engine import Engine
from proband.store.database import open_database
from proband.study.loading.loader import load
from support import ROOT, log_in, play_bots, start, violations

PAGES = (
    *("", "rooms", "rooms/lab", "rooms/lab/links", "studies/survey/new", "nowhere"),
    *("accounts", "activity"),
    *(f"sessions/survey{tab}" for tab in ("", "/setup", "/qr", "/funnel", "/results", "/data")),
    *("sessions/survey/participants/1", "sessions/survey/participants/5"),
    *(f"sessions/public_goods{tab}" for tab in ("", "/results", "/payment", "/receipts")),
    "sessions/public_goods/participants/1/correct?variable=contribution&scope=round%3D1",
)


@pytest.mark.slow
@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 390)])
def test_every_page_passes_axe(serve, context, tmp_path, scheme, width):
    link = serve(ROOT / "studies" / "survey", "public_goods", "--set", "rounds=2")
    base = link.partition("/join/")[0]
    engine = Engine(open_database(str(tmp_path / "x.db")), [load("survey"), load("public_goods")])
    for session in engine.plans:
        play_bots(engine, session, 4)
    engine.db.close()
    start(context, link).close()

    admin, problems = log_in(context, link), []
    admin.on("pageerror", lambda error: problems.append(error.message))
    admin.on("console", lambda said: "Security Policy" in said.text and problems.append(said.text))
    admin.emulate_media(color_scheme=scheme)
    admin.set_viewport_size({"width": width, "height": 800})
    admin.goto(f"{base}/admin/rooms")
    admin.fill("[name=name]", "lab")
    admin.fill("[name=count]", "3")
    admin.get_by_role("button", name="Create the room").click()
    expect(admin.locator("#seats")).to_be_visible()
    for path in (*PAGES, "login"):
        admin.goto(f"{base}/admin/{path}")
        assert violations(admin) == [], path
        assert admin.evaluate("document.documentElement.scrollWidth <= innerWidth"), path
    assert problems == []


def test_a_page_sent_during_a_pause_goes_through_afterwards(serve, context):
    link = serve('study = Study("T", Page("ask", Text("word")), Page("then", "Next page"))')
    admin, page = log_in(context, link), start(context, link)
    page.route("**/poll?*", lambda route: route.abort())  # It has not heard of the pause yet.
    page.fill("[name=word]", "kept")
    admin.bring_to_front()
    admin.get_by_role("link", name="s", exact=True).click()
    admin.get_by_role("button", name="Pause").click()
    expect(admin.locator("#note")).to_contain_text("Paused")
    page.bring_to_front()
    page.click("#_next")
    expect(page.locator("#paused")).to_be_visible()
    page.unroute("**/poll?*")
    admin.bring_to_front()
    admin.get_by_role("button", name="Resume").click()
    expect(page.locator("main")).to_contain_text("Next page", timeout=20_000)
