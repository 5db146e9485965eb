"""Nothing under /admin or /api answers without credentials."""

import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import proband as p
from proband.web.admin.auth import passwords
from proband.web.app import create_app
from support import API_TOKEN, HTMX, PASSWORD


@pytest.fixture
def site(site_of):
    site = site_of(p.Page("ask", p.Text("word")), p.Page("next"))
    site.join("label=Needle").post(word="Needle")
    site.admin().post("rooms", name="s", count="1")
    return site


def guarded(app):
    """Each method of each route, with arguments that name things which exist."""
    for rule in app.url_map.iter_rules():
        path = re.sub(r"<any\((\w+)[^>]*>", r"\1", rule.rule)
        path = re.sub(r"<[^>]*>", "s", re.sub(r"<int[^>]*>", "1", path))
        if path.startswith(("/admin", "/api")) and path not in ("/admin/login", "/admin/welcome"):
            yield from ((method, path) for method in rule.methods)
    yield from (
        ("GET", path) for path in ("/admin", "/admin/x", "/api", "/api/v2/x", "//admin/rooms")
    )


def log_in(client, password, address="127.0.0.1"):
    token = re.search(r'name="_csrf" value="(\w+)"', client.get("/admin/login").text)[1]
    form = {"password": password, "_csrf": token}
    return client.post("/admin/login", data=form, environ_base={"REMOTE_ADDR": address})


def test_no_route_answers_without_credentials(site):
    before, stranger = site.table("log"), site.app.test_client()
    csrf = re.search(r'name="_csrf" value="(\w+)"', stranger.get("/admin/login").text)[1]
    routes = list(guarded(site.app))
    assert len(routes) > 120
    for method, path in routes:
        for headers in ({}, HTMX, {"Authorization": "Bearer "}, {"Authorization": "Bearer é"}):
            reply = stranger.open(
                method=method,
                headers=headers,
                data={"_csrf": csrf},
                environ_overrides={"PATH_INFO": path},
            )
            to_login = reply.status_code == 303 and urlsplit(reply.location).path.endswith(
                "admin/login"
            )
            assert to_login or reply.status_code == 401, (method, path, reply.status_code)
            assert "Needle" not in reply.text
    assert site.table("log") == before


def test_every_form_needs_its_token_and_each_key_opens_only_its_own_door(site):
    admin, bearer = site.admin(), {"Authorization": f"Bearer {API_TOKEN}"}
    for method, path in guarded(site.app):
        if path.startswith("/api"):
            assert admin.client.open(path, method=method).status_code == 401
        elif method == "POST":
            assert admin.client.post(path, data={"_csrf": "0" * 64}).status_code == 403
            assert site.client.post(path, headers=bearer).status_code == 401


def test_without_a_token_the_api_is_shut(site):
    client = create_app(site.engine).test_client()
    for header in ("Bearer", "Bearer None", f"Bearer {API_TOKEN}"):
        assert client.get("/api/v1/sessions", headers={"Authorization": header}).status_code == 401


def test_wrong_passwords_are_limited_across_restarts(site):
    client = site.app.test_client()
    assert [log_in(client, "guess").status_code for _ in range(11)] == [401] * 10 + [429]
    site.restart()
    client = site.app.test_client()
    assert log_in(client, PASSWORD).status_code == 429
    assert log_in(site.app.test_client(), PASSWORD, "192.0.2.1").status_code == 303
    site.now += 601
    reply = log_in(client, PASSWORD)
    assert reply.status_code == 303
    assert {"HttpOnly", "SameSite=Lax"} <= set(reply.headers["Set-Cookie"].split("; "))
    assert site.client.post("/admin/login", data={"password": PASSWORD}).status_code == 403


@pytest.mark.parametrize("end", ["logout", "time", "new password"])
def test_a_login_ends(site, end):
    admin = site.admin()
    if end == "logout":
        admin.post("logout")
    elif end == "time":
        site.now += 13 * 3600
    else:
        passwords.set_up(site.db, "another")
    admin.get("rooms", 303)


def test_a_password_is_made_once_and_stored_only_as_a_hash(site_of):
    site = site_of(p.Page("ask"))
    made = passwords.set_up(site.db, None)
    assert passwords.set_up(site.db, "") is None
    assert log_in(site.app.test_client(), made).status_code == 303
    files = Path(site.path).parent.glob("test.db*")
    assert not any(made.encode() in file.read_bytes() for file in files)
