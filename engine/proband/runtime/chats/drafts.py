"""Stores the replies that models are writing, so that any worker can show them as they grow.

A text is stored before anyone sees it. So the log can say what was shown, even after a crash.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from proband.runtime.chats.model_chat import ModelChat
from proband.runtime.engine import Engine
from proband.store.chats import ChatKey, ShownDraft
from proband.store.events import Cause
from proband.store.sql import Unavailable

log = logging.getLogger("proband")

SLOW_SECONDS = 8.0
"""After this long without a word, people are told that the reply is slow."""
_PAUSE_SECONDS, _LEAST_PAUSE_SECONDS = 0.1, 0.02


@dataclass(eq=False)
class GrowingReply:
    """Holds one reply while its model writes it."""

    key: ChatKey
    turn: int
    lease: str
    latest: int | None
    """See `ShownDraft.latest`."""
    visible: Callable[[str], str]
    """Returns the part of the model's text so far that people may see."""
    is_awaited: bool
    """False in a group, where the model may well stay silent."""
    text: str = ""
    shown: str = ""
    changed_at: float = field(default_factory=time.monotonic)
    is_slow: bool = False
    is_unwanted: bool = False
    """True once its turn is over, or the talk has overtaken it."""


class DraftWriter:
    """Stores all the growing replies of one process together, about ten times a second.

    Its thread runs only while a model is writing.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._lock = threading.Lock()
        self._replies: set[GrowingReply] = set()
        self._is_running = False
        self._first_words = threading.Event()

    @contextmanager
    def following(self, reply: GrowingReply) -> Iterator[Callable[[str], bool]]:
        """Yield the function that takes the reply's text so far, and says if more is wanted."""

        def on_text(text: str) -> bool:
            reply.text = text
            if not reply.shown:
                self._first_words.set()
            return not reply.is_unwanted

        with self._lock:
            self._replies.add(reply)
            if not self._is_running:
                self._is_running = True
                threading.Thread(target=self._loop, daemon=True).start()
        try:
            yield on_text
        finally:
            with self._lock:
                self._replies.discard(reply)

    def _loop(self) -> None:
        while True:
            self._first_words.wait(_PAUSE_SECONDS - _LEAST_PAUSE_SECONDS)
            self._first_words.clear()
            with self._lock:
                if not (replies := list(self._replies)):
                    self._is_running = False
                    return
            try:
                self._store(replies)
                self._note_slow(replies)
            except Unavailable as error:
                log.debug("%s", error)
            except Exception:
                log.exception("Showing the replies of models failed. The server will try again.")
            time.sleep(_LEAST_PAUSE_SECONDS)

    def _store(self, replies: list[GrowingReply]) -> None:
        """Store the texts that have grown. First words go at once, and the rest less often."""
        now = time.monotonic()
        due = (r for r in replies if not r.shown or now - r.changed_at >= _PAUSE_SECONDS)
        texts = {r: r.visible(r.text) for r in due if r.text and not r.is_unwanted}
        grown = {reply: text for reply, text in texts.items() if text and text != reply.shown}
        if not grown:
            return
        with self._engine.db.write(exclusive=False) as tx:
            for session in sorted({reply.key.session for reply in grown}):
                tx.lock_session(session, shared=True)
            tx.chats.show(ShownDraft(r.key, r.turn, r.lease, t, r.latest) for r, t in grown.items())
            stored = tx.chats.drafts()
        for reply, text in grown.items():
            reply.is_unwanted = stored.get(reply.key) != (reply.turn, reply.lease, text)
            reply.shown, reply.changed_at = text, now

    def _note_slow(self, replies: list[GrowingReply]) -> None:
        """Tell people of each reply for whose next words they have waited too long."""
        for reply in replies:
            is_late = time.monotonic() - reply.changed_at > SLOW_SECONDS
            if is_late and reply.is_awaited and not (reply.is_unwanted or reply.is_slow):
                reply.is_slow = True
                with self._engine.writing(reply.key.session, Cause.AGENT) as ctx:
                    state = ctx.tx.chats.lock(reply.key)
                    if state and state.turn == reply.turn and not state.slow:
                        ctx.tx.chats.put(reply.key, state._replace(slow=1))
                        ModelChat(ctx, reply.key).flag("slow")
