"""Defines the agents that can play in place of a person: `Scripted` and `LLM`.

These classes only hold what the author wrote. The package `proband.agents` runs language models and
bots.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from typing import Any, ClassVar

from proband.core.errors import UsageError
from proband.core.numbers import to_decimal
from proband.study.forms.view import View
from proband.study.part import Part
from proband.study.text.renderer import ValueOrFunction, is_function
from proband.study.units import Player

_BASE_URL = re.compile(r"https?://[^\s@?#]+")
_VARIABLE = re.compile(r"[A-Z][A-Z0-9_]{0,63}")
_OUR_PARAMETERS = {"model", "messages", "temperature", "stream", "n", "response_format", "api_key"}


class Agent(Part):
    """This is the base class of `Scripted` and `LLM`, and holds the delay before each move."""

    kind: ClassVar[str]

    def __init__(self, delay: ValueOrFunction) -> None:
        self.delay = delay
        if is_function(delay):
            self.require_function(delay, "delay=", "player")
        else:
            with self.reporting_errors():
                pause(delay)

    def decide(self, player: Player, page: View) -> Any:
        """Return a move: a dict of answers, an `Act`, or None to wait until the page changes."""
        raise NotImplementedError

    def dynamic_arguments(self) -> Iterable[ValueOrFunction]:
        return (self.delay,)


class Scripted(Agent):
    """Defines an agent that plays by a function of yours.

    Proband calls `fn(player, page)` on each page that the agent reaches. `page` is a `View`. Return
    a dict of answers, an `Act` to use an action, or None to wait until the page changes.

        def respond(player, page):
            return {"accept": True} if page.name == "respond" else {}
        Scripted(respond, delay=2)

    `delay` is the number of seconds before each move. Give the agent a name with
    `Study(agents={"computer": ...})`, and then a seat with `Match(2, agents={2: "computer"})`.
    """

    kind = "script"

    def __init__(self, fn: Callable[[Player, View], Any], *, delay: ValueOrFunction = 0) -> None:
        self.fn = fn
        super().__init__(delay)
        self.require_function(fn, "its first argument", "player", "page")

    def __str__(self) -> str:
        return f"Scripted({getattr(self.fn, '__name__', '...')})"

    def decide(self, player: Player, page: View) -> Any:
        move = self.fn(player, page)
        if not (move is None or isinstance(move, dict | Act)):
            raise UsageError(
                f"returned {move!r}.\nReturn a dict of answers, an Act, or None to wait."
            )
        return move


class LLM(Agent):
    """Defines an agent that a language model plays.

    The model reads the same pages as a person, and its answers go through the same checks. Name the
    agent in the `Study`, and give it a seat in a `Match`:

        Study("Game", Match(2, agents={2: "partner"}), Page("hello", "You have a partner."),
              agents={"partner": LLM(persona="You are a careful thinker.", temperature=1)})

    Any service that understands OpenAI's chat completions format will do. By default, the
    environment variables PROBAND_MODEL, OPENAI_BASE_URL and OPENAI_API_KEY say which. Never write a
    key into a study. docs/reference/models.md explains every keyword.
    """

    kind = "llm"

    def __init__(
        self,
        *,
        persona: ValueOrFunction = None,
        model: ValueOrFunction = None,
        temperature: ValueOrFunction = None,
        reasons: ValueOrFunction = False,
        memory: bool | str = True,
        delay: ValueOrFunction = 0,
        tries: int = 3,
        context: int | None = None,
        max_tokens: int | None = None,
        parameters: Mapping[str, Any] | None = None,
        price: tuple[float, float] | None = None,
        base_url: str | None = None,
        key_variable: str | None = None,
        timeout: float | None = None,
    ) -> None:
        super().__init__(delay)
        self.persona, self.model, self.temperature = persona, model, temperature
        self.reasons, self.memory, self.tries, self.context = reasons, memory, tries, context
        self.base_url, self.key_variable, self.price = base_url, key_variable, price
        self.max_tokens, self.parameters = max_tokens, dict(parameters or {})
        for spec in filter(is_function, (persona, model, temperature, reasons)):
            self.require_function(spec, "an argument that varies", "player")
        for name, number in (("tries", tries), ("context", context), ("max_tokens", max_tokens)):
            if not (type(number) is int and number > 0) and (number is not None or name == "tries"):
                raise self.error(f"LLM has {name}={number!r}.\nGive a whole number from 1.")
        if timeout is not None and (type(timeout) not in (int, float) or not 0 < timeout <= 10**6):
            raise self.error(f"LLM has timeout={timeout!r}.\nGive a number of seconds above 0.")
        self.timeout = timeout or 180
        self.chat_timeout = timeout or 20
        """The most seconds that a person in a chat waits for the model's next words."""
        self._check_endpoint()

    def _check_endpoint(self) -> None:
        # These end up in the stored source, so a key in them is refused without being repeated.
        if self.base_url is not None and not _BASE_URL.fullmatch(str(self.base_url)):
            raise self.error(
                "LLM cannot use this base_url=.\n"
                'Give an address without a key or password, such as "http://localhost:11434/v1".'
            )
        if self.key_variable is not None and not _VARIABLE.fullmatch(str(self.key_variable)):
            raise self.error(
                "LLM needs the name of an environment variable for key_variable=, not the key.\n"
                'Write key_variable="OPENROUTER_API_KEY", and set that variable.'
            )
        with self.reporting_errors():
            json.dumps(self.parameters, allow_nan=False)
            if self.price is not None and (
                len(self.price) != 2 or min(map(to_decimal, self.price)) < 0
            ):
                raise UsageError(
                    "needs two numbers for price=: the cost of a million tokens of prompt, "
                    "and of reply.\nWrite price=(1, 4)."
                )
        for name in sorted(self.parameters.keys() & _OUR_PARAMETERS):
            raise self.error(f'LLM has "{name}" in parameters=, which Proband sets.\nRemove it.')

    def ask(self, text: str) -> str:
        """Send one text to the model, and return its reply. This works only inside a `Call`.

        judge = LLM(temperature=0)
        Call("topic", lambda player: judge.ask("Name the topic: " + player["essay"]))
        """
        ask = asking.get()
        if ask is None:
            raise UsageError(
                'asks a model outside a Call.\nWrite Call("name", lambda p: llm.ask(...)).'
            )
        return ask(self, str(text))

    def dynamic_arguments(self) -> Iterable[ValueOrFunction]:
        return (self.delay, self.persona, self.model, self.temperature, self.reasons)


asking: ContextVar[Callable[[LLM, str], str] | None] = ContextVar("asking", default=None)
"""The function that `LLM.ask` uses to reach a model. It is set only while a `Call` runs."""


class Act:
    """Says that a scripted agent or a bot uses one of the page's actions.

    Return it from the function of a `Scripted`, with the action's name and the answers to its
    fields:

        def bidder(player, page):
            return Act("bid", price=5) if "bid" in page.actions else {}

    If the action has `each`, add `item=` to pick the row.
    """

    def __init__(self, name: str, /, **answers: Any) -> None:
        self.name = name
        self.answers = answers

    def __repr__(self) -> str:
        return (
            f"Act({', '.join([repr(self.name), *(f'{k}={v!r}' for k, v in self.answers.items())])})"
        )


def pause(delay: Any) -> float:
    """Check an agent's `delay=`, and return it as a number of seconds."""
    if isinstance(delay, str) or not 0 <= to_decimal(delay) <= 10**6:
        raise UsageError(f"has delay={delay!r}.\nGive a number of seconds, from 0.")
    return float(delay)
