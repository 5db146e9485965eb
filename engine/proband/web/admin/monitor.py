"""Serves the monitor, which shows a session live, and carries out the commands given there."""

import math
from collections.abc import Iterator
from typing import Any

from flask import Blueprint, Response, request

from proband.core.errors import ProbandError, StudyError, counted, quoted
from proband.export.shapes.labels import readable
from proband.runtime.admin import diagnostics, study_actions
from proband.runtime.admin.follow_ups import follow_ups
from proband.runtime.admin.interventions import BatchResult
from proband.runtime.admin.quotas import quota_states
from proband.runtime.groups.waiting import WAITING_KINDS
from proband.services import interventions
from proband.store.queries.roster import RosterFilter
from proband.web.access import current
from proband.web.admin import forms
from proband.web.admin.responses import SessionView, done, to, viewing
from proband.web.admin.waves import mail_report
from proband.web.app_state import app_state

routes = Blueprint("monitor", __name__)

_ROWS_PER_PAGE = 50
_NOTICE_STARTS = {
    "advance": "Advanced",
    "back": "Sent back",
    "message": "Sent the message to",
    "hold": "Will hold",
    "release": "Released",
    "remove": "Removed",
    "replace": "Replaced",
    "retry": "Tried again for",
    "correct": "Corrected the value of",
    "pay": "Corrected the payment of",
    "open_wave": "Opened the wave for",
}


@routes.get("/sessions/<name>")
def show(name: str) -> str:
    args = request.args
    with viewing(name) as view:
        waiting_groups = diagnostics.waiting_groups(view.ctx) if view.ctx else []
        blocking = {player.number for wait in waiting_groups for player in wait.blockers}
        state, _, status = args.get("state", "").partition(":")
        numbers = blocking if state == "blocking" else None
        query = RosterFilter(
            args.get("q", "")[:200],
            state,
            status,
            args.get("step", ""),
            numbers,
            args.get("order", ""),
        )
        number = min(max(1, args.get("page", 1, type=int)), 10**9)
        total, players = view.tx.roster.find(
            name, query, (number - 1) * _ROWS_PER_PAGE, _ROWS_PER_PAGE
        )
        counts = {count.step: count for count in view.tx.roster.step_counts(name)}
        order = [step.id for step in view.codebook.steps]
        has_signals = view.codebook.has_signals
        flagged = has_signals and view.tx.roster.find(name, RosterFilter(state="flagged"), 0, 0)[0]
        return view.page(
            "monitor.html",
            statuses=view.tx.state.statuses(name),
            step_counts=[counts[s] for s in dict.fromkeys([*order, *counts]) if s in counts],
            waiting_steps={s.id for s in view.codebook.steps if s.kind in WAITING_KINDS},
            has_signals=has_signals,
            flagged=flagged,
            mails=mail_report(view),
            waiting_groups=waiting_groups,
            blocking=blocking,
            quotas=list(quota_states(view.ctx)) if view.ctx else [],
            readable=readable,
            failures=diagnostics.failures(view.tx, name),
            past_failures=diagnostics.past_failures(view.tx, name),
            players=players,
            total=total,
            number=number,
            pages=max(1, math.ceil(total / _ROWS_PER_PAGE)),
            filters={key: args[key] for key in ("q", "state", "step", "order") if args.get(key)},
            **_study_buttons(view),
        )


def _study_buttons(view: SessionView) -> dict[str, Any]:
    """Return the study's own buttons for the template, or the error that their code raised."""
    try:
        buttons = [*study_actions.views(view.ctx)] if view.ctx else []
    except StudyError as error:
        return {"buttons": [], "study_error": str(error)}
    return {"buttons": buttons, "study_error": None}


@routes.post("/sessions/<name>/interventions")
def intervene(name: str) -> Response:
    """Carry out a command for the chosen participants. It fails only if all were refused."""
    form = forms.read(forms.InterventionForm)
    command, visits = form.command(form.command_name.data), form.visits()
    result = interventions.intervene(app_state().engine, name, command, visits, current.actor())
    if not result.done and len(result.refused) == 1:
        raise next(iter(result.refused.values()))
    if not result.done:
        raise ProbandError("\n".join(_refusals(result)))
    whom = counted(len(result.done), "participant")
    whom = f"participant {result.done[0]}" if len(result.done) == 1 else whom
    refusals = map(current.masked, _refusals(result))
    note = "\n".join([f"{_NOTICE_STARTS[command.name]} {whom}.", *refusals])
    if command.name == "correct":
        note += _follow_ups_note(name, result.done[0])
        return done(note, to("participant.show", name=name, number=result.done[0]))
    return done(note, to(".show", name=name), stay=True)


def _follow_ups_note(name: str, number: int) -> str:
    """Return a sentence that names the participant's follow-up questions, or "" if none."""
    with viewing(name) as view:
        found = follow_ups(view.ctx, view.ctx.player(number)) if view.ctx else []
    names = dict.fromkeys(one.stored.name for one in found)
    return f" Now check what depends on it: {quoted(names)}." if names else ""


def _refusals(result: BatchResult) -> Iterator[str]:
    """Yield a line for each of the first five reasons for refusal, with whom it concerns."""
    by_cause: dict[str, list[int]] = {}
    for number, error in result.refused.items():
        by_cause.setdefault(str(error).partition("\n")[0], []).append(number)
    for cause, numbers in list(by_cause.items())[:5]:
        more = " and others" if len(numbers) > 10 else ""
        yield f"Not done for {', '.join(map(str, numbers[:10]))}{more}: {cause}"


@routes.post("/sessions/<name>/holds")
def change_hold(name: str) -> Response:
    form = forms.read(forms.HoldForm)
    page = form.page.data
    change = form.change.data if form.change.data in ("hold", "pass") else "lift"
    interventions.change_hold(app_state().engine, name, page, change, form.key, current.actor())
    note = f'Everyone will wait before "{page}".' if change == "hold" else "Released."
    return done(note, to(".show", name=name), stay=True)


@routes.post("/sessions/<name>/participants")
def add_participant(name: str) -> Response:
    engine, form = app_state().engine, forms.read(forms.LateArrivalForm)
    number = interventions.add_participant(engine, name, form.label.data, form.key, current.actor())
    note = f"Added participant {number}. Give them the link on this page."
    return done(note, to("participant.show", name=name, number=number))


@routes.post("/sessions/<name>/actions")
def press_button(name: str) -> Response:
    form = forms.read(forms.StudyButtonForm)
    action, command = form.action_token.data, form.command("action")
    interventions.press_button(app_state().engine, name, action, command, current.actor())
    return done("Done.", to(".show", name=name), stay=True)
