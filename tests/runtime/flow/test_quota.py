"""A quota admits nobody while its places are held, and the monitor shows how full it is."""

import re
from decimal import Decimal

import pytest

import proband as p
from proband import Choice, End, If, Page, Quota, StudyError, YesNo
from proband.runtime.engine import Engine
from proband.runtime.sessions.deploy import UnsafeEdit, deploy_all
from proband.study.loading.loader import load
from proband.study.text.templates import visible_text
from support import assert_rebuilds, box_of, replayed, write_study


def region(**keywords):
    return Choice("region", options={"n": "North", "s": "South", "w": "West"}, **keywords)


def arrive(box, **answers):
    person = box.join()
    person.submit(**answers)
    return person


def admitted(box, name, *values):
    return [arrive(box, **{name: value}).player["q"] for value in values]


def table(site):
    card = re.search(r'id="quota-1".*?</section>', site.admin().get("sessions/s"), re.DOTALL)[0]
    rows = re.findall(r"<tr>.*?</tr>", card, re.DOTALL)[1:]
    cells = (re.findall(r"<t[hd][^>]*>(.*?)</t[hd]>", row, re.DOTALL) for row in rows)
    return [tuple(" ".join(visible_text(cell).split()) for cell in row) for row in cells]


def test_one_number_limits_each_value_and_no_answer_too():
    box = box_of(Page("a", region(required=False)), Quota("q", "region", 1), Page("b"))
    assert admitted(box, "region", "n", "n", "s", None, None) == [True, False, True, True, False]
    assert [row["status"] for row in box.table()] == ["active", "full", "active", "active", "full"]
    assert [row["q"] for row in box.table()] == [True, False, True, True, False]
    assert_rebuilds(box._engine.db, "sandbox", box._plan)


def test_a_dict_leaves_other_values_without_a_limit():
    ask = Page("a", region(required=False))
    box = box_of(ask, Quota("q", "region", {"n": 1, "s": 0}), Page("b"))
    assert admitted(box, "region", "n", "n", "s") == [True, False, False]
    assert all(admitted(box, "region", "w", "w", None, None))
    box = box_of(ask, Quota("q", "region", {None: 1}), Page("b"))
    assert admitted(box, "region", None, None) == [True, False]


def test_equal_numbers_share_a_cell_and_combinations_do_not_run_together():
    box = box_of(Page("a", p.Number("x")), Quota("q", "x", {Decimal("2.5"): 1, 10: 1}), Page("b"))
    assert admitted(box, "x", "2.50", "2.5", "10.0", "10", "1") == [True, False, True, False, True]
    box = box_of(Page("a", p.Text("x"), p.Text("y")), Quota("q", ["x", "y"], 1), Page("b"))
    pairs = [("a_b", "c"), ("a", "b_c"), ("a", "b_c")]
    assert [arrive(box, x=x, y=y).player["q"] for x, y in pairs] == [True, True, False]


def test_a_later_quota_or_screening_frees_the_place():
    box = box_of(
        Page("a", region(), YesNo("old"), YesNo("fails")),
        Quota("q", "region", 1),
        Quota("by_age", "old", {True: 0}),
        If(lambda player: player["fails"], End("screened_out")),
        Page("b"),
    )
    answers = [(True, False), (False, True), (False, False), (False, False)]
    people = [arrive(box, region="n", old=old, fails=fails) for old, fails in answers]
    assert [person.status for person in people] == ["full", "screened_out", "active", "full"]
    people[2].submit()
    box.advance(1000)
    assert arrive(box, region="n", old=False, fails=False).status == "full", "a finisher keeps it"


def test_back_cannot_be_used_to_try_another_answer():
    full = Page("sorry", back=True)
    box = box_of(Page("a", region()), Quota("q", "region", 1, full=full), Page("b", back=True))
    ann, bob = arrive(box, region="n"), arrive(box, region="n")
    ann.back(), bob.back()
    assert (ann.page, bob.page) == ("b", "sorry")
    bob.submit()
    assert bob.page == "b" and not bob.player["q"]


def test_the_monitor_shows_each_cell_and_the_excess_from_someone_who_returned(site_of):
    quota = Quota("q", "region", lambda player: player.session.settings["places"])
    ask = Page("a", region(required=False))
    site = site_of(ask, quota, Page("b"), settings={"places": {"n": 1, "s": 2}}, idle=60)
    ann = site.join()
    ann.post(region="n")
    site.wait(1), site.wait(61)
    assert table(site) == [("North", "0 of 1", "0", "1"), ("South", "0 of 2", "0", "0")]
    bob = site.join()
    bob.post(region="n"), bob.post(), site.join().post()
    assert table(site)[0] == ("North", "1 of 1, full", "1", "1")
    ann.reload()
    assert ann.page == "b"
    assert table(site)[::2] == [
        ("North", "2 of 1, 1 over", "1", "0"),
        ("(no answer)", "1 no limit", "0", "0"),
    ]
    assert_rebuilds(site.db, "s", site.plan)


@pytest.mark.parametrize("personal", [False, True])
def test_the_monitor_names_a_typed_value_unless_it_is_personal_or_erased(site_of, personal):
    site = site_of(Page("a", p.Text("town", personal=personal)), Quota("q", "town", 1), Page("b"))
    site.join().post(town="Quedlinburg <b>")
    shown = "(not shown)" if personal else "Quedlinburg <b>"
    assert table(site) == [(shown, "1 of 1, full", "0", "0")]
    assert ("Quedlinburg" in str(site.table("log"))) != personal
    site.api("POST", "participants/1/erasure", {"confirm": "s"})
    assert table(site) == [("(not shown)", "0 of 1", "0", "0")]
    assert "Quedlinburg" not in str(site.table("log", personal=True))
    assert replayed(site.db, "s", site.plan)[0] == []


def test_the_monitor_survives_limits_that_need_a_participant(site_of):
    quota = Quota("q", "region", lambda player: 1 + (player["region"] == "n"))
    site = site_of(Page("a", region()), quota, Page("b"))
    site.join().post(region="n")
    assert table(site) == [("North", "1", "0", "0")]


def test_an_edit_may_change_the_limits_but_not_what_is_counted(site_of, tmp_path):
    def study(quota):
        ask = 'Page("a", Text("region"), YesNo("old"))'
        return write_study(tmp_path / "s", f'study = Study("T", {ask}, {quota}, Page("b"))')

    site = site_of(study('Quota("q", "region", 1)'))
    site.join().post(region="n", old="yes")
    site.restart(study('Quota("q", "region", 2)'))
    for _ in range(2):
        site.join().post(region="n", old="yes")
    assert [row["q"] for row in site.table()] == [True, True, False]
    with pytest.raises(UnsafeEdit, match='"q" would forget whom it has admitted by "region"'):
        site.restart(study('Quota("q", ["region", "old"], 2)'))
    report = deploy_all(Engine(site.db, [load(study('Quota("renamed", "region", 2)'))]))
    assert "counts only those who reach it from now" in report.warnings[0]


@pytest.mark.own_database
@pytest.mark.parametrize(
    ("steps", "words"),
    [
        (lambda: Quota("q", "region", {"North": 5}), '"North", which "region" cannot store'),
        (lambda: Quota("q", "old", {"Yes": 5}), 'It stores "True", "False"'),
        (lambda: Quota("q", "age", {17: 5}), "cannot store"),
        (lambda: Quota("q", "age", {"18-30": 5}), "For age groups"),
        (lambda: Quota("q", ["old", "region"], {("n", True): 5}), '"old" cannot store'),
        (lambda: Quota("q", ["old", "region"], {True: 5}), "one value for each variable"),
        (lambda: Quota("q", "age", {20: 5, "20": 6}), "two limits"),
        (lambda: Quota("q", "regoin", 5), 'Did you mean "region"'),
        (lambda: Quota("q", "region", -1), "whole number"),
        (lambda: Quota("q", "region", {"n": 0.5}), "whole number"),
        (lambda: Quota("q", "region", [5, 5]), "or a dict by value"),
        (lambda: Quota("q", "region", {}), "no limits"),
        (lambda: Quota("q", [], 5), "names of variables"),
        (lambda: Quota("q", "grid__a", 5), "single answer"),
        (lambda: Quota("q", "ticks", 5), "single answer"),
        (lambda: Quota("region", "region", 5), "is taken"),
        (lambda: p.Repeat(2, Quota("q", "region", 5)), "before the loop"),
    ],
)
def test_a_mistake_is_refused_on_loading_with_its_line(steps, words):
    fields = region(), YesNo("old"), p.Integer("age", min=18), p.Likert("grid", each=["a"])
    with pytest.raises(StudyError) as refused:
        box_of(Page("a", *fields, p.Choices("ticks", options=["x", "y"])), steps())
    assert words in str(refused.value) and re.search(r"test_quota.py:\d+", str(refused.value))


def test_a_functions_limit_for_an_impossible_value_stops_the_first_participant():
    box = box_of(Page("a", region()), Quota("q", "region", lambda player: {"North": 1}))
    with pytest.raises(StudyError, match="cannot store"):
        arrive(box, region="n")
