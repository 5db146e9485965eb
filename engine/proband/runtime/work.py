"""Does the leased jobs: agents' turns and Calls. No write lock is held while their code runs."""

from collections.abc import Callable
from random import Random
from typing import Any, TypeVar, cast

from proband.runtime import acting, clocks, gates, moves
from proband.runtime.engine import Engine
from proband.runtime.pages import Sent, Visit
from proband.runtime.parking import Resume, park, park_all
from proband.runtime.scene import Scene
from proband.store import codec
from proband.store.events import Cause, Source
from proband.store.groups import Gate
from proband.store.jobs import Job
from proband.study import units
from proband.study.errors import StudyError
from proband.study.position import Position
from proband.study.steps.together import Call

T = TypeVar("T")
LEASE_SECONDS = 15


def claim(engine: Engine, limit: int) -> list[Job]:
    studies, now = list(engine.plans), engine.clock()
    with engine.db.read() as tx:
        due = tx.jobs.next_due(studies)
    if due is None or due > now or limit <= 0:
        return []
    with engine.db.write() as tx:
        return tx.jobs.claim(studies, now, now + LEASE_SECONDS, limit)


def do(engine: Engine, job: Job) -> None:
    with engine.db.read() as tx:
        node = engine.turn(tx, job.session).plan.nodes.get(job.at.step)
    if node and isinstance(node.step, Call):
        _call(engine, job, node.step)
    else:
        _agents_turn(engine, job)


def _call(engine: Engine, job: Job, call: Call) -> None:
    gate, result, failure = Gate(job.unit, job.at), None, None
    with engine.db.read() as tx:
        first = tx.groups.first_waiting(job.session, gate)
    if first is not None:
        player = live_player(engine, job.session, first, job.at)
        try:
            with call.blamed():
                result = call.fn(player if call.per == "player" else getattr(player, call.per))
                codec.encode(result)
        except StudyError as error:
            failure = error
    with engine.writing(job.session, Cause.SERVER) as turn:
        if not turn.tx.jobs.finish(job) or first is None:
            return
        for waiting in gates.waiting_at(turn, gate):
            clocks.catch_up(turn, waiting.number)  # A result after the deadline is stale.
        if still := gates.waiting_at(turn, gate):
            if failure:
                park_all(turn, still, failure, Resume.ENTER)
            else:
                gates.complete_call(turn, gate, call, result, Source.CODE)


def _agents_turn(engine: Engine, job: Job) -> None:
    number, sent, failure = int(job.unit[1:]), None, None
    with engine.db.read() as tx:
        turn = engine.turn(tx, job.session)
        seen = turn.player(number).visit
        visit = Visit.of(turn, number)
        try:
            sent = _decide(visit) if visit and visit.at == job.at else None
        except StudyError as error:
            failure = error
    with engine.writing(job.session, Cause.AGENT) as turn:
        held = turn.tx.jobs.finish(job)
        clocks.catch_up(turn, number)
        if held and (visit := Visit.of(turn, number, seen)):
            try:
                if failure:
                    raise failure
                if sent:
                    _apply(visit, sent)
            except StudyError as error:
                park(turn, number, visit.at, Resume.SHOW, error)


def _decide(visit: Visit) -> Sent | None:
    name, plan = visit.player.agent or "", visit.turn.plan
    if name not in plan.study.agents:
        raise plan.study.mistake(f'The agent "{name}" has a seat, but is gone.\nPut it back.')
    move = visit.consult(plan.study.agents[name])
    return None if move is None else moves.as_request(visit, move)


def _apply(visit: Visit, sent: Sent) -> None:
    if sent.action:
        errors = acting.act(visit, sent)
        # That someone else was quicker is part of the game. A bad answer is a bug in the script.
        errors = {name: text for name, text in errors.items() if not name.startswith("_")}
    else:
        errors = visit.submit(sent)
    if errors:
        reasons = "".join(f"\n  {name}: {text}" for name, text in errors.items())
        raise visit.turn.plan.study.agents[visit.player.agent or ""].mistake(
            f'{visit.page} refuses the answers of the agent "{visit.player.agent}":{reasons}\n'
            "Have its function return a valid answer for each required field."
        )


def live_player(
    engine: Engine, session: str, number: int, at: Position | None = None
) -> units.Player:
    """A read-only Player for use outside any transaction, seen from `at` or from where they are."""
    return units.Player(cast(units.Scene, _LiveScene(engine, session, number, at)), number)


class _LiveScene:
    """Each call opens a transaction of its own."""

    def __init__(self, engine: Engine, session: str, number: int, at: Position | None) -> None:
        self._engine, self._session, self._number, self._at = engine, session, number, at
        self._randoms: dict[str, Random] = {}

    def random(self, unit: str) -> Random:
        return self._randoms.setdefault(unit, self._with(lambda scene: scene.random(unit)))

    def __getattr__(self, name: str) -> Any:
        if isinstance(getattr(Scene, name), property):
            return self._with(lambda scene: getattr(scene, name))
        return lambda *arguments: self._with(lambda scene: getattr(scene, name)(*arguments))

    def _with(self, use: Callable[[Scene], T]) -> T:
        with self._engine.db.read() as tx:
            turn = self._engine.turn(tx, self._session)
            return use(Scene(turn, self._number, self._at or turn.player(self._number).position))
