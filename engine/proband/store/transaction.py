"""Gathers all the queries that can be run in one transaction."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from proband.store.accounts.activity import Activity
from proband.store.accounts.logins import Logins
from proband.store.accounts.users import Accounts
from proband.store.chats import Chats
from proband.store.log import Log
from proband.store.queries.backups import Backups
from proband.store.queries.claims import Claims
from proband.store.queries.deployments import Deployments
from proband.store.queries.drafts import Drafts
from proband.store.queries.dump import Dump
from proband.store.queries.erasure import Erasure
from proband.store.queries.groups import Groups
from proband.store.queries.jobs import Jobs
from proband.store.queries.presence import Presence
from proband.store.queries.published import Published
from proband.store.queries.rooms import Rooms
from proband.store.queries.roster import Roster
from proband.store.queries.state import PlayerState, State
from proband.store.queries.tokens import Tokens
from proband.store.queries.uploads import Uploads
from proband.store.queries.variables import Variables
from proband.store.queries.versions import Versions
from proband.store.sql import Sql
from proband.store.waves.outbox import Outbox
from proband.store.waves.schedule import Waves


class Transaction:
    """Gives access to the tables within one transaction, with one attribute for each topic.

    For example, `tx.log.append(event)` writes an event, and `tx.state.player(session, number)`
    reads a player.
    """

    def __init__(self, sql: Sql) -> None:
        self._sql = sql
        self.log = Log(sql)
        self.state = State(sql)
        self.variables = Variables(sql)
        self.groups = Groups(sql)
        self.tokens = Tokens(sql)
        self.drafts = Drafts(sql)
        self.presence = Presence(sql)

    # These are made on demand, because submitting a page rarely needs them.

    @property
    def jobs(self) -> Jobs:
        return Jobs(self._sql)

    @property
    def waves(self) -> Waves:
        return Waves(self._sql)

    @property
    def outbox(self) -> Outbox:
        return Outbox(self._sql)

    @property
    def chats(self) -> Chats:
        return Chats(self._sql)

    @property
    def claims(self) -> Claims:
        return Claims(self._sql)

    @property
    def uploads(self) -> Uploads:
        return Uploads(self._sql)

    @property
    def versions(self) -> Versions:
        return Versions(self._sql)

    @property
    def deployments(self) -> Deployments:
        return Deployments(self._sql)

    @property
    def roster(self) -> Roster:
        return Roster(self._sql)

    @property
    def published(self) -> Published:
        return Published(self._sql)

    @property
    def rooms(self) -> Rooms:
        return Rooms(self._sql)

    @property
    def logins(self) -> Logins:
        return Logins(self._sql)

    @property
    def accounts(self) -> Accounts:
        return Accounts(self._sql)

    @property
    def activity(self) -> Activity:
        return Activity(self._sql)

    @property
    def backups(self) -> Backups:
        return Backups(self._sql)

    @property
    def erasure(self) -> Erasure:
        return Erasure(self._sql)

    @property
    def dump(self) -> Dump:
        return Dump(self._sql)

    def lock(self, name: str) -> None:
        """Make other transactions that lock this name wait until this one ends."""
        self._sql.lock(name)

    def lock_session(self, session: str, shared: bool = False) -> None:
        self._sql.lock(f"session {session}", shared)

    def expect(self, read: Callable[[], object], will_write: bool = False) -> None:
        """Fetch the result of a function's one query together with the next query.

        With `will_write`, also fetch the numbers for new events.
        """
        self._sql.read_ahead(read, numbers=will_write)

    def read_ahead(self, player: PlayerState) -> None:
        """Fetch what a request by this player will read, together with the next query.

        `player` may be out of date, which costs only a round trip. On SQLite, this does nothing.
        """
        if self._sql.concurrent:
            state = State(self._sql)
            self._sql.read_ahead(
                lambda: state.session(player.session),
                lambda: state.player(player.session, player.number),
                lambda: self.drafts.get(player),
                *[lambda: state.deadlines(player.session, player.key)] * player.timed,
            )

    def savepoint(self) -> AbstractContextManager[None]:
        """Undo what the block wrote if it raises."""
        return self._sql.savepoint()
