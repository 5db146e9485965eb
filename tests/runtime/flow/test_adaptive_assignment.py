"""`Assign` can draw independently with known chances, and can avoid repeating an arm."""

from collections import Counter

import pytest

from proband import Assign, Do, Match, Page, Repeat, StudyError
from support import assert_rebuilds, box_of


def verify(box):
    assert_rebuilds(box._engine.db, box._session, box._plan)


def test_each_draw_is_independent_and_its_chance_is_exported():
    box = box_of(Assign("arm", ["a", "b", "c"], probabilities=lambda p: [3, 1, 0]), Page("p"))
    for _ in range(200):
        box.join()
    rows = box.table()
    assert {(row["arm"], row["arm__probability"]) for row in rows} == {("a", 0.75), ("b", 0.25)}
    assert 130 < sum(row["arm"] == "a" for row in rows) < 170
    blocks = {tuple(sorted(row["arm"] for row in rows[n : n + 4])) for n in range(0, 200, 4)}
    assert len(blocks) > 1
    verify(box)


def test_the_chance_is_the_real_one_when_an_arm_is_full():
    box = box_of(Assign("arm", ["a", "b"], probabilities={"a": 0.9, "b": 0.1}, quota=1), Page("p"))
    people = [box.join() for _ in range(3)]
    assert (box.table()[1]["arm__probability"], people[2].status) == (1, "full")


def test_after_back_the_arm_and_its_chance_stand():
    def shift(p):
        p.session["n"] = p.session.get("n", 0) + 1

    assign = Assign("arm", ["a", "b"], probabilities=lambda p: [p.session["n"], 1])
    box = box_of(Do(shift), Page("first"), assign, Page("second", back=True))
    ann = box.join()
    ann.submit()
    arm = ann.player["arm"]
    box.join()
    ann.back(), ann.submit()
    assert (ann.player["arm"], ann.player["arm__probability"]) == (arm, 0.5)
    verify(box)


def test_a_group_shares_its_arm_and_its_chance():
    box = box_of(Match(2), Assign("arm", ["a", "b"], probabilities=[1, 3], per="group"), Page("p"))
    box.join(), box.join()
    assert len({(row["arm"], row["arm__probability"]) for row in box.table()}) == 1


@pytest.mark.parametrize("options", [{}, {"probabilities": [5, 1, 1]}])
def test_nobody_gets_an_arm_twice_before_they_have_had_them_all(options):
    box = box_of(Repeat(6, Assign("arm", [*"abc"], repeats=False, **options), Page("p", back=True)))
    for _ in range(12):
        person = box.join()
        person.submit(), person.submit(), person.back(), person.back()
        for _ in range(6):
            person.submit()
    rows = box.table()
    for rounds in ((1, 2, 3), (4, 5, 6)):
        assert all(sorted(row[f"arm__{n}"] for n in rounds) == [*"abc"] for row in rows)
    if options:
        assert {row["arm__probability__3"] for row in rows} == {1}
    else:
        assert set(Counter(row["arm__1"] for row in rows).values()) == {4}
    verify(box)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"probabilities": [1, 1], "weights": [1, 1]}, "both weights= and probabilities="),
        ({"probabilities": [1]}, "2 arms but 1 probabilities"),
        ({"probabilities": [0, 0]}, "all zero"),
        ({"repeats": False}, "in no loop"),
        ({"repeats": False, "per": "group"}, 'needs per="player"'),
    ],
)
def test_a_mistake_is_refused(options, message):
    with pytest.raises(StudyError, match=message):
        box_of(Assign("arm", ["a", "b"], **options), Page("p"))
