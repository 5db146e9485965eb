"""Summarises the answers to each question by arm. It needs the codebook, but no study code."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from proband.core.codebook import Variable
from proband.core.field_kinds import Trait, has_trait
from proband.core.ids import field_of
from proband.core.numbers import plain
from proband.export.formats.text import as_text
from proband.export.results import splits
from proband.export.session_set import SessionSet
from proband.export.shapes.labels import ColumnLabels, readable, row_label, with_row_ends
from proband.export.shapes.rows import single_answers
from proband.store.events import ValueSource
from proband.study.forms.view import OPT_OUT, UNTOUCHED
from proband.study.keys import key_text
from proband.study.reports.charts import Point, mean_point

_BINS = 10
_MOST_BARS = 30
_SAMPLES = 20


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


@dataclass
class _Answers:
    """Collects the answers to one question or row while the players are being read.

    Options and numbers are kept in `values`. Texts and files are only counted and sampled.
    """

    values: defaultdict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))
    passes: defaultdict[tuple[Any, str], list[float]] = field(
        default_factory=lambda: defaultdict(list)
    )
    written: Counter[str] = field(default_factory=Counter)
    samples: deque[tuple[str, str]] = field(default_factory=lambda: deque(maxlen=_SAMPLES))
    opt_outs: Counter[str] = field(default_factory=Counter)
    untouched: int = 0


def summaries(sessions: SessionSet, split: splits.Split) -> tuple[list[str], list[Summary]]:
    """Return the arms in order, and a summary for each question or row of `each`.

    Values that `on_timeout` supplied do not count as answers.
    """
    variables = ColumnLabels(sessions.codebook).variables
    asked = {n: v for n, v in variables.items() if v.asked and n not in sessions.withheld}
    found = {name: {row: _Answers() for row in _rows(v)} for name, v in asked.items()}
    counted = {n for n, v in asked.items() if has_trait(v.kind, Trait.OPTION | Trait.NUMBER)}
    files = {n for n, v in asked.items() if has_trait(v.kind, Trait.FILE)}
    seen: set[str] = set()
    for person in split.people(sessions):
        player_arms = split.arms(person)
        for stored, row, value, source in single_answers(person.snapshot, person):
            if value is None or source == ValueSource.DEFAULT:
                continue
            if stored.name not in asked:
                if field_of(stored.name) in asked and stored.name in variables:
                    rows = found[field_of(stored.name)]
                    answers = rows.get(row) or rows.setdefault(None, _Answers())
                    _count_companion(answers, variables[stored.name], value)
                continue
            # Rows that differ between people, such as one per partner, are taken together.
            rows, arm = found[stored.name], player_arms.at(stored.scope)
            answers = rows.get(row) or rows.setdefault(None, _Answers())
            seen.add(arm)
            if stored.name not in counted:
                answers.written[arm] += 1
                text = value["name"] if stored.name in files else as_text(value)
                answers.samples.appendleft((arm, text))
                continue
            answers.values[arm].append(value)
            if stored.scope and _is_number(value):
                answers.passes[person.keys(stored.scope)[-1], arm].append(float(value))
    order = splits.in_order(sessions.codebook, split.by, seen) or [splits.EVERYONE]
    return order, [
        _summary(asked[name], row, answers, order)
        for name, rows in found.items()
        for row, answers in sessions.throttle.through(rows.items())
    ]


def _count_companion(answers: _Answers, companion: Variable, value: Any) -> None:
    """Count an opt-out or an untouched default with the question that it belongs to."""
    if companion.kind == OPT_OUT:
        answers.opt_outs[_label(companion, key_text(value))] += 1
    elif companion.kind == UNTOUCHED:
        answers.untouched += bool(value)


def _rows(variable: Variable) -> list[str | None]:
    return [*variable.rows] if variable.rows else [None]


def _summary(variable: Variable, row: str | None, answers: _Answers, order: list[str]) -> Summary:
    values = {arm: answers.values[arm] for arm in order if answers.values.get(arm)}
    variable = with_row_ends(variable, row or "")
    numbers = all(_is_number(value) for given in values.values() for value in given)
    has_mean = numbers and has_trait(variable.kind, Trait.NUMBER)
    if variable.spread == "ranks":
        bars = list(_mean_ranks(variable, values))
    else:
        binned = has_mean and not has_trait(variable.kind, Trait.OPTION)
        bars = list(_shares(variable, values, binned))
    means = [mean_point(arm, arm, [*map(float, v)]) for arm, v in values.items() if has_mean]
    by_pass = sorted(answers.passes.items(), key=lambda pair: (str(type(pair[0][0])), pair[0]))
    return Summary(
        name=variable.name if row is None else f"{variable.name}__{row}",
        label=readable(variable.label) if row is None else row_label(variable, row),
        step=variable.step,
        counts=answers.written or {arm: len(given) for arm, given in values.items()},
        bars=bars,
        means=means,
        passes=[mean_point(key, arm, given) for (key, arm), given in by_pass if has_mean],
        samples=list(answers.samples),
        ranks=variable.spread == "ranks",
        loop=variable.loops[-1] if variable.loops else None,
        opt_outs=answers.opt_outs,
        untouched=answers.untouched,
    )


def _shares(variable: Variable, values: Mapping[str, list[Any]], binned: bool) -> Iterator[Point]:
    """Yield each option's or bin's share of the answers in each arm."""
    counts = {
        arm: Counter(one for value in given for one in _keys(value, binned))
        for arm, given in values.items()
    }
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
            yield Point(label, arm, number / len(values[arm]), number)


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


def _mean_ranks(variable: Variable, values: Mapping[str, list[Any]]) -> Iterator[Point]:
    """Yield each option's mean rank in each arm."""
    places = defaultdict[tuple[str, str], list[float]](list)
    for arm, rankings in values.items():
        for ranking in (ranking for ranking in rankings if isinstance(ranking, list)):
            for place, option in enumerate(ranking, 1):
                places[key_text(option), arm].append(place)
    for key in list(dict.fromkeys([*(variable.options or ()), *(k for k, _ in places)])):
        for arm in (arm for arm in values if (key, arm) in places):
            yield mean_point(_label(variable, key), arm, places[key, arm])


def _is_number(value: Any) -> bool:
    return type(value) in (int, float, Decimal) and math.isfinite(value)
