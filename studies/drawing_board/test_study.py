from pathlib import Path

from proband.testing import Sandbox


def test_a_stroke_on_the_board_is_shared_and_one_beside_it_is_refused():
    box = Sandbox(Path(__file__).parent)
    ann, bob = box.join(), box.join()
    ann.submit()
    bob.submit()
    ann.act("draw", points=[[1, 2], [3, 4]])
    ann.act("draw", points=[[1, 2], [3, 4000]])

    assert "does not fit" in str(ann.errors)
    assert [row["points"] for row in bob.player.group.records("strokes")] == [[[1, 2], [3, 4]]]
