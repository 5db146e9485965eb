"""Defines the JSON schemas of the API's objects. Request bodies are validated against them."""

from typing import Any

from proband.export.shapes.payment_runs import PayMethod
from proband.runtime.admin.interventions import COMMANDS
from proband.runtime.sessions.lifecycle import EntryPolicy

Schema = dict[str, Any]


def schema_of(kinds: str, about: str = "", **more: Any) -> Schema:
    """Return a JSON schema. `kinds` has one or more types, as in "string null"."""
    listed = kinds.split()
    described = {"description": about} if about else {}
    return {"type": listed if len(listed) > 1 else kinds, **described, **more}


def _request_object(*required: str, **properties: Schema) -> Schema:
    """Return the schema of an object that a client sends. It allows no other keys."""
    return schema_of(
        "object", properties=properties, required=[*required], additionalProperties=False
    )


def _response_object(**properties: Schema) -> Schema:
    """Return the schema of an object in a response. A later version may add keys to it."""
    return schema_of("object", properties=properties, required=[*properties])


def reference(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def _list(name: str) -> Schema:
    return schema_of("array", items=reference(name))


TEXT, _MAYBE_TEXT, INTEGER, _BOOLEAN = (
    schema_of("string"),
    schema_of("string null"),
    schema_of("integer"),
    schema_of("boolean"),
)
_TEXTS, _TIME = schema_of("array", items=TEXT), schema_of("string", format="date-time")
_SCOPE = schema_of("string", "The pass of each enclosing loop, as in game=2/round=5")
_CHANGEABLE = {
    "size": schema_of("integer null", "How many people it admits"),
    "entry": schema_of(
        "string", "Who may join through the public link", enum=[str(entry) for entry in EntryPolicy]
    ),
    "closed": _BOOLEAN,
    "paused": _BOOLEAN,
    "budget": _request_object(tokens=schema_of("integer null"), money=schema_of("number null")),
    "holds": schema_of("array", "The pages before which everyone waits", items=TEXT),
    "hide_outcomes": schema_of(
        "boolean", "Whether Results hides outcomes by arm until it is closed"
    ),
    "put_away": schema_of("boolean", "Whether the admin's list leaves it out"),
    "excludes": _request_object(sessions=_TEXTS, studies=_TEXTS),
    "endings": schema_of(
        "object",
        "Codes and redirects by status, which replace the study's own. "
        "A redirect may contain {code}, {label} and {PARAMETER}",
        additionalProperties=_request_object(code=TEXT, redirect=TEXT),
    ),
}
_PARTICIPANT = {
    **dict.fromkeys(["number", "visit"], INTEGER),
    **dict.fromkeys(["label", "seat", "agent", "role", "code"], _MAYBE_TEXT),
    **dict.fromkeys(["kind", "status", "step"], TEXT),
    **dict.fromkeys(["gone", "held", "parked", "erased"], _BOOLEAN),
    "flags": schema_of("array", "The signals that they have raised", items=TEXT),
    "scope": _SCOPE,
    "since": _TIME,
    "group": schema_of("integer null"),
    "payoff": schema_of("number", "In points"),
    "payment": schema_of("number null", "In money"),
    "owed": schema_of("number null", "The payment, or 0 if that is below zero"),
}
_NUMBER, _NUMBERS = schema_of("number"), schema_of("array", items=INTEGER)
_METHOD = schema_of("string", enum=[str(method) for method in PayMethod])
_NEW_SESSION = {
    **dict.fromkeys(["study", "name"], TEXT),
    "settings": schema_of("object"),
    "seed": INTEGER,
    "test": _BOOLEAN,
    "stand_ins": schema_of("boolean", "Whether scripts take the seats of language models"),
}

SCHEMAS: dict[str, Schema] = {
    "Error": _response_object(error=TEXT),
    "Study": _response_object(
        **dict.fromkeys(["name", "title", "version"], TEXT),
        **dict.fromkeys(["pages", "agents", "actions"], _TEXTS),
        settings=schema_of("object", "The default value of each setting"),
    ),
    "Session": _response_object(
        **dict.fromkeys(["name", "study", "link"], TEXT),
        **_CHANGEABLE,
        opened=_TIME,
        settings=schema_of("object"),
        seed=INTEGER,
        test=_BOOLEAN,
        statuses=schema_of("object", "People by status", additionalProperties=INTEGER),
        tokens=schema_of("integer", "How many tokens its models have used"),
        trouble=schema_of("string null", "Why its models cannot be asked"),
        parked=schema_of("integer", "How many players an error in the study's code has stopped"),
    ),
    "Participant": _response_object(**_PARTICIPANT),
    "LinkedParticipant": _response_object(
        **_PARTICIPANT, link=schema_of("string null", "Their secret link")
    ),
    "Event": _response_object(
        **dict.fromkeys(["subject", "kind", "step", "version", "cause"], TEXT),
        seq=INTEGER,
        time=_TIME,
        scope=_SCOPE,
        payload=schema_of("object null", "Null if it is personal"),
    ),
    "Invitation": _response_object(
        label=TEXT,
        link=schema_of("string null", "Null if revoked"),
        participant=schema_of("integer null"),
    ),
    "Studies": _response_object(studies=_list("Study")),
    "Sessions": _response_object(sessions=_list("Session")),
    "Participants": _response_object(total=INTEGER, participants=_list("Participant")),
    "Events": _response_object(events=_list("Event")),
    "Invitations": _response_object(invitations=_list("Invitation")),
    "NewSession": _request_object(
        "study", **_NEW_SESSION, size=_CHANGEABLE["size"], entry=_CHANGEABLE["entry"]
    ),
    "Seat": _response_object(
        name=TEXT,
        on=schema_of("boolean", "Whether a machine has its page open"),
        participant=schema_of("integer null"),
        link=schema_of(
            "string null", "Null if revoked, or if it would open a page you may not see"
        ),
    ),
    "Room": _response_object(
        name=TEXT,
        keyed=_BOOLEAN,
        session=_MAYBE_TEXT,
        idle=schema_of("number null"),
        seats=_list("Seat"),
    ),
    "Rooms": _response_object(rooms=_list("Room")),
    "NewRoom": _request_object("name", "seats", name=TEXT, seats=_TEXTS, keyed=_BOOLEAN),
    "RoomChange": _request_object("seats", seats=_TEXTS),
    "RoomSession": _request_object(
        "study",
        **_NEW_SESSION,
        seats=schema_of("array", "By default, the seats that are switched on", items=TEXT),
        uneven=schema_of("boolean", "Start even if some are left without a group"),
        idle=schema_of("integer", "Open it unattended, and reset a seat after so many seconds"),
    ),
    "Seating": _request_object(
        "session",
        "seat",
        session=TEXT,
        seat=TEXT,
        participant=schema_of("integer", "Whom to move there. By default, a late arrival is added"),
    ),
    "SeatLink": _request_object("seat", seat=TEXT, revoke=_BOOLEAN),
    "Balance": _response_object(
        **dict.fromkeys(["owed", "paid", "prepared", "still_owed", "overpaid"], _NUMBER),
        **dict.fromkeys(["label", "seat", "currency"], _MAYBE_TEXT),
        participant=INTEGER,
        status=TEXT,
    ),
    "Balances": _response_object(balances=_list("Balance")),
    "RunLine": _response_object(
        participant=INTEGER,
        label=_MAYBE_TEXT,
        seat=_MAYBE_TEXT,
        amount=_NUMBER,
        by_panel=schema_of("number", "The part of the amount that the panel pays by itself"),
    ),
    "Run": _response_object(
        **dict.fromkeys(["currency", "paid", "reversed", "reason"], _MAYBE_TEXT),
        **dict.fromkeys(
            ["by_participant", "by_submission"], schema_of("object", "A panel's bonuses by ID")
        ),
        number=INTEGER,
        method=_METHOD,
        state=schema_of("string", enum=["prepared", "paid", "cancelled", "reversed"]),
        total=_NUMBER,
        prepared=_TIME,
        lines=_list("RunLine"),
    ),
    "Runs": _response_object(runs=_list("Run")),
    "NewRun": _request_object(
        method=_METHOD,
        statuses=_TEXTS,
        participants=_NUMBERS,
        without=_NUMBERS,
        panel_pays_fee=schema_of("object", "By status", additionalProperties=_BOOLEAN),
        rate=schema_of("number", "What one unit of the study's currency is worth in the panel's"),
    ),
    "Reversal": _request_object(reason=schema_of("string", "Required once the run is paid")),
    "ActivityEntry": _response_object(
        **dict.fromkeys(["who", "via", "kind", "what"], TEXT), time=_TIME, session=_MAYBE_TEXT
    ),
    "Activity": _response_object(activity=_list("ActivityEntry")),
    "SessionChange": _request_object(**_CHANGEABLE),
    "NewParticipant": _request_object(label=TEXT),
    "NewInvitations": _request_object("labels", labels=_TEXTS),
    "Erasure": _request_object(
        "confirm", confirm=schema_of("string", "The session's name once more")
    ),
    "Press": _request_object(
        answers=schema_of("object"),
        item={"description": "The row, if the action was defined with each="},
    ),
    "Intervention": _request_object(
        "deed",
        deed=schema_of("string", enum=list(COMMANDS)),
        reason=schema_of("string", "Stored in the log. Required for correct and pay"),
        visit=schema_of("integer", "For advance and back: refuse unless this is still their visit"),
        answers=schema_of("object", "For advance and correct: values by name"),
        leave_blank=schema_of(
            "boolean", "For advance and correct: store no value where none is given"
        ),
        text=schema_of("string", "For message"),
        page=schema_of("string", "For hold. By default, their next page"),
        agent=schema_of("string", "For replace"),
        variable=schema_of("string", "For correct"),
        scope=_SCOPE,
        amount=schema_of("string", 'For pay: the money to add, as in "-1.50"'),
    ),
}
