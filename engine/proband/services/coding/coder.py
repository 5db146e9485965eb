"""Asks a model which codes apply to each answer, within a budget, and logs every try."""

import json
import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from decimal import Decimal
from itertools import count, islice
from typing import Any

from proband.agents.endpoints.client import ModelClient
from proband.agents.endpoints.provider import (
    Attempt,
    ModelReply,
    ModelRequest,
    RetryStrategy,
    count_prompt_tokens,
    count_tokens,
)
from proband.agents.llm import logged_tries
from proband.agents.llm.logged_tries import Price, TryResult
from proband.agents.llm.memory import PromptParts
from proband.agents.llm.outcomes import UNUSABLE_ENDINGS, Outcome
from proband.agents.llm.questionnaire import quote
from proband.agents.llm.reply_parser import without_thoughts
from proband.agents.llm.settings import ModelSettings, build_request
from proband.core.errors import ProbandError
from proband.core.numbers import Rates, to_decimal
from proband.export.codings import MODEL, Coding
from proband.export.shapes.codes import WrittenAnswer, written_answers
from proband.export.snapshot import Snapshot
from proband.runtime.context import EventWriter
from proband.services.coding.definitions import appending, log_codes
from proband.store.database import Database
from proband.store.events import EventKind
from proband.study.agents import LLM
from proband.study.text.language import Language

_TRIES = 3
_UNREADABLE = (Outcome.UNCLEAR, Outcome.CUT_OFF)


@dataclass(frozen=True)
class CodingBudget:
    """Holds the most that one coding may use, over all its runs, and the model's price."""

    tokens: int | None = None
    money: float | None = None
    price: Price | None = None

    def __post_init__(self) -> None:
        if self.money and self.price is None:
            raise ProbandError("A budget in money needs the model's price.\nGive that too.")


@dataclass(frozen=True)
class _CodingPrompt:
    """Holds the prompt for one answer, and marks it in the log as part of a coding."""

    coding: int
    parts: PromptParts

    def to_payload(self) -> dict[str, Any]:
        return {**self.parts.to_payload(), "coding": self.coding}


class CodingProgress:
    """Reads how far one coding has got, and what it has used."""

    def __init__(self, snapshot: Snapshot, coding: Coding) -> None:
        self.coding, self.session = coding, snapshot.session
        self.answers = list(written_answers(snapshot, coding.field))
        self.to_do = [one for one in self.answers if not one.codes(coding, MODEL)]
        units = dict.fromkeys(answer.player.key for answer in self.answers) if coding.id else ()
        events = (
            e
            for unit in units
            for e in snapshot.tx.log.of_kinds(self.session.name, unit, EventKind.PROMPTED)
        )
        self.paid = [
            (e.payload["tokens"][0], e.payload["tokens"][1])
            for e in events
            if e.payload.get("coding") == coding.id and not e.payload["cached"]
        ]
        """The tokens of the prompt and of the reply, for each call so far."""
        say = Language(coding.language, {}, {}, Rates(None, Decimal(1), Decimal(0))).message
        listed = (f"{quote(code)}: {definition}" for code, definition in coding.codes.items())
        self._system = "\n".join([say("prompt_coding"), *listed])

    @property
    def tokens(self) -> int:
        return sum(map(sum, self.paid))

    def prompt(self, answer: WrittenAnswer, number: int = 1) -> PromptParts:
        return PromptParts(
            self._system, quote({"question": answer.question, "answer": answer.text}), number
        )

    def estimate(self, price: Price | None) -> str:
        """Say what coding the remaining answers will take."""
        calls, reply = len(self.to_do), count_tokens(quote(dict.fromkeys(self.coding.codes, False)))
        tokens = sum(count_prompt_tokens(self.prompt(one).messages([])) for one in self.to_do)
        cost = logged_tries.cost_of((tokens, calls * reply), price)
        money = "" if cost is None else f", which cost about {cost:.2f}"
        return (
            f"{calls:,} of {len(self.answers):,} answers are still to be coded, with about "
            f"{tokens:,} tokens in and {calls * reply:,} out{money}."
        )


class Coder:
    """Codes the remaining answers of one coding, several at a time."""

    def __init__(
        self, db: Database, progress: CodingProgress, budget: CodingBudget, client: ModelClient
    ) -> None:
        self._db, self._progress, self._budget, self._client = db, progress, budget, client
        self._coding, self._session = progress.coding, progress.session
        self._llm = ModelSettings(LLM(), "", self._coding.model, self._coding.temperature, False)
        labels = {code: {"type": "boolean"} for code in self._coding.codes}
        closed = {"required": list(labels), "additionalProperties": False}
        self._schema = {"type": "object", "properties": labels, **closed}
        self._lock = threading.Lock()
        self._used = [sum(call[part] for call in progress.paid) for part in (0, 1)]

    @property
    def tokens(self) -> int:
        return sum(self._used)

    def run(self, on_answer: Callable[[], None]) -> Counter[Outcome]:
        """Code the answers, and count how their last tries ended.

        After an error or Ctrl-C, the calls that are under way are still finished and stored.
        """
        outcomes = Counter[Outcome]()
        with ThreadPoolExecutor(self._client.concurrency) as pool:
            try:
                for done in as_completed(
                    [pool.submit(self._code, a) for a in self._progress.to_do]
                ):
                    outcomes[done.result()] += 1
                    on_answer()
            finally:
                self._client.stopping.set()
                pool.shutdown(cancel_futures=True)
        return outcomes

    def _code(self, answer: WrittenAnswer) -> Outcome:
        """Try until a reply can be read. Tries that an earlier run has made do not count."""
        tries = filter(None, (self._try(answer, number) for number in count(1)))
        for outcome in islice(tries, _TRIES):
            if outcome not in _UNREADABLE:
                break
        return outcome

    def _try(self, answer: WrittenAnswer, number: int) -> Outcome | None:
        """Get one reply from the cache or the model, and log it with the codes that it gives.

        Return None if the cache shows that this try has given an unreadable reply before.
        """
        prompt = _CodingPrompt(self._coding.id, self._progress.prompt(answer, number))
        request = build_request(
            self._llm, prompt.parts.messages([]), self._schema, f"coding|{number}"
        )
        player, sent = answer.player, list[int]()

        def log(writer: EventWriter, attempt: Attempt, outcome: Outcome) -> None:
            price, last = self._budget.price, sent[-1] if sent else None
            payload = logged_tries.prompted_payload(
                request, prompt, attempt, TryResult(outcome), price, cached=not sent, sent=last
            )
            if writer.session.erasures != self._session.erasures:
                payload = logged_tries.without_texts(payload)
            writer.emit(EventKind.PROMPTED, player.key, answer.at, payload, player.number)

        def announce(adapted: ModelRequest, failed: Sequence[Attempt]) -> bool:
            with appending(self._db, player.session) as writer:
                if (
                    self._client.stopping.is_set()
                    or writer.session.erasures != self._session.erasures
                ):
                    return False
                if failed:
                    log(writer, failed[-1], Outcome.FAILED)
                payload = logged_tries.sent_payload(adapted, prompt)
                sent.append(
                    writer.emit(EventKind.SENT, player.key, answer.at, payload, player.number)
                )
            return True

        with self._db.read() as tx:
            attempt = logged_tries.cached_attempt(tx, request)
        if attempt and _read(attempt.reply, self._coding)[0] in _UNREADABLE:
            return None
        if attempt is None:
            self._require_budget()
            if not (attempts := self._client.call(request, announce)):
                raise ProbandError(
                    "Data were erased meanwhile, so the coding has stopped.\nStart it again."
                )
            attempt = attempts[-1]
            with self._lock:
                self._used = [
                    used + more for used, more in zip(self._used, attempt.tokens, strict=True)
                ]
        outcome, applies = _read(attempt.reply, self._coding)
        with appending(self._db, player.session) as writer:
            log(writer, attempt, outcome)
            if applies:
                log_codes(writer, self._coding, answer, MODEL, applies)
        if attempt.failure and attempt.failure.retry_strategy is not RetryStrategy.SHORTEN_PROMPT:
            raise ProbandError(
                f"{attempt.failure.problem}\nThe labels so far are kept. Start it again to go on."
            )
        return outcome

    def _require_budget(self) -> None:
        budget, cost = self._budget, logged_tries.cost_of(self._used, self._budget.price)
        if budget.tokens and self.tokens >= budget.tokens:
            raise ProbandError(
                f"The budget of {budget.tokens:,} tokens is used up.\nRaise it to go on."
            )
        if budget.money and cost is not None and cost >= to_decimal(budget.money):
            raise ProbandError(f"The budget of {budget.money:g} is used up.\nRaise it to go on.")


def _read(reply: ModelReply | None, coding: Coding) -> tuple[Outcome, Mapping[str, bool] | None]:
    """Return a reply's outcome, and its codes if it has true or false for each and nothing else."""
    if reply is None or reply.ending in UNUSABLE_ENDINGS:
        return UNUSABLE_ENDINGS[reply.ending] if reply else Outcome.FAILED, None
    text = without_thoughts(reply.text)
    try:
        found = json.loads(text[text.index("{") : text.rindex("}") + 1])
    except (ValueError, RecursionError):
        return Outcome.UNCLEAR, None
    is_whole = found.keys() == coding.codes.keys() and all(type(v) is bool for v in found.values())
    return (Outcome.ACCEPTED, found) if is_whole else (Outcome.UNCLEAR, None)
