"""Works out how full each cell of a study's quotas is, for the monitor."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from proband.core.errors import ProbandError
from proband.core.ids import player_key
from proband.runtime.context import NOWHERE, SessionContext
from proband.runtime.flow.step_context import pool_name
from proband.runtime.variables.access import StudyData
from proband.store import codec
from proband.store.queries.roster import PlaceCounts
from proband.study.steps.quota import Limits, Quota, QuotaCell, cell_of
from proband.study.text.renderer import is_function

_MOST_CELLS = 200
"""Further cells are shown only if the study lists them with their limits."""
_NOBODY = PlaceCounts(0, 0, 0, 0, 0)

_Options = Mapping[str | None, str]
"""Maps the values of one variable, as they are in a `QuotaCell`, to their labels."""


@dataclass(frozen=True)
class CellState:
    """Says how full one cell of a quota is."""

    labels: Sequence[str]
    """A label for the value of each variable. It is empty if the values cannot be shown."""
    limit: int | None
    counts: PlaceCounts

    @property
    def excess(self) -> int:
        return 0 if self.limit is None else max(0, self.counts.held - self.limit)


@dataclass(frozen=True)
class QuotaState:
    """Holds what the monitor shows of one quota."""

    name: str
    by: Sequence[str]
    cells: Sequence[CellState]
    more: int
    """The number of cells that someone is in, but that are too many to be shown."""
    knows_limits: bool
    """False if the limits come from a function that needs a participant."""


def quota_states(ctx: SessionContext) -> Iterator[QuotaState]:
    """Yield the state of each of the study's quotas.

    A simulation yields none, because it fills a quota once for each cell of its design.
    """
    for node in ctx.plan.nodes.values():
        if isinstance(node.step, Quota) and ctx.session.design is None:
            yield _state(ctx, node.id, node.step)


def _state(ctx: SessionContext, step: str, quota: Quota) -> QuotaState:
    known_limits = _limits(ctx, quota)
    limits, options = known_limits or Limits({}), [_options(ctx, name) for name in quota.by]
    pools = ctx.tx.roster.place_counts(ctx.session.name, step)

    def state(cell: QuotaCell, counts: PlaceCounts) -> CellState:
        labels = [
            "(no answer)" if value is None else known.get(value) or value
            for value, known in zip(cell, options, strict=True)
        ]
        return CellState(labels, limits.of(cell), counts)

    # The log has only a hash of each cell, so cells are recognised by their hashes.
    cells = [state(cell, pools.pop(pool_name(step, cell), _NOBODY)) for cell in limits.listed]
    values = [[*known, None] for known in options]
    for cell in itertools.product(*values) if math.prod(map(len, values)) <= _MOST_CELLS else ():
        counts = pools.pop(pool_name(step, cell), None)
        if counts or (limits.others is not None and None not in cell):
            cells.append(state(cell, counts or _NOBODY))
    fullest = sorted(pools, key=lambda pool: (-pools[pool].held, pools[pool].first))
    for pool in fullest[:_MOST_CELLS]:
        counts = pools[pool]
        theirs = (_cell_of_player(ctx, quota, number) for number in (counts.first, counts.last))
        found = next((one for one in theirs if one and pool_name(step, one) == pool), None)
        cells.append(state(found, counts) if found else CellState((), limits.others, counts))
    more = len(fullest[_MOST_CELLS:])
    return QuotaState(quota.variable, quota.by, cells, more, known_limits is not None)


def _limits(ctx: SessionContext, quota: Quota) -> Limits | None:
    """Return the quota's limits, or None if they depend on more than the session's settings."""
    with suppress(ProbandError), quota.reporting_errors():
        given = quota.limits
        if is_function(given):
            given = ctx.plan.code_timer.call(given, _SettingsOnly(StudyData(ctx, 0, NOWHERE)))
        return quota.read_limits(given)
    return None


class _SettingsOnly:
    """Stands for a player of whom only the session is known. Any other use raises an error."""

    def __init__(self, data: StudyData) -> None:
        self.session = data.player.session


def _options(ctx: SessionContext, name: str) -> _Options:
    """Return the values that the codebook lists for a variable, if any."""
    namesakes = (variable for variable in ctx.plan.codebook.variables if variable.name == name)
    labels = {value: label for v in namesakes for value, label in (v.options or {}).items()}
    return dict(zip(cell_of(labels), labels.values(), strict=True))


def _cell_of_player(ctx: SessionContext, quota: Quota, number: int) -> QuotaCell | None:
    """Return the cell that a player's values give now, or None if one is personal or erased."""
    variables, unit = ctx.tx.variables, player_key(number)
    if not ctx.plan.personal.isdisjoint(quota.by):
        return None
    found = [next(variables.newest(ctx.session.name, unit, name), None) for name in quota.by]
    with suppress(ProbandError):  # The study's code may have stored something else there since.
        if all(found):
            return cell_of(codec.from_text(stored.text) for stored in found if stored)
    return None
