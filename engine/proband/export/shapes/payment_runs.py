"""Reads a session's payment runs from its log, and works out what each person still has to get.

A run is first prepared, which fixes its list. It is then marked as paid, or reversed.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from enum import StrEnum
from typing import Any, NamedTuple

from proband.core.ids import SESSION
from proband.export.shapes.payments import PaymentDue, payments_due
from proband.export.snapshot import Sheet, Snapshot, moment
from proband.runtime.sessions.lifecycle import NotFound
from proband.store import payloads
from proband.store.events import Event, EventKind
from proband.store.transaction import Transaction

RUN_EVENTS = (EventKind.RUN_PREPARED, EventKind.RUN_PAID, EventKind.RUN_REVERSED)


class PayMethod(StrEnum):
    """Says how a run's money reaches people. The values are stored."""

    DIRECT = "direct"
    """In cash, or through a finance office."""
    PANEL = "panel"


class RunLine(NamedTuple):
    """Holds what one participant gets in one run."""

    number: int
    amount: Decimal
    fee: Decimal
    """The part of the amount that is a show-up fee or the fee of a wave."""
    by_panel: Decimal
    """The part of the amount that a panel pays by itself, and so is on no list."""

    @classmethod
    def in_full(cls, due: PaymentDue) -> "RunLine":
        """Return the line that lists all that a person is owed, with the fee."""
        return cls(due.player.number, due.owed, min(due.owed, due.fee), due.fee * 0)

    @property
    def listed(self) -> Decimal:
        return self.amount - self.by_panel


@dataclass(frozen=True)
class PaymentRun:
    """Holds one payment run, with the events that prepared, paid and reversed it."""

    number: int
    method: PayMethod
    lines: list[RunLine]
    rate: Decimal | None
    prepared: Event
    paid: Event | None = None
    reversal: Event | None = None

    @property
    def state(self) -> str:
        if self.reversal:
            return "reversed" if self.paid else "cancelled"
        return "paid" if self.paid else "prepared"

    @property
    def reason(self) -> str | None:
        return self.reversal.read(payloads.RunReversed)["reason"] if self.reversal else None

    @property
    def total(self) -> Decimal:
        return sum((line.amount for line in self.lines), Decimal(0))


class Balance(NamedTuple):
    """Compares what one person is owed with what the runs have for them."""

    paid: Decimal
    prepared: Decimal
    """What they are to get in runs that are not marked as paid yet."""
    still_owed: Decimal
    """What the next run would have for them."""
    overpaid: Decimal


class Ledger:
    """Holds all payment runs of one session."""

    def __init__(self, tx: Transaction, session: str) -> None:
        self.runs: dict[int, PaymentRun] = {}
        for event in tx.log.of_kinds(session, SESSION, *RUN_EVENTS):
            number = event.payload["number"]
            if event.kind == EventKind.RUN_PREPARED:
                self.runs[number] = _prepared_run(event)
            elif event.kind == EventKind.RUN_PAID:
                self.runs[number] = replace(self.runs[number], paid=event)
            else:
                self.runs[number] = replace(self.runs[number], reversal=event)
        self._lines = defaultdict[int, list[tuple[str, RunLine]]](list)
        for run in self.runs.values():
            for line in run.lines:
                self._lines[line.number].append((run.state, line))

    def require(self, number: int) -> PaymentRun:
        if number not in self.runs:
            raise NotFound(f"The session has no payment run {number}.")
        return self.runs[number]

    def balance(self, due: PaymentDue) -> Balance:
        paid, prepared = self._sums(due, ["paid"])[0], self._sums(due, ["prepared"])[0]
        zero = due.owed * 0  # It has the currency's decimals.
        return Balance(
            paid, prepared, max(zero, due.owed - paid - prepared), max(zero, paid - due.owed)
        )

    def remaining(self, due: PaymentDue) -> PaymentDue:
        """Return what is due without all that is in a run. So no money is ever on two lists."""
        return self._without(due, ["paid", "prepared"])

    def unpaid(self, due: PaymentDue) -> PaymentDue:
        """Return what is due without what is marked as paid."""
        return self._without(due, ["paid"])

    def _without(self, due: PaymentDue, states: Collection[str]) -> PaymentDue:
        (amount, fees), zero = self._sums(due, states), due.owed * 0
        if not amount:
            return due
        owed = max(zero, due.owed - amount)
        fee = max(zero, due.fee - fees) if owed else zero
        return PaymentDue(due.player, owed, owed - fee, owed, fee)

    def _sums(self, due: PaymentDue, states: Collection[str]) -> tuple[Decimal, Decimal]:
        """Return a person's amounts and fees in the runs that are in one of these states."""
        lines = [line for state, line in self._lines.get(due.player.number, ()) if state in states]
        zero = due.owed * 0
        return sum((one.amount for one in lines), zero), sum((one.fee for one in lines), zero)


def _prepared_run(event: Event) -> PaymentRun:
    given = event.read(payloads.RunPrepared)
    lines = [RunLine(number, *map(Decimal, amounts)) for number, *amounts in given["lines"]]
    rate = Decimal(given["rate"]) if given["rate"] else None
    return PaymentRun(given["number"], PayMethod(given["method"]), lines, rate, event)


def payment_runs(snapshot: Snapshot, only: int | None = None) -> Sheet:
    """Build the shape `payment_runs`, which has a row for each person in each run."""
    tx, session, currency = snapshot.tx, snapshot.session.name, snapshot.codebook.currency

    def rows() -> Iterator[list[Any]]:
        for run in Ledger(tx, session).runs.values():
            events = run.prepared, run.paid, run.reversal
            times = [moment(event.time) if event else None for event in events]
            for line in run.lines if only in (None, run.number) else ():
                player = tx.state.player(session, line.number)
                yield [
                    *(session, run.number, line.number, player.label, player.seat),
                    *(line.amount, line.by_panel, currency, str(run.method), run.state),
                    *(*times, run.reason),
                ]

    columns = ["session", "run", "participant", "label", "seat", "amount", "by_panel", "currency"]
    return Sheet([*columns, "method", "state", "prepared", "paid", "reversed", "reason"], rows())


def balances(snapshot: Snapshot) -> Sheet:
    """Build the shape `balances`, which says of each person what is paid and what is not."""
    ledger, currency = Ledger(snapshot.tx, snapshot.session.name), snapshot.codebook.currency
    rows = (
        [p.session, p.number, p.label, p.seat, p.status, due.owed, *ledger.balance(due), currency]
        for due in payments_due(snapshot)
        for p in [due.player]
    )
    columns = ["session", "participant", "label", "seat", "status", "owed"]
    return Sheet([*columns, *Balance._fields, "currency"], rows)
