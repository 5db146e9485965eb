"""Sends exports, uploads and other files as downloads."""

import io

from flask import Response, request, send_file

from proband.core.errors import ProbandError
from proband.export.exporter import Export
from proband.export.formats.excel import guard_formulas
from proband.export.formats.text import write_csv
from proband.export.snapshot import Sheet
from proband.runtime.sessions.lifecycle import require_session
from proband.services.export_worker import write_in_subprocess
from proband.store.accounts.activity import ActivityKind
from proband.web.access import current
from proband.web.app_state import app_state


def send_export(session: str) -> Response:
    """Send the export that the query parameters `shape`, `format`, `personal` and `with` ask for.

    The file is complete before its first byte is sent, and the response states its length. A
    download that breaks off can therefore not be taken for the whole file.
    """
    args, db = request.args, app_state().engine.db
    personal = args.get("personal", "false").lower()
    if personal not in ("true", "false", "1", "0"):
        raise ProbandError("personal must be true or false.")
    shape, format_name = args.get("shape", "wide"), args.get("format", "csv")
    export = Export(session, shape, format_name, personal in ("true", "1"), args.getlist("with"))
    with db.read() as tx:
        for name in (session, *export.others):
            require_session(tx, name)
    with app_state().export_slots:
        file = write_in_subprocess(db.location or "", export, not current.sees_personal())
    current.record(ActivityKind.EXPORT, export.describe(), session)
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    response = send_file(file, export.media_type, True, export.file_name, conditional=False)
    response.content_length = size
    response.headers["Cache-Control"] = "no-store"
    return response


def as_csv(sheet: Sheet) -> bytes:
    """Return a table as a CSV file in which a spreadsheet program reads no text as a formula."""
    file = io.BytesIO()
    write_csv(guard_formulas(sheet), file)
    return file.getvalue()


def send_bytes(content: bytes, name: str) -> Response:
    """Send `content` as a download named `name`.

    The media type is always generic, so that a script in an uploaded page or picture cannot run on
    this site.
    """
    response = send_file(io.BytesIO(content), "application/octet-stream", True, name)
    response.headers["Cache-Control"] = "no-store"
    return response
