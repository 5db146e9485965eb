"""What a player has in front of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast

from markupsafe import Markup

from proband.runtime.glance import Glance
from proband.runtime.pages import Sent, Visit
from proband.runtime.scene import Scene
from proband.runtime.turn import Turn
from proband.runtime.watching import Watch
from proband.store.state import PlayerState, SessionState
from proband.study.errors import StudyError
from proband.study.language import Language
from proband.study.plan import Plan
from proband.study.steps.flow import FINISHED, OWN_ENDINGS, End
from proband.study.steps.together import Gate
from proband.study.view import View


@dataclass(frozen=True)
class Ending:
    html: Markup
    code: str | None
    link: str | None


@dataclass(frozen=True)
class Screen:
    """A page, a wait or an ending; or none of them, for a player who is parked."""

    plan: Plan
    session: SessionState
    player: PlayerState
    language: Language
    watch: Watch
    view: View | None = None
    waiting: Markup | None = None
    ending: Ending | None = None
    progress: float | None = None
    can_go_back: bool = False

    @property
    def seconds_left(self) -> float | None:
        return self.watch.seconds_left

    @property
    def missing(self) -> str:
        """A sentence on how many a waiting page lacks, if that is known."""
        number = self.watch.missing
        key = "missing_one" if number == 1 else "missing"
        return self.language.message(key, number=number) if number else ""


@dataclass(frozen=True)
class Refusal:
    sent: Sent
    errors: Mapping[str, str]


def screen(turn: Turn, number: int, watch: Watch, refused: Refusal | None = None) -> Screen:
    """Raises StudyError if the page's own code fails."""
    player = turn.player(number)
    basics = turn.plan, turn.session, player, turn.plan.language(player.language), watch
    if not player.active:
        return Screen(*basics, ending=_ending(turn, player), progress=1)
    if player.parked:
        return Screen(*basics)
    progress, visit = _progress(turn, player), Visit.of(turn, number)
    if visit is None:
        return Screen(*basics, waiting=_waiting(turn, player), progress=progress)
    typed, errors = visit.draft(), dict[str, str]()
    if refused and refused.errors and refused.sent.visit == player.visit:
        # What was typed into an action is in no draft.
        typed, errors = {**refused.sent.typed, **typed}, dict(refused.errors)
    view = visit.page.view(typed, errors, visit.voice())
    return Screen(*basics, view=view, progress=progress, can_go_back=visit.can_go_back())


def _waiting(turn: Turn, player: PlayerState) -> Markup:
    voice = Scene(turn, player.number, player.position).voice()
    step = cast(Gate, turn.plan.nodes[player.position.step].step)
    with step.blamed():
        html = voice.html(step.text, inline=False)
    return html or _paragraph(voice.language, "working" if step.kind == "call" else "waiting")


def _paragraph(language: Language, key: str) -> Markup:
    return Markup("<p>{}</p>").format(language.message(key))


def _ending(turn: Turn, player: PlayerState) -> Ending:
    voice = Scene(turn, player.number, player.position).voice()
    node = turn.plan.nodes.get(player.position.step)
    html, link = Markup(), None
    if player.human and node and isinstance(node.step, End):
        try:
            with node.step.blamed():
                html, link = voice.html(node.step.text, inline=False), node.step.link(voice)
        except StudyError as error:
            turn.errors.append(error)  # An edit since they ended must not cost them their code.
    key = player.status if player.status in (FINISHED, *OWN_ENDINGS) else "ended"
    return Ending(html or _paragraph(voice.language, key), player.code, link)


def _progress(turn: Turn, player: PlayerState) -> float:
    """The share of pages done, by each enclosing step's own estimate."""
    node, share = turn.plan.nodes[player.position.step], 0.0
    for parent in node.ancestors():
        branch = parent.branches[node.branch]
        before = sum(sibling.weight for sibling in branch if sibling.index < node.index)
        share = (before + share * node.weight) / (sum(s.weight for s in branch) or 1)
        with parent.step.blamed():
            glance = Glance(turn, player.number, parent, player.position.scope)
            share = parent.step.progress(glance, node, share)
        node = parent
    return share
