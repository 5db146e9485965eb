"""Does for a `Wave` what it asks for while a player passes through it."""

import datetime as dt
from collections.abc import Sequence
from decimal import Decimal

from proband.core.ids import player_key
from proband.core.position import Position
from proband.core.waves import PersonWave, WaveState
from proband.runtime.context import SessionContext
from proband.runtime.sessions import presence
from proband.runtime.waves.zones import zone_of
from proband.store import codec, payloads
from proband.store.events import Cause, EventKind


class RuntimeWaveContext:
    """Implements `WaveContext`, from `study.steps.contexts`, for one player at one wave."""

    def __init__(self, ctx: SessionContext, number: int, at: Position) -> None:
        self._ctx, self._number, self._at = ctx, number, at
        self._unit, self._session = player_key(number), ctx.session.name
        self._waves = ctx.plan_of(number).waves

    @property
    def now(self) -> float:
        return self._ctx.now

    def zone(self) -> dt.tzinfo:
        return zone_of(self._ctx, self._number)

    def current(self) -> PersonWave | None:
        wave = self._ctx.tx.waves.last(self._session, self._number)
        return wave if wave and wave.at == self._at else None

    def previous(self) -> PersonWave | None:
        latest = self._ctx.tx.waves.latest(self._session, self._number, 2)
        return next((wave for wave in latest if wave.at != self._at), None)

    def has_time(self, wave: PersonWave) -> bool:
        step = self._waves.get(wave.at.step)
        return step is not None and step.at is not None

    def can_go_straight_on(self) -> bool:
        player, before = self._ctx.player(self._number), self.previous()
        if not player.human or before is None:
            return not player.gone
        step = self._waves.get(before.at.step)
        has_code = step is not None and (step.code is not None or step.redirect is not None)
        is_there = self._ctx.cause is Cause.PARTICIPANT and not player.gone
        return is_there and before.state is WaveState.DONE and not has_code

    def schedule(self, opens: float, closes: float | None, grace: float | None) -> PersonWave:
        times = payloads.Scheduled(opens=opens, closes=closes, grace=grace)
        self._ctx.emit(EventKind.SCHEDULED, self._unit, self._at, times)
        return self._required()

    def plan_mails(self, invitation: float | None, reminders: Sequence[float]) -> None:
        ctx = self._ctx
        if ctx.plan_of(self._number).study.contact and ctx.player(self._number).human:
            dues = {n: due for n, due in enumerate([invitation, *reminders]) if due is not None}
            ctx.tx.outbox.add(ctx.session, self._number, self._at, dues)

    def rest(self) -> None:
        ctx, wave = self._ctx, self._required()
        ctx.emit(EventKind.RESTED, self._unit, self._at)
        ctx.tx.presence.forget(self._session, self._number)
        # An agent has no Start button, so its deadline is the opening.
        due = wave.closes if ctx.player(self._number).human else wave.opens
        if due is not None:
            clock = payloads.ClockSet(due=due, fixed=True)
            ctx.emit(EventKind.CLOCK_SET, self._unit, self._at, clock)

    def begin(self) -> PersonWave:
        self._ctx.emit(EventKind.BEGAN, self._unit, self._at)
        if self._ctx.player(self._number).human:
            presence.save(self._ctx, self._number)
        return self._required()

    def end(self, status: WaveState, fee: Decimal) -> PersonWave:
        payload = payloads.WaveEnded(status=status.value, fee=str(fee or 0))
        self._ctx.emit(EventKind.WAVE_ENDED, self._unit, self._at, payload)
        self._ctx.tx.outbox.cancel(self._session, self._number)
        return self._required()

    def _required(self) -> PersonWave:
        wave = self.current()
        assert wave
        return wave


def code_of(ctx: SessionContext, wave: PersonWave | None) -> str | None:
    """Return the completion code that a person has earned by a wave, if any."""
    step = wave and ctx.plan_of(wave.number).waves.get(wave.at.step)
    if not (wave and step and wave.state is WaveState.DONE):
        return None
    unit, name = player_key(wave.number), f"{step.variable}__code"
    stored = next(ctx.tx.variables.newest(ctx.session.name, unit, name, wave.at.scope), None)
    return str(codec.from_text(stored.text)) if stored else None
