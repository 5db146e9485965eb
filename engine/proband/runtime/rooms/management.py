"""Sets up a room and runs sessions in it, for the admin's pages in `web.admin.rooms`."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from proband.core.errors import ProbandError, quoted
from proband.core.statuses import REMOVED
from proband.runtime.admin import session_controls
from proband.runtime.context import SessionContext
from proband.runtime.engine import Engine
from proband.runtime.rooms import stations
from proband.runtime.sessions import joining, lifecycle
from proband.runtime.sessions.joining import JoinRequest
from proband.runtime.sessions.lifecycle import EntryPolicy, NotFound, SessionOptions
from proband.store.events import Cause
from proband.store.queries.rooms import Room, RoomSeat
from proband.store.queries.state import PlayerState
from proband.store.transaction import Transaction
from proband.study.loading.plan import Plan

SHORTEST_IDLE, LONGEST_IDLE = 5, 24 * 3600


def create(tx: Transaction, name: str, names: Sequence[str], keyed: bool) -> None:
    """Create a room with the named seats. If it is `keyed`, each seat's link needs a secret key."""
    lifecycle.require_name(name, "room")
    if tx.rooms.room(name):
        raise ProbandError(f'There is a room "{name}" already.\nChoose another name.')
    tx.rooms.create(name, keyed)
    tx.rooms.set_seats(name, names)


def set_seats(tx: Transaction, name: str, names: Sequence[str]) -> None:
    """Replace a room's list of seats. Refuse to remove one at which someone is taking part."""
    room = stations.require_room(tx, name)
    if lost := [seat for seat in _busy_seats(tx, room) if seat not in names]:
        raise ProbandError(
            f"Someone is taking part at {quoted(lost)}.\nLet them finish, or clear the room."
        )
    for seat in tx.rooms.seats(name):
        if seat.name not in names:
            stations.vacate(tx, room, seat, 0)
    tx.rooms.set_seats(name, names)


def delete(tx: Transaction, name: str) -> None:
    set_seats(tx, name, [])
    tx.rooms.delete(name)


def rekey(tx: Transaction, name: str, seat_name: str, revoke: bool) -> None:
    """Give a seat a new link, or with `revoke`, none.

    Whoever has the old link is shut out, also from the page of the participant at that seat.
    """
    room, seat = stations.require_room(tx, name), _require_seat(tx, name, seat_name)
    tx.rooms.rekey(seat, revoke)
    if room.session and seat.number:
        tx.tokens.renew(room.session, seat.number)


def start(
    engine: Engine, name: str, plan: Plan, options: SessionOptions, chosen: Collection[str]
) -> str:
    """Open a session with one participant at each chosen seat, and return its name."""
    with engine.db.write() as tx:
        room = _require_free(tx, name)
        taken = [seat for seat in tx.rooms.seats(name) if seat.name in chosen and seat.key]
        if not taken:
            raise ProbandError("No seat is chosen.\nOpen the seats' links, or choose some seats.")
        options = replace(options, size=len(taken), entry=EntryPolicy.INVITED)
        session = _switch_session(tx, room, plan, options, engine.clock(), idle=None)
        with engine.settling(tx, session, Cause.ADMIN) as ctx:
            for seat in taken:
                joining.admit(ctx, JoinRequest(), seat=seat)
    engine.report_errors(ctx)
    return session


def open_unattended(
    engine: Engine, name: str, plan: Plan, options: SessionOptions, idle: float
) -> str:
    """Open a session that anyone can start at any seat, and return its name.

    A seat is reset for the next person after `idle` seconds without a touch.
    """
    if not SHORTEST_IDLE <= idle <= LONGEST_IDLE:
        raise ProbandError(f"A seat can reset after {SHORTEST_IDLE} to {LONGEST_IDLE:,} seconds.")
    with engine.db.write() as tx:
        engine.require_current(tx, plan)
        options = replace(options, entry=EntryPolicy.INVITED)
        return _switch_session(tx, _require_free(tx, name), plan, options, engine.clock(), idle)


def clear(engine: Engine, name: str) -> None:
    """Remove whoever is still taking part, close the room's session, and blank every screen."""
    with engine.db.write() as tx:
        room, ctx = stations.require_room(tx, name), None
        if room.session and _busy_seats(tx, room):
            with engine.settling(tx, room.session, Cause.ADMIN) as ctx:
                session_controls.log_command(ctx, "clear", None, room=name)
                for seat in tx.rooms.seats(name):
                    stations.send_away(ctx, seat, REMOVED)
        _empty(tx, room, engine.clock())
        tx.rooms.run(name, None, None)
    if ctx:
        engine.report_errors(ctx)


def add_late(ctx: SessionContext, name: str, seat_name: str, key: str | None) -> int:
    """Admit one more participant at a vacant seat, and return their number."""
    return session_controls.add_late(ctx, key, seat=_require_vacant(ctx, name, seat_name))


def move(ctx: SessionContext, name: str, player: PlayerState, seat_name: str) -> None:
    """Move a participant to another seat, as when their computer has failed."""
    seat = _require_vacant(ctx, name, seat_name)
    session_controls.log_command(ctx, "move", None, player)
    for old in ctx.tx.rooms.seats(name):
        if old.number == player.number:
            stations.vacate(ctx.tx, stations.require_room(ctx.tx, name), old, ctx.now)
    joining.assign_seat(ctx, player.number, seat)


def _switch_session(
    tx: Transaction, room: Room, plan: Plan, options: SessionOptions, now: float, idle: float | None
) -> str:
    """Open a new session, empty the room and give it that session. Return the session's name."""
    session = lifecycle.open_session(tx, plan, now, options).name
    _empty(tx, room, now)
    tx.rooms.run(room.name, session, idle)
    return session


def _empty(tx: Transaction, room: Room, now: float) -> None:
    """Vacate every seat, and close the room's session."""
    for seat in tx.rooms.seats(room.name):
        stations.vacate(tx, room, seat, now)
    if room.session:
        lifecycle.close_session(tx, room.session, now)


def _busy_seats(tx: Transaction, room: Room) -> list[str]:
    """Return the names of the seats at which someone is still taking part."""
    occupants = ((seat, stations.occupant(tx, room, seat)) for seat in tx.rooms.seats(room.name))
    return [seat.name for seat, player in occupants if player and player.active]


def _require_free(tx: Transaction, name: str) -> Room:
    room = stations.require_room(tx, name)
    if busy := _busy_seats(tx, room):
        raise ProbandError(
            f'The session "{room.session}" is still going on at {quoted(busy[:12])}.\n'
            "Let them finish, or clear the room."
        )
    return room


def _require_seat(tx: Transaction, room: str, name: str) -> RoomSeat:
    seat = tx.rooms.seat(room, name)
    if seat is None:
        raise NotFound(f'The room "{room}" has no seat "{name}".')
    return seat


def _require_vacant(ctx: SessionContext, room: str, name: str) -> RoomSeat:
    seat = _require_seat(ctx.tx, room, name)
    if stations.require_room(ctx.tx, room).session != ctx.session.name:
        raise ProbandError(f'The room "{room}" has moved on to another session.')
    if seat.number is not None or seat.key is None:
        raise ProbandError(f'The seat "{name}" is {"taken" if seat.key else "revoked"}.')
    return seat
