"""Lets those who wait at a `Claim` go on, once there is an item or none can come free."""

from typing import cast

from proband.runtime.flow.runner import FlowRunner
from proband.runtime.flow.step_context import RuntimeStepContext
from proband.runtime.groups.handler import WaitingHandler
from proband.study.steps.claims import Claim


class ClaimHandler(WaitingHandler):
    """Sends each waiting player into the `Claim` again when it has an answer for them."""

    waits_for_players = False

    def missing(self) -> None:
        return None

    def try_release(self) -> None:
        scope = self.place.at.scope
        # Someone who is gone would only hold the item up. They are looked at when they return.
        for number in [p.number for p in self.waiting() if not (p.gone or p.parked)]:
            node = self.ctx.plan_of(number).nodes[self.node.id]
            context = RuntimeStepContext(self.ctx, number, node, scope)
            wanted, claims = cast(Claim, node.step).wanted(context), context.claims
            if claims.first_free(wanted) or not claims.may_come_free(wanted):
                FlowRunner(self.ctx, number).enter(node, scope)

    def deadlock_reason(self) -> str:
        return "an item that someone else has reserved"
