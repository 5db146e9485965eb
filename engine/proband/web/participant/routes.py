"""Has the routes by which a participant joins a session and goes through its pages.

The token in /p/<token> identifies the participant. There is no cookie and no login.
"""

import logging
import math
import secrets
import time
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl, urlencode

from flask import Blueprint, Response, abort, redirect, request
from flask.typing import ResponseReturnValue
from htmx_flask import request as htmx_request

from proband.core import limits
from proband.runtime.pages.late import is_late_change
from proband.runtime.pages.screen import Screen
from proband.runtime.pages.updates import PollState
from proband.runtime.pages.visit import Submission
from proband.runtime.sessions.joining import JoinRequest, NotAdmitted
from proband.runtime.sessions.presence import POLL_SECONDS
from proband.store.sql import Unavailable
from proband.study.fields.base import Attachment
from proband.study.forms.view import PAGE
from proband.web.app_state import app_state
from proband.web.downloads import send_bytes
from proband.web.proxy import client_address
from proband.web.rendering import policy
from proband.web.rendering.screen import render_screen

routes = Blueprint("participants", __name__)
log = logging.getLogger("proband")

_COUNT_DELAY_SECONDS = 0.3
_PRESSED = "_start"
_REFUSAL_STATUSES = {"closed": 410, "own_link": 403, "unavailable": 503}


@routes.get("/join/<session>")
def join_page(session: str) -> ResponseReturnValue:
    """Show the Start page. It creates nobody, since chat apps and mail scanners open links too."""
    join_request = _join_request()
    found = app_state().engine.join_info(session, join_request)
    theme = app_state().theme_for(found.plan)
    policy.allow_for_study(found.plan.study.allow)
    # A POST drops its own address from the browser's cache, so Start goes to a different one.
    params = {name: text for name, text in request.args.items() if name != _PRESSED}
    names: dict[str, Any] = {
        "action": "?" + urlencode({**params, _PRESSED: ""}),
        "key": secrets.token_urlsafe(24),
        "test": found.session.test,
        "languages": {
            language: "?" + urlencode({**params, "lang": code})
            for code, language in found.plan.languages.items()
        },
    }
    if found.refusal:
        page = theme.render("notice.html", found.language, notice=found.refusal)
    else:
        page = theme.render("join.html", found.language, **names)
    # This part is added here, so that it is also on a page whose templates the study has replaced.
    named = bool(join_request.invitation or join_request.label(found.plan))
    extra = theme.render(
        "returning.html", found.language, named=named, asks_zone=bool(found.plan.waves), **names
    )
    top, end, rest = page.rpartition("</body>")
    page = top + extra + end + rest if end else page + extra
    if found.refusal:
        return page, _REFUSAL_STATUSES[found.refusal]
    # The browser's Back then shows this very page, with its key, also where JavaScript is off.
    return page, {"Cache-Control": "private, no-cache"}


@routes.post("/join/<session>")
def start(session: str) -> ResponseReturnValue:
    """Create a participant, or find a returning one, and redirect to their own link."""
    if not app_state().join_limiter.admits(client_address(), app_state().engine.clock()):
        abort(429)
    try:
        token = app_state().engine.join(session, _join_request(request.form.get("_key")))
    except NotAdmitted as error:
        if error.notice != "label_used":  # Only a press of Start can find that out.
            return join_page(session)
        found = app_state().engine.join_info(session, _join_request())
        theme = app_state().theme_for(found.plan)
        policy.allow_for_study(found.plan.study.allow)
        return theme.render("notice.html", found.language, notice=error.notice), 403
    return redirect(f"../p/{token}", 303)


@routes.get("/p/<token>")
def show(token: str) -> Response:
    return _screen_response(app_state().engine.show(token), token)


@routes.post("/p/<token>")
def submit(token: str) -> ResponseReturnValue:
    """Handle a page's form: submit it, keep a draft, go back or begin a wave, as `_do` says."""
    state = app_state()
    # The whole body is read before any transaction opens, so a slow sender holds no lock.
    submission, engine = _submission(token), state.engine
    command = submission.typed.get("_do", [""])[0]
    handlers = {"draft": engine.save_draft, "back": engine.go_back, "begin": engine.begin_wave}
    handle = handlers.get(command, engine.submit)
    try:
        # With JavaScript, the form is locked from the first press until the reply.
        if not (htmx_request.htmx or command) and (notice := _late_notice(token, submission)):
            return notice
        screen = handle(token, submission)
    except Unavailable as error:
        if htmx_request.htmx:
            raise
        log.error("%s", error)
        return _screen_response(_with_unsaved_answers(engine.show(token), submission), token, 503)
    state.watcher.check_feed()
    same_visit = screen.form is not None and screen.player.visit == submission.visit
    if screen.form and screen.form.errors:
        return _screen_response(screen, token, 422, same_visit)
    if (
        command == "draft"
        and screen.view
        and same_visit
        and not (screen.view.reactive or submission.files)
    ):
        return Response(status=204, headers={"Proband-Screen": "same"})
    return (
        _screen_response(screen, token, 200, same_visit)
        if htmx_request.htmx
        else redirect(token, 303)
    )


@routes.get("/p/<token>/poll")
def poll(token: str) -> Response:
    """Return the page as soon as it differs from `state`, or 204 after `hold` seconds."""
    engine, state = app_state().engine, request.args.get("state", "")
    hold = request.args.get("hold", 0.0, type=float)
    if hold > 0 and app_state().watcher.closed:
        # The server is stopping. After a 204, the page would ask again at once, over and over.
        abort(503)
    deadline = time.monotonic() + (min(hold, POLL_SECONDS) if hold > 0 else 0)

    def is_news(current: PollState) -> bool:
        return not state.startswith(f"{current.visit}.{current.revision}.")

    since = engine.db.feed.mark() if hold > 0 else 0
    session, current, screen = engine.poll(token, True, is_news)
    began, left = time.monotonic(), current.seconds_left
    while current.channels and not screen:
        if current.state != state:
            # Only the number of missing players has changed. Wait a moment, because the group
            # may be about to be released.
            deadline = min(deadline, time.monotonic() + _COUNT_DELAY_SECONDS)
        seconds = deadline - time.monotonic()
        if seconds <= 0 or not app_state().watcher.wait(session, current.channels, since, seconds):
            break
        # A request that is still open does not prove that its page is, hence present=False.
        since = engine.db.feed.mark()
        session, current, screen = engine.poll(token, False, is_news)
        began, left = time.monotonic(), current.seconds_left
    if current.state != state:
        response = _screen_response(screen or engine.show(token, present=False), token)
    else:
        response = Response(status=204, headers={"Proband-Screen": "same"})
        if left is not None:
            response.headers["Proband-Left"] = f"{max(0, left - (time.monotonic() - began)):.3f}"
    if app_state().dev_mode:
        response.headers["Proband-Version"] = engine.plan_of(token).version
    return response


@routes.route("/p/<token>/loaded", methods=["GET", "POST"])
def loaded(token: str) -> Response:
    """Note that a page with pictures is shown, so that its clock runs from now.

    A browser without JavaScript hides nothing, and says so by asking for this as a picture.
    """
    visit = _parse_integer(request.args.get("visit")) or -1
    waited = request.args.get("waited", 0.0, type=float)
    app_state().engine.note_loaded(token, visit, waited if math.isfinite(waited) else 0)
    return Response(status=204, headers={"Proband-Screen": "same"})


@routes.post("/p/<token>/leave")
def leave(token: str) -> Response:
    """Note that the participant has closed or left the page. The browser sends this as a beacon."""
    app_state().engine.leave(token)
    return Response(status=204)


@routes.get("/p/<token>/files/<id>")
def download(token: str, id: str) -> Response:
    file, content = app_state().engine.upload(token, id)
    return send_bytes(content, file.name)


def _join_request(key: str | None = None) -> JoinRequest:
    params = request.args.to_dict()
    params.pop(_PRESSED, None)
    invitation = params.pop("_invite", None)  # A secret, which must not be stored as a parameter.
    languages = list(request.accept_languages.values())
    return JoinRequest(params, languages, key, invitation, request.form.get("_zone"))


def _submission(token: str) -> Submission:
    """Read the request's answers, files and hidden inputs. Answer 413 if it is too large."""
    typed, files = dict[str, list[str]](), {}
    if request.mimetype == "application/x-www-form-urlencoded":
        # Nearly all submissions come this way. `request.form` would take four times as long.
        for name, text in parse_qsl(request.get_data().decode(errors="replace"), True):
            typed.setdefault(name, []).append(text)
    else:
        request.max_content_length = (
            limits.REQUEST_BYTES + app_state().engine.plan_of(token).upload_bytes
        )
        typed = request.form.to_dict(flat=False)
        files = {
            n: Attachment(f.filename, f.read()) for n, f in request.files.items() if f.filename
        }
    texts = [text for name, values in typed.items() for text in (name, *values)]
    if len(texts) > 2 * limits.FORM_INPUTS or sum(map(len, texts)) > limits.REQUEST_BYTES:
        abort(413)
    visit, shown, action, key, read = (
        typed[name][0] if name in typed else None
        for name in ("_visit", "_shown", "_action", "_key", "_read")
    )
    names = None if shown is None else shown.split()
    return Submission(
        _parse_integer(visit) or -1, typed, files, names, action, key or "", _parse_integer(read)
    )


def _late_notice(token: str, submission: Submission) -> str | None:
    """Return a page that says so if the submission would change answers that are already stored."""
    state = app_state()
    with state.engine.read_as_player(token) as (ctx, number):
        if not is_late_change(ctx, number, submission):
            return None
    screen = state.engine.show(token)
    policy.allow_for_study(screen.plan.study.allow)
    return state.theme_of(screen).render("too_late.html", screen.language, token=token)


def _parse_integer(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() and len(text) < 19 else None


def _with_unsaved_answers(screen: Screen, submission: Submission) -> Screen:
    """Return the screen with the submitted answers filled in, and a note that they are not saved.

    A browser without JavaScript would otherwise lose them while the database is unavailable.
    """
    if screen.view is None or screen.player.visit != submission.visit:
        return screen
    errors = {PAGE: screen.language.message("unsaved")}
    return replace(screen, view=replace(screen.view, typed=submission.typed, errors=errors))


def hold_clock(token: str, visit: int) -> float | None:
    """Call `Engine.hold_clock`. While nothing can be written, the page is still shown."""
    try:
        return app_state().engine.hold_clock(token, visit)
    except Unavailable as error:
        log.error("%s", error)
        return None


def _screen_response(
    screen: Screen, token: str, status: int = 200, same_visit: bool = False
) -> Response:
    """Render a screen, as a fragment for htmx or else as a whole document."""
    state, partial = app_state(), bool(htmx_request.htmx)
    theme = state.theme_of(screen)
    html = render_screen(theme, screen, token, partial, state.dev_mode, hold_clock=hold_clock)
    response = Response(html, status)
    if partial:
        # page.js accepts only replies with this header, and so never a proxy's error page or a
        # hotel's login page.
        response.headers.add("Proband-Screen", "same" if same_visit else "new")
        # A morph keeps focus and typed text, which is right only within one visit.
        response.headers.add("HX-Reswap", "outerMorph" if same_visit else "outerHTML")
    return response
