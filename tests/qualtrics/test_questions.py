"""Each type of question, with its validation, codes and order."""

import pytest

from qsf import (
    BREAK,
    asked,
    block,
    chose,
    data,
    logic,
    matrix,
    options,
    prose,
    question,
    rows,
    several,
    single,
    test,
    typed,
)

FORCED = {"ForceResponse": "ON"}


def stored(study, answers, *columns):
    study.after(answers)
    return [study.rows()[-1][column] for column in columns]


def accepts(study, *answers):
    people = [study.join() for _ in answers]
    for person, answer in zip(people, answers, strict=True):
        person.submit(Q1=answer)
    return [not person.errors for person in people]


def test_a_plain_survey_is_kept_whole(imported):
    study = imported(prose(1), single(2), several(3), typed(4), matrix(5))
    assert [(item["status"], item.get("field")) for item in study.items.values()] == [
        ("kept", None),
        *(("kept", f"Q{n}") for n in (2, 3, 4, 5)),
    ]
    assert "todo" not in str(study.study)


def test_codes_are_recodes_or_else_ids(imported):
    study = imported(single(1, {4: "A", 1: "B"}), single(2, RecodeValues={"1": "-1", "2": "0.5"}))
    assert options(ann := study.join()) == [4, 1] and list(map(float, options(ann, 1))) == [
        -1,
        0.5,
        3,
    ]
    assert stored(study, {"Q1": 4, "Q2": -1}, "Q1", "Q2") == [4, -1]
    assert "4, 1" in study.items["QID1"]["note"]


def test_choices_may_be_a_list(imported):
    listed = question(
        1, "MC", "SAVR", Choices=[{"Display": "No"}, {"Display": "Yes"}], ChoiceOrder=[1, 0]
    )
    study = imported(listed, typed(2, DisplayLogic=logic(chose(1, 0))))
    assert options(study.join()) == [1, 0] and asked(study.after({"Q1": 0})) == ["Q2"]


def test_choices_that_share_a_code_store_their_ids_and_the_code(imported):
    shared = {"RecodeValues": {"1": "0", "2": "0", "3": "1"}}
    study = imported(single(1, **shared), matrix(2, **shared), several(3, **shared))
    answers = {"Q1": 2, "Q2": {1: 2, 2: 3}, "Q3": [2, 3]}
    assert stored(study, answers, "Q1", "Q1_code", "Q2_code_1", "Q2_code_2") == [2, 0, 0, 1]
    assert stored(study, {}, "Q1", "Q1_code") == [None, None]
    assert study.status(1) == "changed" and study.rows()[0]["Q3_code"] == [0, 1]


def test_tags_become_names_and_the_account_says_which(imported):
    tags = ["Q3.1", "age", "age", "Q3_1", "status", "1st", "größe", "?!", "x" * 200]
    study = imported(*(typed(n, DataExportTag=tag) for n, tag in enumerate(tags, 1)))
    names = ["Q3_1_2", "age", "age_2", "Q3_1", "Q_status", "Q_1st", "größe", "Q", "x" * 64]
    assert asked(study.join()) == names == [item["field"] for item in study.items.values()]
    for tag, item in zip(tags, study.items.values(), strict=True):
        assert (item["status"] == "kept") == (tag == item["field"])
        assert item["status"] == "kept" or f"Use {item['field']} " in item["note"]


def test_forced_and_requested_answers(imported):
    assert accepts(imported(typed(1, check=FORCED)), "", "a") == [False, True]
    for check in (
        {"ForceResponse": "RequestResponse"},
        {**FORCED, "ForceResponseType": "RequestResponse"},
    ):
        ann = imported(typed(1, check=check)).join()
        ann.submit()
        assert ann.errors
        ann.submit()
        assert ann.status == "finished"


def content(kind, **more):
    return {"Type": "ContentType", "ContentType": kind, **more}


def custom(*rules):
    return {"Type": "CustomValidation", "CustomValidation": {"Logic": logic(*rules)}}


@pytest.mark.parametrize(
    ("first", "good", "bad"),
    [
        (
            typed(
                1,
                check=content(
                    "ValidNumber", ValidNumber={"Min": "18", "Max": "99", "NumDecimals": "0"}
                ),
            ),
            ["18", ""],
            ["17", "100", "20.5", "a"],
        ),
        (
            typed(1, check=content("ValidNumber", ValidNumber={"Min": "", "NumDecimals": "1"})),
            ["-2.5"],
            ["2.55"],
        ),
        (typed(1, check=content("ValidEmail")), ["a@example.org"], ["a"]),
        (typed(1, check=content("ValidZip", ValidZipType="ValidUSZip")), ["02139"], ["213"]),
        (typed(1, check={"Type": "None", "ContentType": "ValidEmail", "MinChars": "5"}), ["a"], []),
        (
            typed(1, check={"Type": "CharRange", "MinChars": "2", "TotalChars": "3"}),
            ["ab"],
            ["", "a", "abcd"],
        ),
        (
            several(1, check={"Type": "ChoiceRange", "MinChoices": "2", "MaxChoices": "2"}),
            [[1, 3]],
            [[], [1], [1, 2, 3]],
        ),
        (several(1, ["A", {"Display": "None", "ExclusiveAnswer": True}]), [[1], [2]], [[1, 2]]),
        (single(1, check=custom(chose(1, 2))), [2], [1, None]),
        (
            several(1, check=custom(chose(1, 1), chose(1, 2, "And", "NotSelected"))),
            [[1, 3]],
            [[1, 2], []],
        ),
        (
            typed(1, check=custom(test("QID1/ChoiceTextEntryValue", "NotEqualTo", "x"))),
            ["y", ""],
            ["x"],
        ),
        (
            matrix(1, check=custom(chose(1, "1/1"), chose(1, "2/3", "And"))),
            [{1: 1, 2: 3}],
            [{1: 1, 2: 2}, {}],
        ),
        (
            question(
                1,
                "CS",
                "VRTL",
                choices=["A", "B"],
                check={"Type": "ChoicesTotal", "ChoiceTotal": "10"},
            ),
            [{1: 4, 2: 6}],
            [{1: 4, 2: 5}, {1: -1, 2: 11}],
        ),
        (
            question(
                1,
                "Slider",
                "HSLIDER",
                choices=[""],
                Configuration={
                    "CSSliderMin": -1,
                    "CSSliderMax": 1,
                    "GridLines": 4,
                    "SnapToGrid": True,
                    "NumDecimals": "1",
                },
            ),
            ["-0.5", ""],
            ["0.3", "2"],
        ),
    ],
)
def test_validation(imported, first, good, bad):
    study = imported(first)
    assert accepts(study, *good, *bad) == [True] * len(good) + [False] * len(bad)
    assert study.status(1) == "kept"


def test_a_limit_may_be_piped(imported):
    check = content("ValidNumber", ValidNumber={"Max": "${e://Field/budget}"})
    assert accepts(imported(data(budget="7"), block(typed(1, check=check))), "7", "8") == [
        True,
        False,
    ]


def test_a_form_is_one_question_unless_its_rows_differ(imported):
    mixed = ["Name", {"Display": "Age", "TextEntryValidation": "ValidNumber"}]
    study = imported(
        question(1, "TE", "FORM", choices=["A", "B"]), question(2, "TE", "FORM", choices=mixed)
    )
    assert stored(
        study, {"Q1": {2: "b"}, "Q2_1": "Ann", "Q2_2": "30"}, "Q1__2", "Q2_1", "Q2_2"
    ) == ["b", "Ann", 30]


@pytest.mark.parametrize(
    ("first", "answers", "columns", "status"),
    [
        (
            matrix(1, RecodeValues={"1": -1, "2": 0, "3": 1}),
            {"Q1": {1: -1, 2: 1}},
            {"Q1__1": -1, "Q1__2": 1},
            "kept",
        ),
        (matrix(1, RecodeValues={"1": 3, "3": 1}), {"Q1": {1: 3}}, {"Q1__1": 3}, "kept"),
        (
            matrix(1, ChoiceDataExportTags={"1": "Q1_tea", "2": "milk r"}),
            {"Q1": {"tea": 2}},
            {"Q1__tea": 2, "Q1__milk_r": None},
            "changed",
        ),
        (matrix(1, layout="DL"), {"Q1": {2: 3}}, {"Q1__2": 3}, "kept"),
        (matrix(1, layout="MultipleAnswer"), {"Q1": {2: [1, 3]}}, {"Q1__2": [1, 3]}, "kept"),
        (
            matrix(1, "Bipolar", choices=["Cold:Warm"], answers=["1", "2", "3"]),
            {"Q1": {"1": 3}},
            {"Q1__1": 3},
            "kept",
        ),
        (
            matrix(1, "TE", "Short", answers=["Now", "Then"]),
            {"Q1_2": {1: "x"}},
            {"Q1_2__1": "x"},
            "changed",
        ),
        (
            matrix(1, "MaxDiff", answers=["Best", "Worst"]),
            {"Q1_1": 2, "Q1_2": 1},
            {"Q1_1": 2},
            "changed",
        ),
        (question(1, "Slider", "STAR", choices=["Food"]), {"Q1": {1: 4}}, {"Q1__1": 4}, "changed"),
        (
            question(1, "RO", "DND", choices=["A", "B"]),
            {"Q1": [2, 1]},
            {"Q1__1": 2, "Q1__2": 1},
            "changed",
        ),
        (
            question(1, "MC", "NPS", Choices=[{"Display": n} for n in range(11)]),
            {"Q1": 7},
            {"Q1": 7, "Q1_NPS_GROUP": 2},
            "kept",
        ),
        (single(1, selector="DL"), {"Q1": 3}, {"Q1": 3}, "kept"),
        (single(1, selector="SAHR"), {"Q1": 3}, {"Q1": 3}, "kept"),
    ],
)
def test_what_each_type_stores(imported, first, answers, columns, status):
    study = imported(first)
    assert stored(study, answers, *columns) == [*columns.values()] and study.status(1) == status


def test_a_bipolar_statement_has_two_ends(imported):
    pair = '<span style="color:red">Cold</span>:Warm'
    ends = imported(matrix(1, "Bipolar", choices=[pair])).join().view.fields["Q1"].inputs[0].ends
    assert list(map(str, ends)) == ['<span style="color:red">Cold</span>', "Warm"]


def test_side_by_side_and_its_logic(imported):
    columns = {"1": matrix(0), "2": matrix(0, "TE", "Short", answers=["Why"])}
    first = question(1, "SBS", "SBSMatrix", choices=["Tea", "Milk"], AdditionalQuestions=columns)
    study = imported(first, typed(2, DisplayLogic=logic(chose("1#1", "2/3"))))
    assert asked(study.after({"Q1_1": {2: 3}, "Q1_2": {1: "hot"}})) == ["Q2"]
    assert study.rows()[0]["Q1_2__1"] == "hot" and asked(study.after({})) == []


def test_a_file_can_be_uploaded(imported):
    study = imported(question(1, "FileUpload", "FileUpload"))
    assert "note.txt" in stored(study, {"Q1": ("note.txt", b"Hello")}, "Q1")[0]


def test_defaults_are_filled_in(imported):
    study = imported(
        data(town=None),
        block(
            single(1, RecodeValues={"2": "5"}, DefaultChoices={"2": {"Selected": True}}),
            typed(2, DefaultChoices={"TEXT": {"Text": "${e://Field/town}"}}),
        ),
    )
    defaults = [field.inputs[0].default for field in study.join(town="Ulm").view.fields.values()]
    assert defaults == [("5",), ("Ulm",)] and not study.join().view.fields["Q2"].inputs[0].default


def orders(imported, first, read=options, people=40):
    study = imported(first)
    return {tuple(read(study.join())) for _ in range(people)}


def test_each_kind_of_choice_order(imported):
    def order(kind, **more):
        return orders(imported, single(1, "ABCD", Randomization={"Type": kind, **more}))

    assert len(order("All")) > 12 and order("None") == {(1, 2, 3, 4)}
    assert order("ScaleReversal") == {(1, 2, 3, 4), (4, 3, 2, 1)}
    pairs = order("SubSet", TotalRandSubset="2")
    assert len(pairs) > 6 and {len(one) for one in pairs} == {2}
    slots = ["3", "{~Randomized~}", "{~Randomized~}"]
    advanced = {"FixedOrder": slots, "RandomizeAll": ["1", "4"], "Undisplayed": ["2"]}
    assert order("Advanced", Advanced=advanced) == {(3, 1, 4), (3, 4, 1)}
    advanced = {"FixedOrder": ["{~SubSet~}", 4], "RandomSubSet": [1, 2, 3], "TotalRandSubset": 1}
    assert order("Advanced", Advanced=advanced) == {(1, 4), (2, 4), (3, 4)}


def test_rows_are_shuffled_and_some_stay(imported):
    advanced = {"FixedOrder": ["{~Randomized~}", "2", "{~Randomized~}"], "RandomizeAll": ["1", "3"]}
    first = matrix(1, choices="ABC", Randomization={"Type": "Advanced", "Advanced": advanced})
    assert orders(imported, first, rows) == {(1, 2, 3), (3, 2, 1)}


def carried(group, n=1):
    return {"DynamicChoices": {"Locator": f"q://QID{n}/ChoiceGroup/{group}"}}


def test_choices_are_carried_forward_and_logic_knows_them(imported):
    study = imported(
        several(1, RecodeValues={"3": "30"}),
        single(2, (), **carried("SelectedChoices")),
        matrix(3, choices=(), **carried("UnselectedChoices")),
        BREAK,
        typed(4, DisplayLogic=logic(chose(2, "x3"))),
    )
    ann = study.after({"Q1": [1, 30]})
    assert (options(ann), rows(ann, 1)) == ([1, 30], [2]) and "C" in ann.text
    ann.submit(Q2=30)
    assert asked(ann) == ["Q4"] and asked(study.after({})) == ["Q3"]


def test_a_page_with_nothing_to_carry_forward_is_skipped(imported):
    study = imported(several(1), single(2, (), **carried("SelectedChoices")), BREAK, typed(3))
    assert asked(study.after({})) == ["Q3"]


def test_one_odd_question_stops_no_other(imported):
    odd = [
        question(2, "HeatMap", "Image"),
        single(3, ["A", "long " * 5000]),
        single(4, Validation="", Randomization="", Configuration=None, Choices={"1": 7}),
        prose(5, "<div>" * 5000 + "<b style='color:red'>" * 5000),
        question(6, "MC", "SAVR"),
    ]
    study = imported(
        typed(1, DisplayLogic=logic(chose(3, 1, operator="NotSelected"))), *odd, typed(7)
    )
    assert (
        asked(ann := study.join()) == ["Q1", "Q4", "Q7"]
        and "Missing question: Question 2" in ann.text
    )
    assert [study.status(n) for n in (1, 2, 3, 6, 7)] == [
        "changed",
        "dropped",
        "dropped",
        "changed",
        "kept",
    ]
    assert "field" not in study.items["QID3"]


def test_a_matrix_with_any_codes_looks_like_a_scale(imported):
    study = imported(matrix(1), matrix(2, RecodeValues={"1": 3, "3": "x"}))
    assert [field.widget for field in study.join().view.fields.values()] == [
        "scale",
        "choice_scale",
    ]
