"""Keeps people from writing to a language model that has failed.

A group's rule for dropouts normally applies at its next `Wait`. A chat needs its model all the
time, and may have no `Wait` after it, so there the rule applies at once.
"""

from proband.core.ids import group_number
from proband.core.position import Position, parse_scope
from proband.core.statuses import DROPPED, INVALID
from proband.runtime.context import SessionContext
from proband.runtime.groups import membership
from proband.store import payloads
from proband.store.queries.groups import WaitingPlace
from proband.study.chats.chat import Chat
from proband.study.loading.plan import Plan


def handle_failed_models(ctx: SessionContext, place: WaitingPlace) -> None:
    """If the page at `place` has a group's chat, apply the rule for each model that has failed."""
    plan = ctx.plan_at(place)
    if not (plan.models and (chats := _chats_at(plan, place.at))):
        return
    if (group := group_number(place.pool)) is None:
        return
    for model in (member for member in membership.members(ctx, group) if member.kind == "llm"):
        chatting = ctx.waiting_at(place)
        if not chatting or any(player.parked for player in chatting):
            return
        if model.active and model.gone and any(p.human and not p.gone for p in chatting):
            is_due = membership.can_still_arrive(ctx, model, place.at)
            if is_due or _chats_at(plan, model.position) & chats:
                membership.drop(ctx, [model])
        if ctx.player(model.number).status in (INVALID, DROPPED):
            # The model may have had the same chat on a page of its own, in another branch.
            ended = ctx.tx.log.event(ctx.player(model.number).visit).read(payloads.Ended)
            left_at = Position(ended["from"][0], parse_scope(ended["from"][1]))
            needed_at = left_at if _chats_at(plan, left_at) & chats else place.at
            membership.handle_leavers(ctx, group, needed_at, ctx.waiting_at(place))


def _chats_at(plan: Plan, at: Position) -> set[tuple[str, object]]:
    """Return the name and the scope of each chat on the page at this position."""
    page = plan.pages.get(at.step)
    actions = page.actions if page else ()
    return {(action.name, at.scope) for action in actions if isinstance(action, Chat)}
