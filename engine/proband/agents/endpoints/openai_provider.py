"""This module talks HTTP to any server that speaks OpenAI's chat completions API.

It is the only module that sends an API key, and it removes the key from whatever comes back.
"""

import re
import threading
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from proband.agents.endpoints import connection, responses
from proband.agents.endpoints.provider import (
    Attempt,
    ModelRequest,
    ProviderFailure,
    RetryStrategy,
    TextCallback,
)
from proband.agents.endpoints.responses import Result
from proband.agents.endpoints.streamed_reply import StreamedReply

_MIN_SECRET_CHARS = 8
"""A shorter key is a placeholder such as "none". Hiding it would garble ordinary words."""


class OpenAIProvider:
    """Implements `Provider` with the `openai` package, for OpenAI and compatible servers."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._clients: dict[tuple[str, str], Any] = {}
        """One `openai.OpenAI` for each address and key, so that connections are reused."""

    def complete(self, request: ModelRequest, on_text: TextCallback | None = None) -> Attempt:
        """Make one HTTP request. The reply is streamed if the request's parameters ask for that."""
        import openai  # The import takes nearly a second, and most studies never need it.

        endpoint, sent = request.endpoint, request.sent_parameters
        at, began = time.time(), time.monotonic()
        result: Result
        stream = None
        if on_text and sent.get("stream"):
            stream = StreamedReply(request, sent, lambda t: on_text(_text_so_far(t, endpoint.key)))
        try:
            result = _setup_failure(request) or self._send(request, sent, stream)
        except openai.APIStatusError as error:
            result = responses.read_error(request, sent, error.status_code, error.response.text)
            delay = error.response.headers.get("Retry-After", "")
            if isinstance(result, ProviderFailure) and re.fullmatch(r"\d+(\.\d+)?", delay):
                result = replace(result, retry_after=float(delay))
        except Exception as error:  # Its class depends on the HTTP library behind the package.
            result = _connection_failure(request, error, time.monotonic() - began)
            result = stream.broken_off(result) if stream else result
        result = _without_key(result, endpoint.key)
        return Attempt(at, round(time.monotonic() - began, 3), sent, result)

    def _send(
        self, request: ModelRequest, parameters: Mapping[str, Any], stream: StreamedReply | None
    ) -> Result:
        endpoint = request.endpoint
        with self._lock:
            if (endpoint.url, endpoint.key) not in self._clients:
                self._clients[endpoint.url, endpoint.key] = connection.open_client(endpoint)
        completions = self._clients[endpoint.url, endpoint.key].chat.completions
        give_up, pieces = time.monotonic() + request.timeout, []
        # Read the raw body, because compatible servers do not keep to the package's types.
        with completions.with_streaming_response.create(
            model=request.model,
            messages=request.messages,
            extra_body=parameters,
            extra_headers=connection.header_overrides(endpoint),
            timeout=request.timeout,
        ) as response:
            if stream:
                return stream.read(response.iter_text())
            for piece in response.iter_text():
                # The package's timeout starts anew with each blank that a waiting server sends.
                if not piece.strip() and time.monotonic() > give_up:
                    raise TimeoutError
                pieces.append(piece)
        return responses.read_success(request, parameters, "".join(pieces))


def _setup_failure(request: ModelRequest) -> ProviderFailure | None:
    """Return a failure if the model's name, the key or the address rules out any request."""
    endpoint = request.endpoint
    if not request.model:
        return ProviderFailure(
            "No model is named.\nSet PROBAND_MODEL, or give --model or LLM(model=)."
        )
    if endpoint.lacks_key or not (endpoint.key.isascii() and endpoint.key.isprintable()):
        return ProviderFailure(
            f"{endpoint.key_variable} has no usable key for {endpoint.name}.\n"
            "Set it, or set OPENAI_BASE_URL to a model of your own."
        )
    if not re.match(r"https?://", endpoint.url):
        return ProviderFailure(
            "OPENAI_BASE_URL is no web address.\nStart it with http:// or https://."
        )
    return None


def _connection_failure(request: ModelRequest, error: Exception, seconds: float) -> ProviderFailure:
    """Say why a request got no whole response, after `seconds` of trying."""
    import ssl

    name = request.endpoint.name
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLCertVerificationError):
        cause = cause.__cause__ or cause.__context__
    if cause:
        return ProviderFailure(
            f"{name} has a certificate that this computer does not trust.\n"
            "If your institution issues its own, set SSL_CERT_FILE to its certificate file."
        )
    if seconds >= request.timeout:
        problem = (
            f"{name} gave no reply within {request.timeout:g} seconds.\n"
            "If the model is only slow, raise LLM(timeout=...)."
        )
    else:
        problem = f"{name} does not answer.\nCheck the address, and that it is running."
    return ProviderFailure(problem, RetryStrategy.WAIT)


def _text_so_far(text: str, key: str) -> str:
    """Return the start of a reply without the key, and without an end that may turn into it."""
    if len(key) < _MIN_SECRET_CHARS or key[:_MIN_SECRET_CHARS] not in text:
        return text
    return text.replace(key, "[key]").partition(key[:_MIN_SECRET_CHARS])[0]


def _without_key(result: Result, key: str) -> Result:
    """Replace the API key by "[key]" in every text, in case the server has echoed it."""
    if len(key) < _MIN_SECRET_CHARS:
        return result
    # An error may quote only the start or the end of the key.
    start, end = re.escape(key[:_MIN_SECRET_CHARS]), re.escape(key[-_MIN_SECRET_CHARS:])
    part = re.compile(rf"{re.escape(key)}|{start}[\w*-]*|[\w*-]*{end}")
    if isinstance(result, ProviderFailure):
        ours, says, theirs = result.problem.replace(key, "[key]").partition("It says:")
        return replace(result, problem=ours + says + part.sub("[key]", theirs))
    return replace(
        result,
        text=result.text.replace(key, "[key]"),
        answered_by=result.answered_by and result.answered_by.replace(key, "[key]"),
        thinking=result.thinking and result.thinking.replace(key, "[key]"),
        note=result.note and part.sub("[key]", result.note),
    )
