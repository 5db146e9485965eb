"""Reads several sessions of one study as if they were one, for exports and results."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from proband.core.codebook import merged
from proband.core.errors import ProbandError, quoted
from proband.export.snapshot import Snapshot
from proband.store.transaction import Transaction

SETTING = "settings__"
"""What stands before a setting's name, where it is a column or results are split by it."""


class SessionSet:
    """Holds a `Snapshot` of each of one or more sessions, and a codebook that covers them all.

    A variable that is withheld as personal in any of the sessions is withheld in all.
    """

    def __init__(self, tx: Transaction, names: Sequence[str], personal: bool = False) -> None:
        self.tx = tx
        self.parts = [Snapshot(tx, name, personal) for name in dict.fromkeys(names)]
        if len(studies := {part.session.study for part in self.parts}) > 1:
            raise ProbandError(
                f"These sessions are of different studies: {quoted(sorted(studies))}.\n"
                "Only sessions of one study can be taken together."
            )
        by_age = sorted(self.parts, key=lambda part: part.session.opened)
        self.codebook = merged([part.codebook for part in by_age])
        self.withheld = set[str]().union(*(part.withheld for part in self.parts))
        self.throttle = self.parts[0].throttle
        for part in self.parts:
            part.withheld, part.throttle = self.withheld, self.throttle

    @property
    def is_pooled(self) -> bool:
        return len(self.parts) > 1

    @cached_property
    def varied_settings(self) -> list[str]:
        """The settings that differ between the sessions. They may be the treatment."""
        first, *others = (part.settings for part in self.parts)
        keys = dict.fromkeys(key for settings in (first, *others) for key in settings)
        return [key for key in keys if any(one.get(key) != first.get(key) for one in others)]

    def warnings(self) -> Iterator[str]:
        """Yield what the researcher should know before they take these sessions together."""
        made_up = [p.session.name for p in self.parts if p.session.test or p.session.design]
        if 0 < len(made_up) < len(self.parts):
            yield f"Real data are mixed with those of tests or simulations: {quoted(made_up)}."
        if len({part.codebook.rates for part in self.parts}) > 1:
            yield "The sessions differ in their currency, show-up fee or value of a point."
