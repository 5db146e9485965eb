"""Prepares a simulation: builds its design, estimates its cost, and finds a session to resume."""

import itertools
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from proband.agents.bots import BotsCannotAnswer
from proband.agents.llm.logged_tries import Price
from proband.agents.llm.settings import default_model
from proband.core import limits
from proband.core.errors import ProbandError, did_you_mean
from proband.runtime.sessions import lifecycle
from proband.runtime.sessions.lifecycle import EntryPolicy, SessionOptions
from proband.runtime.sessions.simulation_design import Cell, Design
from proband.services.in_memory import engine_in_memory
from proband.simulation.runner import Runner
from proband.store import codec
from proband.store.database import Database
from proband.store.events import EventKind
from proband.store.queries.state import SessionState
from proband.store.transaction import Transaction
from proband.study.loading.plan import Plan
from proband.study.settings import require_setting
from proband.study.steps.loops import Loop

_SAMPLE_SIZE = 8
_MAX_PASSES = 100


@dataclass(frozen=True)
class CostEstimate:
    """Holds the calls, tokens and money that a simulation is expected to need."""

    calls: int
    tokens_in: int
    tokens_out: int
    cost: Decimal | None
    """The cost is None if a model has no price."""
    gave_up: str | None = None
    """The reason why the stand-ins stopped early, if they did. The figures then cover only part."""

    def __str__(self) -> str:
        money = "" if self.cost is None else f", which cost about {self.cost:.2f}"
        figures = (
            f"{self.calls:,} calls, with {self.tokens_in:,} tokens in and "
            f"{self.tokens_out:,} out{money}."
        )
        if self.gave_up is None:
            return f"About {figures}"
        return (
            f"The estimate is incomplete, because the bots could not finish: {self.gave_up}\n"
            f"Up to that point, it takes about {figures} Set a budget to limit the rest."
        )


class _EndlessLoop(ProbandError):
    """Stops an estimate whose stand-ins, answering at random, never meet a `Loop`'s condition."""


def cross(
    plan: Plan,
    agents: Sequence[str],
    n: int,
    models: Sequence[str],
    temperatures: Sequence[float],
    vary: Mapping[str, Sequence[Any]],
) -> Design:
    """Check the arguments, and return a design with one cell for each of their combinations."""
    known = plan.study.agents
    for name in agents or [""]:
        if name not in known:
            hint = did_you_mean(name, known, f"Its agents are: {', '.join(known)}.")
            hint = hint if known else '\nGive it one: Study(agents={"model": LLM()}).'
            raise ProbandError(f'The study has no agent "{name}".{hint}')
    for key, values in vary.items():
        require_setting(key, plan.study.settings)
        if isinstance(values, str) or not values:
            raise ProbandError(f'"{key}" needs a list of values to vary.')
    if vary and any(node.step.per == "session" for node in plan.nodes.values()):
        raise ProbandError(
            "The study has a step for the whole session, so its settings cannot vary within one.\n"
            "Simulate once for each value, with --set."
        )
    if not all(0 <= temperature <= 100 for temperature in temperatures):
        raise ProbandError("A temperature must be a number from 0 to 100.")
    size = len(agents) * max(1, len(models)) * max(1, len(temperatures))
    for values in vary.values():
        size *= len(values)
    if not 1 <= n * size <= limits.SIMULATED:
        raise ProbandError(
            f"A simulation can have 1 to {limits.SIMULATED:,} participants, not {n * size:,}."
        )
    factors: list[Any] = [agents, models or [None], temperatures or [None], *vary.values()]
    crossed = itertools.product(*factors)
    cells = [Cell(a, m, t, dict(zip(vary, rest, strict=True))) for a, m, t, *rest in crossed]
    return Design(tuple(cells), n, "" if models else default_model())


def estimate(plan: Plan, options: SessionOptions, price: Price | None) -> CostEstimate:
    """Estimate what a simulation will use, without calling a model.

    Stand-ins play a sample of the cells in memory. Their prompts are measured, and the totals are
    scaled up to the whole design.
    """
    design = options.design
    assert design
    n = min(design.n, plan.group_size)
    count = min(len(design.cells), max(1, _SAMPLE_SIZE // n))
    cells = [design.cells[place * len(design.cells) // count] for place in range(count)]
    sample = Design(tuple(cells), min(design.n, n * max(1, _SAMPLE_SIZE // (n * count))))
    trial = replace(options, name="estimate", seed=options.seed or 0, stand_ins=True, design=sample)
    with closing(engine_in_memory(plan, trial).db) as db:
        failure = None
        try:
            Runner(db, plan, "estimate", sample, 1, price).run(
                lambda *_: _require_loops_to_end(db, plan)
            )
        except ProbandError as error:
            failure = error
        with db.read() as tx:
            calls = [e.payload for e in tx.log.events("estimate") if e.kind == EventKind.PROMPTED]
    # In an estimate, `ask` returns a fixed sentence instead of a model's reply. Any later failure
    # may be caused by that sentence, and not by a mistake in the study.
    used_placeholder = any(one.get("in_call") and "chat" not in one for one in calls)
    if failure and not (used_placeholder or isinstance(failure, BotsCannotAnswer | _EndlessLoop)):
        raise failure
    factor = Decimal(len(design.cells) * design.n) / (count * sample.n)
    priced = all(one["cost"] is not None for one in calls)
    return CostEstimate(
        round(len(calls) * factor),
        round(sum(one["tokens"][0] for one in calls) * factor),
        round(sum(one["tokens"][1] for one in calls) * factor),
        sum(Decimal(one["cost"]) for one in calls) * factor if priced and calls else None,
        str(failure).partition("\n")[0] if failure else None,
    )


def _require_loops_to_end(db: Database, plan: Plan) -> None:
    """Raise `_EndlessLoop` if a model's stand-in has made too many passes of an untimed `Loop`."""
    with db.read() as tx:
        positions = [p.position for p in tx.state.active("estimate") if p.agent in plan.models]
    for at in positions:
        outer = [node.step for node in plan.nodes[at.step].ancestors()]
        if not any(step.timed for step in outer):
            for step in outer:
                if isinstance(step, Loop) and dict(at.scope)[str(step.name)] > _MAX_PASSES:
                    raise _EndlessLoop(f"{step} was not over after {_MAX_PASSES} passes.")


def session_options(
    design: Design, name: str | None, settings: Mapping[str, Any], seed: int | None
) -> SessionOptions:
    """Return the options for a simulated session, which nobody can join by its public link."""
    return SessionOptions(name, settings, seed, entry=EntryPolicy.INVITED, design=design)


def find_unfinished(tx: Transaction, plan: Plan, options: SessionOptions) -> SessionState | None:
    """Return the session that an earlier run with the same options started, or None.

    If the options name a session, it is returned even if it is complete, and it is an error if that
    session was started with other options.
    """
    assert options.design
    wanted = (
        codec.dumps(options.design.stored()),
        codec.dumps(lifecycle.stored_settings(plan, options.settings)),
    )

    def matches(session: SessionState) -> bool:
        same = session.study == plan.name and (session.design, session.settings) == wanted
        return same and options.seed in (None, session.seed)

    if options.name is None:
        found = (s for s in reversed(tx.state.sessions()) if matches(s))
        return next((s for s in found if not s.closed or tx.state.count_active(s.name)), None)
    session = tx.state.session(options.name)
    if session and not matches(session):
        raise ProbandError(
            f'The session "{session.name}" was started with other options.\n'
            "To resume it, give the same agents, number, models (or PROBAND_MODEL), settings and "
            "seed. To start a new session, choose another name."
        )
    return session
