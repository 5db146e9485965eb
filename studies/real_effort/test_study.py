from decimal import Decimal
from pathlib import Path

from proband.testing import Sandbox


def test_correct_counts_are_paid_until_the_clock_runs_out():
    box = Sandbox(Path(__file__).parent)
    ann = box.join()
    ann.submit()
    for error in (0, 1, 0):
        assert ann.text.count("0") == ann.player["zeros"]
        ann.submit(count=ann.player["zeros"] + error)
        box.advance(19)
    ann.fill(count=ann.player["zeros"])
    box.advance(3)
    assert (ann.status, ann.player.payment) == ("finished", Decimal("1.20"))
