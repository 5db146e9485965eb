"""The runtime's one entrance. Each method is a transaction, and returns after its commit."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from proband.runtime import acting, clocks, entry, presence, recovery, sessions
from proband.runtime.entry import Arrival
from proband.runtime.pages import Sent, Visit
from proband.runtime.parking import Resume, park
from proband.runtime.screens import Refusal, Screen, screen
from proband.runtime.sessions import NotFound
from proband.runtime.settling import settle
from proband.runtime.turn import Turn
from proband.runtime.watching import Crowds, Watch, watch
from proband.store.database import Database
from proband.store.events import Cause, Kind
from proband.store.state import SessionState
from proband.store.tokens import is_veiled
from proband.store.transaction import Transaction
from proband.study.errors import ProbandError, StudyError
from proband.study.language import Language
from proband.study.loading import load_built
from proband.study.plan import Plan
from proband.study.units import player_key
from proband.study.voice import StoredFile

T = TypeVar("T")
log = logging.getLogger("proband")


def log_error(error: StudyError) -> None:
    log.error("\n".join([str(error), *getattr(error, "__notes__", ())]), exc_info=error.__cause__)


@dataclass(frozen=True)
class Door:
    """What someone finds at a session's public link."""

    plan: Plan
    session: SessionState
    language: Language
    refusal: str | None
    """The key of the message for someone who cannot come in."""


class Engine:
    def __init__(
        self,
        db: Database,
        plans: Iterable[Plan],
        clock: Callable[[], float] = time.time,
        on_error: Callable[[StudyError], None] = log_error,
        server: str | None = None,
    ) -> None:
        """A `server`, named by its suffix, also runs what its builder publishes."""
        self.server = server
        self._serial = 0
        self.db = db
        self.plans = {plan.name: plan for plan in plans}
        self.given = list(self.plans)
        self.runners = list(self.plans)
        """Whose clocks it keeps and whose jobs it works: see `SessionState.runner`."""
        self.clock = clock
        self.on_error = on_error
        self._crowds: Crowds = {}
        self.expiries: dict[tuple[str, int], float] = {}
        """Until when those count as present who were seen since the last tick."""

    def follow(self, tx: Transaction) -> None:
        """Load what the builder has published, in any worker. Never goes back to an older one."""
        if self.server is None:
            return
        for study, serial, folder, content in tx.published.since(self.server, self._serial):
            try:
                plan = load_built(content, Path(folder), study)
            except StudyError as error:
                self.on_error(error)
                plan = None
            if plan and serial > self._serial:
                # New objects, since another thread may be going through the old ones.
                self.plans = self.plans | {study: plan}
                self.runners = list(self.plans)
            self._serial = max(serial, self._serial)

    # The participant's side

    def door(self, name: str, arrival: Arrival) -> Door:
        with self.db.read() as tx:
            turn, refusal = self.turn(tx, name), None
            try:
                entry.recognise(turn, arrival)
            except entry.Closed as closed:
                refusal = closed.notice
            return Door(turn.plan, turn.session, arrival.language(turn.plan), refusal)

    def join(self, name: str, arrival: Arrival) -> str:
        """Gives the participant's token."""
        with self.writing(name) as turn:
            return entry.enter(turn, arrival)

    def show(self, token: str, refused: Refusal | None = None, present: bool = True) -> Screen:
        """Where the player is. Unless `present`, someone else is looking on their behalf."""
        veiled = is_veiled(token)
        return self._look(
            token, present, lambda turn, n, seen: screen(turn, n, seen, refused, veiled)
        )

    def watch(self, token: str, present: bool = True) -> tuple[str, Watch, int]:
        """The player's session, what their page looks out for, and the log's last event so far."""
        return self._look(
            token,
            present,
            lambda turn, _, watch: (turn.session.name, watch, turn.tx.log.last()),
            polling=True,
        )

    def _look(
        self, token: str, present: bool, see: Callable[[Turn, int, Watch], T], polling: bool = False
    ) -> T:
        while True:
            failure, returned = None, False
            with self.looking(token, present) as (turn, number):
                player = turn.player(number)
                try:
                    returned = present and presence.has_come_back(turn, player, polling)
                    stale = returned or recovery.is_stranded(turn, player)
                    if not (stale or clocks.is_behind(turn, player)):
                        return see(turn, number, watch(turn, player, self._crowds))
                except StudyError as error:
                    failure = error
            with self._acting(token, returned) as (turn, number):
                now = turn.player(number)
                if failure and now.active and not now.parked and now.visit == player.visit:
                    park(turn, number, player.position, Resume.SHOW, failure)

    def ping(self, token: str) -> None:
        """Note that the player has their page open."""
        with self.looking(token):
            pass

    def leave(self, token: str) -> None:
        """Note that the player has closed their page."""
        with self.db.write() as tx:
            turn, number = self._turn_of(tx, token, present=True)
            tx.presence.mark_away(turn.session.name, number, turn.now)

    def submit(self, token: str, sent: Sent) -> Screen:
        errors = self._on_page(token, sent, acting.act if sent.action else Visit.submit)
        return self.show(token, Refusal(sent, errors or {}))

    def save_draft(self, token: str, sent: Sent) -> Screen:
        self._on_page(token, sent, Visit.save)
        return self.show(token, Refusal(sent, {}))

    def go_back(self, token: str, sent: Sent) -> Screen:
        self._on_page(token, sent, Visit.go_back)
        return self.show(token)

    def upload(self, token: str, id: str) -> tuple[StoredFile, bytes]:
        """One of the player's own files."""
        with self.looking(token) as (turn, number):
            key = turn.session.name, number, id
            if file := turn.tx.uploads.describe(*key):
                return file, turn.tx.uploads.content(*key)
        raise NotFound("There is no such file.")

    def plan_of(self, token: str) -> Plan:
        with self.looking(token, present=False) as (turn, _):
            return turn.plan

    # Transactions

    def turn(self, tx: Transaction, name: str, cause: Cause = Cause.PARTICIPANT) -> Turn:
        session = sessions.need_session(tx, name)
        if session.study not in self.plans or self.plans[session.study].built:
            self.follow(tx)
        if session.study not in self.plans:
            raise NotFound(f'The session "{name}" runs "{session.study}", which is not served.')
        return Turn(tx, self.plans[session.study], session, self.clock(), cause)

    @contextmanager
    def writing(self, name: str, cause: Cause = Cause.PARTICIPANT) -> Iterator[Turn]:
        with self.db.write() as tx, self.settling(tx, name, cause) as turn:
            yield turn
        self.report(turn)

    @contextmanager
    def settling(self, tx: Transaction, name: str, cause: Cause) -> Iterator[Turn]:
        """A turn within a transaction that does more. Its caller must `report` it."""
        turn = self.turn(tx, name, cause)
        if turn.session.runner not in self.runners:
            raise ProbandError(f'"{name}" is a simulation.\nOnly proband simulate can change it.')
        # Putting an old session's affairs in order must not give it a newer codebook.
        if cause is not Cause.ADMIN or sessions.is_running(tx, turn.session):
            sessions.adopt(turn)
        yield turn
        settle(turn)

    @contextmanager
    def looking(self, token: str, present: bool = True) -> Iterator[tuple[Turn, int]]:
        """A read-only turn for the holder of a token."""
        with self.db.read() as tx:
            turn, number = self._turn_of(tx, token, present)
            yield turn, number
        self.report(turn)

    @contextmanager
    def _acting(
        self, token: str, present: bool = True, urgent: bool = False
    ) -> Iterator[tuple[Turn, int]]:
        with self.db.write(urgent) as tx:
            turn, number = self._turn_of(tx, token, present)
            sessions.adopt(turn)
            if present:
                presence.mark_present(turn, number)
            recovery.park_if_stranded(turn, number)
            # A deadline that has passed comes first, whether or not a tick has seen it yet.
            clocks.catch_up(turn, number)
            yield turn, number
            settle(turn)
        self.report(turn)

    def _on_page(self, token: str, sent: Sent, act: Callable[[Visit, Sent], T]) -> T | None:
        with self._acting(token, urgent=self._is_awaited(token)) as (turn, number):
            if sent.read and sent.read == turn.player(number).message:
                turn.emit(Kind.READ, player_key(number))
            visit = Visit.of(turn, number, sent.visit)
            if visit and is_veiled(token):
                sent = visit.with_personal_kept(sent)
            if visit and turn.paused:
                visit.save(sent)
                return None
            try:
                return act(visit, sent) if visit else None
            except StudyError as error:
                park(turn, number, turn.player(number).position, Resume.SHOW, error)
                return None

    def _is_awaited(self, token: str) -> bool:
        """A delay to this player's page would be a delay to all who wait for it."""
        if not any(plan.awaited for plan in self.plans.values()):
            return False
        with self.looking(token) as (turn, number):
            return turn.player(number).position.step in turn.plan.awaited

    def _turn_of(self, tx: Transaction, token: str, present: bool) -> tuple[Turn, int]:
        holder = tx.tokens.holder(token) if token.isascii() and token.isalnum() else None
        if holder is None:
            raise NotFound("There is no such participant.")
        turn = self.turn(tx, holder[0])
        if present and turn.plan.study.idle is not None:
            self.expiries[holder] = turn.now + turn.plan.study.idle
        return turn, holder[1]

    def report(self, turn: Turn) -> None:
        for error in turn.errors:
            self.on_error(error)
