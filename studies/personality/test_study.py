from pathlib import Path

from proband.testing import Sandbox

FOLDER = Path(__file__).parent
ANSWERS = {
    "company": {"queue": 5, "weekend": 1, "table": 4, "calls": 2},
    "routine": {"bag": 1, "keys": 5, "bills": 4},
    "novelty": {"menu": 3, "route": 3},
}


def screened(box, age, gender):
    person = box.join()
    person.submit(consent=True)
    person.submit(age=age, gender=gender)
    return person


def test_scores_reverse_items_and_need_three_answers():
    box = Sandbox(FOLDER)
    ann = screened(box, 30, "woman")
    while ann.status == "active":
        grid = ann.page.removeprefix("about_")
        ann.submit(**{grid: ANSWERS[grid]})
    (row,) = box.table()
    assert (row["sociable"], row["orderly"], row["curious"]) == (4.5, 2, None)
    assert "4.5" in ann.text and "too few answers" in ann.text and "€1.00" in ann.text


def test_a_full_cell_turns_away_only_its_own_kind_and_pays_no_fee():
    box = Sandbox(FOLDER, settings={"places": 1})
    kinds = [(18, "woman"), (34, "woman"), (35, "woman"), (34, "man"), (34, None), (34, None)]
    people = [screened(box, *kind) for kind in kinds]
    assert [person.status for person in people] == ["active", "full", *["active"] * 4]
    assert people[1].player.payment == 0


def test_a_minor_takes_no_place():
    box = Sandbox(FOLDER, settings={"places": 1})
    assert screened(box, 17, "man").status == "screened_out"
    assert screened(box, 18, "man").status == "active"
