"""Compares an uploaded export of Prolific's submissions with a session. The file is not kept."""

from flask import Blueprint, request

from proband.core import limits
from proband.core.errors import ProbandError
from proband.export.results.submissions import read_submissions, reconcile
from proband.web.admin.auth.routes import accepts_bytes
from proband.web.admin.responses import viewing

routes = Blueprint("prolific", __name__)


@routes.post("/sessions/<name>/prolific")
@accepts_bytes(limits.TABLE_BYTES)
def compare(name: str) -> str:
    if not (file := request.files.get("file")):
        raise ProbandError("Choose the file that you have downloaded from Prolific.")
    rows = read_submissions(file.read(), (file.filename or "")[-80:])
    with viewing(name, for_paying=True) as view:
        return view.page("prolific.html", found=reconcile(view.tx, name, rows), rows=len(rows))
