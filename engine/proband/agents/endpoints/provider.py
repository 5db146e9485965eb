"""This module defines `Provider`, the interface to a language model, and the values that cross it.

Nothing here knows HTTP. `openai_provider` has the implementation that Proband uses.
"""

import hashlib
import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import Any, Protocol
from urllib.parse import urlsplit

from proband.study.agents import LLM

OPENAI = "https://api.openai.com/v1"

TextCallback = Callable[[str], bool]
"""Is given a reply's text so far, and returns False to stop it. See `Provider.complete`."""
STREAMING = {"stream": True, "stream_options": {"include_usage": True}}
"""The parameters that ask for a reply piece by piece, with its tokens counted at the end."""


@dataclass(frozen=True)
class Endpoint:
    """Holds a model server's address, and the name of the environment variable with its key."""

    url: str
    key_variable: str | None

    @classmethod
    def of(cls, llm: LLM) -> "Endpoint":
        """Return the endpoint that `llm` names, or else the one that the environment names."""
        # The default key must not go to a server that a study names.
        if llm.base_url:
            return cls(llm.base_url, llm.key_variable)
        default = cls.default()
        return cls(default.url, llm.key_variable or default.key_variable)

    @classmethod
    def default(cls) -> "Endpoint":
        """Return the endpoint that the environment names."""
        return cls(os.environ.get("OPENAI_BASE_URL", "").strip() or OPENAI, "OPENAI_API_KEY")

    @property
    def key(self) -> str:
        """Return the API key, or "" if none is set. It must never be logged or shown."""
        return os.environ.get(self.key_variable or "", "").strip()

    @property
    def name(self) -> str:
        """Return the address without its login and query, which may hold secrets."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"

    @property
    def lacks_key(self) -> bool:
        """Return True if a key is needed and not set. A local server usually needs none."""
        needs_one = self.name == OPENAI or self.key_variable not in (None, "OPENAI_API_KEY")
        return needs_one and not self.key


@dataclass(frozen=True)
class ModelRequest:
    """Holds everything that is sent to a model for one reply."""

    endpoint: Endpoint
    model: str
    messages: Sequence[Mapping[str, str]]
    parameters: Mapping[str, Any]
    schema: Mapping[str, Any] | None
    """The JSON schema that the reply must fit, or None for free text."""
    replicate: str
    """Names the session's seed, the player, the position and the try.

    It is part of the cache key, so two players with the same prompt each get their own reply.
    """
    timeout: float
    """The most seconds to wait for the reply, or for each piece of a streamed one."""

    @property
    def sent_parameters(self) -> dict[str, Any]:
        """Return the parameters as an endpoint gets them, with the schema among them."""
        if not self.schema:
            return dict(self.parameters)
        described = {"name": "answers", "strict": True, "schema": self.schema}
        schema = {"type": "json_schema", "json_schema": described}
        return {**self.parameters, "response_format": schema}

    @property
    def cache_key(self) -> str:
        """Return the hash under which the reply is stored. A change here empties every cache."""
        parts = self.endpoint.name, self.model, self.messages, self.parameters, self.schema
        return hashlib.sha256(json.dumps([*parts, self.replicate]).encode()).hexdigest()


class ReplyEnding(StrEnum):
    """Says why a model stopped writing. The values are stored in `prompted` events."""

    STOP = "stop"
    """The model had finished."""
    LENGTH = "length"
    """The reply was cut off."""
    REFUSAL = "refusal"
    """The model, or the provider's filter, refused to answer."""
    BROKEN = "broken"
    """The connection or the endpoint failed in the middle of a streamed reply."""
    STOPPED = "stopped"
    """Proband stopped reading a streamed reply, because nobody needed the rest."""


@dataclass(frozen=True)
class ModelReply:
    """Holds what a model wrote."""

    text: str
    tokens: tuple[int, int]
    """The number of tokens in the prompt and in the reply."""
    ending: ReplyEnding = ReplyEnding.STOP
    answered_by: str | None = None
    """The model's name as the provider reports it, which often includes a version."""
    thinking: str | None = None
    """The model's reasoning, if the provider returns it apart from the text."""
    note: str | None = None
    """Why the reply was filtered or broke off. It is for the researcher, and no model sees it."""

    @property
    def is_repeatable(self) -> bool:
        """Return True if the cache may keep it. A part of a reply must not stand for the whole."""
        return self.ending not in (ReplyEnding.BROKEN, ReplyEnding.STOPPED)


class RetryStrategy(Enum):
    """Says what may make a failed request succeed."""

    WAIT = auto()
    SHORTEN_PROMPT = auto()
    DROP_SCHEMA = auto()
    DROP_SEED = auto()
    DROP_STREAM_OPTIONS = auto()
    DROP_STREAM = auto()
    RENAME_MAX_TOKENS = auto()


@dataclass(frozen=True)
class ProviderFailure:
    """Says why a request got no reply. An endpoint's error text is never taken for a reply."""

    problem: str
    """A message for the researcher: what went wrong, and on a second line what to do."""
    retry_strategy: RetryStrategy | None = None
    retry_after: float = 0
    """The seconds that the endpoint asked us to wait."""


@dataclass(frozen=True)
class Attempt:
    """Records one request to a provider and its result."""

    at: float
    seconds: float
    parameters: Mapping[str, Any]
    """The parameters as they were really sent."""
    result: ModelReply | ProviderFailure

    @property
    def reply(self) -> ModelReply | None:
        return self.result if isinstance(self.result, ModelReply) else None

    @property
    def failure(self) -> ProviderFailure | None:
        return self.result if isinstance(self.result, ProviderFailure) else None

    @property
    def tokens(self) -> tuple[int, int]:
        return self.reply.tokens if self.reply else (0, 0)


class Provider(Protocol):
    """Sends requests to language models. Several threads may use one provider at once."""

    def complete(self, request: ModelRequest, on_text: TextCallback | None = None) -> Attempt:
        """Send the request once, and return the reply or the reason why there is none.

        A failure is returned, not raised, and `ModelClient` decides whether to try again. While
        a reply is streamed, `on_text` gets its text so far. Once it has got any, the result is a
        reply, if only a part of one. Neither the result nor that text may contain the API key.
        """


def count_tokens(text: str) -> int:
    """Estimate the number of tokens in a message, at three bytes to a token."""
    return len(text.encode("utf-8", "replace")) // 3 + 4


def count_prompt_tokens(messages: Sequence[Mapping[str, str]]) -> int:
    """Estimate the number of tokens in a whole prompt."""
    return sum(count_tokens(message["content"]) for message in messages)
