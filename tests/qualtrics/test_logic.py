"""Display logic, branches and skips, by what participants are shown."""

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
    options,
    prose,
    question,
    rows,
    several,
    single,
    skipping,
    test,
    timer,
    typed,
)


def holds(imported, first, rules, *answers, **link):
    """For each set of answers to `first`, whether a question with these rules is then shown."""
    study = imported(data(x=None), block(*first, typed(9, DisplayLogic=rules)))
    return [asked(study.after(given, **link)) == ["Q9"] for given in answers]


@pytest.mark.parametrize(
    ("operator", "value", "yes", "no"),
    [
        ("EqualTo", "cat", ["cat"], ["Cat", "dog", ""]),
        ("EqualTo", "10", ["10", "10.0"], ["1", "ten", ""]),
        ("NotEqualTo", "10", ["9", "ten", ""], ["10"]),
        ("Empty", None, [""], ["0", "a"]),
        ("NotEmpty", None, ["0", "a"], [""]),
        ("GreaterThan", "9", ["10", "9.5"], ["9", "a", ""]),
        ("GreaterThanOrEqual", 9, ["9", "10"], ["8", ""]),
        ("LessThan", "9", ["-1", "8"], ["9", "10", "a", ""]),
        ("LessThanOrEqual", "9.5", ["9.5"], ["10", ""]),
        ("Contains", "at", ["cat"], ["dog", ""]),
        ("DoesNotContain", "at", ["dog", ""], ["cat"]),
        ("EqualTo", 'a"{{ 1 }}\\', ['a"{{ 1 }}\\'], ["a"]),
    ],
)
def test_each_comparison_of_a_typed_answer(imported, operator, value, yes, no):
    rules = logic(test("QID1/ChoiceTextEntryValue", operator, value))
    found = holds(imported, [typed(1)], rules, *({"Q1": text} for text in yes + no))
    assert found == [True] * len(yes) + [False] * len(no)


def test_case_is_ignored_only_on_request(imported):
    rules = logic(test("QID1/ChoiceTextEntryValue", "EqualTo", "Cat", IgnoreCase=1))
    assert holds(imported, [typed(1)], rules, {"Q1": "cAT"}, {"Q1": "cow"}) == [True, False]


def test_logic_names_ids_and_not_codes(imported):
    first = single(1, RecodeValues={"1": "2", "2": "1", "3": "0"})
    assert holds(imported, [first], logic(chose(1, 1)), {"Q1": 2}, {"Q1": 1}) == [True, False]


def test_and_binds_tighter_than_or(imported):
    rules = logic(chose(1, 1), chose(1, 2, "Or"), chose(1, 3, "And"))
    ticks = [1], [2], [3], [2, 3]
    assert holds(imported, [several(1)], rules, *({"Q1": t} for t in ticks)) == [
        True,
        False,
        False,
        True,
    ]


def test_sets_are_brackets(imported):
    either = "If", chose(1, 1), chose(1, 2, "Or")
    ticks = [{"Q1": one} for one in ([1], [3], [1, 3], [])]
    both, one_of = (logic(either, (kind, chose(1, 3))) for kind in ("AndIf", "ElseIf"))
    assert holds(imported, [several(1)], both, *ticks) == [False, False, True, False]
    assert holds(imported, [several(1)], one_of, *ticks) == [True, True, True, False]


def test_conditions_are_in_the_order_of_their_numbers(imported):
    rules = logic(*(chose(1, 1, "And") for _ in range(10)), chose(1, 2, "Or"))
    rules["0"] = dict(sorted(rules["0"].items()))
    assert holds(imported, [several(1)], rules, {"Q1": [1]}, {"Q1": [2]}, {"Q1": [3]}) == [
        True,
        True,
        False,
    ]


def test_logic_too_long_for_one_formula_still_holds(imported):
    rules = logic(*(chose(1, n, "Or") for n in range(1, 120)))
    first = several(1, [f"C{n}" for n in range(120)])
    assert holds(imported, [first], rules, {"Q1": [1]}, {"Q1": [119]}, {"Q1": [120]}) == [
        True,
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("first", "row", "yes", "no"),
    [
        (matrix(1), chose(1, "2/3"), {2: 3}, {1: 3}),
        (matrix(1, layout="MultipleAnswer"), chose(1, "2/3"), {2: [1, 3]}, {1: [3]}),
        (matrix(1), test("QID1/SelectableAnswer/3", "Selected"), {2: 3}, {1: 1, 2: 2}),
        (matrix(1), test("QID1/SelectedAnswerCount/3", "EqualTo", 2), {1: 3, 2: 3}, {1: 3}),
        (several(1), test("QID1/SelectedChoicesCount", "GreaterThan", 1), [1, 2], [3]),
        (
            question(1, "Slider", "HSLIDER", choices=["A", "B"]),
            test("QID1/ChoiceNumericEntryValue/2", "GreaterThan", "50"),
            {2: 51},
            {1: 99},
        ),
        (
            question(1, "RO", "DND", choices=["A", "B"]),
            test("QID1/ChoiceNumericEntryValue/2", "EqualTo", "1"),
            [2, 1],
            [1, 2],
        ),
        (
            question(1, "TE", "FORM", choices=["A", "B"]),
            test("QID1/ChoiceTextEntryValue/2", "NotEmpty"),
            {2: "x"},
            {1: "x"},
        ),
    ],
)
def test_logic_on_rows_cells_and_counts(imported, first, row, yes, no):
    assert holds(imported, [first], logic(row), {"Q1": yes}, {"Q1": no}, {}) == [True, False, False]


def test_logic_on_the_text_beside_a_choice(imported):
    first = single(1, ["A", {"Display": "Other", "TextEntry": "true"}], RecodeValues={"2": "9"})
    rules = logic(test("QID1/ChoiceTextEntryValue/2", "EqualTo", "x"))
    given = {"Q1": 9, "Q1__9__text": "x"}, {"Q1": 9}, {"Q1": 1}
    assert holds(imported, [first], rules, *given) == [True, False, False]


def test_a_question_that_was_never_shown_is_not_selected_and_not_displayed(imported):
    later = [
        typed(4, DisplayLogic=logic(chose(2, 1, operator="NotSelected"))),
        typed(5, DisplayLogic=logic(test("QID2/QuestionDisplayed", "Displayed"))),
        typed(6, DisplayLogic=logic(test("QID3/QuestionDisplayed", "NotDisplayed"))),
    ]
    only = {"DisplayLogic": logic(chose(1, 1))}
    study = imported(single(1), single(2, **only), prose(3, **only), BREAK, *later)
    assert asked(study.after({"Q1": 2})) == ["Q4", "Q6"]
    assert asked(study.after({"Q1": 1}, {})) == ["Q4", "Q5"]


def test_display_logic_breaks_the_page_unless_it_is_in_page(imported):
    later = imported(single(1), typed(2, DisplayLogic=logic(chose(1, 1))), typed(3))
    assert [asked(later.after(*given)) for given in ([], [{"Q1": 1}], [{"Q1": 2}])] == [
        ["Q1"],
        ["Q2", "Q3"],
        ["Q3"],
    ]
    for key in ("DisplayLogic", "InPageDisplayLogic"):
        ann = imported(
            single(1), typed(2, **{key: logic(chose(1, 1), inPage=True)}), typed(3)
        ).join()
        assert asked(ann) == ["Q1", "Q3"]
        ann.fill(Q1=1)
        assert asked(ann) == ["Q1", "Q2", "Q3"]


def test_a_page_on_which_nothing_is_shown_is_skipped(imported):
    page = [typed(n, DisplayLogic=logic(chose(1, n - 1))) for n in (2, 3)]
    study = imported(single(1), BREAK, *page, timer(4), BREAK, typed(5))
    assert [asked(study.after({"Q1": n})) for n in (1, 2, 3)] == [["Q2"], ["Q3"], ["Q5"]]


def test_choices_and_rows_have_display_logic(imported):
    choices = ["A", {"Display": "B", "DisplayLogic": logic(chose(1, 1))}]
    study = imported(single(1), single(2, choices), matrix(3, choices=choices))
    people = [study.after({"Q1": n}) for n in (1, 2)]
    assert [(options(one), rows(one, 1)) for one in people] == [([1, 2], [1, 2]), ([1], [1])]


def test_many_choices_each_with_their_own_logic(imported):
    choices = [
        {"Display": "C", "DisplayLogic": logic(test("x", "GreaterThan", n))} for n in range(40)
    ]
    study = imported(data(x=None), block(single(1, choices)))
    assert options(study.join(x="3")) == [1, 2, 3] and len(options(study.join(x="99"))) == 40


def test_embedded_data_is_text_and_its_names_ignore_case(imported):
    study = imported(
        data(Source=None, zip="007", n="5"),
        branch(test("SOURCE", "EqualTo", "flyer"), block(typed(1))),
        branch(test("source", "Empty"), block(typed(2))),
        branch(test("N", "EqualTo", "5"), block(typed(3))),
    )
    assert [asked(study.join(**link)) for link in ({"source": "flyer"}, {}, {"Source": "x"})] == [
        ["Q1"],
        ["Q2"],
        ["Q3"],
    ]
    assert [(row["Source"], row["zip"]) for row in study.rows()[:1]] == [("flyer", "007")]


def test_embedded_data_is_set_in_the_order_of_the_flow(imported):
    shown = "x is ${e://Field/x}."
    study = imported(
        block(prose(1, shown)),
        data(x="a"),
        block(prose(2, shown)),
        data(x="${e://Field/x}b"),
        block(prose(3, shown)),
    )
    assert ["x is ." in study.join().text, "x is a." in study.after({}).text] == [True, True]
    assert "x is ab." in study.after({}, {}).text


def test_logic_that_a_study_cannot_follow_is_a_todo(imported):
    pattern = logic(test("QID1/ChoiceTextEntryValue", "MatchesRegex", "(a+)+"))
    device = {"LogicType": "DeviceType", "Operator": "Is", "LeftOperand": "mobile"}
    study = imported(
        block(typed(1), typed(2, DisplayLogic=pattern)),
        branch(device, element("EndSurvey")),
        block(typed(3)),
    )
    assert asked(study.after({"Q1": "a"})) == ["Q3"]
    assert study.status(2) == "changed" and "regular expression" in study.items["QID2"]["note"]
    assert "kind of device" in next(s for s in study.study["steps"] if "todo" in s)["todo"]


def skips(imported, *rules):
    first = skipping(single(1), *rules)
    return imported(
        block(first, typed(2), BREAK, typed(3), typed(4), BREAK, typed(5)), block(typed(6))
    )


def test_a_skip_ends_its_page_and_goes_to_its_destination(imported):
    study = skips(
        imported, (chose(1, 1), "QID4"), (chose(1, 2), "ENDOFBLOCK"), (chose(1, 3), "ENDOFSURVEY")
    )
    assert asked(study.join()) == ["Q1"]
    assert [asked(study.after({"Q1": n})) for n in (1, 2, 3, None)] == [["Q4"], ["Q6"], [], ["Q2"]]
    assert asked(study.after({"Q1": 1}, {})) == ["Q5"]
    assert [row["status"] for row in study.rows()][3] == "finished"


def test_the_first_skip_that_holds_wins(imported):
    other = chose(1, 3, operator="NotSelected")
    study = skips(imported, (chose(1, 1), "QID3"), (other, "ENDOFSURVEY"))
    assert [asked(study.after({"Q1": n})) for n in (1, 2, 3)] == [["Q3", "Q4"], [], ["Q2"]]
    study = skips(imported, (chose(1, 1), "QID3"), (other, "ENDOFBLOCK"))
    assert [asked(study.after({"Q1": n})) for n in (1, 2, 3)] == [["Q3", "Q4"], ["Q6"], ["Q2"]]


def test_a_question_that_was_skipped_skips_nothing_itself(imported):
    first = skipping(single(1), (chose(1, 1), "QID3"))
    second = skipping(single(2), (chose(2, 1, operator="NotSelected"), "ENDOFSURVEY"))
    study = imported(first, second, typed(3))
    assert asked(study.after({"Q1": 1})) == ["Q3"]
    assert study.after({"Q1": 2}, {"Q2": 2}).status == "finished"


def test_a_text_can_skip_when_it_is_displayed(imported):
    sorry = skipping(
        prose(2, DisplayLogic=logic(chose(1, 2))),
        (test("QID2/ChoiceDisplayed", "Displayed"), "ENDOFSURVEY"),
    )
    study = imported(single(1), sorry, typed(3))
    assert asked(study.after({"Q1": 1})) == ["Q3"]
    assert study.after({"Q1": 2}, {}).status == "finished"


def test_a_skip_never_goes_back(imported):
    study = imported(typed(1), skipping(single(2), (chose(2, 1), "QID1")), typed(3))
    assert asked(study.after({"Q2": 1})) == ["Q3"] and study.status(2) == "changed"
