"""Describes one person's time in one wave, as the store keeps it and the step `Wave` reads it."""

from decimal import Decimal
from enum import StrEnum
from typing import NamedTuple

from proband.core.position import Position

ZONE = "participant__zone"
"""The variable that holds a person's time zone, such as "Europe/Berlin"."""


class WaveState(StrEnum):
    """Says how far a person is with a wave. The values are stored."""

    WAITING = "waiting"
    """They have not begun it. It may be open or not."""
    BEGUN = "begun"
    DONE = "done"
    PARTIAL = "partial"
    MISSED = "missed"


class PersonWave(NamedTuple):
    """Holds the times and the state of one wave for one player. Times are Unix times."""

    number: int
    at: Position
    state: WaveState
    opens: float
    closes: float | None
    """The last moment to begin, if there is one."""
    grace: float | None
    early: bool
    """Whether the admin has opened it ahead of its time."""
    began: float | None
    ended: float | None
    fee: Decimal
    params: dict[str, str]
    """The parameters of the link by which they came back for this wave."""

    @property
    def is_over(self) -> bool:
        return self.state not in (WaveState.WAITING, WaveState.BEGUN)

    @property
    def ran_out(self) -> bool:
        return self.state in (WaveState.PARTIAL, WaveState.MISSED)

    @property
    def deadline(self) -> float | None:
        """The last moment to begin or, once they have begun, to finish."""
        if self.began is None or self.grace is None:
            return self.closes
        return (self.began if self.closes is None else self.closes) + self.grace

    def is_open(self, now: float) -> bool:
        """Return True if the person may begin the wave, or go on with it, at this time."""
        has_opened = self.early or now >= self.opens
        return has_opened and not self.is_over and (self.deadline is None or now < self.deadline)
