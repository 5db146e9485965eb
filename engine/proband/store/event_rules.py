"""Holds what the rest of Proband must know about each kind of event, in one table.

A new kind of event needs an entry here. Otherwise it would be written under too narrow a lock,
replayed with wrong references, or missed by an erasure.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from proband.store import payloads
from proband.store.events import EventKind
from proband.store.lock_scope import LockScope


@dataclass(frozen=True)
class EventRules:
    """The facts about one kind of event."""

    payload: type
    """The TypedDict that describes its payload."""
    lock_scope: LockScope = LockScope.OWN_GROUP
    """The least that must be locked to write it. `locking` may ask for more, by its payload."""
    reference: str | None = None
    """The key that holds the sequence number of another event. A replay renumbers it."""
    texts: tuple[str, ...] = ()
    """The keys that hold a text, which may quote a participant. An erasure masks them."""
    values: tuple[str, ...] = ()
    """The keys that hold values by name. An erasure masks or removes them one by one."""


_MODEL_TEXTS = ("system", "page", "request", "reply", "reasons", "thinking", "problem", "note")

RULES: Mapping[str, EventRules] = {
    EventKind.OPENED: EventRules(payloads.Opened, LockScope.SESSION),
    EventKind.CONFIGURED: EventRules(payloads.Configured, LockScope.SESSION),
    EventKind.ADOPTED: EventRules(payloads.Adopted, LockScope.SESSION),
    EventKind.REGISTERED: EventRules(payloads.Registered, LockScope.SESSION),
    EventKind.CLOSED: EventRules(payloads.Empty, LockScope.SESSION),
    EventKind.REOPENED: EventRules(payloads.Empty, LockScope.SESSION),
    EventKind.PAUSED: EventRules(payloads.Empty, LockScope.SESSION),
    EventKind.UNPAUSED: EventRules(payloads.Empty, LockScope.SESSION),
    EventKind.JOINED: EventRules(payloads.Joined, LockScope.COUNTERS),
    EventKind.IDENTIFIED: EventRules(payloads.Identified),
    EventKind.SPOKE: EventRules(payloads.Spoke),
    EventKind.ARRIVED: EventRules(payloads.Arrived, reference="back"),
    EventKind.QUEUED: EventRules(payloads.Queued),
    EventKind.LEFT: EventRules(payloads.Left),
    EventKind.MATCHED: EventRules(payloads.Matched, LockScope.COUNTERS),
    EventKind.UNSEATED: EventRules(payloads.Unseated),
    EventKind.REPLACED: EventRules(payloads.Replaced, LockScope.SESSION),
    EventKind.INHERITED: EventRules(payloads.Inherited),
    EventKind.ACTED: EventRules(payloads.Acted, values=("values",)),
    EventKind.SET: EventRules(payloads.Set, values=("values",)),
    EventKind.PAID: EventRules(payloads.Paid, texts=("reason",)),
    EventKind.RECORDED: EventRules(payloads.Recorded, values=("row",)),
    EventKind.RECEIVED: EventRules(payloads.Received),
    EventKind.REPLIED: EventRules(payloads.Replied, values=("values",)),
    EventKind.ASSIGNED: EventRules(payloads.Assigned, LockScope.COUNTERS),
    EventKind.UNASSIGNED: EventRules(payloads.Empty, LockScope.COUNTERS),
    EventKind.WENT_BACK: EventRules(payloads.WentBack, reference="to"),
    EventKind.WITHDRAWN: EventRules(payloads.Withdrawn, reference="since"),
    EventKind.RESTORED: EventRules(payloads.Empty),
    EventKind.CLOCK_SET: EventRules(payloads.ClockSet),
    EventKind.CLOCK_STOPPED: EventRules(payloads.Empty),
    EventKind.LOADING: EventRules(payloads.Loading),
    EventKind.LOADED: EventRules(payloads.Loaded),
    EventKind.TIME_RETURNED: EventRules(payloads.TimeReturned, LockScope.SESSION),
    EventKind.GONE: EventRules(payloads.Empty, LockScope.COUNTERS),
    EventKind.RETURNED: EventRules(payloads.Empty, LockScope.COUNTERS),
    EventKind.UNJUDGED: EventRules(payloads.Unjudged, values=("typed",)),
    EventKind.PARKED: EventRules(
        payloads.Parked, reference="unjudged", texts=("error", "traceback")
    ),
    EventKind.RESUMED: EventRules(payloads.Resumed),
    EventKind.ENDED: EventRules(payloads.Ended, texts=("code",)),
    EventKind.INTERVENED: EventRules(payloads.Intervened, texts=("reason",), values=("values",)),
    EventKind.SEATED: EventRules(payloads.Seated),
    EventKind.HOLD_SET: EventRules(payloads.HoldSet),
    EventKind.HELD: EventRules(payloads.Empty),
    EventKind.MESSAGED: EventRules(payloads.Messaged, reference="after", texts=("text",)),
    EventKind.READ: EventRules(payloads.Empty),
    EventKind.CORRECTED: EventRules(payloads.Corrected, reference="of", values=("values",)),
    EventKind.ADJUSTED: EventRules(payloads.Adjusted),
    EventKind.SHOWN: EventRules(payloads.Shown, texts=("page",)),
    EventKind.SENT: EventRules(
        payloads.Sent, texts=("system", "page", "request"), values=("masked",)
    ),
    EventKind.PROMPTED: EventRules(payloads.Prompted, texts=_MODEL_TEXTS, values=("masked",)),
    EventKind.TROUBLE: EventRules(payloads.Trouble, LockScope.SESSION),
    EventKind.FLAGGED: EventRules(payloads.Flagged),
    EventKind.ERASED: EventRules(payloads.Erased, LockScope.SESSION),
    EventKind.SCHEDULED: EventRules(payloads.Scheduled),
    EventKind.RESTED: EventRules(payloads.Empty),
    EventKind.OPENED_EARLY: EventRules(payloads.Empty),
    EventKind.BEGAN: EventRules(payloads.Empty),
    EventKind.WAVE_ENDED: EventRules(payloads.WaveEnded),
    EventKind.MAILED: EventRules(payloads.Mailed),
    EventKind.MAIL_CHOSEN: EventRules(payloads.MailChosen),
    EventKind.STOCKED: EventRules(payloads.Stocked, LockScope.SESSION),
    EventKind.CLAIMED: EventRules(payloads.Claimed, LockScope.COUNTERS),
    EventKind.FREED: EventRules(payloads.Empty, LockScope.COUNTERS),
    EventKind.USED: EventRules(payloads.Used, LockScope.COUNTERS),
    EventKind.CONTRIBUTED: EventRules(payloads.Contributed, LockScope.COUNTERS, values=("values",)),
    EventKind.REVIEWED: EventRules(payloads.Reviewed, LockScope.SESSION),
    EventKind.CODING_DEFINED: EventRules(payloads.CodingDefined, LockScope.SESSION),
    EventKind.CODED: EventRules(payloads.Coded, LockScope.SESSION, values=("values",)),
    EventKind.RUN_PREPARED: EventRules(payloads.RunPrepared, LockScope.SESSION),
    EventKind.RUN_PAID: EventRules(payloads.RunPaid, LockScope.SESSION),
    EventKind.RUN_REVERSED: EventRules(payloads.RunReversed, LockScope.SESSION, texts=("reason",)),
    EventKind.DELETED: EventRules(payloads.Empty, LockScope.SESSION),
}
