"""Serves a session's Export tab, and its downloads."""

from flask import Blueprint, Response

from proband.core.ids import is_part
from proband.export.codings import all_codings
from proband.export.formats.registry import FORMATS
from proband.export.shapes.payment_runs import Ledger
from proband.study.steps.conjoint import conjoints_in
from proband.web.admin.responses import viewing
from proband.web.downloads import send_export

routes = Blueprint("data", __name__)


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
            has_runs=bool(Ledger(view.tx, name).runs),
            formats=FORMATS,
            uploads=any(v.spread == "file" for v in variables),
        )


@routes.get("/sessions/<name>/export")
def export(name: str) -> Response:
    return send_export(name)
