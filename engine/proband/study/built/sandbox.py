"""This module restricts Jinja for the texts and formulas of a study.json.

Such a file may come from anyone. On top of Jinja's own sandbox, only the listed syntax, filters and
attributes are allowed, and every rendering has a limited budget of work.
"""

import random
from collections.abc import Iterator, Mapping
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer

from proband.core import limits
from proband.core.errors import MissingValue, UsageError
from proband.study.text import mathml
from proband.study.text.templates import Environment
from proband.study.units import Player, Unit

METHODS = {"get", "previous", "history"}
ATTRIBUTES = METHODS | {
    *("number", "kind", "agent", "label", "params", "language", "timed_out", "random"),
    *("payoff", "payment", "role", "member", "group", "other", "others", "players"),
}
"""The attributes of a player or a group that may be read. Any other name is a variable."""
LABEL_OF = "label_of"
"""This method is not among the `ATTRIBUTES`, because a study may have a variable of its name."""
DRAWS = {"choice", "randint", "random", "sample"}
"""The methods of `player.random` that may be called."""
EXPRESSIONS = (
    *(nodes.Name, nodes.Const, nodes.List, nodes.Getattr, nodes.Getitem, nodes.Call, nodes.Filter),
    *(nodes.Add, nodes.Sub, nodes.Mul, nodes.Div, nodes.FloorDiv, nodes.Mod, nodes.Neg),
    *(nodes.And, nodes.Or, nodes.Not, nodes.Compare, nodes.Operand, nodes.CondExpr),
)
FORMULA_NODES = (*EXPRESSIONS, nodes.Dict, nodes.Pair)

_TEXT_NODES = (
    *EXPRESSIONS,
    *(nodes.Output, nodes.TemplateData, nodes.If, nodes.For, nodes.Tuple, nodes.Concat, nodes.Test),
)
_TEXT_FILTERS = {
    *("abs", "round", "int", "length", "sum", "min", "max", "first", "last", "sort", "join"),
    *("lower", "upper", "capitalize", "trim", "default", "money", "translate", "markdown"),
    "latex",
}
_TESTS = {"defined", "undefined", "none", "odd", "even"}
_LOOP_ATTRIBUTES = {"index", "index0", "first", "last", "length"}
_SYNTAX_NAMES = {"Assign": "set", "AssignBlock": "set", "Pow": "**", "Concat": "~", "Test": "is"}
_NUMBER_LIMIT = 10**limits.NUMBER_DIGITS
_CALL_COST = 100
_CHARS_PER_WORK_UNIT = 2


class _BudgetedContext(Context):
    """A Jinja context that counts the work of one rendering, and stops it at the limit."""

    left = limits.TEMPLATE_WORK

    def spend(self, work: int) -> None:
        self.left -= work
        if self.left < 0:
            raise UsageError("has a text or formula that takes too much work.\nShorten its loops.")


@jinja2.pass_context
def _charge_for_size(context: _BudgetedContext, value: Any, per_item: int = 0) -> Any:
    """Charge the budget for the size of `value` before it is used, and return it unchanged.

    For the sequence of a loop, `per_item` is the cost of running the loop's body once.
    """
    pending = [value]
    while pending:
        one = pending.pop()
        if isinstance(one, str):
            context.spend(1 + len(one) // _CHARS_PER_WORK_UNIT)
        elif isinstance(one, list | tuple | dict):
            context.spend(1 + len(one))
            pending.extend(one.values() if isinstance(one, dict) else one)
    if per_item:
        context.spend(per_item * len(value))
    return value


def floor_divide(a: Any, b: Any) -> Any:
    """Divide and round down. For negative decimals, Python's own // rounds towards zero."""
    rest = a % b
    return a // b - 1 if rest and (rest < 0) != (b < 0) else a // b


def remainder(a: Any, b: Any) -> Any:
    """Return what is left after dividing and rounding down. It has the sign of b."""
    rest = a % b
    return rest + b if rest and (rest < 0) != (b < 0) else rest


DIVISIONS = {"//": floor_divide, "%": remainder}
"""These operators treat decimals as Python treats whole numbers, so -7 // 2 is always -4."""


class RestrictedJinja(Environment, SandboxedEnvironment):
    """A Jinja environment that allows only what this module lists, within a budget of work.

    A text's syntax is checked when it is compiled. Attributes, calls and arithmetic are checked
    while it runs. Whoever compiles a tree instead of a string must call `allow` on it first.
    """

    context_class = _BudgetedContext
    intercepted_binops = frozenset(["+", "-", "*", "/", "//", "%"])

    def __init__(self, **options: Any) -> None:
        super().__init__(optimized=False, **options)
        self.globals.clear()
        self.filters["charge"] = _charge_for_size

    def compile(self, source: Any, *args: Any, **keywords: Any) -> Any:
        if isinstance(source, str):
            source = self.parse(source)
            _allow_text(source)
        metered = _AddCharges().visit(source).set_environment(self)
        return super().compile(metered, *args, **keywords)

    def getattr(self, obj: Any, attribute: str) -> Any:
        return self.getitem(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(obj, jinja2.Undefined):
            return obj[argument]
        for kind, allowed in (
            (Unit, ATTRIBUTES),
            (random.Random, DRAWS),
            (LoopContext, _LOOP_ATTRIBUTES),
        ):
            if isinstance(obj, kind) and isinstance(argument, str) and argument in allowed:
                return getattr(obj, argument)
        if argument == LABEL_OF and isinstance(obj, Player) and argument not in obj:
            return obj.label_of
        try:
            if isinstance(obj, Mapping | list | tuple) or (
                isinstance(obj, Unit) and isinstance(argument, str)
            ):
                return obj[argument]
        except MissingValue as error:
            return self._missing(error)
        except (LookupError, TypeError):
            pass
        return self._missing(UsageError(f'reads "{argument!s:.60}" from a value that has none.'))

    def call(self, context: Any, fn: Any, /, *args: Any, **keywords: Any) -> Any:
        context.spend(_CALL_COST)
        is_ours = isinstance(getattr(fn, "__self__", None), Unit | random.Random)
        if not (is_ours or any(fn is one for one in self.globals.values())):
            raise UsageError("calls something that is not a function.\nRemove the brackets.")
        result = super().call(context, fn, *args, **keywords)
        return list(result) if isinstance(result, Iterator) else result

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        numbers = all(isinstance(one, int | float | Decimal) for one in (left, right))
        if operator in "*%" and not numbers:
            str(left), str(right)  # An undefined operand raises its own, clearer error.
            raise UsageError(f'uses "{operator}" on something that is not a number.')
        if {type(left), type(right)} == {Decimal, float}:
            raise UsageError(
                "calculates with decimals in a text.\nDo that in an earlier Calculate step."
            )
        if numbers and operator in DIVISIONS:
            result = DIVISIONS[operator](left, right)
        else:
            result = super().call_binop(context, operator, left, right)
        if numbers and not abs(result) < _NUMBER_LIMIT:
            raise UsageError(f"calculates a number of more than {limits.NUMBER_DIGITS} digits.")
        return result


class _AddCharges(NodeTransformer):
    """Rewrites a template so that whatever can grow or repeat is charged to the budget."""

    def visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> Any:
        node = self.generic_visit(node)
        if isinstance(node, nodes.For):
            inside = list(node.find_all(nodes.Node))
            chars = sum(len(n.data) for n in inside if isinstance(n, nodes.TemplateData))
            node.iter = _charged(node.iter, len(inside) + chars // _CHARS_PER_WORK_UNIT)
        elif isinstance(node, nodes.Output | nodes.Concat):
            node.nodes = [
                n if isinstance(n, nodes.TemplateData) else _charged(n) for n in node.nodes
            ]
        elif isinstance(node, nodes.BinExpr):
            node.left, node.right = _charged(node.left), _charged(node.right)
        elif isinstance(node, nodes.Filter) and node.node:
            node.node = _charged(node.node)
        elif isinstance(node, nodes.Operand | nodes.Compare):
            node.expr = _charged(node.expr)
        elif isinstance(node, nodes.Call):
            node.args = list(map(_charged, node.args))
        elif isinstance(node, nodes.Assign):
            node.node = _charged(node.node)
        return node


def _charged(node: Any, per_item: int = 0) -> nodes.Expr:
    """Wrap an expression in the filter that charges for the size of its value."""
    return nodes.Filter(node, "charge", [nodes.Const(per_item)], [], None, None, lineno=1)


def allow(node: nodes.Node, kinds: tuple[type, ...], filters: set[str], depth: int = 0) -> None:
    """Raise a `UsageError` if `node` or any node below it uses syntax that is not allowed.

    `kinds` has the allowed classes of node, and `filters` the names of the allowed filters.
    """
    if depth > limits.FORMULA_DEPTH:
        raise UsageError("is nested too deeply.\nSplit it into several simpler parts.")
    if not isinstance(node, kinds) or getattr(node, "recursive", False):
        word = _SYNTAX_NAMES.get(type(node).__name__, type(node).__name__.lower())
        raise UsageError(
            f'uses "{word}", which is not allowed in the builder.\nSee docs/guide/builder.md.'
        )
    named = getattr(node, "kwargs", [])
    is_block = mathml.is_call(node) and [keyword.key for keyword in named] == ["block"]
    unpacks = any(getattr(node, extra, None) for extra in ("dyn_args", "dyn_kwargs"))
    if unpacks or (named and not is_block):
        raise UsageError(
            "names or unpacks an argument, which is not allowed in the builder.\n"
            "Give only the values, in order."
        )
    if isinstance(node, nodes.Const) and isinstance(node.value, int | float):
        if not abs(node.value) < _NUMBER_LIMIT:
            raise UsageError(f"has a number of more than {limits.NUMBER_DIGITS} digits.")
    elif isinstance(node, nodes.Getattr) and node.attr.startswith("_"):
        raise UsageError(f'reads "{node.attr}", which is not a variable.')
    elif isinstance(node, nodes.Test) and node.name not in _TESTS:
        raise UsageError(f'has the unknown test "{node.name}".\nUse {", ".join(sorted(_TESTS))}.')
    elif isinstance(node, nodes.Filter):
        _allow_filter(node, filters)
    for child in node.iter_child_nodes():
        allow(child.value if isinstance(child, nodes.Keyword) else child, kinds, filters, depth + 1)


def _allow_filter(node: nodes.Filter, filters: set[str]) -> None:
    """Refuse a filter that is not listed, or that has an argument which is not allowed."""
    if node.name not in filters:
        raise UsageError(
            f'has the unknown filter "{node.name}".\nUse {", ".join(sorted(filters))}.'
        )
    given = [argument.value if isinstance(argument, nodes.Const) else ... for argument in node.args]
    fits = {
        "default": len(given) == 1,
        "number": len(given) == 1 and type(given[0]) is int,
        "parameter": len(given) == 1 and isinstance(given[0], str),
        "row": len(given) == 1,
        "place": len(given) == 1,
        "recode": len(given) == 1 and isinstance(node.args[0], nodes.Dict),
        "round": given in [[digits] for digits in range(11)] and type(given[0]) is int,
        "join": len(given) == 1 and isinstance(given[0], str) and len(given[0]) <= 10,
    }
    if (given or node.name in ("parameter", "row", "place", "recode")) and not fits.get(node.name):
        raise UsageError(f'gives "{node.name}" an argument that it cannot take.')


def _allow_text(tree: nodes.Template) -> None:
    for node in tree.body:
        allow(node, _TEXT_NODES, _TEXT_FILTERS)


@cache
def _parser() -> RestrictedJinja:
    return RestrictedJinja()


def parse_text(source: str) -> nodes.Template:
    """Return the tree of a text that has passed `check_text`."""
    return _parser().parse(source if "{" in source else "")


@lru_cache(maxsize=4096)
def check_text(source: str) -> None:
    """Raise a `UsageError` if a text has Jinja that is broken or not allowed.

    Rendering would refuse it too. Checking on loading lets the error name the item.
    """
    if "{" in source:
        try:
            _allow_text(_parser().parse(source))
        except jinja2.TemplateSyntaxError as error:
            raise UsageError(
                f"cannot be read: {error.message}\n"
                "A value is written {{ player.age }}, a condition {% if ... %}...{% endif %}."
            ) from None
        except (RecursionError, ValueError):
            raise UsageError("is nested too deeply, or has too long a number.") from None
