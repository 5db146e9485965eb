"""Draws the sample of answers that a researcher codes blind, and compares them with the model."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from proband.export.codings import MODEL, RESEARCHER, Coding
from proband.export.shapes.codes import WrittenAnswer


@dataclass(frozen=True)
class Agreement:
    """Counts, for one code, the answers that both the researcher and the model have coded."""

    code: str
    both: int
    only_researcher: int
    only_model: int
    neither: int

    @property
    def n(self) -> int:
        return self.both + self.only_researcher + self.only_model + self.neither

    @property
    def share(self) -> float:
        """The share of the answers on which they agree."""
        return (self.both + self.neither) / self.n

    @property
    def kappa(self) -> float | None:
        """Cohen's kappa, or None if both have given the same label to every answer."""
        researcher, model = self.both + self.only_researcher, self.both + self.only_model
        by_chance = researcher * model + (self.n - researcher) * (self.n - model)
        if by_chance == self.n**2:
            return None
        return ((self.both + self.neither) * self.n - by_chance) / (self.n**2 - by_chance)


def in_random_order(answers: Iterable[WrittenAnswer], seed: int) -> list[WrittenAnswer]:
    """Shuffle the answers, so that the first few are a random sample however many are coded."""
    return sorted(answers, key=lambda one: hashlib.sha256(f"{seed}|{one.id}".encode()).digest())


def agreements(answers: Iterable[WrittenAnswer], coding: Coding) -> Iterator[Agreement]:
    """Yield the agreement on each code, if any answer has been coded by both."""
    given = ((one.codes(coding, RESEARCHER), one.codes(coding, MODEL)) for one in answers)
    pairs = [(own.applies, model.applies) for own, model in given if own and model]
    for code in coding.codes if pairs else ():
        labels = [(own[code], model[code]) for own, model in pairs]
        cells = (True, True), (True, False), (False, True), (False, False)
        yield Agreement(code, *map(labels.count, cells))
