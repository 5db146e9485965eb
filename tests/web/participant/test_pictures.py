"""The time in which a page's pictures load is not the participant's."""

import pytest

from proband import Block, Choice, Match, Page, Text
from support import assert_rebuilds, write_study

pytestmark = pytest.mark.both_databases

PICTURE = "![A face](static/face.png)"


def timed(site_of, *content, **options):
    site = site_of(Page("look", *content, timeout=2, **options), Page("next"))
    return site, site.join()


def report(tab, waited, visit=None):
    query = {"visit": visit or tab.visit, "waited": waited}
    assert tab.site.client.post(f"{tab.path}/loaded", query_string=query).status_code == 204


def page_after(tab, seconds):
    tab.site.wait(seconds)
    tab.reload()
    return tab.page


def logged(site):
    with site.db.read() as tx:
        return [event.kind for event in tx.log.events("s") if event.kind.startswith("load")]


def left(tab):
    return float(tab.find(r'data-left="([^"]*)"'))


def test_the_time_limit_and_the_seconds_count_from_when_the_page_is_shown(site_of):
    site, tab = timed(site_of, Choice("c", options={1: PICTURE}, required=False))
    assert page_after(tab, 6) == "look" and left(tab) == pytest.approx(2)
    report(tab, 6)
    assert page_after(tab, 1.5) == "look" and left(tab) == pytest.approx(0.5)
    assert page_after(tab, 0.6) == "next"
    assert float(site.table()[0]["look__seconds"]) == pytest.approx(2.1)
    assert logged(site) == ["loading", "loaded"]
    assert_rebuilds(site.db, "s", site.plan)


def test_nobody_gains_more_than_the_longest_wait(site_of):
    site, silent = timed(site_of, PICTURE)
    assert [page_after(silent, seconds) for seconds in (8, 8, 0.9, 0.2)] == ["look"] * 3 + ["next"]
    boasting = site.join()
    for waited in ("1e9", "nan", "-5", "x"):
        report(boasting, waited)
        site.wait(0.4)
        boasting.reload()
    assert page_after(boasting, 0.5) == "next"
    assert float(site.table()[1]["look__seconds"]) == pytest.approx(2.1)
    assert logged(site) == ["loading", "loading", "loaded"]


def test_a_report_about_an_earlier_page_changes_nothing(site_of):
    site = site_of(Page("a", PICTURE), Page("b", PICTURE))
    tab = site.join()
    earlier = tab.visit
    tab.post()
    report(tab, 1, earlier)
    assert logged(site) == []


def test_a_page_without_a_time_limit_leaves_the_wait_out_of_its_seconds(site_of):
    site = site_of(Page("look", PICTURE))
    tab = site.join()
    site.wait(4)
    report(tab, 3)
    site.wait(1)
    tab.post()
    assert float(site.table()[0]["look__seconds"]) == pytest.approx(2)
    assert_rebuilds(site.db, "s", site.plan)


def test_a_pause_while_pictures_load_costs_neither_time_nor_the_draft(site_of):
    site, tab = timed(site_of, PICTURE, Text("t", required=False))
    tab.post(_do="draft", t="Kept")
    site.wait(1)
    site.change(paused=True)
    site.wait(60)
    report(tab, 5)
    site.change(paused=False)
    assert "Kept" in tab.reload() and left(tab) == pytest.approx(2)
    assert_rebuilds(site.db, "s", site.plan)


def test_a_clock_that_is_not_the_pages_own_keeps_running(site_of):
    shared = Page("look", PICTURE, timeout=2, per="group")
    site = site_of(Match(2), shared, Block(Page("block", PICTURE), timeout=2), Page("next"))
    tab, _ = site.join(), site.join()
    assert [page_after(tab, seconds) for seconds in (0, 2.1, 2.1)] == ["look", "block", "next"]
    assert logged(site) == []


def test_a_page_without_pictures_is_left_alone_whatever_was_typed(site_of):
    site, tab = timed(site_of, Text("t", required=False))
    tab.post(_do="draft", t='<img src="a" style="background: url(a)" poster="a">')
    assert "data-pictures" not in tab.reload() and page_after(tab, 2.1) == "next"
    assert logged(site) == []


def test_an_older_copy_of_the_themes_script_gets_no_extra_time(site_of, tmp_path):
    source = f'study = Study("T", Page("look", "{PICTURE}", timeout=2), Page("next"))'
    tab = site_of(write_study(tmp_path / "s", source, static__page_js="// Old")).join()
    assert "data-pictures" not in tab.html and page_after(tab, 2.1) == "next"
