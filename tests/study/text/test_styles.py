"""`style=` in an author's texts, and what a value can do inside one."""

from html.parser import HTMLParser

import pytest

from proband import Do, Page, Text
from proband.testing import Sandbox
from support import one, write_study

STUDY = 'study = Study("T", Page("a", Text("t")), Page("b", template="%s"))'


def styles_of(player):
    found = []

    class Collector(HTMLParser):
        def handle_starttag(self, tag, attrs):
            found.extend(value for name, value in attrs if name == "style")

    Collector().feed("".join(block.html for block in player.view.blocks))
    return found


def test_an_authors_styles_stay_as_written():
    text = '<p style="text-align:justify" class="a">x</p>\n\nA <b style="color: red">*b*</b>'
    assert styles_of(one(Page("a", text))) == ["text-align:justify", "color: red"]


@pytest.mark.parametrize("ending", ["md", "html"])
def test_an_answer_fills_one_value_of_a_style_and_adds_no_rule(tmp_path, ending):
    template = """
<p style="color: {{ player.t }}">{{ player.t }}</p>
<p title=it's STYLE='color: {{ player.t }}'></p>
{% macro ink(name) %}color: {{ name }}{% endmacro %}<p style="{{ ink(player.t) }}"></p>
<p class={{ player.t }}></p>
"""
    box = Sandbox(write_study(tmp_path, STUDY % f"b.{ending}", **{f"b_{ending}": template}))
    for typed, kept in {
        "#c00": True,
        "rgb(0 0 255 / 50%)": True,
        "red; position: fixed": False,
        "url(https://example.org/a.png)": False,
        'red" style="inset:0': False,
        "x style=position:fixed": False,
        "red /*": False,
    }.items():
        player = box.join()
        player.submit(t=typed)
        assert styles_of(player) == [f"color: {typed if kept else ''}"] * 3
        assert player.text == typed


def test_numbers_files_and_the_authors_own_rules_work_in_a_style():
    def prepare(player):
        player["share"], player["rules"] = 12.5, "color: red; margin: 0"

    text = """
        <p style="width: {{ player.share }}%">{{ player.share }}</p>
        <p style="{{ player.rules | safe }}"></p>
        <p style="background: url({{ static('a b.png') }}), url('static/c.png')"></p>
    """
    player = one(Do(prepare), Page("a", text), language="de")
    width, rules, background = styles_of(player)
    assert (width, rules, player.text) == ("width: 12.5%", "color: red; margin: 0", "12,5")
    assert background.count("../static/") == 2 and "/a%20b.png)" in background


def test_an_answer_that_looks_like_a_style_is_shown_as_typed():
    typed = '<p style="background: url(static/a.png)">'
    player = one(Page("a", Text("t")), Page("b", '<i style="margin: 0">{{ player.t }}</i>'))
    player.submit(t=typed)
    assert (player.text, styles_of(player)) == (typed, ["margin: 0"])
