"""The routes that participants use."""

import logging
import secrets
import time
from dataclasses import replace
from urllib.parse import urlencode

from flask import Blueprint, Response, abort, redirect, request
from flask.typing import ResponseReturnValue
from htmx_flask import request as htmx_request

from proband.runtime.entry import Arrival, Closed
from proband.runtime.pages import Sent
from proband.runtime.presence import POLL_SECONDS
from proband.runtime.screens import Screen
from proband.store.sql import Unavailable
from proband.study import limits
from proband.study.fields.base import Attachment
from proband.study.view import PAGE
from proband.web.downloads import send_bytes
from proband.web.render import render_screen
from proband.web.site import site

routes = Blueprint("participants", __name__)
log = logging.getLogger("proband")

_COUNT_SECONDS = 0.3
_REFUSALS = {"closed": 410, "own_link": 403, "unavailable": 503}


@routes.get("/join/<session>")
def door(session: str) -> ResponseReturnValue:
    """Creates nobody: chat apps and mail scanners open links too."""
    found = site().engine.door(session, _arrival())
    theme = site().themes[found.plan.name]
    if found.refusal:
        page = theme.render("notice.html", found.language, notice=found.refusal)
        return page, _REFUSALS[found.refusal]
    others = {
        language: "?" + urlencode({**request.args.to_dict(), "lang": code})
        for code, language in found.plan.languages.items()
    }
    key = secrets.token_urlsafe(24)
    return theme.render(
        "join.html", found.language, key=key, languages=others, test=found.session.test
    )


@routes.post("/join/<session>")
def start(session: str) -> ResponseReturnValue:
    try:
        token = site().engine.join(session, _arrival(request.form.get("_key")))
    except Closed:
        return door(session)
    return redirect(f"../p/{token}", 303)


@routes.get("/p/<token>")
def show(token: str) -> Response:
    return _reply(site().engine.show(token), token)


@routes.post("/p/<token>")
def submit(token: str) -> ResponseReturnValue:
    engine = site().engine
    # The whole body is read before any transaction opens, so a slow sender holds no lock.
    sent, deed = _sent(token), request.form.get("_do")
    act = {"draft": engine.save_draft, "back": engine.go_back}.get(deed or "", engine.submit)
    try:
        screen = act(token, sent)
    except Unavailable as error:
        if htmx_request.htmx:
            raise
        log.error("%s", error)
        return _reply(_unsaved(engine.show(token), sent), token, 503)
    site().watcher.look()
    stayed = screen.view is not None and screen.player.visit == sent.visit
    if screen.view and screen.view.errors:
        return _reply(screen, token, 422, stayed)
    if deed == "draft" and screen.view and stayed and not (screen.view.reactive or sent.files):
        return Response(status=204, headers={"Proband-Screen": "same"})
    return _reply(screen, token, 200, stayed) if htmx_request.htmx else redirect(token, 303)


@routes.get("/p/<token>/poll")
def poll(token: str) -> Response:
    """Gives the page once it differs from `state`, or 204 after `hold` seconds."""
    engine, state = site().engine, request.args.get("state", "")
    hold = request.args.get("hold", 0.0, type=float)
    give_up = time.monotonic() + (min(hold, POLL_SECONDS) if hold > 0 else 0)
    since = engine.db.feed.mark() if hold > 0 else 0
    session, watch = engine.watch(token)
    began, left = time.monotonic(), watch.seconds_left
    while watch.channels and state.startswith(f"{watch.visit}.{watch.revision}."):
        if watch.state != state:
            # Only the count has changed. The release may be right behind it.
            give_up = min(give_up, time.monotonic() + _COUNT_SECONDS)
        seconds = give_up - time.monotonic()
        if seconds <= 0 or not site().watcher.wait(session, watch.channels, since, seconds):
            break
        # That we still hold the request does not mean that its page is still open.
        since = engine.db.feed.mark()
        session, watch = engine.watch(token, present=False)
        began, left = time.monotonic(), watch.seconds_left
    if watch.state != state:
        response = _reply(engine.show(token, present=False), token)
    else:
        response = Response(status=204, headers={"Proband-Screen": "same"})
        if left is not None:
            response.headers["Proband-Left"] = f"{max(0, left - (time.monotonic() - began)):.3f}"
    if site().showcase:
        response.headers["Proband-Version"] = engine.plan_of(token).version
    return response


@routes.post("/p/<token>/leave")
def leave(token: str) -> Response:
    site().engine.leave(token)
    return Response(status=204)


@routes.get("/p/<token>/files/<id>")
def download(token: str, id: str) -> Response:
    file, content = site().engine.upload(token, id)
    return send_bytes(content, file.name)


def _arrival(key: str | None = None) -> Arrival:
    params = request.args.to_dict()
    invitation = params.pop("_invite", None)  # A secret, which must not be stored as a parameter.
    return Arrival(params, list(request.accept_languages.values()), key, invitation)


def _sent(token: str) -> Sent:
    if request.mimetype == "multipart/form-data":
        uploads = site().engine.plan_of(token).upload_bytes
        request.max_content_length = limits.REQUEST_BYTES + uploads
    typed = request.form.to_dict(flat=False)
    texts = [text for name, values in typed.items() for text in (name, *values)]
    if len(texts) > 2 * limits.FORM_INPUTS or sum(map(len, texts)) > limits.REQUEST_BYTES:
        abort(413)
    files = {
        name: Attachment(file.filename, file.read())
        for name, file in request.files.items()
        if file.filename
    }
    shown = request.form.get("_shown")
    visit = request.form.get("_visit", -1, type=int)
    return Sent(
        visit,
        typed,
        files,
        None if shown is None else shown.split(),
        request.form.get("_action"),
        request.form.get("_key", ""),
        request.form.get("_read", type=int),
    )


def _unsaved(screen: Screen, sent: Sent) -> Screen:
    """The page with what was sent still in it, for a browser that cannot keep it by itself."""
    if screen.view is None or screen.player.visit != sent.visit:
        return screen
    errors = {PAGE: screen.language.message("unsaved")}
    return replace(screen, view=replace(screen.view, typed=sent.typed, errors=errors))


def _reply(screen: Screen, token: str, status: int = 200, stayed: bool = False) -> Response:
    partial = bool(htmx_request.htmx)
    theme = site().theme_of(screen)
    response = Response(render_screen(theme, screen, token, partial, site().showcase), status)
    if partial:
        # The page swaps in only what has this header: never a proxy's or a hotel's own page.
        response.headers["Proband-Screen"] = "same" if stayed else "new"
        # A morph keeps focus and typed text, which is right only within one visit.
        response.headers["HX-Reswap"] = "outerMorph" if stayed else "outerHTML"
    return response
