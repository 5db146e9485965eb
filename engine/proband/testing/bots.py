"""How a bot chooses its answers, and what a run of bots found."""

import random
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from proband.runtime.engine import Engine
from proband.runtime.pages import Visit
from proband.store.events import Kind
from proband.study import filling
from proband.study.errors import Misuse, StudyError
from proband.study.fields.base import Attachment
from proband.study.plan import Plan
from proband.study.position import Position

MOST_PAGES = 20_000
_TRIES = 2_000


@dataclass(frozen=True)
class Move:
    """What a bot is about to send."""

    number: int
    at: Position
    visit: int
    answers: Mapping[str, Any]
    sent: filling.Sent
    timed: bool
    shown: list[str]
    """The fields that the page shows once all this is entered."""


def choose(engine: Engine, token: str, rng: random.Random) -> Move | None:
    """Answers that the page will take, or None if there is nothing to do but wait."""
    with engine.looking(token) as (turn, number):
        visit = Visit.of(turn, number)
        if visit is None or not visit.page.takes_submit:
            return None
        voice, page = visit.voice(), visit.page
        form = page.form({}, voice)
        given = _scripted(visit)
        if given is None:
            return None
        for _ in range(_TRIES):
            answers = filling.complete(form, given, rng)
            sent = filling.as_sent(form, answers)
            # A file exists only once it is sent, so the server alone can judge it.
            files = {
                n for n, values in sent.items() if any(isinstance(v, Attachment) for v in values)
            }
            filled = filling.filled(form, sent)
            errors = filled.check().errors
            errors = {name: message for name, message in errors.items() if name not in files}
            if not errors:
                return Move(
                    number,
                    visit.at,
                    visit.player.visit,
                    answers,
                    sent,
                    _is_timed(visit),
                    [*filled.shown()],
                )
            if answers == given:
                break
        raise refused(turn.plan, visit.at, answers, errors)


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


def _scripted(visit: Visit) -> Mapping[str, Any] | None:
    script = visit.turn.plan.study.bot
    if script is None:
        return {}
    voice = visit.voice()
    view = visit.page.view({}, {}, voice)
    with script.blamed():
        given = script.fn(visit.voice().player, view)
        if given is not None and not isinstance(given, Mapping):
            raise Misuse(f"returned {given!r}.\nReturn a dict of answers, or {{}} for random ones.")
    # Waiting makes sense only where something can happen meanwhile.
    return {} if given is None and not _is_timed(visit) else given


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
        self.statuses.update(player.status for player in people)
        self.payments = [plan.study.rates.payment(player.payoff) for player in people]
        self.unreached = [name for name in plan.pages if name not in reached]
        return self
