"""Works through the outbox: sends the mails of real sessions, and shows those of test sessions."""

import logging
import os
import re
import time
from collections.abc import Callable
from contextlib import closing
from urllib.parse import urlsplit

from proband.core.errors import ProbandError
from proband.runtime.engine import Engine
from proband.runtime.waves import letters
from proband.runtime.waves.letters import Delivery
from proband.services.mail.smtp import MailConnection, MailServer, Unreachable
from proband.store.events import Cause
from proband.store.waves.outbox import OutboxEntry

log = logging.getLogger("proband")

_MAILS_A_CONNECTION = 50
_PAUSE_SECONDS = 30
"""How long the mailer leaves a mail server alone that has just failed."""
_SITE = re.compile(r"https?://[A-Za-z0-9.:\[\]-]+(/[A-Za-z0-9._~%/-]*)?")


def site_address(own: str, server: MailServer | None) -> str:
    """Return the address with which links in mails begin: PROBAND_URL, or else the server's `own`.

    No request's address is used, since a visitor could have the study mail out links to their site.
    """
    given = os.environ.get("PROBAND_URL", "").strip().rstrip("/")
    if given and not _SITE.fullmatch(given):
        raise ProbandError(
            "PROBAND_URL is not a web address.\nWrite it like https://lab.example.org"
        )
    is_private = urlsplit(own).hostname in ("localhost", "127.0.0.1", "::1")
    if not given and is_private and server and not server.is_local:
        raise ProbandError(
            f"The links in mails would lead to {own}, which only this computer can open.\n"
            "Set PROBAND_URL to the address at which participants reach the server."
        )
    return given or own


class Mailer:
    """Sends the mails that are due. Each worker has one, and no mail is taken by two."""

    def __init__(self, engine: Engine, site: str, server: MailServer | None = None) -> None:
        """Without a `server`, the mails of real sessions stay in the outbox."""
        self._engine, self._site, self._server = engine, site, server
        self._pause_until = 0.0
        engine.can_mail = server is not None

    def next_due(self) -> float | None:
        """Return when the next mail of a test session is due, or None if there is none."""
        mail = self._next(test=True, until=float("inf"))
        return mail.due if mail else None

    def send_due(self, is_stopping: Callable[[], bool] = lambda: False) -> None:
        """Send or show all mails that are due, until the mail server fails."""
        while not is_stopping() and (mail := self._next(True, self._engine.clock())):
            if letter := self._take(mail):
                shown = f"{letter.subject}\n\n{letter.text}"
                about = f'"{mail.session}" is a test session, so this mail is not sent.'
                log.info("%s\n%s", about, shown, extra={"discreet": about})
        while self._server and not is_stopping() and self._engine.clock() >= self._pause_until:
            if not (mail := self._next(False, self._engine.clock())):
                return
            try:
                connection = MailConnection(self._server)
            except Unreachable as error:
                self._pause(str(error))
                with self._engine.writing(mail.session, Cause.SERVER) as ctx:
                    letters.postpone(ctx, mail, str(error))
                return
            with closing(connection):
                self._send_through(connection, is_stopping)

    def _send_through(self, connection: MailConnection, is_stopping: Callable[[], bool]) -> None:
        for _ in range(_MAILS_A_CONNECTION):
            if is_stopping() or not (mail := self._next(False, self._engine.clock())):
                return
            if letter := self._take(mail):
                delivery, note = connection.send(letter)
                with self._engine.writing(mail.session, Cause.SERVER) as ctx:
                    letters.conclude(ctx, letter.mail, delivery, note)
                if not connection.is_usable:
                    self._pause(note)
                    return
                if delivery is not Delivery.TAKEN:
                    log.warning('A mail of "%s" was not taken. The monitor says why.', mail.session)

    def _take(self, mail: OutboxEntry) -> letters.Letter | None:
        time.sleep(0.001)  # In a gevent worker, this lets the waiting requests go first.
        with self._engine.writing(mail.session, Cause.SERVER) as ctx:
            return letters.take(ctx, mail, self._site)

    def _next(self, test: bool, until: float) -> OutboxEntry | None:
        with self._engine.db.read() as tx:
            return tx.outbox.next(self._engine.runners, test, until)

    def _pause(self, problem: str) -> None:
        log.error("%s", problem)
        self._pause_until = self._engine.clock() + _PAUSE_SECONDS
