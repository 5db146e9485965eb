"""Defines a long task whose code reads all earlier rounds, and carries a sum through them."""

from proband import Do, Integer, Page, Player, Repeat, Study


def begin(player: Player) -> None:
    player["wealth"] = 0


def remember(player: Player) -> None:
    player["wealth"] += max(player.history("guess"))


study = Study(
    "Remembering",
    Do(begin),
    Repeat(3_300, Page("ask", Integer("guess", "Your guess?")), Do(remember)),
)
