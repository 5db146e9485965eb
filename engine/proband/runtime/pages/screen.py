"""Builds the `Screen` that describes what a player sees now. It writes nothing.

`Engine.show` calls `screen`, and `web.rendering.screen` passes the result to the theme's templates.
Studies may bring their own templates, so the attributes of `Screen` must keep their names.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast

from markupsafe import Markup

from proband.core.errors import StudyError
from proband.core.ids import field_of
from proband.core.statuses import MISSED, TOOK_PART, message_key
from proband.runtime.context import SessionContext
from proband.runtime.flow.step_reader import RuntimeStepReader
from proband.runtime.pages.updates import PollState
from proband.runtime.pages.visit import Submission, Visit
from proband.runtime.sessions import completion_codes
from proband.runtime.variables.access import StudyData
from proband.runtime.variables.masking import MaskedData
from proband.runtime.waves import resting
from proband.runtime.waves.context import code_of
from proband.runtime.waves.progress import awaited_wave
from proband.store import payloads
from proband.store.queries.state import PlayerState, SessionState
from proband.study.forms.reminders import reminders_of
from proband.study.forms.view import REMINDED, FormData, View
from proband.study.loading.plan import Plan
from proband.study.steps.flow import End
from proband.study.steps.waiting import WaitingStep
from proband.study.text.language import Language
from proband.study.text.masked import MASK
from proband.study.text.renderer import Renderer

_OWN_TEXTS = {MISSED: ["wave_missed", "ended"], TOOK_PART: ["took_part"]}
"""The messages of two of Proband's own endings. An author's `End` with such a status has others."""


@dataclass(frozen=True)
class Ending:
    """Holds the last page's text, the completion code and the link to follow from there."""

    html: Markup
    code: str | None
    link: str | None


@dataclass(frozen=True)
class Screen:
    """Holds everything that a template needs to show one player's current screen.

    At most one of `view` (a page), `waiting` (a waiting page's text), `rest` (the page between two
    waves) and `ending` is set. None is set for a player who is parked.
    """

    plan: Plan
    session: SessionState
    player: PlayerState
    language: Language
    watch: PollState
    messages: tuple[str, ...]
    """The admin's messages that the player has not confirmed yet, oldest first."""
    view: View | None = None
    waiting: Markup | None = None
    ending: Ending | None = None
    progress: float | None = None
    can_go_back: bool = False
    wait_left: float | None = None
    """How many seconds of the page's minimum time are left, or None if it has none."""
    chat: View | None = None
    """The chat on a waiting page, if it has one."""
    rest: resting.Rest | None = None

    @property
    def form(self) -> View | None:
        """Return the part of the screen that can be sent: the page, or a waiting page's chat."""
        return self.view or self.chat

    @property
    def seconds_left(self) -> float | None:
        return self.watch.seconds_left

    @property
    def has_stand_ins(self) -> bool:
        return self.session.stand_ins and bool(self.plan.models)

    @property
    def paused(self) -> bool:
        return self.session.paused is not None and self.player.active

    @property
    def missing(self) -> str:
        """Return a sentence on how many more players a wait needs, or "" if none or unknown."""
        number = self.watch.missing
        key = "missing_one" if number == 1 else "missing"
        return self.language.message(key, number=number) if number else ""


@dataclass(frozen=True)
class SubmissionResult:
    """Holds a submission and its errors, if any, so that the page can be shown with them."""

    sent: Submission
    errors: Mapping[str, str]


def screen(
    ctx: SessionContext,
    number: int,
    watch: PollState,
    refused: SubmissionResult | None = None,
    masked: bool = False,
) -> Screen:
    """Return the player's screen. Raise `StudyError` if the page's own code fails.

    With `masked`, personal answers are hidden. If the page's code would show one all the same, a
    notice takes the place of the page.
    """
    player = ctx.player(number)
    data = (MaskedData if masked else StudyData)(ctx, number, player.position)
    renderer = data.renderer()
    basics = (
        ctx.plan_of(number),
        ctx.session,
        player,
        renderer.language,
        watch,
        _messages(ctx, player),
    )
    has_bar = ctx.plan_of(number).study.progress_bar
    if not player.active:
        ending = _ending(ctx, player, data)
        return Screen(*basics, ending=ending, progress=1 if has_bar else None)
    if player.parked:
        return Screen(*basics)
    if wave := awaited_wave(ctx, player):
        return Screen(*basics, rest=resting.rest(ctx, wave, data))
    progress, visit = _progress(ctx, player) if has_bar else None, Visit.of(ctx, number)
    if visit is None:
        text, chat = _waiting_text(ctx, player, renderer), _chat(ctx, player, renderer, refused)
        return Screen(*basics, waiting=text, progress=progress, chat=chat)
    typed = _masked_draft(visit, refused.sent if refused else None) if masked else visit.draft()
    errors = dict[str, str]()
    if refused and refused.errors and refused.sent.visit == player.visit:
        # The draft does not hold what was typed into an action's fields.
        typed, errors = {**refused.sent.typed, **typed}, dict(refused.errors)
    elif REMINDED in typed and not player.rewound:
        # The next press goes on, so a reload must not take away a reminder that nobody has read.
        errors = reminders_of(visit.page.form(typed, renderer), typed[REMINDED])
    view = visit.page.view(typed, errors, renderer)
    if isinstance(data, MaskedData) and data.gives_away(view):
        return Screen(*basics, waiting=_paragraph(renderer.language, "veiled"), progress=progress)
    can_go_back, wait_left = visit.can_go_back(), visit.wait_left()
    return Screen(
        *basics, view=view, progress=progress, can_go_back=can_go_back, wait_left=wait_left
    )


def _masked_draft(visit: Visit, submission: Submission | None) -> FormData:
    """Return the draft, but of personal fields only what came with this very request."""
    personal = {field.name: field for field in visit.page.fields if field.personal}
    fresh = submission if submission and submission.visit == visit.player.visit else Submission(0)
    typed = {}
    for name, values in visit.draft().items():
        field = personal.get(field_of(name))
        if field is None or (name in fresh.files and field.upload_bytes()):
            typed[name] = values
        elif name in fresh.typed:
            typed[name] = fresh.typed[name]
    return typed


def _messages(ctx: SessionContext, player: PlayerState) -> tuple[str, ...]:
    """Return the unconfirmed messages, oldest first. Each one's event names the one before."""
    texts, seq = list[str](), player.message
    while seq:
        payload = ctx.tx.log.event(seq).read(payloads.Messaged)
        texts.append(payload["text"])
        seq = payload["after"]
    return tuple(reversed(texts))


def _waiting_text(ctx: SessionContext, player: PlayerState, renderer: Renderer) -> Markup:
    """Return the text for a player who is held or at a waiting step."""
    if player.held:
        return _paragraph(renderer.language, "held")
    step = cast(WaitingStep, ctx.plan_of(player.number).nodes[player.position.step].step)
    with step.reporting_errors():
        html = renderer.html(step.text, inline=False)
    return html or _paragraph(renderer.language, step.default_message)


def _chat(
    ctx: SessionContext, player: PlayerState, renderer: Renderer, result: SubmissionResult | None
) -> View | None:
    """Return a waiting page's chat, with the message that has just been refused, if any."""
    visit = Visit.of_waiting(ctx, player.number)
    if visit is None:
        return None
    if result and result.errors and result.sent.visit == player.visit:
        return visit.page.view(result.sent.typed, result.errors, renderer)
    return visit.page.view({}, {}, renderer)


def _paragraph(language: Language, key: str) -> Markup:
    return Markup("<p>{}</p>").format(language.message(key))


def _ending(ctx: SessionContext, player: PlayerState, data: StudyData) -> Ending:
    plan, renderer = ctx.plan_of(player.number), data.renderer()
    node = plan.nodes.get(player.position.step)
    html, link = Markup(), None
    if player.erased:
        return Ending(_paragraph(renderer.language, "ended"), None, None)
    if player.human and node and isinstance(end := node.step, End):
        try:
            with end.reporting_errors():
                html = renderer.html(end.text, inline=False)
                link = renderer.source.render_text(
                    lambda: Markup.escape(end.link(renderer) or "")
                ).unescape()
        except StudyError as error:
            # An edit or an erasure since they ended must not cost them their code.
            if not ctx.session.erasures:
                ctx.errors.append(error)
    link = completion_codes.redirect(ctx.session, player, link)
    code, language = completion_codes.code_of(ctx.session, player), renderer.language
    if not html:
        is_own = node is not None and node.parent is plan.root and node.branch == 1
        keys = _OWN_TEXTS.get(player.status) if is_own else None
        html = Markup().join(_paragraph(language, k) for k in keys or [message_key(player.status)])
    if plan.waves:
        wave = ctx.tx.waves.last(player.session, player.number)
        link = link or resting.link_of(ctx, wave, type(data))
        if (earned := code_of(ctx, wave)) not in (None, code):
            html += Markup('<p>{} <b dir="ltr">{}</b></p>').format(language.message("code"), earned)
    # A lab's computer must stay on its seat's page, so it gets no link.
    return Ending(html, code, link if link and link != MASK and player.seat is None else None)


def _progress(ctx: SessionContext, player: PlayerState) -> float:
    """Estimate the share of the study, or of their wave, that the player has done, from 0 to 1.

    Each enclosing step, from the innermost outwards, turns the share of its branch into its own.
    """
    node, share = ctx.plan_of(player.number).nodes[player.position.step], 0.0
    for parent in node.ancestors():
        branch = parent.branches[node.branch]
        before = sum(sibling.weight for sibling in branch if sibling.index < node.index)
        share = (before + share * node.weight) / (sum(s.weight for s in branch) or 1)
        if parent.step.kind == "wave":
            break
        with parent.step.reporting_errors():
            reader = RuntimeStepReader(ctx, player.number, parent, player.position.scope)
            share = parent.step.progress(reader, node, share)
        node = parent
    return share
