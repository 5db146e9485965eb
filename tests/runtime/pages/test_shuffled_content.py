"""A `Shuffle` on a page gives each person one order or subset, which stays and is recorded."""

from collections import Counter

import pytest

from proband import (
    LLM,
    Action,
    Choice,
    If,
    Integer,
    Match,
    Page,
    Repeat,
    Scripted,
    Shuffle,
    Study,
    StudyError,
    YesNo,
)
from proband.agents.llm.questionnaire import QuestionnaireBuilder
from proband.runtime.pages.visit import Visit
from proband.study.loading import checks
from proband.study.loading.loader import load
from proband.testing import Sandbox, in_process
from support import assert_rebuilds, box_of, write_study


def ask(names, **options):
    return [Integer(name, f"Question {name}", min=0, max=9, **options) for name in names]


def shown(person):
    return list(person.view.fields)


def on_screen(tab):
    return tab.find(r'name="_shown" value="([^"]*)"').split()


def chi_squared(counts):
    expected = counts.total() / len(counts)
    return sum((count - expected) ** 2 / expected for count in counts.values())


def test_orders_and_subsets_are_uniform_and_independent():
    three, four = ask("abc", required=False), ask("wxyz", required=False)
    page = Page("p", Shuffle(three, name="all"), Shuffle(four, pick=2, name="two"), timeout=1)
    box = box_of(Repeat(30, page))
    for _ in range(12):
        box.join()
    box.advance(30)
    draws = ["".join(row["all__order"] + row["two__order"]) for row in box.table("long")]
    assert len(draws) == 360
    orders, subsets = Counter(one[:3] for one in draws), Counter(one[3:] for one in draws)
    firsts = Counter(one[0] + one[3] for one in draws)
    assert (len(orders), len(subsets), len(firsts)) == (6, 12, 12)
    # These are the 99th percentiles for 5 and 11 degrees of freedom.
    assert chi_squared(orders) < 15.1 and max(chi_squared(subsets), chi_squared(firsts)) < 24.7


def test_the_order_survives_reload_errors_and_back_and_is_exported():
    page = Page("p", *ask("x"), Shuffle(*ask("abcdef")), *ask("y"), back=True)
    box = box_of(Page("first"), page, Page("last", back=True))
    ann = box.join()
    ann.submit()
    order = shown(ann)
    assert order != list("xabcdefy") and (order[0], order[-1]) == ("x", "y")
    for slip in (ann.reload, ann.submit, lambda: (ann.back(), ann.submit())):
        slip()
        assert shown(ann) == order
    ann.submit(**dict.fromkeys(order, 1))
    ann.back()
    assert shown(ann) == order
    assert box.table()[0]["p__order"] == order[1:-1]
    (entry,) = (row for row in box.table("codebook") if row["column"] == "p__order")
    assert entry["label"] == "Order in which the questions were shown on p"
    assert_rebuilds(box._engine.db, "sandbox", box._plan)


def test_lists_stay_together_and_texts_and_inner_shuffles_move_too():
    pairs = [[f"About {name}", *ask(name)] for name in "ab"]
    inner = ["Heading", Shuffle(ask("cd"), name="inner")]
    box = box_of(Page("p", Shuffle([*pairs, inner, "Alone"])))
    texts = [box.join().text for _ in range(12)]
    assert len(set(texts)) > 6
    for text, row in zip(texts, box.table(), strict=True):
        assert "About a\nQuestion a" in text and "About b\nQuestion b" in text
        assert "Heading\nQuestion {}\nQuestion {}".format(*row["inner__order"]) in text
        assert text.splitlines().index("Alone") == row["p__order"].index("text 4")


def test_a_question_that_was_not_picked_is_not_required_accepted_or_defaulted(site_of):
    defaults = dict.fromkeys("abcd", 0)
    site = site_of(Page("p", Shuffle(ask("abcd"), pick=2), timeout=9, on_timeout=defaults))
    exact, eager, slow, _ = tabs = [site.join() for _ in range(4)]
    picked = [on_screen(tab) for tab in tabs]
    exact.post(**dict.fromkeys(picked[0], "5"))
    eager.post(**dict.fromkeys("abcd", "5"))
    slow.post(_do="draft", **{name: "5" for name in "abcd" if name not in picked[2]})
    site.intervene(4, "advance")
    site.wait(9)
    for row, names, value in zip(site.table(), picked, (5, 5, 0, 0), strict=True):
        assert row["p__order"] == names and row["status"] == "finished"
        assert {n: row[n] for n in "abcd" if row[n] is not None} == dict.fromkeys(names, value)
    assert_rebuilds(site.db, "s", site.plan)


def test_show_if_and_validate_treat_an_unpicked_question_as_hidden():
    seen = []
    why = Integer("why", show_if=lambda player: player["a"] > 3)
    page = Page("p", Shuffle(ask("ab"), pick=1), why, validate=lambda a, p: seen.append(set(a)))
    box = box_of(page)
    for _ in range(6):
        box.join().submit(a=5, b=5, why=1)
    assert {frozenset(names) for names in seen} == {frozenset({"a", "why"}), frozenset("b")}
    assert {row["status"] for row in box.table()} == {"finished"}


def test_a_changed_pick_after_back_keeps_the_first_questions():
    page = Page("p", Shuffle(ask("abcdef"), pick=lambda player: player["n"]), back=True)
    box = box_of(Page("first", *ask("n")), page, Page("last", back=True))
    ann = box.join()
    ann.submit(n=3)
    order = shown(ann)
    ann.submit(**dict.fromkeys(order, 1))
    ann.back()
    ann.back()
    ann.submit(n=2)
    assert shown(ann) == order[:2]
    ann.submit(**dict.fromkeys(order, 1))
    (row,) = box.table()
    assert row["p__order"] == order[:2] and row[order[2]] is None
    assert_rebuilds(box._engine.db, "sandbox", box._plan)


@pytest.mark.parametrize("pick", [None, 3])
def test_an_edit_keeps_the_order_of_someone_who_has_seen_it(site_of, tmp_path, pick):
    def study(names, name):
        source = f"""study = Study("T", Page("first"),
            Page("p", Shuffle([Integer(n) for n in {names!r}], pick={pick}, name="{name}"),
                 back=True),
            Page("last", Integer("z"), back=True), Page("bye", back=True))"""
        return write_study(tmp_path / "s", source)

    site = site_of(study("abcdef", "items"))
    on_it, past_it = site.join(), site.join()
    on_it.post()
    past_it.post()
    orders = [on_screen(tab) + ["new"] * (pick is None) for tab in (on_it, past_it)]
    past_it.post(**dict.fromkeys("abcdef", "1"))
    past_it.post(z="7")
    site.restart(study(["new", *"fedcba"], "renamed"))
    for _ in range(3):
        past_it.post(_do="back")
    past_it.post()
    on_it.reload()
    assert [on_screen(on_it), on_screen(past_it)] == orders
    on_it.post(**dict.fromkeys(orders[0], "1"))
    assert [row["renamed__order"] for row in site.table()] == orders
    assert site.table()[1]["z"] == 7


def test_a_shuffle_put_around_open_questions_takes_none_away(site_of, tmp_path):
    source = 'questions = [Integer(n) for n in "abcd"]\nstudy = Study("T", Page("p", {}))'
    site = site_of(write_study(tmp_path / "s", source.format("questions")))
    tab = site.join()
    site.restart(write_study(tmp_path / "s", source.format("Shuffle(questions, pick=1)")))
    tab.post(**dict.fromkeys("abcd", "1"))
    (row,) = site.table()
    assert row["p__order"] == list("abcd") and all(row[name] == 1 for name in "abcd")


def test_members_with_one_clock_and_agents_each_have_their_own_order():
    robot = Scripted(lambda player, page: dict.fromkeys("abcdef", 2))
    page = Page("p", Shuffle(ask("abcdef", required=False), pick=4), timeout=9, per="group")
    box = box_of(Match(3, agents={2: "robot"}), page, agents={"robot": robot})
    people = box.join(), box.join()
    orders = [shown(person) for person in people]
    box.advance(9)
    rows = box.table()
    assert [row["p__order"] for row in rows if not row["agent"]] == orders
    (own,) = (row for row in rows if row["agent"])
    assert {name for name in "abcdef" if own[name] == 2} == set(own["p__order"])
    assert len({tuple(row["p__order"]) for row in rows}) == 3
    assert_rebuilds(box._engine.db, "sandbox", box._plan)


def test_a_model_is_asked_the_picked_questions_in_their_order():
    box = box_of(Page("p", Shuffle(ask("abcdef"), pick=3)), agents={"model": LLM()})
    ann = box.join()
    with box._engine.read_as_player(ann._token) as (ctx, number):
        visit = Visit.of(ctx, number)
        view = visit.page.view({}, {}, visit.renderer())
        asked = QuestionnaireBuilder(visit.page, view, visit.renderer(), str)
        text = asked.questionnaire((), False, False).text
    places = {text.find(f"Question {name}"): name for name in "abcdef"}
    assert [places[place] for place in sorted(places) if place >= 0] == shown(ann)


def test_the_bots_report_the_questions_that_none_of_them_got():
    report = in_process.play(load(Study("Test", Page("p", Shuffle(ask("abc"), pick=1)))), 1, 1, {})
    (move,) = report.moves
    assert {line.split('"')[1] for line in report.untaken} == set("abc") - set(move.answers)


@pytest.mark.parametrize(("pick", "warnings"), [(None, 0), (1, 1)])
def test_reading_an_answer_that_only_some_have_is_warned_of(pick, warnings):
    study = Study("Test", Page("p", Shuffle(ask("ab"), pick=pick)), Page("q", "{{ player.a }}"))
    found = [warning.message for warning in checks.warnings(load(study))]
    assert len(found) == warnings and all("to only some" in message for message in found)


def colour():
    return Choice("p", options=["red", "blue"], shuffle=True)


@pytest.mark.parametrize(
    ("make", "cure"),
    [
        (lambda: Page("p", Shuffle(Page("q"))), "put the Shuffle outside the page"),
        (lambda: Page("p", Shuffle(*ask("a"), Page("q"))), "only fields and texts"),
        (lambda: [Page("p"), Shuffle(ask("ab"))], "Put it on a page"),
        (lambda: Shuffle(Page("p"), Shuffle("One", "Two")), "Put text on a page"),
        (lambda: Page("p", Shuffle(ask("ab"), per="session")), "Remove per="),
        (lambda: Page("p", Shuffle(ask("ab"), pick=3)), "whole number from 0 to 2"),
        (lambda: Page("p", Shuffle(Action("go", lambda player: None))), "outside the Shuffle"),
        (lambda: Page("p", Shuffle(*ask("a"), 7)), "neither text nor a field"),
        (lambda: Page("p", Shuffle(ask("aa"))), 'The name "a" is taken'),
        (lambda: Page("a", Shuffle(ask("ab", personal=True))), "Rename one of the two"),
        (lambda: Page("p", Shuffle(colour(), "Text")), "name=.* of its own"),
        (lambda: Shuffle(Page("p", Shuffle(ask("ab"), name="x")), name="x"), "of its own"),
    ],
)
def test_a_shuffle_that_cannot_work_is_refused_with_its_line(make, cure):
    with pytest.raises(StudyError, match=cure) as refused:
        load(Study("Test", make()))
    assert refused.value.where.file == __file__


def test_pages_that_exclude_each_other_may_share_a_column_and_unnamed_shuffles_are_numbered():
    def page(name):
        return Page(name, Shuffle(ask("ab"), name="items"), Shuffle("1", "2"), Shuffle("3", "4"))

    plan = load(Study("Test", Page("s", YesNo("s")), If(True, page("p"), otherwise=page("q"))))
    assert {"items__order", "p__order", "p_2__order", "q__order"} <= plan.declared.keys()


def test_a_template_may_place_only_the_fields_that_are_not_shuffled(tmp_path):
    source = """study = Study("T", Page("p", Shuffle(Text("a"), Text("b")), Text("c"),
                                        template="p.md"))"""
    plan = load(write_study(tmp_path / "good", source, p_md='{{ field("c") }} Then:'))
    order = shown(Sandbox(plan).join())
    assert order[0] == "c" and sorted(order[1:]) == ["a", "b"]
    with pytest.raises(StudyError, match="take the field out of the Shuffle"):
        load(write_study(tmp_path / "bad", source, p_md='{{ field("a") }}'))
