"""Defines `Conjoint`, a loop that draws random profiles for each of its passes."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from proband.core.codebook import Codebook, Variable
from proband.core.errors import did_you_mean
from proband.study.fields.base import Field
from proband.study.keys import key_text
from proband.study.steps.base import NextStep, Node, StepContext, StepReader, StepResult, count
from proband.study.steps.conjoint_design import ProfileDesign, column_name
from proband.study.steps.loops import GUESSED_PASSES, Repeating, current_pass
from proband.study.text.profiles import Profiles
from proband.study.text.renderer import ValueOrFunction, is_function

PROFILES = "profiles"
"""The `spread` of a `Conjoint`'s own variable, by which exports know it in a codebook."""

_MOST_TASKS = 1_000
MOST_PROFILES = 20


class Conjoint(Repeating):
    """Repeats its steps for several tasks, each with new profiles that are drawn at random.

    Give a name for the task's profiles, the levels of each attribute, and then the steps:

        Conjoint("flats", {"Rent": ["€600", "€800"], "Balcony": ["Yes", "No"]},
                 Page("compare", "{{ player.flats }}",
                      Choice("pick", "Which would you rent?", options=[1, 2])),
                 tasks=5, choice="pick")

    `player["flats"]` is a list of `profiles` dicts, which a text shows as a table. `choice` names
    the field that holds the chosen profile's number, from 1. `weights` makes some levels more
    likely, as in `{"Rent": [2, 1]}`. `forbid` lists combinations that must not occur, as in
    `[{"Rent": "€600", "Balcony": "Yes"}]`. Export the data with `--shape conjoint:flats`.
    """

    kind = "conjoint"

    def __init__(
        self,
        name: str,
        attributes: Mapping[str, Any],
        *steps: Any,
        tasks: ValueOrFunction = 1,
        profiles: int = 2,
        weights: Mapping[str, Any] | None = None,
        forbid: Iterable[Mapping[str, Any]] | None = None,
        choice: str | None = None,
    ) -> None:
        super().__init__(name, steps, "player")
        self._require_number(profiles, "profiles=", MOST_PROFILES)
        if is_function(tasks):
            self.require_function(tasks, "tasks=", "player")
        else:
            self._require_number(tasks, "tasks=", _MOST_TASKS)
        if not isinstance(choice, str | None):
            raise self.error(f"{self} has {choice} for choice=.\nGive the field's name in quotes.")
        self.tasks, self.profiles, self.choice, self.forbid = tasks, profiles, choice, forbid
        with self.reporting_errors():
            self.design = ProfileDesign(attributes, weights, forbid)
            self.design.require_quick(profiles * (1 if is_function(tasks) else tasks))

    def enter(self, context: StepContext) -> NextStep:
        plan = context.decide("plan", lambda: self._draw(context))
        if plan:
            context.note({f"{self.loop}__order": list(plan[0][0])})
        return self._go_on(context, plan, 0)

    def resume(self, context: StepContext, child: Node) -> NextStep:
        return self._go_on(context, context.recall("plan"), current_pass(context))

    def check(self, node: Node) -> None:
        if self.choice is None:
            return
        inside = [(inner, field) for inner in node.walk() for field in inner.step.fields]
        named = [(inner, field) for inner, field in inside if field.name == self.choice]
        if not named:
            names = [field.name for _, field in inside]
            hint = did_you_mean(self.choice, names, "Name a field on one of the pages inside it.")
            raise self.error(f'{self} has choice="{self.choice}", but no such field.{hint}')
        for inner, field in named:
            if inner.loops[-1] != self.loop:
                raise field.error(
                    f'{field} is the choice of {self}, but the loop "{inner.loops[-1]}" asks it '
                    "more than once in a task.\nMove it out of that loop."
                )
            if not self._can_choose_with(field):
                options = ", ".join(f'{n}: "Option {n}"' for n in range(1, self.profiles + 1))
                raise field.error(
                    f"{field} is the choice of {self}, so it must store one profile's number.\n"
                    f"Make it a Choice without each=, with options={{{options}}}."
                )

    def weigh(self, branches: Sequence[float]) -> float:
        return branches[0] * (GUESSED_PASSES if is_function(self.tasks) else int(self.tasks))

    def progress(self, reader: StepReader, child: Node, share: float) -> float:
        return (current_pass(reader) - 1 + share) / len(reader.recall("plan"))

    def suffixes(self) -> list[str] | None:
        return None if is_function(self.tasks) else [str(n + 1) for n in range(self.tasks)]

    def variables(self) -> Iterator[Variable]:
        details = {
            "profiles": str(self.profiles),
            "choice": self.choice,
            "forbid": self.design.rules_digest(),
            "linked": json.dumps(linked) if (linked := self.design.linked()) else "",
        }
        given = {key: text for key, text in details.items() if text}
        yield Variable(self.loop, "counter", "Number of the task", spread=PROFILES, details=given)
        rows = {profile_key(n): f"of profile {n}" for n in range(1, self.profiles + 1)}
        for attribute, levels in self.design.levels.items():
            chances = ", ".join(f"{one:.4g}" for one in self.design.chances.get(attribute, ()))
            # Only exports have these columns. The levels are stored within the profiles.
            yield Variable(
                f"{self.loop}__{column_name(attribute)}",
                "attribute",
                attribute,
                options=dict.fromkeys(map(key_text, levels), ""),
                repeated=True,
                rows=list(rows),
                row_labels=rows,
                details={"weights": chances} if chances else {},
            )
        label = f"Order in which the attributes of {self.loop} were shown"
        yield Variable(f"{self.loop}__order", "order", label)

    def texts(self) -> Iterator[ValueOrFunction]:
        for attribute, levels in self.design.levels.items():
            yield from (attribute, *levels)

    def dynamic_arguments(self) -> Iterable[ValueOrFunction]:
        return (self.tasks,)

    def _require_number(self, given: object, argument: str, most: int) -> None:
        if type(given) is not int or not 1 <= given <= most:
            raise self.error(
                f"{self} has {given!r:.60} for {argument}.\nGive a whole number from 1 to {most:,}."
            )

    def _draw(self, context: StepContext) -> list[list[dict[str, Any]]]:
        """Draw the profiles of all tasks at once, so that no later edit can change them."""
        tasks = count(context.evaluate(self.tasks), "tasks=", _MOST_TASKS)
        self.design.require_quick(tasks * self.profiles)
        # The same seed would give other profiles if the design has been edited since they came by.
        seen = context.recall_undone("plan") or []
        order = self._order(context, seen[0][0] if seen else ())
        rng = context.draw("profiles")
        fresh = [[self.design.draw(rng, order) for _ in range(self.profiles)] for _ in range(tasks)]
        return [*seen[:tasks], *fresh[len(seen) :]]

    def _order(self, context: StepContext, known: Iterable[str]) -> list[str]:
        """Return the person's order of attributes, which stays if the step comes again."""
        if context.node.loops and not known:
            earlier = context.evaluate(lambda player: player.history(f"{self.loop}__order"))
            known = next(filter(None, earlier), ())
        attributes = list(self.design.levels)
        drawn = context.draw("order").sample(attributes, len(attributes))
        return [name for name in dict.fromkeys([*known, *drawn]) if name in attributes]

    def _go_on(self, context: StepContext, plan: list[Any], done: int) -> NextStep:
        """Begin the task after `done` tasks, or finish if none is left."""
        if done >= len(plan):
            return StepResult.DONE
        context.begin_pass(self.loop, done + 1, {self.loop: Profiles(plan[done])})
        return context.node.first()

    def _can_choose_with(self, field: Field) -> bool:
        """Return True if each profile's number is a possible answer, as far as can be known."""
        answer = next(field.variables())
        if answer.repeated:
            return False
        if answer.kind == "integer":
            low, high = answer.details.get("min", 1), answer.details.get("max", self.profiles)
            return float(low) <= 1 and float(high) >= self.profiles
        if answer.kind == "choice":
            numbers = {str(n) for n in range(1, self.profiles + 1)}
            # With the options 0, 1 and 2, the 0 means "neither". With 0 and 1, it is a mistake.
            return answer.options is None or numbers <= answer.options.keys()
        return answer.kind == "yes_no" and self.profiles == 1


def profile_key(number: int) -> str:
    """Return the part of a column's name that says which of a task's profiles it is about."""
    return f"profile_{number}"


def conjoints_in(codebook: Codebook) -> dict[str, Variable]:
    """Return the variable of each `Conjoint` in a codebook, by its name."""
    return {v.name: v for v in codebook.variables if v.spread == PROFILES}


def attributes_of(codebook: Codebook, name: str) -> list[Variable]:
    """Return the codebook's entries for the attributes of one `Conjoint`."""
    prefix = f"{name}__"
    return [v for v in codebook.variables if v.kind == "attribute" and v.name.startswith(prefix)]
