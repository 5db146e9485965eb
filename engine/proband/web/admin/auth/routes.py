"""Logs the experimenter in and out, and checks the login before every other admin request."""

import re
import secrets
from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import quote, unquote, urlsplit

from flask import Blueprint, Response, abort, current_app, g, make_response, redirect, request
from flask.typing import ResponseReturnValue
from htmx_flask import request as htmx_request
from werkzeug.exceptions import HTTPException, TooManyRequests

from proband.web.admin import forms
from proband.web.admin.auth import cookies, logins, passwords
from proband.web.admin.responses import REDIRECT_HEADER, done, page, to
from proband.web.app_state import app_state, is_under, root
from proband.web.proxy import client_address, sender_of

routes = Blueprint("auth", __name__)

_ROOM_FOR_FORM = 100_000
"""The bytes that a request may have besides its file."""
_Route = TypeVar("_Route", bound=Callable[..., Any])


def accepts_bytes(most: int) -> Callable[[_Route], _Route]:
    """Let a route take a file of up to `most` bytes, from someone who is logged in."""

    def mark(route: _Route) -> _Route:
        route.most_bytes = most  # type: ignore[attr-defined]
        return route

    return mark


def require_login() -> ResponseReturnValue | None:
    """Refuse a request under /admin that has no valid login, or a form without its CSRF token.

    This goes by the request's path and not by its route, so that no new route can be left open.
    """
    if not is_under("admin") or request.endpoint in ("auth.login_form", "auth.login"):
        return None
    if not cookies.is_logged_in():
        form = to("auth.login_form", next=_wanted_page())
        if request.method in ("GET", "HEAD") and not htmx_request.htmx:
            return redirect(form, 303)
        return Response("Please log in.", 401, {REDIRECT_HEADER: form}, "text/plain")
    g.logged_in = True
    if most := getattr(current_app.view_functions.get(request.endpoint or ""), "most_bytes", 0):
        request.max_content_length = most + _ROOM_FOR_FORM
    # This also reads the whole body, so that a slow sender never holds the write lock.
    if request.method not in ("GET", "HEAD", "OPTIONS") and not cookies.has_valid_csrf_token():
        abort(403, "This form is from an earlier login. Reload the page.")
    return None


@routes.get("/login")
def login_form(problem: str = "", status: int = 200) -> Response:
    secret = cookies.secret() or secrets.token_hex(32)
    response = make_response(page("login.html", csrf=cookies.csrf_token(secret), problem=problem))
    response.status_code = status
    cookies.set_secret(response, secret)
    return response


@routes.post("/login")
def login() -> ResponseReturnValue:
    engine, address = app_state().engine, _sender()
    if not cookies.has_valid_csrf_token():
        return login_form("Please try again. The browser must accept this site's cookie.", 403)
    password = forms.read(forms.LoginForm).password.data
    try:
        if not passwords.check(engine.db, password, address, engine.clock()):
            return login_form("That password is wrong.", 401)
    except TooManyRequests as refusal:
        return login_form(refusal.description, 429)
    wanted = request.args.get("next", "")
    target = f"{root()}admin/{wanted}" if _is_page(wanted) else to("sessions.home")
    response = make_response(redirect(target, 303))
    cookies.set_secret(response, logins.log_in(address))
    return response


@routes.post("/logout")
def logout() -> Response:
    logins.log_out()
    response = done(None, to("auth.login_form"))
    cookies.set_secret(response, "")
    return response


def _sender() -> str:
    """Return the name under which this browser's wrong passwords are counted."""
    address = client_address()
    if address is None:
        return ""
    return passwords.THIS_COMPUTER if address.is_loopback else sender_of(address)


def _wanted_page() -> str:
    """Return the address below admin/ of the page that the browser wants or is on, or ""."""
    if htmx_request.htmx:
        address = request.headers.get("HX-Current-URL", "")
    else:
        query = request.query_string.decode(errors="replace")
        address = f"{quote(request.path)}?{query}".removesuffix("?")
    # A proxy's sub-path, or a session's name, may be "admin" too.
    below = (address[found.end() + 1 :] for found in re.finditer("/admin(?=/)", address))
    return next(filter(_is_page, below), "")


def _is_page(address: str) -> bool:
    """Return True if admin/`address` is one of the admin's pages, other than the login."""
    if not re.fullmatch(r"[a-z][!-\[\]-~]{0,2000}", address):
        return False
    path = unquote(urlsplit(f"/admin/{address}").path)
    try:
        endpoint, _ = current_app.url_map.bind("").match(path, "GET")
    except HTTPException:
        return False
    return ".." not in path.split("/") and endpoint != "auth.login_form"
