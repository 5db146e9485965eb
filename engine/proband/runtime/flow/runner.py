"""Moves a player from step to step, until they reach a page, a wait or the end.

A run starts when a player joins (`sessions.joining`), leaves a page (`pages.visit`) or is released
from a wait (`groups`). What a step does is defined by its class in `study.steps`, which acts
through `step_context.RuntimeStepContext`. A run moves one player, within the caller's transaction.
What follows from it for the others is left to `settle`.
"""

from proband.core import limits
from proband.core.errors import StudyError, UsageError
from proband.core.position import Position, Scope
from proband.core.statuses import MISSED
from proband.runtime.context import SessionContext
from proband.runtime.flow.parking import Resume, park
from proband.runtime.flow.step_context import RuntimeStepContext
from proband.store.events import EventKind, RunKind
from proband.study.steps.base import Node, StepResult


class FlowRunner:
    """Takes one player through the tree of steps.

    It calls each step's `enter`, or a parent's `resume` after its last child, and follows what
    they return. If a step raises an error, what that step wrote is undone and the player is
    parked there.
    """

    def __init__(self, ctx: SessionContext, number: int, back: int | None = None) -> None:
        """Prepare a run. `back` is the visit that Back would lead to from the next page."""
        self._ctx, self._number = ctx, number
        self._plan = ctx.plan_of(number)
        self._step_context = RuntimeStepContext(ctx, number, self._plan.root, (), back)

    def enter(self, node: Node, scope: Scope) -> None:
        """Go on at the start of `node`."""
        self.run(node, scope, Resume.ENTER)

    def leave(self, node: Node, scope: Scope) -> None:
        """Go on after `node`."""
        self.run(node, scope, Resume.LEAVE)

    def leave_waiting_step(self, node: Node, scope: Scope) -> None:
        """Stop the clocks of a waiting step, or of a block around one, and go on after it."""
        self._ctx.stop_clocks_within(self._number, node)
        self.leave(node, scope[: len(node.loops)])

    def release_hold(self) -> None:
        """Let a held player enter the page before which they wait."""
        step, scope = self._ctx.player(self._number).position
        self.run(self._plan.nodes[step], scope, Resume.ENTER, released=True)

    def run(self, node: Node, scope: Scope, phase: Resume, released: bool = False) -> None:
        """Move the player on, and log the arguments so that `verify` can repeat the run."""
        node = self._plan.nodes[node.id]  # It may be a partner's, who follows another version.
        at, back = Position(node.id, scope), self._step_context.back
        with self._ctx.replayable(RunKind.WALK, at, self._number, phase, released, back):
            self._run_steps(node, scope, phase, released)

    def _run_steps(self, node: Node, scope: Scope, phase: Resume, released: bool) -> None:
        ctx, context = self._ctx, self._step_context
        for moves in range(limits.STEPS_WITHOUT_PAGE + 1):
            if phase is Resume.LEAVE and node.next:
                node, phase = node.next, Resume.ENTER
            if phase is Resume.ENTER and node.id in self._plan.after_waves and self._has_missed():
                node, scope = self._plan.ending(MISSED), ()
            # After the last step of a branch, its parent decides what comes next.
            current = node if phase is Resume.ENTER else node.parent or node
            context.node, context.scope, step = current, scope, current.step
            if phase is Resume.ENTER and not (released and moves == 0) and self._is_held(current):
                ctx.emit(EventKind.HELD, context.unit, context.at)
                return
            try:
                with ctx.savepoint(), step.reporting_errors():
                    if moves == limits.STEPS_WITHOUT_PAGE:
                        raise UsageError(
                            f"is in a loop that has run {moves:,} steps without showing a page.\n"
                            "Check the conditions around the loop's pages, and its until=."
                        )
                    entering = phase is Resume.ENTER
                    result = step.enter(context) if entering else step.resume(context, node)
            except StudyError as error:
                park(ctx, self._number, Position(node.id, scope), phase, error)
                return
            if result is StepResult.STAY:
                return
            if isinstance(result, Node):  # A loop may have begun a pass, and so changed the scope.
                node, scope, phase = result, context.scope, Resume.ENTER
            else:
                node, scope, phase = current, scope[: len(current.loops)], Resume.LEAVE

    def _has_missed(self) -> bool:
        """Return True if the time for the player's last wave has run out."""
        wave = self._ctx.tx.waves.last(self._ctx.session.name, self._number)
        return wave is not None and wave.ran_out

    def _is_held(self, node: Node) -> bool:
        """Return True if the admin wants this player to wait before this page."""
        if node.id not in self._plan.pages:
            return False
        player = self._ctx.player(self._number)
        return player.human and (player.hold in ("", node.id) or node.id in self._ctx.session.holds)
