"""The questionnaire for printing."""

import pytest

from proband.export.questionnaire.document import as_html
from proband.qualtrics import importer
from proband.study.loading.loader import bundled, load
from proband.study.text.templates import visible_text
from support import EXAMPLES, ROOT, run, write_study


def words(study, language=None):
    return " ".join(visible_text(as_html(load(study), language).partition("<body>")[2]).split())


@pytest.mark.parametrize(
    "folder",
    [*bundled().values(), *(one.parent for one in EXAMPLES.glob("*/study.*"))],
    ids=lambda one: one.name,
)
def test_it_has_every_page_and_question_of_any_study(folder):
    plan, text = load(folder), words(folder)
    for page in plan.pages.values():
        assert f"Page {page.name}" in text
        assert all(f"{field.name} · " in text for field in page.fields)
    assert "{{" not in text.partition("The functions that are named")[0] and " at 0x" not in text


def test_it_has_the_logic_arms_and_codes_of_an_imported_survey(tmp_path):
    importer.convert((ROOT / "docs/guide/commuting.qsf").read_bytes(), "a").write(tmp_path / "s")
    text = words(tmp_path / "s")
    for part in (
        'Only if consent is "I do not agree" End, with the status "screened_out"',
        "0 | I do not agree",
        'Only if ways includes "By car"',
        "Arms: gain, loss",
        "loss | you stop losing €40 a month",
        "With the new job ticket, [story].",
    ):
        assert part in text


def test_python_is_quoted_and_never_run_and_texts_stay_harmless(tmp_path):
    source = """
        def explode(player):
            raise SystemExit
        study = Study(
            "<T>",
            Page("p", '<script>a()</script><img src="static/dot.svg" onload="b()">',
                 '![x](https://x.example/{{ player.n }}.png)',
                 Integer("n", "<b onclick='c()'>N</b>", show_if=lambda p: p.get("m") == "<i>"),
                 Text("m", personal=True)),
            Do(explode),
        )
    """
    page = as_html(load(write_study(tmp_path / "s", source, static__dot_svg="<svg/>")))
    assert not any(
        part in page for part in ("<script", "onload", "onclick", "<T>", "<i>", 'src="http')
    )
    assert (
        'src="data:image/svg+xml' in page
        and "raise SystemExit" in page
        and "https://x.example/[n].png" in page
    )


def test_the_command_writes_it_in_a_language(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_study(
        tmp_path / "s",
        'study = Study("T", Page("p", "Hello"), language=["en", "de"])',
        locales__de_po='msgid "Hello"\nmsgstr "Hallo"\n',
    )
    run("questionnaire", "s", "--language", "de")
    assert "Hallo" in (tmp_path / "s-questionnaire-de.html").read_text()
    assert "no language" in run("questionnaire", "s", "--language", "fr", code=1).output
    assert "print it" in run("questionnaire", "s", "-o", "s/study.py", code=1).output
