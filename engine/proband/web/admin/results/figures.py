"""Turns each result into a `Figure`: a table to download as CSV, and a plot to download as SVG."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import Any

from proband.export.formats.text import figure as as_label
from proband.export.results.arms import ArmsCompared
from proband.export.results.conjoints import ConjointSummary
from proband.export.results.report import ReportBlock
from proband.export.results.scores import ScoreSummary
from proband.export.results.splits import NO_ARM
from proband.export.results.summaries import Summary
from proband.export.snapshot import Sheet
from proband.study.reports.charts import Chart, Point
from proband.study.reports.compare import Compare


@dataclass(frozen=True)
class PlotRow:
    """Holds one line of a forest plot or a bar chart. Without a `point`, it is a heading."""

    label: str
    point: Point | None = None
    colour: int = 0


@dataclass(frozen=True)
class Figure:
    """Holds one result's table, and what plots.html needs to draw it."""

    title: str
    sheet: Sheet
    plot: str | None = None
    """How it is drawn: "forest", "bars", "lines" or "flow"."""
    drawn: Any = None
    """A list of `PlotRow`s, the `Chart` for lines, or the `ArmsCompared` for a flow diagram."""


def figures(
    report: Mapping[str, ReportBlock],
    compared: ArmsCompared | None,
    conjoints: Sequence[ConjointSummary],
    scores: Sequence[ScoreSummary],
    summaries: Sequence[Summary],
) -> Iterator[tuple[str, Figure]]:
    """Yield each figure of the Results tab that has data, with the key by which links name it."""
    found = {f"report:{title}": _of_block(title, block) for title, block in report.items()}
    if compared:
        found["compare"] = _forest(compared.outcome, compared.compare) if compared.compare else None
        found |= {"balance": _balance(compared), "attrition": _attrition(compared)}
    for one in conjoints:
        found[f"amce:{one.name}"] = _forest(f"AMCEs of {one.name}", one.amces)
        found[f"means:{one.name}"] = _of_points(
            f"Marginal means of {one.name}", one.shares, "forest"
        )
    for name, means in ((score.scale.name, score.means) for score in scores):
        found[f"score:{name}"] = _of_points(name, {"Mean": means})
    for summary in summaries:
        parts = {
            "Mean place" if summary.ranks else "Share": summary.bars,
            "Mean": summary.means,
            f"Mean by {summary.loop}": summary.passes,
        }
        found[f"question:{summary.name}"] = _of_points(summary.name, parts, drawn=1)
    return ((key, figure) for key, figure in found.items() if figure)


def _of_block(title: str, block: ReportBlock) -> Figure | None:
    if isinstance(block, Compare):
        return _forest(title, block)
    if isinstance(block, Chart):
        figure = _of_points(title, {f"Mean of {block.y}" if block.y else "Count": block.points})
        return (
            Figure(title, figure.sheet, "lines", block)
            if figure and block.kind == "line"
            else figure
        )
    if isinstance(block, str) or not block:
        return None
    columns = list(dict.fromkeys(column for row in block for column in row))
    return Figure(title, Sheet([*map(str, columns)], [[*map(row.get, columns)] for row in block]))


def _forest(title: str, compare: Compare) -> Figure | None:
    rows = []
    for name in dict.fromkeys(one.x for one in compare.estimates):
        base = Point(None, None, 0, 0)
        rows += [PlotRow(name), PlotRow(f"{as_label(compare.base[name])} (base)", base, 7)]
        rows += [
            PlotRow(as_label(one.level), Point(None, None, one.value, one.n, one.low, one.high))
            for one in compare.estimates
            if one.x == name
        ]
    columns = ["x", "level", "value", "se", "low", "high", "p", "n", "base", "y", "method"]
    about = compare.y, compare.method
    table = [[*astuple(one), compare.base[one.x], *about] for one in compare.estimates]
    return Figure(title, Sheet(columns, table), "forest", rows) if rows else None


def _of_points(
    title: str, parts: Mapping[str, Sequence[Point]], plot: str = "bars", drawn: int | None = None
) -> Figure | None:
    """Return a figure of points under headings. The plot has only the first `drawn` of those."""
    parts = {name: points for name, points in parts.items() if points}
    series = list(dict.fromkeys(point.series for points in parts.values() for point in points))
    rows = []
    for name, points in list(parts.items())[:drawn]:
        rows.append(PlotRow(name))
        for point in points:
            names = dict.fromkeys([point.x, point.series] if len(series) > 1 else [point.x])
            rows.append(PlotRow(", ".join(map(as_label, names)), point, series.index(point.series)))
    table = [[name, *astuple(point)] for name, points in parts.items() for point in points]
    sheet = Sheet(["measure", "x", "series", "value", "n", "low", "high"], table)
    return Figure(title, sheet, plot, rows) if rows else None


def _balance(compared: ArmsCompared) -> Figure | None:
    rows = [
        [row.name, arm, row.means[arm], row.counts[arm], row.difference]
        for row in compared.balance
        for arm in compared.arms
        if arm in row.means
    ]
    columns = ["variable", "arm", "mean", "n", "largest_difference_in_sd"]
    return Figure("Balance", Sheet(columns, rows)) if rows else None


def _attrition(compared: ArmsCompared) -> Figure | None:
    statuses = compared.attrition.statuses
    rows = [
        [arm, status, count, compared.attrition.analysed[arm]]
        for arm in (*compared.arms, NO_ARM)
        for status, count in sorted(statuses.get(arm, {}).items())
    ]
    sheet = Sheet(["arm", "status", "participants", "with_outcome_in_arm"], rows)
    return Figure("Attrition", sheet, "flow", compared) if rows else None
