"""Provides the temporary copy of a session on which a replay runs.

Each event in the copy has its logged number times SPACING. That leaves room between events, so an
input that refers to an earlier event still finds it, even if changed code has written more events
or fewer.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from proband.audit.verify.compare import RESULTS
from proband.store.event_rules import RULES
from proband.store.events import Event, EventKind, RunKind
from proband.store.log import Log
from proband.store.queries.state import PlayerState, State
from proband.store.queries.variables import Record, StoredValue, Variables
from proband.store.sql import Sql
from proband.store.transaction import Transaction

SPACING = 2**20


def spaced(event: Event) -> Event:
    """Return the event with its number, and its references to other events, times SPACING."""
    payload, call = event.payload, event.call
    if (name := RULES[event.kind].reference) and payload.get(name):
        payload = payload | {name: payload[name] * SPACING}
    if call and call[0] == RunKind.WALK and call[-1]:
        call = [*call[:-1], call[-1] * SPACING]
    return event._replace(seq=event.seq * SPACING, payload=payload, call=call)


class ReplayStore(Transaction):
    """Acts as a replay's transaction, noting what a run writes and if it reads erased data."""

    def __init__(self, scratch: Transaction) -> None:
        super().__init__(scratch._sql)
        self.erased_names: set[tuple[str, str]] = set()
        """The erased values as (unit, name). The name "" means a player's label and parameters."""
        self.has_read_erased = False
        self.log: _Log = _Log(self._sql, self)
        self.variables = _Variables(self._sql, self)
        self.state = _State(self._sql, self)

    def copy(self, event: Event) -> None:
        """Append a logged event as it is, and note which values an erasure took from it."""
        Log.append(self.log, event)
        p = event.payload
        if event.kind == EventKind.INHERITED and self.erased_names:
            erased = (name for name in p["names"] if (p["from"], name) in self.erased_names)
            self.erased_names.update([(event.subject, name) for name in erased])
        elif event.kind == EventKind.IDENTIFIED and event.erased:
            self.erased_names.add((event.subject, ""))
        elif event.erased:
            names = [p["name"]] if event.kind == EventKind.RECORDED else p["erased"]
            self.erased_names.update((event.subject, name) for name in names)

    def note_reading(self, unit: str, name: str) -> None:
        """Set `has_read_erased` if this variable or record of the unit has been erased."""
        self.has_read_erased |= (unit, name) in self.erased_names


class _Log(Log):
    """Collects the events that a replayed run writes, and numbers them like the logged ones."""

    def __init__(self, sql: Sql, store: ReplayStore) -> None:
        super().__init__(sql)
        self._store = store

    def event(self, seq: int) -> Event:
        event = super().event(seq)
        self._store.has_read_erased |= event.erased and event.kind == EventKind.CONTRIBUTED
        return event

    def expect(self, logged: Sequence[Event]) -> None:
        """Start a new run, whose events in the original log are `logged`."""
        self.written: list[Event] = []
        self._logged, self._next, self._seq = logged, 0, logged[0].seq - SPACING // 2

    def append(self, event: Event) -> int:
        """Append an event under the number of the matching logged event, if there is one."""
        self._seq += 1
        for place in range(self._next, len(self._logged)):
            logged = self._logged[place]
            if logged[2:6] == event[2:6] and logged.seq >= self._seq:
                self._next, self._seq = place + 1, logged.seq
                break
            if logged.kind not in RESULTS:
                break
        self.written.append(event)
        return super().append(event._replace(seq=self._seq))


class _Variables(Variables):
    """Reads variables and records, and tells the store about each read."""

    def __init__(self, sql: Sql, store: ReplayStore) -> None:
        super().__init__(sql)
        self._store = store

    def newest(
        self, session: str, unit: str, name: str, *more: Any, **named: Any
    ) -> Iterator[StoredValue]:
        self._store.note_reading(unit, name)
        return super().newest(session, unit, name, *more, **named)

    def records(self, session: str, unit: str, name: str) -> list[Record]:
        self._store.note_reading(unit, name)
        return super().records(session, unit, name)


class _Params(Mapping[str, str]):
    """Holds the link parameters that an erasure has left.

    Any other parameter may have been erased, so asking for one, or listing them all, counts as
    reading erased data.
    """

    def __init__(self, remaining: Mapping[str, str], store: ReplayStore) -> None:
        self._remaining, self._store = remaining, store

    def __getitem__(self, name: str) -> str:
        self._store.has_read_erased |= name not in self._remaining
        return self._remaining[name]

    def __iter__(self) -> Iterator[str]:
        self._store.has_read_erased = True
        return iter(self._remaining)

    def __len__(self) -> int:
        return len([*iter(self)])


class _State(State):
    """Reads players, and tells the store when an erased label or parameter is read."""

    def __init__(self, sql: Sql, store: ReplayStore) -> None:
        super().__init__(sql)
        self._store = store

        class Anonymous(PlayerState):
            """Stands for an erased player, and notes when code reads their label."""

            def __getattribute__(self, name: str) -> Any:
                value = super().__getattribute__(name)
                store.has_read_erased |= name == "label"
                return _Params(value, store) if name == "params" else value

        self._anonymous = Anonymous

    def player(self, session: str, number: int) -> PlayerState:
        player = super().player(session, number)
        return (
            self._anonymous._make(player)
            if (player.key, "") in self._store.erased_names
            else player
        )
