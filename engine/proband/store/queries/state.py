"""Reads the current state of sessions, players, assignments and deadlines."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from proband.core.ids import player_key
from proband.core.position import Position, Scope, parse_scope, scope_text
from proband.core.statuses import ACTIVE, FINISHED, TOOK_PART
from proband.store.codec import loads
from proband.store.sql import Sql

STAND_IN = "stand-in"
"""The name that is stored as the model when a script plays in place of a language model."""


@dataclass(frozen=True, slots=True)
class SessionState:
    """Holds a session's current state, as one row of the table `sessions`."""

    name: str
    study: str
    seed: int
    settings: str
    """The settings as JSON text. Decoding them may need types from the study's own code."""
    size: int | None
    test: bool
    opened: float
    closed: bool
    joined: int
    versions: tuple[str, ...]
    """The study's versions that it has run, oldest first."""
    folder: str
    people: int
    """How many primary players have joined: people, or a simulation's participants."""
    groups: int
    entry: str
    """Whom the public link admits: see `EntryPolicy`."""
    paused: float | None
    """When the current pause began, or None if the session is not paused."""
    holds: tuple[str, ...]
    """The pages before which everyone must wait."""
    endings: dict[str, dict[str, str]]
    """By status, a code and a redirect that take the place of the study's."""
    revision: int
    """The last event that paused or resumed the session, and so changed everyone's page."""
    runner: str
    """Who handles its deadlines and jobs: the study's name for its servers, or one simulation."""
    design: str | None
    """A simulation's design, as JSON text."""
    stand_ins: bool
    """Whether scripts take the seats of language models."""
    budget: str
    """The most `tokens` and `money` that its models may use, as JSON."""
    tokens: int
    cost: str
    trouble: str | None
    """Why its models cannot be asked just now."""
    erasures: int
    excludes: dict[str, list[str]]
    """The "sessions" and "studies" whose participants it turns away."""
    hide_outcomes: bool
    """Whether the Results page shows no outcomes by arm until the session is closed."""
    put_away: bool
    """Whether the admin's list leaves it out while it admits nobody."""

    @property
    def admits(self) -> bool:
        return not self.closed and (self.size is None or self.people < self.size)


class PlayerState(NamedTuple):
    """Holds a player's current state, as one row of the table `players`."""

    session: str
    number: int
    kind: str
    agent: str | None
    language: str
    started: float
    version: str
    label: str | None
    params: dict[str, str]
    status: str
    position: Position
    visit: int
    """The event by which they arrived at their position. A page's form sends it back."""
    since: float
    back: int | None
    """The visit that Back leads to."""
    rewound: bool
    """Whether Back may have left values hidden."""
    timed_out: bool
    gone: bool
    parked: int | None
    """The event that parked them."""
    payoff: Decimal
    ended: float | None
    code: str | None
    group: int | None
    member: int | None
    role: str | None
    pool: str | None
    """The pool with which they wait or share a live page, if any."""
    seat: str | None
    held: bool
    """Whether they wait before the page that they are at, until the admin releases them."""
    hold: str | None
    """The page before which they alone will be held; "" for whichever comes next."""
    message: int | None
    """The event with the last message that they have not confirmed."""
    revision: int
    """The last event by which the admin may have changed their page."""
    adjustment: Decimal
    """Money that the admin has added to their payment."""
    corrected: str
    """The names of the variables that the admin has corrected, each followed by a space."""
    cell: int | None
    """In a simulation, the number of their combination of the design's factors."""
    simulated: bool
    """Whether this is an agent that goes through the whole study, as a person would."""
    model: str | None
    temperature: float | None
    erased: bool
    flags: str
    """The signals that they have raised, each followed by a space."""
    lost: str
    """The names of their variables and records that have been erased, with spaces between."""
    timed: bool
    """Whether they have ever had a deadline. Most never do, which saves a query."""

    @property
    def key(self) -> str:
        return player_key(self.number)

    @property
    def active(self) -> bool:
        return self.status == ACTIVE

    @property
    def left(self) -> bool:
        return self.status not in (ACTIVE, FINISHED)

    @property
    def human(self) -> bool:
        return self.kind == "human"

    @property
    def primary(self) -> bool:
        """Whether they are a person or a simulated participant, not an agent that fills a seat."""
        return self.human or bool(self.simulated)


@dataclass(frozen=True, slots=True)
class Deadline:
    """Says when a unit's time at a page, a waiting step or a block runs out."""

    session: str
    unit: str
    position: Position
    fixed: bool
    """Whether it is a time of day, which no outage moves."""
    due: float
    set_at: float


_SESSIONS = (
    "SELECT name, study, seed, settings, size, test, opened, closed, joined, versions, folder, "
    "people, groups, entry, paused, holds, endings, revision, runner, design, stand_ins, budget, "
    "tokens, cost, trouble, erasures, excludes, hide_outcomes, put_away FROM sessions"
)
PLAYERS = (
    "SELECT session, number, kind, agent, language, started, version, label, params, status, "
    "step, scope, visit, since, back, rewound, timed_out, gone, parked, payoff, ended, code, "
    "grp, member, role, pool, seat, held, hold, message, revision, adjustment, corrected, cell, "
    "simulated, model, temperature, erased, flags, lost, timed FROM players"
)
"""Selects the columns that `player_of` reads."""
_DEADLINES = "SELECT session, unit, step, scope, fixed, due, set_at FROM deadlines"


class State:
    """Reads sessions, players, assignments and deadlines from the derived tables."""

    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def session(self, name: str) -> SessionState | None:
        row = self._sql.one(f"{_SESSIONS} WHERE name = ?", name)
        return _session(row) if row else None

    def sessions(self) -> list[SessionState]:
        return [*map(_session, self._sql.all(f"{_SESSIONS} ORDER BY opened, name"))]

    def player(self, session: str, number: int) -> PlayerState:
        select = f"{PLAYERS} WHERE session = ? AND number = ?"
        return player_of(self._sql.one(select, session, number))

    def active(self, session: str) -> list[PlayerState]:
        select = f"{PLAYERS} WHERE session = ? AND status = 'active' ORDER BY number"
        return [*map(player_of, self._sql.all(select, session))]

    def players(self, session: str) -> Iterator[PlayerState]:
        select = f"{PLAYERS} WHERE session = ? ORDER BY number"
        return map(player_of, self._sql.stream(select, session))

    def link_parameters(self, session: str) -> Counter[str]:
        """Count how many players' links had each parameter, in the order of first appearance."""
        select = "SELECT params FROM players WHERE session = ? AND params != '{}' ORDER BY number"
        return Counter(
            name for (text,) in self._sql.stream(select, session) for name in loads(text)
        )

    def elsewhere(self, session: str, pool: str, at: Position, gone: bool) -> Iterator[PlayerState]:
        """Yield the active players who are not in this pool at this position, a few at a time."""
        select = (
            f"{PLAYERS} INDEXED BY players_elsewhere WHERE session = ? AND gone = ? "
            "AND status = 'active' AND number < ? "
            "AND (coalesce(pool, '') != ? OR step != ? OR scope != ?) ORDER BY number DESC LIMIT 8"
        )
        last, place = 2**62, (pool, at.step, scope_text(at.scope))
        while rows := self._sql.all(select, session, gone, last, *place):
            for player in map(player_of, rows):
                last = player.number
                yield player

    def count_active(self, session: str) -> int:
        select = "SELECT count(*) FROM players WHERE session = ? AND status = 'active'"
        return int(self._sql.one(select, session)[0])

    def numbers(self, session: str) -> list[int]:
        """Return the numbers of the players who are neither leavers nor erased."""
        select = (
            "SELECT number FROM players WHERE session = ? AND status IN (?, ?) AND erased = 0 "
            "ORDER BY number"
        )
        return [number for (number,) in self._sql.all(select, session, ACTIVE, FINISHED)]

    def labelled(self, session: str, label: str) -> int | None:
        """Return the number of the player who has this label, or None."""
        select = "SELECT number FROM players WHERE session = ? AND label = ?"
        row = self._sql.one(select, session, label)
        return row[0] if row else None

    def has_taken_part(self, session: SessionState, label: str) -> bool:
        """Return True if a session that this one excludes has a participant with this label.

        Of an excluded study, test sessions do not count. Nor does having been turned away.
        """
        names, studies = (session.excludes.get(part, []) for part in ("sessions", "studies"))
        select = (
            f"SELECT 1 FROM sessions WHERE name != ? AND (name IN ({_marks(names)}) "
            f"OR (test = 0 AND study IN ({_marks(studies)}))) AND EXISTS "
            "(SELECT 1 FROM players WHERE session = sessions.name AND label = ? AND status != ?)"
        )
        return self._sql.one(select, session.name, *names, *studies, label, TOOK_PART) is not None

    def parked(self, session: str) -> list[int]:
        select = "SELECT number FROM players WHERE session = ? AND parked IS NOT NULL"
        return sorted(number for (number,) in self._sql.all(select, session))

    def statuses(self, session: str) -> dict[str, int]:
        """Count the primary players by status."""
        select = (
            "SELECT status, count(*) FROM players "
            "WHERE session = ? AND (kind = 'human' OR simulated = 1) GROUP BY status"
        )
        return dict(self._sql.all(select, session))

    def occupied(self, session: str) -> set[str]:
        """Return the steps at which there is an active player who is not gone."""
        select = "SELECT DISTINCT step FROM players WHERE session = ? AND status = ? AND gone = 0"
        return {step for (step,) in self._sql.all(select, session, ACTIVE)}

    def arms(self, session: str, pool: str) -> dict[str, int]:
        """Return, for each arm, how many units count in this pool's balance."""
        select = "SELECT arm, held FROM arms WHERE session = ? AND pool = ?"
        return dict(self._sql.all(select, session, pool))

    def assignment(self, session: str, unit: str, at: Position) -> tuple[str, str] | None:
        """Return the pool and the arm that a unit was assigned at a position."""
        select = (
            "SELECT pool, arm FROM places WHERE session = ? AND unit = ? AND step = ? AND scope = ?"
        )
        row = self._sql.one(select, session, unit, at.step, scope_text(at.scope))
        return (row[0], row[1]) if row else None

    def arms_given(self, session: str, unit: str, step: str) -> list[tuple[Scope, str]]:
        """Return the arm that a step has given a unit in each pass of its loops."""
        select = "SELECT scope, arm FROM places WHERE session = ? AND unit = ? AND step = ?"
        rows = self._sql.all(select, session, unit, step)
        return [(parse_scope(scope), arm) for scope, arm in rows]

    def hidden_assignments(self, session: str, unit: str) -> list[Position]:
        """Return the positions of a player's assignments that Back has hidden."""
        select = (
            "SELECT step, scope FROM places WHERE session = ? AND unit = ? AND NOT EXISTS ("
            "SELECT 1 FROM facts WHERE (facts.session, facts.unit, facts.step, facts.scope) = "
            "(places.session, places.unit, places.step, places.scope) AND hidden = 0)"
        )
        rows = self._sql.all(select, session, unit)
        return [Position(step, parse_scope(scope)) for step, scope in rows]

    def deadlines(self, session: str, unit: str) -> list[Deadline]:
        """Return a unit's deadlines that are not stopped, the earliest first."""
        # Sorted here: with ORDER BY, SQLite would go through everyone's deadlines by the index.
        select = f"{_DEADLINES} WHERE session = ? AND unit = ? AND +stopped IS NULL"
        return sorted(map(_deadline, self._sql.all(select, session, unit)), key=lambda d: d.due)

    def next_deadlines(
        self, studies: Sequence[str], limit: int, until: float = float("inf")
    ) -> list[Deadline]:
        select = (
            f"{_DEADLINES} WHERE stopped IS NULL AND due <= ? AND {run_by(studies)} "
            "ORDER BY due LIMIT ?"
        )
        return [*map(_deadline, self._sql.all(select, until, *studies, limit))]

    def oldest_clock(self, session: str) -> float | None:
        """Return the earliest time at which a running deadline was set or last moved.

        Fixed deadlines do not count.
        """
        select = (
            "SELECT min(set_at) FROM deadlines WHERE session = ? AND stopped IS NULL AND fixed = 0"
        )
        oldest: float | None = self._sql.one(select, session)[0]
        return oldest


def simulation_runner(session: str) -> str:
    """Return the `runner` of a session that a simulation runs, so that no server runs it too."""
    return f"simulation {session}"


def run_by(studies: Sequence[str], or_paused: bool = False) -> str:
    """Return an SQL condition that a row's session has one of `studies` as its runner.

    Pass `studies` to the statement as parameters. A paused session matches only with `or_paused`.
    """
    running = "" if or_paused else " AND paused IS NULL"
    return f"(SELECT runner FROM sessions WHERE name = session{running}) IN ({_marks(studies)})"


def _marks(values: Sequence[str]) -> str:
    return ", ".join("?" * len(values)) or "NULL"


@lru_cache(maxsize=64)
def _session(row: Any) -> SessionState:
    (
        name, study, seed, settings, size, test, opened, closed, joined, versions, folder,
        people, groups, entry, paused, holds, endings, revision, runner, design, stand_ins, budget,
        tokens, cost, trouble, erasures, excludes, hide_outcomes, put_away,
    ) = row  # fmt: skip
    return SessionState(
        name, study, seed, settings, size, bool(test), opened, bool(closed), joined,
        tuple(versions.split()), folder, people, groups, entry, paused, tuple(loads(holds)),
        loads(endings), revision, runner, design, bool(stand_ins), budget, tokens, cost, trouble,
        erasures, loads(excludes), bool(hide_outcomes), bool(put_away),
    )  # fmt: skip


def player_of(row: Any) -> PlayerState:
    """Turn a row that `PLAYERS` selected into a PlayerState."""
    (
        session, number, kind, agent, language, started, version, label, params, status,
        step, scope, visit, since, back, rewound, timed_out, gone, parked, payoff, ended, code,
        group, member, role, pool, seat, held, hold, message, revision, adjustment, corrected, cell,
        simulated, model, temperature, erased, flags, lost, timed,
    ) = row  # fmt: skip
    return PlayerState(
        session, number, kind, agent, language, started, version, label,
        {} if params == "{}" else loads(params), status, Position(step, parse_scope(scope)), visit,
        since, back, bool(rewound), bool(timed_out), bool(gone), parked, Decimal(payoff), ended,
        code, group, member, role, pool, seat, bool(held), hold, message, revision,
        Decimal(adjustment), corrected, cell, simulated, model, temperature, erased, flags, lost,
        timed,
    )  # fmt: skip


def _deadline(row: Any) -> Deadline:
    session, unit, step, scope, fixed, due, set_at = row
    return Deadline(session, unit, Position(step, parse_scope(scope)), bool(fixed), due, set_at)
