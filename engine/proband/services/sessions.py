"""Opens and changes sessions, with the same checks for the admin, the API and the commands."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypedDict

from proband.audit.erase import erasure
from proband.runtime.admin import session_controls
from proband.runtime.admin.commands import NotApplicable
from proband.runtime.context import EventWriter, SessionContext
from proband.runtime.engine import Engine
from proband.runtime.sessions import completion_codes, lifecycle
from proband.runtime.sessions.lifecycle import EntryPolicy, NotFound, SessionOptions
from proband.services.actor import Actor, Via
from proband.services.settings_check import try_settings
from proband.store.accounts.activity import ActivityKind
from proband.store.database import Database
from proband.store.events import Cause
from proband.study.loading.plan import Plan
from proband.study.settings import parse_setting


class SessionChanges(TypedDict, total=False):
    """Lists the parts of a session that are to change. A part that is left out stays as it is."""

    size: int | None
    entry: EntryPolicy
    closed: bool
    budget: Mapping[str, Any]
    paused: bool
    holds: Sequence[str]
    endings: completion_codes.Endings
    excludes: Mapping[str, Sequence[str]]
    hide_outcomes: bool
    put_away: bool


# The order matters: a session gets its new size before it is opened again.
_SETTERS: Mapping[str, Callable[[SessionContext, Any], None]] = {
    "size": session_controls.resize,
    "entry": session_controls.set_entry,
    "closed": session_controls.set_closed,
    "budget": session_controls.set_budget,
    "paused": session_controls.set_paused,
    "holds": session_controls.set_holds,
    "endings": session_controls.set_endings,
    "excludes": session_controls.set_excludes,
    "hide_outcomes": session_controls.set_hide_outcomes,
    "put_away": session_controls.set_put_away,
}


def require_plan(engine: Engine, study: str) -> Plan:
    """Return the plan of a study that this server serves, or raise NotFound."""
    if study not in engine.plans:
        raise NotFound(f'The study "{study[:80]}" is not served.')
    return engine.plans[study]


def parse_settings(plan: Plan, typed: Mapping[str, str]) -> dict[str, Any]:
    """Turn settings as someone typed them into values of the same types as their defaults."""
    return {key: parse_setting(key, text, plan.study.settings) for key, text in typed.items()}


def open_session(
    engine: Engine, plan: Plan, options: SessionOptions, actor: Actor, exist_ok: bool = False
) -> str:
    """Open a session and return its name.

    A session cannot change its settings, so a few bots try them first. A server also refuses if
    another server has deployed a different version of the study. A command does not, because
    researchers open a session of an edited study before they restart the server.

    With `exist_ok`, a session that already has the name is left as it is. Two servers that start
    at the same moment both ask for the study's own session.
    """
    try_settings(plan, options.settings)
    with engine.db.write() as tx:
        if exist_ok and options.name and tx.state.session(options.name):
            return options.name
        if actor.via is not Via.COMMAND:
            engine.require_current(tx, plan)
        name = lifecycle.open_session(tx, plan, engine.clock(), options).name
        actor.record(tx, ActivityKind.SESSION, f'opened the session "{name}"', name)
    return name


def open_test_session(db: Database, plan: Plan, now: float, options: SessionOptions) -> str:
    """Open a test session for a preview or for bots, and return its name.

    The name gets a number if it is taken. The settings are not tried first, because the session
    is itself the trial.
    """
    with db.write() as tx:
        name = lifecycle.free_name(tx, options.name or plan.name)
        return lifecycle.open_session(tx, plan, now, replace(options, name=name, test=True)).name


def update_session(engine: Engine, name: str, changes: SessionChanges, actor: Actor) -> None:
    """Make all the changes in one transaction, or none of them if one is refused."""
    given: Mapping[str, Any] = changes
    parts = [part for part in _SETTERS if part in given]
    if parts == ["put_away"]:
        _put_away(engine.db, name, changes["put_away"], actor)
        return
    with engine.writing(name, Cause.ADMIN) as ctx:
        named = [f"{'not ' * (given[part] is False)}{part}" for part in parts]
        for part in parts:
            _SETTERS[part](ctx, given[part])
        actor.record(
            ctx.tx,
            ActivityKind.SESSION,
            f'changed the session "{name}": {", ".join(named) or "nothing"}',
            name,
        )


def reconfigure_test_session(db: Database, plan: Plan, options: SessionOptions) -> None:
    """Give the session of `proband dev` the settings with which the command was last started."""
    with db.write() as tx:
        lifecycle.reconfigure(tx, plan, time.time(), options)


def close_session(db: Database, name: str, now: float, actor: Actor) -> None:
    """Admit nobody new. Unlike `update_session`, this works without the study being loaded."""
    with db.write() as tx:
        lifecycle.close_session(tx, name, now)
        actor.record(tx, ActivityKind.SESSION, f'closed the session "{name}"', name)


def _put_away(db: Database, name: str, away: bool, actor: Actor) -> None:
    """Take a session off the list, or bring it back. Its study need not be served any more."""
    with db.write() as tx:
        writer = EventWriter(tx, lifecycle.require_session(tx, name), actor.clock(), Cause.ADMIN)
        if away:
            lifecycle.close_session(tx, name, writer.now)
        session_controls.set_put_away(writer, away)
        what = f'{"put away" if away else "brought back"} the session "{name}"'
        actor.record(tx, ActivityKind.SESSION, what, name)


def delete_test_session(engine: Engine, name: str, actor: Actor) -> None:
    """Delete a test session with all its data. Refuse any other session."""
    with engine.db.write() as tx:
        session = lifecycle.require_session(tx, name)
        if not session.test:
            raise NotApplicable(
                f'"{name}" is no test session, so it cannot be deleted.\n'
                "You can put it away, or erase its personal data."
            )
        for room in (room for room in tx.rooms.all() if room.session == name):
            raise NotApplicable(f'"{name}" is in the room "{room.name}".\nClear that room first.')
        if engine.server and name in engine.initial_studies:
            raise NotApplicable(f'"{name}" is the session that this server was started for.')
        tx.erasure.delete_test_session(name, engine.clock())
        actor.record(tx, ActivityKind.ERASURE, f'deleted the test session "{name}"', name)


def erase(db: Database, name: str, number: int | None, actor: Actor) -> None:
    """Erase participant `number`'s data, or if it is None, all labels and personal fields."""
    what = "the labels and personal fields" if number is None else f"participant {number}"
    record = partial(
        actor.record, kind=ActivityKind.ERASURE, what=f'erased {what} of "{name}"', session=name
    )
    erasure.erase(db, name, number, actor.clock, record)
