"""Defines the three loops: `Repeat`, `Loop` and `ForEach`."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from proband.core import limits
from proband.core.codebook import Variable
from proband.core.errors import UsageError, did_you_mean
from proband.core.names import variable_problem
from proband.core.numbers import to_decimal
from proband.study.builder_options import CONDITION, COUNTER, STEPS, Argument, BuilderForm
from proband.study.keys import as_list, fingerprints, is_simple, key_text
from proband.study.steps.base import (
    NextStep,
    Node,
    Per,
    Step,
    StepContext,
    StepReader,
    StepResult,
    count,
)
from proband.study.steps.flow import End
from proband.study.text.renderer import ValueOrFunction, is_function

GUESSED_PASSES = 3
"""The number of passes that the progress bar assumes when the real number is not known."""


class Repeating(Step):
    """This is the base class of the loops. Each pass sets a variable with the name of the loop."""

    frame = True
    loop: str

    def __init__(self, name: str, steps: Iterable[Any], per: Per) -> None:
        if problem := variable_problem(name):
            raise self.error(problem)
        super().__init__(name, per)
        self.loop = name
        self.branches = (self.steps(steps),)
        if not self.branches[0]:
            raise self.error(f"{self} has no steps.\nPut the pages to repeat inside it.")

    def suffixes(self) -> list[str] | None:
        """Return the column suffix of each pass, or None if they are not known in advance."""
        return None

    def own_id(self) -> str | None:
        return None

    def stem(self) -> str | None:
        return self.loop

    def variables(self) -> Iterable[Variable]:
        return [Variable(self.loop, "counter", "Number of the pass")]

    def _begin(self, context: StepContext, number: int) -> NextStep:
        context.begin_pass(self.loop, number, {self.loop: number})
        return context.node.first()


def current_pass(reader: StepReader) -> int:
    """Return the number of the pass that the player is in, from 1."""
    return reader.scope[len(reader.node.loops)][1]


class Repeat(Repeating):
    """Runs its steps a fixed number of times, such as the rounds of a game.

    Give the number, or a function of the player that returns it, and then the steps:

        Repeat(3, Page("invest", "This is round {{ player.round }}.",
                       Integer("amount", "How much do you invest?", min=0, max=10)))

    `player["round"]` counts from 1, and `name` gives that counter another name. Each round has its
    own answers, here in the columns `amount__1` to `amount__3`.
    """

    builder_form = BuilderForm(
        "Repeat",
        Argument("n", "Times", "amount", start=3, needed=True),
        COUNTER,
        STEPS,
        about="Runs steps a fixed number of times.",
    )
    kind = "repeat"

    def __init__(
        self, n: ValueOrFunction, *steps: Any, name: str = "round", per: Per = "player"
    ) -> None:
        if isinstance(n, Step):
            raise self.error("Repeat needs a count first.\nWrite Repeat(3, ...).")
        super().__init__(name, steps, per)
        self.check_constant(n, _passes)
        self.n = n

    def enter(self, context: StepContext) -> NextStep:
        n = context.decide("plan", lambda: _passes(context.evaluate(self.n)))
        return self._begin(context, 1) if n else StepResult.DONE

    def resume(self, context: StepContext, child: Node) -> NextStep:
        done = current_pass(context)
        return self._begin(context, done + 1) if done < context.recall("plan") else StepResult.DONE

    def weigh(self, branches: Sequence[float]) -> float:
        return branches[0] * (GUESSED_PASSES if is_function(self.n) else int(self.n))

    def progress(self, reader: StepReader, child: Node, share: float) -> float:
        return (current_pass(reader) - 1 + share) / int(reader.recall("plan"))

    def suffixes(self) -> list[str] | None:
        return None if is_function(self.n) else [str(n + 1) for n in range(int(self.n))]

    def dynamic_arguments(self) -> Iterable[ValueOrFunction]:
        return (self.n,)


def _passes(n: Any) -> int:
    return count(n, "its count", limits.PASSES)


class Loop(Repeating):
    """Repeats its steps until a condition holds, or for a random number of rounds.

    There is always at least one round. After each, the loop stops if `until` holds. Otherwise it
    goes on with the probability `chance`, which is 1 by default.

        Loop(Page("idea", Text("use", "Name a use for a brick."), YesNo("more", "Any more?")),
             until=lambda player: not player["more"])

    `player["round"]` counts from 1. In a game, add `per="group"`, so that all members play the same
    number of rounds.
    """

    builder_form = BuilderForm(
        "Loop",
        Argument("until", "Stop once", "formula", CONDITION),
        Argument("chance", "Chance of another pass", "amount", "From 0 to 1.", 0.5),
        COUNTER,
        STEPS,
        about="Repeats steps until a condition holds, or for a random number of rounds.",
    )
    kind = "loop"

    def __init__(
        self,
        *steps: Any,
        until: ValueOrFunction = False,
        chance: ValueOrFunction = 1,
        name: str = "round",
        per: Per = "player",
    ) -> None:
        super().__init__(name, steps, per)
        self.require_condition(until, "until=")
        self.check_constant(chance, _probability)
        self.until, self.chance = until, chance

    def enter(self, context: StepContext) -> NextStep:
        return self._begin(context, 1)

    def resume(self, context: StepContext, child: Node) -> NextStep:
        def again() -> bool:
            if context.evaluate(self.until):
                return False
            return context.draw("again").random() < _probability(context.evaluate(self.chance))

        return (
            self._begin(context, current_pass(context) + 1)
            if context.decide("again", again)
            else StepResult.DONE
        )

    def check(self, node: Node) -> None:
        inside = [inner.step for inner in node.walk()]
        if not any(step.kind == "page" for step in inside):
            raise self.error(
                f"{self} never shows a page, so it could run for ever.\n"
                "Put a Page in it, or write a Python loop in one Do."
            )
        endless = self.until is False and self.chance == 1
        can_end = any(isinstance(step, End) for step in inside)
        if endless and not can_end and not any(outer.step.timed for outer in node.ancestors()):
            raise self.error(
                f"{self} never stops.\n"
                "Give it until= or chance=, or put it in a Block with a timeout."
            )

    def weigh(self, branches: Sequence[float]) -> float:
        return branches[0] * GUESSED_PASSES

    def progress(self, reader: StepReader, child: Node, share: float) -> float:
        # It must not give away when the loop ends: each pass covers a share of what is left.
        done = current_pass(reader) - 1 + share
        return done / (done + GUESSED_PASSES)

    def dynamic_arguments(self) -> Iterable[ValueOrFunction]:
        return (self.until, self.chance)


def _probability(chance: Any) -> float:
    if isinstance(chance, str) or not 0 <= to_decimal(chance) <= 1:
        raise UsageError(f"has chance={chance!r}.\nGive a probability from 0 to 1, such as 0.8.")
    return float(chance)


class ForEach(Repeating):
    """Runs its steps once for each item of a list, such as trials or vignettes.

    Give a name for the current item, the items, and then the steps. The items may be a list, a
    dict, a `Table`, or a function of the player that returns one of these.

        ForEach("mode", ["bus", "train"],
                Page("rate", Likert("comfort", "How comfortable is the {{ player.mode }}?")))

    Columns are named after the items, here `comfort__bus` and `comfort__train`. For rows of a
    table, `key` says which column names them. `shuffle=True` gives each participant a random order,
    and `pick` shows only that many items, drawn at random.
    """

    builder_form = BuilderForm(
        "For each",
        Argument(
            "items", "Items", "options", "One on each line.", ["apples", "pears"], needed=True
        ),
        Argument(
            "name",
            "Name of the item",
            "variable",
            "Texts show it as {{ player.name }}.",
            "thing",
            needed=True,
        ),
        Argument("shuffle", "In a random order", "flag"),
        Argument("pick", "Show only this many", "amount", rare=True),
        STEPS,
        about="Runs steps once for each item of a list.",
    )
    kind = "for_each"

    def __init__(
        self,
        name: str,
        items: ValueOrFunction,
        *steps: Any,
        shuffle: ValueOrFunction = False,
        pick: ValueOrFunction = None,
        key: str | Callable[[Any], object] | None = None,
        per: Per = "player",
    ) -> None:
        super().__init__(name, steps, per)
        self.shuffle, self.pick, self.key = shuffle, pick, key
        self.reorders = shuffle is not False or pick is not None
        self.require_condition(shuffle, "shuffle=")
        self.check_constant(items, lambda _: None)
        with self.reporting_errors():
            self.items = items if is_function(items) else self._keyed(items)
        most = limits.PASSES if is_function(items) else len(self.items)
        self.check_constant(pick, lambda n: count(n, "pick=", most))

    def enter(self, context: StepContext) -> NextStep:
        def draw() -> list[list[Any]]:
            items = (
                self._keyed(context.evaluate(self.items)) if is_function(self.items) else self.items
            )
            pick = context.evaluate(self.pick)
            n = len(items) if pick is None else min(count(pick, "pick="), len(items))
            places = context.draw("order").sample(range(len(items)), n)
            return [
                items[i] for i in (places if context.evaluate(self.shuffle) else sorted(places))
            ]

        return self._go_on(context, context.decide("plan", draw), 0)

    def resume(self, context: StepContext, child: Node) -> NextStep:
        return self._go_on(context, context.recall("plan"), current_pass(context))

    def weigh(self, branches: Sequence[float]) -> float:
        if isinstance(self.pick, int):
            return branches[0] * self.pick
        return branches[0] * (GUESSED_PASSES if is_function(self.items) else len(self.items))

    def progress(self, reader: StepReader, child: Node, share: float) -> float:
        return (current_pass(reader) - 1 + share) / len(reader.recall("plan"))

    def suffixes(self) -> list[str] | None:
        return None if is_function(self.items) else [key for key, _ in self.items]

    def variables(self) -> Iterable[Variable]:
        items = [] if is_function(self.items) else [item for _, item in self.items]
        columns = dict.fromkeys(k for item in items if isinstance(item, Mapping) for k in item)
        return [
            Variable(
                self.loop,
                "item",
                "The pass's item",
                rows=[*map(key_text, columns)] or None,
                details=fingerprints(() if is_function(self.items) else self.items),
            ),
            Variable(f"{self.loop}__order", "order", "Place at which the item was shown"),
        ]

    def dynamic_arguments(self) -> Iterable[ValueOrFunction]:
        return (self.items, self.shuffle, self.pick)

    def _go_on(self, context: StepContext, plan: list[list[Any]], done: int) -> NextStep:
        """Begin the pass for the next item after `done` passes, or finish if none is left."""
        if done >= len(plan):
            return StepResult.DONE
        key, item = plan[done]
        values = {self.loop: item, f"{self.loop}__key": key, f"{self.loop}__order": done + 1}
        context.begin_pass(self.loop, done + 1, values)
        return context.node.first()

    def _keyed(self, items: Any) -> list[list[Any]]:
        """Return [column suffix, item] for each item. A repeated key gets `_2`, `_3` and so on."""
        if isinstance(items, Mapping):
            pairs = [(key_text(key), item) for key, item in items.items()]
        else:
            listed = enumerate(as_list(items, "its items"), 1)
            pairs = [(key_text(self._key_of(item, place)), item) for place, item in listed]
        count(len(pairs), "its number of items", limits.PASSES)
        taken = {key for key, _ in pairs}
        seen = Counter[str]()
        keyed = []
        for key, item in pairs:
            seen[key] += 1
            suffix = key
            while seen[key] > 1 and suffix in taken:
                suffix = f"{key}_{seen[key]}"
                seen[key] += suffix in taken
            taken.add(suffix)
            keyed.append([suffix, item])
        return keyed

    def _key_of(self, item: Any, place: int) -> object:
        if self.key is None:
            return item if is_simple(item) else place
        if callable(self.key):
            return self.key(item)
        if not isinstance(item, Mapping) or item.get(self.key) is None:
            columns = map(str, item) if isinstance(item, Mapping) else ()
            hint = did_you_mean(self.key, columns, "Name a column that every row fills.")
            raise UsageError(f'has key="{self.key}", which item {place} does not have.{hint}')
        return item[self.key]
