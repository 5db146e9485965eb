"""Defines the steps `Do`, `If`, `Block`, `Shuffle` and `End`."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from proband.core.codebook import NO_FEE, Variable
from proband.core.errors import UsageError
from proband.core.names import step_problem
from proband.core.statuses import ACTIVE, FINISHED
from proband.study.builder_options import (
    CONDITION,
    SECONDS,
    STEPS,
    Argument,
    BuilderForm,
    ChildList,
)
from proband.study.part import flatten
from proband.study.steps.base import (
    NextStep,
    Node,
    Per,
    Step,
    StepContext,
    StepReader,
    StepResult,
    count,
    seconds,
)
from proband.study.steps.page_content import are_steps, parts_of
from proband.study.text.renderer import Label, Renderer, ValueOrFunction, is_function


def function_name(fn: object) -> str | None:
    """Return a function's name for use in a step's id, or None if it has none, like a lambda."""
    name = getattr(fn, "__name__", "").strip("_")
    return name if name.isidentifier() else None


class Do(Step):
    """Runs a function of yours once, and shows nothing.

    Use it to calculate a score, draw a lottery or pay points. Write `Do(score)`, not `Do(score())`,
    because Proband calls the function for you:

        def score(player):
            player["error"] = abs(player["guess"] - 206)
        Do(score)

    Keep the function quick, and use `Call` for slow work. With `per="group"`, it gets the group and
    runs when the first member arrives. To wait for all members, use `Wait`.
    """

    kind = "do"
    runs_code = True

    def __init__(
        self, fn: Callable[[Any], object], *, per: Per = "player", name: str | None = None
    ) -> None:
        super().__init__(name, per)
        self.fn = fn
        self.require_function(fn, "its first argument", per)

    def __str__(self) -> str:
        return f"Do({self.name or self.stem() or '...'})"

    def enter(self, context: StepContext) -> NextStep:
        context.forbid_back()
        context.run(self.fn)
        return StepResult.DONE

    def stem(self) -> str | None:
        return function_name(self.fn)

    def dynamic_arguments(self) -> Iterable[ValueOrFunction]:
        return (self.fn,)


class If(Step):
    """Shows steps only to the participants for whom a condition holds.

    Give the condition, which is a function of the player, and then the steps. Everyone else gets
    the steps in `otherwise`, or goes straight on:

        If(lambda player: player["smokes"],
           Page("amount", Integer("cigarettes", "How many a day?")),
           otherwise=[Page("past", YesNo("smoked", "Have you ever smoked?"))])

    To screen people out, put an `End` inside. Inside a `Page`, it takes texts instead of steps.
    """

    builder_form = BuilderForm(
        "Branch",
        Argument("condition", "Condition", "formula", CONDITION, "true", needed=True),
        ChildList("steps", "step", "Then"),
        ChildList("otherwise", "step", "Otherwise"),
        about="Shows steps to some participants only. With an End inside, it screens people out.",
    )
    kind = "if"
    exclusive = True

    def __init__(
        self,
        condition: ValueOrFunction,
        *steps: Any,
        otherwise: Any = (),
        per: Per = "player",
        name: str | None = None,
    ) -> None:
        super().__init__(name, per)
        self.require_condition(condition, "its condition")
        self.condition = condition
        self.parts = [list(flatten(steps)), list(flatten([otherwise]))]
        # With texts or fields, it belongs on a page, which shows or refuses them.
        self.branches = self.parts if are_steps(self.parts) else ()

    def check(self, node: Node) -> None:
        self.steps(self.parts)

    def enter(self, context: StepContext) -> NextStep:
        holds = context.decide("holds", lambda: bool(context.evaluate(self.condition)))
        return context.node.first(0 if holds else 1)

    def stem(self) -> str | None:
        return function_name(self.condition)

    def dynamic_arguments(self) -> Iterable[ValueOrFunction]:
        return (self.condition,)


class Block(Step):
    """Keeps several steps together, and can give them one time limit in common.

    Here, participants have 60 seconds for both pages:

        Block(Page("first", Integer("product", "What is 17 * 6?")),
              Page("second", Integer("difference", "What is 312 - 87?")), timeout=60)

    When the time runs out, valid answers on the current page are kept, and the rest of the block is
    skipped. Inside a `Shuffle`, a block's steps stay in their order.
    """

    builder_form = BuilderForm(
        "Block", SECONDS, STEPS, about="Keeps steps together, and can give them one time limit."
    )
    kind = "block"

    def __init__(
        self,
        *steps: Any,
        timeout: ValueOrFunction = None,
        per: Per = "player",
        name: str | None = None,
    ) -> None:
        super().__init__(name, per)
        self.check_constant(timeout, seconds)
        self.timeout = timeout
        self.branches = (self.steps(steps),)

    @property
    def timed(self) -> bool:
        return self.timeout is not None

    def enter(self, context: StepContext) -> NextStep:
        if self.timed and self.branches[0]:
            context.forbid_back()
            context.start_clock(self.timeout)
        return context.node.first()

    def resume(self, context: StepContext, child: Node) -> NextStep:
        if self.timed:
            context.forbid_back()
            context.stop_clocks()
        return StepResult.DONE

    def dynamic_arguments(self) -> Iterable[ValueOrFunction]:
        return (self.timeout,)


class Shuffle(Step):
    """Shows its steps in a random order, which is drawn for each participant.

    Here, the column `topics__order` records the order:

        Shuffle(Page("work", Likert("likes_work", "How satisfied are you with your work?")),
                Page("home", Likert("likes_home", "And with your home?")), name="topics")

    `pick` shows only that many of the steps. To keep several steps together, put them into a
    `Block`. Orders are not balanced, so use `Assign` to counterbalance exactly.

    Inside a `Page`, it takes fields and texts instead of steps, and a list keeps several together.
    """

    builder_form = BuilderForm(
        "Shuffle",
        Argument("pick", "Show only this many", "amount"),
        Argument("name", "Name in the data", "name", start="order"),
        STEPS,
        about="Shows steps in a random order.",
    )
    kind = "shuffle"
    reorders = True
    frame = True

    def __init__(
        self,
        *steps: Any,
        pick: ValueOrFunction = None,
        per: Per = "player",
        name: str | None = None,
    ) -> None:
        super().__init__(name, per)
        self.parts = parts_of(self, steps)
        # With fields and texts, it belongs on a page, which does the shuffling.
        self.branches = self.parts if are_steps(self.parts) else ()
        self.pick = pick
        self.check_constant(pick, self._picked)

    def check(self, node: Node) -> None:
        self.steps(self.parts)

    def enter(self, context: StepContext) -> NextStep:
        def draw() -> list[str]:
            ids = [branch[0].id for branch in context.node.branches]
            pick = context.evaluate(self.pick)
            return context.draw("order").sample(
                ids, len(ids) if pick is None else self._picked(pick)
            )

        order = context.decide("plan", draw)
        context.note({f"{context.node.id}__order": order})
        return self._first_of(context.node, order)

    def resume(self, context: StepContext, child: Node) -> NextStep:
        order = context.recall("plan")
        return self._first_of(context.node, order[self._place(context.node, order, child) + 1 :])

    def weigh(self, branches: Sequence[float]) -> float:
        fixed = isinstance(self.pick, int) and branches
        return sum(branches) * (self.pick / len(branches) if fixed else 1)

    def progress(self, reader: StepReader, child: Node, share: float) -> float:
        order = reader.recall("plan")
        weights = {b[0].id: sum(node.weight for node in b) for b in reader.node.branches}
        sizes = [weights.get(id, 0) for id in order]
        place = self._place(reader.node, order, child)
        return (sum(sizes[:place]) + share * sizes[place]) / (sum(sizes) or 1)

    def dynamic_arguments(self) -> Iterable[ValueOrFunction]:
        return (self.pick,)

    def variables(self) -> Iterable[Variable]:
        return [Variable("{id}__order", "order", "Order in which the steps were shown")]

    def _picked(self, pick: Any) -> int:
        return count(pick, "pick=", len(self.parts))

    def _place(self, node: Node, order: list[str], child: Node) -> int:
        """Return the index in the drawn order of the branch that holds `child`."""
        # An edit may have put a new step at the front of the branch.
        ids = {step.id for step in node.branches[child.branch]}
        return next((place for place, id in enumerate(order) if id in ids), len(order) - 1)

    def _first_of(self, node: Node, ids: Sequence[str]) -> NextStep:
        """Return the first step of the first branch in `ids` that still exists."""
        # A step that an edit has removed since the draw is skipped.
        heads = {step.id: branch[0] for branch in node.branches for step in branch}
        return next((heads[id] for id in ids if id in heads), StepResult.DONE)


class CodeAndRedirect:
    """Holds the completion code and the redirect of an `End` or a `Wave`."""

    code: ValueOrFunction
    redirect: ValueOrFunction

    def set_code_and_redirect(
        self, step: Step, code: ValueOrFunction, redirect: ValueOrFunction
    ) -> None:
        self.code, self.redirect = code, redirect
        step.check_constant(redirect, _web_address)
        if isinstance(code, str) and "{{" in code:
            raise step.error(f"{step} has a template for code=.\nUse a function of the player.")

    def link(self, renderer: Renderer) -> str | None:
        """Return the address to which this player is redirected, or None.

        It may still have placeholders such as `{code}`, which the runtime fills in.
        """
        if is_function(self.redirect):
            address = renderer.value(self.redirect)
            return None if address is None else _web_address(address)
        return renderer.texts.url(self.redirect, renderer.names()) if self.redirect else None


class End(Step, CodeAndRedirect):
    """Ends the study for a participant, and shows them a last page.

    Give a status, which is one word for the data, and then the text. Use "finished" for those who
    complete the study. Any other status counts as leaving early.

        If(lambda player: player["age"] < 18, End("screened_out", "This study is for adults.")),
        End("finished", "Thank you.", code="C1A2B3"),

    `code` is a completion code to show, and `redirect` is a web address to send the participant to.
    In that address, `{code}` stands for their code, and `{label}` for their ID from a panel.
    With `fee=False`, those who end here do not get the show-up fee, but keep their points.
    A study needs no `End`: whoever gets past its last step has finished.
    """

    builder_form = BuilderForm(
        "End",
        Argument(
            "status",
            "Status in the data",
            "name",
            'One word. Use "finished" for those who complete the study.',
            "screened_out",
        ),
        Argument("text", "Text of the last page", "text"),
        Argument("code", "Completion code", "line"),
        Argument(
            "redirect",
            "Send them on to",
            "label",
            "A whole address, starting with https://. In it, {code} stands for the code.",
        ),
        Argument("fee", "They get the fee for taking part", "flag"),
    )
    kind = "end"

    def __init__(
        self,
        status: str = FINISHED,
        text: Label | None = None,
        *,
        code: ValueOrFunction = None,
        redirect: ValueOrFunction = None,
        fee: bool = True,
        per: Per = "player",
        name: str | None = None,
    ) -> None:
        super().__init__(name, per)
        if step_problem(status) or status == ACTIVE:
            raise self.error(
                f"{status!r:.60} cannot be the status of an End.\n"
                'Give one word first and then the text: End("screened_out", "Thank you.").'
            )
        self.status, self.text = status, text
        self.set_code_and_redirect(self, code, redirect)
        if not isinstance(fee, bool):
            raise self.error(
                f"{self} has {fee!r:.60} for fee=.\n"
                "Give True or False. To pay another amount, use player.pay(...) before the End."
            )
        self.fee = fee

    def __str__(self) -> str:
        return f'End "{self.status}"'

    def enter(self, context: StepContext) -> NextStep:
        code = None
        if self.status == FINISHED:
            context.finish_outer_steps()
        if not self.fee:
            context.note({NO_FEE: True})
        if context.is_human:
            # Try the last page now, while a mistake in it can still be retried.
            context.renderer.html(self.text)
            self.link(context.renderer)
            code = context.renderer.value(self.code)
        context.end(self.status, None if code is None else str(code))
        return StepResult.STAY

    def stem(self) -> str | None:
        return self.status

    def variables(self) -> Iterable[Variable]:
        return () if self.fee else [Variable(NO_FEE, "no_fee", "Their ending has no show-up fee")]

    def texts(self) -> Iterable[ValueOrFunction]:
        return (self.text,)

    def dynamic_arguments(self) -> Iterable[ValueOrFunction]:
        return (self.code, self.redirect)


def _web_address(address: object) -> str:
    if not isinstance(address, str) or not re.match(r"https?://", address):
        raise UsageError(
            f"redirects to {address!r}.\nGive a whole address, starting with https://."
        )
    return address
