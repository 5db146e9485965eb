"""Serves the permanent page of a computer in a lab.

The page shows the study in a frame, for whichever participant has that seat at the moment.
"""

import hashlib
from typing import Any

from flask import Blueprint, Response, jsonify, redirect, request
from flask.typing import ResponseReturnValue

from proband.runtime.rooms import stations
from proband.runtime.rooms.stations import SeatDisplay, SeatLink
from proband.runtime.sessions.joining import JoinRequest
from proband.runtime.sessions.lifecycle import NotFound
from proband.study.text.language import Language
from proband.web.app_state import app_state
from proband.web.rendering import policy
from proband.web.rendering.look import Look
from proband.web.rendering.theme import visitor_language

routes = Blueprint("rooms", __name__)


@routes.get("/room/<name>")
def show(name: str) -> ResponseReturnValue:
    """Show a seat's page. If the URL names no seat, list the seats, unless they need keys."""
    theme = app_state().kiosk_themes[None]
    if "seat" in request.args:
        display = stations.display_of(app_state().engine, _seat_link(name))
        # This page outlasts sessions. A study's hosts are in the policy of the frame's own page.
        policy.allow_for_study(hosts=())
        return theme.render("seat.html", _language(display), **_template_values(display))
    with app_state().engine.db.read() as tx:
        room = stations.require_room(tx, name)
        names = [seat.name for seat in tx.rooms.seats(name) if seat.key]
    if room.keyed:
        return theme.render("notice.html", visitor_language(), notice="own_link"), 403
    return theme.render("seats.html", visitor_language(), seats=names)


@routes.post("/room/<name>")
def update(name: str) -> ResponseReturnValue:
    """Handle a heartbeat, a press of Start or Start over, or the closing of a seat's page.

    The reply tells `seat.js` what to show. A browser without JavaScript sends no `machine`, and is
    redirected to the seat's page.
    """
    engine, link, form = app_state().engine, _seat_link(name), request.form
    command, machine = form.get("_do"), form.get("machine", "")[:32].encode(errors="replace").hex()
    if command == "leave":
        stations.leave(engine, link, machine)
        return Response(status=204)
    try:
        if command == "over":
            stations.start_over(engine, link, form.get("token", ""))
        elif command != "beat":
            stations.walk_in(engine, link, JoinRequest(languages=[form.get("lang", "")]))
        if "machine" not in form:
            return redirect(f"?{request.query_string.decode(errors='replace')}", 303)
        display = stations.heartbeat(engine, link, machine, touched="touched" in form)
    except NotFound:
        html = app_state().kiosk_themes[None].render("stage.html", visitor_language(), display=None)
        return jsonify(state="revoked", html=html, resetIn=None, warn=False)
    names = _template_values(display)
    html = app_state().kiosk_themes[None].render("stage.html", _language(display), **names)
    clock = {"resetIn": display.reset_in, "idle": display.idle, "warn": display.warns}
    return jsonify(state=names["state"], html=html, canReset=display.offers_reset, **clock)


def _seat_link(room: str) -> SeatLink:
    return SeatLink(room, request.args.get("seat", ""), request.args.get("key", ""))


def _language(display: SeatDisplay) -> Language:
    return display.plan.language(None) if display.plan else visitor_language()


def _template_values(display: SeatDisplay) -> dict[str, Any]:
    """Return what a seat's templates read. `state` changes when the content must be replaced."""
    shown = f"{display.token} {display.walk_in} {display.plan and display.plan.version}"
    state = hashlib.sha256(shown.encode()).hexdigest()[:16]
    look = app_state().theme_for(display.plan, kiosk=True).look if display.plan else Look()
    beat = stations.HEARTBEAT_SECONDS
    return {"display": display, "state": state, "beat": beat, "study_look": look}
