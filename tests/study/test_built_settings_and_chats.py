"""A built study's own options, its session settings, games that follow them, and chats."""

import json
import re

import pytest

from proband.core.errors import StudyError
from proband.study.built import document
from proband.study.built.to_python import as_python
from proband.study.loading import checks
from proband.study.loading.loader import load
from proband.testing import Sandbox, in_process

PEOPLE = [{"type": "Person"}] * 2
SETTINGS = [["rounds", 2, "How many"], ["size", 3, ""], ["factor", 1.5, ""]]
POT = {
    "type": "PublicGoods",
    "name": "pg",
    "rounds": "settings.rounds",
    "size": "settings.size",
    "multiplier": "settings.factor",
    "seats": PEOPLE,
}
CHAT = {"type": "Chat", "name": "talk", "text": "Agree.", "seconds": 60, "alone": "All gone."}
LAST = {"type": "Page", "name": "last"}


@pytest.fixture(params=["built", "downloaded as Python"])
def folder_of(request, tmp_path):
    def write(*steps, **options):
        study = {"format": 1, "title": "T", "steps": list(steps), **options}
        (tmp_path / "study.json").write_text(json.dumps(study))
        if request.param != "built":
            (tmp_path / "study.py").write_text(as_python(document.calls_of(study, "study.json")))
        return tmp_path

    return write


@pytest.mark.parametrize(
    ("settings", "rounds", "size", "earned"),
    [({}, 2, 3, 30), ({"rounds": 1, "size": 2, "factor": 2}, 1, 2, 20)],
)
def test_a_game_follows_the_settings_of_its_session(folder_of, settings, rounds, size, earned):
    box = Sandbox(folder_of(POT, settings=SETTINGS), settings=settings)
    people = [box.join() for _ in range(size)]
    assert f"the group has {size} people" in people[0].text
    for answers in [{}, *[{"pg_move": 10}, {}] * rounds]:
        for person in people:
            person.submit(**answers)
    assert [(one.status, one.player.payoff) for one in people] == [("finished", earned)] * size


def test_payoffs_may_follow_treatments(folder_of):
    arms = {
        "type": "Treatments",
        "name": "arm",
        "table": [["treatment", "prize"], ["a", 1], ["b", 7]],
    }
    payoffs = [["A", "A", "player.prize", "2 * player.prize"]]
    box = Sandbox(
        folder_of(arms, {"type": "TableGame", "name": "g", "payoffs": payoffs, "seats": PEOPLE})
    )
    people = [box.join() for _ in range(4)]
    for answers in ({}, {"g_move": "A"}):
        for person in people:
            person.submit(**answers)
    assert sorted(one.player.payoff for one in people) == [1, 2, 7, 14]


@pytest.mark.parametrize(
    ("rounds", "message"),
    [
        ("player.age", "same for all who play together"),
        ("settings.round", 'Did you mean "rounds"'),
        ("settings.factor", "comes to 1.5"),
    ],
)
def test_a_number_that_could_break_a_group_is_refused_on_loading(tmp_path, rounds, message):
    age = {"type": "Page", "name": "p", "content": [{"type": "Integer", "name": "age"}]}
    study = {
        "format": 1,
        "title": "T",
        "settings": SETTINGS,
        "steps": [age, POT | {"rounds": rounds}],
    }
    (tmp_path / "study.json").write_text(json.dumps(study))
    with pytest.raises(StudyError, match=re.escape(message)):
        load(tmp_path)


def test_people_chat_and_nobody_is_left_waiting(folder_of):
    box = Sandbox(folder_of(CHAT, LAST))
    ann, bob, cy, di = (box.join() for _ in range(4))
    ann.act("talk", text="<b>Hi</b>")
    assert "<b>Hi</b>" in bob.text and "Hi" not in cy.text
    ann.submit()
    assert "All gone." in bob.text
    di.close_tab()
    box.advance(seconds=61)
    assert [one.page for one in (ann, bob, cy)] == ["last"] * 3
    assert [row["text"] for row in box.table("records:talk")] == ["<b>Hi</b>"]


def test_a_game_can_have_a_chat_before_each_decision(folder_of):
    folder = folder_of(POT | {"chat": 30, "size": 2}, settings=SETTINGS)
    box = Sandbox(folder)
    ann, bob = box.join(), box.join()
    ann.submit()
    bob.submit()
    ann.act("pg_chat", text="All in?")
    assert "All in?" in bob.text
    box.advance(seconds=31)
    assert "pg_move" in ann.view.fields and "pg_move" in bob.view.fields
    assert not in_process.play(load(folder), 6, 1, {}).problems


def test_the_study_has_its_buttons_and_its_last_page(folder_of):
    options = {
        "back": True,
        "next_button": "On",
        "last_page": "Bye.",
        "code": "C1",
        "progress_bar": False,
    }
    box = Sandbox(folder_of({"type": "Page", "name": "first"}, LAST, **options))
    ann = box.join()
    assert ann.view.button == "On" and box._engine.show(ann._token).progress is None
    ann.submit()
    ann.back()
    assert ann.page == "first"
    ann.submit()
    ann.submit()
    assert "Bye." in ann.text and box.table("wide")[0]["participant__code"] == "C1"


def test_a_chat_does_not_silence_the_warnings_about_other_steps(folder_of):
    asked = {"type": "Page", "name": "p", "content": [{"type": "YesNo", "name": "agrees"}]}
    wrong = {"type": "If", "condition": 'player.agrees == "No"', "steps": [{"type": "End"}]}
    assert "never equal" in str([*map(str, checks.warnings(load(folder_of(asked, wrong, CHAT))))])
