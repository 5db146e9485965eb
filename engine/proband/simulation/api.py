"""Provides `simulate` for scripts and notebooks. `proband simulate` calls the same function."""

import os
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from decimal import Decimal
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from proband.agents.llm.outcomes import FAULTS
from proband.core import limits
from proband.core.errors import ProbandError
from proband.export.results.report import run_report
from proband.export.session_set import SessionSet
from proband.export.shapes import pooled
from proband.runtime.admin import session_controls
from proband.runtime.engine import Engine
from proband.runtime.sessions import lifecycle
from proband.simulation import planning
from proband.simulation.runner import Runner
from proband.store.database import open_database
from proband.store.events import Cause, EventKind
from proband.store.transaction import Transaction
from proband.study.definition import Study
from proband.study.loading.loader import load
from proband.study.loading.plan import Plan

_NOTES_SHOWN = 5


class Simulation:
    """Gives access to the results of a finished simulation. `simulate` returns one.

    Its data are in the database like any other session's, under the name in `session`.
    """

    def __init__(self, plan: Plan, db: str, session: str) -> None:
        self._plan, self._db = plan, db
        self.session = session

    def __repr__(self) -> str:
        return f'<Simulation "{self.session}">'

    def table(self, shape: str = "wide", personal: bool = False) -> list[dict[str, Any]]:
        """Return the data in one of the export shapes, as a list with a dict for each row."""
        with self._reading() as (_, tx):
            return pooled.table(SessionSet(tx, [self.session], personal), shape)

    def report(self) -> dict[str, Any]:
        """Return the result of the study's `report` function."""
        with self._reading() as (engine, tx):
            return run_report(engine.context(tx, self.session))

    def _summary(self) -> str:
        """Describe how the players ended, the replies' validity and cost, and any warnings."""
        with self._reading() as (_, tx):
            session, statuses = (
                lifecycle.require_session(tx, self.session),
                tx.state.statuses(self.session),
            )
            outcomes, notes, cached = Counter[str](), Counter[str](), 0
            for player in tx.state.players(self.session):
                for event in tx.log.of_kinds(self.session, player.key, EventKind.PROMPTED):
                    outcomes[event.payload.get("outcome", "failed")] += 1
                    cached += bool(event.payload.get("cached"))
                    notes.update(filter(None, [event.payload.get("note")]))
        replies = outcomes.total() - outcomes["failed"]
        valid = replies - sum(outcomes[fault] for fault in FAULTS)
        lines = [", ".join(f"{number} {status}" for status, number in statuses.items()) + "."]
        if replies:
            money = f", which cost {Decimal(session.cost):.2f}" if Decimal(session.cost) else ""
            lines.append(
                f"{valid:,} of {replies:,} replies were valid ({valid / replies:.1%}), and "
                f"{cached:,} came from the cache. {session.tokens:,} tokens were used{money}."
            )
        for note, count in notes.most_common(_NOTES_SHOWN):
            lines.append(f"Warning about {count:,} of the replies: {note}")
        return "\n".join(lines)

    @contextmanager
    def _reading(self) -> Iterator[tuple[Engine, Transaction]]:
        with closing(open_database(self._db, create=False)) as db, db.read() as tx:
            yield Engine(db, [self._plan]), tx


def simulate(
    study: Study | str | os.PathLike[str],
    agents: str | Sequence[str],
    n: int = 10,
    *,
    models: str | Sequence[str] = (),
    temperatures: Sequence[float] = (),
    vary: Mapping[str, Sequence[Any]] | None = None,
    settings: Mapping[str, Any] | None = None,
    session: str | None = None,
    seed: int | None = None,
    budget_tokens: int | None = None,
    budget_money: float | Decimal | None = None,
    price: tuple[float | Decimal, float | Decimal] | None = None,
    concurrency: int = limits.MODEL_CALLS,
    db: str | os.PathLike[str] | None = None,
    quiet: bool = False,
) -> Simulation:
    """Let agents play a study in place of people, and return the finished `Simulation`.

    Every combination of `agents`, `models`, `temperatures` and the values in `vary` gets `n`
    participants. If a run was stopped, the same call resumes it.

        result = simulate("persona_dictator", ["altruistic", "selfish"], n=30)
        rows = result.table("wide")
    """
    plan = study if isinstance(study, Plan) else load(study)
    location = os.fspath(db or os.environ.get("PROBAND_DB") or "proband.db")
    names, models = ([x] if isinstance(x, str) else list(x) for x in (agents, models))
    design = planning.cross(plan, names, n, models, [*map(float, temperatures)], vary or {})
    options = planning.session_options(design, session, settings or {}, seed)
    if not 1 <= concurrency <= limits.MOST_MODEL_CALLS:
        raise ProbandError(f"The concurrency must be a number from 1 to {limits.MOST_MODEL_CALLS}.")
    console, total = (
        Console(stderr=True, quiet=quiet, markup=False, highlight=False),
        len(design.cells) * n,
    )
    # Estimate even with `quiet`, because that finds the study's mistakes before any call is paid.
    console.print(
        f"{total:,} participants. {planning.estimate(plan, options, price)}", soft_wrap=True
    )
    with closing(open_database(location)) as database:
        with database.write() as tx:
            found = planning.find_unfinished(tx, plan, options)
            name = (
                found.name
                if found
                else session or lifecycle.free_name(tx, f"{plan.name}-simulation")
            )
            if not found:
                lifecycle.open_session(tx, plan, time.time(), replace(options, name=name))
        console.print(
            f'{"Resuming" if found else "Starting"} the session "{name}".', soft_wrap=True
        )
        runner = Runner(database, plan, name, design, concurrency, price)
        with database.write() as tx:
            budget = {"tokens": budget_tokens, "money": budget_money}
            session_controls.set_budget(runner.engine.context(tx, name, Cause.ADMIN), budget)
        columns = (
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}"),
        )
        with Progress(*columns, console=console, disable=quiet) as bar:
            task = bar.add_task("", total=total)
            runner.run(
                lambda now, ended: bar.update(
                    task, completed=ended, description=f"{now.tokens:,} tokens"
                ),
                lambda: console.print(
                    "Waiting for the running model calls. Press Ctrl-C again to stop at once."
                ),
            )
    result = Simulation(plan, location, name)
    console.print(result._summary(), soft_wrap=True)
    return result
