"""Prepares payment runs, marks them as paid, and reverses them. Proband moves no money.

None of this needs the study's code, so people can be paid after it is no longer served.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from decimal import Decimal

from proband.core.codebook import Codebook
from proband.core.errors import ProbandError, counted
from proband.core.ids import SESSION
from proband.export.shapes.bonuses import BonusList
from proband.export.shapes.payment_runs import Ledger, PayMethod, RunLine
from proband.export.shapes.payments import PaymentDue, payment_due
from proband.runtime.admin.commands import NotApplicable
from proband.runtime.admin.session_controls import DuplicateRequest, require_key
from proband.runtime.context import EventWriter
from proband.runtime.sessions.lifecycle import codebook_of, require_session
from proband.services.actor import Actor
from proband.store import payloads
from proband.store.accounts.activity import ActivityKind
from proband.store.database import Database
from proband.store.events import Cause, EventKind
from proband.store.queries.state import PlayerState

_LONGEST_REASON = 1_000


class RunExists(DuplicateRequest):
    """Raised when a request with the same key has prepared a run before."""

    def __init__(self, number: int) -> None:
        super().__init__(f"That has been done already. It made the payment run {number}.")
        self.number = number


@dataclass(frozen=True)
class PayChoice:
    """Says whom to pay. For a panel, it also says what the panel pays by itself."""

    statuses: Collection[str] | None = None
    """None stands for all statuses."""
    only: Collection[int] | None = None
    without: Collection[int] = ()
    pays_fee: Mapping[str, bool] = field(default_factory=dict)
    rate: Decimal | None = None

    def has_status(self, player: PlayerState) -> bool:
        return self.statuses is None or player.status in self.statuses

    def includes(self, player: PlayerState) -> bool:
        is_named = self.only is None or player.number in self.only
        return is_named and self.has_status(player) and player.number not in self.without

    def bonus_list(self, dues: Sequence[PaymentDue], codebook: Codebook) -> BonusList:
        """Return a panel's list. Active people are on it only in a study with waves."""

        def is_chosen(player: PlayerState) -> bool:
            return self.includes(player) and (not player.active or bool(codebook.waves))

        return BonusList(dues, codebook.rates, is_chosen, self.pays_fee, self.rate)


def prepare(
    db: Database, session: str, method: PayMethod, choice: PayChoice, key: str | None, actor: Actor
) -> int:
    """Put what the chosen people are still owed into a new run, and return its number."""
    require_key(key)
    with _writing(db, session, actor) as (writer, ledger):
        for run in (run for run in ledger.runs.values() if key == run.prepared.payload["key"]):
            if key:
                raise RunExists(run.number)
        tx, codebook = writer.tx, codebook_of(writer.tx, writer.session)
        people = [player for player in tx.state.players(session) if player.human]
        for number in sorted({*(choice.only or ()), *choice.without} - {p.number for p in people}):
            raise ProbandError(f"The session has no person with the number {number}.")
        dues = [ledger.remaining(payment_due(tx, codebook, player)) for player in people]
        bonuses, by_panel = choice.bonus_list(dues, codebook), method is PayMethod.PANEL
        lines = [*(bonuses.run_lines() if by_panel else _direct_lines(dues, choice))]
        if not lines:
            raise NotApplicable(
                "None of the chosen people has money to get that is not in a run already."
                + "\nA panel's run has only those who came with an ID and have ended." * by_panel
            )
        prepared = payloads.RunPrepared(
            number=len(ledger.runs) + 1,
            method=str(method),
            lines=[[line.number, *map(str, line[1:])] for line in lines],
            rate=str(choice.rate) if by_panel and bonuses.needs_exchange else None,
            key=key,
            by=actor.name,
        )
        writer.emit(EventKind.RUN_PREPARED, SESSION, payload=prepared)
        whom = counted(len(lines), "person", "people")
        _record(writer, actor, f"prepared, for {whom},", prepared["number"])
    return prepared["number"]


def _direct_lines(dues: Sequence[PaymentDue], choice: PayChoice) -> Iterator[RunLine]:
    for due in dues:
        if due.owed and choice.includes(due.player):
            yield RunLine.in_full(due)


def mark_paid(db: Database, session: str, number: int, actor: Actor) -> None:
    """Record that a run's money has gone out. Doing so a second time changes nothing."""
    with _writing(db, session, actor) as (writer, ledger):
        run = ledger.require(number)
        if run.reversal:
            raise NotApplicable(f"The payment run {number} was {run.state}.\nPrepare a new one.")
        if not run.paid:
            paid = payloads.RunPaid(number=number, by=actor.name)
            writer.emit(EventKind.RUN_PAID, SESSION, payload=paid)
            _record(writer, actor, "marked as paid", number)


def reverse(
    db: Database, session: str, number: int, reason: str, actor: Actor, unless_paid: bool = False
) -> None:
    """Take a run back, so that its money is owed again. A second time changes nothing.

    `unless_paid` is for someone who last saw the run before it was marked as paid.
    """
    with _writing(db, session, actor) as (writer, ledger):
        run, reason = ledger.require(number), reason.strip()
        if run.reversal:
            return
        if run.paid and unless_paid:
            raise NotApplicable("This run has been marked as paid meanwhile.\nReload the page.")
        if (run.paid and not reason) or len(reason) > _LONGEST_REASON:
            raise ProbandError(f"Give a reason, of up to {_LONGEST_REASON:,} characters.")
        reversal = payloads.RunReversed(number=number, reason=reason, by=actor.name)
        writer.emit(EventKind.RUN_REVERSED, SESSION, payload=reversal)
        _record(writer, actor, "reversed" if run.paid else "cancelled", number)


@contextmanager
def _writing(db: Database, session: str, actor: Actor) -> Iterator[tuple[EventWriter, Ledger]]:
    with db.write() as tx:
        writer = EventWriter(tx, require_session(tx, session), actor.clock(), Cause.ADMIN)
        yield writer, Ledger(tx, session)


def _record(writer: EventWriter, actor: Actor, verb: str, number: int) -> None:
    session = writer.session.name
    what = f'{verb} the payment run {number} of "{session}"'
    actor.record(writer.tx, ActivityKind.PAYMENT, what, session)
