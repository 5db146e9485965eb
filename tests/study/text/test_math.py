"""Formulas in texts."""

import json
import subprocess
import sys

import pytest

from proband import Choice, Do, Page, StudyError, Text
from proband.study.built import document
from proband.study.built.to_python import as_python
from proband.study.loading import checks
from proband.study.loading.loader import load
from proband.testing import Sandbox
from support import one, write_study

HALF = "<mfrac><mrow><mn>1</mn></mrow><mrow><mn>2</mn></mrow></mfrac>"


def html_of(player):
    return str(player.view.blocks[0].html)


@pytest.mark.parametrize(
    "argument", [r'"\frac{1}{2}"', r"'\\frac{1}{2}'", r'r"\frac{1}{2}"', r'"$\frac{1}{2}$"']
)
def test_backslashes_survive_however_they_are_written(argument):
    player = one(Page("a", f"Take *{{{{ math({argument}) }}}}* of it."))
    assert HALF in html_of(player) and '<em><math display="inline"' in html_of(player)
    assert player.text == r"Take \frac{1}{2} of it."


def test_a_block_keeps_its_rows_stars_and_percent_signs():
    latex = r"\begin{aligned} a_1*b_1*c &= 50% \\ \xi &< \underline{u} \end{aligned}"
    player = one(Page("a", f'Before {{{{ math("{latex}", block=true) }}}} after'))
    assert html_of(player).count("<mtr>") == 2 and 'display="block"' in html_of(player)
    assert "<mi>%</mi>" in html_of(player) and "<mi>ξ</mi>" in html_of(player)
    assert player.text == f"Before\n{latex}\nafter"


def test_a_formula_may_have_several_lines():
    text = r"""
        {{ math("
        u(x) = \sqrt{x}
        ") }}
    """
    assert one(Page("a", text)).text == r"u(x) = \sqrt{x}"


def test_labels_options_and_templates_have_formulas(tmp_path):
    player = one(Page("a", Choice("x", '{{ math("x^2") }}?', options={1: '{{ math("2x") }}'})))
    assert player.text == "x^2?\n2x"
    source = 'study = Study("T", Page("a", template="a.html"))'
    template = r'<p title="{{ math("a<b") }}">{{ math("\frac{1}{2}") }}</p>'
    html = html_of(Sandbox(write_study(tmp_path, source, a_html=template)).join())
    assert HALF in html and 'title="a&lt;b"' in html


@pytest.mark.parametrize(
    ("argument", "words"),
    [
        (r'"\frac{1}"', "a part is missing"),
        (r'"\alhpa"', r"unknown command \alhpa"),
        ('"x^{2"', "brackets do not match"),
        ('"x^"', "cannot be read as LaTeX"),
        (r'"a \\ \beta"', "outside a table"),
        (r'"\href{https://example.org}{x}"', "not allowed"),
        (r'"\def\a{\a\a}\a"', "not allowed"),
        (r'"x" if player.number else "\frac{" ~ player.number', "brackets do not match"),
        ('"x^%d" % 2', "write math"),
        ('"x", inline=true', "cannot take"),
        (f'"{"x" * 1001}"', "more than 1,000 characters"),
        *((f'"a {latex} b"', "put r before") for latex in ("\frac12", "\times", "\neq", "\rho")),
    ],
)
def test_a_bad_formula_is_refused_on_loading_with_its_place(argument, words):
    with pytest.raises(StudyError, match=r'test_math\.py:\d+: page "sum" ') as error:
        one(Page("first"), Page("sum", f"{{{{ math({argument}) }}}}"))
    assert words in str(error.value)


@pytest.mark.parametrize("typed", [r"\text{<b>x</b>} \rule{99em}{99em}", "}{ ^^", "\U000f0001", ""])
def test_a_participants_text_in_a_formula_stays_text(typed):
    text = r'{{ math(player.t or "y") }} {{ math("x^" ~ (player.t or "")) }}'
    player = one(Page("a", Text("t", required=False)), Page("b", text))
    player.submit(t=typed)
    assert player.text == f"{typed or 'y'} x^{typed}"
    assert "<b>" not in html_of(player) and "<mspace" not in html_of(player)


def test_numbers_and_the_authors_own_latex_go_into_a_formula():
    def prepare(player):
        player["p"], player["half"] = -0.25, r"\frac{1}{2}"

    text = '{{ math("p = " ~ player.p ~ "+" ~ player.half | latex) }}'
    html = html_of(one(Do(prepare), Page("a", text), language="de"))
    assert "<mn>−0,25</mn>" in html and HALF in html


def test_check_warns_of_a_variable_that_is_meant_as_a_formula_and_of_nothing_else(tmp_path):
    source = r"""
    stars = r'{{ math("\frac{a^{2}}{b}*(c)*d <i>") }}'
    study = Study("T", Assign("f", ["x^2"]), Page("a", stars, "{{ math(player.f) }}"))
    """
    (warning,) = checks.warnings(load(write_study(tmp_path, source)))
    assert "| latex" in str(warning)


def test_a_built_study_has_formulas_and_so_has_its_python(tmp_path):
    def save(text):
        page = {"type": "Page", "name": "a", "content": [{"type": "Integer", "name": "n"}]}
        page["title"] = text
        (tmp_path / "study.json").write_text(
            json.dumps({"format": 1, "title": "T", "steps": [page]})
        )

    save(r'{{ math("\xi \frac{1}{2}", block=true) }}')
    built = Sandbox(tmp_path).join().view.title
    content = (tmp_path / "study.json").read_bytes()
    python = as_python(document.calls_of(document.read(content, "study.json"), "study.json"))
    assert (
        HALF in built and Sandbox(write_study(tmp_path / "py", python)).join().view.title == built
    )
    save(r'{{ math("\frac{1}") }}')
    with pytest.raises(StudyError, match=r'Page "a".*a part is missing'):
        load(tmp_path)


def test_a_studys_own_macro_may_be_called_math():
    text = '{% macro math(a, b) %}<i>{{ a }}</i>{% endmacro %}{{ math("x{", 2) }}'
    assert one(Page("a", text)).text == "x{"


@pytest.mark.slow
def test_the_converter_is_imported_only_for_a_formula():
    code = "import sys, proband.cli, proband.web.app; sys.exit('latex2mathml' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
