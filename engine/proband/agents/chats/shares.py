"""Keeps one person's chats from using more than their share of a session's budget."""

from decimal import Decimal

from proband.runtime.context import SessionContext
from proband.store import codec
from proband.store.events import EventKind
from proband.store.queries.state import PlayerState

_PEOPLE_WITHOUT_SIZE = 10
"""Among how many people the budget is shared in a session that has no size."""


def has_share_left(ctx: SessionContext, player: PlayerState) -> bool:
    """Return True if the replies to this player have cost less than their share.

    A simulation has no shares. It stops at its budget, and can be resumed.
    """
    budget = codec.loads(ctx.session.budget)
    if not budget or ctx.session.design:
        return True
    people = ctx.session.size or _PEOPLE_WITHOUT_SIZE
    events = ctx.tx.log.of_kinds(player.session, player.key, EventKind.PROMPTED)
    calls = [e.payload for e in events if "chat" in e.payload and not e.payload["cached"]]
    spent = {
        "tokens": Decimal(sum(sum(call["tokens"]) for call in calls)),
        "money": sum((Decimal(call["cost"] or 0) for call in calls), Decimal(0)),
    }
    return all(spent[kind] * people < Decimal(limit) for kind, limit in budget.items())
