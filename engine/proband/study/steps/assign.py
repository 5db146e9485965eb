"""Defines `Assign`, which draws treatments at random in permuted blocks."""

import itertools
import math
import random
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any, TypeVar

from proband.core import limits
from proband.core.codebook import Variable
from proband.core.errors import UsageError, did_you_mean
from proband.core.names import variable_problem
from proband.core.numbers import to_decimal
from proband.study.keys import as_list, is_simple, key_text, refuse_repeats
from proband.study.steps.base import NextStep, Node, Per, Step, StepContext, StepResult, count
from proband.study.steps.flow import End
from proband.study.text.renderer import ValueOrFunction, is_function

T = TypeVar("T")
Arms = dict[str, dict[str, Any]]
"""Maps each arm's name to the variables that it sets, with their values."""


class Assign(Step):
    """Puts each participant into one of several treatments (arms), and keeps the arms balanced.

    Give the name of a variable, and then the arms. A dict of factors crosses their levels, and also
    sets a variable for each factor:

        Assign("frame", ["gain", "loss"])
        Assign("cell", {"stake": [1, 10], "partner": ["friend", "unknown"]})

    `weights` gives unequal shares, such as `[2, 1]`. `within` lists variables to stratify by.
    `quota` is the most participants in an arm. Once all arms are full, newcomers get the steps in
    `full`, by default `End("full")`. A dropout's place is offered to a later participant. With
    `per="group"`, a whole group gets one arm.

    For an adaptive design, `probabilities` takes the place of `weights`: each participant is drawn
    independently, and `name__probability` holds the chance of the arm that they got. Inside a loop,
    `repeats=False` gives nobody the same arm twice until they have had them all.
    """

    kind = "assign"
    exclusive = True

    def __init__(
        self,
        name: str,
        arms: ValueOrFunction,
        *,
        weights: ValueOrFunction = None,
        within: Sequence[str] | str = (),
        quota: ValueOrFunction = None,
        full: Any = None,
        probabilities: ValueOrFunction = None,
        repeats: bool = True,
        per: Per = "player",
    ) -> None:
        for variable in [name, *arms] if isinstance(arms, Mapping) else [name]:
            if problem := variable_problem(variable):
                raise self.error(problem)
        super().__init__(name, per)
        self.variable = name
        self.arms, self.weights, self.quota = arms, weights, quota
        self.within = [within] if isinstance(within, str) else list(within)
        self.probabilities, self.repeats = probabilities, bool(repeats)
        if probabilities is not None and weights is not None:
            raise self.error(
                f"{self} has both weights= and probabilities=.\n"
                "Keep weights= for balanced arms, or probabilities= for independent draws."
            )
        if not repeats and per != "player":
            raise self.error(
                f'{self} has repeats=False, which needs per="player".\n'
                "To take a group through all arms in a random order, use a ForEach with shuffle=."
            )
        if full is not None and quota is None:
            raise self.error(
                f"{self} has full= but no quota, so it is never full.\nGive it quota=."
            )
        if quota is not None:
            self.branches = (self.steps([End("full") if full is None else full]),)
        self.check_constant(arms, self._arms)
        if not is_function(arms):
            self.check_constant(weights, lambda given: _block(self._arms(arms), given))
            self.check_constant(quota, lambda given: _quotas(self._arms(arms), given))
            self.check_constant(probabilities, lambda given: _chances(self._arms(arms), given))

    def enter(self, context: StepContext) -> NextStep:
        arms = self._arms(context.evaluate(self.arms))
        block = _block(arms, context.evaluate(self.weights))
        quotas = _quotas(arms, context.evaluate(self.quota))
        stratum = context.evaluate(lambda unit: [self._stratum(unit, name) for name in self.within])
        rng, drawn = context.draw("arm"), list[float]()

        def pick(held: Mapping[str, int]) -> str | None:
            if self.probabilities is None:
                return _next_arm(self._least_had(context, block), quotas, held, rng)
            chances = self._least_had(context, _chances(arms, context.evaluate(self.probabilities)))
            free = {a: p for a, p in chances.items() if held.get(a, 0) < quotas.get(a, math.inf)}
            if not free:
                return None
            (arm,) = rng.choices(list(free), list(free.values()))
            drawn.append(free[arm] / math.fsum(free.values()))
            return arm

        if not context.assign(stratum, pick, arms):
            return context.node.first()
        if self.probabilities is not None:
            # After Back, the arm stands, and so does the chance that it had.
            chance = context.decide(
                "chance", lambda: drawn[0] if drawn else context.recall_undone("chance")
            )
            context.note({f"{self.variable}__probability": chance})
        return StepResult.DONE

    def _least_had(self, context: StepContext, shares: dict[str, T]) -> dict[str, T]:
        """With `repeats=False`, keep only the arms that the player has had least often."""
        if self.repeats:
            return shares
        had = Counter(context.earlier_arms())
        fewest = min(had[arm] for arm in shares)
        return {arm: share for arm, share in shares.items() if had[arm] == fewest}

    def check(self, node: Node) -> None:
        if not (self.repeats or node.loops):
            raise self.error(f"{self} has repeats=False, but is in no loop.\nLeave that out.")

    def own_id(self) -> str | None:
        return None

    def stem(self) -> str | None:
        return self.variable

    def weigh(self, branches: Sequence[float]) -> float:
        return 0

    def variables(self) -> Iterable[Variable]:
        if is_function(self.arms):
            yield Variable(self.variable, "assigned", "Assigned arm")
        else:
            arms = list(self._arms(self.arms).values())
            for name in arms[0]:
                yield Variable(name, "assigned", "Assigned arm", options=_levels(arms, name))
        if self.probabilities is not None:
            yield Variable(f"{self.variable}__probability", "chance", "Chance of the assigned arm")

    def dynamic_arguments(self) -> Iterable[ValueOrFunction]:
        return (self.arms, self.weights, self.quota, self.probabilities)

    def reads(self) -> Iterable[str]:
        return self.within

    def _stratum(self, unit: Any, name: str) -> Any:
        """Return the unit's value of one variable in `within=`."""
        # A group has the values that its members were matched within.
        return unit.players[0][name] if self.per == "group" and name not in unit else unit[name]

    def _arms(self, given: Any) -> Arms:
        """Work out the arms from the author's list, or from a dict of factors."""
        if isinstance(given, Mapping):
            levels = [as_list(values, f'the factor "{name}"') for name, values in given.items()]
            if (count := math.prod(map(len, levels))) > limits.ARMS:
                raise UsageError(
                    f"has {count:,} combinations of its factors, and can balance {limits.ARMS:,}.\n"
                    "Use a Conjoint, which draws each factor by itself, or give each factor an "
                    "Assign of its own."
                )
            cells = list(itertools.product(*levels)) if levels else []
            names = [key_text(cell) for cell in cells]
            sets = [
                {self.variable: name, **dict(zip(given, cell, strict=True))}
                for name, cell in zip(names, cells, strict=True)
            ]
        else:
            listed = as_list(given, "its arms")
            simple = all(is_simple(arm) or arm is None for arm in listed)
            names = [key_text(arm if simple else place) for place, arm in enumerate(listed, 1)]
            sets = [{self.variable: arm} for arm in listed]
        if not names:
            raise UsageError('has no arms.\nGive a list, such as ["control", "treatment"].')
        refuse_repeats(names, "arm")
        return dict(zip(names, sets, strict=True))


def _levels(arms: list[dict[str, Any]], name: str) -> dict[str, str] | None:
    """Return a variable's values as codebook options, or None if not all are simple values."""
    values = [arm[name] for arm in arms]
    return dict.fromkeys(map(key_text, values), "") if all(map(is_simple, values)) else None


def _per_arm(arms: Arms, given: Any, what: str) -> dict[str, Any]:
    """Turn weights or quotas, given as a list or a dict, into a dict by the arm's name."""
    if isinstance(given, Mapping):
        named = {key_text(arm): value for arm, value in given.items()}
        for arm in named.keys() ^ arms.keys():
            hint = did_you_mean(arm, arms, f"Give one for each of: {', '.join(arms)}.")
            raise UsageError(f'has {what} that do not match its arms at "{arm}".{hint}')
        return {arm: named[arm] for arm in arms}
    values = as_list(given, what)
    if len(values) != len(arms):
        raise UsageError(f"has {len(arms)} arms but {len(values)} {what}.\nGive one for each arm.")
    return dict(zip(arms, values, strict=True))


def _block(arms: Arms, weights: Any) -> dict[str, int]:
    """Return each arm's number of places in the smallest block that fits the weights.

    The weights [0.5, 0.25] give 2 and 1. An arm with the weight 0 is left out.
    """
    if weights is None:
        return dict.fromkeys(arms, 1)
    shares = {
        arm: Fraction(to_decimal(weight)).limit_denominator(1000)
        for arm, weight in _per_arm(arms, weights, "weights").items()
    }
    if min(shares.values()) < 0 or not any(shares.values()):
        raise UsageError("has weights that are negative or all zero.\nGive shares, such as [2, 1].")
    scale = math.lcm(*(share.denominator for share in shares.values()))
    common = math.gcd(*(int(share * scale) for share in shares.values()))
    return {arm: int(share * scale) // common for arm, share in shares.items() if share}


def _chances(arms: Arms, probabilities: Any) -> dict[str, float]:
    """Return each arm's share, without the arms that have none. They need not add up to 1."""
    given = _per_arm(arms, probabilities, "probabilities")
    shares = {arm: float(to_decimal(share)) for arm, share in given.items()}
    if min(shares.values()) < 0 or not 0 < sum(shares.values()) < math.inf:
        raise UsageError(
            "has probabilities that are negative or all zero.\nGive shares, such as [0.7, 0.3]."
        )
    return {arm: share for arm, share in shares.items() if share}


def _quotas(arms: Arms, quota: Any) -> dict[str, int]:
    """Return each arm's quota, from one number for all arms or from one for each."""
    if quota is None:
        return {}
    each = _per_arm(arms, quota, "quotas") if isinstance(quota, Iterable) else {}
    return {arm: count(each.get(arm, quota), "quota=") for arm in arms}


def _next_arm(
    block: Mapping[str, int], quotas: Mapping[str, int], held: Mapping[str, int], rng: random.Random
) -> str | None:
    """Draw one of the free places in the earliest block that has any, and return its arm.

    `counts` says how many places are taken in each arm. If nobody drops out, this is ordinary
    permuted-block randomisation. A place that a dropout has given up lies in an earlier block, and
    so is filled first. Return None if every arm has reached its quota.
    """
    open_arms = {a: held.get(a, 0) for a in block if held.get(a, 0) < quotas.get(a, math.inf)}
    if not open_arms:
        return None
    current = min(taken // block[arm] for arm, taken in open_arms.items())
    free = [max(0, (current + 1) * block[arm] - taken) for arm, taken in open_arms.items()]
    return rng.choices(list(open_arms), free)[0]
