"""Wakes the requests that wait for something to change, whichever process changed it."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from proband.runtime.watching import EVERYONE
from proband.store.database import Database
from proband.store.events import Kind
from proband.store.sql import Unavailable

log = logging.getLogger("proband")

_LOOK_SECONDS = 0.005
_QUIET_LOOK_SECONDS = 0.05
_QUIET_AFTER_SECONDS = 1
_PAUSES = (Kind.PAUSED, Kind.UNPAUSED)
_Channel = tuple[str, str]


@dataclass(eq=False)
class _Listener:
    since: int
    woken: threading.Event = field(default_factory=threading.Event)


class Watcher:
    """One per process. It follows the end of the log for as long as anyone listens."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._lock = threading.Lock()
        self._listeners: defaultdict[_Channel, set[_Listener]] = defaultdict(set)
        self._seen: int | None = None
        self._last_news = 0.0

    def wait(self, session: str, channels: Iterable[str], since: int, seconds: float) -> bool:
        """Says whether an event later than `since` came on one of the channels in time."""
        listener, keys = _Listener(since), [(session, channel) for channel in set(channels)]
        with self._lock:
            for key in keys:
                self._listeners[key].add(listener)
            if self._seen is None:
                threading.Thread(target=self._follow, daemon=True).start()
            # Going back costs a little reading, and closes the gap since the listener last looked.
            self._seen = since if self._seen is None else min(self._seen, since)
        try:
            return listener.woken.wait(seconds)
        finally:
            with self._lock:
                for key in keys:
                    self._listeners[key].discard(listener)
                    if not self._listeners[key]:
                        del self._listeners[key]

    def _follow(self) -> None:
        while True:
            quiet = time.monotonic() - self._last_news > _QUIET_AFTER_SECONDS
            time.sleep(_QUIET_LOOK_SECONDS if quiet else _LOOK_SECONDS)
            with self._lock:
                if not self._listeners:
                    self._seen = None
                    return
            self.look()

    def look(self) -> None:
        """Wake whoever has news. After a commit of our own, this need not wait for the clock."""
        with self._lock:
            try:
                if self._listeners:
                    self._deliver()
            except Unavailable as error:
                log.debug("%s", error)

    def _deliver(self) -> None:
        with self._db.read() as tx:
            news = tx.log.news(self._seen or 0)
        for seq, session, subject, kind, step in news:
            self._seen, self._last_news = seq, time.monotonic()
            also = f"@{step}" if kind == Kind.QUEUED else EVERYONE if kind in _PAUSES else None
            for channel in (subject, also) if also else (subject,):
                for listener in self._listeners.get((session, channel), ()):
                    if seq > listener.since:
                        listener.woken.set()
