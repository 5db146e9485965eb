"""Opens and closes sessions, and records which version of its study each one runs.

The admin, the API and the commands open sessions through `open_session`. `SessionHost` calls
`record_version` before a write, and `deploy` calls `adopt` to bring in a new version.
"""

import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import count
from pathlib import Path
from typing import Any

from proband.core import limits
from proband.core.codebook import Codebook, merged
from proband.core.errors import ProbandError, UsageError, as_study_error, did_you_mean
from proband.core.ids import SESSION
from proband.runtime.context import EventWriter, SessionContext
from proband.runtime.sessions import edits
from proband.runtime.sessions.simulation_design import Design
from proband.store import codec, payloads
from proband.store.events import Cause, Event, EventKind
from proband.store.queries.state import SessionState
from proband.store.queries.versions import packages
from proband.store.transaction import Transaction
from proband.study.loading.plan import Plan
from proband.study.loading.registration import read_registration
from proband.study.settings import require_setting

_NAME = re.compile(r"[\w-]{1,80}")
_SEEDS = 2**53  # Larger numbers do not survive JavaScript or a spreadsheet.


class NotFound(ProbandError):
    """Raised when a session, participant or other named thing does not exist."""


class EntryPolicy(StrEnum):
    """Says whom a session admits: anyone, only visitors with a label, or only the invited."""

    ANYONE = "anyone"
    LABELLED = "labelled"
    ONCE = "once"
    """Like `LABELLED`, but a label does not lead back to the participant who has it."""
    INVITED = "invited"


@dataclass(frozen=True)
class SessionOptions:
    """Holds the choices with which a new session is opened."""

    name: str | None = None
    """The session's name. By default it is the study's, with a number added if that is taken."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    seed: int | None = None
    size: int | None = None
    test: bool = False
    entry: EntryPolicy = EntryPolicy.ANYONE
    stand_ins: bool = False
    design: Design | None = None


def is_name(text: str) -> bool:
    """Return True if a session or a room could have this name."""
    return bool(_NAME.fullmatch(text))


def require_name(name: str, what: str) -> None:
    """Raise `ProbandError` if the name is not valid. `what` is the thing named, as "room"."""
    if not is_name(name):
        raise ProbandError(
            f'"{name[:100]}" cannot name a {what}.\nUse up to 80 letters, digits, - and _.'
        )


def require_size(size: int | None, at_least: int = 1) -> None:
    if size is not None and not at_least <= size <= limits.SESSION_SIZE:
        raise ProbandError(
            f"The size cannot be {size}.\n"
            f"Give a number from {at_least} to {limits.SESSION_SIZE:,}, or none for no limit."
        )


def require_session(tx: Transaction, name: str) -> SessionState:
    session = tx.state.session(name) if is_name(name) else None
    if session is None:
        names = [other.name for other in tx.state.sessions()]
        hint = did_you_mean(name, names, f"The sessions are: {', '.join(names) or 'none yet'}.")
        raise NotFound(f'There is no session "{name}".{hint}')
    return session


def free_name(tx: Transaction, stem: str) -> str:
    """Return the first of `stem`, `stem-2`, `stem-3` and so on that no session has."""
    names = (stem if number == 1 else f"{stem[:72]}-{number}" for number in count(1))
    return next(name for name in names if not tx.state.session(name))


def open_session(tx: Transaction, plan: Plan, now: float, options: SessionOptions) -> SessionState:
    """Check the options, log a new session, and return it."""
    name, seed = options.name, options.seed
    if name is None:
        name = free_name(tx, f"{plan.name}-test" if options.test else plan.name)
    require_name(name, "session")
    require_size(options.size)
    if tx.state.session(name):
        raise ProbandError(f'There is a session "{name}" already.\nChoose another name.')
    if seed is not None and not 0 <= seed < _SEEDS:
        raise ProbandError(f"A seed is a whole number from 0 to {_SEEDS - 1}.")
    payload = {
        "study": plan.name,
        "seed": secrets.randbelow(_SEEDS) if seed is None else seed,
        "settings": stored_settings(plan, options.settings),
        "size": options.size,
        "test": options.test,
        "entry": options.entry,
        "stand_ins": options.stand_ins,
        "design": options.design and options.design.stored(),
    }
    where = name, now, SESSION, EventKind.OPENED, "", ()
    tx.log.append(Event(*where, plan.version, Cause.ADMIN, None, False, payload))
    record_version(SessionContext(tx, plan, require_session(tx, name), now, Cause.ADMIN))
    return require_session(tx, name)


def close_session(tx: Transaction, name: str, now: float) -> None:
    """Stop admitting new participants. Those who have started go on."""
    session = require_session(tx, name)
    if not session.closed:
        EventWriter(tx, session, now, Cause.ADMIN).emit(EventKind.CLOSED, SESSION)


def reconfigure(tx: Transaction, plan: Plan, now: float, options: SessionOptions) -> None:
    """Give a session the settings and stand-ins that it would have if it were opened now."""
    session, settings = (
        require_session(tx, options.name or ""),
        stored_settings(plan, options.settings),
    )
    if (codec.dumps(settings), options.stand_ins) != (session.settings, session.stand_ins):
        changes = payloads.Configured(settings=settings, stand_ins=options.stand_ins)
        EventWriter(tx, session, now, Cause.ADMIN).emit(
            EventKind.CONFIGURED, SESSION, payload=changes
        )


def stored_settings(plan: Plan, given: Mapping[str, Any]) -> Any:
    """Return the study's default settings, overridden by those given, in stored form."""
    defaults = plan.study.settings
    for key in given:
        require_setting(key, defaults)
    try:
        return codec.encode({**defaults, **given})
    except UsageError as error:
        raise as_study_error(error, "Study(settings=...)", plan.study.where) from None


def record_version(ctx: SessionContext) -> None:
    """Record the study's version, if the session last ran another.

    `deploy` does this for running sessions. Any other gets its turn when it is next written to.
    """
    session = ctx.session
    if session.versions[-1:] != (ctx.plan.version,):
        is_real = session.versions and not session.test and session.design is None
        keeps = is_real and ctx.plan.built and ctx.stored_plan(session.versions[-1])
        adopt(ctx, moved=[] if keeps else None)


def adopt(ctx: SessionContext, moved: list[int] | None = None, stays: bool = False) -> None:
    """Log that newcomers get `ctx.plan`, and so do the players in `moved`, or with None, all.

    With `stays`, the session does not take the deployed version until it is deployed to it again.
    """
    ctx.tx.versions.record(ctx.plan, ctx.now)
    payload = payloads.Adopted(folder=str(ctx.plan.folder), packages=packages())
    if moved is not None:
        payload["kept"], payload["moved"] = ctx.session.joined, moved
    if stays:
        payload["stays"] = True
    ctx.emit(EventKind.ADOPTED, SESSION, payload=payload, version=ctx.plan.version)
    record_registration(ctx, ctx.plan.folder)


def record_registration(writer: EventWriter, folder: Path) -> bool:
    """Log the registration in the study's folder, if it is new to the session. Say if it was."""
    if (found := read_registration(folder)) is None:
        return False
    earlier = list(writer.tx.log.of_kinds(writer.session.name, SESSION, EventKind.REGISTERED))
    if is_new := not earlier or earlier[-1].payload["text"] != found.text:
        people = require_session(writer.tx, writer.session.name).people
        payload = payloads.Registered(text=found.text, files=dict(found.files), joined=people)
        writer.emit(EventKind.REGISTERED, SESSION, payload=payload)
    return is_new


def is_running(tx: Transaction, session: SessionState) -> bool:
    """Return True if the session admits participants, or someone is still taking part."""
    return session.admits or bool(tx.state.occupied(session.name))


def reactivate(ctx: SessionContext) -> None:
    """Prepare a session that may be over to take data again, under the loaded version.

    Raise `ProbandError` if the study has been edited so that it no longer fits the session's data.
    """
    is_edited = ctx.session.versions[-1] != ctx.plan.version
    if is_edited and (problems := edits.review(ctx, reopened=True).problems):
        raise ProbandError(
            f"The study has been edited since this session ran: {problems[0]}.\n"
            "Open a new session, or undo the edit."
        )
    record_version(ctx)


def codebook_of(tx: Transaction, session: SessionState) -> Codebook:
    """Return one codebook for everything that any of the session's versions asks or sets."""
    return merged([tx.versions.codebook(version) for version in session.versions])
