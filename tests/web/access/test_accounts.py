"""Accounts are made, changed and removed, and the record says who did what."""

import csv
import io
import re

import pyotp
import pytest

import proband as p
from proband.web.admin.auth import passwords
from support import PASSWORD, Admin, run

pytestmark = pytest.mark.both_databases
NEW = "a new password"


@pytest.fixture
def site(site_of):
    site = site_of(p.Page("ask", p.Text("name", personal=True)), p.Page("next"))
    site.join("label=Needle").post(name="Needle")
    return site


def user(site, *arguments, code=0):
    return run("user", *arguments, "--db", site.path, code=code).output


def submit(site, path, client=None, **form):
    client = client or site.app.test_client()
    token = re.search(r'name="_csrf" value="(\w+)"', client.get("/admin/login").text)[1]
    return client.post(path, data={"_csrf": token, **form})


def link_in(text):
    return re.search(r"/admin/welcome\?key=\w+", text)[0]


def test_a_link_sets_a_password_once(site):
    link = link_in(user(site, "add", "Ann", "--role", "assistant", "--study", site.plan.name))
    assert "no password yet" in user(site, "list")
    assert submit(site, "/admin/login", name="ann", password="").status_code == 401
    assert [site.client.get(link).status_code for _ in range(2)] == [200, 200]
    assert "passwords differ" in submit(site, link, password=NEW, again="other").text
    assert "10 to 1,000" in submit(site, link, password="short", again="short").text
    client = site.app.test_client()
    assert submit(site, link, client, password=NEW, again=NEW).status_code == 303
    assert client.get("/admin/rooms").status_code == 200
    again = submit(site, link, password=NEW * 2, again=NEW * 2)
    assert (again.status_code, "has been used" in again.text) == (404, True)
    assert submit(site, "/admin/login", name=" ANN ", password=NEW).status_code == 303
    assert "already" in user(site, "add", "ann", "--role", "owner", code=1)

    late = link_in(user(site, "reset", "ann"))
    assert client.get("/admin/rooms").status_code == 303
    assert submit(site, "/admin/login", name="ann", password=NEW).status_code == 401
    site.now += 8 * 86_400
    assert submit(site, late, password=NEW, again=NEW).status_code == 404


def test_a_change_or_removal_holds_from_the_next_request(site):
    ann = site.account("researcher", name="ann")
    ann.token = user(site, "token", "ann").strip()
    ann.api("GET", "sessions/s/invitations")
    user(site, "change", "ann", "--role", "viewer")
    ann.get("sessions/s", 403)
    ann.api("GET", "sessions/s/invitations", status=403)
    site.admin().post("accounts.change", name="ann", role="viewer", studies="other")
    ann.get("sessions/s/results", 403)
    user(site, "remove", "ann")
    user(site, "add", "ann", "--role", "owner")
    ann.get("", 303)
    ann.api("GET", "sessions", status=401)


def test_the_last_owner_stays(site):
    owner = site.account("owner")
    assert "last owner" in user(site, "remove", "owner", code=1)
    assert "last owner" in owner.post("accounts.change", 409, name="owner", role="viewer")
    assert "sees all studies" in owner.post("accounts", 422, name="b", role="owner", studies="x")
    assert "cannot name an account" in owner.post(
        "accounts", 422, name="shared token", role="owner"
    )
    assert (
        site.client.get(link_in(owner.post("accounts", 200, name="b", role="owner"))).status_code
        == 200
    )
    owner.post("accounts.remove", name="owner")
    owner.get("", 303)


def test_the_shared_password_is_an_owner_until_it_is_turned_off(site):
    shared, owner = site.admin(), site.account("owner")
    assert "lock yourself out" in shared.post("accounts.shared", 409)
    passwords.set_up(site.db, "another")
    owner.post("accounts.shared")
    assert passwords.set_up(site.db, None) is None
    assert submit(site, "/admin/login", password="another").status_code == 401
    site.admin().get("accounts")


def test_two_factor_login_takes_each_code_once_and_can_be_reset(site):
    ann = site.account("viewer", name="ann")
    secret = re.search(r'name="secret" value="(\w+)"', ann.get("account"))[1]

    def code():
        return pyotp.TOTP(secret).at(int(site.now))

    def log_in(**form):
        return submit(site, "/admin/login", name="ann", password=PASSWORD, **form).status_code

    ann.post("account.second-factor", 422, secret=secret, present=PASSWORD, code="1")
    ann.post("account.second-factor", 422, secret=secret, present="wrong", code=code())
    ann.post("account.second-factor", secret=secret, present=PASSWORD, code=code())
    site.now += 60
    assert [log_in(), log_in(code="é"), log_in(code=code()), log_in(code=code())] == [
        401,
        401,
        303,
        401,
    ]
    client, link = site.app.test_client(), link_in(user(site, "reset", "ann"))
    submit(site, link, client, password=PASSWORD, again=PASSWORD)
    assert client.get("/admin/").status_code == 303
    user(site, "reset", "ann", "--two-factor")
    assert log_in() == 303


def test_a_new_password_ends_the_other_logins(site):
    ann = site.account("viewer", name="ann")
    elsewhere = Admin(site.app.test_client(), "ann")
    ann.post("account.password", 422, present="wrong", password=NEW, again=NEW)
    ann.post("account.password", present=PASSWORD, password=NEW, again=NEW)
    elsewhere.get("", 303)
    ann.token = re.search(
        r'readonly value="(\w{64})"', ann.post("account.token", 200, present=NEW)
    )[1]
    ann.api("GET", "sessions/s/participants", status=403)


def test_ones_own_login_buys_no_guesses_at_another_account(site):
    site.account("owner"), site.account("assistant")
    for _ in range(9):
        assert submit(site, "/admin/login", name="owner", password="guess").status_code == 401
    Admin(site.app.test_client(), "assistant")
    guesses = [submit(site, "/admin/login", name="owner", password="x") for _ in range(2)]
    assert [one.status_code for one in guesses] == [401, 429]


def test_the_record_says_who_did_what_and_holds_no_label_or_answer(site):
    ann, owner = site.account("researcher", name="ann"), site.account("owner")
    ann.post("sessions/s/interventions", deed="message", text="Hello Needle", who="1")
    ann.post("sessions/s/interventions", 409, deed="release", who="1")
    ann.get("sessions/s/participants/1?personal=1")
    ann.api("GET", "sessions/s/export?personal=true")
    run("export", "s", "--db", site.path)
    site.api("POST", "participants/1/erasure", {"confirm": "s"})
    rows = list(csv.DictReader(io.StringIO(owner.get("activity.csv?session=s"))))
    assert sorted(
        (row["who"], row["via"], row["kind"]) for row in rows if row["via"] != "command"
    ) == [
        ("ann", "API", "export"),
        ("ann", "admin", "export"),
        ("ann", "admin", "intervention"),
        ("shared token", "API", "erasure"),
    ]
    assert [row["kind"] for row in rows if row["via"] == "command"] == ["export"]
    page = owner.get("activity")
    assert ("with personal fields" in page, "Needle" in page) == (True, False)
    logins = owner.api("GET", "activity?kind=login").json["activity"]
    assert sorted(one["who"] for one in logins) == ["ann", "owner"]
    with pytest.raises(Exception, match="append-only"), site.db.write() as tx:
        tx._sql.run("DELETE FROM activity")
