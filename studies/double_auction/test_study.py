from pathlib import Path

from proband.testing import Sandbox


def market():
    box = Sandbox(Path(__file__).parent)
    people = [box.join() for _ in range(4)]
    for person in people:
        person.submit()
    return box, *people


def test_a_trade_pays_both_sides_and_an_offer_is_taken_once():
    box, buyer, late, seller, _ = market()
    price = seller.player["limit"]
    seller.act("post", price=price)
    (offer,) = buyer.view.actions["accept"].items
    buyer.act("accept", item=offer)
    late.act("accept", item=offer)

    assert late.errors and late.player.payoff == 0
    assert (buyer.player.payoff, seller.player.payoff) == (buyer.player["limit"] - price, 0)
    assert [(r["buyer"], r["seller"], r["price"]) for r in box.table("records:trades")] == [
        (1, 3, price)
    ]


def test_nobody_can_offer_a_loss_and_each_period_starts_empty():
    box, buyer, *_ = market()
    buyer.act("post", price=120)
    assert buyer.errors == {"post": "At this price you would make a loss."}
    buyer.act("post", price=1)
    box.advance(90 + 20)
    assert (buyer.player["period"], buyer.player.group["book"]) == (2, [])
