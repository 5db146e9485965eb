"""This module finds piped text such as ${e://Field/x}, and arithmetic such as $e{ 2 * 3 }.

Arithmetic is parsed with Python's parser, and written anew as a formula. It is never run.
"""

import ast
import html
import re
from collections.abc import Iterator

from proband.qualtrics.account import Unsupported, excerpt
from proband.qualtrics.expressions.locators import value_at
from proband.qualtrics.state import EMPTY, ImportState, Value
from proband.qualtrics.values import number, whole_or_text
from proband.study.built.formulas import constant

PIPE = re.compile(r"\$\{[a-z]{1,10}://[^{}]{1,300}\}|\$e\{(?:\$\{[^{}]{0,300}\}|[^{}]){0,2000}+\}")
_OPERAND = re.compile(r"\$\{([^{}]*)\}|\b([a-z]{1,10}://[^\s(),*+]+)")
_SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Mod: "%"}
_HIGHEST_POWER = 5


def pieces_of(source: str) -> Iterator[tuple[str, bool]]:
    """Split a text, and yield each piece with True if it is piped."""
    start = 0
    for found in PIPE.finditer(source):
        yield source[start : found.start()], False
        yield found[0], True
        start = found.end()
    yield source[start:], False


def piped_value(state: ImportState, pipe: str) -> Value:
    """Return the value of one piped text. Raise `Unsupported` if a study cannot have it."""
    if state.on_page & set(re.findall(r"q://(QID\d+)", pipe)):
        state.account.changed(
            "It uses an answer on its own page. Qualtrics leaves that empty, and here it may be "
            "filled in as people answer. Look at it in the preview."
        )
    if pipe.startswith("$e"):
        return _arithmetic(state, pipe[3:-1])
    return value_at(state, html.unescape(pipe[2:-1]))


def whole_value(state: ImportState, source: str) -> Value:
    """Return the value of a text that may have piped text in it."""
    values = [
        piped_value(state, piece) if is_piped else Value(constant(piece))
        for piece, is_piped in pieces_of(source)
        if piece
    ]
    if not PIPE.search(source):
        stored = whole_or_text(source)
        return Value(constant(stored), is_number=isinstance(stored, int))
    if len(values) == 1:
        return values[0]
    texts = (v.formula if v.formula[0] in "\"'" else f"{v.formula} | text" for v in values)
    return Value(f"({' + '.join(texts)})")


def as_number(value: Value, otherwise: int | None = None) -> str:
    """Return the formula for a value as a number. Without one, it gives `otherwise`."""
    if otherwise is None:
        return value.formula if value.is_number else f"{value.formula} | number"
    return str(otherwise) if value == EMPTY else f"{value.formula} | number({otherwise})"


def _arithmetic(state: ImportState, source: str) -> Value:
    operands: dict[str, str] = {}

    def named(found: re.Match[str]) -> str:
        name = f"operand_{len(operands)}"
        operands[name] = as_number(value_at(state, found[1] or found[2] or ""), 0)
        return name

    words = html.unescape(re.sub(r"</?[a-zA-Z][^<>]*>", "", source))
    python = " ".join(_OPERAND.sub(named, words).split()).replace("^", "**")
    try:
        formula = _written(state, ast.parse(python, mode="eval").body, operands)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise Unsupported(f"the arithmetic {excerpt(words)}") from None
    # As text, 2.5 * 2 is 5 and not 5.0.
    return Value(f"{formula}{' | round(10)' if '/' in python else ''} | text")


def _written(state: ImportState, node: ast.expr, operands: dict[str, str]) -> str:
    """Return a formula that needs no brackets around it. Raise `ValueError` if there is none."""

    def inner(child: ast.expr) -> str:
        return _written(state, child, operands)

    match node:
        case ast.Name(id=name) if name in operands:
            return operands[name]
        case ast.Constant(value=int() | float() as value) if number(value) is not None:
            return constant(value)
        case ast.UnaryOp(op=ast.USub() | ast.UAdd()):
            return f"({'-' if isinstance(node.op, ast.USub) else ''}({inner(node.operand)}))"
        case ast.BinOp(op=ast.Pow(), right=ast.Constant(value=int(power))):
            if 1 <= power <= _HIGHEST_POWER:
                return f"({' * '.join([_once(state, inner(node.left))] * power)})"
        case ast.BinOp(op=ast.Div() | ast.Mod()) if not getattr(node.right, "value", 0):
            divisor, sign = _once(state, inner(node.right)), _SIGNS[type(node.op)]
            return f"({inner(node.left)} {sign} {divisor} if {divisor} != 0 else 0)"
        case ast.BinOp() if type(node.op) in _SIGNS:
            left, sign = inner(node.left), _SIGNS[type(node.op)]
            is_chain = sign in "+-" and type(getattr(node.left, "op", None)) in (ast.Add, ast.Sub)
            return f"({left[1:-1] if is_chain else left} {sign} {inner(node.right)})"
        case ast.Call(func=ast.Name(id=name), args=[first, *others], keywords=[]):
            return _function(name.lower(), inner(first), [inner(other) for other in others])
    raise ValueError(node)


def _once(state: ImportState, formula: str) -> str:
    """Return a formula that can be written twice: a long one or a draw is calculated first."""
    is_simple = len(formula) < 60 and "player.random" not in formula
    return formula if is_simple else state.calculate("calculation", formula)


def _function(name: str, first: str, others: list[str]) -> str:
    match name, others:
        case "abs" | "round", []:
            return f"{first} | {name}"
        case "round", [digits] if digits in map(str, range(11)):
            return f"{first} | round({digits})"
        case "floor", []:
            return f"({first} // 1)"
        case "ceil", []:
            return f"(0 - (0 - {first}) // 1)"
        case "min" | "max", _:
            return f"[{', '.join([first, *others])}] | {name}"
    raise ValueError(name)
