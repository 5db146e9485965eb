"""Serves the Payment tab, with a bonus list and receipts for what is in no payment run yet."""

from collections import Counter
from collections.abc import Sequence
from decimal import Decimal

from flask import Blueprint, Response, request

from proband.export.shapes import payments
from proband.export.shapes.payment_runs import Ledger
from proband.export.shapes.payments import PaymentDue
from proband.export.snapshot import Snapshot
from proband.store.accounts.activity import ActivityKind
from proband.web.access import current
from proband.web.admin.payment import lists
from proband.web.admin.responses import SessionView, viewing
from proband.web.downloads import as_csv, send_bytes

routes = Blueprint("payment", __name__)


@routes.get("/sessions/<name>/payment")
def show(name: str) -> str:
    with viewing(name, for_paying=True) as view:
        form, ledger, everyone = lists.PaymentForm(request.args), Ledger(view.tx, name), _dues(view)
        form.validate()
        choice, remaining = form.choice, [*map(ledger.remaining, everyone)]
        dues = [due for due in everyone if choice.includes(due.player)]
        bonuses = choice.bonus_list(remaining, view.codebook)
        balances = [*map(ledger.balance, everyone)]
        return view.page(
            "payment.html",
            form=form,
            ledger=ledger,
            dues=lists.page_of(dues),
            people=len(dues),
            number=lists.page_number(),
            pages=lists.page_count(dues),
            total=payments.total_owed(dues),
            still_owed=[due.owed for due in remaining if due.owed and choice.includes(due.player)],
            paid=sum((one.paid for one in balances), Decimal(0)),
            overpaid=[
                (d.player, b.overpaid)
                for d, b in zip(everyone, balances, strict=True)
                if b.overpaid
            ],
            in_debt=sum(due.payment < 0 for due in dues),
            active=sum(due.player.active for due in dues),
            bonuses=bonuses,
            bonus_lines=as_csv(bonuses.sheet()).decode() if bonuses.rows else "",
            statuses=Counter(due.player.status for due in everyone),
        )


@routes.get("/sessions/<name>/bonuses.csv")
def bonuses(name: str) -> Response:
    with viewing(name, for_paying=True) as view:
        remaining = [*map(Ledger(view.tx, name).remaining, _dues(view))]
        sheet = lists.PaymentForm(request.args).choice.bonus_list(remaining, view.codebook).sheet()
    current.record(ActivityKind.EXPORT, f'downloaded a bonus list of "{name}"', name)
    return send_bytes(as_csv(sheet), f"{name}-bonuses.csv")


@routes.get("/sessions/<name>/receipts")
def receipts(name: str) -> str:
    with viewing(name, for_paying=True) as view:
        choice, ledger = lists.PaymentForm(request.args).choice, Ledger(view.tx, name)
        chosen = (
            (due, ledger.remaining(due)) for due in _dues(view) if choice.includes(due.player)
        )
        dues = [left for due, left in chosen if left.owed or not due.owed]
        return view.page("receipts.html", dues=lists.page_of(dues), run=None)


def _dues(view: SessionView) -> Sequence[PaymentDue]:
    return list(payments.payments_due(Snapshot(view.tx, view.session.name, personal=False)))
