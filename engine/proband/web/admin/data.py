"""Serves a session's Export and Payment tabs, with the downloads, bonus list and receipts."""

import io
from collections import Counter

from flask import Blueprint, Response, request

from proband.core.ids import is_part
from proband.export.codings import all_codings
from proband.export.formats.excel import guard_formulas
from proband.export.formats.registry import FORMATS
from proband.export.formats.text import write_csv
from proband.export.shapes import payments
from proband.export.shapes.bonuses import BonusList
from proband.export.shapes.payments import PaymentDue
from proband.export.snapshot import Snapshot
from proband.study.steps.conjoint import conjoints_in
from proband.web.admin import forms
from proband.web.admin.responses import SessionView, viewing
from proband.web.downloads import send_bytes, send_export

routes = Blueprint("data", __name__)

_ROWS_PER_PAGE = 200


@routes.get("/sessions/<name>/data")
def show(name: str) -> str:
    with viewing(name) as view:
        variables = view.codebook.variables
        return view.page(
            "data.html",
            records=view.tx.variables.record_names(name),
            collections=view.tx.claims.names(name),
            has_codes=bool(all_codings(view.tx, name)),
            conjoints=conjoints_in(view.codebook),
            personal=[v.name for v in variables if v.personal and v.asked and not is_part(v.name)],
            formats=FORMATS,
            uploads=any(v.spread == "file" for v in variables),
        )


@routes.get("/sessions/<name>/export")
def export(name: str) -> Response:
    return send_export(name)


@routes.get("/sessions/<name>/payment")
def payment(name: str) -> str:
    with viewing(name) as view:
        form, number = forms.PaymentForm(request.args), _page_number()
        form.validate()
        everyone = _payments_due(view)
        dues, bonuses = form.ticked(everyone), form.bonus_list(everyone, view.codebook.rates)
        return view.page(
            "payment.html",
            form=form,
            dues=_page_of(dues, number),
            people=len(dues),
            number=number,
            pages=max(1, -(-len(dues) // _ROWS_PER_PAGE)),
            total=payments.total_owed(dues),
            in_debt=sum(due.payment < 0 for due in dues),
            active=sum(due.player.active for due in dues),
            bonuses=bonuses,
            bonus_lines=_as_csv(bonuses).decode() if bonuses.rows else "",
            statuses=Counter(due.player.status for due in everyone),
        )


@routes.get("/sessions/<name>/bonuses.csv")
def bonuses(name: str) -> Response:
    with viewing(name) as view:
        form = forms.PaymentForm(request.args)
        listed = form.bonus_list(_payments_due(view), view.codebook.rates)
        return send_bytes(_as_csv(listed), f"{name}-bonuses.csv")


@routes.get("/sessions/<name>/receipts")
def receipts(name: str) -> str:
    with viewing(name) as view:
        dues = forms.PaymentForm(request.args).ticked(_payments_due(view))
        return view.page("receipts.html", dues=_page_of(dues, _page_number()))


def _payments_due(view: SessionView) -> list[PaymentDue]:
    return list(payments.payments_due(Snapshot(view.tx, view.session.name, personal=False)))


def _page_number() -> int:
    return max(1, request.args.get("page", 1, type=int))


def _page_of(dues: list[PaymentDue], number: int) -> list[PaymentDue]:
    return dues[(number - 1) * _ROWS_PER_PAGE : number * _ROWS_PER_PAGE]


def _as_csv(listed: BonusList) -> bytes:
    """Return the lines of labels and amounts that a panel takes for a bulk payment."""
    file = io.BytesIO()
    write_csv(guard_formulas(listed.sheet()), file)
    return file.getvalue()
