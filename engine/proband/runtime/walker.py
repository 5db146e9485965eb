"""Moves a player through steps until they come to rest."""

import hashlib
import random
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from proband.runtime.parking import Resume, park
from proband.runtime.scene import Scene
from proband.runtime.turn import Turn
from proband.store import codec
from proband.store.events import Kind, Source
from proband.store.facts import Fact
from proband.study import limits
from proband.study.errors import Misuse, StudyError
from proband.study.position import Position, Scope
from proband.study.steps.base import Node, Outcome
from proband.study.units import player_key
from proband.study.voice import Spec, Voice, is_function

T = TypeVar("T")


class Glance:
    """One player inside one step, read-only."""

    def __init__(self, turn: Turn, number: int, node: Node, scope: Scope) -> None:
        self.turn = turn
        self.number = number
        self.unit = player_key(number)
        self.node = node
        self.scope = scope

    @property
    def at(self) -> Position:
        return Position(self.node.id, self.scope)

    def recall(self, what: str) -> Any:
        fact = self._decision(what, self.scope[: len(self.node.loops)])
        if fact is None:
            raise Misuse(
                "was put around this participant by an edit, after they had passed its start.\n"
                "Undo the edit until they have finished."
            )
        return codec.from_text(fact.text)

    def _decision(self, what: str, scope: Scope, hidden: bool = False) -> Fact | None:
        name, session = f"{self.node.id}__{what}", self.turn.session.name
        return next(self.turn.tx.facts.newest(session, self.unit, name, scope, hidden), None)


class Walker(Glance):
    def __init__(self, turn: Turn, number: int, back: int | None = None) -> None:
        """`back` is the visit that Back would lead to from the next page."""
        super().__init__(turn, number, turn.plan.root, ())
        self._back = back

    def enter(self, node: Node, scope: Scope) -> None:
        self._go(node, scope, Resume.ENTER)

    def leave(self, node: Node, scope: Scope) -> None:
        """Go on after `node`."""
        self._go(node, scope, Resume.LEAVE)

    def _go(self, node: Node, scope: Scope, phase: Resume) -> None:
        for moves in range(limits.STEPS_WITHOUT_PAGE + 1):
            if phase is Resume.LEAVE and node.next:
                node, phase = node.next, Resume.ENTER
            self.node = node if phase is Resume.ENTER else node.parent or node
            self.scope, step = scope, self.node.step
            try:
                with self.turn.attempt(), step.blamed():
                    if moves == limits.STEPS_WITHOUT_PAGE:
                        raise Misuse(
                            f"is in a loop that has run {moves:,} steps without showing a page.\n"
                            "Check the conditions around the loop's pages, and its until=."
                        )
                    move = step.enter(self) if phase is Resume.ENTER else step.resume(self, node)
            except StudyError as error:
                park(self.turn, self.number, Position(node.id, scope), phase, error)
                return
            if move is Outcome.STAY:
                return
            if isinstance(move, Node):
                node, scope, phase = move, self.scope, Resume.ENTER
            else:
                node, scope, phase = self.node, scope[: len(self.node.loops)], Resume.LEAVE

    # What a step may ask for: see `Walk`.

    @property
    def voice(self) -> Voice:
        return Scene(self.turn, self.number, self.at).voice()

    def evaluate(self, spec: Spec) -> Any:
        return self._call(spec, writable=False) if is_function(spec) else spec

    def run(self, fn: Callable[[Any], object]) -> None:
        self._call(fn, writable=True)

    def decide(self, what: str, decision: Callable[[], T]) -> T:
        value = decision()
        if self.turn.player(self.number).rewound:
            before = self._decision(what, self.scope, hidden=True)
            if before and before.text != codec.to_text(value):
                # The path now differs from the one before Back, so what lay on that one goes.
                self.turn.emit(Kind.WITHDRAWN, self.unit, self.at, {"all": True})
        self.turn.set(self.unit, self.at, {f"{self.node.id}__{what}": value}, Source.DECISION)
        return value

    def draw(self, purpose: str) -> random.Random:
        return self.turn.draw(self.unit, self.at, purpose)

    def note(self, values: Mapping[str, Any]) -> None:
        self.turn.set(self.unit, self.at, values, Source.FLOW)

    def begin_pass(self, loop: str, number: int, values: Mapping[str, Any]) -> None:
        self.scope = (*self.scope[: len(self.node.loops)], (loop, number))
        self.note(values)

    def assign(
        self,
        stratum: Sequence[Any],
        pick: Callable[[Mapping[str, int]], str | None],
        values: Mapping[str, Mapping[str, Any]],
    ) -> bool:
        turn, session = self.turn, self.turn.session.name
        if turn.tx.state.arm(session, self.unit, self.at) is not None:
            return True  # They went back and came again: the draw stands.
        # The event has no owner, so it must not spell out the answers that make up the stratum.
        digest = hashlib.sha256(codec.to_text(list(stratum)).encode()).hexdigest()[:16]
        pool = f"{self.at}|{digest}" if stratum else str(self.at)
        arm = pick(turn.tx.state.arms(session, pool))
        if not self.decide("placed", lambda: arm is not None) or arm is None:
            return False
        payload = {"pool": pool, "arm": arm, "held": not turn.player(self.number).gone}
        turn.emit(Kind.ASSIGNED, self.unit, self.at, payload)
        turn.set(self.unit, self.at, values[arm], Source.ASSIGNED)
        return True

    def forbid_back(self) -> None:
        self._back = None

    def start_clock(self, seconds: float) -> None:
        payload = {"due": self.turn.now + seconds, "fixed": False}
        self.turn.emit(Kind.CLOCK_SET, self.unit, self.at, payload)

    def wake_at(self, time: float) -> None:
        self.turn.emit(Kind.CLOCK_SET, self.unit, self.at, {"due": time, "fixed": True})

    def stop_clocks(self) -> None:
        self.turn.emit(Kind.CLOCK_STOPPED, self.unit, self.at)

    def show(self) -> None:
        self.turn.emit(Kind.ARRIVED, self.unit, self.at, {"back": self._back})

    def end(self, status: str, code: str | None) -> None:
        turn, player = self.turn, self.turn.player(self.number)
        turn.emit(Kind.ENDED, self.unit, self.at, {"status": status, "code": code})
        turn.tx.drafts.clear(player)
        turn.tx.uploads.drop_unsent(player.session, self.number)
        turn.tx.presence.forget(player.session, self.number)

    def _call(self, fn: Callable[[Any], Any], writable: bool) -> Any:
        scene = Scene(self.turn, self.number, self.at, writable)
        result = fn(scene.player)
        scene.finish()
        return result
