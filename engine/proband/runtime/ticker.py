"""Fires deadlines and marks silent players as gone, without waiting for a request.

On a server, `services.background` calls `Ticker.heartbeat` and `Ticker.tick` several times a
second. The `Sandbox` and simulations call `tick` as they move their own clock. The work goes on in
`flow.deadlines.catch_up` and `sessions.presence.mark_gone`.
"""

from functools import partial

from proband.core.ids import is_player, number_of
from proband.runtime.context import SessionContext
from proband.runtime.engine import Engine
from proband.runtime.flow import recovery
from proband.runtime.flow.deadlines import (
    HEARTBEAT_SECONDS,
    OUTAGE_SECONDS,
    catch_up,
    end_outage,
    stop_expired_clock,
)
from proband.runtime.sessions import presence
from proband.store.events import Cause
from proband.store.queries.state import Deadline
from proband.store.sql import Unavailable
from proband.store.transaction import Transaction

_BATCH = 50


class Ticker:
    """Does the time-driven work for the sessions that one `Engine` runs."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._last_heartbeat = engine.clock()
        engine.db.on_recovery = self._end_full_disk

    def _end_full_disk(self, tx: Transaction) -> None:
        """Give back all the time in which no answer could be saved, however short it was."""
        engine = self._engine
        for name in sorted(engine.plans.keys() & engine.runners):
            end_outage(tx, engine.plans[name], engine.clock(), tolerance=0)

    def heartbeat(self) -> None:
        """Record that the server is running, so that the length of an outage can be measured.

        If this process has been silent for too long, give the lost time back to the running clocks.
        A `Sandbox` has no outages, and does not call this.
        """
        engine, now = self._engine, self._engine.clock()
        if now - self._last_heartbeat < HEARTBEAT_SECONDS:
            return
        engine.db.check()
        was_out = now - self._last_heartbeat > OUTAGE_SECONDS
        with engine.db.read() as tx:
            engine.load_published(tx)
            engine.check_versions(tx)
            timed = tx.state.next_deadlines(engine.runners, 1)
        if timed or was_out:
            with engine.transaction(exclusive=was_out) as tx:
                now = engine.clock()
                for name in sorted(engine.runners):
                    if was_out:
                        end_outage(tx, engine.plans[name], now, OUTAGE_SECONDS)
                    else:
                        tx.deployments.save_heartbeat(name, now)
        self.save_presence()
        self._last_heartbeat = now

    def tick(self) -> bool:
        """Handle one batch of passed deadlines and silent players. Return True if there was any."""
        engine, now = self._engine, self._engine.clock()
        with engine.db.read() as tx:
            engine.load_published(tx)
            deadlines = tx.state.next_deadlines(engine.runners, _BATCH, engine.stalls.cutoff(now))
            absent = tx.presence.next_expiries(self._engine.runners, _BATCH, now)
        if absent or deadlines:
            self.save_presence()
        for name, number, _ in absent:
            engine.write_for_clock(name, number, partial(_mark_if_expired, number=number))
        for deadline in deadlines:
            if is_player(deadline.unit):
                fire = partial(_fire, deadline=deadline)
                engine.write_for_clock(deadline.session, number_of(deadline.unit), fire)
            else:
                with engine.writing(deadline.session, Cause.CLOCK) as ctx:
                    stop_expired_clock(ctx, deadline)
        return bool(deadlines or absent)

    def next_due(self) -> float | None:
        """Return when the next deadline, presence expiry or job is due, or None if none is."""
        self.save_presence()
        with self._engine.db.read() as tx:
            times = [deadline.due for deadline in tx.state.next_deadlines(self._engine.runners, 1)]
            times += [
                expires for _, _, expires in tx.presence.next_expiries(self._engine.runners, 1)
            ]
            times += filter(None, [tx.jobs.next_due(self._engine.runners)])
        return min(times, default=None)

    def save_presence(self) -> None:
        """Write the signs of life that the engine has collected in memory since the last call."""
        expiries, self._engine.expiries = self._engine.expiries, {}
        if expiries:
            try:
                with self._engine.transaction() as tx:
                    tx.presence.extend(expiries)
            except Unavailable:
                self._engine.expiries = expiries | self._engine.expiries
                raise


def _mark_if_expired(ctx: SessionContext, number: int) -> None:
    if ctx.tx.presence.has_expired(ctx.session.name, number, ctx.now):
        presence.mark_gone(ctx, number)


def _fire(ctx: SessionContext, deadline: Deadline) -> None:
    if ctx.player(number := number_of(deadline.unit)).active:
        recovery.park_if_stranded(ctx, number)
        catch_up(ctx, number)
    else:
        stop_expired_clock(ctx, deadline)
