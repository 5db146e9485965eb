"""Has the routes by which a page with a chat learns what is being written, and says that it types.

Such a page asks `follow` in place of `routes.poll`, so it still holds only one connection.
"""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from flask import Blueprint, Response, abort, request, stream_with_context

from proband.core.errors import StudyError
from proband.core.ids import group_key
from proband.core.position import scope_text
from proband.runtime.chats import turns, typing
from proband.runtime.pages.visit import Visit
from proband.runtime.sessions.presence import POLL_SECONDS
from proband.store.chats import ChatKey
from proband.study.chats.chat import Chat
from proband.web.app_state import app_state
from proband.web.participant.chat_activity import ChatActivity
from proband.web.participant.routes import hold_clock
from proband.web.rendering.screen import render_screen

routes = Blueprint("chats", __name__)

_HEADERS = {"Proband-Screen": "same", "X-Accel-Buffering": "no"}
"""The second tells nginx to pass each piece on at once."""


@dataclass
class _FollowedChat:
    """Remembers what one request has sent about one chat, so that it sends only what is new."""

    key: ChatKey
    names: Mapping[int, str]
    """The sentence for each other member who may be shown as typing."""
    sent_draft: tuple[int, str] = (-1, "")
    sent_typing: list[str] | None = None

    def news(self, activity: ChatActivity) -> dict[str, Any]:
        news: dict[str, Any] = {}
        if (draft := activity.drafts.get(self.key)) and draft[::2] != self.sent_draft:
            turn, _, text = draft
            goes_on = turn == self.sent_draft[0] and text.startswith(self.sent_draft[1])
            added = {"more": text.removeprefix(self.sent_draft[1])} if goes_on else {"text": text}
            news, self.sent_draft = {"turn": turn, **added}, (turn, text)
        typists = activity.typing.get(self.key[:3], ())
        shown = [self.names[number] for number in typists if number in self.names]
        if self.names and shown != self.sent_typing:
            news["typing"] = self.sent_typing = shown
        return news and {"chat": self.key.name, **news}


@routes.get("/p/<token>/chat")
def follow(token: str) -> Response:
    """Send drafts and who is typing as they change, for up to `hold` seconds.

    The reply is a stream of server-sent events. The last has the page, if that differs from
    `state` by then.
    """
    state, hold = app_state(), request.args.get("hold", 0.0, type=float)
    if hold > 0 and state.watcher.closed:
        abort(503)
    chats = _followed_chats(token)
    events = _events(
        token, chats, request.args.get("state", ""), min(hold, POLL_SECONDS) if hold > 0 else 0
    )
    lines = (f"data: {json.dumps(event)}\n\n".encode() for event in events)
    response = Response(stream_with_context(lines), headers=_HEADERS, mimetype="text/event-stream")
    response.direct_passthrough = True  # Compression would collect the whole reply first.
    if state.dev_mode:
        response.headers["Proband-Version"] = state.engine.plan_of(token).version
    return response


@routes.post("/p/<token>/typing")
def note_typing(token: str) -> Response:
    """Note that the participant is typing in the chat that the query names."""
    engine = app_state().engine
    with engine.read_as_player(token) as (ctx, number):
        name = ctx.session.name
    with engine.transaction() as tx:
        if visit := Visit.of(engine.context(tx, name), number):
            typing.note(visit, request.args.get("chat", ""))
    return Response(status=204)


def _followed_chats(token: str) -> list[_FollowedChat]:
    with app_state().engine.read_as_player(token) as (ctx, number), suppress(StudyError):
        if visit := Visit.of(ctx, number):
            player = visit.player
            keys = {found.key.name: found.key for found in turns.chats_of(ctx, player)}
            group = player.session, group_key(player.group or 0)
            return [
                _FollowedChat(keys.get(chat.name, own), typing.names(visit, chat))
                for chat in visit.page.actions
                if isinstance(chat, Chat) and chat.is_shown(visit.renderer())
                for own in [ChatKey(*group, chat.name, scope_text(visit.at.scope))]
            ]
    return []


def _events(
    token: str, chats: list[_FollowedChat], known: str, hold: float
) -> Iterator[dict[str, Any]]:
    state, deadline = app_state(), time.monotonic() + hold
    engine, keys, is_first = state.engine, [chat.key for chat in chats], True
    yield {}  # The browser learns at once that the connection works.
    while True:
        since = engine.db.feed.mark()
        session, current, screen = engine.poll(token, is_first, lambda now: now.state != known)
        is_first = False  # A request that is still open does not prove that its page is.
        if screen:
            theme = state.theme_of(screen)
            yield {
                "screen": render_screen(
                    theme, screen, token, True, state.dev_mode, hold_clock=hold_clock
                )
            }
            return
        if time.monotonic() >= deadline or state.watcher.closed:
            yield from _stored_drafts(chats) if not hold else ()
            yield {"left": current.seconds_left}
            return
        with (
            state.watcher.listening(session, current.channels, since) as listener,
            state.chat_activity.waking(keys, listener.woken),
        ):
            while not (listener.has_news or state.watcher.closed) and time.monotonic() < deadline:
                yield from filter(None, (chat.news(state.chat_activity) for chat in chats))
                listener.woken.wait(deadline - time.monotonic())
                listener.woken.clear()


def _stored_drafts(chats: list[_FollowedChat]) -> Iterator[dict[str, Any]]:
    """Yield the drafts for a page that holds no request open, as when many tabs are open."""
    with app_state().engine.db.read() as tx:
        found = [(chat.key.name, tx.chats.get(chat.key)) for chat in chats]
    for name, stored in found:
        if stored and stored.draft:
            yield {"chat": name, "turn": stored.turn, "text": stored.draft}
