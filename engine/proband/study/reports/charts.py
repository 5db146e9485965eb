"""Defines `Chart`, and works out the means and confidence intervals that it shows."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal

from proband.core.errors import did_you_mean
from proband.study.part import Part
from proband.study.reports.rows import Row, in_order, is_number, plain, unit_of

_MOST_SERIES = 12
_MOST_POINTS = 2_000
_Z = 1.959964
# Student's t at 97.5% for 1 to 4 degrees of freedom, where the series below is too coarse.
_T = (12.7062, 4.3027, 3.1824, 2.7764)


@dataclass(frozen=True)
class Point:
    """Holds one bar of a chart, or one point on a line."""

    x: Any
    series: Any
    """The value of the chart's `by` column, or None."""
    value: float
    n: int
    """The number of observations behind `value`."""
    low: float | None = None
    """With `high`, the 95% confidence interval. Both are None for a count or a single observation.
    """
    high: float | None = None


class Chart(Part):
    """Draws a bar or line chart in your study's report in the admin.

    It shows the mean of the column `y` for each value of the column `x`, with a 95% confidence
    interval. Without `y`, it counts rows. Give a function like this one as `Study(report=...)`:

        def report(session):
            return {"Offers": Chart(session.table("wide"), x="frame", y="offer")}

    `by` names a column whose values each get a colour. `unit` names the column that identifies an
    independent observation, such as "group": rows with the same value and session are averaged
    first, and count as one. A row is left out if it has no value in a column that you name. The
    numbers are in the chart's `points`.
    """

    def __init__(
        self,
        rows: Iterable[Mapping[str, Any]],
        *,
        x: str,
        y: str | None = None,
        by: str | None = None,
        unit: str | None = None,
        kind: Literal["bar", "line"] = "bar",
    ) -> None:
        if kind not in ("bar", "line"):
            raise self.error(f'There is no kind={kind!r} of Chart.\nUse "bar" or "line".')
        self.x, self.y, self.by, self.kind = x, y, by, kind
        listed = list(rows)
        if not all(isinstance(row, Mapping) for row in listed):
            raise self.error('Chart needs a list of dicts.\nTry session.table("long").')
        self._columns = {name for row in listed for name in row}
        self._is_pooled = len({plain(row.get("session", "")) for row in listed}) > 1
        cells = self._cells(listed, unit)
        self.xs = in_order(key[0] for key in cells)
        self.series = in_order(key[1] for key in cells)
        if len(self.series) > _MOST_SERIES or len(cells) > _MOST_POINTS:
            raise self.error(
                f"Chart has {len(self.series)} colours and {len(cells):,} points.\n"
                f"It can show at most {_MOST_SERIES} colours and {_MOST_POINTS:,} points. "
                "Choose columns with fewer values for by= or x=."
            )
        self.points = [
            self._point(x, series, [fmean(values) for values in cells[x, series].values()])
            for x in self.xs
            for series in self.series
            if (x, series) in cells
        ]

    def _cells(
        self, rows: Sequence[Mapping[str, Any]], unit: str | None
    ) -> dict[tuple[Any, Any], dict[Any, list[float]]]:
        """Group the values of `y` by (x, series), and within that by independent observation."""
        for name in (self.x, self.y, self.by, unit):
            # Early in a session, what code will set has no column yet. So only a near miss counts.
            if name and name not in self._columns and (hint := did_you_mean(name, self._columns)):
                raise self.error(f'The rows of this Chart have no column "{name}".{hint}')
        cells: dict[tuple[Any, Any], dict[Any, list[float]]] = defaultdict(dict)
        for place, row in enumerate(rows):
            if any(row.get(name) is None for name in (self.x, self.y, self.by, unit) if name):
                continue
            value = row[self.y] if self.y else 1
            if not is_number(value):
                raise self.error(f'"{self.y}" is {value!r:.40} in one row.\nChart needs numbers.')
            if math.isfinite(value):
                key = self._level(row, self.x), self._level(row, self.by) if self.by else None
                cells[key].setdefault(unit_of(row, unit) if unit else place, []).append(
                    float(value)
                )
        return cells

    def _level(self, row: Row, name: str) -> Any:
        """Return a row's value. With several sessions, the number of a group names its session."""
        if self._is_pooled and name in ("participant", "group"):
            return "{}-{}".format(*unit_of(row, name))
        return plain(row[name])

    def _point(self, x: Any, series: Any, values: list[float]) -> Point:
        return (
            mean_point(x, series, values) if self.y else Point(x, series, len(values), len(values))
        )


def mean_point(x: Any, series: Any, values: Sequence[float]) -> Point:
    """Return a point with the values' mean, and its 95% confidence interval by Student's t."""
    n, mean = len(values), fmean(values)
    if n < 2:
        return Point(x, series, mean, n)
    # `statistics.stdev` is exact, and takes twenty times as long.
    spread = math.dist(values, [mean] * n) / math.sqrt(n - 1)
    margin = t_quantile(n - 1) * spread / math.sqrt(n)
    return Point(x, series, mean, n, mean - margin, mean + margin)


def t_quantile(df: int) -> float:
    """Return the 97.5% quantile of Student's t with `df` degrees of freedom."""
    if df <= len(_T):
        return _T[df - 1]
    z = _Z  # The Cornish-Fisher expansion, which is right to three decimals from here on.
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return z + sum(term / df**power for power, term in enumerate(terms, 1))
