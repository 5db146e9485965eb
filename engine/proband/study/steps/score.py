"""Defines `Score`, which works out a scale's score from its items."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, Literal
from weakref import WeakKeyDictionary

from proband.core.codebook import Variable
from proband.core.errors import UsageError
from proband.core.ids import field_of
from proband.core.names import variable_problem
from proband.study.builder_options import Argument, BuilderForm
from proband.study.keys import as_list, is_simple, key_text, refuse_repeats
from proband.study.scoring import ScoreScale, scale_of
from proband.study.steps.base import NextStep, Node, Step, StepContext, StepResult


class Score(Step):
    """Works out a scale's score from the answers to its items, and shows nothing.

    Give the name of a variable, and then the items. An item is a field, a whole grid, or one row of
    a grid, which is named like its column:

        Score("calm", ["mood"], reverse=["mood__tense"])
        Score("sleep", ["falls_asleep", "rested", "week__nights"], how="sum")

    An item in `reverse` is turned round within its own range, so 2 on a scale from 1 to 5 counts as
    4. `how` is "mean" or "sum". Items without an answer are left out, and with fewer than `least`
    answers the score is None. By default, a mean needs one answer, and a sum needs all.
    """

    builder_form = BuilderForm(
        "Score",
        Argument("name", "Name in the data", "variable", start="scale", needed=True),
        Argument(
            "items",
            "Items",
            "lines",
            "The name of an earlier question or grid on each line. For one row of a grid, join "
            "its name and the row's code with two underscores: mood__2",
            needed=True,
        ),
        Argument("reverse", "Reversed items", "lines", "One on each line, such as mood__2."),
        Argument("how", "The score is", "pick", among={"mean": "The mean", "sum": "The sum"}),
        Argument(
            "least",
            "Fewest answered items",
            "whole",
            "With fewer, the score is empty. If left out, a mean needs one and a sum needs all.",
        ),
        about="The mean or the sum of a scale's items, some of which may be reversed.",
    )
    kind = "score"

    def __init__(
        self,
        name: str,
        items: Sequence[str] | str,
        *,
        reverse: Sequence[str] | str = (),
        how: Literal["mean", "sum"] = "mean",
        least: int | None = None,
    ) -> None:
        if problem := variable_problem(name):
            raise self.error(problem)
        super().__init__(name)
        self.variable, self.how, self.least = name, how, least
        with self.reporting_errors():
            self.items, self.reverse = _names(items, "item"), _names(reverse, "reversed item")
        if not self.items:
            raise self.error(f'{self} has no items.\nList their names, as in ["calm", "tense"].')
        if how not in ("mean", "sum"):
            raise self.error(f'{self} has how={how!r}.\nUse "mean" or "sum".')
        if least is not None and (type(least) is not int or least < 1):
            raise self.error(f"{self} has least={least!r}.\nGive a whole number from 1.")
        self._scales = WeakKeyDictionary[Node, ScoreScale]()

    def enter(self, context: StepContext) -> NextStep:
        node = context.node
        scale = self.scale(node)
        # Back can stay allowed, because the score is worked out anew on the way forward. But if a
        # block's time ran out on that way, the old score would stand beside changed answers.
        if any(outer.step.kind == "block" and outer.step.timed for outer in node.ancestors()):
            context.forbid_back()
        context.note(scale.values(context.answers(scale.fields)))
        return StepResult.DONE

    def scale(self, node: Node) -> ScoreScale:
        """Return the scale that the step has at this place in a study."""
        if node not in self._scales:
            earlier = (variable for _, variable in node.earlier_variables())
            self._scales[node] = scale_of(self._entry(), earlier)
        return self._scales[node]

    def check(self, node: Node) -> None:
        with self.reporting_errors():
            scale, earlier = self.scale(node), list(node.earlier_variables())
            fields = {field_of(name) for name in self.items}
            for page, variable in earlier:
                if variable.name in fields:
                    _check_place(page, node, variable.name)
                    # Branches that exclude each other may each ask a question of this name.
                    if scale_of(self._entry(), [*(v for _, v in earlier), variable]) != scale:
                        raise UsageError(
                            f'has the item "{variable.name}", whose rows or range differ between '
                            "branches.\nPut a Score into each branch."
                        )

    def own_id(self) -> str | None:
        return None

    def stem(self) -> str | None:
        return self.variable

    def variables(self) -> Iterable[Variable]:
        label = f"Number of answered items in {self.variable}"
        return [self._entry(), Variable(f"{self.variable}__answered", "answered", label)]

    def _entry(self) -> Variable:
        """Return the score's entry in the codebook, from which `scoring` reads the scale."""
        label = f"{self.how.title()} of {', '.join(self.items)}"
        label += f" (reversed: {', '.join(self.reverse)})" if self.reverse else ""
        details = {
            "items": json.dumps(self.items, ensure_ascii=False),
            "reverse": json.dumps(self.reverse, ensure_ascii=False),
            "how": self.how,
        }
        details |= {} if self.least is None else {"least": str(self.least)}
        return Variable(self.variable, "score", label, details=details)


def _names(given: Any, what: str) -> list[str]:
    """Return one name or a list of names as a list. `what` says what they name."""
    names = [given] if isinstance(given, str) else as_list(given, f"its {what}s")
    for name in names:
        if not is_simple(name):
            raise UsageError(f"has {name!s:.60} among its {what}s.\nGive only its name, in quotes.")
    refuse_repeats(names, what)
    return [key_text(name) for name in names]


def _check_place(page: Node, score: Node, field: str) -> None:
    """Refuse an item that has several answers by the time of the score, or may come after it."""
    branches = {child.parent: child.branch for child in (score, *score.ancestors())}
    for child in (page, *page.ancestors()):
        outer = child.parent
        if outer and outer.step.loop and outer not in branches:
            raise UsageError(
                f'has the item "{field}", which is asked in each pass of the loop '
                f'"{outer.step.loop}".\nFor a score in each pass, put the Score into the loop. '
                f'For one over all passes, use player.history("{field}") in a Do.'
            )
        if (
            outer
            and outer.step.kind == "shuffle"
            and branches.get(outer) not in (None, child.branch)
        ):
            raise UsageError(
                f'has the item "{field}", which may come later in the random order.\n'
                "Put the Score after the Shuffle."
            )
