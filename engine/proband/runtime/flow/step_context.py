"""Does for a step what it asks for while a player passes through it.

Steps know nothing of the log or the store. `FlowRunner` passes a `RuntimeStepContext` to their
`enter` and `resume`, and this turns their calls into events. A run stops after `show` for a page,
`wait` for a `Wait` or `Call`, `queue` for a `Match`, or `end` for an `End`. After `wait` and
`queue`, it is `groups.waiting` that lets the player go on.
"""

import hashlib
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar, cast

from proband.core.errors import UsageError
from proband.core.ids import SESSION, Pool, group_key
from proband.core.position import Scope, is_later_pass
from proband.runtime.claims.context import RuntimeClaimContext
from proband.runtime.context import SessionContext
from proband.runtime.flow.agent_jobs import wake_agent
from proband.runtime.flow.ending import end_player, finish
from proband.runtime.flow.scores import stored_answers
from proband.runtime.flow.step_reader import RuntimeStepReader
from proband.runtime.sessions import presence
from proband.runtime.variables.access import StudyData
from proband.runtime.variables.masking import ModelData
from proband.runtime.waves.context import RuntimeWaveContext, code_of
from proband.store import codec, payloads
from proband.store.events import EventKind, ValueSource
from proband.store.queries.groups import WaitingPlace
from proband.study.steps import waiting
from proband.study.steps.base import Node, seconds
from proband.study.steps.page import Page
from proband.study.text.renderer import Renderer, ValueOrFunction, is_function
from proband.study.text.templates import visible_text

T = TypeVar("T")


class RuntimeStepContext(RuntimeStepReader):
    """Implements `StepContext`, from `study.steps.base`, for one player in one transaction.

    `FlowRunner` keeps one for a whole run, and sets its `node` and `scope` for each step.
    """

    def __init__(
        self, ctx: SessionContext, number: int, node: Node, scope: Scope, back: int | None = None
    ) -> None:
        super().__init__(ctx, number, node, scope)
        self.back = back
        """The visit that Back would lead to from the next page."""

    @property
    def renderer(self) -> Renderer:
        return StudyData(self.ctx, self.number, self.at).renderer()

    @property
    def waves(self) -> RuntimeWaveContext:
        return RuntimeWaveContext(self.ctx, self.number, self.at)

    @property
    def claims(self) -> RuntimeClaimContext:
        return RuntimeClaimContext(self.ctx, self.number, self.at)

    def evaluate(self, spec: ValueOrFunction) -> Any:
        """Return a constant as it is, or call a function with the step's unit, read-only."""
        return self._call(spec, writable=False) if is_function(spec) else spec

    @property
    def is_human(self) -> bool:
        return self.ctx.player(self.number).human

    def run(self, fn: Callable[[Any], object]) -> None:
        """Call a function that may write: for each player, or once for a group or the session."""
        if self.node.step.per == "player":
            self._call(fn, writable=True)
        else:
            self.run_once(fn)

    def run_once(self, fn: Callable[[Any], object]) -> None:
        """Call the function and mark the step as done for its unit, unless it is done already."""
        if not self.is_done():
            self._call(fn, writable=True)
            self.ctx.set(self.owner, self.at, {f"{self.node.id}__done": True}, ValueSource.DECISION)

    def is_done(self) -> bool:
        return self._decision(self.owner, "done", self.scope) is not None

    def decide(self, what: str, decision: Callable[[], T]) -> T:
        """Make and log a decision that steers the flow, such as which branch to take.

        For a group or the session, the first player to arrive calls `decision`, and the others get
        the same result. It is stored as the variable `<step id>__<what>`.
        """
        owner, name = self.owner, f"{self.node.id}__{what}"
        shared = None if owner == self.unit else self._decision(owner, what, self.scope)
        value: T = codec.from_text(shared.text) if shared else decision()
        if owner != self.unit and not shared:
            self.ctx.set(owner, self.at, {name: value}, ValueSource.DECISION)
        if self.ctx.player(self.number).rewound:
            before = self._decision(self.unit, what, self.scope, hidden=True)
            if before and before.text != codec.to_text(value):
                # They went Back and take another path, so the old path's values are withdrawn.
                self._withdraw_path(before.seq)
        # Each player has a copy, which stays with them when they are rematched.
        self.ctx.set(self.unit, self.at, {name: value}, ValueSource.DECISION)
        return value

    def draw(self, purpose: str) -> random.Random:
        return self.ctx.draw(self.owner, self.at, purpose)

    def note(self, values: Mapping[str, Any]) -> None:
        """Set variables of the player that follow from the path taken, such as a loop's counter."""
        self.ctx.set(self.unit, self.at, values, ValueSource.FLOW)

    def answers(self, fields: Iterable[str]) -> dict[str, Any]:
        return stored_answers(self.ctx, self.unit, fields, self.scope)

    def begin_pass(self, loop: str, number: int, values: Mapping[str, Any]) -> None:
        self.scope = (*self.scope[: len(self.node.loops)], (loop, number))
        self.note(values)

    def assign(
        self,
        stratum: Sequence[Any],
        pick: Callable[[Mapping[str, int]], str | None],
        values: Mapping[str, Mapping[str, Any]],
    ) -> bool:
        """Put the step's unit into an arm, and set that arm's `values`.

        `pick` gets the number of units in each arm of the pool, and names an arm. Return False if
        it names none.
        """
        ctx, session, owner = self.ctx, self.ctx.session.name, self.owner
        # Inside a ForEach it is the items that are balanced, at whatever place they come.
        pool = pool_name(self.node.id, [*stratum, *self._pass_keys(), *self._cell()])
        assigned = ctx.tx.state.assignment(session, owner, self.at)
        # After Back, or for a group's second member, the draw stands if it still applies.
        kept = (
            assigned[1]
            if assigned and assigned[1] in values and (assigned[0] == pool or owner != self.unit)
            else None
        )
        if assigned and kept is None:
            ctx.emit(EventKind.UNASSIGNED, owner, self.at)
        arm = self.decide("arm", lambda: kept or pick(ctx.tx.state.arms(session, pool)))
        if arm is None:
            return False
        if arm not in values:
            raise UsageError(
                f'has no arm "{arm}" any more.\nKeep its arms the same for a whole group.'
            )
        if assigned is None or ctx.tx.state.assignment(session, owner, self.at) is None:
            held = owner != self.unit or not ctx.player(self.number).gone
            ctx.emit(
                EventKind.ASSIGNED, owner, self.at, payloads.Assigned(pool=pool, arm=arm, held=held)
            )
            if owner != self.unit:
                ctx.set(owner, self.at, values[arm], ValueSource.ASSIGNED)
        ctx.set(self.unit, self.at, values[arm], ValueSource.ASSIGNED)
        return True

    def earlier_arms(self) -> list[str]:
        given = self.ctx.tx.state.arms_given(self.ctx.session.name, self.unit, self.node.id)
        return [arm for scope, arm in given if is_later_pass(self.scope, scope)]

    def forbid_back(self) -> None:
        self.back = None

    def start_clock(self, timeout: ValueOrFunction) -> bool:
        """Start the step's clock, or join the one that the group or session has started.

        Return False if the step has no time limit.
        """
        if timeout is None:
            return False
        ctx, owner = self.ctx, self.owner
        first = owner == self.unit or self._decision(owner, "seconds_allowed", self.scope) is None

        def limit() -> float | None:
            value = self.evaluate(timeout)
            return None if value is None else seconds(value)

        allowed = limit() if owner == self.unit else self.decide("seconds_allowed", limit)
        if allowed is None:
            return False
        due = ctx.clock_time + allowed
        if not first:  # The unit's clock is running, or has run out.
            clocks = ctx.tx.state.deadlines(ctx.session.name, owner)
            due = next((c.due for c in clocks if c.position == self.at), ctx.clock_time)
        for unit in dict.fromkeys([owner, self.unit] if first else [self.unit]):
            ctx.emit(EventKind.CLOCK_SET, unit, self.at, payloads.ClockSet(due=due, fixed=False))
        return True

    def wake_at(self, time: float) -> None:
        """Set a deadline at a fixed time of day, which an outage does not move."""
        self.ctx.emit(
            EventKind.CLOCK_SET, self.unit, self.at, payloads.ClockSet(due=time, fixed=True)
        )

    def stop_clocks(self) -> None:
        self.ctx.emit(EventKind.CLOCK_STOPPED, self.unit, self.at)

    def show(self, live: bool) -> None:
        """Log that the player has arrived at this page. For an agent, also request its move."""
        payload: dict[str, Any] = {"back": self.back}
        if live:
            payload["pool"] = cast(Page, self.node.step).shared(self.renderer)._key
        self.ctx.emit(EventKind.ARRIVED, self.unit, self.at, payload)
        if not self.is_human:
            wake_agent(self.ctx, self.number)

    def wait(self, start_job: bool = False) -> None:
        """Log that the player waits at this `Wait` or `Call`.

        This releases nobody, even if they are the last to arrive: `settle` does that. With
        `start_job`, the first to arrive requests the job that runs the `Call`.
        """
        ctx, place = self.ctx, WaitingPlace(self.owner, self.at)
        first = ctx.tx.groups.first_waiting(ctx.session.name, place) is None
        ctx.emit(EventKind.QUEUED, self.unit, self.at, payloads.Queued(pool=place.pool))
        text = cast(waiting.WaitingStep, self.node.step).text
        if text and ctx.player(self.number).agent in ctx.plan_of(self.number).models:
            # A model is not asked here, but must know later what a person would have read.
            html = ModelData(ctx, self.number, self.at).renderer().html(text, inline=False)
            ctx.emit(
                EventKind.SHOWN,
                self.unit,
                self.at,
                payloads.Shown(page=visible_text(html)),
                self.number,
            )
        if first and start_job:
            ctx.tx.jobs.request(ctx.session.name, place.pool, self.at, ctx.now)

    def queue(self, within: Sequence[str], timeout: ValueOrFunction) -> None:
        """Put the player into the lobby of this `Match`. `groups.lobby` forms the groups later.

        Players share a lobby if they have the same values for the variables named in `within`.
        """
        ctx, plan = self.ctx, self.ctx.plan_of(self.number)
        steps = [step for name in within for step in plan.cohorts.get(name, ())]
        seats = [
            seat for s in steps for seat in ctx.tx.groups.seats(ctx.session.name, self.number, s)
        ]
        cohort = max((seat.group for seat in seats), default=None)
        if cohort is None and not ctx.player(self.number).primary:
            # This agent was seated for one group, which is over.
            end_player(ctx, self.number, plan.root.branches[0][-1])
            return
        stratum = self.evaluate(lambda player: [player[name] for name in within])
        self.start_clock(timeout)
        if ctx.actor == self.number:
            presence.save(ctx, self.number)
        pool = Pool(group_key(cohort) if cohort else SESSION, _digest([*stratum, *self._cell()]))
        ctx.emit(EventKind.QUEUED, self.unit, self.at, payloads.Queued(pool=str(pool)))

    def finish_outer_steps(self) -> None:
        for outer in self.node.ancestors():
            scope = self.scope[: len(outer.loops)]
            outer.step.finish(RuntimeStepContext(self.ctx, self.number, outer, scope))

    def end(self, status: str, code: str | None) -> None:
        """End the player's study. If the step is for a group or the session, end it for all."""
        ctx, node, scope = self.ctx, self.node, self.scope
        members = self.evaluate(lambda unit: [p.number for p in getattr(unit, "players", ())])
        if code is None and ctx.plan_of(self.number).waves:
            code = code_of(ctx, ctx.tx.waves.last(ctx.session.name, self.number))
        finish(ctx, self.number, status, code, self.at, self.at)
        for number in members:
            if ctx.player(number).active:
                end_player(ctx, number, node, scope)

    def _withdraw_path(self, since: int) -> None:
        """Withdraw the values and arms from a path that the player has abandoned by going Back.

        `since` is the sequence number of the event at which that path branched off.
        """
        ctx, player = self.ctx, self.ctx.player(self.number)
        for at in ctx.tx.state.hidden_assignments(player.session, self.unit):
            if at != self.at:
                ctx.emit(EventKind.UNASSIGNED, self.unit, at)
        ctx.emit(EventKind.WITHDRAWN, self.unit, self.at, payloads.Withdrawn(all=True, since=since))
        # A pass of this loop may now be about another item.
        if self.node.step.loop and self.node.step.kind == "for_each":
            ctx.tx.drafts.clear_loop(player, self.node.step.loop)

    def _cell(self) -> list[int]:
        """Return the player's cell as a list of one, or an empty list outside a simulation.

        It goes into a pool's name, because a simulation balances and matches within each cell.
        """
        cell = self.ctx.player(self.number).cell
        return [] if cell is None else [cell]

    def _pass_keys(self) -> list[Any]:
        """Return, for each enclosing loop, its current item's key or else the pass's number."""
        queries, session = self.ctx.tx.variables, self.ctx.session.name
        keys = (
            next(queries.newest(session, self.unit, f"{loop}__key", self.scope[:depth]), None)
            for depth, (loop, _) in enumerate(self.scope, 1)
        )
        return [key.text if key else n for key, (_, n) in zip(keys, self.scope, strict=True)]

    def _call(self, fn: Callable[[Any], Any], writable: bool) -> Any:
        """Call an author's function with the step's unit, and log what it has changed."""
        data = StudyData(self.ctx, self.number, self.at, writable)
        per = self.node.step.per
        unit = data.player if per == "player" else getattr(data.player, per)
        result = self.ctx.plan.code_timer.call(fn, unit)
        data.finish()
        return result


def pool_name(step: str, stratum: Sequence[Any]) -> str:
    """Return the name under which an `Assign` or a `Quota` counts the places of one stratum."""
    return str(Pool(step, _digest(stratum) if stratum else ""))


def _digest(values: Sequence[Any]) -> str:
    """Return a short hash of the values, for use in a pool's name.

    Pools are named in events that have no owner, and which an erasure therefore leaves alone. So
    the name must not spell out anyone's answers.
    """
    return hashlib.sha256(codec.to_text(list(values)).encode()).hexdigest()[:16]
