from datetime import timedelta
from pathlib import Path

from proband.testing import Sandbox

FOLDER = Path(__file__).parent


def test_the_sender_is_paid_days_later():
    box = Sandbox(FOLDER)
    ann = box.join()
    ann.submit()
    ann.submit(sent=4)
    assert (ann.status, ann.player.payoff) == ("finished", 6)
    box.advance(timedelta(days=3))
    bob = box.join()
    bob.submit()
    bob.submit(back=5)
    assert (ann.player.payoff, bob.player.payoff) == (11, 7)


def test_a_transfer_is_answered_once_even_if_a_receiver_comes_back_late():
    box = Sandbox(FOLDER)
    ann, bob, cy = box.join(), box.join(), box.join()
    ann.submit()
    ann.submit(sent=10)
    bob.submit()
    box.advance(timedelta(hours=1))
    cy.submit()
    cy.submit(back=12)
    bob.submit(back=30)
    assert ann.player.payoff == 12
    assert [row["got__counted"] for row in box.table()] == [None, False, True]
