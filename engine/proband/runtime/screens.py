"""What a player has in front of them."""

from collections.abc import Mapping
from dataclasses import dataclass

from markupsafe import Markup

from proband.runtime.pages import Visit
from proband.runtime.scene import Scene
from proband.runtime.turn import Turn
from proband.runtime.walker import Glance
from proband.store.state import PlayerState, SessionState
from proband.study.errors import StudyError
from proband.study.language import Language
from proband.study.plan import Plan
from proband.study.steps.flow import FINISHED, End
from proband.study.view import View


@dataclass(frozen=True)
class Ending:
    html: Markup
    code: str | None
    link: str | None


@dataclass(frozen=True)
class Screen:
    """A page, an ending, or neither for a player who is parked."""

    plan: Plan
    session: SessionState
    player: PlayerState
    language: Language
    view: View | None = None
    ending: Ending | None = None
    progress: float | None = None
    can_go_back: bool = False
    seconds_left: float | None = None
    """On the clock that runs out first."""
    watch: bool = False
    """Whether the page may be over at any moment."""

    @property
    def state(self) -> str:
        """Changes whenever an open page must be replaced."""
        return f"{self.player.visit}.{self.player.parked or 0}"


def screen(turn: Turn, number: int, errors: Mapping[str, str]) -> Screen:
    """Raises StudyError if the page's own code fails."""
    player = turn.player(number)
    basics = turn.plan, turn.session, player, turn.plan.language(player.language)
    if not player.active:
        return Screen(*basics, ending=_ending(turn, player), progress=1)
    visit = Visit.of(turn, number)
    if visit is None:
        return Screen(*basics, watch=True)
    deadlines = turn.tx.state.deadlines(player.session, player.key)
    return Screen(
        *basics,
        view=visit.page.view(visit.draft(), errors, visit.voice()),
        progress=_progress(visit),
        can_go_back=visit.can_go_back(),
        seconds_left=max(0, deadlines[0].due - turn.now) if deadlines else None,
        watch=visit.page.until is not None,
    )


def _ending(turn: Turn, player: PlayerState) -> Ending:
    voice = Scene(turn, player.number, player.position).voice()
    node = turn.plan.nodes.get(player.position.step)
    html, link = Markup(), None
    if node and isinstance(node.step, End):
        try:
            with node.step.blamed():
                html, link = voice.html(node.step.text, inline=False), node.step.link(voice)
        except StudyError as error:
            turn.errors.append(error)  # An edit since they ended must not cost them their code.
    key = "finished" if player.status == FINISHED else "ended"
    return Ending(
        html or Markup("<p>{}</p>").format(voice.language.message(key)), player.code, link
    )


def _progress(visit: Visit) -> float:
    """The share of pages done, by each enclosing step's own estimate."""
    node, share = visit.node, 0.0
    for parent in node.ancestors():
        branch = parent.branches[node.branch]
        before = sum(sibling.weight for sibling in branch if sibling.index < node.index)
        share = (before + share * node.weight) / (sum(s.weight for s in branch) or 1)
        with parent.step.blamed():
            glance = Glance(visit.turn, visit.player.number, parent, visit.at.scope)
            share = parent.step.progress(glance, node, share)
        node = parent
    return share
