"""HTML, piped text and translations."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proband.qualtrics.texts import cleaning
from proband.study.text.markdown import to_html
from proband.study.text.templates import visible_text
from qsf import BREAK, block, data, matrix, prose, question, randomizer, several, single, typed


def shown(study, *pages, **link):
    return "".join(
        str(getattr(part, "html", part)) for part in study.after(*pages, **link).view.blocks
    )


def test_emphasis_colours_and_tables_stay_and_clutter_goes(imported):
    source = (
        '<div><span style="font-family:Arial; mso-x:1"><b>Bold</b></span> '
        '<font color="red">red</font></div>'
        '<div><br></div><table border="1"><tr><td colspan="2" class="x">cell</td></tr></table>'
    )
    study = imported(prose(1, source))
    assert study.study["steps"][0]["content"][0]["text"] == (
        '<b>Bold</b> <span style="color:red">red</span>\n\n'
        '<table border="1"><tbody><tr><td colspan="2">cell</td></tr></tbody></table>'
    )
    assert study.status(1) == "kept"


@pytest.mark.parametrize(
    "words",
    [
        "{{ 7 * 7 }}",
        "{% if x %}",
        "{# a #}",
        "*a* __b__ `c` ~~d~~",
        "[a](b) ![c](d)",
        "1. one",
        "# two",
        "- three",
        "a\\*b",
        "---",
        "> q",
    ],
)
def test_nothing_is_run_as_jinja_or_markdown(imported, words):
    study = imported(
        randomizer(data(arm="a", x=words), data(arm="b", x=words)),
        block(prose(1, words), single(2, [words], text=words), prose(3, "${e://Field/x}")),
    )
    assert study.join().text.count(words) == 4 and study.rows()[0]["x"] == words


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.text("ab1 .*_`\\[]()!#-+=>~|:{}%&;", max_size=14))
def test_any_plain_text_is_shown_as_it_is(words):
    paragraphs = cleaning.clean(words.replace("&", "&amp;")).paragraphs
    for source, inline in (
        (cleaning.as_prose(paragraphs), False),
        (cleaning.as_line(paragraphs), True),
    ):
        assert "{" not in source
        assert visible_text(f"<p>{to_html(source, inline)}</p>") == " ".join(
            words.split()
        ).removesuffix(" |")


def test_scripts_are_taken_out_and_kept_for_the_researcher(imported):
    source = '<p onclick="a()">Hi</p><script>b("```")</script><a href="javascript:c()">there</a>'
    empty = (
        "Qualtrics.SurveyEngine.addOnload(function()\n{\n\t/*Place your JavaScript here*/\n\n});"
    )
    study = imported(
        prose(1, source), typed(2, QuestionJS="this.hideNextButton();"), typed(3, QuestionJS=empty)
    )
    assert study.study["steps"][0]["content"][0]["text"] == "Hi\n\nthere"
    assert [study.status(n) for n in (1, 2, 3)] == ["changed", "changed", "kept"]
    assert f"````\n{source}\n````" in study.report and "this.hideNextButton();" in study.report


def test_outside_pictures_are_listed_and_library_pictures_are_marked(imported):
    study = imported(
        prose(1, '<img src="https://pictures.example/cat.png" style="width:9px; height:9px">'),
        question(
            2, "DB", "GRB", SubSelector="WOTXB", Graphics="IM_1", GraphicsDescription="Dog *1*"
        ),
        single(3, [{"Display": "Cow", "Image": {"Display": "cow.jpg"}}]),
    )
    assert "allow" not in study.study and "`https://pictures.example/cat.png`" in study.report
    text = study.join().text
    assert "Missing picture: Dog *1* (IM_1)" in text and "Missing picture: cow.jpg Cow" in text
    assert all("todo" in item for item in study.study["steps"][0]["content"])


def test_a_long_question_has_its_story_before_its_label(imported):
    study = imported(
        typed(1, text=f"{'Once upon a time. ' * 30}<br><br>What now?<br><br>Be brief.")
    )
    story, field = study.study["steps"][0]["content"]
    assert story["text"].startswith("Once") and field["label"] == "What now?<br>Be brief."


@pytest.mark.parametrize(
    ("pipe", "expected"),
    [
        ("${q://QID1/ChoiceTextEntryValue}", "4"),
        ("${q://QID2/ChoiceGroup/SelectedChoices}", "B"),
        ("${q://QID2/SelectedChoicesRecode}", "20"),
        ("${q://QID3/ChoiceGroup/SelectedChoices}", "A, C"),
        ("${q://QID3/ChoiceGroup/UnselectedChoices}", "B"),
        ("${q://QID4/ChoiceNumericEntryValue/2}", "7"),
        ("${q://QID4/TotalSum}", "10"),
        ("${q://QID5/ChoiceGroup/SelectedAnswers/2}", "Good"),
        ("${q://QID5/SelectedAnswerRecode/2}", "3"),
        ("${q://QID2/QuestionText}", "Question 2"),
        ("${q://QID99/ChoiceTextEntryValue}${e://Field/unset}", ""),
        ("${e://Field/NAME}", "<b>*Ann*</b>"),
        ("${rand://int/5:5}", "5"),
        ("$e{ ${q://QID1/ChoiceTextEntryValue} * 2.5 + 1 }", "11"),
        ("$e{q://QID4/ChoiceNumericEntryValue/2 - ( 1 + q://QID1/ChoiceTextEntryValue ) }", "2"),
        ("$e{ round( 10 / ${q://QID4/ChoiceNumericEntryValue/1} , 2 ) }", "3.33"),
        ("$e{ 1 - 2 - 3 ^ 2 / e://Field/unset }", "-1"),
        ("$e{ __import__('os') }", "Missing value: arithmetic"),
        ("${date://CurrentDate/SL}", "Missing value: CurrentDate/SL"),
    ],
)
def test_piped_text_shows_its_value(imported, pipe, expected):
    first = [
        typed(1),
        single(2, RecodeValues={"2": "20"}),
        several(3),
        question(4, "CS", "VRTL", choices="AB"),
        matrix(5),
    ]
    study = imported(data(name=None), block(*first, BREAK, prose(9, f"Is [{pipe}] so")))
    answers = {"Q1": "4", "Q2": 20, "Q3": [1, 3], "Q4": {1: 3, 2: 7}, "Q5": {2: 3}}
    assert f"Is [{expected}] so" in study.after(answers, name="<b>*Ann*</b>").text
    assert study.after({}).status == "active"
    assert (study.status(9) == "changed") == expected.startswith("Missing")


def test_embedded_html_is_formatted_and_a_link_cannot_bring_any(imported):
    arms = data(story="<b>high</b><script>a()</script>"), data(story="<i>low</i>")
    study = imported(data(story=None), randomizer(*arms), block(prose(1, "${e://Field/story}")))
    both = shown(study, story="<u>x</u>") + shown(study)
    assert (
        "<b>high</b>" in both
        and "<i>low</i>" in both
        and "script" not in both
        and "<u>" not in both
    )


def test_a_very_long_text_or_value_is_whole(imported):
    long = 'It\'s "long". ' * 400 + "End"
    study = imported(
        data(x=long), block(prose(1, "${e://Field/x}"), prose(2, f"<p>{long}</p>" * 9))
    )
    assert study.join().text.count(long) == 10


def test_translations_come_along(imported):
    german = {"QuestionText": "Hallo ${e://Field/x}", "Choices": {"1": {"Display": "<b>Ja</b>"}}}
    first = single(
        1, ["Yes", "No"], text="Hello ${e://Field/x}", Language={"DE": german, "FR": german}
    )
    study = imported(data(x="Ann"), block(first), AvailableLanguages={"EN": [], "DE": []})
    assert study.study["translations"] == ["de"] and "Hello Ann" in study.join().text
    assert all(words in study.join(lang="de").text for words in ("Hallo Ann", "Ja", "No"))


def test_a_space_in_the_name_of_a_field_is_piped_as_qualtrics_writes_it(imported):
    code = data(**{"Random ID": "${rand://int/7:7}"})
    assert (
        "Code 7." in imported(code, block(prose(1, "Code ${e://Field/Random%20ID}."))).join().text
    )
