"""A little of everything that is stored."""

from dataclasses import dataclass
from decimal import Decimal

import proband as p


@dataclass
class Lot:
    number: int
    price: Decimal


def draw(player):
    player["lot"] = Lot(player.random.randint(1, 99), Decimal("1.50"))


def settle(group):
    group["pot"] = sum(player["give"] for player in group.players)
    for player in group.players:
        player.pay(10 - player["give"] + group["pot"] * 0.75)


study = p.Study(
    "Everything",
    p.Assign("frame", ["gain", "loss"]),
    p.Page(
        "about",
        p.Text("town"),
        p.Email("mail", personal=True),
        p.Upload("photo", required=False),
        p.Likert("agree", each=["fun", "fair"], points=5),
    ),
    p.Do(draw),
    p.Match(2, fill="model", timeout=20),
    p.Repeat(
        2,
        p.Page("give", p.Integer("give", min=0, max=10), timeout=30, on_timeout={"give": 0}),
        p.Wait(settle),
    ),
    p.Page("talk", p.Chat("chat"), humans_only=True),
    p.End(code="DONE"),
    agents={"model": p.LLM()},
    currency="EUR",
    point_value="0.10",
    signals=True,
)
