"""This module provides the formulas of a field that get a second value besides the player."""

from contextlib import suppress
from functools import cached_property
from typing import Any

import jinja2
from jinja2 import nodes

from proband.core.errors import UsageError
from proband.study.built.formulas import (
    Formula,
    compiled,
    is_unit,
    key_of,
    literal,
    nodes_of,
    template_for,
    variable_read_by,
)
from proband.study.units import Player


class ItemFormula(Formula):
    """Evaluates a formula for one option or row, which it reads under the name `item_name`."""

    def __init__(self, source: str, item_name: str) -> None:
        self.parameters = ("p", item_name)
        super().__init__(source)

    def __call__(self, player: Player, item: Any) -> Any:  # type: ignore[override]
        return self.run(compiled(self.source), player, **{self.parameters[1]: item})


class Rule(Formula):
    """Serves as a field's `validate`. It gives `message` unless the formula holds."""

    parameters = ("value", "p")

    def __init__(self, source: str, message: str) -> None:
        super().__init__(source)
        self.message = message

    def __call__(self, value: Any, player: Player) -> str | None:  # type: ignore[override]
        return None if super().__call__(player) else self.message

    def python(self) -> str:
        return f"None if ({super().python()}) else {literal(self.message)}"

    def wanted_answers(self, player: Player, name: str, row: Any) -> list[Any]:
        wanted = []
        for own, template, beyond in self._comparisons:
            if own == (name, row):
                # The other side may need an answer that has not been given yet.
                with suppress(UsageError, TypeError):
                    value = self.run(template, player)
                    values = value if isinstance(value, list) else [value]
                    wanted += [one + beyond if beyond else one for one in values if one is not None]
        return wanted

    @cached_property
    def _comparisons(self) -> list[tuple[tuple[str | None, Any], jinja2.Template, int]]:
        """Lists each compared answer, what it is compared with, and how far beyond that to go."""
        found = []
        for node in nodes_of(self.tree):
            if isinstance(node, nodes.Compare) and (operator := node.ops[0].op) in _BEYOND:
                left, right, beyond = node.expr, node.ops[0].expr, _BEYOND[operator]
                found.append((_answer_in(left), template_for(right), beyond))
                found.append((_answer_in(right), template_for(left), -beyond))
        return found


_BEYOND = {"eq": 0, "in": 0, "lteq": 0, "gteq": 0, "lt": -1, "gt": 1}


def _answer_in(node: nodes.Node) -> tuple[str | None, Any]:
    """Return the variable and the row that an expression such as `player.a[2] | number` reads."""
    match node:
        case nodes.Filter(node=nodes.Expr() as inner, name="number" | "text" | "lower"):
            return _answer_in(inner)
        case nodes.Filter(node=nodes.Expr() as inner, name="row", args=[nodes.Const(value=row)]):
            return variable_read_by(inner), row
        case nodes.Or(right=nodes.List(items=[])):
            return _answer_in(node.left)
        case nodes.Getattr(node=owner) | nodes.Getitem(node=owner) if not is_unit(owner):
            return variable_read_by(owner), key_of(node)
    return variable_read_by(node), None
