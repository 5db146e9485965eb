"""Lets submissions run side by side on PostgreSQL, which can have several writers.

A transaction at first locks only its player's group, or the player if they have none. Everything
that it reads or writes is checked against that lock. If it touches more, it is rolled back and
runs again with a wider lock. Transactions that run together thus share no data, so their order does
not matter. On SQLite there is one writer at a time, and nothing is checked.

The lock on the counters also covers the lobbies: whoever has no group and waits with others. So a
first `Match` holds up only those who join or wait, and none of the groups that are playing.

Some things change only while the whole session is locked, so any transaction may read them: the
session's variables and clocks, and who has left a group or waits with people outside it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from proband.core.ids import SESSION, Pool, group_key, is_player, number_of, player_key
from proband.core.statuses import FINISHED
from proband.store import payloads
from proband.store.event_rules import RULES
from proband.store.events import Event, EventKind
from proband.store.lock_scope import LockScope, NeedsWiderLock
from proband.store.queries.claims import Claims
from proband.store.queries.groups import WaitingPlace
from proband.store.queries.state import PlayerState
from proband.store.transaction import Transaction


@contextmanager
def locked(
    tx: Transaction, session: str, number: int | None, lock_scope: LockScope
) -> Iterator[Transaction]:
    """Take the locks of `lock_scope`, and yield a transaction that stays within them.

    `number` is the player who makes the request, or None for a visitor who may not have joined yet.
    Touching anything outside the locks raises `NeedsWiderLock`.
    """
    if lock_scope is LockScope.SESSION or not tx._sql.concurrent:
        tx.lock_session(session)
        yield tx
        return
    found = None if number else tx.state.session(session)
    # Locks are always taken in this order, so that two transactions cannot deadlock. Their names
    # must not change, because old and new servers may run together.
    tx.lock_session(session, shared=True)
    if lock_scope is LockScope.COUNTERS:
        tx.lock(f"tallies {session}")
    own_group = ""
    if number:
        tx.expect(lambda: tx.state.session(session))
        player = tx.state.player(session, number)
        found, own_group = tx.state.session(session), _own_group(player)
        tx.lock(f"circle {session} {own_group}")
        tx.read_ahead(player)
    tx.expect(lambda: found and tx.deployments.version(found.study), will_write=True)
    checker = _CheckedTransaction(tx, session, own_group, lock_scope)
    yield checker
    if checker.lock_error:  # Study code caught the error, but the retry is still needed.
        raise checker.lock_error


def _own_group(player: PlayerState) -> str:
    """Return the key of the player's group, or their own key if they have no group."""
    return group_key(player.group) if player.group else player.key


class _CheckedQueries:
    """Wraps one query object, such as `tx.state`, and checks each call against the lock.

    `rules` has a check for each method, by its name. A method without one needs the whole session.
    """

    def __init__(
        self, part: object, checker: "_CheckedTransaction", **rules: Callable[..., object]
    ) -> None:
        self._part, self._checker, self._rules = part, checker, rules

    def __getattr__(self, name: str) -> Any:
        if name not in self._rules:
            self._checker.require_scope(LockScope.SESSION)

        def checked(*arguments: Any, **named: Any) -> Any:
            self._rules[name](*arguments)
            return getattr(self._part, name)(*arguments, **named)

        return checked


class _CheckedTransaction(Transaction):
    """Raises `NeedsWiderLock` when a read or a write goes beyond what is locked.

    Drafts, uploads, presence, jobs, chats, waves and mails are not checked. Code that uses them
    has read their player first, and that read is checked.
    """

    def __init__(
        self, tx: Transaction, session: str, own_group: str, lock_scope: LockScope
    ) -> None:
        super().__init__(tx._sql)
        self.lock_error: NeedsWiderLock | None = None
        self._tx, self._session, self._own_group, self._lock_scope = (
            tx,
            session,
            own_group,
            lock_scope,
        )
        self._covered_units: set[str] = set()
        self._new_groups: set[str] = set()
        """The groups that this transaction has formed. No other can see them before its commit."""

        def no_check(*_: Any) -> None:
            pass

        def unit(_: str, key: str, *more: Any) -> None:
            if key != SESSION:
                self._require_unit(key)

        def player(_: str, number: int, *more: Any) -> None:
            self._require_unit(player_key(number))

        def group(_: str, number: int, *more: Any) -> None:
            self._require_unit(group_key(number))

        def place(_: str, found: WaitingPlace, *more: Any) -> None:
            if found.unit == SESSION:  # Each player who is then read is checked as well.
                self.require_scope(LockScope.COUNTERS)
            else:
                self._require_unit(found.pool)

        def checked(part: object, **rules: Callable[..., object]) -> Any:
            return _CheckedQueries(part, self, **rules)

        self.log = checked(
            tx.log,
            append=self._check_event,
            event=no_check,
            **dict.fromkeys(("of_kinds", "newest_first", "page_of"), unit),
        )
        self.variables = checked(
            tx.variables,
            **dict.fromkeys(
                ("newest", "series", "names", "records", "last_records", "points"), unit
            ),
        )
        self.state = checked(
            tx.state,
            **dict.fromkeys(("session", "labelled", "has_taken_part", "oldest_clock"), no_check),
            **dict.fromkeys(("deadlines", "assignment", "arms_given", "hidden_assignments"), unit),
            player=player,
            arms=lambda *_: self.require_scope(LockScope.COUNTERS),
        )
        self.groups = checked(
            tx.groups,
            **dict.fromkeys(("waiting_places", "seats"), no_check),
            **dict.fromkeys(("waiting", "first_waiting", "count_waiting", "count_ready"), place),
            **dict.fromkeys(("has_key", "count_acts"), player),
            **dict.fromkeys(("members", "has_dropouts", "elsewhere"), group),
        )

    @property
    def claims(self) -> Claims:
        self.require_scope(LockScope.COUNTERS)
        return self._tx.claims

    def require_scope(self, lock_scope: LockScope) -> None:
        if lock_scope > self._lock_scope:
            self.lock_error = NeedsWiderLock(lock_scope)
            raise self.lock_error

    def _require_unit(self, key: str) -> None:
        """Ask for the whole session unless the lock on the own group covers this unit."""
        if key in self._covered_units:
            return
        if is_player(key):
            player = self._tx.state.player(self._session, number_of(key))
            covered = _own_group(player) == self._own_group and player.pool in (
                None,
                self._own_group,
                key,
            )
            if not player.group and player.pool and Pool.parse(player.pool).owner == SESSION:
                self.require_scope(LockScope.COUNTERS)
                covered = True
        else:
            covered = key == self._own_group
        if not covered:
            self.require_scope(LockScope.SESSION)
        self._covered_units.add(key)

    def _check_event(self, event: Event) -> None:
        """Ask for a wider lock if writing this event needs one."""
        kind, pool = event.kind, event.payload.get("pool")
        self.require_scope(RULES[kind].lock_scope)
        if kind == EventKind.ENDED and event.read(payloads.Ended)["status"] != FINISHED:
            self.require_scope(LockScope.COUNTERS)  # A leaver stops counting in their arms.
        if kind == EventKind.JOINED:
            if self._own_group:  # An agent is joining in another player's transaction.
                self.require_scope(LockScope.SESSION)
            self._own_group = event.subject
            self._covered_units.add(event.subject)
        if kind == EventKind.MATCHED:
            self._check_new_group(event)
        is_own = pool in (None, self._own_group, event.subject, *self._new_groups)
        if kind in (EventKind.ARRIVED, EventKind.QUEUED) and not is_own:
            player = self._tx.state.player(self._session, number_of(event.subject))
            is_lobby = kind == EventKind.QUEUED and Pool.parse(pool or "").owner == SESSION
            self.require_scope(
                LockScope.COUNTERS if is_lobby and not player.group else LockScope.SESSION
            )
        self._require_unit(event.subject)

    def _check_new_group(self, event: Event) -> None:
        """Ask for the whole session if a member has had a group. Else cover the new one."""
        for number, _ in event.read(payloads.Matched)["seats"]:
            self._require_unit(player_key(number))
            if self._tx.state.player(self._session, number).group:
                self.require_scope(LockScope.SESSION)
        self._new_groups.add(event.subject)
        self._covered_units.add(event.subject)
