from pathlib import Path

from proband.testing import Sandbox


def contribute(punishment):
    box = Sandbox(Path(__file__).parent, settings={"punishment": punishment})
    people = [box.join() for _ in range(4)]
    for person in people:
        person.submit()
    for person, amount in zip(people, [0, 10, 20, 20], strict=True):
        person.submit(contribution=amount)
    return people


def test_the_pot_is_multiplied_and_shared():
    assert [person.player.payoff for person in contribute(False)] == [40, 30, 20, 20]


def test_a_deduction_point_costs_one_and_takes_three():
    people = contribute(True)
    for person in people:
        person.submit(points={o.number: 2 * (o.number == 1) for o in person.player.others})
    assert [person.player.payoff for person in people] == [22, 28, 18, 18]
