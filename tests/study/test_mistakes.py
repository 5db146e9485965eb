"""An author's mistake gets a file, a line, a cause and a cure."""

import pytest

from proband import StudyError
from proband.study.loading import checks
from proband.study.loading.loader import load
from proband.testing import Sandbox
from support import write_study


def study(*lines):
    """Its steps start on line 3."""
    return 'study = Study("T",\n' + "".join(f"    {line},\n" for line in lines) + ")"


AGE = 'Page("a", Integer("age"))'


@pytest.mark.parametrize(
    ("source", "line", "words"),
    [
        (study(AGE, 'Page("a")'), 4, ['"a" is taken', "study.py:3"]),
        (study(AGE, 'Page("b", Text("age"))'), 4, ['"age" is taken', "another name"]),
        (study('Repeat(2, Page("a"))', 'Repeat(2, Page("b"))'), 4, ['"round"', "name="]),
        (study(AGE, 'Assign("age", [1, 2])'), 4, ['"age" is taken']),
        (study('Page("a", Text("status"))'), 3, ["reserved", "my_status"]),
        (study('Page("a", Text("x__y"))'), 3, ["reserved", "single underscores"]),
        (study('Page("Welcome to the study!")'), 3, ["cannot be a name"]),
        (study('Page("a", template="intro.html")'), 3, ['no template "intro.html"', "beside"]),
        (study('Page("a", scripts=["x.js"])'), 3, ['no script "x.js"', "static/"]),
        (study(AGE, "Loop(Do(print), until=lambda p: False)"), 4, ["never shows a page"]),
        (study('Loop(Page("a"))'), 3, ["never stops", "until="]),
        (study(AGE, 'If(lambda p: p["aeg"] > 1, End())'), 4, ['"aeg"', "Ask it"]),
        (study(AGE, 'If(lambda p: p.get("ages"), End())'), 4, ['Did you mean "age"?']),
        (study(AGE, 'Page("b", "{{ player.ages }}")'), 4, ['page "b"', 'Did you mean "age"?']),
        (study(AGE, 'Page("b", "{{ age }}")'), 4, ['Did you mean "player.age"?']),
        (study(AGE, 'Page("b", "{{ player.age ")'), 4, ["Jinja cannot read"]),
        (study(AGE, 'Page("b", "{{ player.age | mony }}")'), 4, ["mony"]),
        (study('Page("a", "{{ settings.round }}")', 'settings={"rounds": 1}'), 3, ['"rounds"']),
        (study(AGE, 'Assign("arm", [1, 2], within=["ages"])'), 4, ['Did you mean "age"?']),
        (study('Page("a", Text("x"), timeout=5)'), 3, ['"x"', "on_timeout="]),
        (study('Page("a", Text("x"), timeout=5, on_timeout={"y": 1})'), 3, ['"y"']),
        (study('Page("a", Integer("x"), timeout=5, on_timeout={"x": "9"})'), 3, ["no such value"]),
        (study('Page("a", Choice("x", options=[1], correct=2))'), 3, ["correct=", "no such"]),
        (study('Page("a", Choice("x", options=[("a", "Apple")]))'), 3, ["dict(pairs)"]),
        (study('Page("a", Integer("x", "X", 0, 9))'), 3, ["min=0"]),
        (study('Page("a", until=30)'), 3, ["timeout="]),
        (study(AGE, 'End(code="{{ player.age }}")'), 4, ["a function"]),
        (study('Page("a", button=None)'), 3, ["no other way"]),
        (study('Page("a", Integer("x", mins=1))'), 3, ['Did you mean "min"?']),
        (study('Page("a", Integer("x", min=2, max=1))'), 3, ["no answer fits"]),
        (study('Page("a", Choice("x", "X", ["a"]))'), 3, ["options="]),
        (study('Page("a", Choice("x", options=[1, "1"]))'), 3, ["twice"]),
        (study('Page("a", Text("x", errors={"requird": "!"}))'), 3, ['"required"']),
        (study('Page("a", Text("x", validate=lambda v: None))'), 3, ["(value, player)"]),
        (study(AGE, 'Text("x")'), 2, ["not a step", "Page("]),
        (study(AGE, "Do(print())"), 4, ["without calling it"]),
        (study(AGE, 'End("Thank you very much.")'), 4, ["status"]),
        (study(AGE, 'Assign("arm", [1, 2], weights=[1])'), 4, ["2 arms but 1 weights"]),
        (study(AGE, 'ForEach("t", Table("none.csv"), Page("b"))'), 4, ['no table "none.csv"']),
        (study(AGE, 'language=["en", "de"]'), 2, ["locales/de.po", "--write-locales"]),
        (study('Page("a" "b"', "Page"), 2, ["Python cannot read"]),
        (study('Pag("a")'), 3, ['Did you mean "Page"?']),
        ("s = Page('a')\nfor _ in range(40): s = Block(s)\n" + study("s"), 3, ["more than 30"]),
    ],
)
def test_a_mistake_is_refused_on_loading(tmp_path, source, line, words):
    with pytest.raises(StudyError) as raised:
        load(write_study(tmp_path / "mine", source))
    message = str(raised.value)
    assert message.startswith(f"mine/study.py:{line}: ")
    assert "\n" in message, "a cure follows the cause"
    assert all(word in message for word in words), message


def test_a_mistake_in_a_template_names_its_line(tmp_path):
    source = study(AGE, 'Page("b", template="b.html")')
    with pytest.raises(StudyError, match=r"mine/b.html:2: .*\nDid you mean \"age\""):
        load(write_study(tmp_path / "mine", source, b_html="<p>\n{{ player.ages }}</p>"))


def test_what_only_running_shows_names_the_line_and_the_pass(tmp_path):
    source = """
    def count(player):
        player["office_days"] = 1
        return player["office" + "_day"]

    study = Study("T", Repeat(2, Page("a"), Do(count)))
    """
    ann = Sandbox(write_study(tmp_path / "mine", source)).join()
    with pytest.raises(StudyError) as raised:
        ann.submit()
    assert str(raised.value) == (
        'mine/study.py:4: Do(count) reads player["office_day"], which has no value in round 1.\n'
        'Did you mean "office_days"?'
    )


@pytest.mark.parametrize(
    "source",
    [
        study(AGE, 'If(True, Page("b", Text("x")), otherwise=[Page("c", Integer("x"))])'),
        study('If(True, Repeat(1, Page("b")), otherwise=Repeat(2, Page("c")))'),
        study('Assign("frame", [1, 2])', 'Page("frame")'),
        study(AGE, 'Page("b", "{{ player.ages | default(1) }}")'),
        study('Block(Loop(Page("a")), timeout=5)'),
        'def f(p):\n for i in (1, 2): p[f"age{i}"] = 1\n'
        + study(AGE, "Do(f)", 'Page("b", "{{ player.age1 }}")'),
    ],
)
def test_a_sound_study_is_not_refused(tmp_path, source):
    assert Sandbox(write_study(tmp_path, source)).join().status == "active"


def test_two_studies_may_have_helpers_of_one_name(tmp_path):
    for word in ("one", "two"):
        source = 'from helper import WORD\nstudy = Study("T", Page("a", WORD))'
        folder = write_study(tmp_path / word, source, helper_py=f"WORD = {word!r}")
        assert Sandbox(folder).join().text == word
        assert "helper.py" in load(folder).files


def test_check_warns_of_what_a_browser_would_block_or_miss(tmp_path):
    source = study("""Page("a", '<p onclick="go()">![cat](static/cat.png)', "x**2+y**2")""")
    advice = " ".join(map(str, checks.warnings(load(write_study(tmp_path, source)))))
    assert (
        "will block" in advice
        and "Markdown may not" in advice
        and "no file static/cat.png" in advice
    )
