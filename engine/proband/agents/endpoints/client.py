"""This module has `ModelClient`, which retries failed requests and limits how many run at once."""

import json
import math
import random
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal

from proband.agents.endpoints.openai_provider import OpenAIProvider
from proband.agents.endpoints.provider import (
    Attempt,
    ModelRequest,
    Provider,
    RetryStrategy,
    TextCallback,
)

_MAX_ATTEMPTS = 6
_MAX_PAUSE_SECONDS = 60
_REFUSED_PARAMETERS = {
    RetryStrategy.DROP_SEED: "seed",
    RetryStrategy.DROP_STREAM: "stream",
    RetryStrategy.DROP_STREAM_OPTIONS: "stream_options",
    RetryStrategy.RENAME_MAX_TOKENS: "max_tokens",
}


@dataclass(frozen=True)
class Spending:
    """Holds what one reply has cost a session."""

    session: str
    tokens: int
    money: Decimal


@dataclass
class ModelClient:
    """Sends requests through a `Provider`, and holds what all model calls of a process share.

    That is the limit on requests under way, the spending that is not in the log yet, and which
    models have refused a schema or a parameter. Make one for each process.
    """

    concurrency: int
    first_pause: float = 1.0
    """The seconds before the first retry. Each further pause is about twice as long."""
    stopping: threading.Event = field(default_factory=threading.Event)
    """Is set when the process shuts down. No request is then started or waited for again."""
    provider: Provider = field(default_factory=OpenAIProvider)

    def __post_init__(self) -> None:
        self.slots = threading.Semaphore(self.concurrency)
        """Hold one of these while in `call`."""
        self.unlogged: dict[object, Spending] = {}
        """The spending of each `ModelCall` whose reply has come and is not in the log yet."""
        self.budget_lock = threading.Lock()
        """Is held while spending moves from `unlogged` to the log, so no budget check misses it."""
        self.warned: set[tuple[str, str]] = set()
        """The warnings that have been written to the server's log, each with its session."""
        self._unsupported: set[tuple[object, ...]] = set()

    def call(
        self,
        request: ModelRequest,
        announce: Callable[[ModelRequest, Sequence[Attempt]], bool],
        on_text: TextCallback | None = None,
        patience: float = math.inf,
    ) -> list[Attempt]:
        """Send the request, retry where that may help, and return every attempt.

        Before each attempt, `announce` gets the request as it will be sent and the attempts so far.
        If it returns False, nothing more is sent. Only the last attempt can have a reply. `on_text`
        is passed on to the provider. No pause before a retry ends later than `patience` seconds
        after the start.
        """
        attempts: list[Attempt] = []
        give_up = time.monotonic() + patience
        while True:
            adapted = self._without_unsupported(request)
            if not announce(adapted, attempts):
                return attempts
            attempts.append(self.provider.complete(adapted, on_text))
            failure = attempts[-1].failure
            if failure is None or len(attempts) >= _MAX_ATTEMPTS:
                return attempts
            if failure.retry_strategy is RetryStrategy.DROP_SCHEMA:
                self._unsupported.add(_schema_feature(request))
            elif failure.retry_strategy in _REFUSED_PARAMETERS:
                name = _REFUSED_PARAMETERS[failure.retry_strategy]
                self._unsupported.add(_parameter_feature(request, name))
            elif failure.retry_strategy is RetryStrategy.WAIT:
                # The slot stays taken meanwhile, so that an overloaded endpoint gets fewer calls.
                pause = self.first_pause * 2 ** (len(attempts) - 1) * random.uniform(0.75, 1.25)
                pause = min(max(pause, failure.retry_after), _MAX_PAUSE_SECONDS)
                if time.monotonic() + pause > give_up or self.stopping.wait(pause):
                    return attempts
            else:
                return attempts

    def _without_unsupported(self, request: ModelRequest) -> ModelRequest:
        """Leave out or rename what this model has refused before."""
        parameters = dict(request.parameters)
        for name in ("seed", "stream", "stream_options"):
            if _parameter_feature(request, name) in self._unsupported:
                parameters.pop(name, None)
        if "stream" not in parameters:
            parameters.pop("stream_options", None)
        refuses_old_name = _parameter_feature(request, "max_tokens") in self._unsupported
        if refuses_old_name and "max_tokens" in parameters:
            parameters["max_completion_tokens"] = parameters.pop("max_tokens")
        schema = None if _schema_feature(request) in self._unsupported else request.schema
        return replace(request, parameters=parameters, schema=schema)


def _parameter_feature(request: ModelRequest, name: str) -> tuple[object, ...]:
    return request.endpoint.name, request.model, name


def _schema_feature(request: ModelRequest) -> tuple[object, ...]:
    # Each schema has its own entry, because a model may refuse one and accept another.
    return request.endpoint.name, request.model, "schema", json.dumps(request.schema)
