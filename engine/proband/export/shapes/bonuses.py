"""Builds the shape `bonuses`, the list of IDs and amounts from which a panel pays people."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property

from proband.core.errors import ProbandError, counted
from proband.core.numbers import Rates
from proband.export.shapes.payment_runs import Ledger, RunLine
from proband.export.shapes.payments import PaymentDue, payments_due
from proband.export.snapshot import Sheet, Snapshot
from proband.runtime.sessions.joining import PROLIFIC_ID
from proband.store.queries.state import PlayerState

_PROLIFIC_CURRENCIES = ("GBP", "USD")
_SCREENED_OUT = "screened_out"
_MOST_NAMED = 20


@dataclass(frozen=True)
class BonusList:
    """Works out what a panel must pay each person, on top of what it pays by itself.

    If anyone in the session has a Prolific ID, the list follows Prolific's rules. Prolific refuses
    a whole list for one unknown ID, reads every amount as pounds or dollars, and does not pay its
    fixed reward to those who are screened out.
    """

    dues: Sequence[PaymentDue]
    """Everyone in the session, whether they are to be listed or not."""
    rates: Rates
    is_chosen: Callable[[PlayerState], bool] = lambda player: not player.active
    """Says who may be listed. By default active people are not, since they may still earn more."""
    pays_fee: Mapping[str, bool] = field(default_factory=dict)
    """Whether the panel pays the show-up fee, for each status for which the researcher has said."""
    exchange_rate: Decimal | None = None
    """What one unit of the study's currency is worth in Prolific's."""

    @cached_property
    def for_prolific(self) -> bool:
        return any(PROLIFIC_ID.fullmatch(due.player.label or "") for due in self.dues)

    @property
    def needs_exchange(self) -> bool:
        """Whether the study pays in a currency that Prolific would take for another."""
        return self.for_prolific and self.rates.currency not in (None, *_PROLIFIC_CURRENCIES)

    @property
    def lacks_rate(self) -> bool:
        return self.needs_exchange and self.exchange_rate is None

    def panel_pays_fee(self, status: str) -> bool:
        return self.pays_fee.get(status, not (self.for_prolific and status == _SCREENED_OUT))

    @cached_property
    def rows(self) -> list[tuple[str, Decimal]]:
        """The ID and the amount of each person on the list. It is empty while a rate is lacking."""
        if self.lacks_rate:
            return []
        return [
            (label.lower() if self.for_prolific else label, amount)
            for due, amount in self._earners
            if (label := self._id_of(due))
        ]

    @property
    def total(self) -> Decimal:
        return sum((amount for _, amount in self.rows), Decimal(0))

    def warnings(self) -> Iterator[str]:
        """Yield what the researcher must know before paying from the list."""
        numbers = [due.player.number for due, _ in self._earners if not self._id_of(due)]
        if numbers and (self.rows or self.for_prolific):
            named = ", ".join(map(str, numbers[:_MOST_NAMED]))
            yield (
                f"Left out, with money to get but no {'Prolific ' * self.for_prolific}ID: "
                f"participant{'s' * (len(numbers) > 1)} {named}"
                f"{' and others' * (len(numbers) > _MOST_NAMED)}."
            )
        statuses = [due.player.status for due, _ in self._earners if due.fee and self._id_of(due)]
        unpaid = [status for status in statuses if not self.panel_pays_fee(status)]
        if unpaid:
            yield (
                f"The list includes the show-up fee for {counted(len(unpaid), 'person', 'people')} "
                f"({', '.join(sorted(set(unpaid)))}), because the panel does not pay it to them. "
                "If they are not to get it, untick their status on the Payment tab."
            )
        if self.rows and self.for_prolific and self.rates.currency is None:
            yield "The study has no currency. Prolific reads these amounts as pounds or dollars."

    def run_lines(self) -> Iterator[RunLine]:
        """Yield what each person gets through the panel, with the fees that it pays by itself."""
        self._require_rate()
        for due in self.dues:
            if due.owed and self.is_chosen(due.player) and self._id_of(due):
                if self.panel_pays_fee(due.player.status):
                    yield RunLine(due.player.number, max(due.owed, due.fee), due.fee, due.fee)
                else:
                    yield RunLine.in_full(due)

    def sheet(self) -> Sheet:
        """Return the list as a table without a header. Raise `ProbandError` if it lacks a rate."""
        self._require_rate()
        rows = ([*row] for row in self.rows)
        return Sheet(["label", "bonus"], rows, headless=True, warnings=[*self.warnings()])

    def _require_rate(self) -> None:
        if self.lacks_rate:
            raise ProbandError(
                f"The study pays in {self.rates.currency}, and Prolific would read the amounts as "
                "pounds or dollars.\nEnter an exchange rate first, on the Payment tab."
            )

    @cached_property
    def _earners(self) -> list[tuple[PaymentDue, Decimal]]:
        """Those who are to get something, with the amount."""
        amounts = ((due, self._amount(due)) for due in self.dues if self.is_chosen(due.player))
        return [(due, amount) for due, amount in amounts if amount > 0]

    def _amount(self, due: PaymentDue) -> Decimal:
        amount = due.bonus if self.panel_pays_fee(due.player.status) else due.owed
        return exchanged(amount, self.rates, self.exchange_rate if self.needs_exchange else None)

    def _id_of(self, due: PaymentDue) -> str | None:
        """Return the person's label, if it is one by which the panel can pay them."""
        label = due.player.label
        return None if self.for_prolific and not PROLIFIC_ID.fullmatch(label or "") else label


def exchanged(amount: Decimal, rates: Rates, rate: Decimal | None) -> Decimal:
    """Return an amount in the panel's currency, or as it is if there is no `rate`."""
    return replace(rates, currency=None).rounded(amount * rate) if rate else amount


def bonuses(snapshot: Snapshot) -> Sheet:
    """Build the shape `bonuses`, which has everyone's whole bonus, whether it is paid or not."""
    sheet = BonusList([*payments_due(snapshot)], snapshot.codebook.rates).sheet()
    if any(not run.reversal for run in Ledger(snapshot.tx, snapshot.session.name).runs.values()):
        warning = (
            "This list includes money that is in a payment run already. For what is still owed, "
            "use the admin's Payment tab."
        )
        return replace(sheet, warnings=[*sheet.warnings, warning])
    return sheet
