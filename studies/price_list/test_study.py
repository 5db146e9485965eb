from pathlib import Path

from proband.testing import Sandbox

FOLDER = Path(__file__).parent


def at_the_list(box):
    person = box.join()
    person.submit(quiz="one")
    return person


def test_switching_back_is_refused():
    ann = at_the_list(Sandbox(FOLDER))
    ann.submit(choice={row: "sure" if row == 3 else "lottery" for row in range(1, 10)})
    assert "every higher one" in ann.errors["choice"]


def test_exactly_one_row_is_paid():
    box = Sandbox(FOLDER)
    for _ in range(40):
        at_the_list(box).submit(choice={r: "sure" if r >= 5 else "lottery" for r in range(1, 10)})
    rows = box.table("wide")
    for row in rows:
        assert row["switch_point"] == 5
        assert row["payoff"] == (row["paid_row"] if row["paid_row"] >= 5 else 10 * row["won"])
        assert row["participant__payment"] == row["payoff"] + 2
    assert {row["won"] for row in rows} == {True, False, None}
