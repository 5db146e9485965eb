"""Notes who is typing in a group's chat, so that the other members can be shown that."""

from proband.core.ids import group_key
from proband.runtime.groups import membership
from proband.runtime.pages.visit import Visit
from proband.study.chats.chat import Chat, sender_name

_SECONDS = 5
"""How long one sign of typing lasts. A page sends one every three seconds while someone types."""


def note(visit: Visit, name: str) -> None:
    """Note that the player is typing in the chat with this name, if that shows it."""
    ctx, player = visit.ctx, visit.player
    chat = next((action for action in visit.page.actions if action.name == name), None)
    if isinstance(chat, Chat) and (unit := _group_that_sees(visit, chat)):
        ctx.tx.chats.note_typing(player.session, unit, name, player.number, ctx.now + _SECONDS)


def end(visit: Visit, chat: Chat) -> None:
    """Note that the player has sent what they were typing."""
    player = visit.player
    if player.group and chat.show_typing and not chat.private:
        key = player.session, group_key(player.group), chat.name, player.number
        visit.ctx.tx.chats.end_typing(*key)


def names(visit: Visit, chat: Chat) -> dict[int, str]:
    """Return, by player, the sentence that says that another member is typing."""
    if not _group_that_sees(visit, chat):
        return {}
    language = visit.renderer().language
    return {
        other.number: language.message(
            "typing", name=sender_name(other.member or other.number, other.role, language)
        )
        for other in membership.members(visit.ctx, visit.player.group or 0)
        if other.number != visit.player.number
    }


def _group_that_sees(visit: Visit, chat: Chat) -> str | None:
    """Return the key of the group that sees who types in this chat, if any.

    Nobody sees it in a group in which an agent has a seat, because it would give the agent away.
    """
    group = visit.player.group
    if not group or not chat.show_typing or chat.private or visit.page.per == "session":
        return None
    has_only_people = all(member.human for member in membership.members(visit.ctx, group))
    return group_key(group) if has_only_people else None
