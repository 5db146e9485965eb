"""The builder's random order of questions, and a page's minimum time."""

import json

import pytest

from proband.study.loading.loader import load
from proband.testing import Sandbox
from support import write_study
from web.builder.test_builder import Screen, built  # noqa: F401

GROUP = "steps.0.content.1"


@pytest.fixture
def editor(built):  # noqa: F811
    """A page with a text, and a random order of the questions a and b."""
    screen = Screen(built[1])
    screen.file = built[2]
    add(screen, GROUP, "RandomOrder")
    for index, name in enumerate("ab"):
        add(screen, f"{GROUP}.content.{index}", "Integer")
        screen.send(name=name, label=f"Question {name}")
    return screen


def add(screen, path, kind):
    screen.send(f"choose:{path}")
    return screen.send(f"add:{kind}")


def outline(screen):
    def names(entry):
        if entry["type"] in ("Page", "RandomOrder", "Together"):
            return [names(inner) for inner in entry.get("content", ())]
        return entry.get("name", "text")

    return [names(page) for page in json.loads(screen.file.read_text())["steps"]]


def test_a_question_moves_into_and_out_of_a_random_order(editor):
    add(editor, "steps.1", "Page")
    editor.send(f"show:{GROUP}.content.1")
    for command, expected in [
        ("out", [["text", ["a"], "b"], []]),
        ("out", [["text", ["a"], "b"], []]),
        ("in", [["text", ["a", "b"]], []]),
        ("down", [["text", ["a"], "b"], []]),
        ("down", [["text", ["a"]], ["b"]]),
        ("up", [["text", ["a"], "b"], []]),
        ("in", [["text", ["a", "b"]], []]),
        ("up", [["text", ["b", "a"]], []]),
        ("up", [["text", "b", ["a"]], []]),
        ("delete", [["text", ["a"]], []]),
        ("down", [["text"], [["a"]]]),
        ("duplicate", [["text"], [["a"], ["a_2"]]]),
        ("in", [["text"], [["a", ["a_2"]]]]),
    ]:
        editor.send(command)
        assert outline(editor) == expected, command
    assert {"questions__order", "questions_2__order"} <= load(editor.file.parent).declared.keys()


def test_the_outline_and_the_preview_show_what_is_inside(editor):
    html = editor.send("show:steps.0")
    assert f'value="show:{GROUP}.content.1"' in html
    assert 'name="type"' not in editor.send(f"show:{GROUP}")
    editor.send(pick="1")
    preview = editor.admin.get(f"builder/s/view/page?at={GROUP}")
    assert ("Question a" in preview) != ("Question b" in preview)
    for place, name in enumerate("ab"):
        chosen = editor.admin.get(f"builder/s/view/page?at={GROUP}.content.{place}")
        assert f"Question {name}" in chosen
    add(editor, "steps.0.content.2", "RandomOrder")
    assert "Question" in editor.admin.get("builder/s/view/page?at=steps.0")


def test_the_python_download_does_the_same(editor, tmp_path):
    add(editor, f"{GROUP}.content.2", "Together")
    add(editor, f"{GROUP}.content.2.content.0", "Prose")
    add(editor, f"{GROUP}.content.2.content.1", "YesNo")
    editor.send("show:steps.0")
    editor.send(min_seconds="8")
    source = editor.admin.get("builder/s/study.py")
    assert "min_seconds=8" in source and 'name="questions"' in source
    seen = []
    for folder in (editor.file.parent, write_study(tmp_path / "python", source)):
        box = Sandbox(folder)
        people = [box.join() for _ in range(5)]
        people[0].submit()
        seen.append([person.text for person in people])
    assert seen[0] == seen[1] and len(set(seen[0])) > 2 and "in 8 seconds" in seen[0][0]


def test_a_single_group_that_is_kept_together_is_not_shuffled(editor):
    editor.send(f"show:{GROUP}")
    editor.send("delete")
    add(editor, GROUP, "RandomOrder")
    add(editor, f"{GROUP}.content.0", "Together")
    for index in range(3):
        add(editor, f"{GROUP}.content.0.content.{index}", "Integer")
    box = Sandbox(editor.file.parent)
    assert len({tuple(box.join().view.fields) for _ in range(5)}) == 1
