"""Makes a long read pause now and then, so that it does not hold up participants' requests."""

import math
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")
_SECONDS_BETWEEN_PAUSES = 0.004


class Throttle:
    """Sleeps for an instant every few milliseconds during a long loop.

    A gevent worker serves no other request until the running one sleeps.
    """

    def __init__(self) -> None:
        self._last_pause = time.monotonic()

    def turn_off(self) -> None:
        """Never pause again. This is for a process that serves no requests."""
        self._last_pause = math.inf

    def pause(self) -> None:
        """Let other requests run, if enough time has passed since the last pause."""
        if time.monotonic() - self._last_pause > _SECONDS_BETWEEN_PAUSES:
            # With a sleep of zero, gevent would not poll its sockets.
            time.sleep(1e-6)
            self._last_pause = time.monotonic()

    def through(self, items: Iterable[T]) -> Iterator[T]:
        """Yield the items, calling `pause` before each."""
        for item in items:
            self.pause()
            yield item
