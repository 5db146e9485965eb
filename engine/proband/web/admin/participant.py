"""Serves the pages about one participant: their screen, timeline, values, files and transcript."""

import zlib
from dataclasses import replace
from typing import Any

from flask import Blueprint, Response, abort, request
from htmx_flask import request as htmx_request

from proband.core.errors import StudyError
from proband.core.position import scope_text
from proband.export.shapes import rows, transcripts
from proband.export.shapes.payments import payment_due
from proband.export.snapshot import Person, Snapshot, value_of
from proband.runtime.admin import corrections
from proband.runtime.admin.follow_ups import follow_ups
from proband.runtime.admin.interventions import require_player
from proband.runtime.pages.screen import screen
from proband.runtime.pages.updates import CrowdCache, poll_state
from proband.runtime.pages.visit import Visit
from proband.runtime.waves.progress import awaited_wave
from proband.store import codec
from proband.store.accounts.activity import ActivityKind
from proband.store.events import ValueSource
from proband.store.queries.state import PlayerState
from proband.web.access import current
from proband.web.admin import timeline
from proband.web.admin.responses import SessionView, viewing
from proband.web.admin.values import value_rows
from proband.web.app_state import app_state
from proband.web.downloads import send_bytes
from proband.web.rendering.screen import render_screen

routes = Blueprint("participant", __name__)

_EVENTS_PER_PAGE = 250
_TRIES_PER_PAGE = 25


@routes.get("/sessions/<name>/participants/<int(max=1000000000):number>")
def show(name: str, number: int) -> str:
    personal, before = "personal" in request.args, request.args.get("before", type=int)
    with viewing(name) as view:
        tx, player = view.tx, require_player(view.tx, view.session, number)
        snapshot = Snapshot(tx, name, personal)
        events = tx.log.page_of(name, player.key, min(before or 0, 2**62), _EVENTS_PER_PAGE)
        seats = tx.groups.members(name, player.group) if player.group else []
        answers = rows.single_answers(snapshot, Person(snapshot, player))
        if personal and not htmx_request.htmx:  # Not each time that the page refreshes itself.
            what = f'looked at the personal values of participant {number} of "{name}"'
            current.record(ActivityKind.EXPORT, what, name)
        return view.page(
            "participant.html",
            player=player,
            due=payment_due(tx, view.codebook, player),
            scores=_scores(snapshot, player),
            token=tx.tokens.of(name, number),
            partners=[tx.state.player(name, s.number) for s in seats if s.number != number],
            entries=list(timeline.entries(events, snapshot.withheld, personal)),
            earlier=events[-1].seq if len(events) == _EVENTS_PER_PAGE else None,
            values=list(value_rows(snapshot, player)),
            follow_ups=follow_ups(view.ctx, player) if view.ctx else [],
            uploads={v.name for v in view.codebook.variables if v.spread == "file"},
            files=[
                value
                for stored, _, value, source in answers
                if rows.is_file(snapshot, stored, value) and source != ValueSource.DEFAULT
            ],
            wave=view.ctx and awaited_wave(view.ctx, player),
            personal=personal,
            withheld=snapshot.withheld,
            scope_text=scope_text,
            **_current_page(view, player),
        )


def _scores(snapshot: Snapshot, player: PlayerState) -> dict[str, Any]:
    """Return the participant's last value of each `Score` that is not withheld."""
    names = {variable.name for variable in snapshot.codebook.variables if variable.kind == "score"}
    values = snapshot.stored_values(player.key, names) if names else []
    return {stored.name: value_of(stored) for stored in values}


def _current_page(view: SessionView, player: PlayerState) -> dict[str, Any]:
    """Return the participant's current visit and its questions, for the form that advances them.

    `screen_version` changes whenever their screen does, which reloads the frame that shows it.
    """
    draft, ctx = view.tx.drafts.get(player), view.ctx
    visit = Visit.of(ctx, player.number) if ctx else None
    try:
        state = poll_state(ctx, player, CrowdCache()).state if ctx else ""
        questions = visit.page.form(draft, visit.renderer()).questions() if visit else {}
    except StudyError:
        state, questions = "", {}
    return {
        "visit": visit,
        "questions": questions,
        "screen_version": f"{state}.{zlib.crc32(codec.dumps(draft).encode())}",
    }


@routes.get("/sessions/<name>/participants/<int(max=1000000000):number>/transcript")
def transcript(name: str, number: int) -> str:
    page = max(1, request.args.get("page", 1, type=int))
    with viewing(name) as view:
        player = require_player(view.tx, view.session, number)
        tries = list(transcripts.tries(Snapshot(view.tx, name, personal=False), player))
        return view.page(
            "transcript.html",
            player=player,
            tries=tries[(page - 1) * _TRIES_PER_PAGE : page * _TRIES_PER_PAGE],
            number=page,
            pages=max(1, -(-len(tries) // _TRIES_PER_PAGE)),
        )


@routes.get("/screen")
def show_screen() -> str:
    """Show a read-only copy of what a participant sees.

    The URL is one folder deep, like /p/<token>, because a study's texts have relative links to its
    files. That is why the session and the participant are in the query string.
    """
    with viewing(request.args.get("session", ""), for_screen=True) as view:
        player = require_player(view.tx, view.session, request.args.get("number", 0, type=int))
        ctx = view.ctx or app_state().engine.context(view.tx, view.session.name)
        if player.active and player.position.step not in ctx.plan_of(player.number).nodes:
            abort(409, "This participant is at a step that an edit of the study has removed.")
        masked = not current.sees_personal()
        seen = screen(ctx, player.number, poll_state(ctx, player, CrowdCache()), masked=masked)
        if masked and seen.ending:  # A panel's link may hold the label.
            seen = replace(seen, ending=replace(seen.ending, link=None))
    return render_screen(app_state().theme_of(seen), seen, "-", read_only=True)


@routes.get("/sessions/<name>/participants/<int(max=1000000000):number>/correct")
def correct(name: str, number: int) -> str:
    """Show the form that corrects one stored value. It is sent to `monitor.intervene`."""
    variable, scope = request.args.get("variable", ""), request.args.get("scope", "")
    with viewing(name) as view:
        player = require_player(view.tx, view.session, number)
        ctx = view.ctx or app_state().engine.context(view.tx, name)
        stored = corrections.find(ctx, player, variable, scope)
        form = corrections.field_form(ctx, player, stored)
        return view.page(
            "correct.html",
            player=player,
            stored=stored,
            scope=scope,
            value=codec.from_text(stored.text),
            question=form.questions().get(variable) if form else None,
            is_answer=form is not None,
            typed=form.typed if form else {},
        )


@routes.get("/sessions/<name>/participants/<int(max=1000000000):number>/files/<id>")
def download(name: str, number: int, id: str) -> Response:
    with viewing(name) as view:
        file = view.tx.uploads.describe(name, number, id) or abort(404, "There is no such file.")
        content = view.tx.uploads.content(name, number, id)
    current.record(
        ActivityKind.EXPORT, f'downloaded a file of participant {number} of "{name}"', name
    )
    return send_bytes(content, file.name)
