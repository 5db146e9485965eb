"""Decides the order in which one process's transactions get to write."""

import heapq
import itertools
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_HEAD_START_SECONDS = 0.25


class WriterQueue:
    """Lets one writer run at a time, in the order of arrival.

    A writer with `priority` counts as having arrived a little earlier. It thus overtakes others in
    a burst, but cannot keep them waiting for ever.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: list[tuple[float, int, threading.Event]] = []
        self._tickets = itertools.count()
        self._expects_priority_until = 0.0
        self._busy = False

    @property
    def has_waiters(self) -> bool:
        return bool(self._waiting)

    @contextmanager
    def wait_to_write(self, priority: bool = False) -> Iterator[None]:
        """Wait for the writers ahead, and keep all others waiting until the block ends."""
        ready = None
        if priority:
            self._expects_priority_until = time.monotonic() + _HEAD_START_SECONDS
        with self._lock:
            if self._busy:
                ready = threading.Event()
                arrival = time.monotonic() - priority * _HEAD_START_SECONDS
                heapq.heappush(self._waiting, (arrival, next(self._tickets), ready))
            self._busy = True
        try:
            if ready:
                ready.wait()
                if not priority and time.monotonic() < self._expects_priority_until:
                    # gevent reads its sockets only during a real sleep. Without one, the whole
                    # queue would be written before a request with priority is even seen.
                    time.sleep(1e-6)
            else:
                # Under gevent, this lets the requests that have already arrived join the queue.
                time.sleep(0)
            yield
        finally:
            self._leave(ready)

    def _leave(self, ready: threading.Event | None) -> None:
        with self._lock:
            if ready and not ready.is_set():  # Interrupted while still in the queue.
                self._waiting = sorted(entry for entry in self._waiting if entry[2] is not ready)
            elif self._waiting:
                heapq.heappop(self._waiting)[2].set()
            else:
                self._busy = False
