"""This module reads the response of a chat completions endpoint as a reply or as a failure.

Providers that speak OpenAI's format differ in how they refuse, filter and count. All of those
differences are dealt with here.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from proband.agents.endpoints.provider import (
    ModelReply,
    ModelRequest,
    ProviderFailure,
    ReplyEnding,
    RetryStrategy,
    count_prompt_tokens,
    count_tokens,
)

_MAX_REPLY_CHARS = 200_000
_MAX_REASON_CHARS = 400
_CONTEXT_FULL = re.compile(
    r"context[ _](length|size|window)|maximum context|too many tokens|prompt is too long"
    r"|input token count.*exceeds",
    re.I,
)
_ABOVE_RATE_LIMIT = re.compile(r"request too large", re.I)
"""Matches the error for one request that is larger than the tokens allowed in a whole minute."""
_SCHEMA_REFUSED = re.compile(r"response_format|schema|grammar|structured output", re.I)
_FILTER_CODES = ("content_filter", "content_policy_violation", "ResponsibleAIPolicyViolation")
_FILTER_MESSAGE = re.compile(r"content management policy|your input was flagged", re.I)
_FILTER_FINISH = re.compile(
    r"content_filter|safety|recitation|blocklist|prohibited_content|spii|refusal", re.I
)

Result = ModelReply | ProviderFailure


@dataclass(frozen=True)
class _ErrorBody:
    """Holds what an error response says."""

    reason: str
    is_filter: bool = False
    """Whether a content filter has stopped the prompt, so that the endpoint itself is well."""


def read_success(request: ModelRequest, sent: Mapping[str, Any], body: str) -> Result:
    """Read the body of a response whose HTTP status reports success."""
    try:
        data = json.loads(body)
        choice = (data.get("choices") or [{}])[0]
        # Some providers report an error under the status 200.
        if error := data.get("error") or choice.get("error"):
            code = error.get("code") if isinstance(error, dict) else None
            status = code if type(code) is int else 502
            return read_error(request, sent, status, json.dumps({"error": error}))
        if choice.get("finish_reason") == "error":
            return read_error(request, sent, 502, "The model broke off.")
        if choice and "text" not in choice:  # The older completions API has "text".
            return read_reply(request, data, choice)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        pass
    name = request.endpoint.name
    return ProviderFailure(f"{name} did not answer like a model.\nCheck that it ends in /v1.")


def read_reply(
    request: ModelRequest, data: Mapping[str, Any], choice: Mapping[str, Any]
) -> ModelReply:
    """Read the reply in a response's first `choice`."""
    message, finish = choice.get("message") or {}, str(choice.get("finish_reason") or "")
    content = content_of(message)
    text = storable(message.get("refusal") or content)
    ending, note = ReplyEnding.STOP, None
    # Gemini leaves out the whole message when its filter has stopped the prompt.
    if _FILTER_FINISH.match(finish) or not (message or finish == "length"):
        ending, note = ReplyEnding.REFUSAL, _filter_note(_one_line(finish) or "no reason")
    elif message.get("refusal"):
        ending = ReplyEnding.REFUSAL
    elif finish == "length" or len(content) > _MAX_REPLY_CHARS:
        ending = ReplyEnding.LENGTH
    thinking = message.get("reasoning_content") or message.get("reasoning")
    return ModelReply(
        text,
        _tokens(request, data.get("usage") or {}, text),
        ending,
        answered_by=storable(str(data.get("model") or "")) or None,
        thinking=storable(thinking) if isinstance(thinking, str) else None,
        note=note,
    )


def content_of(message: Mapping[str, Any]) -> str:
    """Return the text of a message or of a piece of one, which may be a list of parts."""
    content = message.get("content") or ""
    return (
        "".join(part.get("text", "") for part in content) if isinstance(content, list) else content
    )


def _tokens(request: ModelRequest, usage: Mapping[str, Any], text: str) -> tuple[int, int]:
    """Return the tokens of the prompt and of the reply, estimating any that are not reported."""

    def reported(name: str, otherwise: int) -> int:
        number = usage.get(name)
        return number if type(number) is int and 0 <= number < 2**31 else otherwise

    prompt = reported("prompt_tokens", count_prompt_tokens(request.messages))
    # Gemini charges for thinking as part of the reply, but counts it only in the total.
    rest = reported("total_tokens", 0) - prompt
    return prompt, max(reported("completion_tokens", count_tokens(text)), rest)


def read_error(request: ModelRequest, sent: Mapping[str, Any], status: int, body: str) -> Result:
    """Turn an error response into a refusal, or a message and a retry strategy."""
    endpoint, error = request.endpoint, _error_body(body)
    says = f"\nIt says: {error.reason}" if error.reason else ""
    check_key = f"Check {endpoint.key_variable}" if endpoint.key_variable else "Give key_variable="
    if status == 401:  # The server's message is left out: it tends to quote part of the key.
        return ProviderFailure(f"{endpoint.name} refuses the key (401).\n{check_key}.")
    if error.is_filter:
        return ModelReply("", (0, 0), ReplyEnding.REFUSAL, note=_filter_note(error.reason))
    if status == 403:
        hint = f"{check_key}, and that your account may use this model."
        return ProviderFailure(
            f'{endpoint.name} denies access to "{request.model}" (403).{says}\n{hint}'
        )
    if status == 404:
        hint = "Check the model's name, and the address."
        return ProviderFailure(f'{endpoint.name} has no model "{request.model}".{says}\n{hint}')
    does = "has failed at" if status >= 500 else "refuses"
    problem = f'{endpoint.name} {does} a request for "{request.model}" ({status}).{says}'
    if "insufficient_quota" in body:
        return ProviderFailure(problem)
    return ProviderFailure(problem, _retry_strategy(sent, status, error.reason))


def _retry_strategy(sent: Mapping[str, Any], status: int, reason: str) -> RetryStrategy | None:
    if _ABOVE_RATE_LIMIT.search(reason) or (status != 429 and _CONTEXT_FULL.search(reason)):
        return RetryStrategy.SHORTEN_PROMPT
    if status != 429 and "response_format" in sent and _SCHEMA_REFUSED.search(reason):
        return RetryStrategy.DROP_SCHEMA
    if status in (400, 422) and "seed" in sent and re.search(r"\bseed\b", reason):
        return RetryStrategy.DROP_SEED
    if status in (400, 422) and "stream_options" in sent and "stream_options" in reason:
        return RetryStrategy.DROP_STREAM_OPTIONS
    if status in (400, 422) and "stream" in sent and re.search(r"\bstream(ing)?\b", reason, re.I):
        return RetryStrategy.DROP_STREAM
    if status in (400, 422) and "max_tokens" in sent and "max_completion_tokens" in reason:
        return RetryStrategy.RENAME_MAX_TOKENS
    return RetryStrategy.WAIT if status in (408, 409, 429) or status >= 500 else None


def _error_body(body: str) -> _ErrorBody:
    """Read an error's body, which may be JSON, HTML or plain text."""
    try:
        error = json.loads(body)
        error = error[0] if isinstance(error, list) else error  # Gemini sends a list of one.
        error = error.get("error", error)
        if not isinstance(error, dict):
            return _ErrorBody(_one_line(str(error)))
        details = error["metadata"] if isinstance(error.get("metadata"), dict) else {}
        reason = str(error.get("message", error))
        is_filter = error.get("code") in _FILTER_CODES or "flagged_input" in details
        if raw := details.get("raw"):  # OpenRouter passes on the error of the provider behind it.
            inner = _error_body(raw if isinstance(raw, str) else json.dumps(raw))
            reason, is_filter = f"{reason}: {inner.reason}", is_filter or inner.is_filter
        return _ErrorBody(_one_line(reason), is_filter or bool(_FILTER_MESSAGE.search(reason)))
    except (ValueError, LookupError, AttributeError, RecursionError):
        return _ErrorBody(_one_line(re.sub(r"<[^>]*>", " ", body[:5000])))


def _filter_note(reason: str) -> str:
    return f"The provider's content filter stopped this request: {reason}"


def _one_line(text: str) -> str:
    """Return a provider's text as one short line, without OpenAI keys."""
    return re.sub(r"\bsk-[\w*.-]+", "[key]", " ".join(storable(text).split()))[:_MAX_REASON_CHARS]


def storable(text: str) -> str:
    """Limit the text's length, and replace lone surrogates, which UTF-8 cannot encode."""
    return text[:_MAX_REPLY_CHARS].encode("utf-8", "replace").decode()
