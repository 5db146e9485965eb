"""A score is made of the answers that a person gave, and of nothing else."""

import re
from decimal import Decimal

import pytest

import proband as p
from proband import If, Likert, Page, Score, StudyError
from proband.runtime.sessions.deploy import UnsafeEdit
from support import assert_rebuilds, box_of, one, replayed, write_study


def grid(**keywords):
    return Likert("g", each=["a", "b", "c"], required=False, **keywords)


def test_items_are_reversed_within_their_own_ranges():
    fields = [
        Likert("seven", points=7),
        p.Choice("signed", options=range(-3, 4)),
        p.Slider("percent", min=0, max=100),
        p.Number("half", min=0.5, max=2),
        p.YesNo("yes"),
    ]
    scores = [Score(f"r_{field.name}", field.name, reverse=field.name) for field in fields]
    ann = one(Page("ask", *fields), scores)
    ann.submit(seven=2, signed=2, percent=30, half="0.75", yes=True)
    assert [ann.player[f"r_{field.name}"] for field in fields] == [6, -2, 70, 1.75, 0]


def test_a_scale_takes_whole_grids_single_rows_and_fields():
    box = box_of(
        Page("ask", grid(), Likert("numbered", each={1: "One", 2: "Two"}), Likert("single")),
        Score("whole", "g", reverse=["b"]),
        Score("mixed", ["g__a", "numbered__2", "single"], reverse=["numbered"], how="sum"),
    )
    box.join().submit(g={"a": 1, "b": 1, "c": 4}, numbered={1: 5, 2: 2}, single=3)
    (row,) = box.table()
    assert (row["whole"], row["whole__answered"]) == (Decimal("3.3333333333"), 3)
    assert row["mixed"] == 8 and type(row["mixed"]) is int
    assert_rebuilds(box._engine.db, "sandbox", box._plan)


def test_missing_items_are_left_out_and_too_few_give_none():
    hidden = Likert("hidden", show_if=lambda player: False)
    box = box_of(
        Page("ask", grid(), hidden),
        Score("mean", ["g", "hidden"], reverse=["g__c", "hidden"]),
        Score("strict", "g", least=3),
        Score("total", "g", how="sum"),
        Score("partial", "g", how="sum", least=2),
    )
    box.join().submit(g={"a": 2, "b": 5})
    box.join().submit()
    columns = "mean", "mean__answered", "strict", "total", "partial"
    assert [[row[name] for name in columns] for row in box.table()] == [
        [3.5, 2, None, None, 7],
        [None, 0, None, None, None],
    ]


def test_defaults_after_a_timeout_are_no_answers():
    ask = Page("ask", grid(), Likert("x"), timeout=10, on_timeout={"g": 1, "x": 1})
    box = box_of(ask, Score("s", ["g", "x"]))
    ann, bob = box.join(), box.join()
    ann.fill(g={"a": 5, "c": 4})
    box.advance(11)
    assert ann.player["g"] == {"a": 5, "b": 1, "c": 4} and ann.player["s"] == 4.5
    assert bob.player["x"] == 1 and bob.player["s"] is None
    assert_rebuilds(box._engine.db, "sandbox", box._plan)


def test_back_passes_a_score_and_it_is_worked_out_anew():
    box = box_of(
        Page("ask", Likert("x"), p.YesNo("more")),
        If(
            lambda player: player["more"],
            Page("extra", Likert("y"), back=True),
            Score("only_y", "y"),
        ),
        Score("s", ["x", "y"]),
        Page("last", back=True),
    )
    ann = box.join()
    ann.submit(x=1, more=False)
    ann.back()
    assert ann.page == "ask"
    ann.submit(x=2, more=True), ann.submit(y=5)
    assert (box.table()[0]["s"], box.table()[0]["only_y"]) == (3.5, 5)
    ann.back(), ann.back(), ann.submit(x=4, more=False)
    assert (box.table()[0]["s"], box.table()[0]["only_y"]) == (4, None)
    assert_rebuilds(box._engine.db, "sandbox", box._plan)


def test_under_a_blocks_clock_back_stops_at_the_score():
    ann = one(p.Block(Page("ask", Likert("x")), Score("s", "x"), Page("b", back=True), timeout=60))
    ann.submit(x=1), ann.back()
    assert ann.page == "b"


def test_each_round_has_its_own_score():
    ask = Page("ask", Likert("y", show_if=lambda player: player["round"] == 1))
    box = box_of(Page("first", Likert("x")), p.Repeat(2, ask, Page("z"), Score("s", ["x", "y"])))
    ann = box.join()
    ann.submit(x=1), ann.submit(y=5)
    while ann.status == "active":
        ann.submit()
    assert [row["s"] for row in box.table("long")] == [3, 1]


def test_correcting_an_item_corrects_the_scores_that_it_is_part_of(site_of):
    ask = Page("ask", Likert("x"), Likert("y"))
    site = site_of(p.Repeat(2, ask, Score("s", ["x", "y"], reverse="y"), Score("other", "x")))
    tab, admin = site.join(), site.admin()
    tab.post(x="1", y="1"), tab.post(x="2", y="2")
    form = {"deed": "correct", "who": "1", "reason": "Said so", "scope": "round=1"}
    admin.post("sessions/s/interventions", variable="y", **form, **{"f.y": "4"})
    row = site.table()[0]
    assert (row["s__1"], row["s__2"], row["participant__corrected"]) == (1.5, 3, ["s", "y"])
    admin.post("sessions/s/interventions", variable="x", leave_blank="on", **form)
    row = site.table()[0]
    assert (row["s__1"], row["s__answered__1"], row["other__1"]) == (2, 1, None)
    assert "<dt>Score s</dt><dd>3</dd>" in admin.get("sessions/s/participants/1")
    assert_rebuilds(site.db, "s", site.plan)
    site.api("POST", "participants/1/erasure", {"confirm": "s"})
    assert {site.table()[0][name] for name in ("s__1", "s__2", "s__answered__1")} == {None}
    assert replayed(site.db, "s", site.plan)[0] == []


def test_a_score_of_a_personal_item_is_personal(site_of):
    ask = Page("ask", grid(personal=True), Likert("x"))
    site = site_of(ask, Score("secret", ["g__a", "x"]), Score("open", "x"))
    site.join().post(g__a="2", x="5")
    assert site.table(personal=True)[0]["secret"] == 3.5
    assert not [name for name in site.table()[0] if "secret" in name]
    results = site.admin().get("sessions/s/results")
    assert "Score: open" in results and "secret" not in results
    site.api("POST", "erasure", {"confirm": "s"})
    row = site.table(personal=True)[0]
    assert (row["secret"], row["open"]) == (None, 5)
    assert replayed(site.db, "s", site.plan)[0] == []


def test_an_edit_cannot_change_the_meaning_of_a_score_that_someone_has(site_of, tmp_path):
    def study(high=10, score='Score("s", ["x", "n"], reverse="n")'):
        ask = f'Page("ask", Likert("x"), Integer("n", min=0, max={high}))'
        return write_study(tmp_path / "s", f'study = Study("T", {ask}, {score})')

    site = site_of(study())
    site.join().post(x="1", n="1")
    site.restart(study(score='Score("s", ["n", "x"], reverse=["n"])'))
    refusal = 'score "s" would be worked out differently'
    with pytest.raises(UnsafeEdit, match=refusal):
        site.restart(study(high=20))
    site.restart(study(score='Score("renamed", "x")'))
    with pytest.raises(UnsafeEdit, match=refusal):
        site.restart(study(score='Score("s", ["x", "n"])'))


@pytest.mark.own_database
@pytest.mark.parametrize(
    ("steps", "words"),
    [
        (lambda: Score("s", ["singel"]), 'Did you mean "single"'),
        (lambda: Score("s", ["a"]), 'Did you mean "g__a"'),
        (lambda: Score("s", ["g__d"]), "has no such row"),
        (lambda: Score("s", ["g", "g__a"]), '"g__a" twice'),
        (lambda: Score("s", ["g__a"], reverse=["g__b"]), "not one of its items"),
        (lambda: Score("s", ["g", "h"], reverse=["a"]), 'Write "g__a" or "h__a"'),
        (lambda: Score("s", ["open"], reverse=["open"]), "fixed numbers for min= and max="),
        (lambda: Score("s", ["words"]), "not all numbers"),
        (lambda: Score("s", ["varying"]), "rows come from a function"),
        (lambda: Score("s", [Likert("x")]), "only its name"),
        (lambda: Score("s", []), "no items"),
        (lambda: Score("s", "g", how="median"), '"mean" or "sum"'),
        (lambda: Score("s", "g", least=4), "only 3 items"),
        (lambda: Score("s", "g", least=0.5), "whole number"),
        (lambda: Score("g", "g"), "is taken"),
        (lambda: [Score("s", "x"), Page("b", Likert("x"))], "no page before it asks"),
        (lambda: If(True, Page("b", Likert("x")), otherwise=Score("s", "x")), "no page before"),
        (lambda: [p.Repeat(2, Page("b", Likert("x"))), Score("s", "x")], "into the loop"),
        (lambda: p.Shuffle(Page("b", Likert("x")), Score("s", "x")), "after the Shuffle"),
        (
            lambda: [
                If(True, Page("b", Likert("x")), otherwise=Page("c", Likert("x", points=7))),
                Score("s", "x", reverse="x"),
            ],
            "differ between branches",
        ),
    ],
)
def test_a_mistake_is_refused_on_loading_with_its_line(steps, words):
    fields = grid(), Likert("h", each=["a"]), Likert("single"), p.Integer("open", min=0)
    more = p.Choice("words", options=[1, "two"]), Likert("varying", each=lambda player: ["a"])
    with pytest.raises(StudyError) as refused:
        box_of(Page("ask", *fields, *more), steps())
    assert words in str(refused.value) and re.search(r"test_score.py:\d+", str(refused.value))
