from pathlib import Path

from proband.testing import Sandbox

FOLDER = Path(__file__).parent


def retell(box, text):
    person = box.join()
    person.submit()
    if person.status == "active":
        person.submit()
        person.submit(retold=text)
    return person


def test_each_story_is_passed_on_until_its_chain_is_complete():
    box = Sandbox(FOLDER, settings={"generations": 2})
    people = [retell(box, f"This is the retelling number {n}.") for n in range(7)]
    assert [person.status for person in people] == ["finished"] * 6 + ["full"]
    rows = box.table()
    assert [row["story__generation"] for row in rows[:6]] == [0, 0, 0, 1, 1, 1]
    assert rows[3]["story"] == rows[rows[3]["story__author"] - 1]["retold"]


def test_models_take_turns_with_people():
    box = Sandbox(FOLDER, settings={"models": True})
    for n in range(6):
        retell(box, f"This is the retelling number {n}.")
    rows = box.table()
    by_agent = {row["participant"]: row["agent"] for row in rows}
    passed = {
        (by_agent[row["story__author"]], row["agent"]) for row in rows if row["story__author"]
    }
    assert {(None, "teller"), ("teller", None)} <= passed
