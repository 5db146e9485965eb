import re

import jsonschema
import pytest
from openapi_spec_validator import validate

import proband as p
from support import API_TOKEN


@pytest.fixture
def site(site_of):
    note = p.Action(
        "note", lambda session, text: session.record("notes", text=text), p.Text("text")
    )
    site = site_of(p.Page("ask", p.Integer("n")), settings={"rate": 0.5}, actions=[note])
    site.join("label=a")
    return site


def operations(spec):
    return {(m.upper(), path) for path, item in spec["paths"].items() for m in item} - {
        ("PARAMETERS", path) for path in spec["paths"]
    }


def test_the_description_is_valid_and_has_every_route(site):
    spec = site.api("GET", "/openapi.json")
    validate(spec)
    assert operations(spec) == {
        (method, re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", rule.rule.removeprefix("/api/v1")))
        for rule in site.app.url_map.iter_rules()
        for method in rule.methods - {"HEAD", "OPTIONS"}
        if rule.rule.startswith("/api")
    }


def test_every_reply_fits_its_description(site):
    spec = site.api("GET", "/openapi.json")
    bodies = {
        "NewSession": {
            "study": site.plan.name,
            "settings": {"rate": 0.25},
            "size": 2,
            "test": True,
        },
        "SessionChange": {"holds": ["ask"], "endings": {"finished": {"code": "X"}}, "size": None},
        "NewParticipant": {},
        "Intervention": {"deed": "message", "text": "Hello"},
        "Press": {"answers": {"text": "Fire alarm"}},
        "NewInvitations": {"labels": ["b"]},
        "Erasure": {"confirm": "s"},
        "NewRun": {},
        "Reversal": {"reason": "Mistake"},
        "NewRoom": {"name": "lab", "seats": ["1"]},
        "RoomChange": {"seats": ["1", "2"]},
        "RoomSession": {"study": site.plan.name, "name": "day", "seats": ["1"], "test": True},
        "Seating": {"session": "day", "seat": "2"},
        "SeatLink": {"seat": "1"},
    }
    runs, room = "/sessions/{session}/payment-runs", "/rooms/{room}"
    first = [("POST", path) for path in (runs, runs + "/{run}/paid", "/rooms")]
    first += [("PATCH", room), ("POST", f"{room}/sessions"), ("POST", f"{room}/seating")]
    site.intervene(1, "pay", amount="1", reason="Thanks")
    rest = sorted(operations(spec) - {*first}, reverse=True)
    for method, path in [*first, *sorted(rest, key=lambda one: one[0] == "DELETE")]:
        if path == "/sessions/{session}/erasure":
            site.intervene(2, "remove")
        operation = spec["paths"][path][method.lower()]
        takes = re.search(r"schemas/(\w+)", str(operation.get("requestBody")))
        status, reply = min(operation["responses"].items())
        address = path.format(
            session="day" if method == "DELETE" else "s",
            participant=1,
            action="note",
            room="lab",
            run=1,
        )
        data = site.api(method, address, takes and bodies[takes[1]], int(status))
        if described := reply.get("content", {}).get("application/json"):
            jsonschema.validate(data, described["schema"] | {"components": spec["components"]})
    made = site.api("GET", "/sessions")["sessions"]
    assert {session["settings"]["rate"] for session in made} == {0.5, 0.25}
    assert site.table("records:notes")[0]["text"] == "Fire alarm"


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "cause"),
    [
        ("PATCH", "", {"pausd": True}, 422, 'Did you mean "paused"'),
        ("PATCH", "", {"size": True}, 422, "integer or null"),
        ("PATCH", "", {"size": 10**30}, 422, "The size cannot"),
        ("PATCH", "", {"paused": True, "holds": ["nope"]}, 422, 'no page "nope"'),
        ("PATCH", "", [], 422, "of the type object"),
        ("POST", "/sessions", {}, 422, 'lacks "study"'),
        ("POST", "participants", {"label": "\ud800"}, 400, "not JSON"),
        ("POST", "participants", {"label": "a"}, 422, "has the label"),
        ("POST", "participants/2/interventions", {"deed": "remove"}, 404, "no participant 2"),
        ("POST", "participants/1/interventions", {"deed": "kick"}, 422, "one of: advance"),
        (
            "POST",
            "participants/1/interventions",
            {"deed": "advance", "answers": {"m": 1}},
            422,
            "no field",
        ),
        ("POST", "actions/nope", {}, 404, "no action"),
        ("GET", f"participants/{10**30}", None, 404, "no participant"),
        ("GET", "participants?limit=5000", None, 422, "limit must be"),
        ("GET", "export?shape=wid", None, 422, 'Did you mean "wide"'),
        ("GET", "export?format=xls", None, 422, 'Did you mean "xlsx"'),
        ("GET", "/sessions/nope/export", None, 404, "no session"),
        ("PUT", "", None, 405, "not allowed"),
    ],
)
def test_a_bad_request_names_its_cause_and_changes_nothing(site, method, path, body, status, cause):
    before = site.table("log")
    assert cause in site.api(method, path, body, status)["error"]
    assert site.table("log") == before


def test_a_body_that_is_not_json_is_refused(site):
    for body in (b"{", b"[" * 100_000, b'{"size": NaN}', b"\xff"):
        headers = {"Authorization": f"Bearer {API_TOKEN}"}
        assert (
            site.client.patch("/api/v1/sessions/s", data=body, headers=headers).status_code == 400
        )
