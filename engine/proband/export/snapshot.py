"""Reads one session's data in a single transaction, for the shapes and the summaries.

`Snapshot` holds what concerns the whole session, and `Person` the data of one player. A shape turns
them into a `Sheet`, which a format writes to a file.
"""

import datetime as dt
from bisect import bisect
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any

from proband.core import limits
from proband.core.codebook import Codebook, Variable
from proband.core.ids import SESSION, field_of, group_key, is_player, number_of
from proband.core.numbers import plain
from proband.core.position import Scope, encloses, is_later_pass, parse_scope
from proband.core.signals import DEVICE
from proband.export.codings import LabelColumns, all_codings, codes_of
from proband.export.shapes.columns import Column
from proband.export.throttle import Throttle
from proband.runtime.sessions.lifecycle import codebook_of, require_session
from proband.store import codec
from proband.store.events import ValueSource
from proband.store.queries.groups import Member
from proband.store.queries.state import PlayerState
from proband.store.queries.variables import Points, StoredValue
from proband.store.transaction import Transaction

_AFTER_ALL = 2**61
"""The sequence number of a value that is in no event."""


@dataclass(frozen=True)
class ColumnLabel:
    """Describes what one column holds, for codebooks and statistics programs."""

    label: str = ""
    options: Mapping[str, str] | None = None
    """The label of each possible value, keyed by the value as text."""
    variable: Variable | None = None
    column: Column | None = None
    """Which row, option and pass of its variable the column holds."""


@dataclass(frozen=True)
class Sheet:
    """Holds one table that is ready to be written in any format.

    `rows` is usually a generator, so it can be read only once.
    """

    columns: list[str]
    rows: Iterable[list[Any]]
    column_labels: Mapping[str, ColumnLabel] = field(default_factory=dict)
    headless: bool = False
    """If True, a CSV file has no header row."""
    warnings: Sequence[str] = ()
    """What the researcher must know before using the table. They are not written to the file."""
    currency: str | None = None
    """The study's currency, which decides how many decimals SPSS shows for money."""


def moment(time: float | None) -> dt.datetime | None:
    """Convert a Unix time to a UTC datetime, rounded to milliseconds. None stays None."""
    return None if time is None else dt.datetime.fromtimestamp(round(time, 3), dt.UTC)


def value_of(stored: StoredValue) -> Any:
    """Decode a stored value as plain data, which needs none of the study's own classes."""
    return codec.from_text(stored.text, plain=True)


def tidy(points: Decimal) -> Decimal:
    """Return the points without trailing zeros, so that 2.50 is exported as 2.5."""
    return Decimal(plain(points))


def unique(names: Iterable[str]) -> list[str]:
    """Return the column names with repeats numbered: `a, a` becomes `a, a_2`."""
    wanted = list(names)
    taken, given = set(wanted), dict[str, None]()
    for name in wanted:
        free, number = name, 1
        while free in given or (number > 1 and free in taken):
            number += 1
            free = f"{name}_{number}"
        given[free] = None
    return list(given)


class Snapshot:
    """Gives access to one session's players, values and codebook within a transaction.

    The codebook covers every version of the study that the session has run. Unless `personal` is
    True, the personal variables are listed in `withheld` and their values are left out.
    """

    def __init__(self, tx: Transaction, session: str, personal: bool) -> None:
        self.tx = tx
        self.throttle = Throttle()
        self.session = require_session(tx, session)
        self.codebook = codebook_of(tx, self.session)
        self.codings = all_codings(tx, session)
        self._labels = LabelColumns(self.codebook, self.codings) if self.codings else None
        if self._labels:
            self.codebook = self._labels.codebook
        self.personal = personal
        variables = self.codebook.variables
        self.withheld = {v.name for v in variables if v.personal and not personal}
        self._has_signals = self.codebook.has_signals
        self.loops = list(self.codebook.passes)
        self.matches = {step.id for step in self.codebook.steps if step.kind == "match"}
        self.order = {v.name: place for place, v in reversed(list(enumerate(variables)))}
        # An agent inherits values from its source player. Those that say where the agent was placed
        # (arm, group, pass, item) are exported with it. The rest are that player's data.
        self._kept_if_inherited = {
            v.name for v in variables if v.kind in ("assigned", "group", "counter", "item")
        }
        self._adoptions = tx.log.adoptions(session)
        self._declared = {
            version: _by_name(tx.versions.codebook(version)) for _, version in self._adoptions
        }
        self.group_values = lru_cache(maxsize=256)(
            lambda group: self.stored_values(group_key(group))
        )

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The session's settings, as plain data."""
        return dict(codec.from_text(self.session.settings, plain=True))

    def is_plain(self, name: str) -> bool:
        """Return True if the variable has a single column in every version of the study."""
        return name not in self._multi_column_names

    @cached_property
    def _multi_column_names(self) -> set[str]:
        variables = (v for declared in self._declared.values() for v in declared.values())
        return {v.name for v in variables if v.repeated or v.spread or v.kind == "item"}

    def variable(self, stored: StoredValue) -> Variable | None:
        """Return the variable as the study declared it when the value was set, if it did."""
        if self._labels and stored.name in self._labels.variables:
            return self._labels.variables[stored.name]
        place = bisect(self._adoptions, (stored.seq, "")) if len(self._adoptions) > 1 else 1
        declared = self._declared[self._adoptions[place - 1][1]]
        return declared.get((stored.name, stored.step)) or declared.get((stored.name, ""))

    def people(self) -> Iterator["Person"]:
        """Yield a `Person` for each player of the session, agents included."""
        players = self.tx.state.players(self.session.name)
        return (Person(self, player) for player in self.throttle.through(players))

    def stored_values(self, unit: str, names: Collection[str] | None = None) -> list[StoredValue]:
        """Return a unit's exportable values, oldest first, or only those of the given `names`.

        This leaves out decisions of the flow, withheld variables, and most of what an agent has
        inherited.
        """
        withheld, kept = self.withheld, self._kept_if_inherited
        decision, inherited = str(ValueSource.DECISION), str(ValueSource.INHERITED)
        values = [
            stored
            for stored in self.tx.variables.of(self.session.name, unit, names)
            if stored.source != decision and stored.name not in withheld
            if stored.source != inherited or stored.name.removesuffix("__key") in kept
        ]
        if self.codebook.waves and is_player(unit) and names is None:
            values += self._wave_links(number_of(unit))
        if self._labels and is_player(unit) and names is None:
            given = codes_of(self.tx, self.session.name, unit, self.codings)
            values += list(self._labels.values(values, given))
        if self._has_signals:
            # The last kind of device sums up the others, and belongs on each of a person's rows.
            for earlier in [stored for stored in values if stored.name == DEVICE][:-1]:
                values.remove(earlier)
        return values

    def _wave_links(self, number: int) -> Iterator[StoredValue]:
        """Yield the link parameters of each wave, as values such as `second__params__STUDY_ID`."""
        player = self.tx.state.player(self.session.name, number)
        for place, wave in enumerate(self.tx.waves.of(self.session.name, number)):
            params = wave.params or (player.params if place == 0 and wave.began else {})
            for key in sorted(params.keys() & self._wave_params):
                if (name := self.codebook.waves.get(wave.at.step)) and params[key] != player.label:
                    where = _AFTER_ALL, wave.at.step, wave.at.scope, wave.at.scope
                    text = codec.to_text(params[key])
                    yield StoredValue(f"{name}__params__{key}", *where, ValueSource.FLOW, text)

    @cached_property
    def _wave_params(self) -> set[str]:
        """Return the parameters that get a column for each wave. Anyone can invent further ones."""
        counts = self.tx.state.link_parameters(self.session.name)
        return {*dict(counts.most_common(limits.URL_PARAMS)), "STUDY_ID", "SESSION_ID"}

    @cached_property
    def session_values(self) -> list[StoredValue]:
        """Return the exportable values of the session's own variables."""
        return self.stored_values(SESSION)


def _by_name(codebook: Codebook) -> dict[tuple[str, str], Variable]:
    """Index a codebook's variables by (name, step), with (name, "") for the first of each name.

    The step matters because branches that exclude each other may use one name for different kinds
    of field.
    """
    return {(v.name, step): v for v in reversed(codebook.variables) for step in (v.step, "")}


class Person:
    """Holds one player's values, points and group seats. The player may be an agent.

    For an agent, it keeps only the values of the passes in which the agent itself played.
    """

    def __init__(
        self, snapshot: Snapshot, player: PlayerState, names: Collection[str] | None = None
    ) -> None:
        """Load the player's data. With `names`, load only those variables."""
        tx = snapshot.tx
        self.snapshot, self.player = snapshot, player
        self.stored_values = (
            snapshot.stored_values(player.key, names) if names or names is None else []
        )
        self.seats = tx.groups.seats(player.session, player.number) if player.group else []
        self._keys = {
            v.scope: v for v in self.stored_values if v.scope and v.name.endswith("__key")
        }
        if not player.human:
            not_counters = (v for v in self.stored_values if field_of(v.name) not in snapshot.loops)
            own = [v.scope for v in not_counters if v.source != ValueSource.INHERITED]
            own += [paid.scope for paid in self.points]
            played = {scope[:depth] for scope in own for depth in range(len(scope) + 1)} | {()}
            self.stored_values = [stored for stored in self.stored_values if stored.scope in played]
        # Someone who is in a lobby, or ended in one, has no group in that pass.
        self._lobby: Scope | None = None
        if self.seats:
            origin = tx.log.event(player.visit).payload.get("from") if player.ended else None
            step, scope = (origin[0], parse_scope(origin[1])) if origin else player.position
            self._lobby = scope if step in snapshot.matches else None

    @cached_property
    def points(self) -> list[Points]:
        return self.snapshot.tx.variables.points(self.player.session, self.player.key)

    def fixed(self) -> list[Any]:
        """Return the values of FIXED_COLUMNS, with which `wide` and `long` start."""
        p = self.player
        who = p.session, p.number, p.label, p.kind, p.agent
        return [*who, p.status, p.group, p.role, tidy(p.payoff)]

    def keys(self, scope: Scope) -> tuple[int | str, ...]:
        """Return the key of each pass in the scope: a ForEach's key, or else the pass's number."""
        return tuple(
            value_of(stored) if (stored := self._keys.get(scope[:depth])) else number
            for depth, (_, number) in enumerate(scope, 1)
        )

    def counters(self, scope: Scope) -> dict[str, int | str]:
        """Return the key of each pass in the scope by its loop's name, such as {"round": 2}."""
        return {loop: key for (loop, _), key in zip(scope, self.keys(scope), strict=True)}

    def passes(self) -> dict[Scope, int]:
        """Map each of the player's passes to the number of the event that began it, in order."""
        return {v.scope: v.seq for v in self.stored_values if v.scope and v.name == v.scope[-1][0]}

    def seat_in(self, scope: Scope, began: int) -> Member | None:
        """Return the player's seat in the last group formed in or before a pass, or None.

        `began` is the number of the event at which the pass began.
        """

        if scope and scope == self._lobby:
            return None

        def is_formed_by_then(seat: Member) -> bool:
            formed = seat.matched.scope
            if is_later_pass(formed, scope):
                return False
            return encloses(scope, formed) or is_later_pass(scope, formed) or seat.seq < began

        return next(filter(is_formed_by_then, reversed(self.seats)), None)
