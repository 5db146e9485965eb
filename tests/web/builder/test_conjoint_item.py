"""The builder's step "Conjoint"."""

import json

import pytest

from proband import StudyError
from proband.study.built import document, unsafe_edits
from proband.study.built.preview import preview_plan
from proband.study.built.to_python import as_python
from proband.testing import Sandbox
from web.builder.test_builder import Screen, built  # noqa: F401

ITEM = {
    "type": "Conjoint",
    "name": "jobs",
    "attributes": ["Field: R&D; Sales & more", "Hours: 32; 40", "Starts at: 8:00; 9:30"],
    "tasks": 8,
    "question": "Which?",
    "answers": ["First", "Second", "Neither"],
    "weights": ["Starts at: 0; 0.5"],
    "forbid": ["Field: Sales & more & Hours: 32; 40"],
}


def saved(folder, **changes):
    folder.mkdir()
    study = {"format": 1, "title": "T", "steps": [ITEM | changes]}
    (folder / "study.json").write_text(json.dumps(study))
    return study


def test_a_new_conjoint_runs_and_previews_as_it_is(built):  # noqa: F811
    _, admin, file = built
    screen = Screen(admin)
    screen.send("choose:steps.1")
    assert "Not ready to run" not in screen.send("add:Conjoint")
    assert "Not ready to run" not in screen.send("duplicate")
    ann = Sandbox(file.parent).join()
    ann.submit()
    assert "Feature | Option 1 | Option 2" in ann.text and "Rent | €" in ann.text
    preview = preview_plan(json.loads(file.read_text("utf-8")), file.parent, "steps.1", 0, 0)
    assert "Rent | €" in Sandbox(preview).join().text


def test_its_lines_are_read_as_meant_and_its_python_does_the_same(tmp_path):
    study = saved(tmp_path / "built")
    (tmp_path / "python").mkdir()
    source = as_python(document.calls_of(study, "study.json"))
    (tmp_path / "python/study.py").write_text(source, "utf-8")
    tables = []
    for folder in ("built", "python"):
        box = Sandbox(tmp_path / folder)
        ann = box.join()
        for _ in range(8):
            ann.submit(jobs_choice=2)
        columns = "Field", "Hours", "Starts_at", "chosen"
        tables.append([tuple(map(row.get, columns)) for row in box.table("conjoint:jobs")])
    assert tables[0] == tables[1]
    assert set(tables[0]) == {("R&D", h, "9:30", chosen) for h in (32, 40) for chosen in (0, 1)}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"attributes": ["Field"]}, 'The line "Field" cannot be read'),
        ({"attributes": ["Field: a, b"]}, "semicolons between its levels"),
        ({"attributes": ["Field: a", "Field: b"]}, '"Field" comes twice'),
        ({"weights": ["Hours: 1,5; 1"]}, '"1,5" is not a weight'),
        ({"forbid": ["Hours: 32; 40"]}, "forbids every profile"),
        ({"forbid": ["Hours: 23"]}, 'no level of "Hours"'),
        ({"profiles": 4}, "fewer lines than the 4 profiles"),
        ({"choice": "mine"}, "Empty one of the two"),
        ({"question": ""}, "has no steps"),
    ],
)
def test_a_mistake_names_the_item_and_the_cure(tmp_path, changes, words):
    saved(tmp_path / "s", **changes)
    with pytest.raises(StudyError) as raised:
        Sandbox(tmp_path / "s")
    assert words in str(raised.value) and 'Conjoint "jobs"' in str(raised.value)


def test_another_number_of_paid_tasks_changes_the_terms(tmp_path):
    pay = [{"type": "Pay", "points": "1"}]
    old, new = (saved(tmp_path / str(n), tasks=n, steps=pay) for n in (2, 3))
    assert list(unsafe_edits.changed_terms(old, new)) == ["a Pay step has changed"]
