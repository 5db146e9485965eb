"""Serves the pages on which the experimenter sets up a room, watches it and starts its sessions."""

from flask import Blueprint, Response, request

from proband.core.errors import ProbandError, counted
from proband.runtime.admin import diagnostics
from proband.runtime.rooms import stations
from proband.runtime.sessions import lifecycle
from proband.services import rooms, sessions
from proband.store.queries.rooms import Room
from proband.web.access import current
from proband.web.admin import forms
from proband.web.admin.responses import done, page, to
from proband.web.app_state import app_state

routes = Blueprint("room", __name__)


@routes.get("/rooms")
def overview() -> str:
    engine = app_state().engine
    with engine.db.read() as tx:
        found = [(room, tx.rooms.seats(room.name)) for room in current.rooms(tx)]
    return page("rooms.html", rooms=found, is_here=stations.is_here)


@routes.post("/rooms")
def create() -> Response:
    form = forms.read(forms.NewRoomForm)
    name, names = form.name.data, form.names(seats=True)
    rooms.create(app_state().engine.db, name, names, form.keyed.data, current.actor())
    note = f"The room has {counted(len(names), 'seat')}. Open each one's link on its machine."
    return done(note + form.warning, to(".links", name=name))


@routes.get("/rooms/<name>")
def show(name: str) -> str:
    plans, room = current.plans(), _room(name)
    with current.reading(*filter(None, [room.session])) as tx:
        session = tx.state.session(room.session or "")
        occupants = [(seat, stations.occupant(tx, room, seat)) for seat in tx.rooms.seats(name)]
        study = request.args.get("study") or (session.study if session else "")
        if not plans:
            raise ProbandError("No study is served for you yet.\nDeploy one from the builder.")
        plan = plans.get(study) or next(iter(plans.values()))
        past_failures = diagnostics.past_failures(tx, session.name) if session else []
        suggestion = lifecycle.free_name(tx, f"{name[:35]}-{plan.name[:35]}")
    return page(
        "room.html",
        room=room,
        session=session,
        seats=occupants,
        past_failures=past_failures,
        busy=any(player and player.active for _, player in occupants),
        plans=plans,
        plan=plan,
        suggestion=suggestion,
        dev_mode=app_state().dev_mode,
        is_here=stations.is_here,
        is_open_twice=stations.is_open_twice,
    )


@routes.get("/rooms/<name>/links")
def links(name: str) -> str:
    room = _room(name)
    with app_state().engine.db.read() as tx:
        return page("seat_links.html", room=room, seats=tx.rooms.seats(name))


def _room(name: str) -> Room:
    with app_state().engine.db.read() as tx:
        return current.as_seen(tx, stations.require_room(tx, name))


@routes.post("/rooms/<name>/start")
def start(name: str) -> Response:
    engine, form = app_state().engine, forms.read(forms.RoomSessionForm)
    plan = sessions.require_plan(engine, form.study.data)
    options, chosen = form.options(plan), form.seats.data
    if form.unattended:
        idle = form.idle.data or 0
        session = rooms.open_unattended(engine, name, plan, options, idle, current.actor())
        return done(f'Anyone at a seat can now start "{session}".', to(".show", name=name))
    session = rooms.start_session(
        engine, name, plan, options, chosen, form.uneven.data, current.actor()
    )
    return done(f'Started "{session}".', to(".show", name=name))


@routes.post("/rooms/<name>/clear")
def clear(name: str) -> Response:
    rooms.clear(app_state().engine, name, current.actor())
    return done("The room is cleared and ready for the next session.", to(".show", name=name))


@routes.post("/rooms/<name>/seat")
def assign_seat(name: str) -> Response:
    """Give a free seat to a late arrival, or move a participant to it from another seat."""
    engine, form = app_state().engine, forms.read(forms.SeatingForm)
    session, seat, number = form.session.data, form.seat.data, form.number.data
    if number:
        rooms.move_participant(engine, name, session, number, seat, current.actor())
    else:
        number = rooms.add_participant(engine, name, session, seat, form.key, current.actor())
    return done(f"Participant {number} is at seat {seat}.", to(".show", name=name))


@routes.post("/rooms/<name>/key")
def change_link(name: str) -> Response:
    form = forms.read(forms.SeatLinkForm)
    seat, revoke = form.seat.data, form.change.data == "revoke"
    rooms.change_link(app_state().engine.db, name, seat, revoke, current.actor())
    note = (
        f"Seat {seat}'s link is revoked."
        if revoke
        else f"Seat {seat} can be used with the link shown here."
    )
    return done(note, to(".links", name=name), stay=True)


@routes.post("/rooms/<name>/seats")
def set_seats(name: str) -> Response:
    form = forms.read(forms.NameListForm)
    names = form.names(seats=True)
    rooms.set_seats(app_state().engine.db, name, names, current.actor())
    note = f"The room has {counted(len(names), 'seat')}."
    return done(note + form.warning, to(".links", name=name))


@routes.post("/rooms/<name>/delete")
def delete(name: str) -> Response:
    rooms.delete(app_state().engine.db, name, current.actor())
    return done("The room is deleted. Its sessions keep their data.", to(".overview"))
