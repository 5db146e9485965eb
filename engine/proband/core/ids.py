"""Builds and takes apart the strings that name units, pools and parts of an answer.

These strings are stored in the log, so their form cannot change. Only this module knows it.
"""

from typing import Literal, NamedTuple

UnitKind = Literal["player", "group", "session"]

SESSION = "s"
"""The session's key. A player's key looks like "p12", and a group's like "g3"."""

COLLECTIONS = "c"
"""Stands for all of a session's collections. It owns the pool of those who wait for an item."""

_KINDS: dict[str, UnitKind] = {"p": "player", "g": "group", SESSION: "session"}


def player_key(number: int) -> str:
    return f"p{number}"


def group_key(number: int) -> str:
    return f"g{number}"


def kind_of(unit: str) -> UnitKind:
    return _KINDS[unit[0]]


def is_player(unit: str) -> bool:
    return unit[0] == "p"


def is_group(unit: str) -> bool:
    return unit[0] == "g"


def number_of(unit: str) -> int:
    """Return the number in a player's or a group's key: 12 for "p12"."""
    return int(unit[1:])


def player_number(unit: str) -> int | None:
    """Return the player's number, or None if the key is not a player's."""
    return number_of(unit) if is_player(unit) else None


def group_number(unit: str) -> int | None:
    """Return the group's number, or None if the key is not a group's."""
    return number_of(unit) if is_group(unit) else None


class Pool(NamedTuple):
    """Names the players who wait together, or who are balanced together by an `Assign`.

    "g3" is all of group 3. "s|4f2a" is those of the session who have the same values for the
    step's `within=`; "4f2a" is a hash of those values.
    """

    owner: str
    """A unit's key, or for an `Assign`, the step's id."""
    stratum: str = ""

    @classmethod
    def parse(cls, text: str) -> "Pool":
        owner, _, stratum = text.partition("|")
        return cls(owner, stratum)

    def __str__(self) -> str:
        return f"{self.owner}|{self.stratum}" if self.stratum else self.owner


def field_of(name: str) -> str:
    """Return the field, page or loop that a name belongs to: "agree" for "agree__fair"."""
    return name.partition("__")[0]


def part_of(name: str) -> str:
    """Return what follows the field's name: "fair" for "agree__fair", and "" for "agree"."""
    return name.partition("__")[2]


def is_part(name: str) -> bool:
    """Return True for a name that Proband has joined together, such as "intro__seconds"."""
    return "__" in name
