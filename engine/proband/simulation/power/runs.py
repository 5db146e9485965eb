"""Does the runs of a power analysis: each makes up one sample, and tests its comparisons."""

import hashlib
import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from typing import Any

from proband.core.codebook import Variable
from proband.core.errors import ProbandError, did_you_mean
from proband.core.field_kinds import Trait, has_trait
from proband.core.ids import is_part
from proband.export.results import splits
from proband.export.results.clusters import clusters
from proband.export.results.report import run_report
from proband.export.session_set import SessionSet
from proband.export.shapes.payments import payment_due
from proband.runtime.context import SessionContext
from proband.simulation.power.sample import SESSION_NAME, played
from proband.study.agents import Scripted
from proband.study.keys import key_text
from proband.study.loading.loader import load
from proband.study.loading.plan import Plan
from proband.study.reports.compare import Compare
from proband.study.settings import parse_assignments

_MOST_TRIED = 30
"""For each person who is to reach the outcome, so many bots may start."""


@dataclass(frozen=True)
class StatedEffect:
    """Says by how much each arm's outcome exceeds the first arm's, in place of a script."""

    outcome: str
    effect: float
    spread: float
    """The outcome's standard deviation within an arm."""
    by: str
    """The variable that holds the arm."""


@dataclass(frozen=True)
class PowerDesign:
    """Holds all that another process needs for a run. Either `agent` or `stated` is given."""

    study: str
    assignments: tuple[str, ...]
    seed: int
    agent: str | None = None
    stated: StatedEffect | None = None


@dataclass(frozen=True)
class PowerRun:
    """Holds what one run has found."""

    estimates: Mapping[tuple[str, str, str], tuple[Any, float, float, Any]]
    """The level, the estimate, its p-value and the base, by title, column, and level as text."""
    messages: Mapping[str, str]
    """Why a comparison has no estimates, by its title."""
    warnings: Sequence[str]
    cost: Decimal


@cache
def plan_of(study: str) -> Plan:
    return load(study)


def do_runs(design: PowerDesign, n: int, runs: range) -> list[PowerRun]:
    """Do some of the runs with `n` people. A run's seed depends only on the design and on these."""
    plan = plan_of(design.study)
    settings = parse_assignments(list(design.assignments), plan.study.settings)
    seeds = [_seed(design.seed, n, run) for run in runs]
    if design.stated:
        return _with_stated_effect(plan, design.stated, n, seeds, settings)
    agent, results = plan.study.agents[design.agent or ""], []
    assert isinstance(agent, Scripted)
    for seed in seeds:
        with played(plan, agent, n, seed, settings) as ctx:
            sessions = SessionSet(ctx.tx, [SESSION_NAME])
            sessions.throttle.turn_off()
            blocks = run_report(ctx, sessions)
            results.append(_result(blocks, sum(_payments(ctx).values(), Decimal(0)), _stuck(ctx)))
    return results


def require_stated(plan: Plan, outcome: str, effect: float, spread: float, by: str) -> StatedEffect:
    """Check a stated effect against the study. Without `by`, it is about the first `Assign`."""
    variables = plan.codebook.variables
    arms = [variable.name for variable in variables if variable.kind == "assigned"]
    if not arms:
        raise ProbandError("The study assigns no arms, so it has nothing to compare.")
    if by and by not in arms:
        raise ProbandError(f'The study assigns no "{by}".{did_you_mean(by, arms)}')
    if outcome not in (names := outcomes_of(plan)):
        hint = did_you_mean(outcome, names, f"It has: {', '.join(names) or 'none'}.")
        raise ProbandError(
            f'The study has no number or score called "{outcome}".{hint}\n'
            "For any other outcome, such as a choice or a game's result, use --agent."
        )
    if not (abs(effect) < 1e12 and 1e-12 < spread < 1e12):
        raise ProbandError("The effect must be a number, and the spread a number above 0.")
    stated = StatedEffect(outcome, effect, spread, by or arms[0])
    _require_after_arms(variables, stated)
    return stated


def _require_after_arms(variables: Sequence[Variable], stated: StatedEffect) -> None:
    """Refuse an effect on an answer that is given before the arms are assigned."""
    asked = [one for one in variables if one.name == stated.outcome][-1]
    assigned = next(one for one in variables if one.name == stated.by)
    is_earlier = variables.index(asked) < variables.index(assigned)
    if is_earlier and asked.asked and not asked.loops:
        raise ProbandError(
            f'"{asked.name}" is asked before "{stated.by}" is assigned.\n'
            "Choose an outcome that the arms can change."
        )


def outcomes_of(plan: Plan) -> list[str]:
    """Return the names of the numbers that the study asks for, and of its scores."""
    found = (v for v in plan.codebook.variables if not v.personal)
    numbers = (
        v for v in found if v.kind == "score" or (v.asked and has_trait(v.kind, Trait.NUMBER))
    )
    return list(dict.fromkeys(v.name for v in numbers if not is_part(v.name)))


def _with_stated_effect(
    plan: Plan, stated: StatedEffect, n: int, seeds: Sequence[int], settings: Mapping[str, Any]
) -> list[PowerRun]:
    """Play the study once for its arms and groups, and draw the outcome anew for each seed."""
    tried = n
    while True:
        with played(plan, None, tried, seeds[0], settings) as ctx:
            people, unit = _people_with_outcome(ctx, stated)
        if len(people) >= n or tried >= n * _MOST_TRIED:
            break
        # The bots answer at random, so many fail a screening question.
        groups = math.ceil(1.2 * tried * n / max(len(people), tried / 10) / plan.group_size)
        tried = min(groups * plan.group_size, n * _MOST_TRIED)
    people, results = people[:n], []
    short = [f'Only about {len(people)} of {n} reach "{stated.outcome}".'] * (len(people) < n)
    order = splits.in_order(plan.codebook, stated.by, {arm for arm, _, _ in people})
    cost = sum((paid for _, _, paid in people), Decimal(0))
    for rng in map(random.Random, seeds):
        rows = [
            {
                unit: cluster,
                stated.by: arm,
                stated.outcome: rng.gauss(stated.effect * (arm != order[0]), stated.spread),
            }
            for arm, cluster, _ in people
        ]
        base = {stated.by: order[0]} if order else None
        compare = Compare(
            rows, stated.by, stated.outcome, None if unit == "participant" else unit, base=base
        )
        results.append(_result({stated.outcome: compare}, cost, short))
    return results


def _people_with_outcome(
    ctx: SessionContext, stated: StatedEffect
) -> tuple[list[tuple[str, int, Decimal]], str]:
    """Return the arm, cluster and payment of each who was asked for the outcome, and the unit."""
    sessions, split = SessionSet(ctx.tx, [SESSION_NAME]), splits.Split(stated.by)
    sessions.throttle.turn_off()
    units, payments = clusters(sessions, stated.by), _payments(ctx)
    people = [
        (arm, units.of(person.player), payments[person.player.number])
        for person in split.people(sessions, [stated.by, stated.outcome])
        if (arm := split.arms(person).first) != splits.NO_ARM
        if any(stored.name == stated.outcome for stored in person.stored_values)
    ]
    return people, units.unit


def _result(blocks: Mapping[str, Any], cost: Decimal, warnings: Sequence[str]) -> PowerRun:
    compared = {title: block for title, block in blocks.items() if isinstance(block, Compare)}
    if not compared:
        raise ProbandError(
            "The study's report has no Compare, so there is nothing to test.\n"
            "Add one, or state an effect with --outcome, --effect and --spread."
        )
    estimates = {
        (title, one.x, key_text(one.level)): (one.level, one.value, one.p, compare.base[one.x])
        for title, compare in compared.items()
        for one in compare.estimates
    }
    messages = {title: one.message for title, one in compared.items() if one.message}
    own = [text for one in compared.values() for text in one.warnings]
    return PowerRun(estimates, messages, [*warnings, *own], cost)


def _payments(ctx: SessionContext) -> dict[int, Decimal]:
    people = (player for player in ctx.tx.state.players(SESSION_NAME) if player.human)
    return {one.number: payment_due(ctx.tx, ctx.plan.codebook, one).owed for one in people}


def _stuck(ctx: SessionContext) -> list[str]:
    """Return a warning for each step at which someone waited until the session was given up."""
    steps = {p.position.step for p in ctx.tx.state.active(SESSION_NAME) if p.human and not p.gone}
    return [f"Some people never got past {ctx.plan.nodes[step].step}." for step in sorted(steps)]


def _seed(*parts: int) -> int:
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:6])
