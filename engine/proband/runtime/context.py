"""Defines the objects through which one transaction reads and changes one session.

Nearly every function in `runtime` takes a `SessionContext`, as `ctx`. `SessionHost` makes a new one
for each transaction. A change to a session is an event: `emit` appends it to the log, which also
updates the tables that hold the current state, and notes the changed unit for `settle`. Only
drafts, uploaded files, presence and jobs are stored beside the log.
"""

import copy
import random
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from typing import Any

from proband.core.errors import ErasedValue, InfrastructureError, StudyError
from proband.core.ids import SESSION, is_player, number_of, player_key, player_number
from proband.core.position import Position, scope_text
from proband.runtime.sessions.simulation_design import Cell, read_design
from proband.runtime.sessions.versions import VersionCache, read_adoptions, version_of
from proband.store import codec, payloads
from proband.store.events import Cause, Event, EventKind, RunKind, ValueSource
from proband.store.projection.players import predicted
from proband.store.queries.groups import WaitingPlace
from proband.store.queries.state import Deadline, PlayerState, SessionState
from proband.store.transaction import Transaction
from proband.study.loading.plan import Plan
from proband.study.steps.base import Node
from proband.study.units import Settings

NOWHERE = Position("")
"""The position of an event that belongs to no step, such as the closing of a session."""
_KEEPS_CACHE = frozenset(
    {EventKind.SET, EventKind.CLOCK_STOPPED, EventKind.RECORDED, EventKind.ASSIGNED}
)
"""Kinds of event that change no `PlayerState` or `SessionState`, so cached ones stay valid."""


class EventWriter:
    """Appends events to one session's log and keeps the cached player and session rows up to date.

    Use it alone when the study is not loaded, as in `proband session close`. Otherwise use
    `SessionContext`.
    """

    def __init__(self, tx: Transaction, session: SessionState, now: float, cause: Cause) -> None:
        self.tx = tx
        self.session = session
        self.now = now
        self.cause = cause
        self.cutoff = now
        """Deadlines up to this time have passed. It is before `now` if a request had to wait."""
        self.delay = 0.0
        """For how many seconds the submission that is being handled has waited for the lock."""
        self.changed_units: dict[str, None] = {}
        """The keys of the units that have changed, in order. `settle` works through them."""
        self._players: dict[int, PlayerState] = {}
        self._call: list[Any] | None = None
        """The arguments of the open `replayable` block. Its first event carries them."""
        self._run: int | None = None
        """The sequence number of that first event. The block's later events point to it."""

    def player(self, number: int) -> PlayerState:
        """Return a player's current state. Ask again after an event that may change it."""
        if number not in self._players:
            self._players[number] = self.tx.state.player(self.session.name, number)
        return self._players[number]

    def deadlines(self, number: int) -> list[Deadline]:
        """Return the deadlines of a player's running clocks, the earliest first."""
        player = self.player(number)
        return self.tx.state.deadlines(player.session, player.key) if player.timed else []

    def due_deadline(self, player: PlayerState) -> Deadline | None:
        """Return the player's earliest deadline, if it has passed."""
        deadlines = self.deadlines(player.number)
        return deadlines[0] if deadlines and deadlines[0].due <= self.cutoff else None

    def stop_clocks_within(self, number: int, node: Node) -> bool:
        """Stop a player's clocks of `node` and of the steps in it. Return True if any ran."""
        deadlines = self.deadlines(number)
        inside = {inner.id for inner in node.walk()} if deadlines else ()
        running = {deadline.position for deadline in deadlines if deadline.position.step in inside}
        for position in sorted(running):
            self.emit(EventKind.CLOCK_STOPPED, player_key(number), position)
        return bool(running)

    def waiting_at(self, place: WaitingPlace) -> list[PlayerState]:
        """Return the players who wait at a place, in the order in which they came."""
        return [self.player(number) for number in self.tx.groups.waiting(self.session.name, place)]

    def emit(
        self,
        kind: EventKind,
        subject: str,
        at: Position = NOWHERE,
        payload: Mapping[str, Any] | None = None,
        owner: int | None = None,
        personal: bool = False,
        version: str | None = None,
    ) -> int:
        """Append an event to the log, and return its sequence number.

        `subject` is the key of the unit that the event is about. `owner` is the number of the
        player whose data it holds, so that an erasure can find it. `personal` marks an event that
        may hold a personal answer.
        """
        version = version or self._version_for(SESSION if kind is EventKind.JOINED else subject)
        cached = None
        if kind is EventKind.REPLACED:
            self._players.clear()
        elif kind not in _KEEPS_CACHE and is_player(subject):
            cached = self._players.pop(number_of(subject), None)
        self.changed_units[subject] = None
        call = None if self._run else self._call
        event = Event(
            self.session.name, self.now, subject, kind, at.step, at.scope, version, self.cause,
            owner, personal, dict(payload or ()), 0, self._run, call,
        )  # fmt: skip
        seq = self.tx.log.append(event)
        if cached and (player := predicted(cached, event, seq)):
            self._players[player.number] = player
        if call:
            self._run = seq
        if kind in (EventKind.JOINED, EventKind.MATCHED) or (
            subject == SESSION and kind not in _KEEPS_CACHE
        ):
            self._reread()
        return seq

    def _version_for(self, subject: str) -> str:
        """Return the version of the study that an event about this unit is logged under."""
        return self.session.versions[-1]

    def _reread(self) -> None:
        self._players.clear()
        self.session = self.tx.state.session(self.session.name) or self.session


class SessionContext(EventWriter):
    """Holds what one transaction on one session needs: the store, the study's plan and the time.

    To `EventWriter` it adds settings, variables, seeded random numbers and savepoints. It lasts for
    one transaction, read-only or not, and `now` stays the same throughout.
    """

    def __init__(
        self,
        tx: Transaction,
        plan: Plan,
        session: SessionState,
        now: float,
        cause: Cause,
        versions: VersionCache | None = None,
    ) -> None:
        super().__init__(tx, session, now, cause)
        self.plan = plan
        """The version that newcomers get. For a player's steps and texts, use `plan_of`."""
        self._versions = versions or VersionCache()
        self._committed_versions = session.versions
        self.errors: list[StudyError] = []
        """Errors from study code. `SessionHost.report_errors` reports them after the commit."""
        self.actor: int | None = None
        """The number of the player whose request is being handled, if there is one."""
        self.blocked_by_erasure: set[int] = set()
        """The players whose study code needs an erased value. `settle` ends their study."""
        self.can_mail = session.test
        """True if the mails of its waves are sent or, in a test session, shown."""
        self.is_replay = False
        """True while `proband verify` runs study code again on what has been logged."""

    @property
    def mixes_versions(self) -> bool:
        """True if some player may be following an earlier version than `plan`."""
        session = self.session
        return self.plan.built and not session.test and session.versions != (self.plan.version,)

    def plan_of(self, number: int) -> Plan:
        """Return the version of the study that a player follows. The experimenter is number 0."""
        if not (self.plan.built and number and self.mixes_versions):
            return self.plan
        return self.stored_plan(self.version_of(number)) or self.plan

    def stored_plan(self, version: str) -> Plan | None:
        """Return the plan of one of the session's versions, or None if it cannot be loaded."""
        return self._versions.plan(self.tx, self.plan, version)

    def plan_at(self, place: WaitingPlace) -> Plan:
        """Return the version of the first player who waits at a place.

        Players of different versions wait together only in a game that is the same in both.
        """
        if not self.mixes_versions:
            return self.plan
        return self.plan_of(next(iter(self.tx.groups.waiting(self.session.name, place)), 0))

    def version_of(self, number: int) -> str:
        """Return the id of the version that the log gives a player."""
        committed = self.session.versions == self._committed_versions
        read = self._versions.adoptions if committed else read_adoptions
        return version_of(read(self.tx, self.session), self.player(number))

    def _version_for(self, subject: str) -> str:
        if self.mixes_versions and is_player(subject):
            return self.version_of(number_of(subject))
        return self.session.versions[-1]

    @cached_property
    def settings(self) -> Settings:
        # A setting that a later version adds has its default in older sessions.
        stored = codec.from_text(self.session.settings)
        added = {k: v for k, v in self.plan.study.settings.items() if k not in stored}
        return Settings(stored | copy.deepcopy(added))

    def cell(self, number: int | None) -> Cell | None:
        """Return a cell of the simulation's design, or None outside a simulation."""
        design = self.session.design
        return read_design(design).cells[number] if design and number is not None else None

    def settings_in(self, cell: int | None) -> Settings:
        """Return the session's settings, with the changes that a simulation's cell makes."""
        varied = self.cell(cell)
        return (
            Settings(self.settings | copy.deepcopy(dict(varied.settings)))
            if varied
            else self.settings
        )

    @property
    def paused(self) -> bool:
        return self.session.paused is not None

    @property
    def clock_time(self) -> float:
        """Return the time as deadlines count it. It stands still while the session is paused."""
        return self.now if self.session.paused is None else self.session.paused

    def set(
        self,
        unit: str,
        at: Position,
        values: Mapping[str, Any],
        source: ValueSource,
        depths: Mapping[str, int] | None = None,
        compared: Collection[str] = (),
    ) -> None:
        """Log new values for a unit's variables.

        `depths` names the variables that were first set outside the current loop, and so keep their
        value from pass to pass: see `variables.values.carried_depths`. `compared` names the written
        answers that the store files, so that `pages.similar_answers` can find them.
        """
        owner = player_number(unit)
        personal_names = self.plan_of(owner or 0).personal
        # Personal values get an event of their own, so that they alone can be left out or erased.
        for personal in (False, True):
            names = [name for name in values if (name in personal_names) == personal]
            if names:
                encoded = {name: codec.encode(values[name]) for name in names}
                payload = payloads.Set(source=source, values=encoded)
                if depths and (carried := {n: depths[n] for n in names if n in depths}):
                    payload["depths"] = carried
                if compared and not personal:
                    payload["compared"] = list(compared)
                self.emit(EventKind.SET, unit, at, payload, owner, personal)

    def require_kept(self, unit: str, name: str) -> None:
        """Raise `ErasedValue` if this variable of a player has been erased.

        For an agent, also raise it if the variable was erased from the player whose values the
        agent inherited.
        """
        if not self.session.erasures or not is_player(unit):
            return
        player = self.player(number_of(unit))
        if name in player.lost.split():
            raise ErasedValue(
                f'reads "{name}" of participant {player.number}, which has been erased.'
            )
        for inherited in (
            () if player.human else self.tx.log.of_kinds(player.session, unit, EventKind.INHERITED)
        ):
            copied = inherited.read(payloads.Inherited)
            if name in copied["names"] or self.player(number_of(copied["from"])).erased:
                self.require_kept(copied["from"], name)

    def draw(self, unit: str, at: Position, purpose: str) -> random.Random:
        """Return a random generator that depends only on the session's seed and the arguments.

        A reload or a replay therefore draws the same numbers. Python hashes a string seed with
        SHA-512, so the result is the same in every process.
        """
        return random.Random(f"{self.session.seed}|{unit}|{at}|{purpose}")

    @contextmanager
    def replayable(self, kind: RunKind, at: Position, *arguments: Any) -> Iterator[None]:
        """Mark the block's events as the output of one run of study code.

        `proband verify` repeats the run from `kind`, `at` and `arguments`, and compares the events.
        It takes all unmarked events as inputs. A nested block is part of the outer run.
        """
        if self._call:
            yield
            return
        self._call = [kind, at.step, scope_text(at.scope), *arguments]
        try:
            yield
        finally:
            self._call = self._run = None

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Undo what the block wrote if it raises, and let the exception go on.

        This also restores `changed_units`, `errors` and the cached rows. After an
        `InfrastructureError` it does not, because the whole transaction is then given up.
        """
        changed, errors, run = len(self.changed_units), len(self.errors), self._run
        try:
            with self.tx.savepoint():
                yield
        except InfrastructureError:
            raise
        except BaseException:
            self.changed_units = dict.fromkeys(islice(self.changed_units, changed))
            del self.errors[errors:]
            self._run = run
            self._reread()
            raise
