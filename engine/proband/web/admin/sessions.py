"""Lists and opens sessions, and serves a session's Links tab with its settings and invitations."""

import io
from collections import Counter
from dataclasses import dataclass, field

from flask import Blueprint, Response, request

from proband.agents.llm.settings import unconnected
from proband.core.errors import counted
from proband.export.formats.excel import write_excel_csv
from proband.export.shapes.payment_runs import Ledger
from proband.export.snapshot import Sheet
from proband.runtime.sessions import completion_codes, lifecycle
from proband.services import invitations, sessions
from proband.services.sessions import SessionChanges
from proband.store import codec
from proband.store.accounts.activity import ActivityKind
from proband.store.queries.state import SessionState
from proband.web import links
from proband.web.access import current
from proband.web.admin import forms
from proband.web.admin.responses import done, page, to, viewing
from proband.web.app_state import app_state
from proband.web.downloads import send_bytes

routes = Blueprint("sessions", __name__)

_INVITATIONS_SHOWN = 200
_NOTICES = {
    "pause": "Paused. Participants' pages are covered, and their clocks are stopped.",
    "resume": "The session has resumed.",
    "close": "Closed. Those who have started can finish.",
    "reopen": "The session is open again.",
}


@dataclass
class _StudySessions:
    """Holds one study's part of the home page: its sessions, and their totals by status."""

    title: str
    served: bool
    rows: list[tuple[SessionState, dict[str, int], int]] = field(default_factory=list)
    """Each session, with its count of participants by status and the number who are parked."""
    real: Counter[str] = field(default_factory=Counter)
    test: Counter[str] = field(default_factory=Counter)


@routes.get("/", strict_slashes=False)
def home() -> str:
    engine = app_state().engine
    wants_away, away = "away" in request.args, 0
    served = {} if wants_away else current.plans()
    studies = {name: _StudySessions(plan.study.title, True) for name, plan in served.items()}
    with engine.db.read() as tx:
        for session in reversed(current.sessions(tx)):
            away += (is_away := session.put_away and not session.admits)
            if is_away != wants_away:
                continue
            if session.study not in studies:
                title = tx.versions.codebook(session.versions[-1]).title
                studies[session.study] = _StudySessions(title, session.study in engine.plans)
            listing, statuses = studies[session.study], tx.state.statuses(session.name)
            listing.rows.append((session, statuses, len(tx.state.parked(session.name))))
            (listing.test if session.test else listing.real).update(statuses)
        backup = tx.backups.state()
    names = {"away": away, "wants_away": wants_away, "backup_plan": app_state().backups}
    return page("home.html", studies=studies, backup=backup, **names)


@routes.post("/sessions/<name>/<any(put_away, bring_back):change>")
def put_away(name: str, change: str) -> Response:
    away = change == "put_away"
    sessions.update_session(app_state().engine, name, {"put_away": away}, current.actor())
    with viewing(name) as view:
        is_unpaid = any(run.state == "prepared" for run in Ledger(view.tx, name).runs.values())
    warning = "\nIt has a payment run that is not marked as paid." * (away and is_unpaid)
    return done(f'{"Put away" if away else "Brought back"} "{name}".{warning}', to(".home"))


@routes.post("/sessions/<name>/delete")
def delete(name: str) -> Response:
    sessions.delete_test_session(app_state().engine, name, current.actor())
    return done(f'Deleted the test session "{name}".', to(".home"))


@routes.get("/studies/<study>/new")
def new_form(study: str) -> str:
    plan = sessions.require_plan(app_state().engine, study)
    with app_state().engine.db.read() as tx:
        name = lifecycle.free_name(tx, plan.name)
    return page("new.html", plan=plan, name=name, dev_mode=app_state().dev_mode)


@routes.post("/studies/<study>/new")
def new(study: str) -> Response:
    engine = app_state().engine
    plan = sessions.require_plan(engine, study)
    options = forms.read(forms.SessionForm).options(plan)
    name = sessions.open_session(engine, plan, options, current.actor())
    return done(f'Opened the session "{name}".', to(".setup", name=name))


@routes.get("/sessions/<name>/setup")
def setup(name: str) -> str:
    with viewing(name) as view:
        return view.page(
            "setup.html",
            settings=codec.from_text(view.session.settings, plain=True),
            budget=codec.loads(view.session.budget),
            invitations=view.tx.tokens.invitations(name),
            others=[s for s in current.sessions(view.tx) if s.name != name and s.design is None],
            shown=_INVITATIONS_SHOWN,
            ends=completion_codes.ends(view.ctx.plan) if view.ctx else {},
            no_model=view.ctx and not view.session.stand_ins and unconnected(view.ctx.plan),
        )


@routes.get("/sessions/<name>/qr")
def qr_code(name: str) -> str:
    with viewing(name) as view:
        return view.page("qr.html")


@routes.post("/sessions/<name>/<any(entry, excludes, endings, budget, hide, unhide):change>")
def configure(name: str, change: str) -> Response:
    """Do what `update` does, for the changes that an assistant may not make."""
    return update(name, change)


@routes.post("/sessions/<name>/<any(pause, resume, close, reopen):change>")
def update(name: str, change: str) -> Response:
    """Make the change to the session that the last part of the URL names."""
    sessions.update_session(app_state().engine, name, _changes(name, change), current.actor())
    back = ".setup" if current.may("sessions.setup") else "monitor.show"
    return done(_NOTICES.get(change, "Saved."), to(back, name=name), stay=True)


def _changes(name: str, change: str) -> SessionChanges:
    if change in ("pause", "resume"):
        return {"paused": change == "pause"}
    if change in ("close", "reopen"):
        return {"closed": change == "close"}
    if change in ("hide", "unhide"):
        return {"hide_outcomes": change == "hide"}
    if change == "budget":
        budget = forms.read(forms.BudgetForm)
        return {"budget": {"tokens": budget.tokens.data, "money": budget.money.data}}
    if change == "excludes":
        ticked = forms.read(forms.ExcludesForm)
        return {"excludes": current.with_hidden_excludes(name, ticked.data)}
    if change == "entry":
        form = forms.read(forms.EntryForm)
        return {"size": form.size.data, "entry": form.entry.data}
    with app_state().engine.db.read() as tx:
        statuses = completion_codes.ends(app_state().engine.context(tx, name).plan)
    return {"endings": forms.read(forms.EndingsForm).endings(statuses)}


@routes.post("/sessions/<name>/invitations")
def invite(name: str) -> Response:
    db, form = app_state().engine.db, forms.read(forms.NameListForm)
    labels = form.names(seats=False)
    if form.has_list:
        made = invitations.invite(db, name, labels, current.actor())
    else:
        made = invitations.invite_guests(db, name, len(labels), current.actor())
    note = f"Made {counted(made, 'invitation')}."
    if made < len(labels):
        note += f" {counted(len(labels) - made, 'name')} had a link already."
    return done(note + form.warning, to(".setup", name=name), stay=True)


@routes.post("/sessions/<name>/invitations/revoke")
def revoke(name: str) -> Response:
    label = forms.read(forms.RevokeInvitationForm).label.data
    invitations.revoke(app_state().engine.db, name, label, current.actor())
    return done("That link no longer works.", to(".setup", name=name), stay=True)


@routes.get("/sessions/<name>/invitations.csv")
def download_invitations(name: str) -> Response:
    with viewing(name) as view:
        rows = [
            [one.label, one.key and links.invitation(name, one.key), one.number]
            for one in view.tx.tokens.invitations(name)
        ]
    current.record(ActivityKind.EXPORT, f'downloaded the invitations of "{name}"', name)
    file = io.BytesIO()
    write_excel_csv(Sheet(["label", "link", "participant"], rows), file)
    return send_bytes(file.getvalue(), f"{name}-invitations.csv")
