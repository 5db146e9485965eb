"""Turns an exception into the status and the message that the admin and the API show."""

import logging

from flask import request
from werkzeug.exceptions import HTTPException

from proband.core import limits
from proband.core.errors import ProbandError
from proband.runtime.admin.commands import NotApplicable
from proband.runtime.admin.session_controls import DuplicateRequest
from proband.runtime.sessions.lifecycle import NotFound
from proband.services.export_worker import ExportFailed
from proband.store.sql import Unavailable
from proband.web.access import current
from proband.web.app_state import is_under

log = logging.getLogger("proband")

_STATUSES = ((NotFound, 404), (NotApplicable, 409), (DuplicateRequest, 409), (Unavailable, 503))


def describe(error: Exception) -> tuple[int, str]:
    """Return the HTTP status and the message for an error. Log it if it is unexpected."""
    if isinstance(error, HTTPException):
        if error.code == 413:
            most = request.max_content_length if is_under("admin") else None
            return (
                413,
                f"That is more than the {(most or limits.REQUEST_BYTES) // limits.MB} MB allowed.",
            )
        return error.code or 500, error.description or error.name
    if isinstance(error, ProbandError):
        status = next((s for kind, s in _STATUSES if isinstance(error, kind)), 422)
        return status, current.masked(str(error))
    if isinstance(error, ExportFailed):
        return 500, str(error)
    log.error("A request failed.", exc_info=error)
    return 500, "Something went wrong, and nothing was changed. The server's log has the details."
