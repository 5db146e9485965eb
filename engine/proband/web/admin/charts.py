"""Where a chart's marks go. The templates draw them, as SVG that needs neither script nor style."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from proband.study.charts import Point

WIDTH, HEIGHT, LEFT, BOTTOM, MARGIN = 640, 240, 56, 28, 14
_MOST_LABELS = 10


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    step: float

    def share(self, value: float) -> float:
        return min(1, max(0, (value - self.low) / (self.high - self.low)))

    def percent(self, value: float) -> str:
        return f"{100 * self.share(value):.2f}%"

    def span(self, value: float) -> str:
        """The length of a bar from zero."""
        return f"{100 * abs(self.share(value) - self.share(0)):.2f}%"

    def y(self, value: float) -> float:
        return round(HEIGHT - BOTTOM - self.share(value) * (HEIGHT - BOTTOM - MARGIN), 1)

    @property
    def ticks(self) -> list[float]:
        steps = round((self.high - self.low) / self.step)
        return [self.low + self.step * n for n in range(steps + 1)]


def scale(points: Sequence[Point]) -> Scale:
    """From zero, to a round number. A wide interval is cut off, so that the means stay legible."""
    values = [0, *(point.value for point in points)]
    reach = (max(values) - min(values)) / 2
    ends = [end for point in points for end in (point.low, point.high) if end is not None]
    low = max(min(values + ends), min(values) - reach) if min(values) < 0 else 0
    high = min(max(values + ends), max(values) + reach)
    rough = (high - low or 1) / 4
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 2.5, 5, 10) if unit * factor >= rough)
    bottom = math.floor(low / step) * step
    return Scale(bottom, max(math.ceil(high / step) * step, bottom + step), step)


def positions(points: Sequence[Point]) -> dict[Any, float]:
    """Along the bottom of a line chart: numbers by their size, and anything else evenly."""
    xs = list(dict.fromkeys(point.x for point in points))
    numeric = not any(isinstance(x, str) for x in xs)
    places = [float(x) if numeric else place for place, x in enumerate(xs)]
    low, span = min(places), max(places) - min(places) or 1
    left, width = LEFT + MARGIN, WIDTH - LEFT - 3 * MARGIN
    return {x: round(left + width * (p - low) / span, 1) for x, p in zip(xs, places, strict=True)}


def labelled(xs: Sequence[Any]) -> Sequence[Any]:
    return xs[:: math.ceil(len(xs) / _MOST_LABELS)]
