"""Each role gets what the manual says, on every route, and a limited account only its studies."""

import io
import re
import zipfile

import pytest

import proband as p
from proband.export.shapes.registry import SHAPES
from proband.runtime.sessions import lifecycle
from proband.study.loading.loader import load
from proband.web.access import rules
from proband.web.app import create_app
from support import HTMX, write_study

LABEL, NAME, PARAMETER = "5f00c0ffee0000000000abcd", "Zorbulon Quaxx", "campaign-xylo77"
OPEN_TO_ALL = r"/admin/(logout|account(\..*)?)?|/api/v1/(openapi.json|studies|sessions(/s)?)"
ALLOWED = {
    "owner": r"\w+ .*",
    "researcher": r"\w+ (?!/admin/accounts|/admin/activity|/api/v1/activity).*",
    "assistant": r"""
        GET\ /admin/(screen|sessions/s(/qr|/participants/1(/correct)?)?)
        | POST\ /admin/sessions/s/(pause|interventions|holds|actions)
        | \w+\ /admin/sessions/s/(payment|bonuses.csv|receipts|prolific|runs.*)
        | \w+\ /(admin|api/v1)/rooms.*
        | PATCH\ /api/v1/sessions/s
        | GET\ /api/v1/sessions/s/participants(/1(/events)?)?
        | \w+\ /api/v1/sessions/s/(participants/1/interventions|actions/s|balances|payment-runs.*)
    """,
    "viewer": r"GET\ /(admin|api/v1)/sessions/s/(results(.svg)?|funnel|data|export)",
}
"""Written from the manual, and not from the table of rules, so that the two must agree."""


def greet(player):
    player["greeting"] = f"Dear {player['name']} ({player.label}, {player.params['source']})"
    player.record("letters", text=player["greeting"])
    player.pay(2, f"For {player['name']}")


def fail(player):
    if player["word"] == "fail":
        raise ValueError(f"Cannot greet {player['name']}, born {player['born']}")


@pytest.fixture
def site(site_of):
    site = site_of(
        p.Assign("arm", ["a", "b"]),
        p.Page(
            "ask",
            p.Text("name", personal=True),
            p.Integer("born", personal=True),
            p.Text("word"),
            p.Upload("cv"),
        ),
        p.Do(greet),
        p.Do(fail),
        p.Page(
            "next",
            "{{ player.name }}, born {{ player.born }}. {{ player.greeting }}",
            p.Text("iban", "The account of {{ player.name }}", personal=True),
            p.Integer("n", "How many?"),
        ),
        p.End(
            "finished",
            "Bye, {{ player.name }}",
            redirect="https://example.org/?id={{ player.label }}",
        ),
        report=lambda session: {"All": session.table("wide"), "Log": session.table("log")},
        currency="EUR",
    )
    site.tabs = [site.join(f"label={LABEL[:-1]}{n}&source={PARAMETER}") for n in "def"]
    for tab, word in zip(site.tabs, [f"I am {LABEL}", "fail", "done"], strict=True):
        tab.post(name=NAME, born=1234567, word=word, cv=(io.BytesIO(b"x"), "CV_Meier.pdf"))
    site.tabs[0].post(iban="DE99SECRET0001", _do="draft")
    site.tabs[2].post(iban="DE99SECRET0002", n=3)
    site.api("POST", "/rooms", {"name": "s", "seats": ["1", "2"]})
    return site


def routes(app):
    for rule in app.url_map.iter_rules():
        path = re.sub(r"<any\((\w+)[^>]*>", r"\1", rule.rule)
        path = re.sub(r"<[^>]*>", "s", re.sub(r"<int[^>]*>", "1", path))
        if path.startswith(("/admin", "/api")) and rule.endpoint not in rules.WITHOUT_LOGIN:
            for method in rule.methods - {"HEAD", "OPTIONS"}:
                if rule.endpoint != "auth.logout":
                    yield method, path


def send(admin, method, path):
    if path.startswith("/api"):
        return admin.client.open(
            path, method=method, headers={"Authorization": f"Bearer {admin.token}"}
        )
    return admin.client.open(path, method=method, data={"_csrf": admin.csrf}, headers=HTMX)


def assert_nothing_personal(site, text, where, but_labels=False):
    secrets = [
        *NAME.split(),
        "1234567",
        "DE99SECRET",
        "Meier",
        PARAMETER,
        *(t.token for t in site.tabs),
    ]
    found = [one for one in [*secrets, *[LABEL[:-1]] * (not but_labels)] if one in text]
    assert found == [], where


@pytest.mark.parametrize("role", ALLOWED)
def test_every_route_is_open_to_exactly_the_roles_that_should_have_it(site, role):
    admin, found = site.account(role), list(routes(site.app))
    assert len(found) > 120
    for method, path in found:
        is_general = re.fullmatch(OPEN_TO_ALL, path) and (method == "GET" or "/admin" in path)
        flags = re.VERBOSE if role in ("assistant", "viewer") else 0
        allowed = bool(is_general or re.fullmatch(ALLOWED[role], f"{method} {path}", flags))
        status = send(admin, method, path).status_code
        assert (status != 403, status < 500, status != 401) == (allowed, True, True), (method, path)


def test_the_rules_name_exactly_the_routes_and_a_new_route_is_refused(site):
    guarded = (r for r in site.app.url_map.iter_rules() if r.rule.startswith(("/admin", "/api")))
    assert {rule.endpoint for rule in guarded} == {*rules.RIGHT_OF, *rules.WITHOUT_LOGIN}
    site.app = create_app(site.engine)
    site.app.add_url_rule("/admin/new", "new", lambda: "open")
    site.app.add_url_rule("/api/v1/new", "new_api", lambda: "open")
    owner = site.account("owner")
    owner.get("new", 403)
    owner.api("GET", "new", status=403)


@pytest.mark.both_databases
def test_an_assistant_gets_no_personal_answer_link_or_label_except_for_paying(site):
    admin = site.account("assistant")
    site.api("POST", "payment-runs")
    paths = [path for method, path in routes(site.app) if method == "GET"]
    paths += [
        path.replace("/1", f"/{n}") for path in paths if "participants/1" in path for n in (2, 3)
    ]
    paths += [f"/admin/screen?session=s&number={n}" for n in (1, 2, 3)]
    paths += [
        f"/admin/sessions/s/participants/1/correct?variable={v}" for v in ("greeting", "word")
    ]
    for path in paths:
        is_for_paying = re.search("payment|runs|bonuses|balances|receipts", path)
        assert_nothing_personal(site, send(admin, "GET", path).text, path, bool(is_for_paying))
    assert LABEL in admin.get("sessions/s/payment")
    assert "How many?" in admin.get("screen?session=s&number=1")
    assert "Dear •••" in admin.get("sessions/s/participants/1")
    assert "The study’s code failed for 1" in admin.get("sessions/s")
    assert admin.api("GET", f"sessions/s/participants?search={LABEL[:8]}").json["total"] == 0
    assert site.api("GET", f"participants?search={LABEL[:8]}")["total"] == 3


def test_an_assistant_steps_in_but_cannot_get_at_a_personal_value_that_way(site):
    admin, path = site.account("assistant"), "sessions/s/participants/1"
    admin.get(f"{path}?personal=1", 403)
    admin.get(f"{path}/correct?variable=name", 403)
    guess = {"deed": "correct", "variable": "born", "reason": "x"}
    admin.api("POST", f"{path}/interventions", guess | {"answers": {"born": 1234567}}, 403)
    admin.post("sessions/s/interventions", 403, **guess | {"variable": " born "}, who="1")
    admin.api("PATCH", "sessions/s", {"endings": {}}, 403)
    admin.api("PATCH", "sessions/s", {"holds": ["ask"]})
    step = {"deed": "advance", "answers": {"n": 4}}
    reply = admin.api("POST", f"{path}/interventions", step)
    assert (reply.json["status"], reply.json["link"], reply.json["label"]) == (
        "finished",
        None,
        None,
    )
    assert site.table(personal=True)[0]["iban"] == "DE99SECRET0001"


@pytest.mark.both_databases
def test_a_viewer_gets_results_and_exports_without_labels_parameters_or_personal_fields(site):
    admin = site.account("viewer")
    site.api("POST", "payment-runs")
    for path in (path for method, path in routes(site.app) if method == "GET"):
        assert_nothing_personal(site, send(admin, "GET", path).text, path)
    assert "I am •••" in admin.get("sessions/s/results")
    assert_nothing_personal(site, admin.get("sessions/s/results.csv?figure=report:Log"), "log")
    for shape in [*SHAPES, "records:letters"]:
        text = admin.api("GET", f"sessions/s/export?shape={shape}").text
        assert_nothing_personal(site, text, shape)
        assert text or shape == "bonuses"
    wide = admin.get("sessions/s/export?format=jsonl")
    assert ('"n":3' in wide.replace(" ", ""), "source" in wide) == (True, False)
    whole = admin.api("GET", "sessions/s/export?format=sqlite").data
    assert_nothing_personal(site, whole.decode("latin-1"), "sqlite")
    with zipfile.ZipFile(
        io.BytesIO(admin.api("GET", "sessions/s/export?format=csv-r").data)
    ) as both:
        assert_nothing_personal(site, "".join(both.read(n).decode() for n in both.namelist()), "R")
    for query in ("personal=true", "personal=TRUE", "personal=1", "shape=uploads"):
        admin.api("GET", f"sessions/s/export?{query}", status=403)
    assert NAME in site.account("researcher").get("sessions/s/export?personal=true")


def test_a_page_links_only_to_what_its_account_may_open(site):
    for role in ("assistant", "viewer"):
        admin, seen, queue = site.account(role), set(), ["/admin/"]
        while queue:
            reply = admin.client.get(path := queue.pop())
            assert reply.status_code == 200, (role, path)
            links = re.findall(r'<a [^>]*href="(?:\.\./)+(admin/[^"#]*)', reply.text)
            queue += {f"/{link.replace('&amp;', '&')}" for link in links} - seen
            seen.update(queue)
        assert len(seen) > 5


@pytest.mark.parametrize("role", ["researcher", "assistant", "viewer"])
def test_a_limited_account_neither_opens_nor_lists_another_study(site, role, tmp_path):
    own = load(write_study(tmp_path / "own", 'study = Study("Own", Page("only"))'))
    with site.db.write() as tx:
        lifecycle.open_session(tx, own, site.now, lifecycle.SessionOptions("mine"))
    site.api(
        "POST", "/rooms/s/sessions", {"study": site.plan.name, "name": "other", "seats": ["1"]}
    )
    admin = site.account(role, "own")
    for method, path in routes(site.app):
        if re.search(r"/s\b", path):
            assert send(admin, method, path).status_code == 403, (method, path)
    for path in ("screen?session=s&number=1", "sessions/mine/export?with=s"):
        admin.get(path, 403)
    admin.api("POST", "sessions", {"study": site.plan.name}, 403)
    assert [one["name"] for one in admin.api("GET", "sessions").json["sessions"]] == ["mine"]
    assert admin.api("GET", "studies").json["studies"] == []
    assert ("mine" in admin.get(""), "other" in admin.get("")) == (True, False)
    assert "other" not in admin.api("GET", "sessions/othe", status=404).text
    if role != "viewer":
        assert admin.api("GET", "rooms").json["rooms"] == []
        site.api("POST", "/rooms/s/clear")
        assert admin.api("GET", "rooms/s").json["session"] is None


def test_a_limited_researcher_gets_the_study_that_they_build(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    site.admin().post("builder/", name="secret")
    admin = site.account("researcher", "own")
    assert "secret" not in admin.get("builder")
    admin.get("builder/secret", 403)
    admin.post("builder/", name="fresh", copy="secret")
    assert "secret" not in admin.get("builder/fresh/study.json")
    assert "fresh, own" in admin.get("account")
