"""Works out a `Conjoint`'s AMCEs, and the marginal mean of each level."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from proband.core.codebook import Variable
from proband.export.results import splits
from proband.export.results.clusters import Clusters
from proband.export.session_set import SessionSet
from proband.export.shapes.conjoints import tasks_of
from proband.study.keys import key_text
from proband.study.reports import linked
from proband.study.reports.charts import Point, t_quantile
from proband.study.reports.compare import Compare
from proband.study.steps.conjoint import attributes_of, conjoints_in
from proband.study.steps.conjoint_design import column_name


@dataclass(frozen=True)
class ConjointSummary:
    """Holds what the Results page shows for one `Conjoint`."""

    name: str
    tasks: dict[str, int]
    """The number of answered tasks in each arm, in the order of the arms."""
    shares: dict[str, list[Point]]
    """For each attribute, the share chosen by level and arm. Its `n` counts the profiles shown."""
    amces: Compare
    """The effect of each level, in all arms together."""


def conjoint_summaries(
    sessions: SessionSet, split: splits.Split, clusters: Clusters
) -> list[ConjointSummary]:
    """Return a summary of each `Conjoint` that has a `choice`. Unanswered tasks do not count."""
    return [
        _summary(sessions, split, clusters, loop)
        for loop in conjoints_in(sessions.codebook).values()
        if "choice" in loop.details and loop.details["choice"] not in sessions.withheld
    ]


def _summary(
    sessions: SessionSet, split: splits.Split, clusters: Clusters, loop: Variable
) -> ConjointSummary:
    levels = defaultdict[str, dict[str, str]](dict)
    for variable in attributes_of(sessions.codebook, loop.name):
        levels[variable.label] |= variable.options or {}
    tasks, rows = Counter[str](), list[dict[str, Any]]()
    by_level = defaultdict[tuple[str, str, str], list[dict[str, Any]]](list)
    # An attribute cannot be called "participant", but it can be called "group".
    unit = clusters.unit if clusters.unit not in map(column_name, levels) else "_cluster"
    for person in split.people(sessions):
        player_arms = split.arms(person)
        who = {unit: clusters.of(person.player), "session": person.player.session}
        for task in tasks_of(person.snapshot, person, loop):
            if task.chosen is None:
                continue
            tasks[arm := player_arms.at(task.scope)] += 1
            for profile, is_chosen in zip(task.profiles, task.chosen, strict=True):
                rows.append(row := {**who, "chosen": is_chosen})
                for attribute, level in profile.items():
                    row[column_name(attribute)] = level
                    by_level[attribute, key_text(level), arm].append(row)
    for attribute, level, _ in by_level:
        levels[attribute].setdefault(level, "")  # A forced edit may have removed it.
    arms = splits.in_order(sessions.codebook, split.by, set(tasks)) or [splits.EVERYONE]
    shares = {
        attribute: [
            _marginal_mean(level, arm, by_level[attribute, level, arm], unit)
            for level in listed
            for arm in arms
            if (attribute, level, arm) in by_level
        ]
        for attribute, listed in levels.items()
    }
    # The base is the first level that the study lists. An attribute with one level has no effect.
    base = {
        column_name(name): by_level[name, points[0].x, points[0].series][0][column_name(name)]
        for name, points in shares.items()
        if len({point.x for point in points}) > 1
    }
    with linked.attributes_in(sessions.codebook, loop.name):
        amces = Compare(rows, [*(base or map(column_name, levels))], "chosen", unit, base=base)
    listed = [(column_name(name), level) for name in levels for level in levels[name]]
    amces.estimates.sort(key=lambda one: listed.index((one.x, key_text(one.level))))
    return ConjointSummary(loop.name, {arm: tasks[arm] for arm in arms}, shares, amces)


def _marginal_mean(level: str, arm: str, rows: Sequence[Mapping[str, Any]], unit: str) -> Point:
    """Return the share of these profiles that were chosen, with an interval clustered by `unit`."""
    mean = sum(row["chosen"] for row in rows) / len(rows)
    residuals = defaultdict[tuple[str, Any], float](float)
    for row in rows:
        residuals[row["session"], row[unit]] += row["chosen"] - mean
    count, squares = len(residuals), sum(one**2 for one in residuals.values())
    if count < 2 or squares < 1e-12:
        return Point(level, arm, mean, len(rows))
    margin = t_quantile(count - 1) * math.sqrt(squares * count / (count - 1)) / len(rows)
    return Point(level, arm, mean, len(rows), mean - margin, mean + margin)
