"""Works out the axes of a chart and the positions of its points.

The template charts.html draws them, as SVG that needs no script and no inline style.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from proband.study.reports.charts import Point

WIDTH, HEIGHT, LEFT, BOTTOM, MARGIN = 640, 240, 56, 28, 14
_MOST_LABELS = 10


@dataclass(frozen=True)
class Scale:
    """Maps values to positions on an axis from `low` to `high`, with a tick at every `step`."""

    low: float
    high: float
    step: float

    def share(self, value: float) -> float:
        """Return how far along the axis a value lies, from 0 to 1."""
        return min(1, max(0, (value - self.low) / (self.high - self.low)))

    def percent(self, value: float) -> str:
        return f"{100 * self.share(value):.2f}%"

    def span(self, value: float) -> str:
        """Return the length of a bar from zero to the value, as a percentage of the axis."""
        return f"{100 * abs(self.share(value) - self.share(0)):.2f}%"

    def y(self, value: float) -> float:
        return round(HEIGHT - BOTTOM - self.share(value) * (HEIGHT - BOTTOM - MARGIN), 1)

    @property
    def ticks(self) -> list[float]:
        steps = round((self.high - self.low) / self.step)
        return [self.low + self.step * n for n in range(steps + 1)]


def scale(points: Sequence[Point], whole: bool = False) -> Scale:
    """Return an axis that includes zero and ends at round numbers.

    Unless `whole` is True, a very wide confidence interval is cut off, so that the means stay
    legible.
    """
    values = [0, *(point.value for point in points)]
    headroom = (max(values) - min(values)) / 2
    ends = [end for point in points for end in (point.low, point.high) if end is not None]
    low = max(min(values + ends), min(values) - headroom) if min(values) < 0 else 0
    high = min(max(values + ends), max(values) + headroom)
    if whole:
        low, high = min(values + ends), max(values + ends)
    rough = (high - low or 1) / 4
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 2.5, 5, 10) if unit * factor >= rough)
    bottom = math.floor(low / step) * step
    return Scale(bottom, max(math.ceil(high / step) * step, bottom + step), step)


def positions(points: Sequence[Point]) -> dict[Any, float]:
    """Place each x of a line chart horizontally: numbers by their size, and texts evenly."""
    xs = list(dict.fromkeys(point.x for point in points))
    numeric = not any(isinstance(x, str) for x in xs)
    places = [float(x) if numeric else place for place, x in enumerate(xs)]
    low, span = min(places), max(places) - min(places) or 1
    left, width = LEFT + MARGIN, WIDTH - LEFT - 3 * MARGIN
    return {x: round(left + width * (p - low) / span, 1) for x, p in zip(xs, places, strict=True)}


def labelled(xs: Sequence[Any]) -> Sequence[Any]:
    """Return the x values that get a label on the axis, thinned out so that the labels fit."""
    return xs[:: math.ceil(len(xs) / _MOST_LABELS)]


def size(svg: str) -> tuple[float, float]:
    """Return the width and the height of a plot that a macro has drawn."""
    width, height = str(svg).partition('viewBox="0 0 ')[2].partition('"')[0].split()
    return float(width), float(height)
