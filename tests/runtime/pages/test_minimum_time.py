"""Nobody leaves a page by themselves before its minimum time is over."""

import json
from datetime import timedelta

import pytest

from proband import (
    Action,
    Block,
    Integer,
    Match,
    Page,
    Scripted,
    Study,
    StudyError,
    Wait,
    YesNo,
)
from proband.services.settings_check import try_settings
from proband.study.loading.loader import load
from proband.testing import in_process
from support import assert_rebuilds, box_of, run, write_study


def reading(**options):
    return Page("read", Integer("n", min=0, correct=3), **{"min_seconds": 10, **options})


def test_an_early_next_keeps_what_was_typed_and_says_nothing_about_it():
    box = box_of(reading(), Page("after"))
    ann = box.join()
    box.advance(3.5)
    ann.submit(n=-7)
    assert list(ann.errors) == ["_page"] and "in 7 seconds" in ann.errors["_page"]
    ann.submit(n=4)
    ann.reload()
    assert ann.view.typed["n"] == ["4"]
    box.advance(6.499)
    ann.submit(n=3)
    assert ann.page == "read"
    box.advance(0.001)
    ann.submit(n=3)
    (row,) = box.table()
    assert (ann.page, row["n__wrong"], row["read__seconds"]) == ("after", 0, 10)


@pytest.mark.parametrize(
    ("minimum", "wait"),
    [(lambda p: p["words"] / 4, 5), (timedelta(minutes=1), 60), (lambda p: None, 0), (0, 0)],
)
def test_a_minimum_may_be_a_function_or_a_timedelta(minimum, wait):
    one_click = Page("read", YesNo("ok"), button=None, min_seconds=minimum)
    box = box_of(Page("first", Integer("words")), one_click)
    ann = box.join()
    ann.submit(words=20)
    if wait:
        box.advance(wait - 1)
        ann.submit(ok=True)
        assert ann.page == "read"
        box.advance(1)
    ann.submit(ok=True)
    assert ann.status == "finished"


def test_back_is_never_held_up_and_the_time_spent_counts():
    box = box_of(Page("first"), reading(back=True), Page("after", back=True))
    ann = box.join()
    ann.submit()
    box.advance(6)
    ann.back()
    assert ann.page == "first"
    box.advance(100)
    ann.submit()
    ann.submit(n=3)
    assert "in 4 seconds" in ann.errors["_page"]
    box.advance(4)
    ann.submit(n=3)
    assert ann.page == "after"


def test_whoever_was_moved_past_the_page_need_not_wait_after_back(site_of):
    site = site_of(Page("read", min_seconds=10), Page("after", back=True))
    tab = site.join()
    site.intervene(1, "advance")
    tab.reload()
    assert tab.page == "after"
    tab.post(_do="back")
    assert tab.page == "read" and tab.post().status_code == 200 and tab.page == "after"
    assert_rebuilds(site.db, "s", site.plan)


def test_a_pause_does_not_count_and_a_browser_without_scripts_is_told_the_wait(site_of):
    site = site_of(reading(), Page("after"))
    tab = site.join()
    site.wait(4)
    site.change(paused=True)
    site.wait(60)
    site.change(paused=False)
    assert tab.post(headers={}, n="3").status_code == 422
    assert "in 6 seconds" in tab.html and 'value="3"' in tab.html
    assert "0:06" in tab.html.rpartition("<noscript>")[2]
    site.wait(6)
    assert tab.post(headers={}, n="3").status_code == 303


def test_a_time_limit_and_an_action_do_not_wait():
    ring = Action("ring", lambda player: player.pay(1))
    page = Page("read", Integer("n", required=False), ring, min_seconds=lambda p: 99, timeout=5)
    box = box_of(page, Page("after"))
    ann = box.join()
    ann.act("ring")
    ann.submit(n=2)
    box.advance(5)
    assert (ann.page, ann.player["n"], ann.player.payoff) == ("after", 2, 1)


def test_an_agent_need_not_wait():
    box = box_of(
        Match(2, agents={2: "robot"}),
        reading(),
        agents={"robot": Scripted(lambda player, page: {"n": 3})},
    )
    ann = box.join()
    assert ann.page == "read" and ann.player.other["n"] == 3


@pytest.mark.parametrize(
    ("make", "cure"),
    [
        (lambda: Page("p", min_seconds=11, timeout=10), "Lower min_seconds="),
        (lambda: Block(Page("p", min_seconds=11), timeout=10), "limit of the Block is 10"),
        (lambda: Page("p", min_seconds=1, timeout=10, button=None), "no button to hold back"),
        (lambda: Page("p", min_seconds=-1), "Give a number of seconds"),
        (lambda: Page("p", min_seconds="5"), "Give a number of seconds"),
        (lambda: Page("p", min_seconds=True), "Give a number of seconds"),
        (lambda: Page("p", min_seconds=float("nan")), "not a finite number"),
    ],
)
def test_a_minimum_that_cannot_work_is_refused_with_its_line(make, cure):
    with pytest.raises(StudyError, match=cure) as refused:
        load(Study("Test", make()))
    assert refused.value.where.file == __file__


def test_only_a_page_with_a_minimum_has_it_in_the_codebook():
    pages = Page("a", min_seconds=2.5), Page("b", min_seconds=lambda p: 1), Page("c")
    details = {row["column"]: row["details"] for row in box_of(*pages).table("codebook")}
    assert [details[f"{name}__seconds"] for name in "abc"] == [
        {"min_seconds": "2.5"},
        {"min_seconds": "varies"},
        None,
    ]


def test_bots_wait_without_running_into_the_time_limit():
    tight = Page(
        "tight", Integer("m", min=0, max=9), min_seconds=29, timeout=30, on_timeout={"m": 0}
    )
    study = Study("Test", reading(min_seconds=7200), Match(2), tight, Wait())
    report = in_process.play(load(study), 4, 1, {})
    assert report.problems == [] and report.statuses == {"finished": 4}
    assert sum(move.at.step == "tight" for move in report.moves) == 4


def test_settings_are_also_tried_on_the_pages_behind_a_minimum():
    late = Page("late", "{{ 1 / settings.parts }}")
    plan = load(Study("Test", reading(), late, settings={"parts": 2}))
    with pytest.raises(Exception, match="With parts=0, the study fails"):
        try_settings(plan, {"parts": 0})


@pytest.mark.slow
def test_bots_wait_in_a_rehearsal_with_faults(tmp_path):
    source = """study = Study("T", Page("a", min_seconds=200),
        Page("b", Shuffle(Text("x"), Text("y"), Text("z"), pick=2), back=True, min_seconds=20))"""
    db = ["--db", tmp_path / "x.db"]
    run("test", write_study(tmp_path / "s", source), "--chaos", "-n", 2, *db)
    rows = run("export", "s-chaos", "--format", "jsonl", *db).stdout.splitlines()
    finished = [row for row in map(json.loads, rows) if row["status"] == "finished"]
    assert finished and all(r["a__seconds"] >= 200 and r["b__seconds"] >= 20 for r in finished)
