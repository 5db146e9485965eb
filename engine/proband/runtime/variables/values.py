"""Reads and writes the variables and records of players, groups and the session.

This is `StudyData.variables`, where `player["x"]` ends up. A read goes on to `lookup.Lookup`, and a
write is logged through `SessionContext.set` once the author's function has returned.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from markupsafe import Markup

from proband.core import limits
from proband.core.errors import MissingValue, Unanswered, UsageError, did_you_mean
from proband.core.ids import (
    SESSION,
    field_of,
    is_group,
    is_part,
    is_player,
    kind_of,
    number_of,
    player_key,
    player_number,
)
from proband.core.names import variable_problem
from proband.core.position import Position, encloses, is_later_pass
from proband.runtime.claims.places import Authorship, may_affect_author
from proband.runtime.context import SessionContext
from proband.runtime.variables.base import DataAccess
from proband.runtime.variables.lookup import Lookup
from proband.store import codec, payloads
from proband.store.events import EventKind, ValueSource
from proband.store.queries.variables import StoredValue
from proband.study.text.renderer import UNSET

_MISSING = object()
_IMMUTABLE = (str, int, float, bool, Decimal, type(None))


@dataclass
class _CachedValue:
    """Holds a variable that the running function has read or assigned."""

    value: Any
    stored: StoredValue | None
    assigned: bool = False
    read: bool = True
    loaded: str | None = None
    """For a value that can change in place, its stored form when it was read."""


class VariableAccess(DataAccess):
    """Serves `player["x"]`, `history`, `previous` and records to one run of an author's function.

    Values are cached while the function runs, so that a list can be changed in place. `finish`
    then logs whatever has changed.
    """

    def __init__(self, ctx: SessionContext, number: int, at: Position, writable: bool) -> None:
        super().__init__(ctx, number, at, writable)
        self.unsent: Mapping[str, Callable[[], Any]] = {}
        """The current page's own answers. They hide stored variables of the same names."""
        self._own = player_key(number)
        self._lookup = Lookup(ctx, self._own, at)
        self._cache: dict[tuple[str, str], _CachedValue] = {}
        self._authors: dict[str, Authorship] = {}

    def see_as_author(self, link: Authorship) -> None:
        """Read and set an author's variables at the position at which they added their item."""
        unit = player_key(link.author)
        if unit != self._own and self._authors.get(unit) != link:
            self._flush({key: self._cache.pop(key) for key in [*self._cache] if key[0] == unit})
            self._authors[unit] = link

    def _lookup_for(self, unit: str) -> Lookup:
        link = self._authors.get(unit)
        return Lookup(self._ctx, unit, link.at) if link else self._lookup

    def stored(self, unit: str, name: str) -> StoredValue:
        """Return a variable's stored value, with the place where it was set. It must have one."""
        found = self._lookup_for(unit).find(unit, name)
        if found is None:
            raise self._missing(unit, field_of(name))
        return found

    def read(self, unit: str, name: str) -> Any:
        value = self._value(unit, name)
        if isinstance(value, Unanswered):
            raise value
        if value is _MISSING:
            raise self._missing(unit, name)
        return value

    def get(self, unit: str, name: str, default: Any) -> Any:
        value = self._value(unit, name)
        return default if value is _MISSING or isinstance(value, Unanswered) else value

    def write(self, unit: str, name: str, value: Any) -> None:
        self._require_writable(f'sets "{name}"')
        if problem := variable_problem(name):
            raise UsageError(f"sets a variable, but {problem}")
        if name in self._plan.codebook.passes:
            raise UsageError(f'sets "{name}", which belongs to a loop.\nChoose another name.')
        codec.encode(value)  # Fail at the author's line, not when the function has returned.
        cached = self._cache.get((unit, name))
        stored = cached.stored if cached else self._lookup_for(unit).find(unit, name)
        self._cache[unit, name] = _CachedValue(
            value, stored, assigned=True, read=bool(cached and cached.read)
        )

    def previous(self, unit: str, name: str, default: Any) -> Any:
        stored = self._lookup_for(unit).previous(unit, name)
        if stored is None:
            self._require_kept(unit, name)
        return codec.from_text(stored.text) if stored else default

    def history(self, unit: str, name: str, counters: Mapping[str, Any]) -> list[Any]:
        cached = self._cache.get((unit, name))
        # Log a change first, so that the history has this pass's value.
        if cached and self._has_changed(unit, name, cached):
            self._save(unit, {name: cached})
            cached.assigned, cached.loaded = False, codec.to_text(cached.value)
            cached.stored = self._lookup_for(unit).find(unit, name)
        if not counters and (texts := self._lookup_for(unit).plain_history(unit, name)):
            return codec.from_texts(texts, plain=False)
        found = self._lookup_for(unit).history(unit, name, counters)
        if not (found and all(found)):
            self._require_kept(unit, name)
        return [codec.from_text(stored.text) if stored else None for stored in found]

    def record(self, unit: str, name: str, row: Mapping[str, Any]) -> None:
        self._require_writable(f'records "{name}"')
        if problem := variable_problem(name):
            raise UsageError(f"makes a record, but {problem}")
        payload = payloads.Recorded(name=name, row=codec.encode(dict(row)))
        node = self._plan.nodes.get(self._at.step)
        if not is_player(unit) and node and node.step.per != "player" and node.step.kind != "page":
            payload["shared"] = True  # The event's owner only happened to arrive first.
        owner = player_number(unit) or self._number or None
        self._ctx.emit(EventKind.RECORDED, unit, self._at, payload, owner)

    def records(self, unit: str, name: str, counters: Mapping[str, Any]) -> list[Any]:
        self._require_kept(unit, name)
        loops = self._plan.codebook.passes
        for loop in counters.keys() - loops.keys():
            hint = did_you_mean(loop, loops, "To narrow by a column, use a list comprehension.")
            raise UsageError(f'narrows records to "{loop}", which is not a loop.{hint}')
        return [
            codec.from_text(record.text)
            for record in self._ctx.tx.variables.records(self._ctx.session.name, unit, name)
            if unit == SESSION or not is_later_pass(record.scope, self._at.scope)
            if self._lookup.matches(unit, record.scope, counters)
        ]

    def render_text(self, write: Callable[[], Markup]) -> Markup:
        """Call a function that makes a text. A subclass masks personal answers meanwhile."""
        return write()

    def finish(self) -> None:
        """Log what the function assigned or changed in place."""
        self._flush(self._cache)
        self._cache.clear()

    def _flush(self, values: Mapping[tuple[str, str], _CachedValue]) -> None:
        changed: dict[str, dict[str, _CachedValue]] = {}
        for (unit, name), cached in values.items():
            if self._has_changed(unit, name, cached):
                changed.setdefault(unit, {})[name] = cached
        for unit, changes in changed.items():
            self._save(unit, changes)

    def _has_changed(self, unit: str, name: str, cached: _CachedValue) -> bool:
        """Return True if a value must be logged. Raise `UsageError` if that is not allowed."""
        if not cached.assigned and cached.loaded is None:
            return False
        text = codec.to_text(cached.value)
        if len(text) > limits.VALUE_BYTES:
            limit = limits.VALUE_BYTES // limits.MB
            raise UsageError(f'stores more than {limit} MB in "{name}".\nStore less.')
        if not cached.assigned and text == cached.loaded:
            return False
        self._require_writable(f'changes "{name}"')
        self._require_current(unit, name, cached)
        return True

    def _save(self, unit: str, changes: Mapping[str, _CachedValue]) -> None:
        values = {name: cached.value for name, cached in changes.items()}
        link = self._authors.get(unit)
        if link and not may_affect_author(self._ctx, link):
            return
        at = link.at if link else self._at
        depths = carried_depths({name: cached.stored for name, cached in changes.items()}, at)
        self._ctx.set(unit, at, values, ValueSource.CODE, depths)

    def _value(self, unit: str, name: str) -> Any:
        """Return the value. Without one, return `_MISSING` or the `Unanswered` that says why."""
        absent: object = _MISSING
        if not isinstance(name, str):
            raise UsageError(f"reads the variable {name!r}.\nA variable's name is text in quotes.")
        if unit == self._own and name in self.unsent:
            try:
                if (value := self.unsent[name]()) is not UNSET:
                    return value
            except Unanswered as unanswered:
                absent = unanswered
        if (unit, name) not in self._cache:
            stored = self._lookup_for(unit).find(unit, name)
            if stored is None:
                self._require_kept(unit, name)
                return absent
            value = codec.from_text(stored.text)
            loaded = None if isinstance(value, _IMMUTABLE) else codec.to_text(value)
            self._cache[unit, name] = _CachedValue(value, stored, loaded=loaded)
        return self._cache[unit, name].value

    def _missing(self, unit: str, name: str) -> MissingValue:
        """Return the error for reading a variable that has no value, with a hint."""
        ctx, scope = self._ctx, self._at.scope
        owner = kind_of(unit)
        known = {*ctx.tx.variables.names(ctx.session.name, unit)}
        known |= {touched for whose, touched in self._cache if whose == unit}
        known |= self._plan.declared.keys() if owner == "player" else set()
        when = f"in {scope[-1][0]} {scope[-1][1]}" if scope else "here"
        if name in known:
            hint = f'\nIf it may be missing, use {owner}.get("{name}")'
            hint += f'; for the last pass, {owner}.previous("{name}").' if scope else "."
        else:
            hint = did_you_mean(name, (n for n in known if not is_part(n)), "Set it earlier.")
        whose = (
            f" of participant {number_of(unit)}" if owner == "player" and unit != self._own else ""
        )
        if whose and name in known:
            hint = "\nPut a Wait before this step, so that they have got that far." + hint
        return MissingValue(f'reads {owner}["{name}"]{whose}, which has no value {when}.{hint}')

    def _require_kept(self, unit: str, name: str) -> None:
        """Raise `ErasedValue` if the value is missing because it has been erased.

        The experimenter's read-only code, such as a report, is exempt: there it is simply missing.
        """
        if self._number or self._writable:
            self._ctx.require_kept(unit, name)

    def _require_current(self, unit: str, name: str, cached: _CachedValue) -> None:
        """Refuse a change to a group's variable that starts from an outdated value.

        A sum that starts from an earlier pass would undo what other members have added since.
        """
        if (
            cached.read
            and cached.stored
            and is_group(unit)
            and self._lookup.is_overtaken(unit, name, cached.stored)
        ):
            raise UsageError(
                f'changes group["{name}"], which a member in a later pass has changed already.\n'
                "Put a Wait at the end of the loop, so that they stay in step."
            )


def carried_depths(earlier: Mapping[str, StoredValue | None], at: Position) -> dict[str, int]:
    """Find the variables that were first set outside the loop that `at` is in.

    Those keep their value from pass to pass. The result says how many loops deep each belongs.
    """
    return {
        name: len(stored.home)
        for name, stored in earlier.items()
        if stored and stored.home != at.scope and encloses(stored.home, at.scope)
    }
