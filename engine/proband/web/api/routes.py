"""Has the API's routes. `openapi.py` describes what each accepts and returns."""

from collections.abc import Mapping
from typing import Any, cast

from flask import Blueprint, Response, jsonify, request

from proband.core.errors import ProbandError
from proband.export.formats.text import as_json
from proband.export.shapes import rows
from proband.export.snapshot import Snapshot, moment
from proband.runtime.admin.commands import AdminCommand
from proband.runtime.admin.interventions import require_player
from proband.runtime.sessions.lifecycle import (
    EntryPolicy,
    SessionOptions,
    codebook_of,
    require_session,
)
from proband.services import interventions, sessions
from proband.services import invitations as invitation_service
from proband.services.sessions import SessionChanges
from proband.store.queries.roster import STATES, RosterFilter
from proband.study.loading.plan import Plan
from proband.study.text.renderer import UNSET
from proband.web import links
from proband.web.access import current
from proband.web.admin.auth.activity import filters
from proband.web.api import resources
from proband.web.api.openapi import MAX_ROWS, description
from proband.web.api.resources import reply
from proband.web.api.validation import body, idempotency_key
from proband.web.app_state import app_state
from proband.web.downloads import send_export

routes = Blueprint("api", __name__)

_PARTICIPANT = "/sessions/<session>/participants/<int:participant>"


@routes.get("/openapi.json")
def openapi() -> Response:
    return jsonify(description())


@routes.get("/studies")
def studies() -> Response:
    return reply({"studies": [resources.study(plan) for plan in current.plans().values()]})


@routes.get("/sessions")
def list_sessions() -> Response:
    with current.reading() as tx:
        return reply({"sessions": [resources.session(tx, found) for found in current.sessions(tx)]})


@routes.post("/sessions")
def open_session() -> Response:
    engine, given = app_state().engine, body("NewSession")
    plan = sessions.require_plan(engine, given["study"])
    name = sessions.open_session(engine, plan, session_options(plan, given), current.actor())
    return show_session(name, 201)


def session_options(plan: Plan, given: Mapping[str, Any]) -> SessionOptions:
    typed = {
        key: value if type(value) is str else as_json(value)
        for key, value in given.get("settings", {}).items()
    }
    return SessionOptions(
        name=given.get("name"),
        settings=sessions.parse_settings(plan, typed),
        seed=given.get("seed"),
        size=given.get("size"),
        test=given.get("test", False) or app_state().dev_mode,
        entry=EntryPolicy(given.get("entry", "anyone")),
        stand_ins=given.get("stand_ins", False),
    )


@routes.get("/sessions/<session>")
def show_session(session: str, status: int = 200) -> Response:
    with current.reading() as tx:
        return reply(resources.session(tx, require_session(tx, session)), status)


@routes.patch("/sessions/<session>")
def change_session(session: str) -> Response:
    changes = cast(SessionChanges, body("SessionChange"))
    if "excludes" in changes:
        changes["excludes"] = current.with_hidden_excludes(session, changes["excludes"])
    sessions.update_session(app_state().engine, session, changes, current.actor())
    return show_session(session)


@routes.delete("/sessions/<session>")
def delete_session(session: str) -> Response:
    sessions.delete_test_session(app_state().engine, session, current.actor())
    return Response(status=204)


@routes.get("/sessions/<session>/participants")
def list_participants(session: str) -> Response:
    args = request.args
    if args.get("state", "") not in ("", *STATES):
        raise ProbandError(f"state must be one of: {', '.join(STATES)}.")
    search, state, status, step = (args.get(n, "") for n in ("search", "state", "status", "step"))
    query = RosterFilter(search, state, status, step)
    offset, limit = _query_integer("offset", 0, 10**9), _query_integer("limit", 100, MAX_ROWS)
    with current.reading() as tx:
        codebook = codebook_of(tx, require_session(tx, session))
        total, players = tx.roster.find(session, query, offset, limit)
        listed = [resources.participant(tx, codebook, player) for player in players]
    return reply({"total": total, "participants": listed})


@routes.post("/sessions/<session>/participants")
def add_participant(session: str) -> Response:
    label = body("NewParticipant").get("label")
    number = interventions.add_participant(
        app_state().engine, session, label, idempotency_key(), current.actor()
    )
    return show_participant(session, number, 201)


@routes.get(_PARTICIPANT)
def show_participant(session: str, participant: int, status: int = 200) -> Response:
    with current.reading() as tx:
        found = require_session(tx, session)
        player = require_player(tx, found, participant)
        token = player.human and tx.tokens.of(session, participant)
        data = resources.participant(tx, codebook_of(tx, found), player)
    return reply(data | {"link": links.participant(token) if token else None}, status)


@routes.get(f"{_PARTICIPANT}/events")
def events(session: str, participant: int) -> Response:
    before, limit = _query_integer("before", 0, 2**62), _query_integer("limit", 100, MAX_ROWS)
    with current.reading() as tx:
        snapshot = Snapshot(tx, session, personal=False)
        player = require_player(tx, snapshot.session, participant)
        sheet = rows.log(snapshot, tx.log.page_of(session, player.key, before, limit))
        return reply({"events": [dict(zip(sheet.columns, row, strict=True)) for row in sheet.rows]})


@routes.post(f"{_PARTICIPANT}/interventions")
def intervene(session: str, participant: int) -> Response:
    given = body("Intervention")
    visit, amount = given.pop("visit", None), given.pop("amount", None)
    command = AdminCommand(
        given.pop("deed"), **{"text": amount or "", **given}, key=idempotency_key()
    )
    engine, visits = app_state().engine, {participant: visit}
    outcome = interventions.intervene(engine, session, command, visits, current.actor())
    if outcome.refused:
        raise outcome.refused[participant]
    return show_participant(session, participant)


@routes.post("/sessions/<session>/erasure")
@routes.post(f"{_PARTICIPANT}/erasure")
def erase(session: str, participant: int | None = None) -> Response:
    if body("Erasure")["confirm"] != session:
        raise ProbandError("confirm is not this session's name. Nothing was erased.")
    sessions.erase(app_state().engine.db, session, participant, current.actor())
    return show_session(session) if participant is None else show_participant(session, participant)


@routes.post("/sessions/<session>/actions/<action>")
def press(session: str, action: str) -> Response:
    given = body("Press")
    command = AdminCommand("action", key=idempotency_key(), answers=given.get("answers", {}))
    item = given.get("item", UNSET)
    interventions.press_button(app_state().engine, session, action, command, current.actor(), item)
    return show_session(session)


@routes.get("/sessions/<session>/invitations")
def invitations(session: str, status: int = 200) -> Response:
    with current.reading() as tx:
        found = tx.tokens.invitations(require_session(tx, session).name)
    return reply({"invitations": [resources.invitation(session, one) for one in found]}, status)


@routes.post("/sessions/<session>/invitations")
def invite(session: str) -> Response:
    labels = [label.strip() for label in body("NewInvitations")["labels"]]
    invitation_service.invite(app_state().engine.db, session, labels, current.actor())
    return invitations(session, 201)


@routes.get("/sessions/<session>/export")
def export(session: str) -> Response:
    return send_export(session)


@routes.get("/activity")
def activity() -> Response:
    offset, limit = _query_integer("offset", 0, 10**9), _query_integer("limit", 100, MAX_ROWS)
    with current.reading() as tx:
        entries = tx.activity.newest_first(**filters(), offset=offset, limit=limit)
    return reply({"activity": [one._asdict() | {"time": moment(one.time)} for one in entries]})


def _query_integer(name: str, default: int, most: int) -> int:
    text = request.args.get(name, str(default))
    if not (text.isascii() and text.isdigit() and len(text) < 20 and int(text) <= most):
        raise ProbandError(f"{name} must be a whole number from 0 to {most}.")
    return int(text)
