"""Has the API's routes for rooms."""

from typing import Any

from flask import Blueprint, Response

from proband.core import limits
from proband.core.errors import ProbandError, StudyError
from proband.runtime.rooms import stations
from proband.services import rooms, sessions
from proband.store.queries.rooms import Room
from proband.store.transaction import Transaction
from proband.study.tables.name_lists import checked_names
from proband.web import links
from proband.web.access import current
from proband.web.api.resources import reply
from proband.web.api.routes import session_options
from proband.web.api.validation import body, idempotency_key
from proband.web.app_state import app_state

routes = Blueprint("api_rooms", __name__)


@routes.get("/rooms")
def list_rooms() -> Response:
    with current.reading() as tx:
        return reply({"rooms": [_resource(tx, room) for room in current.rooms(tx)]})


@routes.post("/rooms")
def create() -> Response:
    given, db = body("NewRoom"), app_state().engine.db
    rooms.create(db, given["name"], _seats(given), given.get("keyed", True), current.actor())
    return show(given["name"], 201)


@routes.get("/rooms/<room>")
def show(room: str, status: int = 200) -> Response:
    with current.reading() as tx:
        return reply(_resource(tx, current.as_seen(tx, stations.require_room(tx, room))), status)


@routes.patch("/rooms/<room>")
def set_seats(room: str) -> Response:
    rooms.set_seats(app_state().engine.db, room, _seats(body("RoomChange")), current.actor())
    return show(room)


@routes.delete("/rooms/<room>")
def delete(room: str) -> Response:
    rooms.delete(app_state().engine.db, room, current.actor())
    return Response(status=204)


@routes.post("/rooms/<room>/sessions")
def start(room: str) -> Response:
    engine, given = app_state().engine, body("RoomSession")
    plan = sessions.require_plan(engine, given["study"])
    options, actor = session_options(plan, given), current.actor()
    if "idle" in given:
        if "seats" in given:
            raise ProbandError(
                'An unattended session uses all seats.\nLeave out "idle" or "seats".'
            )
        rooms.open_unattended(engine, room, plan, options, given["idle"], actor)
        return show(room, 201)
    with engine.db.read() as tx:
        usable = [seat for seat in tx.rooms.seats(stations.require_room(tx, room).name) if seat.key]
    chosen = set(
        given.get("seats", [s.name for s in usable if stations.is_here(s, engine.clock())])
    )
    for name in sorted(chosen - {seat.name for seat in usable}):
        raise ProbandError(f'The room has no seat "{name[:80]}" with a link that works.')
    rooms.start_session(engine, room, plan, options, chosen, given.get("uneven", False), actor)
    return show(room, 201)


@routes.post("/rooms/<room>/clear")
def clear(room: str) -> Response:
    rooms.clear(app_state().engine, room, current.actor())
    return show(room)


@routes.post("/rooms/<room>/seating")
def assign_seat(room: str) -> Response:
    engine, given = app_state().engine, body("Seating")
    session, seat = given["session"], given["seat"]
    if "participant" in given:
        rooms.move_participant(engine, room, session, given["participant"], seat, current.actor())
    else:
        rooms.add_participant(engine, room, session, seat, idempotency_key(), current.actor())
    return show(room)


@routes.post("/rooms/<room>/links")
def change_link(room: str) -> Response:
    given, db = body("SeatLink"), app_state().engine.db
    rooms.change_link(db, room, given["seat"], given.get("revoke", False), current.actor())
    return show(room)


def _seats(given: dict[str, Any]) -> list[str]:
    numbered = [(place, name.strip()) for place, name in enumerate(given["seats"], 1)]
    try:
        return checked_names(numbered, limits.SEATS, limits.SEAT_CHARS)
    except StudyError as error:
        raise ProbandError(f'"seats": {error.message.splitlines()[0]}') from None


def _resource(tx: Transaction, room: Room) -> dict[str, Any]:
    seats = [
        {
            "name": seat.name,
            "on": bool(seat.key) and stations.is_here(seat, app_state().engine.clock()),
            "participant": seat.number if room.session else None,
            "link": links.seat(room, seat) if seat.key and current.sees_link(room, seat) else None,
        }
        for seat in tx.rooms.seats(room.name)
    ]
    return room._asdict() | {"keyed": bool(room.keyed), "seats": seats}
