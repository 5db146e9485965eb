"""Describes the API in OpenAPI 3.1. Request bodies are validated against the same schemas."""

import re
from typing import Any

from proband.export.formats.registry import FORMATS
from proband.runtime.admin.interventions import COMMANDS
from proband.runtime.sessions.lifecycle import EntryPolicy
from proband.store.queries.roster import STATES

Schema = dict[str, Any]
MAX_ROWS = 1_000


def _schema(kinds: str, about: str = "", **more: Any) -> Schema:
    """Return a JSON schema. `kinds` has one or more types, as in "string null"."""
    listed = kinds.split()
    described = {"description": about} if about else {}
    return {"type": listed if len(listed) > 1 else kinds, **described, **more}


def _request_object(*required: str, **properties: Schema) -> Schema:
    """Return the schema of an object that a client sends. It allows no other keys."""
    return _schema(
        "object", properties=properties, required=[*required], additionalProperties=False
    )


def _response_object(**properties: Schema) -> Schema:
    """Return the schema of an object in a response. A later version may add keys to it."""
    return _schema("object", properties=properties, required=[*properties])


def _ref(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def _list(name: str) -> Schema:
    return _schema("array", items=_ref(name))


_TEXT, _MAYBE_TEXT, _INTEGER, _BOOLEAN = (
    _schema("string"),
    _schema("string null"),
    _schema("integer"),
    _schema("boolean"),
)
_TEXTS, _TIME = _schema("array", items=_TEXT), _schema("string", format="date-time")
_SCOPE = _schema("string", "The pass of each enclosing loop, as in game=2/round=5")
_CHANGEABLE = {
    "size": _schema("integer null", "How many people it admits"),
    "entry": _schema(
        "string", "Who may join through the public link", enum=[str(entry) for entry in EntryPolicy]
    ),
    "closed": _BOOLEAN,
    "paused": _BOOLEAN,
    "budget": _request_object(tokens=_schema("integer null"), money=_schema("number null")),
    "holds": _schema("array", "The pages before which everyone waits", items=_TEXT),
    "hide_outcomes": _schema("boolean", "Whether Results hides outcomes by arm until it is closed"),
    "excludes": _request_object(sessions=_TEXTS, studies=_TEXTS),
    "endings": _schema(
        "object",
        "Codes and redirects by status, which replace the study's own. "
        "A redirect may contain {code}, {label} and {PARAMETER}",
        additionalProperties=_request_object(code=_TEXT, redirect=_TEXT),
    ),
}
_PARTICIPANT = {
    **dict.fromkeys(["number", "visit"], _INTEGER),
    **dict.fromkeys(["label", "seat", "agent", "role", "code"], _MAYBE_TEXT),
    **dict.fromkeys(["kind", "status", "step"], _TEXT),
    **dict.fromkeys(["gone", "held", "parked", "erased"], _BOOLEAN),
    "flags": _schema("array", "The signals that they have raised", items=_TEXT),
    "scope": _SCOPE,
    "since": _TIME,
    "group": _schema("integer null"),
    "payoff": _schema("number", "In points"),
    "payment": _schema("number null", "In money"),
    "owed": _schema("number null", "The payment, or 0 if that is below zero"),
}

SCHEMAS: dict[str, Schema] = {
    "Error": _response_object(error=_TEXT),
    "Study": _response_object(
        **dict.fromkeys(["name", "title", "version"], _TEXT),
        **dict.fromkeys(["pages", "agents", "actions"], _TEXTS),
        settings=_schema("object", "The default value of each setting"),
    ),
    "Session": _response_object(
        **dict.fromkeys(["name", "study", "link"], _TEXT),
        **_CHANGEABLE,
        opened=_TIME,
        settings=_schema("object"),
        seed=_INTEGER,
        test=_BOOLEAN,
        statuses=_schema("object", "People by status", additionalProperties=_INTEGER),
        tokens=_schema("integer", "How many tokens its models have used"),
        trouble=_schema("string null", "Why its models cannot be asked"),
        parked=_schema("integer", "How many players an error in the study's code has stopped"),
    ),
    "Participant": _response_object(**_PARTICIPANT),
    "LinkedParticipant": _response_object(
        **_PARTICIPANT, link=_schema("string null", "Their secret link")
    ),
    "Event": _response_object(
        **dict.fromkeys(["subject", "kind", "step", "version", "cause"], _TEXT),
        seq=_INTEGER,
        time=_TIME,
        scope=_SCOPE,
        payload=_schema("object null", "Null if it is personal"),
    ),
    "Invitation": _response_object(
        label=_TEXT,
        link=_schema("string null", "Null if revoked"),
        participant=_schema("integer null"),
    ),
    "Studies": _response_object(studies=_list("Study")),
    "Sessions": _response_object(sessions=_list("Session")),
    "Participants": _response_object(total=_INTEGER, participants=_list("Participant")),
    "Events": _response_object(events=_list("Event")),
    "Invitations": _response_object(invitations=_list("Invitation")),
    "NewSession": _request_object(
        "study",
        study=_TEXT,
        name=_TEXT,
        settings=_schema("object"),
        seed=_INTEGER,
        size=_CHANGEABLE["size"],
        test=_BOOLEAN,
        entry=_CHANGEABLE["entry"],
        stand_ins=_schema("boolean", "Whether scripts take the seats of language models"),
    ),
    "SessionChange": _request_object(**_CHANGEABLE),
    "NewParticipant": _request_object(label=_TEXT),
    "NewInvitations": _request_object("labels", labels=_TEXTS),
    "Erasure": _request_object(
        "confirm", confirm=_schema("string", "The session's name once more")
    ),
    "Press": _request_object(
        answers=_schema("object"),
        item={"description": "The row, if the action was defined with each="},
    ),
    "Intervention": _request_object(
        "deed",
        deed=_schema("string", enum=list(COMMANDS)),
        reason=_schema("string", "Stored in the log. Required for correct and pay"),
        visit=_schema("integer", "For advance and back: refuse unless this is still their visit"),
        answers=_schema("object", "For advance and correct: values by name"),
        leave_blank=_schema(
            "boolean", "For advance and correct: store no value where none is given"
        ),
        text=_schema("string", "For message"),
        page=_schema("string", "For hold. By default, their next page"),
        agent=_schema("string", "For replace"),
        variable=_schema("string", "For correct"),
        scope=_SCOPE,
        amount=_schema("string", 'For pay: the money to add, as in "-1.50"'),
    ),
}

_LIMIT = _schema("integer", default=100, minimum=0, maximum=MAX_ROWS)
_SESSION_PATH = "/sessions/{session}"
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
        return {"content": {"application/json": {"schema": _ref(name)}}}

    parameters = [
        {"name": name.rstrip("_"), "in": "query", "schema": kind} for name, kind in query.items()
    ]
    if idempotent:
        about = "8 to 64 letters, digits, - and _. A second request with it gets 409"
        parameters.append(
            {"name": "Idempotency-Key", "in": "header", "schema": _schema("string", about)}
        )
    success = content(response) if response else {"content": {"*/*": {}}}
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
    },
    f"{_SESSION_PATH}/participants": {
        "get": _operation(
            "Participants, by number",
            "Participants",
            search=_schema("string", "A number, or part of a label or seat"),
            state=_schema("string", enum=list(STATES)),
            status=_TEXT,
            step=_TEXT,
            offset=_schema("integer", minimum=0),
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
            before=_schema("integer", "Only events with a lower seq"),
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
            shape=_schema("string", "As for proband export", default="wide"),
            format=_schema("string", enum=list(FORMATS), default="csv"),
            personal=_schema("boolean", default=False),
            with_=_schema("array", "Further sessions of the same study", items=_TEXT),
        )
    },
}


def description() -> Schema:
    """Return the whole OpenAPI document."""

    def parameters(path: str) -> list[Schema]:
        kinds = {
            name: _INTEGER if name == "participant" else _TEXT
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
