from pathlib import Path

from proband.testing import Sandbox


def pair(strategy_method):
    box = Sandbox(Path(__file__).parent, settings={"strategy_method": strategy_method})
    sender, receiver = box.join(), box.join()
    sender.submit()
    receiver.submit()
    return sender, receiver


def test_the_receiver_waits_and_returns_part_of_the_tripled_amount():
    sender, receiver = pair(False)
    assert "The sender is choosing" in receiver.text
    sender.submit(sent=4)
    receiver.submit(back=13)
    assert "back" in receiver.errors
    receiver.submit(back=7)
    assert (sender.player.payoff, receiver.player.payoff) == (13, 15)


def test_by_the_strategy_method_the_matching_row_counts():
    sender, receiver = pair(True)
    receiver.submit(plan={2: 1, 4: 2, 6: 9, 8: 4, 10: 5})
    sender.submit(sent=6)
    assert (sender.player.payoff, receiver.player.payoff) == (13, 19)
