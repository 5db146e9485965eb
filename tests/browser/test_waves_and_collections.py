"""The pages between waves, and the admin's views of waves and collections, work in a browser."""

import pytest
from playwright.sync_api import expect

from proband.runtime.engine import Engine
from proband.store.database import open_database
from proband.study.loading.loader import bundled, load
from proband.testing.server import served
from support import exported, log_in, play_bots, start, violations, write_study

DIARY = """
from datetime import time, timedelta
study = Study(
    "Diary",
    Wave("first", Page("hello", Email("email", personal=True)), code="ONE"),
    Wave("later", Page("again", YesNo("well")), after=timedelta(days=2), at=time(20), code="TWO"),
    contact="email",
)
"""
SCREENS = ("light", 1280), ("dark", 360)


def is_accessible(page):
    for scheme, width in SCREENS:
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        assert violations(page) == []
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    return True


def test_someone_rests_in_their_own_time_zone_and_dev_jumps_ahead(browser, tmp_path):
    arguments = [write_study(tmp_path / "s", DIARY), "--db", tmp_path / "x.db"]
    with (
        served(arguments, command="dev") as server,
        browser.new_context(timezone_id="Asia/Tokyo") as context,
    ):
        page = start(context, f"{server.url}/join/s-dev")
        page.fill("[name=email]", "ann@example.org")
        page.click("#_next")
        expect(page.locator("#code")).to_have_text("ONE")
        expect(page.locator("#when")).to_contain_text("Japan")
        assert is_accessible(page)
        with page.expect_download() as download:
            page.click("#calendar")
        assert "T110000Z" in download.value.path().read_text()

        mails = context.new_page()
        mails.goto(f"{page.url}/mails")
        mails.click("#_stop")
        expect(mails.get_by_role("status")).to_be_visible()
        assert is_accessible(mails)

        page.reload()
        page.click("#_jump")
        page.locator("#_begin").dblclick()
        page.get_by_label("Yes").check()
        page.click("#_next")
        expect(page.locator("#code")).to_have_text("TWO")
    (row,) = exported(tmp_path / "x.db", "s-dev")
    assert (row["later__status"], row["well"]) == ("done", "1")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "tab", "words"),
    [("panel", "waves", "second"), ("story_chain", "collections", "stories")],
)
def test_the_admins_tab_passes_axe(serve, context, tmp_path, name, tab, words):
    link = serve(bundled()[name])
    engine = Engine(open_database(str(tmp_path / "x.db")), [load(name)])
    play_bots(engine, name, 3)
    engine.db.close()
    admin = log_in(context, link)
    admin.goto(f"{link.replace('/join/', '/admin/sessions/')}/{tab}")
    assert words in admin.inner_text("main") and is_accessible(admin)
