"""Finds which of a variable's stored values applies at a player's position.

A variable that is set inside a loop has a value for each pass. Members of a group may also be in
different passes, and one who is behind must not see what another has set further on.
`VariableAccess` asks `Lookup` for each value that study code reads.

A stored value's `scope` is the pass in which it was set, and its `home` is the pass that it belongs
to. They differ for a variable that was first set before the loop.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from proband.core.errors import UsageError, did_you_mean
from proband.core.ids import SESSION, is_player, player_number
from proband.core.position import Position, Scope, encloses, is_later_pass, loops_of, scope_text
from proband.runtime.context import SessionContext
from proband.store import codec
from proband.store.queries.variables import StoredValue, values_by_pass
from proband.study.keys import key_text
from proband.study.loading.order import is_before


@lru_cache(maxsize=64)
def _scope_texts(loop: str, count: int) -> list[str]:
    return [scope_text(((loop, number),)) for number in range(1, count + 1)]


class Lookup:
    """Looks up any unit's variables as one player, the reader, sees them from one position."""

    def __init__(self, ctx: SessionContext, reader: str, at: Position) -> None:
        self._ctx = ctx
        self._reader = reader
        self._plan = ctx.plan_of(player_number(reader) or 0)
        self._at = at

    def find(self, unit: str, name: str) -> StoredValue | None:
        """Return the value that the reader sees now, or None if there is none."""
        # A session's variable is never hidden for being set further on. Otherwise two players who
        # add to a sum could overwrite each other.
        return self._find(unit, name, self._at.scope, None if unit == SESSION else self.is_future)

    def is_future(self, step: str, scope: Scope) -> bool:
        """Return True if a position lies ahead of the reader, so that its values are hidden.

        That is so in a later pass, or past the end of the reader's loop, but never within their own
        pass.
        """
        at, nodes = self._at, self._plan.nodes
        if scope == at.scope or step not in nodes or at.step not in nodes:
            return is_later_pass(scope, at.scope)
        return is_before(nodes[at.step], at.scope, nodes[step], scope)

    def is_overtaken(self, unit: str, name: str, stored: StoredValue) -> bool:
        """Return True if someone who is further on has changed this value since."""
        return next(self._newest(unit, name, stored.home)).seq != stored.seq

    def previous(self, unit: str, name: str) -> StoredValue | None:
        """Return the value from the previous pass of the innermost loop, or None."""
        scope = self._at.scope
        if not scope:
            raise UsageError(
                f'asks for previous("{name}") outside any loop.\n'
                f'After a loop, its last pass is simply ["{name}"].'
            )
        loop, number = scope[-1]
        last = (*scope[:-1], (loop, number - 1))
        if number == 1:
            return None
        return self._find(unit, name, last, lambda _, other: is_later_pass(other, last))

    def history(
        self, unit: str, name: str, counters: Mapping[str, Any]
    ) -> list[StoredValue | None]:
        """Return the variable's value in each pass so far, with None for a pass that has none.

        `counters` keeps only some passes, as in `{"game": 2}`. Without a loop, return just the
        newest value.
        """
        here = self._at.scope
        stored_values = [f for f in self._newest(unit, name) if not is_later_pass(f.scope, here)]
        loops = self._loops_of(name, stored_values)
        if not loops:
            return list(stored_values[:1])
        passes = self.passes(unit, loops, counters)
        values = values_by_pass(passes, stored_values[::-1])
        # Leave out the current pass if it has no value yet.
        pending = passes and values[-1] is None and encloses(max(passes), here)
        return values[:-1] if pending else values

    def plain_history(self, unit: str, name: str) -> list[str] | None:
        """Return the JSON texts of what `history` would give, if the case is the usual one.

        That is a variable which was set in each pass so far of the loop that the reader is in.
        This makes no object for each pass, so thousands of passes cost little more than a few.
        """
        if len(here := self._at.scope) != 1:
            return None
        counter = next(self._newest(self._counting_player(unit), here[0][0]), None)
        latest = next(self._newest(unit, name), None)
        if not (counter and latest and counter.scope == here):
            return None
        if not (series := self._ctx.tx.variables.series(self._ctx.session.name, unit, name)):
            return None
        (scopes, texts), (loop, number) = series, here[0]
        wanted = _scope_texts(loop, 1 << number.bit_length())
        if len(scopes) <= number and scopes == wanted[: len(scopes)]:
            # Nothing was set before the loop, so a pass has only its own value.
            return texts if len(scopes) >= number - 1 else None
        if latest.home or scopes[0] or latest.scope not in (here, ((loop, number - 1),)):
            return None
        # The variable was first set before the loop, and is carried from pass to pass.
        last = dict(zip(scopes, texts, strict=True))
        last.setdefault(wanted[number - 1], texts[-1])
        return [*last.values()][1:] if [*last][1:] == wanted[:number] else None

    def passes(
        self, unit: str, loops: tuple[str, ...], counters: Mapping[str, Any]
    ) -> dict[Scope, int]:
        """Return the passes so far of the last of `loops` that fit `counters`.

        Each scope maps to the sequence number of the event with which that pass began.
        """
        for loop in counters.keys() - set(loops):
            hint = did_you_mean(loop, loops, f"Its loops are: {', '.join(loops) or 'none'}.")
            raise UsageError(f'narrows to "{loop}", which is not a loop around those values.{hint}')
        began = {
            stored.scope: stored.seq
            for stored in self._newest(self._counting_player(unit), loops[-1])
        }
        return {
            scope: began[scope]
            for scope in sorted(began)
            if loops_of(scope) == loops and not is_later_pass(scope, self._at.scope)
            if self.matches(unit, scope, counters)
        }

    def matches(self, unit: str, scope: Scope, counters: Mapping[str, Any]) -> bool:
        """Return True if a pass has these counters. A `ForEach` goes by its item or its key."""
        if not counters.keys() <= set(loops_of(scope)):
            return False
        for depth, (loop, _) in enumerate(scope, 1):
            if loop in counters:
                item, key = (
                    next(self._newest(self._counting_player(unit), name, scope[:depth]), None)
                    for name in (loop, f"{loop}__key")
                )
                by_item = item and codec.from_text(item.text) == counters[loop]
                if not (by_item or (key and codec.from_text(key.text) == key_text(counters[loop]))):
                    return False
        return True

    def _find(
        self, unit: str, name: str, scope: Scope, ahead: Callable[[str, Scope], bool] | None
    ) -> StoredValue | None:
        """Return the value seen from `scope`, skipping those for which `ahead` is true."""

        def first(stored_values: Iterator[StoredValue]) -> StoredValue | None:
            return next((f for f in stored_values if not (ahead and ahead(f.step, f.scope))), None)

        if not is_player(unit) and name in self._plan.codebook.passes:
            unit = self._reader  # A group is in the pass that its members are in.

        latest = first(self._newest(unit, name))
        if latest is None or encloses(latest.home, scope):
            return latest
        home = self._own_pass(unit, latest.home, scope)
        return latest if home == latest.home else first(self._newest(unit, name, home))

    def _own_pass(self, unit: str, home: Scope, scope: Scope) -> Scope:
        """Return the scope in which to look for a value that belongs to the loops of `home`.

        For each of those loops, it has the reader's pass if they are inside the loop, and else the
        last pass.
        """
        shared = 0
        while shared < min(len(home), len(scope)) and home[shared][0] == scope[shared][0]:
            shared += 1
        wanted = scope[:shared]
        for loop, number in home[shared:]:
            counters = self._newest(self._counting_player(unit), loop)
            last = next((c.scope[-1][1] for c in counters if c.scope[:-1] == wanted), number)
            wanted = (*wanted, (loop, last))
        return wanted

    def _loops_of(self, name: str, stored_values: list[StoredValue]) -> tuple[str, ...]:
        """Return the loops that a variable belongs to.

        Go by its stored values, else by where the study declares it, else by where the reader is.
        """
        declared = self._plan.declared.get(name)
        found = next((loops_of(stored.scope) for stored in stored_values if stored.scope), None)
        return found or (tuple(declared.loops) if declared else ()) or loops_of(self._at.scope)

    def _counting_player(self, unit: str) -> str:
        """Return the player whose passes count for a unit. Only players go through loops."""
        return unit if is_player(unit) else self._reader

    def _newest(self, unit: str, name: str, home: Scope | None = None) -> Iterator[StoredValue]:
        return self._ctx.tx.variables.newest(self._ctx.session.name, unit, name, home)
