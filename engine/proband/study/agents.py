"""Descriptions of players that are not people."""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar

from proband.study.errors import Misuse
from proband.study.numbers import to_decimal
from proband.study.part import Part
from proband.study.units import Player
from proband.study.view import View
from proband.study.voice import Spec, is_function


class Agent(Part):
    kind: ClassVar[str]

    def __init__(self, delay: Spec) -> None:
        self.delay = delay
        if is_function(delay):
            self.need_function(delay, "delay=", "player")
        else:
            with self.blamed():
                pause(delay)

    def decide(self, player: Player, page: View) -> Any:
        """A dict of answers, an Act, or None to wait until the page changes."""
        raise NotImplementedError

    def specs(self) -> Iterable[Spec]:
        return (self.delay,)


class Scripted(Agent):
    """A player whose moves come from `fn(player, page)`, each after `delay` seconds."""

    kind = "script"

    def __init__(self, fn: Callable[[Player, View], Any], *, delay: Spec = 0) -> None:
        self.fn = fn
        super().__init__(delay)
        self.need_function(fn, "its first argument", "player", "page")

    def __str__(self) -> str:
        return f"Scripted({getattr(self.fn, '__name__', '...')})"

    def decide(self, player: Player, page: View) -> Any:
        move = self.fn(player, page)
        if not (move is None or isinstance(move, dict | Act)):
            raise Misuse(f"returned {move!r}.\nReturn a dict of answers, an Act, or None to wait.")
        return move


class LLM(Agent):
    """Describes a language model as a player. A study may name one, but it cannot take a seat."""

    kind = "llm"

    def __init__(
        self, *, persona: Spec = None, model: Spec = None, temperature: Spec = None, delay: Spec = 0
    ) -> None:
        super().__init__(delay)
        self.persona, self.model, self.temperature = persona, model, temperature

    def decide(self, player: Player, page: View) -> Any:
        raise Misuse("has a seat, but Proband cannot call models.\nSeat a Scripted agent instead.")


class Act:
    """An agent's use of one of the page's actions. With `each`, `item=` picks the row."""

    def __init__(self, name: str, /, **answers: Any) -> None:
        self.name = name
        self.answers = answers

    def __repr__(self) -> str:
        return (
            f"Act({', '.join([repr(self.name), *(f'{k}={v!r}' for k, v in self.answers.items())])})"
        )


def pause(delay: Any) -> float:
    if isinstance(delay, str) or not 0 <= to_decimal(delay) <= 10**6:
        raise Misuse(f"has delay={delay!r}.\nGive a number of seconds, from 0.")
    return float(delay)
