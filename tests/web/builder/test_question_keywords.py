"""The builder offers the fields' keywords, and a built study does with them what Python does."""

from proband.study.built import document
from proband.study.built.to_python import as_python
from proband.testing import Sandbox
from study.test_built import item, page, played, saved
from web.builder.test_builder import built  # noqa: F401
from web.builder.test_everyday_edits import add, site  # noqa: F401

OPTIONS = [[1, "Cat"], [2, "Dog"], [9, "None"]]


def test_the_form_sets_and_clears_choices_that_are_not_only_yes_or_no(site):  # noqa: F811
    add(site.screen, "steps.0.content.1", "Choices")
    typed = {"options": "1 = Cat\n2 = Dog\n9 = None", "exclusive": "9", "opt_out": "Don't know"}
    site.screen.send(required="ask", shuffle="reverse", default="[1]", **typed)
    question = site.saved()["steps"][0]["content"][1]
    assert (question["required"], question["shuffle"]) == ("ask", "reverse")
    assert '<option value="ask" selected>' in site.screen.send("show:steps.0.content.1")
    ann = Sandbox(site.file.parent).join()
    ann.submit()
    assert (ann.player["answer"], ann.player["answer__untouched"]) == ([1], True)
    site.screen.send(required="on", shuffle="on")
    question = site.saved()["steps"][0]["content"][1]
    assert "required" not in question and question["shuffle"] is True
    site.screen.send(exclusive="None")
    assert "is stored: 9" in site.logged_in.get("builder/s")


def test_the_preview_shows_an_example_of_the_earlier_answer(site):  # noqa: F811
    add(site.screen, "steps.0.content.1", "Integer")
    add(site.screen, "steps.1", "Page")
    add(site.screen, "steps.1.content.0", "Integer")
    site.screen.send(revises="answer")
    assert "Your earlier answer: 1" in site.logged_in.get("builder/s/view/page?at=steps.1")


def test_a_built_study_with_every_keyword_equals_its_python(tmp_path, monkeypatch):
    pairs = [["warm", "Cold", "Warm"], ["fair", "Unfair", "Fair"]]
    first = page(
        "first",
        item("Choices", name="c", options=OPTIONS, shuffle=True, pinned=[1], exclusive=[9]),
        item("Choice", name="o", options=OPTIONS, text_for=[2], widget="cards", required="ask"),
        item(
            "Opposites", name="d", ends=pairs, min=-3, max=3, shuffle="reverse", shuffle_rows=True
        ),
        item("Slider", name="s", labels=[[0, "No"], [50, "Hm"]], show_value=False, default=2),
        item("Integer", name="n", placeholder="12", opt_out=[[-9, "Unsure"]]),
    )
    folder = saved(tmp_path / "a/s", first, page("second", item("Integer", name="m", revises="n")))
    study = document.read((folder / "study.json").read_bytes(), "study.json")
    (python := tmp_path / "b/s").mkdir(parents=True)
    (python / "study.py").write_text(as_python(document.calls_of(study, "study.json")), "utf-8")
    tables = played(folder, monkeypatch)
    assert {"d__warm", "d__reversed", "o__2__text", "s__untouched", "n__opt_out"} < {*tables[0][0]}
    assert played(python, monkeypatch) == tables
