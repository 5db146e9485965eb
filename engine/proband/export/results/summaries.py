"""Summarises the answers to each question by arm. It needs the codebook, but no study code."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain
from typing import Any

from proband.core.codebook import Variable
from proband.core.field_kinds import Trait, has_trait
from proband.core.numbers import plain
from proband.export.formats.text import as_text
from proband.export.results import splits
from proband.export.results.tallies import Tallies, Tally, is_number
from proband.export.session_set import SessionSet
from proband.export.shapes.labels import readable, row_label, with_row_ends
from proband.study.keys import key_text
from proband.study.reports.charts import Point, mean_point

_BINS = 10
_MOST_BARS = 30
_Counted = list[tuple[Any, int]]


@dataclass(frozen=True)
class Summary:
    """Holds what the Results page shows for one question, or for one row of `each`."""

    name: str
    label: str
    step: str
    counts: Mapping[str, int]
    """The number of answers in each arm."""
    bars: list[Point]
    """Each option's or bin's share of an arm's answers. For a ranking, its mean rank."""
    means: list[Point]
    passes: list[Point]
    """The mean in each pass and arm, if the question asks for a number inside a loop."""
    samples: list[tuple[str, str]]
    """The last few text answers or file names, as (arm, text)."""
    ranks: bool
    loop: str | None
    opt_outs: Mapping[str, int]
    """How often each opt-out was chosen instead of an answer, by its label."""
    untouched: int
    """How many of the answers are an untouched default."""


def summaries(sessions: SessionSet, split: splits.Split) -> tuple[list[str], list[Summary]]:
    """Return the arms in order, and a summary for each question or row of `each`."""
    tallies = Tallies(sessions, split)
    order = splits.in_order(sessions.codebook, split.by, tallies.arms) or [splits.EVERYONE]
    return order, [
        _summary(tallies, name, row, answers, order)
        for name, rows in tallies.found.items()
        for row, answers in sessions.throttle.through(rows.items())
    ]


def _summary(
    tallies: Tallies, name: str, row: str | None, answers: Tally, order: list[str]
) -> Summary:
    values = {arm: answers.values[arm] for arm in order if answers.values.get(arm)}
    variable = with_row_ends(tallies.asked[name], row or "")
    numbers = all(is_number(value) for given in values.values() for value, _ in given)
    has_mean = numbers and has_trait(variable.kind, Trait.NUMBER)
    if variable.spread == "ranks":
        bars = list(_mean_ranks(variable, values))
    else:
        binned = has_mean and not has_trait(variable.kind, Trait.OPTION)
        bars = list(_shares(variable, values, binned))
    means = [mean_point(arm, arm, _each(v)) for arm, v in values.items() if has_mean]
    by_pass = sorted(answers.passes.items(), key=lambda pair: (str(type(pair[0][0])), pair[0]))
    is_file, opt_outs = has_trait(variable.kind, Trait.FILE), Counter[str]()
    for (companion, key), count in answers.opt_outs.items():
        opt_outs[_label(tallies.variables[companion], key)] += count
    return Summary(
        name=variable.name if row is None else f"{variable.name}__{row}",
        label=readable(variable.label) if row is None else row_label(variable, row),
        step=variable.step,
        counts=answers.written or {arm: _total(given) for arm, given in values.items()},
        bars=bars,
        means=means,
        passes=[mean_point(key, arm, given) for (key, arm), given in by_pass if has_mean],
        samples=[(arm, one["name"] if is_file else as_text(one)) for arm, one in answers.samples],
        ranks=variable.spread == "ranks",
        loop=variable.loops[-1] if variable.loops else None,
        opt_outs=opt_outs,
        untouched=answers.untouched,
    )


def _shares(variable: Variable, values: Mapping[str, _Counted], binned: bool) -> Iterator[Point]:
    """Yield each option's or bin's share of the answers in each arm."""
    counts, totals = (
        {arm: Counter[Any]() for arm in values},
        {a: _total(v) for a, v in values.items()},
    )
    for arm, given in values.items():
        for value, count in given:
            for key in _keys(value, binned):
                counts[arm][key] += count
    total = sum(counts.values(), Counter[Any]())
    if binned:
        classes = _bins(sorted(total))
    else:
        keys = dict.fromkeys(
            [*(variable.options or ()), *(k for k, _ in total.most_common(_MOST_BARS))]
        )
        classes = [(_label(variable, key), [key]) for key in keys]
    for label, members in classes:
        for arm, counted in counts.items():
            number = sum(counted[member] for member in members)
            yield Point(label, arm, number / totals[arm], number)


def _total(given: _Counted) -> int:
    return sum(count for _, count in given)


def _each(given: _Counted) -> list[float]:
    return [*chain.from_iterable([float(value)] * count for value, count in given)]


def _keys(value: Any, binned: bool) -> list[Any]:
    """Return the keys under which one answer is counted. A list has one for each item."""
    if binned:
        return [Decimal(str(value))]
    return list(map(key_text, value if isinstance(value, list) else [value]))


def _label(variable: Variable, key: str) -> str:
    label = readable((variable.options or {}).get(key, ""))
    return f"{key} {label}".strip() if has_trait(variable.kind, Trait.NUMBER) else label or key


def _bins(numbers: list[Decimal]) -> list[tuple[str, list[Decimal]]]:
    """Group sorted numbers into labelled bins of a round width. If few, each gets its own bin."""
    whole = all(number == number.to_integral_value() for number in numbers)
    if numbers and whole and numbers[-1] - numbers[0] <= _BINS:  # With those that nobody gave.
        numbers = [*map(Decimal, range(int(numbers[0]), int(numbers[-1]) + 1))]
    if len(numbers) <= _BINS + 1:
        return [(plain(number), [number]) for number in numbers]
    rough = (numbers[-1] - numbers[0]) / _BINS
    unit = Decimal(1).scaleb(rough.adjusted())
    width = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    members = defaultdict[int, list[Decimal]](list)
    for number in numbers:
        members[math.floor(number / width)].append(number)

    def label(low: Decimal) -> str:
        high = plain(low + width - 1) if whole else f"under {plain(low + width)}"
        return plain(low) if whole and width == 1 else f"{plain(low)} to {high}"

    return [(label(n * width), members[n]) for n in range(min(members), max(members) + 1)]


def _mean_ranks(variable: Variable, values: Mapping[str, _Counted]) -> Iterator[Point]:
    """Yield each option's mean rank in each arm."""
    places = defaultdict[tuple[str, str], list[float]](list)
    for arm, rankings in values.items():
        for ranking, count in rankings:
            for place, option in enumerate(ranking if isinstance(ranking, list) else (), 1):
                places[key_text(option), arm] += [place] * count
    for key in list(dict.fromkeys([*(variable.options or ()), *(k for k, _ in places)])):
        for arm in (arm for arm in values if (key, arm) in places):
            yield mean_point(_label(variable, key), arm, places[key, arm])
