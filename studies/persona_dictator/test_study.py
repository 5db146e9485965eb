from pathlib import Path

from proband.testing import Sandbox


def test_what_is_stored_is_the_amount_given_whatever_its_label():
    box = Sandbox(Path(__file__).parent)
    for given in (0, 1, 4, 3):
        person = box.join()
        assert f"{person.player['names'][given]} | {4 - given} | {given}" in person.text
        person.submit(given=given)
    assert [row["payoff"] for row in box.table()] == [4, 3, 0, 1]
    assert box.report()["Share given"].points[0].value == 0.5
