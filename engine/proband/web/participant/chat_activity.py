"""Follows the drafts of models and who is typing, for the open chat pages of one process."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from proband.runtime.engine import Engine
from proband.store.chats import ChatKey
from proband.store.sql import Unavailable

log = logging.getLogger("proband")

_PAUSE_SECONDS = 0.04


class ChatActivity:
    """Reads what is going on in all chats with one transaction, and wakes the requests concerned.

    Its thread runs only while at least one request waits. It reads the database, because the model
    may be writing in another worker, or on another machine.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._lock = threading.Lock()
        self._waiting: defaultdict[ChatKey, set[threading.Event]] = defaultdict(set)
        self._is_running = False
        self.drafts: dict[ChatKey, tuple[int, str, str]] = {}
        """The turn, the lease and the text of each draft."""
        self.typing: dict[tuple[str, ...], list[int]] = {}
        """The players who are typing, by session, unit and chat."""

    @contextmanager
    def waking(self, keys: Sequence[ChatKey], woken: threading.Event) -> Iterator[None]:
        """Set `woken` whenever something changes in one of these chats."""
        with self._lock:
            for key in keys:
                self._waiting[key].add(woken)
            if not self._is_running:
                self._is_running = True
                threading.Thread(target=self._follow, daemon=True).start()
        try:
            yield
        finally:
            with self._lock:
                for key in keys:
                    self._waiting[key].discard(woken)
                    if not self._waiting[key]:
                        del self._waiting[key]

    def _follow(self) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    self._is_running, self.drafts, self.typing = False, {}, {}
                    return
            try:
                self._read()
            except Unavailable as error:
                log.debug("%s", error)
            time.sleep(_PAUSE_SECONDS)

    def _read(self) -> None:
        typing = defaultdict[tuple[str, ...], list[int]](list)
        with self._engine.db.read() as tx:
            drafts = tx.chats.drafts()
            for session, unit, name, number in tx.chats.typing(self._engine.clock()):
                typing[session, unit, name].append(number)
        old_drafts, old_typing = self.drafts, self.typing
        self.drafts, self.typing = drafts, typing
        with self._lock:
            for key, events in self._waiting.items():
                if (drafts.get(key), typing.get(key[:3])) != (
                    old_drafts.get(key),
                    old_typing.get(key[:3]),
                ):
                    for event in events:
                        event.set()
