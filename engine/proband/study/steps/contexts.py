"""Defines what `Wave`, `Claim` and `Contribute` ask of the runtime, beyond a `StepContext`."""

import datetime as dt
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple, Protocol

from proband.core.waves import PersonWave, WaveState


class WaveContext(Protocol):
    """Lets a `Wave` read and change one player's waves."""

    @property
    def now(self) -> float: ...

    def zone(self) -> dt.tzinfo:
        """Return the player's time zone, or UTC if their browser has named none."""

    def current(self) -> PersonWave | None:
        """Return the player's wave at this position, or None if it has not been scheduled."""

    def previous(self) -> PersonWave | None:
        """Return the wave that the player reached before this one, if any."""

    def has_time(self, wave: PersonWave) -> bool:
        """Return True if that wave's step has `at=`."""

    def can_go_straight_on(self) -> bool:
        """Return True if the player is there, and has no earlier wave's code to see first."""

    def schedule(self, opens: float, closes: float | None, grace: float | None) -> PersonWave: ...

    def plan_mails(self, invitation: float | None, reminders: Sequence[float]) -> None:
        """Put mails for these times into the outbox, if the study mails this player."""

    def rest(self) -> None:
        """Let the player stay at this step until they begin the wave, or miss it."""

    def begin(self) -> PersonWave: ...
    def end(self, status: WaveState, fee: Decimal) -> PersonWave: ...


@dataclass(frozen=True)
class Wanted:
    """Says which items of a collection a player may claim."""

    collection: str
    times: int
    generations: int | None
    where: Callable[[Any, Any], object] | None


class ClaimedItem(NamedTuple):
    """Holds the item that a player has reserved. The fields name the parts of its columns."""

    value: Any
    item: int
    author: int | None
    chain: int
    generation: int


class ClaimContext(Protocol):
    """Lets a `Claim` or a `Contribute` act on a session's collections for one player."""

    def reserve(self, wanted: Wanted) -> ClaimedItem | None:
        """Reserve the least-used item that the player may have, or return None if there is none."""

    def may_come_free(self, wanted: Wanted) -> bool:
        """Return True if someone has reserved an item that the player could have."""

    def wait(self) -> None:
        """Make the player wait here until there is an item for them, or none can come free."""

    def complete(self) -> bool | None:
        """Count the player's item as used, and offer what they have added to its chain.

        Return False if someone else has taken their place, and None if they have no claim here.
        """

    def contribute(self, collection: str, value: Any, review: bool) -> None: ...
