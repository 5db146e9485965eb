"""Works out when a wave opens and closes for one person, and finds windows that overlap."""

import datetime as dt
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from proband.core import limits
from proband.core.errors import UsageError
from proband.core.numbers import to_decimal

DAY = 86_400
_LONGEST = 3660 * DAY
_DEFAULT_GRACE = 3600.0

Opening = dt.datetime | dt.time


@dataclass(frozen=True)
class Timing:
    """Holds a wave's arguments about time, checked. Lengths of time are in seconds."""

    after: float
    at: Opening | None
    window: float | dt.datetime | None
    grace: float | None
    remind: list[float]

    @classmethod
    def read(cls, after: Any, at: Any, window: Any, grace: Any, remind: Any) -> "Timing":
        """Check the author's values, and raise `UsageError` if they do not fit together."""
        timing = cls(
            0 if after is None else _length(after, "after="),
            _opening(at),
            _window(window),
            (_DEFAULT_GRACE if window is not None else None)
            if grace is None
            else _length(grace, "grace="),
            _reminders(remind),
        )
        if timing.grace == 0 and window is None:
            raise UsageError("leaves no time to finish.\nGive it more for grace=, or a window=.")
        length = timing.length
        if length is not None and length <= 0:
            raise UsageError("has a window that ends before it opens.\nGive it a later end.")
        if length is not None and max(timing.remind, default=0) >= length:
            raise UsageError(
                "has a reminder for when its window has closed.\n"
                "Reminders count from the opening, so each must be shorter than window=."
            )
        return timing

    @property
    def length(self) -> float | None:
        """The window's length, or None if it has no end or that depends on the person."""
        if not isinstance(self.window, dt.datetime):
            return self.window
        return seconds_between(self.at, self.window) if isinstance(self.at, dt.datetime) else None

    def opens(self, earliest: float, zone: dt.tzinfo) -> float:
        """Return when the wave opens for someone for whom `after` is over at `earliest`."""
        if self.at is None:
            return earliest
        if isinstance(self.at, dt.datetime):
            fixed = _in_zone(self.at, zone).timestamp()
            return max(fixed, earliest) if self.after else fixed
        zone = self.at.tzinfo or zone
        today = dt.datetime.fromtimestamp(earliest, zone).date()
        days = (today + dt.timedelta(days) for days in range(3))
        times = (dt.datetime.combine(day, self.at, zone).timestamp() for day in days)
        return next(time for time in times if time >= earliest)

    def closes(self, opens: float, zone: dt.tzinfo) -> float | None:
        """Return the last moment at which the wave can be begun, or None if there is none."""
        if self.window is None:
            return None
        if isinstance(self.window, dt.datetime):
            return _in_zone(self.window, zone).timestamp()
        if self.at is None:
            return opens + self.window
        # A whole day ends at the same time on the clock, even if the clocks have changed.
        days, rest = divmod(self.window, DAY)
        local = dt.datetime.fromtimestamp(opens, self.at.tzinfo or zone)
        return (local + dt.timedelta(days)).timestamp() + rest


def overlap(first: Timing, second: Timing) -> bool:
    """Return True if the second wave is to open before the first has opened or closed."""
    if isinstance(first.at, dt.datetime) and isinstance(second.at, dt.datetime):
        gap = seconds_between(first.at, second.at)
        return gap is not None and gap < (first.length or 0)
    if isinstance(first.at, dt.time) and isinstance(second.at, dt.time) and not second.after:
        one, other = (dt.datetime.combine(dt.date.min, at) for at in (first.at, second.at))
        if first.at.tzinfo == second.at.tzinfo:
            return ((other - one).total_seconds() % DAY or DAY) < (first.length or 0)
    return False


def seconds_between(earlier: dt.datetime, later: dt.datetime) -> float | None:
    """Return the time between two moments, or None if only one of them has a time zone."""
    if (earlier.tzinfo is None) != (later.tzinfo is None):
        return None
    return (later - earlier).total_seconds()


def _in_zone(moment: dt.datetime, zone: dt.tzinfo) -> dt.datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)


def _length(value: Any, argument: str) -> float:
    """Return a `timedelta` or a number of seconds as seconds."""
    with suppress(ValueError, TypeError, UsageError):
        number = value.total_seconds() if isinstance(value, dt.timedelta) else value
        if not isinstance(number, str | bool) and 0 <= to_decimal(number) <= _LONGEST:
            return float(number)
    raise UsageError(
        f"has {value!r:.60} for {argument}.\n"
        "Give a length of time from none to ten years, such as timedelta(days=7)."
    )


def _opening(at: Any) -> Opening | None:
    if at is None or isinstance(at, dt.time):
        return at
    if not isinstance(at, dt.date):
        raise UsageError(
            f"has {at!r:.60} for at=.\n"
            "Give a time of day, such as time(20, 30), or a datetime(2030, 3, 1, 9, 0)."
        )
    return _moment(at)


def _moment(given: dt.date) -> dt.datetime:
    """Return a `datetime` as it is, and a date as its midnight."""
    if not 1971 <= given.year <= 2999:
        raise UsageError(f"has a date in the year {given.year}.\nWrite all four digits.")
    return given if isinstance(given, dt.datetime) else dt.datetime.combine(given, dt.time())


def _window(window: Any) -> float | dt.datetime | None:
    if window is None:
        return None
    if isinstance(window, dt.datetime):
        return _moment(window)
    if isinstance(window, dt.timedelta) and window < dt.timedelta():
        return window.total_seconds()  # `Timing.read` says that it ends before it opens.
    return _length(window, "window=")


def _reminders(remind: Any) -> list[float]:
    is_list = isinstance(remind, Iterable) and not isinstance(remind, str)
    given = () if remind is None else remind if is_list else [remind]
    lengths = sorted({_length(one, "remind=") for one in given})
    if len(lengths) > limits.REMINDERS or 0 in lengths:
        raise UsageError(
            f"has a reminder at the opening itself, or more than {limits.REMINDERS}.\n"
            "Give a few times after the opening, such as remind=[timedelta(days=1)]."
        )
    return lengths
