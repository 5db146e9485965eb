"""Erases one participant, or a session's labels and personal fields, after a confirmation."""

from flask import Blueprint, Response

from proband.audit.erase import erasure
from proband.core.errors import ProbandError
from proband.services import sessions
from proband.web.access import current
from proband.web.admin import forms
from proband.web.admin.responses import done, to, viewing
from proband.web.app_state import app_state

routes = Blueprint("erase", __name__)

_SESSION_URL = "/sessions/<name>/erasure"
_PARTICIPANT_URL = "/sessions/<name>/participants/<int(max=1000000000):number>/erasure"


@routes.get(_SESSION_URL)
@routes.get(_PARTICIPANT_URL)
def confirm(name: str, number: int | None = None) -> str:
    with viewing(name) as view:
        lines = erasure.consequences(view.tx, name, number)
        return view.page("erase.html", number=number, consequences=lines)


@routes.post(_SESSION_URL)
@routes.post(_PARTICIPANT_URL)
def erase(name: str, number: int | None = None) -> Response:
    if forms.read(forms.EraseForm).confirm.data != name:
        raise ProbandError("That is not this session's name. Nothing was erased.")
    sessions.erase(app_state().engine.db, name, number, current.actor())
    back = "data.show" if number is None else "participant.show"
    return done(erasure.DONE, to(back, name=name, number=number))
