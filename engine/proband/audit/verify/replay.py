"""Replays each logged run of study code on the logged inputs, and reports what differs.

A run is the events that study code caused in one go (see `SessionContext.replayable`). All other
events are inputs, and are copied. No language model is called.
"""

from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import groupby
from typing import Any

from proband.audit.verify.compare import Comparison
from proband.audit.verify.findings import Difference, Findings, where, whose
from proband.audit.verify.replay_store import ReplayStore, spaced
from proband.audit.verify.study_code import PlanOf
from proband.core.errors import InfrastructureError, ProbandError
from proband.core.numbers import plain
from proband.core.position import Position, parse_scope
from proband.runtime.admin import study_actions
from proband.runtime.context import SessionContext
from proband.runtime.flow.parking import Resume
from proband.runtime.flow.runner import FlowRunner
from proband.runtime.groups import leaving, waiting
from proband.runtime.groups.lobby import MatchHandler
from proband.runtime.pages import actions, ticks
from proband.runtime.pages.visit import Visit
from proband.runtime.sessions.lifecycle import require_session
from proband.runtime.sessions.versions import VersionCache
from proband.store import codec
from proband.store.database import open_database
from proband.store.events import Cause, Event, EventKind, RunKind
from proband.store.queries.groups import WaitingPlace
from proband.store.transaction import Transaction
from proband.study.text.renderer import UNSET

ERASED = "it needs what has been erased or left out"
FAILED = "the study's code failed there at the time"
_MODEL_EVENTS = (EventKind.SHOWN, EventKind.SENT, EventKind.PROMPTED)


class _Undo(Exception):
    """Raised to roll back a replayed run, so that the replay goes on from the logged events."""


def replay(tx: Transaction, name: str, plan_of: PlanOf, findings: Findings) -> None:
    """Replay the session `name` in a database in memory, and compare each run and payoff."""
    with closing(open_database(None)) as db, db.write() as scratch:
        store = ReplayStore(scratch)
        for events in _runs_and_inputs(tx, name):
            if not (events[0].call and _replay_run(store, plan_of, events, findings)):
                for event in events:
                    store.copy(event)
        for old, new in zip(tx.state.players(name), store.state.players(name), strict=True):
            if old.payoff != new.payoff:
                totals = plain(old.payoff), plain(new.payoff)
                findings.differ(Difference(whose(old.key), "the total payoff", *totals))


def _runs_and_inputs(tx: Transaction, name: str) -> Iterator[list[Event]]:
    """Yield the log, renumbered by `spaced`, as lists that each hold one run or one input."""
    for _, events in groupby(tx.log.by_runs(name), lambda event: event.run or event.seq):
        # Models' prompts and replies are not part of the state. Their answers are logged
        # separately, as inputs.
        if kept := [spaced(e) for e in events if e.kind not in _MODEL_EVENTS]:
            yield kept


def _replay_run(
    store: ReplayStore, plan_of: PlanOf, logged: list[Event], findings: Findings
) -> bool:
    """Replay one run and report its differences. Return True if its new events were kept.

    Return False if the run was skipped, failed or took another path. The caller must then copy the
    logged events instead.
    """
    first = logged[0]
    assert first.call
    kind, step, scope, *arguments = first.call
    at, unit = Position(step, parse_scope(scope)), first.subject
    if any(event.erased or event.kind == EventKind.PARKED for event in logged):
        findings.skip(ERASED if any(event.erased for event in logged) else FAILED, unit, at)
        return False
    plan, session = plan_of(first.version), require_session(store, first.session)
    ctx = SessionContext(
        store, plan, session, first.time, Cause(first.cause), VersionCache(plan_of)
    )
    ctx.is_replay = True
    store.log.expect(logged)
    store.has_read_erased = False
    with suppress(_Undo), store.savepoint():
        try:
            _run(ctx, RunKind(kind), at, arguments, first.payload)
        except InfrastructureError:
            raise
        except Exception as error:
            problem = str(error) if isinstance(error, ProbandError) else repr(error)
            failure = Difference(where(unit, at), f"the {kind}", "possible", f"not: {problem}")
            differences, fits = [failure], False
        else:
            compared = Comparison(
                logged, [e for e in store.log.written if e.kind != EventKind.SHOWN]
            )
            differences, fits = compared.differences, compared.same_path
        if differences and store.has_read_erased:
            findings.skip(ERASED, unit, at)
            raise _Undo
        findings.runs += 1
        for difference in differences:
            findings.differ(difference)
        if not fits:
            raise _Undo
        return True
    return False


def _run(
    ctx: SessionContext, kind: RunKind, at: Position, arguments: list[Any], first: dict[str, Any]
) -> None:
    """Call the runtime as the logged run did.

    `first` is the payload of the run's first event. For an action or a button, it holds the input.
    """
    if kind is RunKind.MATCH:
        plan = ctx.plan_at(WaitingPlace(arguments[0], at))
    else:
        plan = ctx.plan_of(0 if kind is RunKind.BUTTON else arguments[0])
    if at.step and at.step not in plan.nodes:
        raise ProbandError(f'the study has no step "{at.step}"')
    if kind is RunKind.WALK:
        number, phase, released, back = arguments
        FlowRunner(ctx, number, back).run(plan.nodes[at.step], at.scope, Resume(phase), released)
    elif kind is RunKind.GATE:
        waiting.run_on_release(ctx, at, *arguments)
    elif kind is RunKind.MATCH:
        pool, present, out_of_time = arguments
        MatchHandler(ctx, WaitingPlace(pool, at)).form_groups(present, out_of_time)
    elif kind is RunKind.TICK:
        ticks.run_tick(ctx, at, *arguments)
    elif kind is RunKind.LEAVE:
        leaving.run_on_leave(ctx, at, *arguments)
    elif kind is RunKind.BUTTON:
        study_actions.perform(ctx, first["action"], first["key"], codec.decode(first["values"]))
    else:
        _run_action(Visit(ctx, ctx.player(arguments[0])), arguments[1], first)


def _run_action(visit: Visit, token: str, logged: dict[str, Any]) -> None:
    """Perform a logged action again. Raises ProbandError if it is unavailable or refused."""
    action = next((a for a in visit.page.actions if a.name == logged["action"]), None)
    rows = action.rows(visit.renderer()) if action else {}
    if action is None or token not in rows:
        raise ProbandError(f'"{logged["action"]}" is not an available action')
    answers = codec.decode(logged["values"])
    if rows[token] is not UNSET:
        answers["item"] = rows[token]
    refusal = actions.perform(visit, action, token, logged["key"], answers)
    if isinstance(refusal, str):
        raise ProbandError(f"its handler refuses it with {refusal!r}")
