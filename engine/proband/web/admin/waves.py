"""Serves the Waves tab: who has done each wave, who is due, and what became of the mails."""

from dataclasses import dataclass

from flask import Blueprint

from proband.export.results import waves
from proband.export.session_set import SessionSet
from proband.store.waves.outbox import MailState, OutboxEntry
from proband.web.admin.responses import SessionView, viewing
from proband.web.admin.results.routes import chosen_split

routes = Blueprint("waves", __name__)

_MAILS_SHOWN = 20
_LATE_SECONDS = 300


@dataclass(frozen=True)
class MailReport:
    """Holds how a session's mails stand."""

    counts: dict[str, int]
    problems: list[OutboxEntry]
    """The latest mails that have failed, are to be tried again, or may not have gone out."""

    @property
    def is_failing(self) -> bool:
        return any(mail.state is MailState.DUE for mail in self.problems)


def mail_report(view: SessionView) -> MailReport | None:
    """Return the state of the session's mails, or None if its study sends none."""
    if not view.codebook.waves:
        return None
    outbox, name = view.tx.outbox, view.session.name
    problems = [
        mail
        for state in (MailState.DUE, MailState.FAILED, MailState.SENDING)
        for mail in outbox.latest(name, state, _MAILS_SHOWN)
        if mail.note or view.now - (mail.tried or 0) > _LATE_SECONDS
    ]
    counts = outbox.counts(name, view.now)
    return (
        MailReport(counts, problems)
        if counts or (view.ctx and view.ctx.plan.study.contact)
        else None
    )


@routes.get("/sessions/<name>/waves")
def show(name: str) -> str:
    with viewing(name) as view:
        sessions = SessionSet(view.tx, [name])
        choice = chosen_split(sessions)
        return view.page(
            "waves.html",
            retention=waves.retention(sessions, choice["split"], view.now),
            mails=mail_report(view),
            shown=view.tx.outbox.latest(name, MailState.SHOWN, _MAILS_SHOWN),
            **choice,
        )
