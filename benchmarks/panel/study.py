"""Has everyone rest until a wave opens, at the time that the session's settings name."""

from datetime import UTC, datetime

from proband import Do, Page, Player, Study, Wave


def give_address(player: Player) -> None:
    player["email"] = f"person{player.number}@example.org"


study = Study(
    "Panel",
    Do(give_address),
    Wave(
        "next",
        Page("again"),
        at=lambda player: datetime.fromtimestamp(player.session.settings["opens"], UTC),
        window=lambda player: player.session.settings["window"],
        invitation="Dear participant {{ player.number }}, the next part is ready.",
    ),
    Wave("last", Page("more"), after=86_400),
    settings={"opens": 2_000_000_000, "window": 3600},
    contact="email",
)
