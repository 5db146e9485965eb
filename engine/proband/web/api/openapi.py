"""Describes the API's paths in OpenAPI 3.1. `schemas` has the objects that they take and give."""

import re

from proband.export.formats.registry import FORMATS
from proband.store.accounts.activity import ActivityKind
from proband.store.queries.roster import STATES
from proband.web.api.schemas import INTEGER, SCHEMAS, TEXT, Schema, reference, schema_of

MAX_ROWS = 1_000
_LIMIT = schema_of("integer", default=100, minimum=0, maximum=MAX_ROWS)
_SESSION_PATH = "/sessions/{session}"
_RUNS_PATH = f"{_SESSION_PATH}/payment-runs"
_PARTICIPANT_PATH = _SESSION_PATH + "/participants/{participant}"


def _operation(
    summary: str,
    response: str = "",
    request: str = "",
    code: int = 200,
    idempotent: bool = False,
    **query: Schema,
) -> Schema:
    """Describe one method of one path.

    `response` and `request` are names in `SCHEMAS`. An `idempotent` operation accepts the header
    Idempotency-Key.
    """

    def content(name: str) -> Schema:
        return {"content": {"application/json": {"schema": reference(name)}}}

    parameters = [
        {"name": name.rstrip("_"), "in": "query", "schema": kind} for name, kind in query.items()
    ]
    if idempotent:
        about = "8 to 64 letters, digits, - and _. A second request with it gets 409"
        parameters.append(
            {"name": "Idempotency-Key", "in": "header", "schema": schema_of("string", about)}
        )
    success = content(response) if response else {} if code == 204 else {"content": {"*/*": {}}}
    return {
        "summary": summary,
        "parameters": parameters,
        **({"requestBody": content(request)} if request else {}),
        "responses": {
            str(code): {"description": "Done", **success},
            "default": {"description": "Refused, and nothing changed", **content("Error")},
        },
    }


_PATHS: dict[str, Schema] = {
    "/openapi.json": {"get": _operation("This description")},
    "/studies": {"get": _operation("The studies that are served", "Studies")},
    "/sessions": {
        "get": _operation("All sessions", "Sessions"),
        "post": _operation("Open a session", "Session", "NewSession", 201),
    },
    _SESSION_PATH: {
        "get": _operation("One session", "Session"),
        "patch": _operation("Resize, pause, close or hold a session", "Session", "SessionChange"),
        "delete": _operation("Delete a test session", code=204),
    },
    f"{_SESSION_PATH}/balances": {"get": _operation("What is paid and what is owed", "Balances")},
    _RUNS_PATH: {
        "get": _operation("The payment runs", "Runs"),
        "post": _operation("Prepare a run of what is still owed", "Run", "NewRun", 201, True),
    },
    _RUNS_PATH + "/{run}": {"get": _operation("One payment run", "Run")},
    _RUNS_PATH + "/{run}/paid": {"post": _operation("Mark it as paid", "Run")},
    _RUNS_PATH + "/{run}/reversal": {"post": _operation("Take it back", "Run", "Reversal")},
    "/rooms": {
        "get": _operation("All rooms", "Rooms"),
        "post": _operation("Create a room", "Room", "NewRoom", 201),
    },
    "/rooms/{room}": {
        "get": _operation("One room", "Room"),
        "patch": _operation("Replace its seats", "Room", "RoomChange"),
        "delete": _operation("Delete it", code=204),
    },
    "/rooms/{room}/sessions": {"post": _operation("Start a session", "Room", "RoomSession", 201)},
    "/rooms/{room}/clear": {"post": _operation("Close its session, and blank the screens", "Room")},
    "/rooms/{room}/seating": {
        "post": _operation("Use a free seat", "Room", "Seating", idempotent=True)
    },
    "/rooms/{room}/links": {
        "post": _operation("Renew or revoke a seat's link", "Room", "SeatLink")
    },
    "/activity": {
        "get": _operation(
            "Who did what, newest first",
            "Activity",
            who=TEXT,
            kind=schema_of("string", enum=[str(kind) for kind in ActivityKind]),
            session=TEXT,
            offset=schema_of("integer", minimum=0),
            limit=_LIMIT,
        )
    },
    f"{_SESSION_PATH}/participants": {
        "get": _operation(
            "Participants, by number",
            "Participants",
            search=schema_of("string", "A number, or part of a label or seat"),
            state=schema_of("string", enum=list(STATES)),
            status=TEXT,
            step=TEXT,
            offset=schema_of("integer", minimum=0),
            limit=_LIMIT,
        ),
        "post": _operation(
            "Add a participant who is late", "LinkedParticipant", "NewParticipant", 201, True
        ),
    },
    _PARTICIPANT_PATH: {"get": _operation("One participant", "LinkedParticipant")},
    f"{_PARTICIPANT_PATH}/events": {
        "get": _operation(
            "Their events, newest first",
            "Events",
            before=schema_of("integer", "Only events with a lower seq"),
            limit=_LIMIT,
        )
    },
    f"{_PARTICIPANT_PATH}/interventions": {
        "post": _operation(
            "Apply an admin command to them", "LinkedParticipant", "Intervention", idempotent=True
        )
    },
    f"{_PARTICIPANT_PATH}/erasure": {
        "post": _operation("Erase their data permanently", "LinkedParticipant", "Erasure")
    },
    f"{_SESSION_PATH}/erasure": {
        "post": _operation("Erase all labels and personal fields permanently", "Session", "Erasure")
    },
    _SESSION_PATH + "/actions/{action}": {
        "post": _operation(
            "Press one of the study's own buttons", "Session", "Press", idempotent=True
        )
    },
    f"{_SESSION_PATH}/invitations": {
        "get": _operation("Personal links", "Invitations"),
        "post": _operation("Make personal links", "Invitations", "NewInvitations", 201),
    },
    f"{_SESSION_PATH}/export": {
        "get": _operation(
            "Download an export",
            shape=schema_of("string", "As for proband export", default="wide"),
            format=schema_of("string", enum=list(FORMATS), default="csv"),
            personal=schema_of("boolean", default=False),
            with_=schema_of("array", "Further sessions of the same study", items=TEXT),
        )
    },
}


def description() -> Schema:
    """Return the whole OpenAPI document."""

    def parameters(path: str) -> list[Schema]:
        kinds = {
            name: INTEGER if name in ("participant", "run") else TEXT
            for name in re.findall(r"{(\w+)}", path)
        }
        return [{"name": n, "in": "path", "required": True, "schema": k} for n, k in kinds.items()]

    return {
        "openapi": "3.1.0",
        "info": {"title": "Proband", "version": "1"},
        "servers": [{"url": "."}],
        "security": [{"token": []}],
        "paths": {path: item | {"parameters": parameters(path)} for path, item in _PATHS.items()},
        "components": {
            "schemas": SCHEMAS,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
