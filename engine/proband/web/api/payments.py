"""Has the API's routes for payment runs. Like the Payment tab, they show an assistant labels."""

from decimal import Decimal
from typing import Any

from flask import Blueprint, Response

from proband.core.errors import ProbandError
from proband.export.shapes import payment_runs
from proband.export.shapes.panel_lines import panel_lines
from proband.export.shapes.payment_runs import Ledger, PaymentRun, PayMethod
from proband.export.snapshot import Snapshot, moment
from proband.runtime.sessions.lifecycle import codebook_of, require_session
from proband.services import payments
from proband.store.transaction import Transaction
from proband.web.access import current
from proband.web.api.resources import reply
from proband.web.api.validation import body, idempotency_key
from proband.web.app_state import app_state

routes = Blueprint("api_payments", __name__)

_RUNS = "/sessions/<session>/payment-runs"


@routes.get("/sessions/<session>/balances")
def balances(session: str) -> Response:
    with app_state().engine.db.read() as tx:
        sheet = payment_runs.balances(Snapshot(tx, session, personal=False))
        return reply(
            {"balances": [dict(zip(sheet.columns, row, strict=True)) for row in sheet.rows]}
        )


@routes.get(_RUNS)
def list_runs(session: str) -> Response:
    with app_state().engine.db.read() as tx:
        runs = Ledger(tx, require_session(tx, session).name).runs.values()
        return reply({"runs": [_resource(tx, run) for run in runs]})


@routes.post(_RUNS)
def prepare(session: str) -> Response:
    given = body("NewRun")
    if not 1e-9 < given.get("rate", 1) < 1e9:
        raise ProbandError('"rate" must be a number above 0.')
    choice = payments.PayChoice(
        given.get("statuses"),
        given.get("participants"),
        given.get("without", ()),
        given.get("panel_pays_fee", {}),
        Decimal(given["rate"]) if "rate" in given else None,
    )
    db, method = app_state().engine.db, PayMethod(given.get("method", PayMethod.DIRECT))
    number = payments.prepare(db, session, method, choice, idempotency_key(), current.actor())
    return show(session, number, 201)


@routes.get(f"{_RUNS}/<int:run>")
def show(session: str, run: int, status: int = 200) -> Response:
    with app_state().engine.db.read() as tx:
        return reply(
            _resource(tx, Ledger(tx, require_session(tx, session).name).require(run)), status
        )


@routes.post(f"{_RUNS}/<int:run>/paid")
def mark_paid(session: str, run: int) -> Response:
    payments.mark_paid(app_state().engine.db, session, run, current.actor())
    return show(session, run)


@routes.post(f"{_RUNS}/<int:run>/reversal")
def reverse(session: str, run: int) -> Response:
    reason = body("Reversal").get("reason", "")
    payments.reverse(app_state().engine.db, session, run, reason, current.actor())
    return show(session, run)


def _resource(tx: Transaction, run: PaymentRun) -> dict[str, Any]:
    session = require_session(tx, run.prepared.session)
    rates = codebook_of(tx, session).rates
    panel = panel_lines(tx, run, rates)
    lines = [
        {"participant": number, "label": player.label, "seat": player.seat}
        | {"amount": amount, "by_panel": by_panel}
        for number, amount, _, by_panel in run.lines
        for player in [tx.state.player(session.name, number)]
    ]
    return {
        "number": run.number,
        "method": str(run.method),
        "state": run.state,
        "total": run.total,
        "currency": rates.currency,
        "prepared": moment(run.prepared.time),
        "paid": moment(run.paid.time) if run.paid else None,
        "reversed": moment(run.reversal.time) if run.reversal else None,
        "reason": run.reason,
        "lines": lines,
        "by_participant": dict(panel.by_participant),
        "by_submission": dict(panel.by_submission),
    }
