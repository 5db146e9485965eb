"""Wakes the poll requests that wait for a change, whichever process made the change."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from proband.runtime.pages.updates import EVERYONE
from proband.store.events import EventKind
from proband.store.feed import ANY, Feed, Notification
from proband.store.sql import Unavailable

log = logging.getLogger("proband")

_PAUSES = (EventKind.PAUSED, EventKind.UNPAUSED)
_Channel = tuple[str, str]
_Audience = tuple[str, tuple[str, ...]]
"""A session, and the channels that some requests wait on. All pages of a group have the same."""


@dataclass(eq=False)
class Listener:
    """Stands for one waiting request, which wants the notifications after the mark `since`."""

    since: int
    woken: threading.Event = field(default_factory=threading.Event)
    has_news: bool = False
    """True once a notification has come. A chat's request is also woken by other things."""


class Watcher:
    """Follows the database's feed, and wakes each request that waits on an affected channel.

    Each process has one. Its thread runs only while at least one request waits.
    """

    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._lock = threading.Lock()
        self._listeners: dict[_Audience, set[Listener]] = {}
        self._audiences: defaultdict[_Channel, set[_Audience]] = defaultdict(set)
        # The mark up to which the feed has been read. None while no thread follows it.
        self._seen: int | None = None
        self.closed = False

    def wait(self, session: str, channels: Iterable[str], since: int, seconds: float) -> bool:
        """Wait up to `seconds` for a notification on a channel, and return True if one came.

        `since` is what `Feed.mark` returned before the caller read its state.
        """
        with self.listening(session, channels, since) as listener:
            return listener.woken.wait(seconds) and not self.closed

    @contextmanager
    def listening(self, session: str, channels: Iterable[str], since: int) -> Iterator[Listener]:
        """Yield a listener that is woken by each notification on the channels after `since`."""
        listener, audience = Listener(since), (session, tuple(channels))
        with self._lock:
            if self.closed:
                listener.woken.set()
            if audience not in self._listeners:
                for channel in audience[1]:
                    self._audiences[session, channel].add(audience)
            self._listeners.setdefault(audience, set()).add(listener)
            if self._seen is None:
                threading.Thread(target=self._follow, daemon=True).start()
            behind = self._seen is None or since < self._seen
            # Go back to the listener's mark. That rereads a little of the feed, but misses nothing
            # that was committed since the request read its state.
            self._seen = since if self._seen is None else min(self._seen, since)
        try:
            if behind:
                self.check_feed()
            yield listener
        finally:
            with self._lock:
                self._remove(listener, audience)

    def _remove(self, listener: Listener, audience: _Audience) -> None:
        self._listeners[audience].discard(listener)
        if not self._listeners[audience]:
            del self._listeners[audience]
            for key in {(audience[0], channel) for channel in audience[1]}:
                self._audiences[key].discard(audience)
                if not self._audiences[key]:
                    del self._audiences[key]

    def close(self) -> None:
        """Wake all waiting requests, and let none wait from now on. The server is stopping."""
        with self._lock:
            self.closed = True
            for listener in set().union(*self._listeners.values()):
                listener.woken.set()

    def _follow(self) -> None:
        while True:
            self._feed.wait()
            with self._lock:
                if not self._listeners:
                    self._seen = None
                    return
            self.check_feed()

    def check_feed(self) -> None:
        """Read the feed now, and wake the requests that its new entries concern.

        A route calls this after its own commit, so that they need not wait for the thread to
        notice.
        """
        with self._lock:
            try:
                for notification in self._feed.after(self._seen or 0) if self._listeners else ():
                    self._seen = notification.mark
                    for key in self._channels(notification):
                        audiences = self._audiences.get(key, ())
                        for listener in (one for a in audiences for one in self._listeners[a]):
                            if notification.mark > listener.since:
                                listener.has_news = True
                                listener.woken.set()
            except Unavailable as error:
                log.debug("%s", error)

    def _channels(self, notification: Notification) -> list[_Channel]:
        """Return the channels that a notification concerns. See `PollState.channels`."""
        if notification.subject == ANY:
            return [key for key in self._audiences if notification.session in (ANY, key[0])]
        extra = (
            f"@{notification.step}"
            if notification.kind == EventKind.QUEUED
            else notification.kind in _PAUSES and EVERYONE
        )
        return [
            (notification.session, channel) for channel in (notification.subject, extra) if channel
        ]
