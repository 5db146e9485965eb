"""This module writes the payloads of `sent` and `prompted` events, and reads a reply back."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Protocol

from proband.agents.endpoints.provider import Attempt, ModelReply, ModelRequest, ReplyEnding
from proband.agents.llm.outcomes import Outcome
from proband.core.numbers import plain, to_decimal
from proband.store.event_rules import RULES
from proband.store.events import ERASED, EventKind
from proband.store.queries.state import STAND_IN
from proband.store.transaction import Transaction

_DERIVED = ("key", "settled", "masked")
"""The keys whose values are made from a try's texts."""

Price = tuple[Any, Any]
"""The price of a million tokens of prompt, and of a million tokens of reply."""


@dataclass(frozen=True)
class PageProgress:
    """Holds what is logged about a reply that a page has judged. The next turn reads it back."""

    answered: tuple[str, ...]
    """The fields that need not be asked again."""
    reasons: str | None
    """The model's reasons, if it gave any."""
    settled: str | None
    """The page's fingerprint, if the model has nothing to do until the page changes."""


@dataclass(frozen=True)
class TryResult:
    """Holds what a task made of an attempt, for the `prompted` event."""

    outcome: Outcome
    problem: str | None = None
    """Why the reply was not used. For a failed attempt, the provider's message is logged."""
    progress: PageProgress | None = None
    forget_before: int | None = None
    """If the prompt was too long: later prompts leave out the events before this number."""


class LoggedPrompt(Protocol):
    """Holds what is logged of a prompt, from which the transcripts put it together again."""

    def to_payload(self) -> dict[str, Any]: ...


def cached_attempt(tx: Transaction, request: ModelRequest) -> Attempt | None:
    """Return the attempt in which this same request got a reply, in any session."""
    event = tx.log.cached_reply(request.cache_key)
    if not (event and (p := event.payload)):
        return None
    tokens, ending = tuple(p["tokens"]), ReplyEnding(p["ending"])
    reply = ModelReply(p["reply"], tokens, ending, p["answered_by"], p["thinking"], p.get("note"))
    return Attempt(p["at"], p["seconds"], p["parameters"], reply)


def sent_payload(request: ModelRequest, prompt: LoggedPrompt) -> dict[str, Any]:
    """Return the payload of the event that announces a request."""
    return {
        "at": time.time(),
        "parameters": request.sent_parameters,
        "model": request.model,
        "endpoint": request.endpoint.name,
        **prompt.to_payload(),
    }


def prompted_payload(
    request: ModelRequest,
    prompt: LoggedPrompt,
    attempt: Attempt,
    result: TryResult,
    price: Price | None,
    *,
    cached: bool = False,
    by_stand_in: bool = False,
    warnings: Sequence[str] = (),
    sent: int | None = None,
) -> dict[str, Any]:
    """Return the payload of a `prompted` event. Its keys and their order are stored."""
    reply, cost = attempt.reply, cost_of(attempt.tokens, price)
    payload: dict[str, Any] = {
        "at": attempt.at,
        "seconds": attempt.seconds,
        "parameters": attempt.parameters,
        "reply": reply.text if reply else None,
        "ending": (reply.ending if reply else ReplyEnding.STOP).value,
        "answered_by": reply.answered_by if reply else None,
        "thinking": reply.thinking if reply else None,
        "problem": attempt.failure.problem if attempt.failure else result.problem,
        "model": STAND_IN if by_stand_in else request.model,
        "endpoint": None if by_stand_in else request.endpoint.name,
        "tokens": list(attempt.tokens),
        "cost": None if cost is None else plain(cost),
        "cached": cached,
        "key": request.cache_key,
        "outcome": result.outcome.value,
        **prompt.to_payload(),
    }
    if reply and not reply.is_repeatable:
        del payload["key"]
    if progress := result.progress:
        payload["answered"] = progress.answered
        payload["reasons"] = progress.reasons
        payload["settled"] = progress.settled
    if result.forget_before:
        payload["forget_before"] = result.forget_before
    if notes := [*filter(None, [reply.note if reply else None]), *warnings]:
        payload["note"] = "\n".join(notes)
    if sent:
        payload["sent"] = sent
    return payload


def without_texts(payload: Mapping[str, Any]) -> dict[str, Any]:
    """Return a `shown`, `sent` or `prompted` payload as an erasure leaves it.

    The texts and their hashes go. The cost and the outcome stay.
    """
    kept = {name: value for name, value in payload.items() if name not in _DERIVED}
    texts = RULES[EventKind.PROMPTED].texts  # They include the texts of the other two kinds.
    return kept | {name: ERASED for name in texts if payload.get(name)} | {"erased": []}


def cost_of(tokens: Sequence[int], price: Price | None) -> Decimal | None:
    """Return what the tokens of a prompt and a reply cost, or None without a price."""
    if price is None:
        return None
    return sum((n * to_decimal(p) for n, p in zip(tokens, price, strict=True)), Decimal(0)) / 10**6
