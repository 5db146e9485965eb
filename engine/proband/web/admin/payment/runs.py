"""Serves a payment run: its page, its lists and receipts, and the buttons that change it."""

from flask import Blueprint, Response, request

from proband.export.shapes.panel_lines import panel_lines
from proband.export.shapes.payment_runs import Ledger, PaymentRun, PayMethod, payment_runs
from proband.export.shapes.payments import PaymentDue, payment_due
from proband.export.snapshot import Snapshot
from proband.runtime.admin.commands import NotApplicable
from proband.services import payments
from proband.store.accounts.activity import ActivityKind
from proband.web.access import current
from proband.web.admin import forms
from proband.web.admin.payment import lists
from proband.web.admin.responses import SessionView, done, to, viewing
from proband.web.app_state import app_state
from proband.web.downloads import as_csv, send_bytes

routes = Blueprint("runs", __name__)

_RUN = "/sessions/<name>/runs/<int:run>"


@routes.post("/sessions/<name>/runs")
def prepare(name: str) -> Response:
    form, db = forms.read(lists.PaymentForm), app_state().engine.db
    method = PayMethod.PANEL if form.method.data == PayMethod.PANEL else PayMethod.DIRECT
    try:
        number = payments.prepare(db, name, method, form.choice, form.key, current.actor())
    except payments.RunExists as first:
        number = first.number
    return done(None, to(".show", name=name, run=number))


@routes.get(_RUN)
def show(name: str, run: int) -> str:
    with viewing(name, for_paying=True) as view:
        ledger = Ledger(view.tx, name)
        found = ledger.require(run)
        people = {player.number: player for player in view.tx.state.players(name)}
        dues = [payment_due(view.tx, view.codebook, people[line.number]) for line in found.lines]
        panel = panel_lines(view.tx, found, view.codebook.rates)
        return view.page(
            "payment_run.html",
            run=found,
            lines=[(line, people[line.number]) for line in lists.page_of(found.lines)],
            number=lists.page_number(),
            pages=lists.page_count(found.lines),
            lowered=[due.player for due in dues if sum(ledger.balance(due)[:2]) > due.owed],
            panel=panel,
            text_of=lambda by_submission: as_csv(panel.sheet(by_submission)).decode(),
        )


@routes.get(f"{_RUN}/<any(list, participants, submissions):kind>.csv")
def download(name: str, run: int, kind: str) -> Response:
    """Send the run as a table for a finance office, or as a panel's lines."""
    with viewing(name, for_paying=True) as view:
        found = _valid_run(view, run)
        if kind == "list":
            sheet = payment_runs(Snapshot(view.tx, name, personal=False), run)
        else:
            sheet = panel_lines(view.tx, found, view.codebook.rates).sheet(kind == "submissions")
        content = as_csv(sheet)
    current.record(ActivityKind.EXPORT, f'downloaded the payment run {run} of "{name}"', name)
    return send_bytes(content, f"{name}-run-{run}-{kind}.csv")


@routes.get(f"{_RUN}/receipts")
def receipts(name: str, run: int) -> str:
    with viewing(name, for_paying=True) as view:
        found = _valid_run(view, run)
        dues = [
            PaymentDue(view.tx.state.player(name, number), amount, amount - fee, amount, fee)
            for number, amount, fee, _ in lists.page_of(found.lines)
        ]
        return view.page("receipts.html", dues=dues, run=found)


@routes.post(f"{_RUN}/paid")
def mark_paid(name: str, run: int) -> Response:
    payments.mark_paid(app_state().engine.db, name, run, current.actor())
    return done(f"Run {run} is marked as paid.", to(".show", name=name, run=run))


@routes.post(f"{_RUN}/reversal")
def reverse(name: str, run: int) -> Response:
    reason, db = forms.read(forms.CommandForm).reason.data, app_state().engine.db
    payments.reverse(db, name, run, reason, current.actor(), unless_paid="cancel" in request.form)
    return done(f"The money of run {run} is owed again.", to("payment.show", name=name))


def _valid_run(view: SessionView, number: int) -> PaymentRun:
    run = Ledger(view.tx, view.session.name).require(number)
    if run.reversal:
        raise NotApplicable(f"The payment run {number} was {run.state}, so nobody is paid from it.")
    return run
