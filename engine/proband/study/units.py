"""Defines `Player`, `Group` and `Session`, the objects that a study's functions receive.

They hold no data themselves. Each passes reads and writes on to a `DataSource`, which the runtime
implements. An author's variables are items, as in `player["age"]`, and what Proband knows is in
attributes, as in `player.payoff`.
"""

import datetime as dt
from collections.abc import Mapping
from decimal import Decimal
from random import Random
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

from proband.core.errors import MissingValue, UsageError, did_you_mean
from proband.core.ids import SESSION, group_key, number_of, player_key


class GroupSeat(NamedTuple):
    """Says where a player sits: the group's number, the seat's number (from 1) and the role."""

    group: int
    member: int
    role: str | None


class PlayerProfile(Protocol):
    """Gives the facts that Proband itself keeps about a player. `Player` explains each."""

    @property
    def label(self) -> str | None: ...
    @property
    def kind(self) -> str: ...
    @property
    def agent(self) -> str | None: ...
    @property
    def params(self) -> Mapping[str, str]: ...
    @property
    def language(self) -> str: ...
    @property
    def timed_out(self) -> bool: ...


class VariableSource(Protocol):
    """Reads and writes the variables and records of any unit, which is named by its key."""

    def read(self, unit: str, name: str) -> Any: ...
    def get(self, unit: str, name: str, default: Any) -> Any: ...
    def write(self, unit: str, name: str, value: Any) -> None: ...
    def previous(self, unit: str, name: str, default: Any) -> Any: ...
    def history(self, unit: str, name: str, counters: Mapping[str, Any]) -> list[Any]: ...
    def record(self, unit: str, name: str, row: Mapping[str, Any]) -> None: ...
    def records(self, unit: str, name: str, counters: Mapping[str, Any]) -> list[Any]: ...


class PlayerSource(Protocol):
    """Says what the engine knows about players and groups, which are named by their numbers."""

    def profile(self, number: int) -> PlayerProfile: ...
    def seat(self, number: int) -> GroupSeat | None: ...
    def members(self, group: int) -> list[int]: ...
    def payoff(self, number: int) -> Decimal: ...
    def numbers(self) -> list[int]: ...
    def pay(self, number: int, points: object, reason: str) -> None: ...
    def payment(self, number: int) -> Decimal: ...
    def set_language(self, number: int, code: str) -> None: ...


class DataSource(Protocol):
    """Gives study code its data, as they look from one position. The runtime implements it."""

    @property
    def variables(self) -> VariableSource: ...
    @property
    def players(self) -> PlayerSource: ...
    @property
    def settings(self) -> Mapping[str, Any]: ...
    @property
    def now(self) -> float: ...
    def random(self, unit: str) -> Random: ...
    def table(self, shape: str) -> list[dict[str, Any]]: ...
    def label_of(self, name: str, value: Any) -> str: ...
    def author_of(self, number: int, name: str) -> int | None: ...
    def pay_author(self, number: int, name: str, points: object, reason: str) -> None: ...


class Settings(dict[str, Any]):
    """Holds a session's settings, and refuses assignments to them.

    Reading a setting that does not exist raises an error that suggests similar names.
    """

    def __missing__(self, name: str) -> Any:
        hint = did_you_mean(str(name), self, "Give it a default in Study(settings=...).")
        raise MissingValue(f'reads the setting "{name}", which does not exist.{hint}')

    def __setitem__(self, name: str, value: Any) -> None:
        raise UsageError(
            f'changes the setting "{name}".\nUse a variable instead: session["{name}"].'
        )


_NOTHING = object()


class Unit:
    """This is the base class of `Player`, `Group` and `Session`, which each have variables."""

    __slots__ = ("_data", "_key")
    _key: str
    _data: DataSource
    __iter__: ClassVar[None] = None

    def __init__(self, data: DataSource, key: str) -> None:
        object.__setattr__(self, "_data", data)
        object.__setattr__(self, "_key", key)

    def __getitem__(self, name: str) -> Any:
        return self._data.variables.read(self._key, name)

    def __setitem__(self, name: str, value: Any) -> None:
        self._data.variables.write(self._key, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        if getattr(getattr(type(self), name, None), "fset", None) is None:
            unit = type(self).__name__.lower()
            if name == "payoff":
                raise UsageError(f"sets {unit}.payoff.\nAdd to it with player.pay(points).")
            raise UsageError(
                f'sets {unit}.{name}.\nA variable is set as an item: {unit}["{name}"] = ...'
            )
        object.__setattr__(self, name, value)

    if not TYPE_CHECKING:  # So that type checkers still catch a misspelt attribute.

        def __getattr__(self, name):
            unit = type(self).__name__.lower()
            if unit == "player" and name in ("players", "by_role"):
                raise AttributeError(
                    f"There is no player.{name}.\nIf this function is for a group, give its step "
                    f'per="group", or use a Wait. From a player, write player.group.{name}.'
                )
            if unit != "player" and name in vars(Player) and not name.startswith("_"):
                raise AttributeError(
                    f"There is no {unit}.{name}: this function gets a {unit}, not a player.\n"
                    f"Go through its players: for player in {unit}.players."
                )
            raise AttributeError(
                f'There is no {unit}.{name}. A variable is read as {unit}["{name}"].'
            )

    def __contains__(self, name: str) -> bool:
        return self.get(name, _NOTHING) is not _NOTHING

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Unit) and other._key == self._key

    def __hash__(self) -> int:
        return hash(self._key)

    def get(self, name: str, default: Any = None) -> Any:
        """Return a variable's value, or `default` if it has none.

        Use it for a question that some participants were not asked: `player.get("count", 0)`.
        """
        return self._data.variables.get(self._key, name, default)

    def previous(self, name: str, default: Any = None) -> Any:
        """Return a variable's value from the round before, or `default` if there is none.

        Inside nested loops, it looks back one round of the innermost loop.
        """
        return self._data.variables.previous(self._key, name, default)

    def history(self, name: str, /, **counters: Any) -> list[Any]:
        """Return a list with a variable's value in each round so far.

        The list has None for a round without a value, and includes the current round only once that
        has a value. To narrow it, name a loop: `player.history("move", game=2)`.
        """
        return self._data.variables.history(self._key, name, counters)

    def record(self, name: str, /, **row: Any) -> None:
        """Add a row to a table of your own. Each keyword becomes a column.

        Use it for things that can happen any number of times: `group.record("trades", price=12)`.
        """
        self._data.variables.record(self._key, name, row)

    def records(self, name: str, /, **counters: Any) -> list[dict[str, Any]]:
        """Return the rows that `record` has added for this player, group or session, as dicts.

        To narrow the list, name a loop: `group.records("trades", round=2)`.
        """
        return self._data.variables.records(self._key, name, counters)

    @property
    def random(self) -> Random:
        """A source of random numbers, as in `player.random.randint(1, 6)`.

        The numbers depend only on the session's seed, on who draws, and on the step and round. So
        reloading a page never gives a new draw, and all functions at one step start from the same
        numbers.
        """
        return self._data.random(self._key)


class Session(Unit):
    """Stands for one run of the study, with all its participants.

    A function reaches it as `player.session` or `group.session`. Everyone shares its variables:

        def donate(player):
            player.session["donated"] = player.session.get("donated", 0) + player["gift"]
    """

    __slots__ = ()

    def __init__(self, data: DataSource) -> None:
        super().__init__(data, SESSION)

    def __repr__(self) -> str:
        return "<Session>"

    @property
    def players(self) -> list["Player"]:
        """Everyone who is taking part or has finished. Those who left early are not included."""
        return [Player(self._data, number) for number in self._data.players.numbers()]

    @property
    def settings(self) -> Mapping[str, Any]:
        """The session's settings, as in `session.settings["rounds"]`. You cannot change them."""
        return self._data.settings

    @property
    def now(self) -> dt.datetime:
        """The current time, as a `datetime` in UTC."""
        return dt.datetime.fromtimestamp(self._data.now, dt.UTC)

    def table(self, shape: str = "wide") -> list[dict[str, Any]]:
        """Return an export, such as "wide" or "long", as a list of dicts.

        Only the function that you give as `Study(report=...)` may call this.
        """
        return self._data.table(shape)


class Player(Unit):
    """Stands for one participant or agent in your study's functions.

    Answers and your own variables take square brackets. What Proband itself knows takes a dot:

        def score(player):
            player["weekly"] = 7 * player["cups"]
            player.pay(5)

    Reading a variable that has no value is an error, so use `player.get("cups")` if there may be
    none. You can set variables and pay points only in a `Do`, a `Wait` or an `Action`.
    """

    __slots__ = ()

    def __init__(self, data: DataSource, number: int) -> None:
        super().__init__(data, player_key(number))

    def __repr__(self) -> str:
        return f"<Player {self.number}>"

    @property
    def number(self) -> int:
        """The player's number in the session, from 1."""
        return number_of(self._key)

    @property
    def _profile(self) -> PlayerProfile:
        return self._data.players.profile(self.number)

    @property
    def label(self) -> str | None:
        """The participant's ID outside Proband, such as their Prolific ID, or None."""
        return self._profile.label

    def label_of(self, name: str, row: Any = None) -> str:
        """Return an answer in the words of its option, such as "Weekly" where 2 is stored.

        For a grid, also give the row's key. Without an answer, the result is an empty text.
        """
        value = self.get(name)
        if row is not None and isinstance(value, Mapping):
            value = value.get(row)
        return self._data.label_of(name, value)

    @property
    def kind(self) -> str:
        """Who plays: "human", "script" for a scripted agent, or "llm" for a language model."""
        return self._profile.kind

    @property
    def agent(self) -> str | None:
        """The agent's name, or None for a person."""
        return self._profile.agent

    @property
    def params(self) -> Mapping[str, str]:
        """The parameters of the participant's link: `?source=flyer` gives `params["source"]`."""
        return self._profile.params

    @property
    def timed_out(self) -> bool:
        """True if the player's last page ended because its time ran out."""
        return self._profile.timed_out

    @property
    def session(self) -> Session:
        """The session in which the player takes part."""
        return Session(self._data)

    @property
    def role(self) -> str | None:
        """The player's role in their group, or None if they have none."""
        seat = self._data.players.seat(self.number)
        return seat.role if seat else None

    @property
    def member(self) -> int | None:
        """The number of the player's seat in their group, from 1. It is None before a `Match`."""
        seat = self._data.players.seat(self.number)
        return seat.member if seat else None

    @property
    def group(self) -> "Group":
        """The player's current group. Reading it before a `Match` is an error."""
        seat = self._data.players.seat(self.number)
        if seat is None:
            raise UsageError(
                "needs the player's group, but they have none.\nPut a Match before it."
            )
        return Group(self._data, seat.group)

    @property
    def others(self) -> list["Player"]:
        """The other players in the group, in the order of their seats."""
        return [player for player in self.group.players if player != self]

    @property
    def other(self) -> "Player":
        """The partner in a pair. It is an error if the group has not exactly one other player."""
        others = self.others
        if len(others) != 1:
            raise UsageError(
                f"reads player.other, but there are {len(others)} others in the group.\n"
                'Use player.others, which also fits a group that dropout="continue" has shrunk.'
            )
        return others[0]

    @property
    def language(self) -> str:
        """The code of the player's language, such as "de". You can set it in a `Do`."""
        return self._profile.language

    @language.setter
    def language(self, code: str) -> None:
        self._data.players.set_language(self.number, code)

    @property
    def payoff(self) -> Decimal:
        """All the points that the player has earned so far. Add to it with `pay`."""
        return self._data.players.payoff(self.number)

    @property
    def payment(self) -> Decimal:
        """The money that the player is owed so far.

        It is the show-up fee, the fees of their waves, the points turned into money, and any
        correction from the admin. Only the total is rounded. After an `End` with `fee=False`, it
        has no show-up fee.
        """
        return self._data.players.payment(self.number)

    def pay(self, points: float | Decimal, reason: str = "") -> None:
        """Add points to the player's payoff, or take them away if the number is negative.

        `reason` is kept in the log. A player who has left the study early earns nothing more.
        """
        self._data.players.pay(self.number, points, reason)

    def author(self, name: str) -> "Player | None":
        """Return the participant who added the item that the `Claim` of this name has given.

        It is None for an item from `start=`. You can read the author's variables as they were in
        the round in which they added it, and pay them, even long after they have ended.
        """
        number = self._data.author_of(self.number, name)
        return None if number is None else Author(self._data, number, (self.number, name))


class Author(Player):
    """Stands for the author of a claimed item, as `Player.author` returns them."""

    __slots__ = ("_claim",)
    _claim: tuple[int, str]

    def __init__(self, data: DataSource, number: int, claim: tuple[int, str]) -> None:
        super().__init__(data, number)
        object.__setattr__(self, "_claim", claim)

    def pay(self, points: float | Decimal, reason: str = "") -> None:
        self._data.pay_author(*self._claim, points, reason)


class Group(Unit):
    """Stands for a set of players that a `Match` has formed.

    The function of a `Wait` gets the group, and others reach it as `player.group`. It has variables
    of its own:

        def add_up(group):
            group["pot"] = sum(player["contribution"] for player in group.players)

    Each `Match` makes new groups, which start without any variables.
    """

    __slots__ = ()

    def __init__(self, data: DataSource, number: int) -> None:
        super().__init__(data, group_key(number))

    def __repr__(self) -> str:
        return f"<Group {self.number}>"

    @property
    def number(self) -> int:
        """The group's number in the session."""
        return number_of(self._key)

    @property
    def players(self) -> list[Player]:
        """The group's players, in the order of their seats.

        If the group has gone on without a member who left, that member is not in the list.
        """
        return [Player(self._data, number) for number in self._data.players.members(self.number)]

    @property
    def session(self) -> Session:
        """The session to which the group belongs."""
        return Session(self._data)

    def by_role(self, role: str) -> Player:
        """Return the player who has this role. It is an error if there is not exactly one."""
        found = [player for player in self.players if player.role == role]
        if len(found) != 1:
            roles = [str(player.role) for player in self.players]
            hint = did_you_mean(role, roles, "Use [p for p in group.players if p.role == ...].")
            raise UsageError(
                f'asks for the one player with the role "{role}", '
                f"but the group has {len(found)}.{hint}"
            )
        return found[0]
