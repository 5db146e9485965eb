"""Defines `Step`, the base class of all steps, and the protocols through which a step runs.

A step holds only what the author wrote. The loader wraps it in a `Node` for each place where it
stands. When a player reaches it, the runtime calls `Step.enter` with a `StepContext`.
"""

import math
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from itertools import pairwise
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, TypeVar

from proband.core.codebook import Variable
from proband.core.errors import UsageError
from proband.core.names import step_problem
from proband.core.numbers import to_decimal
from proband.core.position import Scope
from proband.study.part import Part, flatten
from proband.study.steps.contexts import ClaimContext, WaveContext
from proband.study.text.renderer import Renderer, ValueOrFunction, is_function

if TYPE_CHECKING:
    from proband.study.actions import Action
    from proband.study.fields.base import Field

T = TypeVar("T")
Per = Literal["player", "group", "session"]
"""The kind of unit for which a step is decided, run or timed once."""
_YEAR = 366 * 24 * 3600


class StepResult(Enum):
    """Says what happens to a player when a step does not send them into one of its inner steps."""

    DONE = "done"
    """The step is over, and the player goes on to what follows it."""
    STAY = "stay"
    """The player stays at this step: on a page, waiting, or at the end of the study."""


@dataclass(eq=False)
class Node:
    """Places a step in a study's tree. The same `Step` object may stand at several places."""

    step: "Step"
    parent: "Node | None"
    loops: tuple[str, ...]
    """The names of the loops around it, outermost first, not counting itself."""
    branch: int = 0
    """The index of the parent's branch that holds it."""
    id: str = ""
    index: int = 0
    """Its number among all of the study's nodes, in reading order."""
    next: "Node | None" = None
    """The step after it in the same branch, if there is one."""
    branches: list[list["Node"]] = field(default_factory=list)
    weight: float = 0
    """An estimate of how many pages it shows, for the progress bar."""

    def first(self, branch: int = 0) -> "NextStep":
        """Return the first step of a branch, or `StepResult.DONE` if the branch is empty."""
        return self.branches[branch][0] if self.branches[branch] else StepResult.DONE

    def ancestors(self) -> Iterator["Node"]:
        """Yield the nodes around this one, innermost first."""
        node = self.parent
        while node:
            yield node
            node = node.parent

    def walk(self) -> Iterator["Node"]:
        """Yield this node and all nodes inside it, in reading order."""
        yield self
        for branch in self.branches:
            for child in branch:
                yield from child.walk()

    def earlier_variables(self) -> Iterator[tuple["Node", Variable]]:
        """Yield the variables of the steps that a player can pass before this one, in order.

        Each comes with its node.
        """
        for outer, child in pairwise([*reversed([*self.ancestors()]), self]):
            own = [outer.branches[child.branch]] if outer.step.exclusive else outer.branches
            before = (one for branch in own for one in branch if one.index < child.index)
            for node in (outer, *(inner for one in before for inner in one.walk())):
                yield from ((node, variable) for variable in node.step.variables())


NextStep = Node | StepResult
"""What `Step.enter` and `Step.resume` return: an inner step to go into, or a `StepResult`."""


class StepReader(Protocol):
    """Gives a step read-only access to the state of one player who is inside it."""

    @property
    def node(self) -> Node: ...
    @property
    def scope(self) -> Scope: ...

    def recall(self, what: str) -> Any:
        """Return the decision that `decide` logged under this name when the player entered."""

    def recall_undone(self, what: str) -> Any:
        """Return a decision that the player has undone by going Back, or None."""


class StepContext(StepReader, Protocol):
    """Lets a step act for one player, inside a transaction. The runtime implements it.

    "The step's unit" below is the player, their group or the session, as the step's `per` says.
    """

    @property
    def renderer(self) -> Renderer: ...
    @property
    def waves(self) -> WaveContext: ...
    @property
    def claims(self) -> ClaimContext: ...

    def evaluate(self, spec: ValueOrFunction) -> Any:
        """Return a constant as it is, or call a function with the step's unit, read-only."""

    def run(self, fn: Callable[[Any], object]) -> None:
        """Call a function that may set variables. It runs only once for a group or a session."""

    def is_done(self) -> bool:
        """Return True if the step has already been completed for its unit."""

    def decide(self, what: str, decision: Callable[[], T]) -> T:
        """Call `decision`, log its result under the name `what`, and return that result.

        If another member has already made the decision for the step's group or session, use theirs
        instead, so that all members take the same path.
        """

    def draw(self, purpose: str) -> random.Random:
        """Return a random generator that is seeded for this unit, position and purpose."""

    def note(self, values: Mapping[str, Any]) -> None:
        """Set variables on the player that record their path, such as a shuffled order."""

    def answers(self, fields: Iterable[str]) -> dict[str, Any]:
        """Return the player's answers to these fields, without what `on_timeout` has supplied."""

    def begin_pass(self, loop: str, number: int, values: Mapping[str, Any]) -> None:
        """Move the player into a pass of a loop, and set that pass's variables."""

    def assign(
        self,
        stratum: Sequence[Any],
        pick: Callable[[Mapping[str, int]], str | None],
        values: Mapping[str, Mapping[str, Any]],
    ) -> bool:
        """Put the step's unit into an arm, and set the variables that `values` has for that arm.

        `pick` gets the number of places taken in each arm of this stratum, and returns an arm. If
        it returns None because all arms are full, return False.
        """

    def earlier_arms(self) -> list[str]:
        """Return the arms that this step has given the player in earlier passes of its loops."""

    def forbid_back(self) -> None:
        """Keep the player from going back past this point with the Back button."""

    def start_clock(self, timeout: ValueOrFunction) -> bool:
        """Start the unit's time limit, or join one that is running. Return False if it has none."""

    def wake_at(self, time: float) -> None:
        """Set a deadline for the player at a fixed Unix time."""

    def wait(self, start_job: bool = False) -> None:
        """Make the player wait here. With `start_job`, the first to arrive requests a job."""

    def queue(self, within: Sequence[str], timeout: ValueOrFunction) -> None:
        """Put the player into the lobby for those who have the same values for `within`."""

    @property
    def is_human(self) -> bool: ...
    def stop_clocks(self) -> None:
        """Cancel the player's time limit for this step."""

    def show(self, live: bool) -> None:
        """Start the player's visit to this page. A `live` page updates when others act."""

    def finish_outer_steps(self) -> None:
        """Call `finish` for each step around this one, innermost first."""

    def end(self, status: str, code: str | None) -> None:
        """End the study for the player, and for all other members of the step's unit."""


class Step(Part):
    """This is the base class of all steps.

    A subclass sets `kind` and implements `enter`. If it holds other steps, it lists them in
    `branches`, and may implement `resume`.
    """

    kind: ClassVar[str]
    """The name of this kind of step. It is stored in codebooks, and is part of default step ids."""
    exclusive: ClassVar[bool] = False
    """True if a player takes at most one of its branches."""
    frame: ClassVar[bool] = False
    """True if it keeps state for the players inside it, such as a loop's pass or a drawn order."""
    runs_code: ClassVar[bool] = False
    """True if it calls a function that may set variables."""
    in_codebook: ClassVar[bool] = True
    loop: str | None = None
    """The name of its counter or item, if it is a loop."""
    branches: Sequence[Sequence["Step"]] = ()
    fields: Sequence["Field"] = ()

    actions: Sequence["Action"] = ()
    reorders = False
    """True if it draws at random which of its steps or items come, or in which order."""

    def __init__(self, name: str | None, per: Per = "player") -> None:
        if per not in ("player", "group", "session"):
            raise self.error(f'There is no per={per!r}.\nUse "player", "group" or "session".')
        self.per = per
        if name is not None and (problem := step_problem(name)):
            raise self.error(problem)
        self.name = name

    def __str__(self) -> str:
        return f'{type(self).__name__} "{self.name}"' if self.name else type(self).__name__

    def enter(self, context: StepContext) -> NextStep:
        """Handle a player's arrival at this step, and return where they go next."""
        raise NotImplementedError

    def resume(self, context: StepContext, child: Node) -> NextStep:
        """Return where a player goes after finishing `child`, the last step of a branch."""
        return StepResult.DONE

    def finish(self, context: StepContext) -> None:
        """Handle a player who finishes the whole study at an `End` inside this step."""

    def stem(self) -> str | None:
        """Return the word from which its default id is made, as "score" in `do_score`.

        With None, the id is made from the name of the nearest page.
        """
        return None

    def own_id(self) -> str | None:
        """Return the id that the author gave this step, or None to have one generated."""
        return self.name

    def weigh(self, branches: Sequence[float]) -> float:
        """Estimate how many pages the step shows, given the estimate for each of its branches."""
        return max(branches, default=0) if self.exclusive else sum(branches)

    def progress(self, reader: StepReader, child: Node, share: float) -> float:
        """Return the share of this step that is done, if `share` of the child's branch is done."""
        return share

    def variables(self) -> Iterable[Variable]:
        """Return the codebook entries of the variables that the step is known to set."""
        return ()

    def check(self, node: Node) -> None:
        """Raise a `StudyError` if the step cannot work at this place in the study."""

    def agent_names(self) -> Iterable[str]:
        """Return the names of the agents that the step uses, which the study must define."""
        return ()

    @property
    def timed(self) -> bool:
        """True if the step may end by itself, through `timeout=` or `until=`."""
        return False

    def steps(self, steps: Iterable[Any]) -> list["Step"]:
        """Flatten what the author gave as inner steps, and refuse anything that is not a step."""
        found = list(flatten(steps))
        for step in found:
            if not isinstance(step, Step):
                raise self.error(f"{self} holds {_describe(step)}")
        return found

    def require_condition(self, spec: ValueOrFunction, argument: str) -> None:
        """Raise an error unless `spec` is True, False or a function of the step's unit."""
        if not isinstance(spec, bool):
            self.require_function(spec, argument, self.per)

    def check_constant(self, spec: ValueOrFunction, check: Callable[[Any], object]) -> None:
        """Check an argument as far as is possible when the study is defined.

        A constant other than None is passed to `check`. A function cannot be called yet, so only
        its parameters are checked.
        """
        if is_function(spec):
            self.require_function(spec, "an argument that varies", self.per, may_yield=True)
        elif spec is not None:
            with self.reporting_errors():
                check(spec)


def _describe(thing: object) -> str:
    """Return the end of an error message about something that stands where a step should."""
    if isinstance(thing, Part):
        return f'{thing}, which is not a step.\nPut it on a page: Page("name", ...).'
    if is_function(thing):
        return (
            f"the function {getattr(thing, '__name__', thing)}, which is not a step.\n"
            "To run it for each player write Do(function); if it returns steps, call it."
        )
    hint = 'Put text on a page: Page("name", "text").' if isinstance(thing, str) else "Remove it."
    return f"{thing!r:.60}, which is not a step.\n{hint}"


def seconds(value: Any) -> float:
    """Check a timeout, given as a number or a `timedelta`, and return it in seconds."""
    if hasattr(value, "total_seconds"):
        value = value.total_seconds()
    if isinstance(value, str | bool) or not 0 < (number := float(to_decimal(value))) <= 10 * _YEAR:
        raise UsageError(
            f"has a timeout of {value!r}.\nGive a number of seconds above zero, or None."
        )
    return number


def count(value: Any, what: str, most: float = math.inf) -> int:
    """Check that a value is a whole number from 0 to `most`. `what` names it in the error."""
    if (
        isinstance(value, str | bool)
        or not 0 <= (number := to_decimal(value)) <= most
        or number % 1
    ):
        bound = "" if most == math.inf else f" to {most:,}"
        raise UsageError(f"has {value!r} for {what}.\nGive a whole number from 0{bound}.")
    return int(number)
