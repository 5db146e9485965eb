from pathlib import Path

from proband.testing import Sandbox

FOLDER = Path(__file__).parent


def test_the_second_mover_sees_the_first_move_and_both_are_paid_by_the_table():
    box = Sandbox(FOLDER, settings={"partners": ["human"], "rounds": 2})
    first, second = box.join(), box.join()
    assert "2 rounds with another person" in first.text
    first.submit()
    second.submit()
    for lead, follow in ("AB", "BB"):
        first.submit(move=lead)
        assert f"Your partner has chosen {lead}" in second.text
        second.submit(move=follow)
    assert [row["payoff"] for row in box.table()] == [0 + 8, 28 + 8]
    (point,) = box.report()["Cooperation after a partner's defection"].points
    assert (point.series, point.value, point.n) == ("human-human", 0, 1)


def test_a_person_meets_a_model_that_moves_first():
    box = Sandbox(FOLDER)
    ann = box.join()
    assert "stands in for a language model" in ann.text
    ann.submit()
    for _ in range(10):
        ann.submit(move="A")
    assert ann.page == "summary"
    assert [(row["role"], row["participant__model"]) for row in box.table()] == [
        ("second", None),
        ("first", "stand-in"),
    ]
