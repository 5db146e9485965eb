"""Defines `Claim` and `Contribute`, which pass things from one participant to another."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from proband.core import limits
from proband.core.codebook import Variable
from proband.core.errors import UsageError
from proband.core.names import variable_problem
from proband.study.keys import as_list, digest_of, key_text
from proband.study.steps.base import NextStep, Node, Step, StepContext, StepResult, count, seconds
from proband.study.steps.contexts import Wanted
from proband.study.steps.flow import End
from proband.study.steps.waiting import WaitingStep
from proband.study.text.renderer import Label, ValueOrFunction, is_function

CLAIM_PARTS = {
    "item": "The item's number in its collection",
    "author": "The participant who added the item",
    "chain": "The first item of the item's chain",
    "generation": "How many items came before it in its chain",
    "counted": "Whether this use of the item counts",
}
"""The variables that a `Claim` sets besides its own, with their labels in the codebook."""


class Claim(WaitingStep):
    """Gives a participant one item of a collection, such as a picture to rate or a story to retell.

    Give a name for the item, the collection's name, and the steps that use it. Each person gets
    the least-used item that is not their own, and that they have not had.

        Claim("word", "words", Page("rate", Likert("liking", "How nice is {{ player.word }}?")),
              start=["apple", "storm", "velvet"], times=10)

    These keywords are optional:

        start        the items that the collection begins with: a list or a `Table`
        times        how many people may use each item
        generations  how many times a chain is passed on, with a `Contribute` among the steps
        where        a function of the player and an item that says whether they may have it
        timeout      the seconds after which the item is offered to others again
        empty        the steps for someone for whom there is no item, by default `End("full")`
        text         the text of the page on which someone waits for an item to come free

    See docs/reference/collections.md.
    """

    kind = "claim"
    exclusive = True
    frame = True

    def __init__(
        self,
        name: str,
        collection: str,
        *steps: Any,
        start: ValueOrFunction = None,
        times: ValueOrFunction = 1,
        generations: ValueOrFunction = None,
        where: Callable[[Any, Any], object] | None = None,
        timeout: ValueOrFunction = 3600,
        empty: Any = None,
        text: Label | None = None,
    ) -> None:
        if problem := variable_problem(name):
            raise self.error(problem)
        super().__init__(name)
        self.variable, self.collection = name, _collection_name(self, collection)
        self.waits = empty is None
        self.branches = (self.steps(steps), self.steps([End("full") if self.waits else empty]))
        self.times, self.generations, self.condition = times, generations, where
        self.timeout, self.text = timeout, text
        self.check_constant(times, lambda n: _at_least_one(n, "times="))
        self.check_constant(generations, lambda n: _at_least_one(n, "generations="))
        self.check_constant(timeout, seconds)
        if times is None:
            raise self.error(f"{self} has None for times=.\nGive a whole number from 1.")
        if where is not None:
            self.require_function(where, "where=", "player", "item")
        if is_function(start):
            self.require_function(start, "start=", "session", may_yield=True)
        with self.reporting_errors():
            self.start = start if start is None or is_function(start) else start_items(start)

    def wanted(self, context: StepContext) -> Wanted:
        """Return which items this player may claim."""
        generations = context.evaluate(self.generations)
        return Wanted(
            self.collection,
            _at_least_one(context.evaluate(self.times), "times="),
            None if generations is None else _at_least_one(generations, "generations="),
            self.condition,
        )

    def enter(self, context: StepContext) -> NextStep:
        context.forbid_back()
        wanted = self.wanted(context)
        claimed = context.claims.reserve(wanted)
        if claimed is None and self.waits and context.claims.may_come_free(wanted):
            context.claims.wait()
            return StepResult.STAY
        if claimed is None:
            return context.node.first(1)
        about = claimed._asdict()
        context.note({self.variable: about.pop("value")})
        context.note({f"{self.variable}__{part}": value for part, value in about.items()})
        if not context.node.branches[0]:
            self.finish(context)
        else:
            context.start_clock(self.timeout)
        return context.node.first()

    def resume(self, context: StepContext, child: Node) -> NextStep:
        context.forbid_back()
        self.finish(context)
        return StepResult.DONE

    def finish(self, context: StepContext) -> None:
        if (counted := context.claims.complete()) is not None:
            context.stop_clocks()
            context.note({f"{self.variable}__counted": counted})

    def own_id(self) -> str | None:
        return None

    def stem(self) -> str | None:
        return self.variable

    def variables(self) -> Iterable[Variable]:
        items = [] if self.start is None or is_function(self.start) else self.start
        columns = dict.fromkeys(k for item in items if isinstance(item, Mapping) for k in item)
        details = {"collection": self.collection} | ({"start": digest_of(items)} if items else {})
        for name in ("times", "generations"):
            if (value := getattr(self, name)) is not None and not is_function(value):
                details[name] = str(int(value))
        rows = [*map(key_text, columns)] or None
        yield Variable(
            self.variable, "claimed", "The claimed item", rows=rows, spread="row", details=details
        )
        for part, label in CLAIM_PARTS.items():
            yield Variable(f"{self.variable}__{part}", "claim", label)

    def dynamic_arguments(self) -> Iterable[ValueOrFunction]:
        return (self.times, self.generations, self.condition, self.timeout)


class Contribute(Step):
    """Adds an item to a collection, from which a `Claim` gives it to other participants.

    Give the collection's name, and a function of the player that returns the item:

        Contribute("ideas", lambda player: player["idea"])

    Inside a `Claim` of the same collection, the item continues the claimed item's chain. With
    `review=True`, nobody gets it until you have passed it in the admin. None adds nothing.
    """

    kind = "contribute"

    def __init__(
        self, collection: str, value: ValueOrFunction, *, review: ValueOrFunction = False
    ) -> None:
        super().__init__(None)
        self.collection = _collection_name(self, collection)
        self.require_function(value, "its second argument", "player")
        self.require_condition(review, "review=")
        self.value, self.review = value, review

    def __str__(self) -> str:
        return f'Contribute "{getattr(self, "collection", "...")}"'

    def enter(self, context: StepContext) -> NextStep:
        context.forbid_back()
        if (value := context.evaluate(self.value)) is not None:
            context.claims.contribute(self.collection, value, bool(context.evaluate(self.review)))
        return StepResult.DONE

    def stem(self) -> str | None:
        return self.collection

    def dynamic_arguments(self) -> Iterable[ValueOrFunction]:
        return (self.value, self.review)


def start_items(given: Any) -> Sequence[Any]:
    """Check what the author gave for `start=`, and return it as a list."""
    items = as_list(given, "start=")
    count(len(items), "its number of items", limits.START_ITEMS)
    return items


def _collection_name(step: Step, name: Any) -> str:
    if not isinstance(name, str):
        raise step.error(f'{step} needs the name of a collection.\nWrite one, such as "stories".')
    if problem := variable_problem(name):
        raise step.error(problem)
    return name


def _at_least_one(value: Any, what: str) -> int:
    if value == 0:
        raise UsageError(f"has 0 for {what}.\nGive a whole number from 1.")
    return count(value, what, limits.SESSION_SIZE)
