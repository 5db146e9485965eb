"""The admin's views of quotas, scores and endings without a fee are accessible."""

import pytest

from proband.runtime.engine import Engine
from proband.store.database import open_database
from proband.study.loading.loader import load
from support import ROOT, log_in, play_bots, violations


@pytest.mark.slow
def test_the_monitor_results_and_payments_pass_axe(serve, context, tmp_path):
    link = serve(ROOT / "studies" / "personality", "--set", "places=2")
    engine = Engine(open_database(str(tmp_path / "x.db")), [load("personality")])
    play_bots(engine, "personality", 16)
    engine.db.close()
    admin, base = log_in(context, link), link.replace("/join/", "/admin/sessions/")
    tabs = {"": "2 of 2, full", "/results": "with every item", "/payment": "no show-up fee"}
    for scheme, width in (("light", 1280), ("dark", 390)):
        admin.emulate_media(color_scheme=scheme)
        admin.set_viewport_size({"width": width, "height": 800})
        for tab, words in tabs.items():
            admin.goto(base + tab)
            assert words in admin.inner_text("main"), tab
            assert violations(admin) == [], tab
            assert admin.evaluate("document.documentElement.scrollWidth <= innerWidth"), tab
