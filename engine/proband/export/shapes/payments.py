"""Works out what each person is owed, and builds the shape `payments`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal

from proband.core.codebook import Codebook
from proband.core.statuses import TOOK_PART
from proband.export.snapshot import Sheet, Snapshot, tidy
from proband.runtime.variables.fee import gets_fee
from proband.store.queries.state import PlayerState
from proband.store.transaction import Transaction


@dataclass(frozen=True)
class PaymentDue:
    """Holds the money that one participant is owed."""

    player: PlayerState
    payment: Decimal
    """The fees, the points as money, and the corrections. It can be below zero."""
    bonus: Decimal
    """The payment without the fees."""
    owed: Decimal
    """The payment, or zero if that is below zero. Every total and receipt uses this."""
    fee: Decimal
    """The fees of their waves, and their show-up fee unless their `End` has `fee=False`."""


def payment_due(tx: Transaction, codebook: Codebook, player: PlayerState) -> PaymentDue:
    """Return what one person is owed. `codebook` must cover all of the session's versions."""
    rates = codebook.rates
    may_lack_fee = codebook.has_ending_without_fee or player.status == TOOK_PART
    with_fee = not may_lack_fee or gets_fee(tx, player)
    waves = tx.waves.fees(player.session, player.number) if codebook.waves else Decimal(0)
    fee = rates.rounded(waves + (rates.show_up_fee if with_fee else 0))
    payment = rates.payment(player.payoff, player.adjustment + waves, with_fee)
    owed = payment if payment > 0 else rates.rounded(Decimal(0))
    return PaymentDue(player, payment, payment - fee, owed, fee)


def payments_due(snapshot: Snapshot) -> Iterator[PaymentDue]:
    """Yield what each person is owed, leaving out agents."""
    tx, codebook = snapshot.tx, snapshot.codebook
    players = snapshot.throttle.through(tx.state.players(snapshot.session.name))
    return (payment_due(tx, codebook, player) for player in players if player.human)


def total_owed(dues: Iterable[PaymentDue]) -> Decimal:
    return sum((due.owed for due in dues), Decimal(0))


def payments(snapshot: Snapshot) -> Sheet:
    """Build the shape `payments`, which has a row for each person."""
    columns = ["session", "participant", "label", "seat", "status", "code"]
    rows = (
        [
            *(p.session, p.number, p.label, p.seat, p.status, p.code),
            *(tidy(p.payoff), p.adjustment, due.bonus, due.payment),
            *(snapshot.codebook.currency, due.owed),
        ]
        for due in payments_due(snapshot)
        for p in [due.player]
    )
    return Sheet([*columns, "payoff", "adjustment", "bonus", "payment", "currency", "owed"], rows)
