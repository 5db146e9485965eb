"""This module provides the functions of a built study, such as conditions and payoffs.

A formula is a Jinja expression, such as `player.a + 2 * player.b`. Each function can be run, with
its formulas in the sandbox, and can also be written as Python that does the same.
"""

import ast
import copy
import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import ROUND_HALF_UP, Decimal
from functools import cache, lru_cache
from typing import Any, NoReturn, cast

import jinja2
from jinja2 import nodes
from jinja2.parser import Parser
from jinja2.visitor import NodeTransformer

from proband.core import limits
from proband.core.errors import UsageError, did_you_mean
from proband.study.built import sandbox
from proband.study.built.filters import FILTERS
from proband.study.forms.view import View
from proband.study.text.renderer import DeclaredFunction
from proband.study.units import Group, Player

READ = re.compile(r"""(\bplayer(?:\.other)?(?:\.(?!\w+\()|(?:\[|\.\w+\()["']))(\w+)""")
"""Matches a read of a variable in a text or a formula.

Group 1 is what comes before the name, such as `player.` or `player.get("`. Group 2 is the name.
"""


def _rounded(value: Any, digits: int = 0) -> Decimal:
    """Round to `digits` decimal places, with halves going away from zero."""
    return Decimal(value).quantize(Decimal(1).scaleb(-digits), ROUND_HALF_UP)


_FILTERS: Mapping[str, Any] = {"length": len, "round": _rounded, **FILTERS} | {
    fn.__name__: fn for fn in (abs, int, sum, min, max)
}
OPERATORS: Mapping[object, Any] = {
    "+": ast.Add,
    "-": ast.Sub,
    "*": ast.Mult,
    "/": ast.Div,
    "eq": ast.Eq,
    "ne": ast.NotEq,
    "lt": ast.Lt,
    "lteq": ast.LtE,
    "gt": ast.Gt,
    "gteq": ast.GtE,
    "in": ast.In,
    "notin": ast.NotIn,
    "and": ast.And,
    "or": ast.Or,
}
"""The class of Python's syntax tree for each operator, by the name that Jinja gives it."""


class _FormulaJinja(sandbox.RestrictedJinja):
    """The sandbox for formulas. Unlike in a text, reading a missing value raises at once."""

    def _missing(self, error: UsageError) -> NoReturn:
        raise error


@cache
def _formula_jinja() -> _FormulaJinja:
    jinja = _FormulaJinja(undefined=jinja2.StrictUndefined)
    jinja.filters.update(_FILTERS, decimal=Decimal)
    return jinja


class _UseDecimals(NodeTransformer):
    """Rewrites a formula so that its fractions and divisions use `Decimal`.

    Answers and points are Decimals, which Python does not mix with floats.
    """

    def visit_Const(self, node: nodes.Const) -> nodes.Expr:
        return _decimal(nodes.Const(repr(node.value))) if type(node.value) is float else node

    def visit_Div(self, node: nodes.Div) -> nodes.Expr:
        return nodes.Div(_decimal(self.visit(node.left)), self.visit(node.right))


def _decimal(node: nodes.Expr) -> nodes.Expr:
    return nodes.Filter(node, "decimal", [], [], None, None)


@lru_cache(maxsize=4096)
def _parsed(source: str) -> nodes.Expr:
    """Parse a formula and return its tree. Refuse whatever the sandbox does not allow."""
    if len(source) > limits.FORMULA_CHARS:
        raise UsageError(
            f"has more than {limits.FORMULA_CHARS:,} characters.\nSplit it into several formulas."
        )
    try:
        parser = Parser(_formula_jinja(), source, state="variable")
        tree = parser.parse_expression()
        if not parser.stream.eos:
            parser.fail(f'unexpected "{parser.stream.current.value}"')
    except jinja2.TemplateSyntaxError as error:
        cure = 'Write it without {{ }}, and compare with ==, as in player.arm == "a".'
        if '","' in str(error.message) and re.search(r"\d,\d", source):
            cure = "Write numbers without a comma, as in 0.5 or 1000."
        raise UsageError(f"cannot be read: {error.message}\n{cure}") from None
    except RecursionError:
        raise UsageError("is nested too deeply.") from None
    sandbox.allow(tree, sandbox.FORMULA_NODES, set(_FILTERS))
    for node in nodes_of(tree):
        if isinstance(node, nodes.CondExpr) and node.expr2 is None:
            raise UsageError('has an "if" without an "else".')
        if isinstance(node, nodes.Call) and not (
            isinstance(node.node, nodes.Getattr)
            and node.node.attr in {*sandbox.METHODS, *sandbox.DRAWS, sandbox.LABEL_OF}
        ):
            raise UsageError(
                "calls a function that is not allowed in a formula.\nSee docs/guide/builder.md."
            )
    exact: nodes.Expr = _UseDecimals().visit(tree)
    return exact


def nodes_of(tree: nodes.Node) -> Iterator[nodes.Node]:
    yield tree
    yield from tree.find_all(nodes.Node)


@lru_cache(maxsize=4096)
def compiled(source: str) -> jinja2.Template:
    """Compile a formula into a template that assigns its value to the name `result`."""
    return template_for(_parsed(source))


def template_for(tree: nodes.Expr) -> jinja2.Template:
    """Compile a formula's tree, or a part of it."""
    result = nodes.Assign(nodes.Name("result", "store"), _copied(tree))
    return _formula_jinja().from_string(nodes.Template([result]).set_lineno(1))  # type: ignore[arg-type]


def _copied(tree: nodes.Expr) -> nodes.Expr:
    """Copy a tree but not its environment. Compiling would change the cached original."""
    return copy.deepcopy(tree, {id(_formula_jinja()): _formula_jinja()})


class Formula(DeclaredFunction):
    """Evaluates a Jinja expression as a function of the player.

    `Formula("player.age < 18")` does what `lambda p: p["age"] < 18` does. `tables` holds further
    values that the expression may read, by name.
    """

    parameters: Sequence[str] = ("p",)
    """The names of its arguments when it is written as Python."""
    words = ""
    """What it gives, in plain words, if it has no source that a researcher wrote."""

    def __init__(self, source: str, tables: Mapping[str, Any] | None = None) -> None:
        self.source, self.tables = source, tables or {}
        self.tree = _parsed(source)
        known = (
            "player",
            "settings",
            *self.tables,
            *self.parameters[self.parameters.index("p") + 1 :],
        )
        for node in nodes_of(self.tree):
            if isinstance(node, nodes.Name) and node.name not in known:
                hint = f'Write player.{node.name} for a variable, or "{node.name}" for a text.'
                hint = did_you_mean(node.name, ["player"], hint)
                raise UsageError(f'reads "{node.name}", which is not known.{hint}')
        called = {id(node.node) for node in nodes_of(self.tree) if isinstance(node, nodes.Call)}
        read = (variable_read_by(node) for node in nodes_of(self.tree) if id(node) not in called)
        self.reads = [name for name in read if name]
        self.settings = settings_read_in(self.tree)

    def __call__(self, player: Player) -> Any:
        return self.run(compiled(self.source), player)

    def run(self, template: jinja2.Template, player: Player, **more: Any) -> Any:
        if "settings" in self.source:
            more["settings"] = player.session.settings
        return self.work_out(template, player=player, **more)

    def work_out(self, template: jinja2.Template | None = None, /, **names: Any) -> Any:
        """Return the formula's value for these names. `player` may be a dict of variables."""
        template = template or compiled(self.source)
        context = template.new_context({**self.tables, **names})
        list(template.root_render_func(context))
        return context.vars["result"]

    def python(self) -> str:
        """Return the formula as a Python expression in which the player is called `p`."""
        return ast.unparse(_to_python(self.tree))


class Total(Formula):
    """Sums a variable over all members of the player's group."""

    def __init__(self, name: str) -> None:
        self.name, self.tables, self.reads = name, {}, [name]
        self.words = f"the group's sum of {name}"

    def __call__(self, player: Player) -> Any:
        return sum(member[self.name] for member in player.group.players)

    def python(self) -> str:
        return f"sum(member[{literal(self.name)}] for member in p.group.players)"


class Program(DeclaredFunction):
    """Sets variables from formulas, in order, and then pays the points that `pays` gives.

    It is the function of a `Do` or a `Wait`. When called with a group, it does this for each
    member. `name` is what the function is called when it is written as Python.
    """

    def __init__(
        self, name: str, sets: Sequence[tuple[str, Formula]], pays: Formula | None = None
    ) -> None:
        self.__name__, self.sets, self.pays = name, sets, pays
        self.formulas = [formula for _, formula in sets] + ([pays] if pays else [])
        self.reads = [name for formula in self.formulas for name in formula.reads]
        self.settings = [name for formula in self.formulas for name in formula.settings]
        self.writes = [name for name, _ in sets]

    def __call__(self, unit: Player | Group) -> None:
        for player in unit.players if isinstance(unit, Group) else [unit]:
            for name, formula in self.sets:
                player[name] = formula(player)
            if self.pays:
                player.pay(self.pays(player))

    def lines(self) -> list[str]:
        """Return the Python statements that do the same for a player called `p`."""
        lines = [f"p[{literal(name)}] = {formula.python()}" for name, formula in self.sets]
        return lines + ([f"p.pay({self.pays.python()})"] if self.pays else [])


class Strategy(DeclaredFunction):
    """Plays a seat in a game, as the function of a `Scripted` agent.

    Such an agent is only ever asked one field, which it answers with the formula `move`. On a page
    without fields, it presses the button if there is one.
    """

    def __init__(self, name: str, field: str, move: Formula) -> None:
        self.__name__, self.field, self.move = name, field, move

    def __call__(self, player: Player, page: View) -> dict[str, Any] | None:
        if not page.fields:
            return {} if page.button else None
        return {self.field: self.move(player)}


def literal(value: object) -> str:
    """Return Python source for a number, a boolean or a string.

    Jinja reads the result in the same way, so it can go into a formula too. The exception is a
    `Decimal`, which is written as a call.
    """
    if isinstance(value, Decimal):
        return f'Decimal("{value}")'
    if not isinstance(value, str) or ('"' in value and "'" not in value):
        return repr(value)
    escaped = re.sub(r'["\\]', r"\\\g<0>", value)
    return '"' + "".join(c if c.isprintable() else repr(c)[1:-1] for c in escaped) + '"'


def constant(value: object) -> str:
    """Return a text, a number or a boolean as a formula writes it."""
    if isinstance(value, float):
        return f"{Decimal(repr(value)):f}"
    return str(value).lower() if isinstance(value, bool) else literal(value)


def is_unit(node: nodes.Node) -> bool:
    """Return True if `node` is a player or a group, as `player` and `player.other` are."""
    match node:
        case nodes.Name(name="player"):
            return True
        case nodes.Getitem(node=owner) if key_of(owner) in ("others", "players"):
            return is_unit(owner.node)  # type: ignore[attr-defined]
        case nodes.Getattr(node=owner) | nodes.Getitem(node=owner):
            return key_of(node) in ("other", "group") and is_unit(owner)
    return False


def key_of(node: nodes.Node) -> object:
    """Return the constant key that `node` reads, as in `x.key` or `x["key"]`, or else None."""
    match node:
        case nodes.Getattr(attr=key) | nodes.Getitem(arg=nodes.Const(value=key)):
            return key
    return None


def settings_read_in(tree: nodes.Node) -> list[str]:
    """Return the names of the settings that the tree of a formula or a text reads."""
    return [
        str(key_of(node))
        for node in nodes_of(tree)
        if key_of(node) and getattr(node.node, "name", "") == "settings"  # type: ignore[attr-defined]
    ]


def variable_read_by(node: nodes.Node) -> str | None:
    """Return the name of the variable that `node` reads, or None if it reads none."""
    match node:
        case nodes.Getattr(node=owner) | nodes.Getitem(node=owner) if is_unit(owner):
            key = key_of(node)
            return key if isinstance(key, str) and key not in sandbox.ATTRIBUTES else None
        case nodes.Call(node=nodes.Getattr(node=owner), args=[nodes.Const(value=str(key)), *_]):
            return key if is_unit(owner) else None
    return None


def _to_python(node: nodes.Node) -> ast.expr:
    """Translate a formula's Jinja tree into a Python tree."""
    match node:
        case nodes.Name(name=name):
            return ast.Name({"player": "p", "settings": "p.session.settings"}.get(name, name))
        case nodes.Dict(items=pairs):
            return ast.Dict(
                [_to_python(p.key) for p in pairs], [_to_python(p.value) for p in pairs]
            )
        case nodes.Const(value=value):
            return ast.Name(literal(value))
        case nodes.List(items=items):
            return ast.List([*map(_to_python, items)])
        case nodes.Call(node=nodes.Getattr(node=owner, attr=method), args=arguments):
            return ast.Call(
                ast.Attribute(_to_python(owner), method), [*map(_to_python, arguments)], []
            )
        case nodes.Getattr(node=owner) | nodes.Getitem(node=owner):
            if is_unit(owner) and key_of(node) in sandbox.ATTRIBUTES:
                return ast.Attribute(_to_python(owner), str(key_of(node)))
            key = nodes.Const(node.attr) if isinstance(node, nodes.Getattr) else node.arg
            return ast.Subscript(_to_python(owner), _to_python(key))
        case nodes.Filter(node=nodes.Expr() as value, name="round", args=arguments):
            unit = _rounded(1).scaleb(-(cast(nodes.Const, arguments[0]).value if arguments else 0))
            how = [ast.Name(literal(unit)), ast.Name(literal(ROUND_HALF_UP))]
            return ast.Call(ast.Attribute(_to_python(_decimal(value)), "quantize"), [*how], [])
        case nodes.Filter(node=nodes.Expr() as value, name=name, args=arguments):
            fn = ast.Name(_formula_jinja().filters[name].__name__)
            return ast.Call(fn, [*map(_to_python, [value, *arguments])], [])
        case nodes.And() | nodes.Or():
            sides = [_to_python(node.left), _to_python(node.right)]
            return ast.BoolOp(OPERATORS[node.operator](), sides)
        case nodes.FloorDiv() | nodes.Mod():
            fn = ast.Name(sandbox.DIVISIONS[node.operator].__name__)
            return ast.Call(fn, [_to_python(node.left), _to_python(node.right)], [])
        case nodes.BinExpr():
            return ast.BinOp(
                _to_python(node.left), OPERATORS[node.operator](), _to_python(node.right)
            )
        case nodes.UnaryExpr():
            sign = ast.Not() if isinstance(node, nodes.Not) else ast.USub()
            return ast.UnaryOp(sign, _to_python(node.node))
        case nodes.Compare(expr=first, ops=rest):
            signs = [OPERATORS[one.op]() for one in rest]
            return ast.Compare(_to_python(first), signs, [_to_python(one.expr) for one in rest])
        case nodes.CondExpr(test=test, expr1=then, expr2=nodes.Expr() as otherwise):
            return ast.IfExp(_to_python(test), _to_python(then), _to_python(otherwise))
    raise AssertionError(node)
