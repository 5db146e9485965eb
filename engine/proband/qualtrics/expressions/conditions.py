"""This module joins and negates conditions, and keeps their formulas short."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from proband.study.built.formulas import constant


@dataclass(frozen=True)
class Condition:
    """Holds a formula that is true or false. It is one comparison, or several that are joined."""

    text: str
    opposite: str = ""
    """For one comparison, the formula that holds when this does not."""
    joiner: str = ""
    parts: tuple["Condition", ...] = ()
    subject: str = ""
    """If this only says that a value is one of some `values`, the formula of that value."""
    values: tuple[Any, ...] = ()


ALWAYS, NEVER = Condition("true", "false"), Condition("false", "true")
_OPPOSITE_SIGNS = {"==": "!=", "!=": "==", "in": "not in", "<": ">=", ">": "<="}
_OPPOSITE_SIGNS |= {">=": "<", "<=": ">"}


def compare(left: str, sign: str, right: str) -> Condition:
    return Condition(f"{left} {sign} {right}", f"{left} {_OPPOSITE_SIGNS[sign]} {right}")


def one_of(subject: str, values: Iterable[Any]) -> Condition:
    among = tuple(dict.fromkeys(values))
    written = ", ".join(map(constant, among))
    found = compare(subject, *(("==", written) if len(among) == 1 else ("in", f"[{written}]")))
    return replace(found, subject=subject, values=among) if among else NEVER


def negated(condition: Condition) -> Condition:
    if not condition.joiner:
        return Condition(condition.opposite, condition.text)
    return (any_of if condition.joiner == "and" else all_of)(map(negated, condition.parts))


def all_of(conditions: Iterable[Condition]) -> Condition:
    return _joined("and", _flattened("and", conditions), ALWAYS, NEVER)


def any_of(conditions: Iterable[Condition]) -> Condition:
    merged: dict[str, Condition] = {}
    for one in _flattened("or", conditions):
        earlier = merged.get(one.subject)
        both = one_of(one.subject, earlier.values + one.values) if earlier else one
        merged[one.subject or one.text] = both
    return _joined("or", list(merged.values()), NEVER, ALWAYS)


def _flattened(joiner: str, conditions: Iterable[Condition]) -> list[Condition]:
    return [part for one in conditions for part in (one.parts if one.joiner == joiner else [one])]


def _joined(joiner: str, parts: list[Condition], idle: Condition, final: Condition) -> Condition:
    """Join conditions. A part that is `idle` makes no difference, and a `final` one decides."""
    by_text = {part.text: part for part in parts if part != idle}
    if final.text in by_text or any(part.opposite in by_text for part in by_text.values()):
        return final
    if len(by_text) < 2:
        return next(iter(by_text.values()), idle)
    text = f" {joiner} ".join(map(bracketed, by_text.values()))
    return Condition(text, joiner=joiner, parts=tuple(by_text.values()))


def bracketed(condition: Condition) -> str:
    return f"({condition.text})" if condition.joiner else condition.text


def size_of(condition: Condition) -> int:
    """Return the number of comparisons in a condition."""
    return sum(map(size_of, condition.parts)) or 1
