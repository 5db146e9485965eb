"""How a bot chooses its answers, and what a run of bots found."""

import random
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from proband.export.report import run_report
from proband.runtime import gates, moves
from proband.runtime.engine import Engine
from proband.runtime.pages import Sent, Visit
from proband.store.events import Kind
from proband.store.groups import Gate
from proband.store.state import PlayerState
from proband.study import filling
from proband.study.actions import Action
from proband.study.agents import Act
from proband.study.errors import StudyError
from proband.study.fields.base import Attachment
from proband.study.plan import Plan
from proband.study.position import Position

MOST_PAGES = 20_000
_TRIES = 2_000
_ACTS_BEFORE_NEXT = 0.7


@dataclass(frozen=True)
class Move:
    """What a bot is about to send."""

    number: int
    at: Position
    answers: Mapping[str, Any]
    inputs: filling.Sent
    sent: Sent
    shown: list[str]
    """The fields that the page shows once all this is entered."""
    timed: bool
    """Whether the page may be over before the bot is done."""

    @property
    def visit(self) -> int:
        return self.sent.visit


def choose(engine: Engine, token: str, rng: random.Random) -> Move | None:
    """A move that the page will take, or None if there is nothing to do but wait."""
    with engine.looking(token) as (turn, number):
        visit = Visit.of(turn, number)
        if visit is None:
            return None
        page, voice, script = visit.page, visit.voice(), turn.plan.study.bot
        wish = visit.consult(script) if script else {}
        # Waiting makes sense only where something can happen meanwhile.
        if wish is None and (page.live or _is_timed(visit)):
            return None
        offers = [(a, *row) for a in page.actions for row in a.rows(voice).items()]
        if isinstance(wish, Act):
            offer = moves.offer(visit, wish)
            given = {name: value for name, value in wish.answers.items() if name != "item"}
            return _fill(visit, offer, given, rng) if offer[1] else None
        if offers and not wish and (not page.takes_submit or rng.random() < _ACTS_BEFORE_NEXT):
            return _fill(visit, rng.choice(offers), {}, rng)
        return _fill(visit, None, wish or {}, rng) if page.takes_submit else None


def _fill(
    visit: Visit,
    offer: tuple[Action, str, Any] | None,
    given: Mapping[str, Any],
    rng: random.Random,
) -> Move:
    voice = visit.voice()
    action, token, item = offer or (None, None, None)
    form = action.form(token or "", item, {}, voice) if action else visit.page.form({}, voice)
    for _ in range(_TRIES):
        answers = filling.complete(form, given, rng)
        inputs = filling.as_sent(form, answers)
        filled = filling.filled(form, inputs)
        # A file exists only once it is sent, so the server alone can judge it.
        files = {
            n for n, values in inputs.items() if any(isinstance(v, Attachment) for v in values)
        }
        errors = {name: text for name, text in filled.check().errors.items() if name not in files}
        if not errors:
            prefix = action.prefix(token or "") if action else ""
            inputs = {prefix + name: values for name, values in inputs.items()}
            sent, timed = moves.request(visit, inputs, token), visit.page.live or _is_timed(visit)
            return Move(
                visit.player.number, visit.at, answers, inputs, sent, [*filled.shown()], timed
            )
        if answers == given:
            break
    raise refused(visit.turn.plan, visit.at, answers, errors)


def hang(engine: Engine, session: str) -> str | None:
    """Who waits for whom, if no deadline and no job is left that could change it."""
    with engine.db.read() as tx:
        turn = engine.turn(tx, session)
        studies = [turn.plan.name]
        if tx.state.next_deadlines(studies, 1) or tx.jobs.next_due(studies):
            return None
        active = [player for player in tx.state.players(session) if player.active]
        lines = []
        for gate in dict.fromkeys(Gate(p.pool or "", p.position) for p in active if p.pool):
            here = gates.waiting_at(turn, gate)
            others = [*gates.blockers(turn, gate), *gates.blockers(turn, gate, gone=True)]
            reason = "; ".join(
                f"{_names([p])}, who is {'stopped by an error ' * bool(p.parked)}at {p.position}"
                for p in others[:4]
            )
            if gate.at.step in turn.plan.pages:
                reason = "the page to end, but none of them moves"
            step = turn.plan.nodes[gate.at.step].step
            lines.append(
                f"\n  {step.where}: at {gate.at}, {_names(here)} waits for "
                f"{reason or 'more participants than there are'}."
            )
    return f"The study hangs.{''.join(lines[:10])}"


def _names(players: list[PlayerState]) -> str:
    return ", ".join(f"{p.agent or 'participant'} {p.number}" for p in players[:6])


def refused(
    plan: Plan, at: Position, answers: Mapping[str, Any], errors: Mapping[str, str]
) -> StudyError:
    page = plan.pages[at.step]
    reasons = "".join(f"\n  {name}: {message}" for name, message in errors.items())
    return page.mistake(
        f"The bots found no answers that {page} accepts. They last tried {answers!r:.300}:{reasons}"
        "\nIf a person could answer it, tell the bots how with Study(bot=Scripted(...))."
    )


def endless(plan: Plan, at: Position) -> StudyError:
    step = plan.nodes[at.step].step
    return step.mistake(
        f"A bot is still at {step} after {MOST_PAGES:,} turns.\n"
        "Check what ends the loop or the page, or steer the bots with Study(bot=Scripted(...))."
    )


def _is_timed(visit: Visit) -> bool:
    return any(node.step.timed for node in (visit.node, *visit.node.ancestors()))


@dataclass
class Report:
    moves: list[Move] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    statuses: Counter[str] = field(default_factory=Counter)
    unreached: list[str] = field(default_factory=list)
    payments: list[Decimal] = field(default_factory=list)

    def add_problem(self, problem: object) -> None:
        if str(problem) not in self.problems:
            self.problems.append(str(problem))

    def conclude(self, engine: Engine, session: str) -> "Report":
        """Read from the log how it went."""
        with engine.db.read() as tx:
            plan, reached = engine.turn(tx, session).plan, set()
            for event in tx.log.events(session):
                if event.kind == Kind.ARRIVED:
                    reached.add(event.step)
                elif event.kind == Kind.PARKED:
                    self.add_problem(event.payload["error"])
            people = [player for player in tx.state.players(session) if player.kind == "human"]
            try:
                run_report(engine.turn(tx, session))
            except StudyError as error:
                self.add_problem(error)
        self.statuses.update(player.status for player in people)
        self.payments = [plan.study.rates.payment(player.payoff) for player in people]
        self.unreached = [name for name in plan.pages if name not in reached]
        return self
