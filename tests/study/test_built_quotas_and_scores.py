"""The builder's quotas, scores and endings do what their Python does."""

import json

import pytest

from proband import StudyError
from proband.study.built import document
from proband.study.built.to_python import as_python
from proband.testing import Sandbox

ASK = {
    "type": "Page",
    "name": "ask",
    "content": [
        {"type": "Choice", "name": "region", "options": ["Far North", "South"], "required": False},
        {"type": "YesNo", "name": "works"},
        {"type": "Likert", "name": "mood", "each": [[1, "Calm"], [2, "Tense"]]},
    ],
}
SCORE = {"type": "Score", "name": "calm", "items": ["mood"], "reverse": ["mood__2"]}
PAY = {"type": "Pay", "points": "player.calm * 0.5"}


def saved(folder, **quota):
    steps = [ASK, {"type": "Quota", "name": "admitted", **quota}, SCORE, PAY]
    study = {"format": 1, "title": "T", "currency": "EUR", "show_up_fee": 2, "steps": steps}
    (folder / "study.json").write_text(json.dumps(study))
    return folder


def test_a_built_study_and_its_python_admit_score_and_pay_alike(tmp_path):
    limits = [["Far North; True", 1], ["", ""], ["None;False", 0]]
    full = [{"type": "End", "status": "full", "fee": False}]
    saved(tmp_path, by=["region", "works"], limits=limits, full=full)
    read = document.read((tmp_path / "study.json").read_bytes(), "study.json")
    (twin := tmp_path / "twin").mkdir()
    (twin / "study.py").write_text(as_python(document.calls_of(read, "study.json")))
    for box in (Sandbox(tmp_path), Sandbox(twin)):
        for region, works in [("Far North", True)] * 2 + [("South", True), (None, False)]:
            box.join().submit(region=region, works=works, mood={1: 4, 2: 1})
        assert [row["calm"] for row in box.table()] == [4.5, None, 4.5, None]
        assert [row["owed"] for row in box.table("payments")] == [4.25, 0, 4.25, 0]


def test_a_page_for_those_who_are_turned_away_does_not_lead_on_into_the_study(tmp_path):
    full = [{"type": "Page", "name": "sorry"}]
    ann = Sandbox(saved(tmp_path, by=["works"], limit=0, limits=[["", ""]], full=full)).join()
    ann.submit(works=True, mood={1: 1, 2: 1})
    assert ann.page == "sorry"
    ann.submit()
    assert ann.status == "full"


@pytest.mark.parametrize(
    ("quota", "words"),
    [
        ({}, "has no limit"),
        ({"limit": 5, "limits": [["South", 1]]}, "two kinds of limit"),
        ({"limits": [["South", ""]]}, "half empty"),
        ({"limits": [["South", 1], ["South", 2]]}, '"South" twice'),
        ({"limits": [["South", "many"]]}, "whole number"),
        ({"limits": [["Suoth", 1]]}, 'Did you mean "South"'),
        ({"by": ["region", "works"], "limits": [["South", 1]]}, "region; works"),
    ],
)
def test_a_mistake_in_a_quota_names_the_item(tmp_path, quota, words):
    with pytest.raises(StudyError) as refused:
        Sandbox(saved(tmp_path, **{"by": ["region"], **quota}))
    assert words in str(refused.value) and 'Quota "admitted"' in str(refused.value)
