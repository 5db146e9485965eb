"""Defines `Compare`, which estimates the differences between arms."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from proband.core.errors import did_you_mean, quoted
from proband.study.keys import key_text
from proband.study.part import Part
from proband.study.reports.linked import Linked, linked_to
from proband.study.reports.regression import NoEstimate, Regression
from proband.study.reports.rows import Row, in_order, is_number, plain, unit_of

_FEW_CLUSTERS = 30

Contrast = tuple[str, Any, Mapping[int, float]]
"""A column of `x`, one of its levels, and the weight of each coefficient in its estimate."""


@dataclass(frozen=True)
class Estimate:
    """Holds the difference between one level of the column `x` and that column's base."""

    x: str
    level: Any
    value: float
    se: float
    low: float
    """With `high`, the 95% confidence interval."""
    high: float
    p: float
    n: int
    """The number of rows in the regression."""


class Compare(Part):
    """Shows in your study's report how far each arm differs from a base arm, with 95% intervals.

        def report(session):
            return {"Offers": Compare(session.table("long"), x="frame", y="offer", unit="group")}

    `x` names the column with the arms, or several columns. `y` names the outcome. `unit` names the
    column that identifies an independent observation, by which the standard errors are clustered.
    `controls` lists columns to adjust for. `base` gives the level to compare with, as in
    `{"frame": "loss"}`; by default it is the first in sorted order.

    The numbers are in `estimates`. If the data allow none, that is empty, and `message` says why.
    `left_out` counts the rows that have no value in a column that you name.
    """

    def __init__(
        self,
        rows: Iterable[Mapping[str, Any]],
        x: str | Sequence[str],
        y: str,
        unit: str | None = None,
        controls: str | Sequence[str] = (),
        base: Mapping[str, Any] | None = None,
    ) -> None:
        listed = list(rows)
        if not all(isinstance(row, Mapping) for row in listed):
            raise self.error('Compare needs a list of dicts.\nTry session.table("long").')
        self.x, self.controls = self._names(x, "x="), self._names(controls, "controls=")
        if not (self.x and isinstance(y, str) and isinstance(unit, str | None)):
            raise self.error("Compare needs the names of columns for x=, y= and unit=.")
        if not isinstance(base, Mapping | None):
            raise self.error(f'Compare needs a dict for base=.\nWrite {{"{self.x[0]}": {base!r}}}.')
        self.y, self.unit = y, unit
        self.base = {name: plain(level) for name, level in (base or {}).items()}
        self.estimates: list[Estimate] = []
        self.message = ""
        self.warnings: list[str] = []
        self.left_out = self.clusters = 0
        self._linked: dict[str, Linked] = {}
        try:
            self.estimates = self._estimate(self._complete(listed))
        except NoEstimate as problem:
            self.message, self.warnings = str(problem), []

    @property
    def method(self) -> str:
        """One sentence on how the estimates were made."""
        adjusted = f", adjusted for {', '.join(self.controls)}" if self.controls else ""
        linked = ", over the combinations that both levels occur in" if self._linked else ""
        errors = "robust standard errors (HC2)"
        if self.unit:
            errors = f"standard errors clustered by {self.unit}"
            errors += f" ({self.clusters:,} clusters)" if self.clusters else ""
        return (
            f"Differences in the mean of {self.y} by least squares{adjusted}{linked}, "
            f"with {errors}, 95% intervals and two-sided tests."
        )

    def _names(self, given: Any, argument: str) -> list[str]:
        names = list(given) if isinstance(given, list | tuple) else [given]
        if not all(isinstance(name, str) for name in names):
            raise self.error(f"Compare needs a column's name for {argument}, or a list of names.")
        return list(dict.fromkeys(names))

    def _complete(self, rows: Sequence[Row]) -> list[Row]:
        """Return the rows that have a value in each column that is needed."""
        if not rows:
            raise NoEstimate("There are no data yet.")
        columns = set[str]().union(*rows)
        self._linked = {name: one for name in self.x if (one := linked_to(name, columns))}
        named = [*self.x, self.y, *self.controls, *filter(None, [self.unit])]
        named += [name for linked in self._linked.values() for name in linked]
        for name in (name for name in named if name not in columns):
            hint = "Check its spelling. What your code sets has a column once someone has a value."
            raise NoEstimate(f'There is no column "{name}".{did_you_mean(name, columns, hint)}')
        for name in self.base.keys() - {*self.x}:
            raise NoEstimate(f'base= names "{name}", which is not in x=.\nUse {quoted(self.x)}.')
        complete = [row for row in rows if not any(_is_missing(row.get(name)) for name in named)]
        self.left_out = len(rows) - len(complete)
        if not complete:
            empty = [name for name in named if all(_is_missing(row.get(name)) for row in rows)]
            raise NoEstimate(f"No row has a value for {quoted(empty or named)} yet.")
        for value in (row[self.y] for row in complete if not is_number(row[self.y])):
            raise NoEstimate(
                f'The outcome "{self.y}" is not a number: one row has {value!r:.40}.\n'
                "Compare a number, or a column that is True or False."
            )
        return complete

    def _estimate(self, rows: Sequence[Row]) -> list[Estimate]:
        numbered: dict[Any, int] = {}
        units = (unit_of(row, self.unit) if self.unit else n for n, row in enumerate(rows))
        clusters = [numbered.setdefault(unit, len(numbered)) for unit in units]
        self.clusters = len(numbered) if self.unit else 0
        values = {name: [plain(row[name]) for row in rows] for name in self.x}
        for name in self.x:
            self._check_levels(name, values[name], clusters)
        model = Regression([float(row[self.y]) for row in rows], clusters if self.unit else None)
        contrasts = list(self._contrasts(model, rows, values))
        for name in self.controls:
            given = [row[name] for row in rows]
            if all(map(is_number, given)):
                model.add_numbers(name, [*map(float, given)])
            else:
                model.add_dummies(name, [*map(plain, given)], plain(given[0]))
        if not contrasts:
            raise NoEstimate("No two levels have occurred in the same combination yet.")
        if 0 < self.clusters < _FEW_CLUSTERS:
            self.warnings.append(
                f"There are only {self.clusters} clusters. With fewer than {_FEW_CLUSTERS}, the "
                "intervals tend to be too narrow, and the p-values too small."
            )
        tests = model.test([weights for _, _, weights in contrasts])
        return [
            Estimate(name, level, *tested, n=len(rows))
            for (name, level, _), tested in zip(contrasts, tests, strict=True)
        ]

    def _check_levels(self, name: str, values: Sequence[Any], clusters: Sequence[int]) -> None:
        """Choose a column's base, and raise `NoEstimate` unless its levels can be compared."""
        levels = in_order(values)
        if len(levels) == 1:
            raise NoEstimate(
                f'"{name}" has only one arm so far: {key_text(levels[0]):.60}.\n'
                "A comparison needs two."
            )
        if self.clusters == 1:
            raise NoEstimate(
                f"All rows have the same {self.unit}, so there is a single cluster.\n"
                "A standard error needs at least two independent ones in each arm."
            )
        if self.base.setdefault(name, levels[0]) not in levels:
            known = f"It has {quoted([*map(key_text, levels[:8])])}."
            raise NoEstimate(f'"{name}" has no rows with the base {self.base[name]!r}.\n{known}')
        counts = Counter(level for level, _ in set(zip(values, clusters, strict=True)))
        for level in (level for level in levels if counts[level] < 2):
            what = f"a single cluster (one {self.unit})" if self.unit else "only one row"
            raise NoEstimate(
                f'The arm {key_text(level):.60} of "{name}" has {what}.\n'
                "A standard error needs at least two in each arm."
            )

    def _contrasts(
        self, model: Regression, rows: Sequence[Row], values: Mapping[str, Sequence[Any]]
    ) -> Iterator[Contrast]:
        """Add the dummies of `x` to the model, and yield the contrast for each level."""
        added: dict[tuple[str, ...], tuple[dict[Any, int], Counter[Any]]] = {}
        for name in self.x:
            # Linked attributes share one dummy for each of their combinations.
            linked = self._linked.get(name) or {name: {}}
            if (names := tuple(linked)) not in added:
                cells = [tuple(plain(row[one]) for one in names) for row in rows]
                added[names] = model.add_dummies(name, cells, cells[0]), Counter(cells)
            (columns, counts), place = added[names], names.index(name)
            by_level = defaultdict[Any, dict[tuple[Any, ...], int]](dict)
            for cell in (cell for cell in columns if counts[cell] > 1):
                by_level[cell[place]][cell[:place] + cell[place + 1 :]] = columns[cell]
            others, base = [linked[one] for one in names if one != name], self.base[name]
            for level in (level for level in in_order(values[name]) if level != base):
                if weights := _difference(by_level[level], by_level[base], others):
                    yield name, level, weights
                else:
                    self.warnings.append(
                        f'{key_text(level)} of "{name}" has no estimate, because it shares no '
                        f"combination with {key_text(base)}."
                    )


def _difference(
    level: Mapping[tuple[Any, ...], int],
    base: Mapping[tuple[Any, ...], int],
    chances: Sequence[Mapping[str, float]],
) -> dict[int, float]:
    """Weigh the coefficients of two levels over the combinations that both occur in."""
    shared = {
        rest: math.prod(one.get(key_text(v), 1) for one, v in zip(chances, rest, strict=True))
        for rest in level
        if rest in base
    }
    total = sum(shared.values())
    return {
        columns[rest]: sign * chance / total
        for rest, chance in shared.items()
        for columns, sign in ((level, 1), (base, -1))
    }


def _is_missing(value: Any) -> bool:
    if isinstance(value, str | None):
        return not value
    return is_number(value) and not math.isfinite(value)
