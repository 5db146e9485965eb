"""Defines what the runtime can ask about a place at which players wait.

The subclasses are in `waiting` and `lobby`. Get the one for a place with `waiting.handler_at`.
"""

from collections.abc import Iterator
from typing import ClassVar

from proband.core.ids import Pool, group_number, is_group
from proband.runtime.context import SessionContext
from proband.runtime.groups import membership
from proband.store.queries.groups import WaitingPlace
from proband.store.queries.state import PlayerState


class WaitingHandler:
    """Decides when the players at one waiting place may go on.

    A waiting step's `enter` only puts the player in the queue. Everything after that is done by
    the subclass that `waiting.HANDLERS` names for the step. Settling, deadlines, polling, the
    monitor and the deadlock report all ask it.
    """

    waits_for_players: ClassVar[bool] = True
    """False if the wait does not end by others arriving. The monitor then blames nobody for it."""

    takes_anyone = False
    """True if any new arrival would do, so that no particular player is missing."""

    def __init__(self, ctx: SessionContext, place: WaitingPlace) -> None:
        self.ctx = ctx
        self.place = place
        self.plan = ctx.plan_at(place)
        self.node = self.plan.nodes[place.at.step]

    def try_release(self) -> None:
        """Let the waiting players go on, if what they wait for has happened."""

    def on_timeout(self, number: int) -> None:
        """Handle a player whose time limit at this place has just passed."""
        self.try_release()

    def waiting(self) -> list[PlayerState]:
        return self.ctx.waiting_at(self.place)

    def blockers(self) -> Iterator[PlayerState]:
        """Yield the players who have yet to come here, and have their page open."""
        return self._still_to_come(gone=False)

    def gone_blockers(self) -> Iterator[PlayerState]:
        """Yield the players who have yet to come here, but are gone."""
        return self._still_to_come(gone=True)

    def _still_to_come(self, gone: bool) -> Iterator[PlayerState]:
        pool = Pool.parse(self.place.pool)
        # A cohort's lobby waits for all its members, whichever smaller group they are in now.
        group = None if pool.stratum else group_number(pool.owner)
        ctx = self.ctx
        if group is None:
            others = membership.others(ctx, self.place, gone)
        else:
            others = map(
                ctx.player, ctx.tx.groups.elsewhere(ctx.session.name, group, self.place, gone)
            )
        return (one for one in others if membership.can_still_arrive(ctx, one, self.place.at))

    def missing(self) -> int | None:
        """Return how many more players must come, or None if that cannot be known."""
        session, tx = self.ctx.session, self.ctx.tx
        if is_group(self.place.unit):
            return sum(1 for gone in (False, True) for _ in self._still_to_come(gone))
        if session.admits and session.size is None:
            return None
        not_joined = (session.size or 0) - session.people if session.admits else 0
        waiting = tx.groups.count_waiting(session.name, self.place)
        return not_joined + tx.state.count_active(session.name) - waiting

    def deadlock_reason(self) -> str:
        """Finish the sentence "They wait for ...", for a session in which nobody can move."""
        blockers = [*self.blockers(), *self.gone_blockers()]
        return (
            "; ".join(
                f"{name_of(p)}, who is {'stopped by an error ' * bool(p.parked)}at {p.position}"
                for p in blockers[:4]
            )
            or "more participants than there are"
        )


def name_of(player: PlayerState) -> str:
    return f"{player.agent or 'participant'} {player.number}"
