"""This module lists the ways in which one try of a model can end, and what follows each.

The values of `Outcome` are stored in `prompted` events and exported in the transcripts, so they
must never change.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, StrEnum, auto

from proband.agents.endpoints.provider import ReplyEnding


class Outcome(StrEnum):
    """Says what became of one request to a model."""

    ACCEPTED = "accepted"
    """The page accepted the answers, or `LLM.ask`, a chat or a coding got a usable reply."""
    CONTINUED = "continued"
    """The answers made more questions appear on the same page."""
    ACTED = "acted"
    """The model used an action on a live page."""
    WAITED = "waited"
    """The model chose to wait until the page changes, or to stay silent in a chat."""
    OVERTAKEN = "overtaken"
    """Someone else was quicker: an action was turned down, or a chat's draft was dropped."""
    REFUSED = "refused"
    """One of the page's checks refused an answer."""
    UNCLEAR = "unclear"
    """The reply was empty, or could not be read without guessing."""
    CUT_OFF = "cut_off"
    """The reply reached a limit on its length."""
    DECLINED = "declined"
    """The model refused to answer, or the provider's content filter stopped it."""
    STALE = "stale"
    """The reply came too late to be used, for example after the page's timeout."""
    ERROR = "error"
    """The study's own code raised an error while the reply was being checked."""
    FAILED = "failed"
    """The endpoint gave no reply, or a streamed one broke off."""
    UNANSWERED = "unanswered"
    """The request was sent, and the log has no result. Only transcripts use this."""


class FollowUp(Enum):
    """Says what a model's task on a page does after a try."""

    SUBMIT = auto()
    """Submit the answers, which moves the player on."""
    ASK_AGAIN = auto()
    """Ask the model again at once."""
    AWAIT_CHANGE = auto()
    """Ask again when the page changes, or after a pause if nobody else can change it."""
    DISCARD = auto()
    """Log the reply, and do nothing with it."""
    PARK = auto()
    """Park the player until the study is fixed."""
    RETRY_LATER = auto()
    """Ask again after a pause, or at once with a shorter prompt if this one was too long."""


@dataclass(frozen=True)
class Consequences:
    """Holds one row of `CONSEQUENCES`: what an outcome means for the model's next turn."""

    follow_up: FollowUp
    uses_a_try: bool = False
    """The reply counts against `LLM(tries=)`. After the last try, the player ends as invalid."""
    is_remembered: bool = False
    """Later prompts repeat the reply as part of the conversation."""
    is_explained: bool = False
    """The next prompt quotes the reply and says why it was not accepted."""
    leaves_move_open: bool = False
    """The next try belongs to the same move, so earlier answers and faults still count."""


_FAULT = Consequences(FollowUp.ASK_AGAIN, uses_a_try=True, is_explained=True, leaves_move_open=True)

CONSEQUENCES: Mapping[Outcome, Consequences] = {
    Outcome.ACCEPTED: Consequences(FollowUp.SUBMIT, is_remembered=True),
    Outcome.CONTINUED: Consequences(FollowUp.ASK_AGAIN, is_remembered=True, leaves_move_open=True),
    Outcome.ACTED: Consequences(FollowUp.AWAIT_CHANGE, is_remembered=True),
    Outcome.WAITED: Consequences(FollowUp.AWAIT_CHANGE, is_remembered=True),
    Outcome.OVERTAKEN: Consequences(FollowUp.ASK_AGAIN, is_explained=True),
    Outcome.REFUSED: _FAULT,
    Outcome.UNCLEAR: _FAULT,
    Outcome.CUT_OFF: _FAULT,
    Outcome.DECLINED: _FAULT,
    # These three have no judged reply. `ModelTask._conclude` follows each up where it finds it.
    Outcome.STALE: Consequences(FollowUp.DISCARD),
    Outcome.ERROR: Consequences(FollowUp.PARK),
    Outcome.FAILED: Consequences(FollowUp.RETRY_LATER),
}

FAULTS = tuple(outcome for outcome, row in CONSEQUENCES.items() if row.uses_a_try)
"""The outcomes that use up one of the model's tries."""

UNUSABLE_ENDINGS: Mapping[ReplyEnding, Outcome] = {
    ReplyEnding.LENGTH: Outcome.CUT_OFF,
    ReplyEnding.REFUSAL: Outcome.DECLINED,
}
"""The outcome of a reply that ended in one of these ways, whatever its text says."""
