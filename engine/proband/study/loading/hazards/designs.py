"""This module finds conjoints, scores and random orders that would measure the wrong thing."""

from collections.abc import Iterator
from decimal import Decimal
from itertools import pairwise

from proband.core.errors import StudyError
from proband.study.fields.base import Field
from proband.study.loading.hazards.usage import Usage
from proband.study.scoring import codes_of
from proband.study.steps.base import Node
from proband.study.steps.conjoint import Conjoint
from proband.study.steps.page import Page
from proband.study.steps.score import Score

_FAR_APART = 5
"""How many times the widest other gap a code must lie from the others to be no part of a scale."""


def find(usage: Usage) -> Iterator[StudyError]:
    for node in usage.plan.nodes.values():
        if isinstance(node.step, Conjoint):
            yield from _unshown_profiles(usage, node, node.step)
            yield from _neither_as_a_profile(node, node.step)
        elif isinstance(node.step, Score):
            yield from _codes_off_the_scale(node, node.step)
        elif isinstance(node.step, Page) and node.step.layout.groups:
            yield from _parted_follow_ups(usage, node, node.step)


def _unshown_profiles(usage: Usage, node: Node, conjoint: Conjoint) -> Iterator[StudyError]:
    uses = [use for inner in node.walk() if inner is not node for use in usage.at(inner)]
    if not any(use.summary.hands_on or conjoint.loop in use.summary.mentions for use in uses):
        yield conjoint.error(
            f"{conjoint} draws profiles, but none of its pages shows them.\n"
            f"Put the text {{{{ player.{conjoint.loop} }}}} on a page inside it."
        )


def _neither_as_a_profile(node: Node, conjoint: Conjoint) -> Iterator[StudyError]:
    """Warn if the last profile's option is worded unlike the others, as "Neither" is."""
    fields = (f for inner in node.walk() for f in inner.step.fields if f.name == conjoint.choice)
    for field in fields if conjoint.profiles > 2 else ():
        options = next(field.variables()).options or {}
        *others, last = (options.get(str(n + 1), "") for n in range(conjoint.profiles))
        first_words = {word for label in others for word in label.split()[:1]}
        if len(first_words) == 1 and first_words.isdisjoint(last.split()):
            yield field.error(
                f'{field} counts the answer "{last[:60]}" as a choice of profile '
                f"{conjoint.profiles}.\nIf it means none of them, give each profile an option, "
                "and put this one after those."
            )


def _codes_off_the_scale(node: Node, score: Score) -> Iterator[StudyError]:
    """Warn of a code such as 99 for "Don't know", which would count as 99 points."""
    fields = score.scale(node).fields
    for _, variable in node.earlier_variables():
        codes = sorted(codes_of(variable)) if variable.name in fields else []
        gaps = [high - low for low, high in pairwise(codes)]
        if len(gaps) < 2 or not (odd := _far_code(codes, gaps)):
            continue
        yield score.error(
            f'{score} counts the answer {odd[0]} to "{variable.name}" as that many points.\n'
            "If it means something like Don't know, move it from the options to opt_out=."
        )


def _far_code(codes: list[Decimal], gaps: list[Decimal]) -> list[Decimal]:
    """Return the codes at either end of a scale that a wide gap parts from the rest."""
    *narrow, widest = sorted(gaps)
    if widest < _FAR_APART * max(narrow):
        return []
    place = gaps.index(widest) + 1
    return min(codes[place:], codes[:place], key=len)


def _parted_follow_ups(usage: Usage, node: Node, page: Page) -> Iterator[StudyError]:
    for use in usage.at(node):
        if isinstance(use.part, Field) and use.source is use.part.show_if:
            for name in sorted(use.summary.mentions):
                if page.layout.are_parted(use.part.name, name):
                    yield use.part.error(
                        f'{use.part} follows up on "{name}", but the two are shuffled apart.\n'
                        'Put both into one list, or into "Keep together" in the builder.'
                    )
