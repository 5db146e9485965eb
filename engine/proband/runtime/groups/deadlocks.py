"""Explains who waits for whom when nobody in a session can move.

Bot tests and simulations call this when they have nothing left to do, but not everyone has ended.
"""

from proband.runtime.engine import Engine
from proband.runtime.groups.handler import name_of
from proband.runtime.groups.waiting import handler_at
from proband.store.queries.groups import WaitingPlace


def describe_deadlock(engine: Engine, session: str) -> str | None:
    """Say who waits for whom. Return None if a deadline or a job could still move someone."""
    with engine.db.read() as tx:
        ctx = engine.context(tx, session)
        if tx.state.next_deadlines(engine.runners, 1) or tx.jobs.next_due(engine.runners):
            return None
        if tx.waves.next_opening(engine.runners, ctx.now):
            return None
        active = [player for player in tx.state.players(session) if player.active]
        places = dict.fromkeys(WaitingPlace(p.pool, p.position) for p in active if p.pool)
        lines = [
            f"\n  {handler.node.step.where}: at {place.at}, "
            f"{', '.join(map(name_of, handler.waiting()[:6]))} waits for "
            f"{handler.deadlock_reason()}."
            for place in places
            if (handler := handler_at(ctx, place))
        ]
    return f"The study hangs.{''.join(lines[:10])}"
