"""Reports new events through PostgreSQL's LISTEN and NOTIFY.

Reading the end of the log, as on SQLite, would miss some, because events can commit out of order.
"""

import json
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from itertools import takewhile

import psycopg

from proband.store.feed import ANY, Notification
from proband.store.postgres.pipeline import Connection

_NOTIFICATIONS_KEPT = 50_000
_LONGEST_NOTICE = 7_900
_CHECK_SECONDS = 1
_ANYTHING = (ANY, ANY, "", "")


def notice(events: Iterable[tuple[str, str, str, str]]) -> str:
    """Return the text of the NOTIFY for these events.

    PostgreSQL limits its length. If the events do not fit, the text names only their sessions, or
    failing that says that anything may have changed. The waiting pages then check for themselves.
    """
    listed = list(events)
    sessions = [(session, ANY, "", "") for session in {one[0] for one in listed}]
    texts = (json.dumps(some, separators=(",", ":")) for some in (listed, sessions, [_ANYTHING]))
    return next(text for text in texts if len(text) < _LONGEST_NOTICE)


class NoticeFeed:
    """Collects notifications in a background thread, which starts at the first call of `mark`.

    A mark counts the notifications that this process has received, so it means nothing to another.
    """

    def __init__(self, connect: Callable[[], Connection], channel: str) -> None:
        self._connect, self._channel = connect, channel
        self._lock = threading.Lock()
        self._notifications: deque[Notification] = deque(maxlen=_NOTIFICATIONS_KEPT)
        self._last = 0
        self._arrived = threading.Event()
        self._is_listening = False
        self.closed = False

    def mark(self) -> int:
        with self._lock:
            starts, self._is_listening = not self._is_listening, True
            last = self._last
        if starts:
            threading.Thread(target=self._listen, daemon=True).start()
        return last

    def after(self, mark: int) -> list[Notification]:
        with self._lock:
            if self._last - mark > len(self._notifications):
                return [Notification(self._last, *_ANYTHING)]
            return list(takewhile(lambda one: one.mark > mark, reversed(self._notifications)))[::-1]

    def wait(self) -> None:
        self._arrived.wait(_CHECK_SECONDS)
        self._arrived.clear()

    def _add(self, events: Iterable[tuple[str, str, str, str]]) -> None:
        with self._lock:
            for one in events:
                self._last += 1
                self._notifications.append(Notification(self._last, *one))
        self._arrived.set()

    def _listen(self) -> None:
        while not self.closed:
            try:
                with self._connect() as connection:
                    connection.execute(f"LISTEN {self._channel}")
                    self._add([_ANYTHING])  # Events may have been missed while not connected.
                    while not self.closed:
                        for found in connection.notifies(timeout=_CHECK_SECONDS):
                            self._add(json.loads(found.payload))
            except psycopg.Error:
                time.sleep(_CHECK_SECONDS / 4)
