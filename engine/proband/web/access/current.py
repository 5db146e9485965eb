"""Tells routes and templates whose request this is, and gives them only what that account sees."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from flask import g

from proband.audit.discreet import DiscreetTransaction, PersonalTexts
from proband.core.accounts import Right, UserAccount
from proband.core.errors import ProbandError
from proband.runtime.rooms import stations
from proband.services.actor import Actor, Via
from proband.store.accounts.activity import ActivityKind
from proband.store.queries.rooms import Room, RoomSeat
from proband.store.queries.state import SessionState
from proband.store.transaction import Transaction
from proband.study.loading.plan import Plan
from proband.web.access import request_values, rules
from proband.web.app_state import app_state, is_under


def account() -> UserAccount:
    found: UserAccount = g.account
    return found


def actor() -> Actor:
    return Actor(
        account().name, Via.API if is_under("api") else Via.ADMIN, app_state().engine.clock
    )


def record(kind: ActivityKind, what: str, session: str | None = None) -> None:
    """Add to the record of who did what. Call it outside any write transaction."""
    actor().record_alone(app_state().engine.db, kind, what, session)


def may(endpoint: str) -> bool:
    """Return True if the account may use a route. Templates leave out the links to others."""
    return account().may(rules.RIGHT_OF[endpoint])


def sees_personal() -> bool:
    return account().may(Right.PERSONAL)


@contextmanager
def reading(*sessions: str, for_screen: bool = False) -> Iterator[Transaction]:
    """Open a read transaction for these sessions and those that the request names.

    It has no personal data unless the account may see them.
    """
    with app_state().engine.db.read() as tx:
        if sees_personal():
            yield tx
        else:
            yield DiscreetTransaction(tx, [*sessions, *request_values.sessions_named()], for_screen)


def masked(message: str) -> str:
    """Return an error's message without the personal answers that study code may have quoted."""
    if "account" not in g or sees_personal():
        return message
    with suppress(ProbandError), app_state().engine.db.read() as tx:
        return PersonalTexts(tx, request_values.sessions_named()).mask(message)
    return message


def plans() -> dict[str, Plan]:
    return {
        name: plan for name, plan in app_state().engine.plans.items() if account().has_study(name)
    }


def sessions(tx: Transaction) -> list[SessionState]:
    return [session for session in tx.state.sessions() if account().has_study(session.study)]


def split_excludes(
    tx: Transaction, excludes: Mapping[str, Sequence[str]]
) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """Split a session's `excludes` into those that the account may see, and the others."""
    shown, hidden = dict[str, list[str]](), dict[str, list[str]]()
    for part, names in excludes.items():
        for name in names:
            session = tx.state.session(name) if part == "sessions" else None
            is_shown = account().has_study(session.study if session else name)
            (shown if is_shown else hidden).setdefault(part, []).append(name)
    return shown, hidden


def with_hidden_excludes(session: str, given: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """Add what a session excludes but the account cannot see, so that saving does not drop it."""
    with app_state().engine.db.read() as tx:
        found = tx.state.session(session)
        hidden = split_excludes(tx, found.excludes if found else {})[1]
    return {part: [*given.get(part, ()), *hidden.get(part, ())] for part in {*given, *hidden}}


def may_use(tx: Transaction, room: Room) -> bool:
    """Return False while a study that the account may not see is going on in a room."""
    session = tx.state.session(room.session or "")
    if session is None or account().has_study(session.study):
        return True
    occupants = (stations.occupant(tx, room, seat) for seat in tx.rooms.seats(room.name))
    return not ((room.idle and session.admits) or any(one and one.active for one in occupants))


def as_seen(tx: Transaction, room: Room) -> Room:
    """Return a room without its last session, if the account may not see that."""
    session = tx.state.session(room.session or "")
    is_hidden = session and not account().has_study(session.study)
    return room._replace(session=None, idle=None) if is_hidden else room


def rooms(tx: Transaction) -> list[Room]:
    return [as_seen(tx, room) for room in tx.rooms.all() if may_use(tx, room)]


def sees_link(room: Room, seat: RoomSeat) -> bool:
    """Return True if the account may have a seat's link, which opens its participant's page."""
    return seat.number is None or (sees_personal() and room.session is not None)
