"""Holds what has been written in one chat, as its records have it."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any


class ReplyProblem(StrEnum):
    """Says why a model's line is missing or incomplete. The values are stored and exported."""

    FAILED = "failed"
    """No reply came."""
    BROKEN_OFF = "broken_off"
    """The connection to the model failed in the middle of the reply."""
    FILTERED = "filtered"
    """The model, or its provider's filter, refused."""
    LIMIT = "limit"
    """The person's share of the budget is used up."""
    CUT_OFF = "cut_off"
    """The reply reached a limit on its length."""
    INTERRUPTED = "interrupted"
    """The person left the page, or its time ran out, while the model was writing."""


FAILURES = frozenset(ReplyProblem) - {ReplyProblem.CUT_OFF, ReplyProblem.INTERRUPTED}
"""The problems because of which a chat counts as failed."""


@dataclass(frozen=True)
class Message:
    """Holds one record of a chat. `id` is the number of its event."""

    id: int
    sender: int | None
    """The number of the player who wrote it, or None for the chat's model."""
    member: int | None
    role: str | None
    text: str
    problem: str | None = None
    time: float = 0

    @classmethod
    def from_row(cls, id: int, row: Mapping[str, Any], time: float = 0) -> "Message":
        who = row.get("sender"), row.get("member"), row.get("role")
        return cls(id, *who, str(row.get("text") or ""), row.get("problem"), time)


@dataclass(frozen=True)
class Conversation:
    """Holds the messages of a chat with a model, and the reply that is being written."""

    messages: tuple[Message, ...]
    draft: str = ""
    """As much of the model's next message as people have been shown."""
    turn: int = 0
    """How many of the model's turns are over. It tells one draft from the next."""
    is_slow: bool = False
    """True if the model has not written anything for some seconds, although it should."""

    @property
    def awaits_reply(self) -> bool:
        """True if a player has written last."""
        return bool(self.messages) and self.messages[-1].sender is not None

    @property
    def has_failed(self) -> bool:
        return any(message.problem in FAILURES for message in self.messages)

    def written_by(self, number: int) -> int:
        """Count one player's messages."""
        return sum(message.sender == number for message in self.messages)
