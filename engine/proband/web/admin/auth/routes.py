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

from proband.core.errors import ProbandError
from proband.services import accounts
from proband.services.actor import Actor
from proband.store.accounts.users import StoredAccount
from proband.web.access.rules import WITHOUT_LOGIN
from proband.web.admin import forms
from proband.web.admin.auth import cookies, logins, passwords
from proband.web.admin.responses import REDIRECT_HEADER, done, page, to
from proband.web.app_state import app_state, is_under, root
from proband.web.proxy import client_address, sender_of

routes = Blueprint("auth", __name__)

_NEEDS_COOKIE = "Please try again. The browser must accept this site's cookie."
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
    if not is_under("admin") or request.endpoint in WITHOUT_LOGIN:
        return None
    if (account := cookies.logged_in_account()) is None:
        form = to("auth.login_form", next=_wanted_page())
        if request.method in ("GET", "HEAD") and not htmx_request.htmx:
            return redirect(form, 303)
        return Response("Please log in.", 401, {REDIRECT_HEADER: form}, "text/plain")
    g.account = account
    if most := getattr(current_app.view_functions.get(request.endpoint or ""), "most_bytes", 0):
        request.max_content_length = most + _ROOM_FOR_FORM
    # This also reads the whole body, so that a slow sender never holds the write lock.
    if request.method not in ("GET", "HEAD", "OPTIONS") and not cookies.has_valid_csrf_token():
        abort(403, "This form is from an earlier login. Reload the page.")
    return None


@routes.get("/login")
def login_form(problem: str = "", status: int = 200) -> Response:
    with app_state().engine.db.read() as tx:
        found, is_off = tx.accounts.all(), tx.logins.password_is_off()
    has_codes = any(one.second_factor for one in found)
    names = {"has_accounts": bool(found), "has_codes": has_codes, "has_shared": not is_off}
    return _form_page("login.html", problem, status, **names)


@routes.post("/login")
def login() -> ResponseReturnValue:
    engine, address = app_state().engine, sender()
    if not cookies.has_valid_csrf_token():
        return login_form(_NEEDS_COOKIE, 403)
    form = forms.read(forms.LoginForm)
    given = form.name.data, form.password.data, form.code.data
    try:
        account = passwords.check(engine.db, *given, address, engine.clock())
    except TooManyRequests as refusal:
        return login_form(refusal.description, 429)
    if account is None:
        wrong = "That name, password or code" if form.name.data else "That password"
        return login_form(f"{wrong} is wrong.", 401)
    return _logged_in(account)


@routes.get("/welcome")
def welcome(problem: str = "", status: int = 200) -> Response:
    """Show the form behind a link for choosing a password. Opening the link does not use it up."""
    name = _invited().account.name
    return _form_page("welcome.html", problem, status, name=name, shortest=passwords.SHORTEST)


@routes.post("/welcome")
def choose_password() -> ResponseReturnValue:
    engine, stored = app_state().engine, _invited()
    if not cookies.has_valid_csrf_token():
        return welcome(_NEEDS_COOKIE, 403)
    name, key = stored.account.name, request.args["key"]
    try:
        hashed = passwords.hash_of(forms.read(forms.NewPasswordForm).password.data)
        accounts.set_password(engine.db, name, hashed, Actor(name, clock=engine.clock), key)
    except ProbandError as error:
        return welcome(str(error), 422)
    # A link must not get anyone past the second factor.
    return redirect(to(".login_form"), 303) if stored.second_factor else _logged_in(name)


def _invited() -> StoredAccount:
    with app_state().engine.db.read() as tx:
        return accounts.invited(tx, request.args.get("key", ""), app_state().engine.clock())


def _form_page(template: str, problem: str, status: int, **names: Any) -> Response:
    """Render a form for someone who is not logged in, and tie it to their browser by the cookie."""
    secret = cookies.secret() or secrets.token_hex(32)
    html = page(template, csrf=cookies.csrf_token(secret), problem=problem, **names)
    response = make_response(html, status)
    cookies.set_secret(response, secret)
    return response


def _logged_in(account: str) -> Response:
    wanted = request.args.get("next", "")
    target = f"{root()}admin/{wanted}" if _is_page(wanted) else to("sessions.home")
    response = make_response(redirect(target, 303))
    cookies.set_secret(response, logins.log_in(sender(), account))
    return response


@routes.post("/logout")
def logout() -> Response:
    logins.log_out()
    response = done(None, to("auth.login_form"))
    cookies.set_secret(response, "")
    return response


def sender() -> str:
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
    return ".." not in path.split("/") and endpoint not in WITHOUT_LOGIN
