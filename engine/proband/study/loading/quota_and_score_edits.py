"""Compares two codebooks to find edits of quotas, scores and endings that touch earlier data.

Each finding is a clause, as in `unsafe_edits`.
"""

import json
from collections.abc import Iterator, Sequence

from proband.core.codebook import NO_FEE, Codebook
from proband.core.errors import quoted
from proband.study.scoring import scales


def redefined(versions: Sequence[Codebook], new: Codebook) -> dict[str, str]:
    """Return the problem, by name, for each score or quota that would change its meaning.

    `versions` is ordered from oldest to newest. Each is compared as the last of them had it.
    """
    found: dict[str, str] = {}
    for old in versions:
        names = {variable.name for variable in old.variables}
        found = {name: found[name] for name in found if name not in names}
        found.update(_redefined(old, new))
    return found


def _redefined(old: Codebook, new: Codebook) -> Iterator[tuple[str, str]]:
    before, after = _rules(old), _rules(new)
    for name in before:
        if name in after and not before[name] <= after[name]:
            yield (
                name,
                f'the score "{name}" would be worked out differently, so it needs a new name',
            )
    quotas = {(v.step, v.details["by"]) for v in new.variables if v.kind == "quota"}
    names = {v.name for v in new.variables if v.kind == "quota"}
    for quota in (v for v in old.variables if v.kind == "quota" and v.name in names):
        if (quota.step, quota.details["by"]) not in quotas:
            by = quoted(json.loads(quota.details["by"]))
            yield quota.name, f'the quota "{quota.name}" would forget whom it has admitted by {by}'


def only_from_now_on(old: Codebook, new: Codebook) -> Iterator[str]:
    """Yield a warning for each new quota, score or fee, which does not reach earlier people."""
    known = {variable.name for variable in old.variables}
    for name, kind in {v.name: v.kind for v in new.variables if v.name not in known}.items():
        if kind == "quota":
            yield f'the new quota "{name}" counts only those who reach it from now on'
        elif kind == "score":
            yield f'the new score "{name}" is worked out only for those who reach it from now on'
    before, after = ({v.step for v in book.variables if v.name == NO_FEE} for book in (old, new))
    kept = {step.id for step in old.steps} & {step.id for step in new.steps}
    for step in sorted((before ^ after) & kept):
        yield (
            f'the ending "{step}" has {"no" if step in after else "a"} show-up fee from now on, '
            "and those who have ended there are owed the same as before"
        )


def _rules(codebook: Codebook) -> dict[str, set[object]]:
    """Return how each score is worked out. Branches may each have their own rule for one name."""
    found: dict[str, set[object]] = {}
    for _, scale in scales(codebook):
        found.setdefault(scale.name, set()).add((frozenset(scale.items), scale.how, scale.least))
    return found
