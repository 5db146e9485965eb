"""Everything that can be done in one transaction."""

from contextlib import AbstractContextManager

from proband.store.facts import Facts
from proband.store.groups import Groups
from proband.store.jobs import Jobs
from proband.store.log import Log
from proband.store.logins import Logins
from proband.store.published import Published
from proband.store.rewriting import Rewriting
from proband.store.rooms import Rooms
from proband.store.roster import Roster
from proband.store.scratch import Drafts, Presence
from proband.store.sql import Sql
from proband.store.state import State
from proband.store.studies import Studies
from proband.store.tables import Tables
from proband.store.tokens import Tokens
from proband.store.uploads import Uploads
from proband.store.versions import Versions


class Transaction:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql
        self.log = Log(sql)
        self.state = State(sql)
        self.facts = Facts(sql)
        self.groups = Groups(sql)
        self.jobs = Jobs(sql)
        self.versions = Versions(sql)
        self.uploads = Uploads(sql)
        self.tokens = Tokens(sql)
        self.drafts = Drafts(sql)
        self.presence = Presence(sql)
        self.studies = Studies(sql)

    # Made on demand: a page turn needs none of these.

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
    def rewriting(self) -> Rewriting:
        return Rewriting(self._sql)

    @property
    def tables(self) -> Tables:
        return Tables(self._sql)

    def lock(self, name: str) -> None:
        """Keep out all others who lock this name, until the transaction ends."""
        self._sql.lock(name)

    def lock_session(self, session: str, shared: bool = False) -> None:
        self._sql.lock(f"session {session}", shared)

    def savepoint(self) -> AbstractContextManager[None]:
        """Undo what the block wrote if it raises."""
        return self._sql.savepoint()
