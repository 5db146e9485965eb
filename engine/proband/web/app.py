"""Builds the Flask app, with its blueprints, size limits, security headers and error pages."""

import logging
from collections.abc import Callable
from typing import Any

from flask import Flask, Response, make_response, redirect, request
from flask.typing import ResponseReturnValue
from htmx_flask import Htmx
from werkzeug.exceptions import HTTPException

from proband.core import limits
from proband.runtime.engine import Engine
from proband.runtime.sessions.joining import BadLink
from proband.runtime.sessions.lifecycle import NotFound
from proband.services.backups import BackupPlan
from proband.store.sql import Unavailable
from proband.web import admin, api, builder, compression, gallery, health
from proband.web.access.check import check_rights
from proband.web.app_state import AppState, app_state, is_under, root
from proband.web.participant import chats, preview, rooms, routes, scripts, waves
from proband.web.rendering import policy
from proband.web.rendering.static_files import send_static
from proband.web.rendering.theme import Theme, language_without_study, visitor_language

log = logging.getLogger("proband")

_SECURITY_HEADERS = {
    # A participant's URL is their secret, so other sites must not learn it.
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}
_OWN_PAGE = "participants.show"
_NOTICES = {400: "bad_link", 404: "bad_link", 405: "bad_link", 413: "too_large"}


class _App(Flask):
    """Skips Flask's check, on every request, for routes that are async. None of ours is."""

    def ensure_sync(self, func: Callable[..., Any]) -> Callable[..., Any]:
        return func


def create_app(
    engine: Engine,
    dev_mode: bool = False,
    api_token: str | None = None,
    backups: BackupPlan | None = None,
) -> Flask:
    """Return the app that serves an engine's studies. `dev_mode` adds the gallery and previews."""
    app = _App("proband", static_folder=None)
    app.config.update(
        MAX_CONTENT_LENGTH=limits.REQUEST_BYTES,
        MAX_FORM_MEMORY_SIZE=limits.REQUEST_BYTES,
        MAX_FORM_PARTS=limits.FORM_INPUTS,
    )
    app.extensions["proband"] = AppState(engine, dev_mode, api_token, backups)
    Htmx(app)
    app.before_request(load_deployed_studies)
    app.register_blueprint(routes.routes)
    app.register_blueprint(chats.routes)
    app.register_blueprint(rooms.routes)
    app.register_blueprint(scripts.routes)
    app.register_blueprint(waves.routes)
    admin.register(app)
    app.extensions["proband"].admin.add_globals({"database_warning": health.warning})
    builder.register(app)
    api.register(app)
    app.before_request(check_rights)
    if dev_mode:
        app.register_blueprint(gallery.routes)
        app.register_blueprint(preview.routes)
    app.add_url_rule("/healthz", view_func=health.health)
    app.add_url_rule("/static/<study>/<version>/<path:path>", view_func=static_file)
    app.register_error_handler(Exception, error_response)
    app.after_request(finish_response)
    return app


def create_broken_app(problem: str) -> Flask:
    """Return the app that `proband dev` serves while a study does not load. It shows `problem`."""
    app, theme = Flask("proband", static_folder=None), Theme(None)

    @app.get(f"/static/-/{theme.edition}/<path:path>")
    def theme_file(path: str) -> Response:
        return send_static(theme, path, immutable=False)

    @app.errorhandler(404)
    def show_problem(_: Exception) -> ResponseReturnValue:
        if request.path.endswith("/poll"):
            return "", 204, {"Proband-Screen": "same", "Proband-Version": "broken"}
        return theme.render(
            "broken.html", language_without_study("en"), root(), problem=problem
        ), 503

    app.after_request(finish_response)
    return app


def load_deployed_studies() -> None:
    """Load the studies that another worker has deployed from the builder.

    Only the admin and the API need this. For a participant's request, the engine does it itself.
    """
    if is_under("admin", "api"):
        with app_state().engine.db.read() as tx:
            app_state().engine.load_published(tx)


def static_file(study: str, version: str, path: str) -> Response:
    """Send a static file. It may be cached only if the URL names the current version."""
    theme = app_state().theme_for_static(study, version)
    current = version in (theme.edition, theme.plan and theme.plan.version)
    return send_static(theme, path, immutable=current)


def error_response(error: Exception) -> Response:
    """Turn any error into a response for the API, the admin or a participant.

    A participant gets a short notice. The details go only to the server's log.
    """
    if is_under("api"):
        return api.error_response(error)
    if is_under("admin"):
        return admin.explain(error)
    if app_state().dev_mode and isinstance(error, NotFound) and request.endpoint == _OWN_PAGE:
        # The author now runs another study, or has deleted the database. The gallery has the links.
        return make_response(redirect(root(), 303))
    if isinstance(error, HTTPException):
        status = error.code or 500
    elif isinstance(error, NotFound | BadLink):
        status = 404 if isinstance(error, NotFound) else 400
    elif isinstance(error, Unavailable):
        status = 503
        log.error("%s", error)
    else:
        status = 500
        log.error("A request failed.", exc_info=error)
    notice = _NOTICES.get(status, "unavailable")
    page = app_state().themes[None].render("notice.html", visitor_language(), root(), notice=notice)
    return Response(page, status, {"Retry-After": "60"} if status == 429 else None)


def finish_response(response: Response) -> Response:
    """Add the security headers, forbid caching by default, and compress the body."""
    headers = response.headers
    if "Cache-Control" not in headers:
        headers.add("Cache-Control", "no-store")
    headers.add("Content-Security-Policy", policy.current())
    for name, value in _SECURITY_HEADERS.items():
        headers.add(name, value)
    # An admin page has a secret next to text from its URL. Its compressed size could give the
    # secret away (the BREACH attack).
    if not is_under("admin"):
        compression.compress(request, response)
    return response
