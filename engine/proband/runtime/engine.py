"""The runtime's one entrance. Each method is a transaction, and returns after its commit."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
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
from proband.store.fence import OutOfReach, Reach, fenced
from proband.store.sql import Unavailable
from proband.store.state import PlayerState, SessionState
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
    notes = getattr(error, "__notes__", ())
    # Its text may quote answers, so a server in the field leaves that to the monitor.
    discreet = " ".join([f"{error.where}: The study's code failed; the monitor says how.", *notes])
    log.error(
        "\n".join([str(error), *notes]), exc_info=error.__cause__, extra={"discreet": discreet}
    )


class Outdated(Unavailable):
    """A page that gets this tries again, and may then reach another server."""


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

        def enter(tx: Transaction, reach: Reach) -> tuple[Turn, str]:
            session = sessions.need_session(tx, name)
            with fenced(tx, session.name, None, reach) as inside:
                turn = self._turn_to_write(inside, name, Cause.PARTICIPANT)
                token = entry.enter(turn, arrival)
                settle(turn)
            return turn, token

        return self._within_reach(enter, Reach.TALLIES)

    def show(self, token: str, refused: Refusal | None = None, present: bool = True) -> Screen:
        """Where the player is. Unless `present`, someone else is looking on their behalf."""
        veiled = is_veiled(token)
        return self._look(
            token, present, lambda turn, n, seen: screen(turn, n, seen, refused, veiled)
        )

    def watch(self, token: str, present: bool = True) -> tuple[str, Watch]:
        """The player's session, and what their page looks out for."""
        return self._look(token, present, lambda turn, _, seen: (turn.session.name, seen), True)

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
            self._act(token, partial(_park_if_still_there, player, failure), returned)

    def ping(self, token: str) -> None:
        """Note that the player has their page open."""
        with self.looking(token):
            pass

    def leave(self, token: str) -> None:
        """Note that the player has closed their page."""
        with self.db.write(alone=False) as tx:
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
        with self.db.write(alone=False) as tx, self.settling(tx, name, cause) as turn:
            yield turn
        self.report(turn)

    @contextmanager
    def settling(self, tx: Transaction, name: str, cause: Cause) -> Iterator[Turn]:
        """A turn within a transaction that does more. Its caller must `report` it."""
        tx.lock_session(name)
        turn = self._turn_to_write(tx, name, cause)
        yield turn
        settle(turn)

    def _turn_to_write(self, tx: Transaction, name: str, cause: Cause) -> Turn:
        turn = self.turn(tx, name, cause)
        if turn.session.design is None:
            self.need_current(tx, turn.plan)
        if turn.session.runner not in self.runners:
            raise ProbandError(f'"{name}" is a simulation.\nOnly proband simulate can change it.')
        # Putting an old session's affairs in order must not give it a newer codebook.
        if cause is not Cause.ADMIN or sessions.is_running(tx, turn.session):
            sessions.adopt(turn)
        return turn

    def need_current(self, tx: Transaction, plan: Plan) -> None:
        if (version := tx.studies.version(plan.name)) not in (None, plan.version):
            raise Outdated(
                f'Another server has put version {version} of "{plan.name}" into the field. '
                f"This one has {plan.version}, and writes nothing more of it.\n"
                "Restart it with the new files."
            )

    def drop_outdated(self, tx: Transaction) -> None:
        """Leave their clocks and jobs to the servers that have the current version."""
        for name in self.runners:
            try:
                self.need_current(tx, self.plans[name])
            except Outdated as error:
                log.error("%s", error)
                self.runners = [other for other in self.runners if other != name]

    @contextmanager
    def looking(self, token: str, present: bool = True) -> Iterator[tuple[Turn, int]]:
        """A read-only turn for the holder of a token."""
        with self.db.read() as tx:
            turn, number = self._turn_of(tx, token, present)
            yield turn, number
        self.report(turn)

    def _within_reach(
        self,
        work: Callable[[Transaction, Reach], tuple[Turn, T]],
        reach: Reach,
        urgent: bool = False,
    ) -> T:
        """Make a turn with as narrow a lock as it turns out to need: see `fenced`."""
        while True:
            try:
                with self.db.write(urgent, alone=False) as tx:
                    turn, result = work(tx, reach)
            except OutOfReach as crossed:
                reach = crossed.needed
            else:
                self.report(turn)
                return result

    def _act(
        self, token: str, deed: Callable[[Turn, int], T], present: bool = True, urgent: bool = False
    ) -> T:
        def work(tx: Transaction, reach: Reach) -> tuple[Turn, T]:
            name, number = _holder(tx, token)
            with fenced(tx, name, number, reach) as inside:
                turn = self._turn_to_write(inside, name, Cause.PARTICIPANT)
                if present:
                    self._note_seen(turn, number)
                    presence.mark_present(turn, number)
                recovery.park_if_stranded(turn, number)
                # A deadline that has passed comes first, whether or not a tick has seen it yet.
                clocks.catch_up(turn, number)
                result = deed(turn, number)
                settle(turn)
            return turn, result

        return self._within_reach(work, Reach.CIRCLE, urgent)

    def _on_page(self, token: str, sent: Sent, act: Callable[[Visit, Sent], T]) -> T | None:
        def deed(turn: Turn, number: int) -> T | None:
            if sent.read and sent.read == turn.player(number).message:
                turn.emit(Kind.READ, player_key(number))
            if not (visit := Visit.of(turn, number, sent.visit)):
                return None
            whole = visit.with_personal_kept(sent) if is_veiled(token) else sent
            if turn.paused:
                visit.save(whole)
                return None
            try:
                return act(visit, whole)
            except StudyError as error:
                park(turn, number, turn.player(number).position, Resume.SHOW, error)
                return None

        return self._act(token, deed, urgent=self._is_awaited(token))

    def _is_awaited(self, token: str) -> bool:
        """A delay to this player's page would be a delay to all who wait for it."""
        if self.db.shared or not any(plan.awaited for plan in self.plans.values()):
            return False
        with self.looking(token) as (turn, number):
            return turn.player(number).position.step in turn.plan.awaited

    def _turn_of(self, tx: Transaction, token: str, present: bool) -> tuple[Turn, int]:
        name, number = _holder(tx, token)
        turn = self.turn(tx, name)
        if present:
            self._note_seen(turn, number)
        return turn, number

    def _note_seen(self, turn: Turn, number: int) -> None:
        if turn.plan.study.idle is not None:
            self.expiries[turn.session.name, number] = turn.now + turn.plan.study.idle

    def report(self, turn: Turn) -> None:
        for error in turn.errors:
            self.on_error(error)


def _holder(tx: Transaction, token: str) -> tuple[str, int]:
    holder = tx.tokens.holder(token) if token.isascii() and token.isalnum() else None
    if holder is None:
        raise NotFound("There is no such participant.")
    return holder


def _park_if_still_there(
    seen: PlayerState, failure: StudyError | None, turn: Turn, number: int
) -> None:
    now = turn.player(number)
    if failure and now.active and not now.parked and now.visit == seen.visit:
        park(turn, number, seen.position, Resume.SHOW, failure)
