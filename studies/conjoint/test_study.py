from pathlib import Path

from proband.testing import Sandbox

FOLDER = Path(__file__).parent


def take_shorter_hours(person):
    person.submit()
    for _ in range(6):
        first, second = (offer["Hours a week"] for offer in person.player["offers"])
        person.submit(pick=1 if first <= second else 2, rating={1: 4, 2: 2})
    person.submit(age=30, work="full")


def test_the_export_shows_what_people_prefer():
    box = Sandbox(FOLDER)
    for _ in range(3):
        take_shorter_hours(box.join())
    rows = box.table("conjoint:offers")
    assert len(rows) == 3 * 6 * 2
    chosen = [row["Hours_a_week"] for row in rows if row["chosen"]]
    passed_over = [row["Hours_a_week"] for row in rows if not row["chosen"]]
    assert all(hours <= other for hours, other in zip(chosen, passed_over, strict=True))
    assert {(row["profile"], row["rating"], row["age"]) for row in rows} == {(1, 4, 30), (2, 2, 30)}
    assert ("A city council", "20% above average") not in {(r["Employer"], r["Pay"]) for r in rows}


def test_going_back_shows_the_same_offers():
    ann = Sandbox(FOLDER).join()
    ann.submit()
    first = ann.text
    ann.submit(pick=1, rating={1: 4, 2: 2})
    assert ann.text != first
    ann.back()
    assert ann.text == first
