"""Carries out an erasure. It needs no study code, and the database may be in use meanwhile."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile

from proband.audit.erase.one_person import OnePerson
from proband.audit.erase.personal_fields import PersonalFields
from proband.core.codebook import Codebook
from proband.core.ids import SESSION
from proband.core.position import Position
from proband.core.statuses import REMOVED
from proband.export.shapes.payment_runs import Ledger
from proband.export.shapes.payments import payment_due, total_owed
from proband.export.throttle import Throttle
from proband.runtime.admin.commands import NotApplicable
from proband.runtime.admin.interventions import require_player
from proband.runtime.claims.review import review
from proband.runtime.context import EventWriter
from proband.runtime.flow.ending import finish
from proband.runtime.sessions.lifecycle import codebook_of, require_session
from proband.store import payloads
from proband.store.database import Database
from proband.store.events import Cause, Event, EventKind
from proband.store.queries.state import PlayerState, SessionState
from proband.store.sql import Unavailable
from proband.store.transaction import Transaction
from proband.study.text.language import Language

Clock = Callable[[], float]
Write = Callable[[Transaction], None]
DONE = "Erased. Earlier backups, exports and archives still have the data."
_CANNOT_BE_UNDONE = "It cannot be undone."


def consequences(tx: Transaction, name: str, number: int | None) -> list[str]:
    """Return the sentences to show before an erasure, which say what it will do.

    `number` is as for `erase`. Raises NotApplicable if the erasure is not possible.
    """
    session = require_session(tx, name)
    codebook = codebook_of(tx, session)
    where = f'the session "{name}" of "{codebook.title}"'
    if number is None:
        _require_nobody_present(tx, name)
        fields = codebook.personal_fields
        return [
            f"This erases the labels and panel IDs of everyone ({session.people:,}) in {where}"
            + (f", and their answers to {', '.join(fields)}." if fields else "."),
            *_money_owed(tx, session, codebook, tx.state.players(name)),
            "Pay them first: afterwards nobody can be told apart by a label.",
            _CANNOT_BE_UNDONE,
        ]
    player = _require_person(tx, name, number)
    seats = tx.groups.members(name, player.group) if player.group else []
    others = (tx.state.player(name, seat.number) for seat in seats if seat.number != number)
    partners = ", ".join(str(other.number) for other in others if other.active and other.human)
    who = ", ".join(filter(None, [player.label and f'label "{player.label}"', player.status]))
    lines = [f"This erases the data of participant {number} ({who}) in {where}."]
    if owed := _money_owed(tx, session, codebook, [player]):
        lines += [*owed, "Pay them first: afterwards they have no label, seat or completion code."]
    lines += ["They are removed from the study."] * player.active
    if partners:
        lines.append(f"Their group is still playing, and may end early: participant {partners}.")
    return [*lines, _CANNOT_BE_UNDONE]


def _money_owed(
    tx: Transaction, session: SessionState, codebook: Codebook, players: Iterable[PlayerState]
) -> list[str]:
    """Return a sentence on what these players are owed, or none if that is nothing."""
    rates = codebook.rates
    dues = (payment_due(tx, codebook, p) for p in players if p.human and not p.erased)
    total = total_owed(map(Ledger(tx, session.name).unpaid, dues))
    if session.test or not total:
        return []
    return [f"They are owed {Language('en', {}, {}, rates).money(total)}, unless you have paid it."]


def erase(
    db: Database, name: str, number: int | None, clock: Clock, also: Write = lambda tx: None
) -> None:
    """Erase participant `number`'s data, or if it is None, all labels and personal fields.

    What `also` writes is committed together with the erasure.
    """
    if number is None:
        _erase_personal(db, name, clock, also)
    else:
        _erase_person(db, name, number, clock, also)


def _require_person(tx: Transaction, name: str, number: int) -> PlayerState:
    player = require_player(tx, require_session(tx, name), number)
    if not player.human:
        raise NotApplicable(f"Participant {number} is an agent.\nOnly people can be erased.")
    return player


def _erase_person(db: Database, name: str, number: int, clock: Clock, also: Write) -> None:
    """Remove a participant from the study if they are still active, then erase their data."""
    with db.write() as tx:
        player = _require_person(tx, name, number)
        if player.active:
            writer = EventWriter(tx, require_session(tx, name), clock(), Cause.ADMIN)
            finish(writer, number, REMOVED, None, Position(f"end_{REMOVED}"), player.position)
            # A clock that is due at once makes a running server deal with the players who are
            # waiting for this one.
            writer.emit(
                EventKind.CLOCK_SET,
                player.key,
                payload=payloads.ClockSet(due=writer.now, fixed=True),
            )

    def forget(tx: Transaction) -> None:
        tx.erasure.forget_person(name, number, player.label)
        also(tx)

    with db.read() as tx:
        redaction = OnePerson(tx, require_session(tx, name), number)
    _rewrite(db, name, player.key, redaction, forget, clock)


def _require_nobody_present(tx: Transaction, name: str) -> None:
    """Raise NotApplicable if any person in the session is active and not gone."""
    present = (p for p in tx.state.active(require_session(tx, name).name) if p.human and not p.gone)
    if numbers := [str(player.number) for player in present]:
        raise NotApplicable(
            f'Some participants are still taking part in "{name}": {", ".join(numbers[:10])}.\n'
            "Wait until they have ended or count as gone, or remove them."
        )


def _erase_personal(db: Database, name: str, clock: Clock, also: Write) -> None:
    with db.read() as tx:
        _require_nobody_present(tx, name)
        redaction = PersonalFields(tx, require_session(tx, name))

    def forget(tx: Transaction) -> None:
        _require_nobody_present(tx, name)
        tx.erasure.forget_personal(name, redaction.fields)
        also(tx)

    _rewrite(db, name, SESSION, redaction, forget, clock)


def _rewrite(
    db: Database,
    name: str,
    subject: str,
    redaction: OnePerson | PersonalFields,
    forget: Write,
    clock: Clock,
) -> None:
    """Apply a redaction to the session's log, record the erasure, and purge the database.

    The log is searched without the write lock, so that participants are not held up. Only the
    events that were added meanwhile are searched with it. `forget` deletes what is kept outside the
    log, in the same transaction as the changes.
    """
    source_players, throttle = dict[str, set[str]](), Throttle()

    def noting_inheritance(events: Iterator[Event]) -> Iterator[Event]:
        """Yield the events, noting whose values each agent has copied, directly or not."""
        for event in events:
            if event.kind == EventKind.INHERITED:
                source_player = event.read(payloads.Inherited)["from"]
                source_players.setdefault(event.subject, set()).update(
                    [source_player], source_players.get(source_player, ())
                )
            yield event

    with db.write() as tx:
        last, erasures = tx.log.last(), require_session(tx, name).erasures
    with db.read() as tx:

        def so_far() -> Iterator[Event]:
            events = takewhile(lambda event: event.seq <= last, tx.log.events(name))
            return noting_inheritance(throttle.through(events))

        changes = list(redaction.changes(so_far))
    with db.write() as tx:
        # These changes start from the old payloads, so they would bring back what another erasure
        # has removed since.
        if require_session(tx, name).erasures != erasures:
            raise NotApplicable(
                "Another erasure ran at the same time, so this one was cancelled.\nErase again."
            )
        changes += redaction.changes(lambda: noting_inheritance(tx.log.events(name, after=last)))
        copy_holders = defaultdict[str, list[str]](list)
        for copy_holder, units in source_players.items():
            for unit in units:
                copy_holders[unit].append(copy_holder)
        forget(tx)
        for event, payload in changes:
            tx.erasure.replace(event, payload, copy_holders[event.subject])
        writer = EventWriter(tx, require_session(tx, name), clock(), Cause.ADMIN)
        # Nobody must be given an item that has lost its value, or has a mask in it.
        for added in (e.payload for e, _ in changes if e.kind == EventKind.CONTRIBUTED):
            review(writer, added["collection"], added["item"], passed=False)
        writer.emit(EventKind.ERASED, subject, payload=payloads.Erased(events=len(changes)))
    try:
        db.purge()
    except Unavailable as error:
        raise Unavailable(
            "The data are erased from every table, but traces may be left in the database's "
            f"files. {error}\n"
            "Erase again once that is solved."
        ) from error
