"""Lets parked players go on, and parks those whose step an edit of the study has removed.

`retry` is called for every parked player when a study is deployed, and by the admin's "retry"
command. `park_if_stranded` is called before a player's request or deadline is handled.
"""

from proband.runtime.context import SessionContext
from proband.runtime.flow.agent_jobs import wake_agent
from proband.runtime.flow.parking import Resume, park
from proband.runtime.flow.runner import FlowRunner
from proband.runtime.pages.visit import Submission, Visit
from proband.store import payloads
from proband.store.events import EventKind
from proband.store.queries.state import PlayerState
from proband.study.steps.page import Page
from proband.study.steps.waiting import WaitingStep
from proband.study.steps.waves import Wave


def is_stranded(ctx: SessionContext, player: PlayerState) -> bool:
    """Return True if an edit has removed or moved the step at which an active player is."""
    return player.active and not player.parked and not _has_place(ctx, player, on_page=True)


def park_if_stranded(ctx: SessionContext, number: int) -> None:
    player = ctx.player(number)
    if is_stranded(ctx, player):
        error = ctx.plan.study.error(
            f'An edit has removed or moved "{player.position.step}" while someone was there.\n'
            "Put it back and restart, and they will go on."
        )
        park(ctx, number, player.position, Resume.SHOW, error)


def retry(ctx: SessionContext, number: int) -> None:
    """Try again what a parked player was doing when the error stopped them.

    They stay parked if their step is no longer in the study, and are parked again if the error
    recurs.
    """
    player = ctx.player(number)
    if player.parked is None:
        return
    event = ctx.tx.log.event(player.parked)
    parked = event.read(payloads.Parked)
    resume = Resume(parked["resume"])
    if not _has_place(ctx, player, on_page=resume in (Resume.SHOW, Resume.SUBMIT)):
        return
    seconds = max(0, ctx.clock_time - event.time)
    ctx.emit(EventKind.RESUMED, player.key, player.position, payloads.Resumed(seconds=seconds))
    node, scope = ctx.plan_of(number).nodes[player.position.step], player.position.scope
    if resume is Resume.ENTER:
        ctx.stop_clocks_within(number, node)
        FlowRunner(ctx, number).enter(node, scope)
    elif resume is Resume.LEAVE:
        FlowRunner(ctx, number).leave(node, scope)
    elif resume is Resume.SUBMIT:
        typed = ctx.tx.log.event(parked["unjudged"] or 0).read(payloads.Unjudged)["typed"]
        Visit(ctx, ctx.player(number)).submit(Submission(player.visit, typed))
    elif not player.human and node.id in ctx.plan_of(number).pages:
        wake_agent(ctx, number)


def _has_place(ctx: SessionContext, player: PlayerState, on_page: bool) -> bool:
    """Return True if the player's step still exists, inside the same loops.

    With `on_page`, it must also be a step at which a player can stay: a page, a wait or a wave.
    """
    step, scope = player.position
    node = ctx.plan_of(player.number).nodes.get(step)
    if node is None or (on_page and not isinstance(node.step, Page | WaitingStep | Wave)):
        return False
    return node.loops == tuple(loop for loop, _ in scope)
