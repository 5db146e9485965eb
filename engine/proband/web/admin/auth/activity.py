"""Serves the record of who did what, as a page and as a CSV file."""

from flask import Blueprint, Response, request

from proband.export.snapshot import Sheet, moment
from proband.store.accounts.activity import ActivityEntry, ActivityKind
from proband.web.access import current
from proband.web.admin.responses import page
from proband.web.app_state import app_state
from proband.web.downloads import as_csv, send_bytes

routes = Blueprint("activity", __name__)

_PER_PAGE = 100


def filters() -> dict[str, str]:
    """Return the filters that the query string has. The API takes the same."""
    given = {key: request.args.get(key, "").strip() for key in ("who", "kind", "session")}
    return {key: text.replace("\0", "") for key, text in given.items()}


@routes.get("/activity")
def show() -> str:
    number = min(max(1, request.args.get("page", 1, type=int)), 10**9)
    with app_state().engine.db.read() as tx:
        offset = (number - 1) * _PER_PAGE
        entries = tx.activity.newest_first(**filters(), offset=offset, limit=_PER_PAGE + 1)
        people = tx.activity.people()
    return page(
        "activity.html",
        entries=entries[:_PER_PAGE],
        has_older=len(entries) > _PER_PAGE,
        number=number,
        filters=filters(),
        people=[(name, name) for name in people],
        kinds=[(kind, kind) for kind in ActivityKind],
    )


@routes.get("/activity.csv")
def download() -> Response:
    current.record(ActivityKind.EXPORT, "exported the record of activity")
    with app_state().engine.db.read() as tx:
        entries = tx.activity.newest_first(**filters(), offset=0, limit=2**62)
    rows = ([moment(entry.time), *entry[1:]] for entry in entries)
    return send_bytes(as_csv(Sheet([*ActivityEntry._fields], rows)), "activity.csv")
