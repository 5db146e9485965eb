"""Works out, for each level of a `Conjoint`, the share of its profiles that were chosen."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from proband.core.codebook import Variable
from proband.export.results import splits
from proband.export.shapes.conjoints import tasks_of
from proband.export.snapshot import Snapshot
from proband.study.charts import Point
from proband.study.keys import key_text
from proband.study.steps.conjoint import attributes_of, conjoints_in


@dataclass(frozen=True)
class ConjointSummary:
    """Holds what the Results page shows for one `Conjoint`."""

    name: str
    tasks: dict[str, int]
    """The number of answered tasks in each arm, in the order of the arms."""
    shares: dict[str, list[Point]]
    """For each attribute, the share chosen by level and arm. Its `n` counts the profiles shown."""


def conjoint_summaries(snapshot: Snapshot, split: splits.Split) -> list[ConjointSummary]:
    """Return a summary of each `Conjoint` that has a `choice`. Unanswered tasks do not count."""
    return [
        _summary(snapshot, split, loop)
        for loop in conjoints_in(snapshot.codebook).values()
        if "choice" in loop.details and loop.details["choice"] not in snapshot.withheld
    ]


def _summary(snapshot: Snapshot, split: splits.Split, loop: Variable) -> ConjointSummary:
    levels = defaultdict[str, dict[str, str]](dict)
    for variable in attributes_of(snapshot.codebook, loop.name):
        levels[variable.label] |= variable.options or {}
    tasks = Counter[str]()
    shown, chosen = Counter[tuple[str, str, str]](), Counter[tuple[str, str, str]]()
    for person in split.people(snapshot):
        player_arms = split.arms(person)
        for task in tasks_of(snapshot, person, loop):
            if task.chosen is None:
                continue
            arm = player_arms.at(task.scope)
            tasks[arm] += 1
            for profile, is_chosen in zip(task.profiles, task.chosen, strict=True):
                for attribute, level in profile.items():
                    shown[attribute, key_text(level), arm] += 1
                    chosen[attribute, key_text(level), arm] += is_chosen
    for attribute, level, _ in shown:
        levels[attribute].setdefault(level, "")  # A forced edit may have removed it.
    arms = splits.in_order(snapshot.codebook, split.by, set(tasks)) or [splits.EVERYONE]
    shares = {
        attribute: [
            Point(level, arm, chosen[attribute, level, arm] / number, number)
            for level in listed
            for arm in arms
            if (number := shown[attribute, level, arm])
        ]
        for attribute, listed in levels.items()
    }
    return ConjointSummary(loop.name, {arm: tasks[arm] for arm in arms}, shares)
