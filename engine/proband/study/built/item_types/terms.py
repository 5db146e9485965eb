"""This module provides the numbers of a game or a chat that a formula gives, such as its rounds.

All members of a group must get the same number. So such a formula may read only settings, and the
variables of the Treatments within which people are matched. That also makes it possible to work out
all of its values before anyone takes part.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice, product
from typing import Any

from jinja2 import nodes

from proband.core.errors import SourceLocation, StudyError, UsageError
from proband.core.numbers import plain
from proband.study.built.formulas import Formula, Program, literal, nodes_of, variable_read_by
from proband.study.built.item_types.study_options import require_settings
from proband.study.built.items import Item

_MOST_COMBINATIONS = 500
_PLAYER_OR_TEXT = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|(?<![\w.])player\b""")


@dataclass(frozen=True)
class Bounds:
    """Says which numbers an option takes. With `below`, `high` itself is not among them."""

    low: int
    high: int
    whole: bool = True
    below: bool = False

    def allow(self, value: object) -> bool:
        if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
            return False
        is_low_enough = value < self.high if self.below else value <= self.high
        return self.low <= value and is_low_enough and not (self.whole and value % 1)

    def __str__(self) -> str:
        if self == ANY_POINTS:
            return "a number"
        high = f"{'less than ' * self.below}{self.high:,}"
        return f"a {'whole ' * self.whole}number from {self.low:,} to {high}"


SECONDS = Bounds(1, 10 * 366 * 24 * 3600, whole=False)
ANY_POINTS = Bounds(-(10**15), 10**15, whole=False)
GROUP_SIZE = Bounds(2, 20)


@dataclass(frozen=True)
class TermRule:
    """Holds a formula as the researcher wrote it, and what is needed to check its values."""

    formula: Formula
    label: str
    bounds: Bounds
    arms: Sequence[Sequence[Mapping[str, Any]]]
    """For each Treatments step that the formula reads, the variables of each of its arms."""
    where: SourceLocation

    def values(self, settings: Mapping[str, Any]) -> Iterator[Any]:
        """Yield its value in each combination of arms. Refuse one that is out of bounds."""
        for arms in islice(product(*self.arms), _MOST_COMBINATIONS):
            variables = {name: value for arm in arms for name, value in arm.items()}
            names = ", ".join(f'"{next(iter(arm.values()))}"' for arm in arms)
            subject = f"In the treatment {names}, {self.label}" if arms else self.label
            try:
                value = self.formula.work_out(player=variables, settings=settings)
            except (UsageError, ArithmeticError, TypeError, ValueError, LookupError):
                raise StudyError(
                    f"{subject} cannot be worked out.\n"
                    "Check that it calculates only with numbers, and does not divide by 0.",
                    self.where,
                ) from None
            if not self.bounds.allow(value):
                shown = plain(value) if isinstance(value, Decimal) else f"{value!r:.60}"
                raise StudyError(
                    f"{subject} comes to {shown}.\nIt must be {self.bounds}.", self.where
                )
            yield value


class Term(Formula):
    """Gives a number that is the same for all members of a group."""

    def __init__(self, source: str, rule: TermRule) -> None:
        super().__init__(source)
        self.rule = rule


class TermsProgram(Program):
    """Stores a game's terms as variables, so that its pages show them and its data have them."""


@dataclass(frozen=True)
class StoredTerm:
    """Names the variable that holds a number of a game, because a formula gives that number."""

    name: str

    def __str__(self) -> str:
        """Return the Jinja that shows the number in a text."""
        return f"{{{{ player.{self.name} }}}}"


def source_of(number: Any) -> str:
    """Return the source with which a formula reads a constant or a `StoredTerm`."""
    return f"player[{literal(number.name)}]" if isinstance(number, StoredTerm) else literal(number)


def as_argument(number: Any) -> Any:
    """Return a constant as it is, and a `StoredTerm` as a formula that reads it."""
    return Formula(source_of(number)) if isinstance(number, StoredTerm) else number


def term_of(item: Item, option: str, bounds: Bounds) -> Any:
    """Return an option's number, or its formula as a `Term`, or None. Refuse what cannot work."""
    label = next(f'"{one.label}"' for one in item.kind.options if one.name == option)
    value = item[option]
    if isinstance(value, Formula):
        return checked_term(item, value, label, bounds)
    if value is not None and not bounds.allow(value):
        raise item.error(f"{label} is {value}.\nGive {bounds}, or a formula of settings.")
    return value


def checked_term(item: Item, formula: Formula, label: str, bounds: Bounds) -> Term:
    """Check a formula with the default settings in every treatment, and return it as a `Term`."""
    shared, tree = item.shared, list(nodes_of(formula.tree))
    tables = [shared.arms[name] for name, _ in shared.treatments if shared.arms[name]]
    rule = TermRule(
        formula,
        label,
        bounds,
        [arms for arms in tables if arms[0].keys() & set(formula.reads)],
        item.where,
    )
    if shared.is_whole:
        require_settings(item, list(formula.settings))
        common = {name for arms in tables for name in arms[0]} - shared.set_for_one
        reads = [node for node in tree if variable_read_by(node) in common]
        direct = sum(isinstance(getattr(node, "node", None), nodes.Name) for node in reads)
        if direct < sum(isinstance(node, nodes.Name) and node.name == "player" for node in tree):
            raise item.error(
                f"{label} must be the same for all who play together.\n"
                "Use only settings, as in settings.rounds, and the variables of earlier "
                "Treatments steps that are balanced and that everyone passes."
            )
        list(rule.values(shared.settings))
    return Term(formula.source, rule)


def scaled(value: Any, factor: int, more: Any = None) -> Any:
    """Return `factor` times a number or a `Term`, plus the number or `Term` in `more`."""
    term = next((one for one in (value, more) if isinstance(one, Term)), None)
    if term is None:
        return factor * value + (more or 0)
    first, second = (f"({x.source})" if isinstance(x, Term) else x for x in (value, more))
    return Term(f"{factor} * {first}" + (f" + {second}" if more else ""), term.rule)


def for_group(value: Any) -> Any:
    """Return a number or a `Term` for a step whose functions get the group, not the player."""
    if not isinstance(value, Term):
        return value
    source = _PLAYER_OR_TEXT.sub(
        lambda found: "player.players[0]" if found[0] == "player" else found[0], value.source
    )
    return Term(source, value.rule)


def rules_in(argument: object) -> list[TermRule]:
    """Return the rules of the terms in one argument of a step, which may be a `Program`."""
    formulas = argument.formulas if isinstance(argument, Program) else [argument]
    return [formula.rule for formula in formulas if isinstance(formula, Term)]


def group_sizes(size: object, settings: Mapping[str, Any]) -> list[int]:
    """Return the sizes that the groups of a `Match` can have, or [] if only code can tell."""
    if isinstance(size, Term):
        return [int(value) for value in size.rule.values(settings)]
    return [size] if isinstance(size, int) else []
