"""This module puts together a reply that an endpoint sends in pieces, as server-sent events."""

import json
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from proband.agents.endpoints import responses
from proband.agents.endpoints.provider import (
    ModelReply,
    ModelRequest,
    ProviderFailure,
    ReplyEnding,
    TextCallback,
)
from proband.agents.endpoints.responses import Result

_LONGEST_SECONDS = 600
_MOST_CHARS = 200_000
_NOT_EVENTS = (":", "event:", "id:", "retry:")


class StreamedReply:
    """Reads the body of one response. An endpoint that does not stream sends plain JSON instead."""

    def __init__(
        self, request: ModelRequest, sent: Mapping[str, Any], on_text: TextCallback
    ) -> None:
        self._request, self._sent, self._on_text = request, sent, on_text
        self._text = self._thinking = self._refusal = self._finish = ""
        self._totals: dict[str, Any] = {}

    def read(self, pieces: Iterable[str]) -> Result:
        """Return the reply. If this raises an error, `broken_off` has what came before it."""
        began = moved = time.monotonic()
        rest, other, is_stream = "", list[str](), False
        for piece in pieces:
            # Not `splitlines`, which also splits at characters that a JSON string may hold.
            *lines, rest = (rest + piece).split("\n")
            size = len(self._text) + len(self._thinking)
            for line in lines:
                if line.startswith("data:"):
                    is_stream = True
                    if result := self._take(line.removeprefix("data:").strip()):
                        if isinstance(result, ModelReply) and result.ending is ReplyEnding.STOP:
                            self._on_text(self._text)
                        return result
                elif not (is_stream or line.startswith(_NOT_EVENTS)):
                    other.append(line)
            now = time.monotonic()
            if len(self._text) + len(self._thinking) > size:
                moved = now
                if self._text and not self._on_text(self._text):
                    return replace(self._reply("stop"), ending=ReplyEnding.STOPPED)
            if size > _MOST_CHARS or now - began > _LONGEST_SECONDS:
                return self._reply("length")
            # The package's timeout starts anew with each comment that a waiting server sends.
            if now - moved > self._request.timeout:
                raise TimeoutError
        if not is_stream:
            return responses.read_success(self._request, self._sent, "\n".join([*other, rest]))
        if rest.strip() not in ("data: [DONE]", "data:[DONE]") and not self._finish:
            raise ConnectionError
        return self._reply(self._finish or "stop")

    def broken_off(self, failure: ProviderFailure) -> Result:
        """Return as much of the reply as came before a failure, or the failure if nothing did."""
        if self._finish:
            return self._reply(self._finish)  # Only the count of its tokens is missing.
        if not self._text:
            return failure
        note = f"The reply broke off. {failure.problem}"
        return replace(self._reply("stop"), ending=ReplyEnding.BROKEN, note=note)

    def _take(self, event: str) -> Result | None:
        """Add one event to the reply. Return the result if the event ends it."""
        if event == "[DONE]":
            return self._reply(self._finish or "stop")
        data = json.loads(event or "{}")
        choice = (data.get("choices") or [{}])[0]
        if data.get("error") or choice.get("error") or choice.get("finish_reason") == "error":
            result = responses.read_success(self._request, self._sent, event)
            return self.broken_off(result) if isinstance(result, ProviderFailure) else result
        delta = choice.get("delta") or {}
        self._text += responses.content_of(delta)
        self._thinking += delta.get("reasoning_content") or delta.get("reasoning") or ""
        self._refusal += delta.get("refusal") or ""
        self._finish = str(choice.get("finish_reason") or self._finish)
        self._totals |= {key: data[key] for key in ("usage", "model") if data.get(key)}
        return None

    def _reply(self, finish: str) -> ModelReply:
        message = {
            "content": self._text,
            "reasoning": self._thinking or None,
            "refusal": self._refusal,
        }
        choice = {"message": message, "finish_reason": finish}
        return responses.read_reply(self._request, self._totals, choice)
