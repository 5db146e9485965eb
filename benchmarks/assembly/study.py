"""Defines a game for one large group: rounds with a wait, and then a live page with a chat."""

from proband import Action, Chat, Group, Integer, Match, Page, Player, Repeat, Study, Wait


def add_up(group: Group) -> None:
    group["pot"] = sum(player["give"] for player in group.players)


def bid(player: Player, price: int) -> None:
    player.group["best"] = price


study = Study(
    "Assembly",
    Match(lambda player: player.session.settings["size"]),
    Repeat(
        lambda player: player.session.settings["rounds"],
        Page("give", Integer("give", "How much do you give?", min=0, max=10)),
        Wait(add_up),
    ),
    Page(
        "market",
        "The best bid is {{ group.get('best', 0) }}.",
        Action("bid", bid, Integer("price", "Your bid")),
        Chat("talk", show_typing=False),
        per="group",
    ),
    settings={"size": 40, "rounds": 1},
)
