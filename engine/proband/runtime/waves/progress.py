"""Begins a person's wave when they press Start, and ends it when its time is up."""

from collections.abc import Mapping
from decimal import Decimal

from proband.core.position import Position
from proband.core.waves import PersonWave, WaveState
from proband.runtime.admin.commands import NotApplicable
from proband.runtime.claims import places
from proband.runtime.context import SessionContext
from proband.runtime.flow.runner import FlowRunner
from proband.runtime.pages.visit import Visit
from proband.runtime.waves.context import RuntimeWaveContext
from proband.store import payloads
from proband.store.events import ANSWERS, EventKind, ValueSource
from proband.store.queries.state import PlayerState
from proband.store.waves.outbox import MailState


def awaited_wave(ctx: SessionContext, player: PlayerState) -> PersonWave | None:
    """Return the wave before which a player rests, or None if they are not resting."""
    at_wave = player.position.step in ctx.plan_of(player.number).waves
    if not (at_wave and player.active and not player.parked):
        return None
    return RuntimeWaveContext(ctx, player.number, player.position).current()


def begin(ctx: SessionContext, number: int) -> None:
    """Take a resting player to the first page of their wave, if it is open."""
    wave = awaited_wave(ctx, ctx.player(number))
    if wave and wave.is_open(ctx.cutoff) and not ctx.paused:
        _begin(ctx, wave)


def _begin(ctx: SessionContext, wave: PersonWave) -> None:
    node = ctx.plan_of(wave.number).nodes[wave.at.step]
    ctx.stop_clocks_within(wave.number, node)
    RuntimeWaveContext(ctx, wave.number, wave.at).begin()
    FlowRunner(ctx, wave.number).enter(node, wave.at.scope)


def on_deadline(ctx: SessionContext, player: PlayerState, at: Position) -> None:
    """End the wave at `at` for a player who has not finished it. An agent begins it instead."""
    number, node = player.number, ctx.plan_of(player.number).nodes[at.step]
    context = RuntimeWaveContext(ctx, number, at)
    wave = context.current()
    assert wave
    if wave.state is WaveState.WAITING and not player.human:
        _begin(ctx, wave)
        return
    if visit := Visit.of(ctx, number):
        visit.keep_draft(node)
    elif player.rewound:
        ctx.emit(EventKind.RESTORED, player.key, player.position)
    ctx.stop_clocks_within(number, node)
    places.free_within(ctx, number, node)
    has_answered = wave.state is WaveState.BEGUN and _has_answered(ctx, player)
    context.end(WaveState.PARTIAL if has_answered else WaveState.MISSED, Decimal(0))
    FlowRunner(ctx, number).enter(node, at.scope)


def _has_answered(ctx: SessionContext, player: PlayerState) -> bool:
    """Return True if the player has sent a page or entered anything since they began their wave."""
    log, whose = ctx.tx.log, (player.session, player.key)
    began = next(log.newest_first(*whose, EventKind.BEGAN)).seq
    kinds = EventKind.LEFT, EventKind.SET, EventKind.ACTED, EventKind.RECEIVED
    for event in log.of_kinds(*whose, *kinds, after=began):
        if event.kind == EventKind.SET:
            is_own = event.payload["source"] in ANSWERS - {ValueSource.DEFAULT}
            if is_own and any(v not in (None, [], {}) for v in event.payload["values"].values()):
                return True
        elif not event.payload.get("timed_out"):
            return True
    return False


def open_early(ctx: SessionContext, player: PlayerState) -> None:
    """Open a resting person's wave now, and invite them. It still closes at its own time."""
    wave = awaited_wave(ctx, player)
    if wave is None or not player.human:
        raise NotApplicable("They are not waiting for a wave.")
    if wave.is_open(ctx.now):
        raise NotApplicable("Their wave is open already.")
    ctx.emit(EventKind.OPENED_EARLY, player.key, wave.at)
    for mail in ctx.tx.outbox.of_wave(player.session, player.number, wave.at):
        if mail.reminder == 0 and mail.state is MailState.DUE:
            ctx.tx.outbox.save(mail._replace(due=ctx.now))


def note_link(ctx: SessionContext, player: PlayerState, params: Mapping[str, str]) -> None:
    """Log the parameters of the link by which a person has come back for an open wave.

    The link of an earlier wave does not replace the one that was made for this wave.
    """
    if not (params and (waves := ctx.tx.waves.of(player.session, player.number))):
        return
    *earlier, wave = waves
    if not wave.is_open(ctx.now) or params == wave.params:
        return
    known = [player.params, *(one.params for one in earlier)]
    if params in known and (wave.params or not earlier):
        return
    by = ctx.plan_of(player.number).study.identify
    link = payloads.Identified(label=player.label, params=dict(params), by=by)
    ctx.emit(EventKind.IDENTIFIED, player.key, wave.at, link, player.number)
