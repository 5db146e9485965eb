"""Serves the JSON API under /api/v1. Every request needs the server's or an account's token."""

import hmac

from flask import Flask, Response, abort, g, jsonify, request

from proband.core.accounts import SHARED_TOKEN, UserAccount
from proband.services import accounts
from proband.web import errors
from proband.web.api import payments, rooms, routes
from proband.web.app_state import app_state, is_under


def register(app: Flask) -> None:
    app.before_request(_require_token)
    for module in (routes, rooms, payments):
        app.register_blueprint(module.routes, url_prefix="/api/v1")


def error_response(error: Exception) -> Response:
    status, message = errors.describe(error)
    response = jsonify(error=message)
    response.status_code = status
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _require_token() -> None:
    """Refuse an API request without the token. Going by the path, it cannot miss a route."""
    if is_under("api"):
        scheme, _, sent = request.headers.get("Authorization", "").partition(" ")
        g.account = (scheme.lower() == "bearer" and _holder(sent.strip())) or abort(
            401,
            "The token is missing or not valid. Send the server's PROBAND_API_TOKEN, or an "
            "account's token, as: Authorization: Bearer TOKEN",
        )


def _holder(token: str) -> UserAccount | None:
    shared = (app_state().api_token or "").encode(errors="replace")
    if shared and hmac.compare_digest(token.encode(errors="replace"), shared):
        return SHARED_TOKEN
    with app_state().engine.db.read() as tx:
        stored = tx.accounts.find("token", accounts.digest(token))
    return stored.account if stored else None
