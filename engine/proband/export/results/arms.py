"""Compares the arms of a session without any study code: an outcome, balance and attrition."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

from proband.core.ids import field_of
from proband.export.results import splits
from proband.export.results.clusters import Clusters
from proband.export.results.outcomes import Measurement, measurements
from proband.export.session_set import SessionSet
from proband.export.snapshot import Person
from proband.study.reports.compare import Compare


@dataclass(frozen=True)
class BalanceRow:
    """Holds the mean in each arm of something that was asked before the arms were assigned."""

    name: str
    means: Mapping[str, float]
    counts: Mapping[str, int]
    difference: float | None
    """The largest difference between two arms, in standard deviations within the arms."""


@dataclass
class Attrition:
    """Counts, by arm, how everyone who has joined ended up, and how many have the outcome."""

    statuses: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    analysed: Counter[str] = field(default_factory=Counter)

    @property
    def joined(self) -> int:
        return sum(counts.total() for counts in self.statuses.values())


@dataclass(frozen=True)
class ArmsCompared:
    """Holds what the Results page shows under "Compare the arms"."""

    arms: list[str]
    outcomes: list[str]
    """All that could be chosen as the outcome."""
    outcome: str
    compare: Compare | None
    balance: list[BalanceRow]
    attrition: Attrition


def compare_arms(
    sessions: SessionSet, split: splits.Split, clusters: Clusters, outcome: str, base: str
) -> ArmsCompared:
    """Compare `outcome` with the arm `base`. By default, both are the study's first."""
    found = defaultdict[str, list[tuple[int, str, float]]](list)
    before = defaultdict[str, defaultdict[str, list[float]]](lambda: defaultdict(list))
    attrition, people = Attrition(), list[tuple[str, int, str]]()
    unwanted = set[str]()
    for person in replace(split, finished=False).people(sessions):
        player, arms = person.player, split.arms(person)
        attrition.statuses[arms.first][splits.status_of(player)] += 1
        if arms.first == splits.NO_ARM or not split.includes(player):
            continue
        assigned_at = _assigned_at(person, split.by)
        if not player.corrected:
            kept = (
                v for v in person.stored_values if v.name not in unwanted or v.seq < assigned_at
            )
            person.stored_values = [*kept]
        known = len(found)
        for one in measurements(person):
            if not _is_before(person, one, assigned_at):
                found[one.name].append((len(people), arms.at(one.scope), one.value))
            elif not one.scope:
                before[one.name][arms.first].append(one.value)
        if len(found) > known:
            unwanted = _unwanted(sessions, [*found], outcome)
        people.append((player.session, clusters.of(player), arms.first))
    outcomes = _in_study_order(sessions, [*found])
    outcome = outcome or next(iter(outcomes), "")
    order = splits.in_order(sessions.codebook, split.by, set(attrition.statuses))
    measured = [one for one in found.get(outcome, ()) if one[1] != splits.NO_ARM]
    attrition.analysed.update(people[place][2] for place in {one[0] for one in measured})
    return ArmsCompared(
        [arm for arm in order if arm != splits.NO_ARM],
        outcomes,
        outcome,
        _compare(people, measured, split.by, outcome, clusters.unit, [base, *order])
        if found
        else None,
        [_balance(name, before[name]) for name in _in_study_order(sessions, [*before])],
        attrition,
    )


def _unwanted(sessions: SessionSet, outcomes: list[str], chosen: str) -> set[str]:
    """Return the variables that need not be read again: they are listed, and are not compared."""
    chosen = chosen or _in_study_order(sessions, outcomes)[0]
    with_rows = {v.name for v in sessions.codebook.variables if v.repeated}
    listed = {name.partition(" = ")[0] for name in outcomes}
    return listed - with_rows - {chosen.partition(" = ")[0], field_of(chosen)}


def _compare(
    people: Sequence[tuple[str, int, str]],
    measured: Sequence[tuple[int, str, float]],
    by: str,
    outcome: str,
    unit: str,
    bases: Sequence[str],
) -> Compare:
    """Return the comparison. A person without the outcome gets one row, which is left out."""
    with_outcome = {place for place, _, _ in measured}
    missing = ((n, one[2], None) for n, one in enumerate(people) if n not in with_outcome)
    rows: list[dict[str, Any]] = [
        {unit: people[place][1], "session": people[place][0], by: arm, outcome: value}
        for place, arm, value in (*measured, *missing)
    ]
    is_one_row_each = unit == "participant" and len(with_outcome) == len(measured)
    arms = {arm for _, arm, _ in measured}
    base = next(({by: arm} for arm in bases if arm in arms), None)
    return Compare(rows, by, outcome, None if is_one_row_each else unit, base=base)


def _assigned_at(person: Person, by: str) -> int:
    """Return the event at which a player got their first arm, or 0 if they came with it."""
    if by == "role":
        return person.seats[0].seq
    return next((stored.seq for stored in person.stored_values if stored.name == by), 0)


def _is_before(person: Person, one: Measurement, assigned_at: int) -> bool:
    """Return True if something was measured before the arm was assigned."""
    if not person.player.corrected:
        return one.seq < assigned_at
    # A correction is later than everything. What counts is when the question was answered.
    name = field_of(one.name.partition(" = ")[0])
    first = (v.seq for v in person.stored_values if v.name == name and v.scope == one.scope)
    return next(first, one.seq) < assigned_at


def _in_study_order(sessions: SessionSet, names: list[str]) -> list[str]:
    """Sort names: first what is asked, in the study's order, then the rest, and timings last."""
    places = {v.name: n for n, v in enumerate(sessions.codebook.variables) if v.asked}

    def place(name: str) -> tuple[bool, float]:
        variable = field_of(name.partition(" = ")[0])
        return name.endswith("__seconds"), places.get(variable, math.inf)

    return sorted(names, key=place)


def _balance(name: str, by_arm: Mapping[str, Sequence[float]]) -> BalanceRow:
    means = {arm: fmean(values) for arm, values in by_arm.items()}
    counts = {arm: len(values) for arm, values in by_arm.items()}
    squares = sum((v - means[arm]) ** 2 for arm, values in by_arm.items() for v in values)
    difference = None
    if squares > 1e-12 and len(means) > 1:
        within = math.sqrt(squares / (sum(counts.values()) - len(counts)))
        difference = (max(means.values()) - min(means.values())) / within
    return BalanceRow(name, means, counts, difference)
