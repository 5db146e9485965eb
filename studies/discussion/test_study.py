from pathlib import Path

from proband.testing import Sandbox


def test_only_one_arm_has_a_mediator_and_the_spread_is_measured():
    box = Sandbox(Path(__file__).parent)
    people = [box.join() for _ in range(6)]
    for person in people:
        person.submit(before=4)
    for person in people:
        person.act("talk", text="I am not sure.")
    box.advance(300)
    for opinion, person in enumerate(people, 1):
        person.submit(after=opinion)
    arms = {row["group"]: row["arm"] for row in box.table()}
    assert {arms[row["group"]] for row in box.table("records:talk") if row["agent"]} == {"mediator"}
    assert [point.value for point in box.report()["Spread of opinions afterwards"].points] == [2, 2]
