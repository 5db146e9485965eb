"""This module compares the `Conjoint` steps of two codebooks, for `unsafe_edits`."""

from collections.abc import Iterator
from dataclasses import dataclass

from proband.core.codebook import Codebook, Variable
from proband.study.steps.conjoint import PROFILES, attributes_of


@dataclass(frozen=True)
class _Version:
    """Holds what one codebook says about one `Conjoint` step."""

    loop: Variable
    attributes: dict[str, Variable]


def broken_conjoints(old: Codebook, new: Codebook) -> Iterator[tuple[str, str]]:
    """Yield the name and the problem of each `Conjoint` whose tasks would not fit earlier ones."""
    for before, after in _pairs(old, new):
        if problem := _problem(before, after):
            yield before.loop.name, f'the Conjoint "{before.loop.name}" {problem}'


def redrawn_conjoints(old: Codebook, new: Codebook) -> Iterator[tuple[str, str]]:
    """Yield the name and a warning for each `Conjoint` whose profiles have other chances now."""
    for before, after in _pairs(old, new):
        if change := _other_chances(before, after):
            yield (
                before.loop.name,
                f'the Conjoint "{before.loop.name}" {change}, so people who reach it from now on '
                "get their profiles with other chances than the earlier ones",
            )


def _pairs(old: Codebook, new: Codebook) -> Iterator[tuple[_Version, _Version]]:
    """Yield each old `Conjoint` with what has its name now. Several branches may share a name."""
    for before in (variable for variable in old.variables if variable.spread == PROFILES):
        namesakes = [variable for variable in new.variables if variable.name == before.name]
        same_step = [variable for variable in namesakes if variable.step == before.step]
        for after in (same_step or namesakes)[:1]:
            yield _version(old, before), _version(new, after)


def _version(codebook: Codebook, loop: Variable) -> _Version:
    attributes = attributes_of(codebook, loop.name)
    return _Version(loop, {v.label: v for v in attributes if v.step == loop.step})


def _problem(before: _Version, after: _Version) -> str | None:
    was, now = before.loop.details, after.loop.details
    if after.loop.spread != PROFILES:
        return "has been replaced by something else of that name"
    if before.loop.loops != after.loop.loops:
        return "has moved into or out of a loop"
    if was["profiles"] != now["profiles"]:
        return f"had {was['profiles']} profiles in a task, and now has {now['profiles']}"
    if "choice" in was and was["choice"] != now.get("choice"):
        return f'no longer has "{was["choice"]}" as its choice'
    for name, attribute in before.attributes.items():
        if name not in after.attributes:
            return f'has lost the attribute "{name}"'
        for level in attribute.options or ():
            if level not in (after.attributes[name].options or ()):
                return f'has lost the level "{level}" of "{name}"'
    added = (name for name in after.attributes if name not in before.attributes)
    return next((f'has the new attribute "{n}", which earlier profiles lack' for n in added), None)


def _other_chances(before: _Version, after: _Version) -> str | None:
    for name in (name for name in before.attributes if name in after.attributes):
        was, now = _chances(before.attributes[name]), _chances(after.attributes[name])
        if was != now:
            return f'has other {"weights" if was.keys() == now.keys() else "levels"} for "{name}"'
    if before.loop.details.get("forbid") != after.loop.details.get("forbid"):
        return "forbids other profiles"
    return None


def _chances(attribute: Variable) -> dict[str, str]:
    """Return the chance of each level as text, which is empty if they are all equally likely."""
    levels = list(attribute.options or ())
    weights = attribute.details.get("weights")
    return dict(zip(levels, weights.split(", ") if weights else [""] * len(levels), strict=True))
