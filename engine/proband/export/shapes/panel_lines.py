"""Builds the lines of IDs and amounts by which a panel pays one payment run."""

from dataclasses import dataclass
from decimal import Decimal

from proband.core.numbers import Rates
from proband.export.results.submissions import submission_ids
from proband.export.shapes.bonuses import exchanged
from proband.export.shapes.payment_runs import PaymentRun, PayMethod
from proband.export.snapshot import Sheet
from proband.runtime.sessions.joining import PROLIFIC_ID
from proband.store.transaction import Transaction


@dataclass(frozen=True)
class PanelLines:
    """Holds a run's amounts in the panel's currency, by participant's ID and by submission's ID."""

    by_participant: list[tuple[str, Decimal]]
    by_submission: list[tuple[str, Decimal]]
    """This is empty unless everyone's link had a SESSION_ID. Someone's latest is used."""
    erased: list[int]
    """The numbers of those who are missing from the lines, since their label has been erased."""

    def sheet(self, by_submission: bool) -> Sheet:
        rows = self.by_submission if by_submission else self.by_participant
        return Sheet(["id", "bonus"], [[*row] for row in rows], headless=True)


def panel_lines(tx: Transaction, run: PaymentRun, rates: Rates) -> PanelLines:
    people, submissions, erased = [], [], []
    for line in run.lines if run.method is PayMethod.PANEL else ():
        if not (amount := exchanged(line.listed, rates, run.rate)):
            continue
        player = tx.state.player(run.prepared.session, line.number)
        if not (label := player.label):
            erased.append(line.number)
            continue
        people.append((label.lower() if PROLIFIC_ID.fullmatch(label) else label, amount))
        submissions += [(id, amount) for _, id in [*submission_ids(tx, player)][-1:]]
    return PanelLines(people, submissions if len(submissions) == len(people) else [], erased)
