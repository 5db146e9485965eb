"""Brings sessions to another version of their study.

A server calls `deploy_all` when it starts, and the builder calls `publish`. Both ask `edits.review`
what the edit would do to each session, and refuse a harmful one unless they are told otherwise.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from proband.core.errors import ProbandError
from proband.core.ids import SESSION
from proband.runtime.context import SessionContext
from proband.runtime.engine import Engine
from proband.runtime.flow import deadlines, recovery
from proband.runtime.sessions import edits, lifecycle
from proband.store.events import Cause
from proband.store.queries.state import SessionState
from proband.store.transaction import Transaction
from proband.study.built.document import FILE
from proband.study.loading.plan import Plan

_MOST_PROBLEMS = 12


class UnsafeEdit(ProbandError):
    """Raised for an edit that would harm someone who is taking part, or a session's data."""


class IfUnsafe(Enum):
    """Says what to do with a session that the new version would harm."""

    REFUSE = auto()
    SKIP = auto()
    """The session stays on the version that it has."""
    FORCE = auto()


@dataclass
class DeployReport:
    """Holds what the researcher should know after a deployment."""

    warnings: list[str] = field(default_factory=list)
    keeping: int = 0
    """How many people finish an earlier version."""
    skipped: list[str] = field(default_factory=list)
    """The sessions that stay on an earlier version."""


def deploy_all(engine: Engine, force: bool = False) -> DeployReport:
    """Bring the studies' sessions to the loaded versions, and retry whoever is parked."""
    with engine.db.write() as tx:
        if engine.server is not None:
            tx.published.remove(engine.initial_studies)
            engine.load_published(tx)
        plans, now = list(engine.plans.values()), engine.clock()
        if_unsafe = IfUnsafe.FORCE if force else IfUnsafe.REFUSE
        report = _adopt(engine, tx, plans, if_unsafe, False, "start with --force")
        for plan in plans:
            # With a shared database, other servers may still be running. So a short gap since the
            # last heartbeat is no outage, and the jobs that they have claimed stay theirs.
            deadlines.end_outage(tx, plan, now, 2 * deadlines.HEARTBEAT_SECONDS * engine.db.shared)
            tx.deployments.deploy(plan.name, plan.version, now)
            if not engine.db.shared:
                tx.jobs.release_all(plan.name)
    _resume(engine, plans)
    report.warnings += [
        f'"{plan.name}" is served from the builder, although its folder now has a study.py.\n'
        f'To run that instead, start with: proband serve "{plan.folder}"'
        for plan in plans
        if plan.built and (plan.folder / "study.py").is_file()
    ]
    return report


def publish(
    engine: Engine, plan: Plan, if_unsafe: IfUnsafe = IfUnsafe.REFUSE, everyone: bool = False
) -> DeployReport:
    """Serve this version of a built study from now on, in every worker and after a restart.

    People who have started finish their own version, unless `everyone` is set.
    """
    with engine.db.write() as tx:
        engine.load_published(tx)
        served = engine.plans.get(plan.name)
        if served and not (served.built and served.folder == plan.folder):
            raise ProbandError(f'Another study is served as "{plan.name}".\nRename one folder.')
        other_way = (
            "let them finish their own version" if everyone else "deploy it for new sessions only"
        )
        report = _adopt(engine, tx, [plan], if_unsafe, everyone, other_way)
        if not served or served.version != plan.version:
            content = plan.files[FILE].content or b""
            tx.published.put(engine.server or "", plan.name, str(plan.folder), content)
            tx.deployments.deploy(plan.name, plan.version, engine.clock())
    _resume(engine, [plan])
    return report


def _sessions(tx: Transaction, plans: Iterable[Plan]) -> Iterator[tuple[Plan, SessionState]]:
    """Yield each session that runs one of these studies, with its plan. Skip simulations."""
    named = {plan.name: plan for plan in plans}
    return ((named[s.runner], s) for s in tx.state.sessions() if s.runner in named)


def _adopt(
    engine: Engine,
    tx: Transaction,
    plans: Sequence[Plan],
    if_unsafe: IfUnsafe,
    everyone: bool,
    other_way: str,
) -> DeployReport:
    """Give each running session its study's new version, or raise `UnsafeEdit`.

    `other_way` tells the researcher what they can do besides undoing the edit.
    """
    report, refused = DeployReport(), dict[str, edits.EditReview]()
    for plan, session in _sessions(tx, plans):
        ctx = SessionContext(tx, plan, session, engine.clock(), Cause.SERVER, engine.versions)
        if session.versions[-1] == plan.version and not (everyone and ctx.mixes_versions):
            if lifecycle.is_running(tx, session):
                lifecycle.record_registration(ctx, plan.folder)
            continue
        review = edits.EditReview() if session.test else edits.review(ctx, everyone)
        stays = engine.versions.adoptions(tx, session)[-1].stays
        if not review.problems or (if_unsafe is IfUnsafe.FORCE and not stays):
            if session.admits or tx.state.count_active(session.name):
                lifecycle.adopt(ctx, review.moved)
            report.keeping += review.keeping
            report.warnings += _sentences(session.name, review.warnings)
        elif stays or (if_unsafe is IfUnsafe.SKIP and _stay(ctx)):
            report.skipped.append(session.name)
        else:
            refused[session.name] = review
    if refused:
        raise UnsafeEdit(_refusal(refused, other_way))
    return report


def _stay(ctx: SessionContext) -> bool:
    """Keep a session on the version that it has. Return False if that version cannot be loaded."""
    if earlier := ctx.stored_plan(ctx.session.versions[-1]):
        lifecycle.adopt(SessionContext(ctx.tx, earlier, ctx.session, ctx.now, ctx.cause), [], True)
    return earlier is not None


def _sentences(session: str, clauses: Iterable[str]) -> list[str]:
    return [f'In session "{session}", {clause}.' for clause in clauses]


def _refusal(reviews: dict[str, edits.EditReview], other_way: str) -> str:
    """Return the message that says whom an edit would harm and how, and what to do instead."""
    lines = [line for name, one in reviews.items() for line in _sentences(name, one.problems)]
    if len(lines) > _MOST_PROBLEMS:
        lines[_MOST_PROBLEMS:] = [f"There are {len(lines) - _MOST_PROBLEMS} more such problems."]
    ways = ["Undo the edit"]
    if any(review.harms for review in reviews.values()):
        ways.append("wait until these people have finished")
    if any("answered field" in why for review in reviews.values() for why in review.conflicts):
        ways.append("give the changed question a new name")
    ways.append(other_way)
    return (
        "The study has been edited in a way that would harm its data:\n"
        + "".join(f"  {line}\n" for line in lines)
        + f"{', '.join(ways[:-1])}, or {ways[-1]}."
    )


def _resume(engine: Engine, plans: Sequence[Plan]) -> None:
    """Let waiting and parked players go on, if the new version allows it."""
    with engine.db.read() as tx:
        engine.load_published(tx)
        sessions = [session for _, session in _sessions(tx, plans)]
        running = [s.name for s in sessions if lifecycle.is_running(tx, s)]
        parked = [(s.name, number) for s in sessions for number in tx.state.parked(s.name)]
    for name in running:
        with engine.writing(name, Cause.SERVER) as ctx:
            ctx.changed_units[SESSION] = None  # So that `settle` looks at the lobbies.
    for name, number in parked:
        with engine.writing(name, Cause.SERVER) as ctx:
            recovery.retry(ctx, number)
