"""Summarises each `Score` by arm, with Cronbach's alpha. It needs no study code."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import covariance, variance

from proband.core.errors import UsageError
from proband.export.results import splits
from proband.export.session_set import SessionSet
from proband.export.snapshot import Person, value_of
from proband.runtime.flow.scores import given_answers
from proband.store.events import ValueSource
from proband.store.queries.variables import StoredValue
from proband.study.reports.charts import Point, mean_point
from proband.study.scoring import ScoreScale, scales

_ENOUGH_FOR_A_HINT = 30
"""With fewer complete answers, an item too often goes against the others by chance."""


@dataclass(frozen=True)
class ScoreSummary:
    """Holds what the Results page shows for one score."""

    scale: ScoreScale
    means: list[Point]
    missing: int
    """How many got no score, because they answered too few items."""
    complete: int
    """How many answered every item. Only they count for alpha."""
    alpha: float | None
    against: list[str]
    """The items that correlate negatively with the sum of the others."""


@dataclass
class _Scores:
    """Collects one scale's scores and items while the players are being read."""

    by_arm: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    missing: int = 0
    complete: list[list[float]] = field(default_factory=list)


def score_summaries(
    sessions: SessionSet, split: splits.Split, order: Sequence[str]
) -> tuple[list[str], list[ScoreSummary]]:
    """Return the arms, which start with those in `order`, and a summary for each score."""
    by_step = _scales_by_step(sessions)
    found = {scale: _Scores() for scale in by_step.values()}
    for person in split.people(sessions) if found else ():
        arms, newest = split.arms(person), _newest_first(person)
        for stored in _last_scores(person, by_step):
            scale = by_step[stored.step]
            if (score := value_of(stored)) is None:
                found[scale].missing += 1
                continue
            found[scale].by_arm[arms.at(stored.scope)].append(float(score))
            answers = given_answers(newest.__getitem__, scale.fields, stored.scope, stored.seq)
            if row := _complete_row(scale, answers):
                found[scale].complete.append(row)
    seen = sorted({arm for scores in found.values() for arm in scores.by_arm})
    in_order = list(dict.fromkeys([*order, *seen]))
    summaries = sessions.throttle.through(found.items())
    return in_order, [_summary(scale, scores, in_order) for scale, scores in summaries]


def cronbach_alpha(rows: Sequence[Sequence[float]]) -> float | None:
    """Return alpha for a row of items for each person, or None if it is not defined."""
    if len(rows) < 2 or (items := len(rows[0])) < 2:
        return None
    # Rounding keeps float noise from giving a variance to totals that are all equal.
    if not (of_totals := variance([round(sum(row), 9) for row in rows])):
        return None
    of_items = sum(variance(column) for column in zip(*rows, strict=True))
    return float(items / (items - 1) * (1 - of_items / of_totals))


def _scales_by_step(sessions: SessionSet) -> dict[str, ScoreScale]:
    """Return the scale of each score that is not withheld, from the last version that has it."""
    if not any(variable.kind == "score" for variable in sessions.codebook.variables):
        return {}
    codebooks = (
        sessions.tx.versions.codebook(v) for p in sessions.parts for v in p.session.versions
    )
    return {
        variable.step: scale
        for codebook in codebooks
        for variable, scale in scales(codebook)
        if variable.name not in sessions.withheld
    }


def _newest_first(person: Person) -> Mapping[str, list[StoredValue]]:
    by_name = defaultdict[str, list[StoredValue]](list)
    for stored in reversed(person.stored_values):
        by_name[stored.name].append(stored)
    return by_name


def _last_scores(person: Person, by_step: Mapping[str, ScoreScale]) -> Iterable[StoredValue]:
    """Return the last value of each score in each pass. After Back, there may be several."""
    return {
        (stored.name, stored.scope): stored
        for stored in person.stored_values
        if stored.step in by_step and stored.name == by_step[stored.step].name
        if stored.source == ValueSource.FLOW
    }.values()


def _complete_row(scale: ScoreScale, answers: Mapping[str, object]) -> list[float] | None:
    """Return the points of every item, or None if one has no answer."""
    try:
        points = [item.points(answers) for item in scale.items]
    except UsageError:  # A forced edit has made an item of what was another kind of question.
        return None
    row = [float(one) for one in points if one is not None]
    return row if len(row) == len(points) else None


def _summary(scale: ScoreScale, scores: _Scores, order: Sequence[str]) -> ScoreSummary:
    return ScoreSummary(
        scale=scale,
        means=[mean_point(arm, arm, scores.by_arm[arm]) for arm in order if arm in scores.by_arm],
        missing=scores.missing,
        complete=len(scores.complete),
        alpha=cronbach_alpha(scores.complete),
        against=list(_against_the_rest(scale, scores.complete)),
    )


def _against_the_rest(scale: ScoreScale, rows: Sequence[Sequence[float]]) -> Iterator[str]:
    totals = [sum(row) for row in rows]
    for place, item in enumerate(scale.items if len(rows) >= _ENOUGH_FOR_A_HINT else ()):
        own = [row[place] for row in rows]
        rest = [total - one for total, one in zip(totals, own, strict=True)]
        if covariance(own, rest) < -1e-9:
            yield item.name
