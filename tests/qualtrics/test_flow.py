"""Randomizers, loops, endings, quotas and scores, by what participants get and what is exported."""

from collections import Counter

import pytest

from qsf import (
    BREAK,
    asked,
    block,
    branch,
    chose,
    data,
    element,
    logic,
    matrix,
    prose,
    question,
    randomizer,
    several,
    single,
    skipping,
    test,
    timer,
    typed,
)
from qsf import options as offered


def path(person):
    """The questions on each page of someone who answers nothing."""
    pages = []
    while person.status == "active":
        pages.append(tuple(asked(person)))
        person.submit()
    return tuple(pages)


def paths(study, people=24):
    return Counter(path(study.join()) for _ in range(people))


def types(study):
    return [step["type"] for step in study.study["steps"]]


def test_a_randomizer_over_embedded_data_is_a_table_of_treatments(imported):
    arms = data(frame="gain", price="10"), data(frame="loss", price="2.50"), data(frame="none")
    study = imported(
        randomizer(*arms), block(prose(1, "${e://Field/frame} at ${e://Field/price}."))
    )
    table = [["treatment", "price"], ["gain", 10], ["loss", "2.50"], ["none", ""]]
    assert types(study) == ["Treatments", "Page"] and study.study["steps"][0]["table"] == table
    seen = Counter(study.join().text.partition(".\n")[0].rpartition("\n")[2] for _ in range(9))
    assert set(seen.values()) == {3} and "loss at 2.50" in " ".join(seen)
    assert Counter(row["frame"] for row in study.rows()) == {"gain": 3, "loss": 3, "none": 3}


def test_one_block_of_several_is_balanced_only_with_even_presentation(imported):
    blocks = [block(typed(n), name=name) for n, name in ((1, "High anchor"), (2, "Low anchor"))]
    even = imported(randomizer(*blocks, pick="1"))
    assert paths(even) == {(("Q1",),): 12, (("Q2",),): 12}
    assert {row["arm"] for row in even.rows()} == {"High_anchor", "Low_anchor"}
    uneven = imported(randomizer(*blocks, even=False))
    firsts = [asked(uneven.join()) for _ in range(24)]
    assert len(set(map(str, firsts))) == 2 and any(
        a == b for a, b in zip(firsts[::2], firsts[1::2], strict=True)
    )


def test_groups_bring_their_data_and_their_blocks(imported):
    shared = block(typed(3))
    groups = [element("Group", data(cell=str(n)), block(typed(n)), shared) for n in (1, 2)]
    study = imported(randomizer(*groups), branch(test("cell", "EqualTo", "2"), block(typed(4))))
    assert paths(study, 4) == {(("Q1",), ("Q3",)): 2, (("Q2",), ("Q3",), ("Q4",)): 2}
    assert study.status(3) == "kept" and "Q3_2" not in study.rows()[0]


def test_randomizers_nest_and_cross(imported):
    inner = randomizer(block(typed(2)), block(typed(3)))
    study = imported(randomizer(block(typed(1)), inner), randomizer(data(a="x"), data(a="y")))
    assert paths(study, 8) == {(("Q1",),): 4, (("Q2",),): 2, (("Q3",),): 2}


def test_all_blocks_come_in_a_random_order_that_is_exported(imported):
    study = imported(randomizer(block(typed(1), BREAK, typed(2)), block(typed(3)), pick=2))
    assert set(paths(study)) == {(("Q1",), ("Q2",), ("Q3",)), (("Q3",), ("Q1",), ("Q2",))}
    assert len({str(row["blocks__order"]) for row in study.rows()}) == 2


@pytest.mark.parametrize("even", [True, False])
def test_some_blocks_of_several(imported, even):
    found = paths(
        imported(randomizer(*(block(typed(n)) for n in (1, 2, 3)), pick=2, even=even)), 60
    )
    assert {len(one) for one in found} == {2} and len(found) == 6
    times = Counter(page for one in found.elements() for page in one)
    assert (set(times.values()) == {40}) == even


def test_a_block_in_branches_that_exclude_each_other_has_one_column(imported):
    shared = block(typed(2))
    study = imported(block(single(1)), *(branch(chose(1, n), shared) for n in (1, 2)))
    for n in (1, 2):
        study.after({"Q1": n}, {"Q2": f"text {n}"})
    assert [row["Q2"] for row in study.rows()] == ["text 1", "text 2"]


def test_a_block_that_comes_twice_keeps_both_answers_and_logic_reads_the_last(imported):
    twice = block(single(1))
    study = imported(twice, twice, branch(chose(1, 2), block(typed(2))))
    assert asked(study.after({"Q1": 1}, {"Q1_2": 2})) == ["Q2"]
    assert asked(study.after({"Q1": 2}, {"Q1_2": 1})) == []
    assert study.status(1) == "changed" and "Q1_2" in study.items["QID1"]["note"]


def shuffled_block(kind, even=False, **advanced):
    settings = {"Advanced": advanced, "EvenPresentation": even}
    return block(
        typed(1),
        typed(2),
        BREAK,
        typed(3),
        typed(4),
        RandomizeQuestions=kind,
        Randomization=settings,
    )


def test_questions_are_shuffled_on_a_page_or_across_pages(imported):
    together = paths(imported(shuffled_block("RandomWithXPerPage", QuestionsPerPage=0)))
    assert len(together) > 6 and {tuple(map(len, one)) for one in together} == {(4,)}
    apart = paths(imported(shuffled_block("RandomWithXPerPage", QuestionsPerPage="1")))
    assert len(apart) > 6 and {tuple(map(len, one)) for one in apart} == {(1, 1, 1, 1)}


def test_a_subset_of_questions(imported):
    found = paths(imported(shuffled_block("RandomWithOnlyX", TotalRandSubset="2")))
    assert len(found) > 4 and {tuple(map(len, one)) for one in found} == {(2,)}
    even = paths(imported(shuffled_block("RandomWithOnlyX", True, TotalRandSubset=1)))
    assert even == {((f"Q{n}",),): 6 for n in (1, 2, 3, 4)}


def test_advanced_order_fixes_shuffles_and_hides_questions(imported):
    order = ["QID3", "{~Randomized~}", "{~Randomized~}"]
    settings = {"FixedOrder": order, "RandomizeAll": ["QID1", "QID2"], "Undisplayed": ["QID4"]}
    assert set(paths(imported(shuffled_block("Advanced", **settings)))) == {
        (("Q3", "Q1", "Q2"),),
        (("Q3", "Q2", "Q1"),),
    }


def test_a_static_loop_merges_its_fields(imported):
    static = {"1": {"1": "tea", "2": "<b>2</b>*3*"}, "2": {"1": "milk", "2": "5"}}
    text = "${lm://CurrentLoopNumber}/${lm://TotalLoops}: ${lm://Field/1} for ${lm://Field/2}"
    study = imported(
        block(typed(1, text=text), Looping="Static", LoopingOptions={"Static": static})
    )
    ann = study.join()
    assert "1/2: tea for 2*3*" in ann.text
    ann.submit(Q1="a")
    assert "2/2: milk for 5" in ann.text
    ann.submit(Q1="b")
    assert [study.rows()[0][name] for name in ("Q1__1", "Q1__2", "status")] == [
        "a",
        "b",
        "finished",
    ]


def test_a_loop_may_be_shuffled_or_cut_short(imported):
    static = {str(n): {"1": f"item {n}"} for n in (1, 2, 3)}
    settings = {"Static": static, "Randomization": "Subset", "TotalRandSubset": 2}
    study = imported(
        block(typed(1, text="${lm://Field/1}"), Looping="Static", LoopingOptions=settings)
    )
    assert paths(study, 3) == {(("Q1",), ("Q1",)): 3}
    assert len({study.join().text for _ in range(20)}) == 3


def test_a_loop_over_selected_choices_or_a_number(imported):
    def looped(locator):
        return block(
            typed(2, text="On ${lm://Field/1}"),
            Looping="Question",
            LoopingOptions={"Locator": locator},
        )

    study = imported(
        block(several(1, RecodeValues={"1": 3, "3": 1})),
        looped("q://QID1/ChoiceGroup/SelectedChoices"),
    )
    ann = study.after({"Q1": [1, 3]}, {"Q2": "first"})
    assert "On C" in ann.text
    ann.submit(Q2="second")
    assert [study.rows()[0][f"Q2__{n}"] for n in (1, 2, 3)] == ["first", None, "second"]
    study = imported(block(typed(1)), looped("q://QID1/MergeOnNumericResponse?v=3"))
    assert [len(path(study.after({"Q1": n}))) for n in ("2", "9", "")] == [2, 3, 0]


def test_logic_and_skips_in_a_loop_go_by_the_current_round(imported):
    first = skipping(single(1), (chose(1, 1), "ENDOFBLOCK"))
    static = {"1": {"1": "a"}, "2": {"1": "b"}}
    study = imported(block(first, typed(2), Looping="Static", LoopingOptions={"Static": static}))
    assert asked(study.after({"Q1": 1})) == ["Q1"]
    assert asked(study.after({"Q1": 1}, {"Q1": 2})) == ["Q2"]


def test_endings_screen_out_redirect_and_mark_a_missing_message(imported):
    away = {
        "SurveyTermination": "Redirect",
        "ResponseFlag": "Screened",
        "EOSRedirectURL": "https://panel.example/out?id=${e://Field/pid}&a={code}",
    }
    study = imported(
        data(pid=None),
        block(single(1)),
        branch(chose(1, 1), element("EndSurvey", EndingType="Advanced", Options=away)),
        SurveyTermination="DisplayMessage",
        EOSMessage="MS_1",
    )
    out, done = (study.after({"Q1": n}, pid="a&b") for n in (1, 2))
    assert (out.status, done.status) == ("screened_out", "finished")
    link = study.box._engine.show(out._token).ending.link
    assert link == "https://panel.example/out?id=a%26b&a=%7Bcode%7D"
    assert "Missing message: MS_1" in done.text and "library" in study.study["steps"][-1]["todo"]


def test_the_random_number_service_is_a_draw_and_no_other_is_called(imported):
    def service(key, field, **given):
        params = [{"key": name, "value": value} for name, value in given.items()]
        return element(
            "WebService",
            URL="http://127.0.0.1:9/",
            RequestParams=params,
            ResponseMap=[{"key": key, "value": field}],
        )

    draw, other = service("random", "code", min="1000", max="1009"), service("city", "place")
    study = imported(draw, other, block(prose(1, "Code ${e://Field/code}.")))
    texts = [study.join().text for _ in range(12)]
    codes = [row["code"] for row in study.rows()]
    assert len(set(codes)) > 3 and set(codes) <= set(range(1000, 1010))
    assert all(f"Code {code}." in text for code, text in zip(codes, texts, strict=True))
    assert [study.items[one["FlowID"]]["status"] for one in (draw, other)] == ["kept", "dropped"]


def quota(action):
    return "QO", {
        "ID": "QO_1",
        "Name": "Men",
        "LogicType": "Simple",
        "Occurrences": "2",
        "QuotaAction": action,
        "Logic": logic(chose(1, 1)),
    }


def test_a_quota_ends_the_survey_for_those_who_find_it_full(imported):
    study = imported(block(single(1)), block(typed(2)), others=[quota("EndCurrentSurvey")])
    assert [study.after({"Q1": n}).status for n in (1, 2, 1, 1, 2)] == ["active"] * 3 + [
        "full",
        "active",
    ]


def test_a_branch_can_test_a_quota(imported):
    is_met = {"LogicType": "Quota", "QuotaID": "QO_1", "Operator": "QuotaMet"}
    study = imported(
        block(single(1)),
        branch(is_met, block(typed(2))),
        block(typed(3)),
        others=[quota("ForBranching")],
    )
    assert [asked(study.after({"Q1": 1})) for _ in range(3)] == [["Q3"], ["Q3"], ["Q2"]]


@pytest.mark.parametrize("back", ["true", "false"])
def test_scores_add_up_and_can_be_shown_and_tested(imported, back):
    def graded(*grades):
        return {"GradingData": [{**where, "Grades": {"SC_1": points}} for where, points in grades]}

    quiz = [
        single(1, RecodeValues={"2": "7"}, **graded(({"ChoiceID": "2"}, "1"))),
        matrix(2, **graded(({"ChoiceID": 2, "AnswerID": 3}, 10))),
        BREAK,
        typed(3, **graded(({"TextEntry": "Paris"}, "0.5"))),
        BREAK,
        prose(4, "You have ${gr://SC_1/Score}."),
    ]
    scoring = "SCO", {"ScoringCategories": [{"ID": "SC_1", "Name": "Quiz"}]}
    high = {
        "LogicType": "Scoring",
        "LeftOperand": "gr://SC_1/Score",
        "Operator": "GreaterThan",
        "RightOperand": "5",
    }
    study = imported(block(*quiz), branch(high, block(typed(5))), others=[scoring], BackButton=back)
    ann, bob = study.after({"Q1": 7, "Q2": {2: 3}}, {"Q3": "paris"}), study.after({"Q1": 1}, {})
    assert "You have 11.5." in ann.text and "You have 0." in bob.text
    assert (path(ann), path(bob)) == (((), ("Q5",)), ((),))
    assert [float(row["Quiz"]) for row in study.rows()] == [11.5, 0]


def test_a_timer_withholds_next_and_advances(imported):
    study = imported(
        typed(1, check={"ForceResponse": "ON"}),
        timer(2, "5", 20),
        BREAK,
        typed(3),
        timer(4, "0", None),
    )
    ann = study.join()
    ann.submit(Q1="early")
    assert "_page" in ann.errors
    bob = study.join()
    study.box.advance(seconds=21)
    assert asked(bob) == ["Q3"] and study.rows()[1]["Q2__seconds"] == 20
    bob.submit()
    assert bob.status == "finished" and study.items["QID4"]["field"] == "Q4"


def test_a_timer_with_display_logic_applies_only_to_some(imported):
    hurry = timer(3, most=10, DisplayLogic=logic(chose(1, 1)))
    study = imported(single(1), BREAK, typed(2), hurry)
    people = [study.after({"Q1": n}) for n in (1, 2)]
    study.box.advance(seconds=11)
    assert [one.status for one in people] == ["finished", "active"]


def test_the_back_button_and_a_captcha(imported):
    study = imported(
        question(1, "Captcha", "V2"), BREAK, single(2), BREAK, typed(3), BackButton="true"
    )
    ann = study.after({"Q2": 1})
    ann.back()
    assert offered(ann) == [1, 2, 3] and study.study["signals"] and study.status(1) == "changed"
