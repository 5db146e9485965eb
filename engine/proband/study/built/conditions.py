"""This module turns a condition's formula into rows such as "age is less than 18", and back.

A study.json keeps only the formula. The builder shows it as rows of lists where it can, and writes
a new formula when a list is changed. What it writes never fails for a participant who has no
answer: for them, "is not" and the other negative comparisons hold, and the rest do not.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from jinja2 import nodes

from proband.core.errors import UsageError
from proband.study.built.formulas import Formula, constant, key_of
from proband.study.built.known_values import KnownValue, Reference, ValueKind
from proband.study.built.sandbox import ATTRIBUTES

OPTIONS = ("condition", "show_if", "valid_if", "until")
"""The options of items whose formula is a condition."""
WORDS = {
    "==": "is",
    "!=": "is not",
    "in": "is one of",
    "not in": "is none of",
    "<": "is less than",
    "<=": "is at most",
    ">": "is more than",
    ">=": "is at least",
    "has": "includes",
    "lacks": "does not include",
    "given": "has an answer",
    "empty": "has no answer",
    "shown": "was shown",
    "not shown": "was not shown",
}
WITHOUT_ANSWER = ("given", "empty", "shown", "not shown")
ORDER = ("<", "<=", ">", ">=")
_PAIRS = {"==": "!=", "in": "not in", "has": "lacks", "given": "empty", "shown": "not shown"}
_OPPOSITES = _PAIRS | {no: yes for yes, no in _PAIRS.items()}
_OFFERED: Mapping[ValueKind, Sequence[str]] = {
    "option": ("==", "!=", "in", "not in"),
    "scale": ("==", "!=", "in", "not in", *ORDER),
    "several": ("has", "lacks"),
    "number": ("==", "!=", *ORDER),
    "text": ("==", "!=", "has", "lacks", *ORDER),
    "unknown": ("==", "!=", "has", "lacks", *ORDER),
}
_TYPED = ("text", "unknown")
"""The kinds of value that may hold a number as a text."""
_GUARDS = ("given", "is a number")
_SIGNS = {"eq": "==", "ne": "!=", "lt": "<", "lteq": "<=", "gt": ">", "gteq": ">="}

Values = Mapping[Reference, KnownValue]


@dataclass(frozen=True)
class ConditionRow:
    """Holds one comparison. "And" joins it to the row before, which binds tighter than "or"."""

    value: KnownValue
    comparison: str
    answers: tuple[Any, ...] = ()
    after_or: bool = False

    @property
    def comparisons(self) -> list[str]:
        """The comparisons to offer in its list, among which its own always is."""
        return list(dict.fromkeys([*comparisons_for(self.value), self.comparison]))


def comparisons_for(value: KnownValue) -> list[str]:
    reference = value.reference
    is_question = reference.scope == "variable" and reference.row is None
    return [*_OFFERED.get(value.kind, ()), *WITHOUT_ANSWER[: 4 if is_question else 2]]


def write(rows: Sequence[ConditionRow]) -> str:
    words = [part for row in rows for part in ("or" if row.after_or else "and", _written(row))]
    return " ".join(words[1:])


def _written(row: ConditionRow) -> str:
    value, sign, kind = row.value.reference.or_none, row.comparison, row.value.kind
    answer = ", ".join(map(constant, row.answers))
    among = "not in" if sign in ("lacks", "not shown") else "in"
    if sign in ("shown", "not shown"):
        return f"{constant(row.value.reference.name)} {among} player"
    if sign in ("given", "empty"):
        test = "!=" if sign == "given" else "=="
        return (
            f'{value} | text {test} ""' if kind in (*_TYPED, "several") else f"{value} {test} none"
        )
    if sign in ("has", "lacks"):
        if kind == "several":
            return f"{answer} {among} ({value} or [])"
        return f"{constant(str(row.answers[0]))} {among} {value} | text"
    if sign in ("in", "not in"):
        return f"{value} {sign} [{answer}]"
    if sign in ORDER:
        value += " | number" * (kind not in ("number", "scale"))
        return f"{value} != none and {value} {sign} {answer}"
    is_number = type(row.answers[0]) in (int, float)
    return f"{value}{' | number' * (kind in _TYPED and is_number)} {sign} {answer}"


class _NoRows(Exception):
    """Says that a formula does something that rows cannot show."""


def read(formula: str, values: Values) -> list[ConditionRow] | None:
    """Return the rows that say what a formula says, or None if there are no such rows."""
    if formula.strip() in ("", "true"):
        return []
    rows: list[ConditionRow] = []
    try:
        for alternative in _operands(Formula(formula).tree, nodes.Or):
            first, *others = _conjunction(alternative, values)
            rows += [replace(first, after_or=bool(rows)), *others]
    except (UsageError, _NoRows):
        return None
    return rows


def _operands(node: Any, kind: type) -> list[nodes.Node]:
    if not isinstance(node, kind):
        return [node]
    return [one for side in node.iter_child_nodes() for one in _operands(side, kind)]  # type: ignore[attr-defined]


def _conjunction(node: nodes.Node, values: Values) -> list[ConditionRow]:
    rows: list[ConditionRow] = []
    for operand in _operands(node, nodes.And):
        row = _row(operand, values)
        is_tested = rows and rows[-1].value == row.value and rows[-1].comparison in _GUARDS
        if is_tested and row.comparison in ORDER:
            rows.pop()  # That test only keeps this comparison from failing.
        rows.append(row)
    if any(row.comparison not in WORDS for row in rows):
        raise _NoRows
    return rows


def _row(node: nodes.Node, values: Values) -> ConditionRow:
    match node:
        case nodes.Not(node=inner):
            return _negated(_row(inner, values))
        case nodes.Compare(expr=left, ops=[nodes.Operand(op="in" | "notin" as op, expr=right)]):
            row = _membership(left, right, values)
            return row if op == "in" else _negated(row)
        case nodes.Compare(expr=left, ops=[nodes.Operand(op=op, expr=right)]):
            return _comparison(*_subject(left, values), _SIGNS[op], _constant(right))
    value, cast = _subject(node, values)
    if cast or not value.answers or any(type(answer) is not bool for answer in value.answers):
        raise _NoRows
    return ConditionRow(value, "==", (True,))


def _negated(row: ConditionRow) -> ConditionRow:
    if row.comparison not in _OPPOSITES:
        raise _NoRows
    return replace(row, comparison=_OPPOSITES[row.comparison])


def _comparison(value: KnownValue, cast: str, sign: str, answer: Any) -> ConditionRow:
    is_number = type(answer) in (int, float)
    if (cast, answer) in (("", None), ("text", "")) and sign in ("==", "!="):
        return ConditionRow(value, "given" if sign == "!=" else "empty")
    if (cast, sign, answer) == ("number", "!=", None):
        return ConditionRow(value, "is a number")
    if (cast, sign, answer) in (("length", ">", 0), ("length", "<=", 0), ("length", "==", 0)):
        return ConditionRow(value, "given" if sign == ">" else "empty")
    if cast == "length" or answer is None or value.kind not in _OFFERED or value.kind == "several":
        raise _NoRows
    if not is_number and (sign in ORDER or cast == "number"):
        raise _NoRows
    return ConditionRow(value, sign, (answer,))


def _membership(left: nodes.Node, right: nodes.Node, values: Values) -> ConditionRow:
    """Read `left in right`."""
    if isinstance(right, nodes.List):
        value, cast = _subject(left, values)
        answers = tuple(map(_constant, right.items))
        if cast or not answers or not set(answers) <= value.answers.keys():
            raise _NoRows
        return ConditionRow(value, "in", answers)
    answer = _constant(left)
    if isinstance(right, nodes.Name) and right.name == "player" and Reference(answer) in values:
        return ConditionRow(values[Reference(answer)], "shown")
    value, cast = _subject(right, values)
    if (value.kind, cast) not in (("several", ""), ("text", "text"), ("unknown", "text")):
        raise _NoRows
    return ConditionRow(value, "has", (answer,))


def _subject(node: nodes.Node, values: Values) -> tuple[KnownValue, str]:
    """Return the value that `node` reads, and the filter that it applies, if any."""
    cast = ""
    if (
        isinstance(node, nodes.Filter)
        and node.name in ("text", "number", "length")
        and not node.args
    ):
        cast, node = node.name, node.node or node
    if (reference := _reference(node)) not in values:
        raise _NoRows
    return values[reference], cast


def _reference(node: nodes.Node) -> Reference:
    match node:
        case nodes.Or(left=inner, right=nodes.List(items=[])):
            return _reference(inner)
        case nodes.Filter(name="row", node=nodes.Expr() as inner, args=[key]):
            return replace(_reference(inner), row=_constant(key))
        case nodes.Call(
            node=nodes.Getattr(node=nodes.Name(name="player"), attr="get"),
            args=[nodes.Const(value=str(name))]
            | [nodes.Const(value=str(name)), nodes.List(items=[])],
        ):
            return Reference(name)
        case nodes.Getattr(node=owner) | nodes.Getitem(node=owner) if key_of(node) is not None:
            if not isinstance(owner, nodes.Name):
                return replace(_reference(owner), row=key_of(node))
            if owner.name == "settings":
                return Reference(str(key_of(node)), scope="setting")
            is_own = key_of(node) in ATTRIBUTES
            return Reference(str(key_of(node)), scope="player" if is_own else "variable")
    raise _NoRows


def _constant(node: nodes.Node) -> Any:
    match node:
        case nodes.Const(value=value):
            return value
        case nodes.Filter(name="decimal", node=nodes.Const(value=str(digits))):
            return float(digits)
        case nodes.Neg(node=inner) if type(value := _constant(inner)) in (int, float):
            return -value
    raise _NoRows


def in_words(formula: str, values: Values) -> str:
    """Return a condition as a phrase, or its formula if rows cannot show it."""
    rows = read(formula, values)
    if not rows:
        return formula
    words = []
    for row in rows:
        answers = ", ".join(_answer_phrase(row.value, answer) for answer in row.answers)
        phrase = f"{row.value.reference} {WORDS[row.comparison]} {answers}".strip()
        words += ["or" if row.after_or else "and", phrase]
    return " ".join(words[1:])


def _answer_phrase(value: KnownValue, answer: Any) -> str:
    words = value.answer_wording(answer)
    if words != str(answer) or isinstance(answer, str):
        return f'"{words}"'
    return f"{Decimal(words):f}" if isinstance(answer, float) else words
