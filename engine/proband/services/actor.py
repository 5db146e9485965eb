"""Says who asks for something, and adds it to the record of who did what."""

import getpass
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from proband.core.accounts import SHARED_PASSWORD, SHARED_TOKEN
from proband.store.accounts.activity import ActivityEntry, ActivityKind
from proband.store.database import Database
from proband.store.sql import Unavailable
from proband.store.transaction import Transaction

log = logging.getLogger("proband")
_IN_SERVER_LOG = {SHARED_PASSWORD.name: "The admin", SHARED_TOKEN.name: "The API"}


class Via(StrEnum):
    """Names a way of asking for something. The values are stored."""

    ADMIN = "admin"
    API = "API"
    COMMAND = "command"


@dataclass(frozen=True)
class Actor:
    """Names who asks a service for something, and by which way."""

    name: str = SHARED_PASSWORD.name
    via: Via = Via.ADMIN
    clock: Callable[[], float] = time.time

    @classmethod
    def of_command(cls) -> "Actor":
        """Return whoever is logged in to the computer on which a command runs."""
        try:
            return cls(getpass.getuser(), Via.COMMAND)
        except (KeyError, OSError):  # A container's user may have no name.
            return cls("unknown", Via.COMMAND)

    def record(
        self, tx: Transaction, kind: ActivityKind, what: str, session: str | None = None
    ) -> None:
        """Record a change in the transaction that makes it, and in the server's log.

        `what` is like `opened the session "wave1"`. It must hold no label and no answer.
        """
        who = _IN_SERVER_LOG.get(self.name, f'The account "{self.name}"')
        log.info("%s %s.", "A command" if self.via is Via.COMMAND else who, what)
        tx.activity.add(
            ActivityEntry(self.clock(), self.name, str(self.via), str(kind), session, what)
        )

    def record_alone(
        self, db: Database, kind: ActivityKind, what: str, session: str | None = None
    ) -> None:
        """Record something that has no write transaction of its own, such as an export.

        A full disk must not keep anyone from their data. Then only the server's log has the entry.
        """
        try:
            with db.write(exclusive=False) as tx:
                self.record(tx, kind, what, session)
        except Unavailable:
            log.warning('This could not be recorded: "%s" %s.', self.name, what)
