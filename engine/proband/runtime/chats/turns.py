"""Decides when it is the model's turn in a chat, and ends the chat for someone who leaves."""

from collections.abc import Iterator

from proband.core import limits
from proband.core.errors import StudyError
from proband.core.position import scope_text
from proband.runtime.chats.model_chat import ModelChat
from proband.runtime.context import SessionContext
from proband.runtime.flow.parking import Resume, park
from proband.runtime.variables.access import StudyData
from proband.store.chats import ChatKey, ChatState
from proband.store.events import ValueSource
from proband.store.queries.state import PlayerState
from proband.study.agents import pause
from proband.study.chats.conversation import Conversation

_GROUP_SECONDS = 1.0
"""In a group, the model waits at least this long, so that a burst of messages costs one call."""
_MOST_SILENCES = 3
"""How often in a row a model is asked because nobody writes. Its people may have walked away."""


def chats_of(ctx: SessionContext, player: PlayerState) -> Iterator[ModelChat]:
    """Yield the conversations with a model that the player's page shows them."""
    page = ctx.plan_of(player.number).pages.get(player.position.step)
    if not (page and page.model_chats and player.active) or player.parked or player.held:
        return
    renderer = StudyData(ctx, player.number, player.position).renderer()
    for chat in page.model_chats:
        if chat.is_shown(renderer):
            unit = chat.audience(renderer.player, renderer.player)._key
            key = ChatKey(player.session, unit, chat.name, scope_text(player.position.scope))
            yield ModelChat(ctx, key)


def attend(ctx: SessionContext, player: PlayerState) -> None:
    """Record the fixed messages that are due in a player's chats, and request the model's turns.

    `settle` calls this for each player who has changed. It goes only by what is stored, so calling
    it twice doubles nothing.
    """
    try:
        for found in chats_of(ctx, player):
            _attend(found)
    except StudyError as error:
        park(ctx, player.number, player.position, Resume.SHOW, error)


def _attend(found: ModelChat) -> None:
    ctx, talk = found.ctx, found.conversation()
    if text := found.chat.fixed_message(talk, found.renderer()):
        found.record(text, fixed=True)
        talk = found.conversation()
    stored = ctx.tx.chats.lock(found.key)
    latest = max((one.id for one in talk.messages if one.sender is not None), default=0)
    state = (stored or ChatState(since=ctx.now))._replace(latest=latest)
    if state != stored:
        ctx.tx.chats.put(found.key, state)
    if (due := next_turn(found, talk, state)) is not None:
        found.request_turn(due)


def next_turn(found: ModelChat, talk: Conversation, state: ChatState) -> float | None:
    """Return when the model is to be asked next, or None if not before someone writes."""
    unheard = [one for one in talk.messages if one.sender is not None and one.id > state.heard]
    if found.is_private:
        return talk.messages[-1].time + _delay(found) if talk.awaits_reply else None
    if state.turn >= limits.MODEL_CHAT_CALLS:
        return None
    if unheard:
        return max(unheard[0].time, state.since) + max(_delay(found), _GROUP_SECONDS)
    if found.chat.silence is None or state.silences >= _MOST_SILENCES:
        return None
    return state.since + found.chat.silence


def _delay(found: ModelChat) -> float:
    llm = found.ctx.plan_of(found.host.number).models[str(found.chat.agent)]
    with llm.reporting_errors():
        return pause(found.renderer().value(llm.delay))


def leave(ctx: SessionContext, player: PlayerState) -> None:
    """Set the variables of a player's chats as they leave the page.

    If they are the last to leave, a reply that is under way is recorded as far as it was shown.
    That happens before their next step, whose code may read the messages.
    """
    for found in chats_of(ctx, player):
        if [one.number for one in found.present] == [player.number]:
            found.interrupt()
        talk, name, at = found.conversation(), found.key.name, player.position
        was_slow = ctx.tx.variables.newest(player.session, player.key, f"{name}__slow", at.scope)
        values = {
            f"{name}__turns": talk.written_by(player.number),
            f"{name}__slow": next((stored.text == "true" for stored in was_slow), False),
            f"{name}__failed": talk.has_failed,
        }
        ctx.set(player.key, at, values, ValueSource.FLOW)
