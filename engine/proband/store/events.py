"""Defines an event of the log, and the names that are stored in it.

`payloads` has the keys of each kind's payload, and docs/storage.md explains them.
"""

from enum import StrEnum
from typing import Any, NamedTuple, TypeVar, cast

from proband.core.position import Scope

P = TypeVar("P")


class EventKind(StrEnum):
    """Says what happened in an event. The values are stored, so none may change."""

    OPENED = "opened"
    CONFIGURED = "configured"
    ADOPTED = "adopted"
    CLOSED = "closed"
    REOPENED = "reopened"
    PAUSED = "paused"
    UNPAUSED = "unpaused"
    JOINED = "joined"
    IDENTIFIED = "identified"
    SPOKE = "spoke"
    ARRIVED = "arrived"
    QUEUED = "queued"
    LEFT = "left"
    """A player left a page. Someone who leaves the study has an `ENDED` event."""
    MATCHED = "matched"
    UNSEATED = "unseated"
    REPLACED = "replaced"
    INHERITED = "inherited"
    ACTED = "acted"
    SET = "set"
    PAID = "paid"
    RECORDED = "recorded"
    RECEIVED = "received"
    REPLIED = "replied"
    ASSIGNED = "assigned"
    UNASSIGNED = "unassigned"
    WENT_BACK = "went_back"
    WITHDRAWN = "withdrawn"
    RESTORED = "restored"
    CLOCK_SET = "clock_set"
    CLOCK_STOPPED = "clock_stopped"
    LOADING = "loading"
    LOADED = "loaded"
    TIME_RETURNED = "time_returned"
    GONE = "gone"
    RETURNED = "returned"
    UNJUDGED = "unjudged"
    """A validator crashed, so the input could be neither accepted nor refused."""
    PARKED = "parked"
    RESUMED = "resumed"
    ENDED = "ended"
    INTERVENED = "intervened"
    SEATED = "seated"
    HOLD_SET = "hold_set"
    HELD = "held"
    MESSAGED = "messaged"
    READ = "read"
    CORRECTED = "corrected"
    ADJUSTED = "adjusted"
    SHOWN = "shown"
    SENT = "sent"
    PROMPTED = "prompted"
    TROUBLE = "trouble"
    FLAGGED = "flagged"
    ERASED = "erased"
    SCHEDULED = "scheduled"
    RESTED = "rested"
    OPENED_EARLY = "opened_early"
    BEGAN = "began"
    WAVE_ENDED = "wave_ended"
    MAILED = "mailed"
    MAIL_CHOSEN = "mail_chosen"
    STOCKED = "stocked"
    CLAIMED = "claimed"
    FREED = "freed"
    USED = "used"
    CONTRIBUTED = "contributed"
    REVIEWED = "reviewed"
    CODING_DEFINED = "coding_defined"
    CODED = "coded"
    REGISTERED = "registered"
    RUN_PREPARED = "run_prepared"
    RUN_PAID = "run_paid"
    RUN_REVERSED = "run_reversed"
    DELETED = "deleted"
    """A test session was deleted. This event belongs to no session."""


class Cause(StrEnum):
    """Says who or what brought an event about."""

    PARTICIPANT = "participant"
    AGENT = "agent"
    CLOCK = "clock"
    SERVER = "server"
    ADMIN = "admin"


class RunKind(StrEnum):
    """Says what made study code run and write events. The values are stored."""

    WALK = "walk"
    """A player goes through steps."""
    GATE = "gate"
    """Waiting players are released."""
    MATCH = "match"
    """Groups are formed."""
    ACTION = "action"
    """A player uses a page's action."""
    BUTTON = "button"
    """The admin presses one of the study's own buttons."""
    TICK = "tick"
    """A page's `on_tick` function runs."""
    LEAVE = "leave"
    """A `Match`'s `on_leave` function runs."""


class ValueSource(StrEnum):
    """Says where a variable's value came from."""

    SUBMITTED = "submitted"
    DRAFT = "draft"
    DEFAULT = "default"
    AGENT = "agent"
    ADMIN = "admin"
    CODE = "code"
    FLOW = "flow"
    """A loop's counter or item, a random order, or the seconds on a page."""
    DECISION = "decision"
    """A result that steered the flow, such as a condition's. Exports have it only in the log."""
    ASSIGNED = "assigned"
    TRIES = "tries"
    BROWSER = "browser"
    """The time zone that a person's browser has named."""
    INHERITED = "inherited"
    """A copy that an agent got from the person whom it joined or replaced."""


ERASED = "[erased]"
"""The text that an erasure leaves in place of what it removed."""

ANSWERS = frozenset(
    {
        ValueSource.SUBMITTED,
        ValueSource.DRAFT,
        ValueSource.DEFAULT,
        ValueSource.AGENT,
        ValueSource.ADMIN,
    }
)
UNDONE_BY_BACK = (*sorted(ANSWERS), ValueSource.FLOW, ValueSource.DECISION, ValueSource.ASSIGNED)


class Event(NamedTuple):
    """Records one thing that happened in a session. It is one row of the log."""

    session: str
    time: float
    subject: str
    kind: str
    step: str
    scope: Scope
    version: str
    cause: str
    owner: int | None
    """The participant whose data the payload holds, if anyone's."""
    personal: bool
    payload: dict[str, Any]
    seq: int = 0
    run: int | None = None
    """For a later event of a run of study code, the `seq` of that run's first event."""
    call: list[Any] | None = None
    """For the first event of a run, the arguments of `SessionContext.replayable`."""

    def read(self, payload_class: type[P]) -> P:
        """Return the payload, typed as one of the classes in `payloads`. Nothing is converted."""
        return cast(P, self.payload)

    @property
    def erased(self) -> bool:
        """Whether an erasure has changed its payload."""
        return "erased" in self.payload
