"""The builder's chat with a model, its interview, and the mediator of its group chat."""

import json

import pytest

from proband.study.built.preview import preview_plan
from proband.testing import Sandbox
from web.builder.test_builder import Screen, built  # noqa: F401
from web.builder.test_wave_items import twins

ARMS = {
    "type": "Treatments",
    "name": "arm",
    "table": [["arm", "tone"], ["a", "warm"], ["b", "warm"]],
}


@pytest.mark.parametrize("kind", ["ModelChat", "Interview"])
def test_a_new_item_runs_and_previews_as_it_is(built, kind):  # noqa: F811
    _, admin, file = built
    screen = Screen(admin)
    screen.send("choose:steps.1")
    assert "Not ready to run" not in screen.send(f"add:{kind}")
    assert "Not ready to run" not in screen.send("duplicate")
    study = json.loads(file.read_text("utf-8"))
    assert "Send" in Sandbox(preview_plan(study, file.parent, "steps.2", 0, 0)).join().text


def test_a_built_chat_and_interview_and_their_python_ask_the_model_alike(tmp_path):
    chat = {"type": "ModelChat", "name": "talk", "persona": "Be {{ player.tone }}.", "min_turns": 1}
    interview = {
        "type": "Interview",
        "name": "why",
        "topics": ["Tea"],
        "questions": 1,
        "opening": "So?",
    }
    prompts = []
    for folder in twins(tmp_path, ARMS, chat, interview):
        box = Sandbox(folder)
        ann = box.join()
        for name, count in (("talk", 1), ("why", 2)):
            for _ in range(count):
                assert ann.view.button is None
                ann.act(name, text="Hello")
            ann.submit()
        assert ann.status == "finished"
        prompts.append([row["prompt"] for row in box.table("transcripts")])
    assert prompts[0] == prompts[1] and prompts[0][0][0]["content"].startswith("Be warm.")


def test_a_groups_chat_gets_a_mediator_by_its_instructions(tmp_path):
    chat = {"type": "Chat", "name": "talk", "persona": "Mediate.", "shown_as": "Kim"}
    for folder in twins(tmp_path, chat):
        box = Sandbox(folder)
        ann, bob = box.join(), box.join()
        ann.act("talk", text="Hello")
        box.advance(1)
        assert "Kim: " in bob.text
    assert (
        Sandbox(preview_plan({"title": "T", "steps": [chat]}, tmp_path, "steps.0", 0, 0))
        .join()
        .page
        == "talk"
    )
