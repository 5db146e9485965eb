"""Holds what all three kinds of bot run share: choosing a move, and the report on the run."""

import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal

from proband.agents.bots import BotMove, choose_move
from proband.core.errors import StudyError
from proband.core.position import Position
from proband.export.results.report import run_report
from proband.export.shapes.payments import payment_due
from proband.runtime.claims.review import review
from proband.runtime.engine import Engine
from proband.runtime.pages.visit import Visit
from proband.store.events import Cause, EventKind
from proband.store.queries.claims import ItemState
from proband.study.loading.plan import Plan
from proband.study.steps.base import Node
from proband.testing.undrawn import undrawn_questions

MAX_PAGES = 20_000


def choose(engine: Engine, token: str, rng: random.Random) -> BotMove | None:
    """Return the next move of the bot with this token, or None if it can only wait."""
    with engine.read_as_player(token) as (ctx, number):
        visit = Visit.of(ctx, number)
        return choose_move(visit, rng) if visit else None


def batches(plan: Plan, count: int) -> list[range]:
    """Return the bots that start together, by their index.

    In a study with a collection, half of them come later, so that they find the others' items.
    """
    half = count // 2 // plan.group_size * plan.group_size
    is_split = plan.claims and half and not plan.needs_everyone
    return [range(half), range(half, count)] if is_split else [range(count)]


def pass_reviews(engine: Engine, session: str) -> None:
    """Pass all contributions that wait for a review, so that the later bots can claim them."""
    with engine.writing(session, Cause.ADMIN) as ctx:
        for name in ctx.tx.claims.names(session):
            items = ctx.tx.claims.items(session, name)
            for number in [one.item for one in items if one.state == ItemState.REVIEW]:
                review(ctx, name, number, passed=True)


def endless_error(plan: Plan, at: Position) -> StudyError:
    """Return the error for a bot that never gets to the end of the study."""
    step = plan.nodes[at.step].step
    return step.error(
        f"A bot is still at {step} after {MAX_PAGES:,} tries.\n"
        "Check what ends the loop or the page, or steer the bots with Study(bot=Scripted(...))."
    )


@dataclass
class Report:
    """Collects what happened in a run of bots, for `proband test` to print."""

    moves: list[BotMove] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    statuses: Counter[str] = field(default_factory=Counter)
    unreached: list[str] = field(default_factory=list)
    untaken: list[str] = field(default_factory=list)
    """A sentence for each branch and each `End` that no bot took."""
    buttons_needed: list[str] = field(default_factory=list)
    """The study's buttons for the admin that were pressed because no bot could move."""
    buttons_unused: list[str] = field(default_factory=list)
    """Those of its buttons that were never on offer, or that refused every press."""
    payments: list[Decimal] = field(default_factory=list)
    arms: dict[str, dict[str, tuple[int, int]]] = field(default_factory=dict)
    """For each `Assign` and arm: how many bots it got, and how many neither left nor are gone."""
    faults: Counter[str] = field(default_factory=Counter)
    session: str = ""

    def add_problem(self, problem: object) -> None:
        if str(problem) not in self.problems:
            self.problems.append(str(problem))

    def conclude(self, engine: Engine, session: str) -> "Report":
        """Complete the report from the session's log, and check that the study's `report` runs."""
        with engine.db.read() as tx:
            plan, reached = engine.context(tx, session).plan, set()
            decisions: dict[str, set[bool]] = {}
            for event in tx.log.events(session):
                if event.kind in (EventKind.ARRIVED, EventKind.ENDED):
                    reached.add(event.step)
                elif event.kind == EventKind.SET:
                    holds = event.payload["values"].get(f"{event.step}__holds")
                    if holds is not None:
                        decisions.setdefault(event.step, set()).add(holds)
                elif event.kind == EventKind.PARKED:
                    self.add_problem(event.payload["error"])
            self.session = session
            quotas = {step.id for step in plan.codebook.steps if step.kind == "quota"}
            for step, arm, given, kept in tx.roster.assignment_counts(session):
                if step not in quotas:
                    self.arms.setdefault(step.removeprefix("assign_"), {})[arm] = given, kept
            people = [player for player in tx.state.players(session) if player.kind == "human"]
            self.payments = [payment_due(tx, plan.codebook, one).payment for one in people]
            try:
                run_report(engine.context(tx, session))
            except StudyError as error:
                self.add_problem(error)
        self.statuses.update(player.status for player in people)
        self.unreached = [name for name in plan.pages if name not in reached]
        # After an error, it is no news that the bots did not get everywhere.
        if not self.problems:
            self.untaken = list(
                dict.fromkeys(_untaken(plan.root.branches[0][:-1], reached, decisions))
            )
            self.untaken += undrawn_questions(plan, self.moves)
        return self


def _untaken(
    nodes: list[Node], reached: set[str], decisions: dict[str, set[bool]]
) -> Iterator[str]:
    """Yield a sentence for each branch and `End` that no bot took, but not for those inside one.

    `decisions` has the results of each `If` that a bot has passed.
    """
    for node in nodes:
        step, branches = node.step, node.branches
        if step.kind == "end" and node.id not in reached:
            yield f"{step.where}: No bot came to {step}."
        elif step.kind == "if" and len(results := decisions.get(node.id, set())) == 1:
            (holds,) = results
            skipped = branches[holds]
            ends = [str(inner.step) for inner in skipped if inner.step.kind == "end"]
            outcome = f", so none came to {ends[0]}" if ends else ""
            bots = "every bot" if holds else "no bot"
            yield f"{step.where}: This condition held for {bots}{outcome}."
            branches = [branches[not holds]]
        elif step.kind == "if" and not results:
            continue
        for branch in branches:
            yield from _untaken(branch, reached, decisions)
