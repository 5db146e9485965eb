"""This module notices when an endpoint has changed a request without saying so.

The reply is still used. The researcher gets a warning, because the transcript would otherwise show
a prompt or a temperature that the model never had.
"""

from collections.abc import Iterator, Mapping, Sequence

from proband.agents.endpoints.provider import ModelReply, ModelRequest
from proband.agents.llm import memory
from proband.agents.llm.logged_tries import LoggedPrompt
from proband.agents.llm.memory import PromptParts
from proband.store.events import Event

_SMALLEST_CONTEXT = 1_000
"""No endpoint cuts a prompt to fewer tokens than this."""
_MOST_CHARS_PER_TOKEN = 8
"""English has about four characters to a token, and most other languages have fewer."""
_TELLING_GROWTH_CHARS = 1_500
_TRIES_COMPARED = 40


def warnings(
    request: ModelRequest, parts: LoggedPrompt, reply: ModelReply, earlier: Sequence[Event]
) -> Iterator[str]:
    """Yield a warning for each change. `earlier` has the player's `shown` and `prompted` events."""
    temperature = request.parameters.get("temperature")
    if "claude" in request.model.lower() and temperature is not None and temperature > 1:
        yield (
            f'Anthropic takes any temperature above 1 as 1, so "{request.model}" has probably '
            f"not run at {temperature:g}.\nUse a temperature from 0 to 1."
        )
    if _is_cut(request, parts, reply.tokens[0], earlier):
        yield (
            f'"{request.model}" seems to get only part of the prompt: {request.endpoint.name} '
            "reports far fewer tokens than were sent.\nRaise the endpoint's context (for Ollama, "
            "set OLLAMA_CONTEXT_LENGTH), or give its size as LLM(context=...)."
        )


def _is_cut(
    request: ModelRequest, parts: LoggedPrompt, tokens: int, earlier: Sequence[Event]
) -> bool:
    """Return True if the reported tokens are too few, or have not grown with the prompt."""
    if tokens < _SMALLEST_CONTEXT:
        return False
    size = _chars(request.messages)
    if size > tokens * _MOST_CHARS_PER_TOKEN:
        return True
    if not isinstance(parts, PromptParts):
        return False
    by_seq = {event.seq: event for event in earlier}
    for event in reversed(earlier[-_TRIES_COMPARED:]):
        p = event.payload
        if event.erased or p.get("model") != request.model or not _is_start_of(event, parts):
            continue
        growth = size - _chars(memory.messages(p, [by_seq[seq] for seq in p["memory"]]))
        if growth >= _TELLING_GROWTH_CHARS:
            return bool((tokens - p["tokens"][0]) * 2 * _MOST_CHARS_PER_TOKEN < growth)
    return False


def _is_start_of(event: Event, parts: PromptParts) -> bool:
    """Return True if the event's prompt has only been added to. Other texts cannot be compared."""
    p = event.payload
    if p.get("in_call") or p.get("reply") is None or not set(p["memory"]) <= set(parts.memory):
        return False
    return event.seq in parts.memory or p["visit"] == parts.visit


def _chars(messages: Sequence[Mapping[str, str]]) -> int:
    """Count a prompt's characters. A run of blanks or dashes counts once, as it is few tokens."""
    texts = (message["content"].replace("-", " ") for message in messages)
    return sum(len(" ".join(text.split())) for text in texts)
