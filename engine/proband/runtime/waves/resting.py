"""Describes what a person sees between two waves. It writes nothing."""

from contextlib import suppress
from dataclasses import dataclass

from markupsafe import Markup

from proband.core.errors import StudyError
from proband.core.waves import PersonWave, WaveState
from proband.runtime.context import SessionContext
from proband.runtime.sessions.completion_codes import filled_in
from proband.runtime.variables.access import StudyData
from proband.runtime.waves import letters
from proband.runtime.waves.context import RuntimeWaveContext, code_of
from proband.runtime.waves.zones import zone_of
from proband.study.text.masked import MASK

_JUST_NOW_SECONDS = 60
_SAME_SITTING_SECONDS = 3600


@dataclass(frozen=True)
class Rest:
    """Holds what a template needs for the page between two waves."""

    wave: PersonWave
    is_open: bool
    opens: str
    """When the wave opens, in the person's language and time zone."""
    closes: str | None
    html: Markup
    """The author's own text, if any."""
    before: str | None
    """How the wave before has ended: "done", "partial" or "missed"."""
    code: str | None
    """The completion code of the wave before."""
    link: str | None
    """The address to which that wave sends them on."""
    is_fresh: bool
    """True if they have finished that wave just now, so that the page follows `link` by itself."""
    gets_mail: bool


def rest(ctx: SessionContext, wave: PersonWave, data: StudyData) -> Rest:
    """Return the page on which a person waits for this wave."""
    renderer, zone = data.renderer(), zone_of(ctx, wave.number)
    step, language = ctx.plan_of(wave.number).waves[wave.at.step], renderer.language
    with step.reporting_errors():
        html = renderer.html(step.text, inline=False)
    before, is_open = (
        RuntimeWaveContext(ctx, wave.number, wave.at).previous(),
        wave.is_open(ctx.now),
    )
    since = ctx.now - (before.ended or 0) if before else 0
    # Next to the Start button, an old code could be taken for that of the new wave.
    if is_open and before and (wave.params or not is_same_sitting(ctx, before)):
        before = None
    return Rest(
        wave,
        is_open,
        language.moment(wave.opens, zone),
        None if wave.closes is None else language.moment(wave.closes, zone),
        html,
        before.state if before else None,
        code_of(ctx, before),
        link_of(ctx, before, type(data)),
        since < _JUST_NOW_SECONDS,
        ctx.can_mail and letters.address_of(ctx, wave.number) is not None,
    )


def is_same_sitting(ctx: SessionContext, wave: PersonWave) -> bool:
    """Return True if a person has done this wave within the last hour."""
    return wave.state is WaveState.DONE and ctx.now - (wave.ended or 0) < _SAME_SITTING_SECONDS


def link_of(ctx: SessionContext, wave: PersonWave | None, data: type[StudyData]) -> str | None:
    """Return the address to which a wave sends a person who has done it, if any."""
    step = wave and ctx.plan_of(wave.number).waves.get(wave.at.step)
    if not (wave and step and wave.state is WaveState.DONE):
        return None
    player, renderer = ctx.player(wave.number), data(ctx, wave.number, wave.at).renderer()
    # An edit since they finished it must not stop them.
    with suppress(StudyError), step.reporting_errors():
        link = renderer.source.render_text(lambda: Markup.escape(step.link(renderer) or ""))
        if player.human and player.seat is None and link != MASK:
            params = {**player.params, **wave.params}
            return filled_in(link.unescape(), params, player.label, code_of(ctx, wave)) or None
    return None
