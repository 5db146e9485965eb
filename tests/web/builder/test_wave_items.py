"""The builder's steps "Wave" and "Ratings"."""

import json
from collections import Counter
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from proband import StudyError
from proband.study.built import document
from proband.study.built.preview import preview_plan
from proband.study.built.to_python import as_python
from proband.testing import Sandbox
from web.builder.test_builder import Screen, built  # noqa: F401

NOON = datetime(2030, 3, 1, 12, tzinfo=UTC)
ADDRESS = {"type": "Email", "name": "email", "personal": True}
FIRST = {"type": "Page", "name": "hello", "content": [ADDRESS]}
WAVE = {
    "type": "Wave",
    "name": "later",
    "after": "1,5 Days",
    "at": "20:00",
    "window": "4 hours",
    "remind": ["30 minutes"],
    "code": "W2",
    "fee": 0.1,
    "invitation": "Come back.",
    "steps": [{"type": "Page", "name": "again"}],
}
RATINGS = {
    "type": "Ratings",
    "name": "word",
    "rows": [["key", "text"], ["a", "Apple"], ["b", "Bread"], ["c", "Cheese"]],
    "rounds": 2,
    "times": 1,
    "steps": [{"type": "Page", "name": "rate", "content": [{"type": "YesNo", "name": "liked"}]}],
}


def twins(tmp_path, *steps, **options):
    """A built study, and the Python that it is downloaded as."""
    study = {"format": 1, "title": "T", "steps": list(steps), **options}
    (built := tmp_path / "built").mkdir()  # noqa: F811
    (built / "study.json").write_text(json.dumps(study))
    yield built
    (python := tmp_path / "python").mkdir()
    (python / "study.py").write_text(as_python(document.calls_of(study, "study.json")), "utf-8")
    yield python


@pytest.mark.parametrize("kind", ["Wave", "Ratings"])
def test_a_new_item_runs_and_previews_as_it_is(built, kind):  # noqa: F811
    _, admin, file = built
    screen = Screen(admin)
    screen.send("choose:steps.1")
    assert "Not ready to run" not in screen.send(f"add:{kind}")
    assert "Not ready to run" not in screen.send("duplicate")
    study = json.loads(file.read_text("utf-8"))
    assert Sandbox(preview_plan(study, file.parent, "steps.1.steps.0", 0, 0)).join().page


def test_a_page_of_a_later_wave_is_previewed_without_the_wait(tmp_path):
    study = {"format": 1, "title": "T", "steps": [FIRST, WAVE]}
    assert Sandbox(preview_plan(study, tmp_path, "steps.1.steps.0", 0, 0)).join().page == "again"


def test_a_built_wave_and_its_python_open_mail_and_pay_alike(tmp_path):
    for folder in twins(tmp_path, FIRST, WAVE, contact="email", currency="EUR"):
        box = Sandbox(folder, now=NOON)
        ann = box.join()
        ann.submit(email="ann@example.org")
        box.advance(timedelta(days=2, hours=7, minutes=59))
        assert ann.mails == []
        box.advance(timedelta(minutes=32))
        assert len(ann.mails) == 2 and "Come back." in ann.mails[0]
        ann.submit()
        assert "W2" in ann.text and box.table("payments")[0]["owed"] == Decimal("0.10")


def test_built_ratings_and_their_python_share_the_items_out_alike(tmp_path):
    for folder in twins(tmp_path, RATINGS):
        box = Sandbox(folder)
        for _ in range(3):
            person = box.join()
            while person.page == "rate":
                person.submit(liked=True)
        assert [row["status"] for row in box.table()] == ["finished", "finished", "full"]
        rated = Counter(row["word__key"] for row in box.table("long") if row["liked"])
        assert rated == {"a": 1, "b": 1, "c": 1}


@pytest.mark.parametrize(
    ("item", "words"),
    [
        (WAVE | {"after": "7"}, '"7" is not a length of time'),
        (WAVE | {"at": "8pm"}, "Write it like 20:00"),
        (WAVE | {"at": "2030-02-30 09:00"}, "Write it like 20:00"),
        (WAVE | {"remind": ["5 hours"]}, "remind"),
        (RATINGS | {"rounds": 4}, "Give a number from 1 to 3"),
    ],
)
def test_a_mistake_names_the_item_and_the_cure(tmp_path, item, words):
    with pytest.raises(StudyError) as raised:
        Sandbox(next(twins(tmp_path, FIRST, item, contact="email", currency="EUR")))
    assert words in str(raised.value) and f'"{item["name"]}"' in str(raised.value)
