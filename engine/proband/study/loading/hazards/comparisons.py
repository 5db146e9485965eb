"""This module finds comparisons that never hold, and calculations with an answer that is empty."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from proband.core.errors import StudyError
from proband.core.field_kinds import Trait, has_trait
from proband.study.built.formulas import Program
from proband.study.built.treatment_texts import cells_of
from proband.study.fields.base import Field
from proband.study.fields.choice import Choice, Ranking
from proband.study.fields.common_keywords import ASK
from proband.study.fields.scales import Likert, YesNo
from proband.study.forms.view import OTHER
from proband.study.keys import is_simple, key_text
from proband.study.loading.hazards.code_reader import Operation
from proband.study.loading.hazards.usage import Setter, Usage, Use
from proband.study.steps.assign import Assign
from proband.study.steps.loops import ForEach
from proband.study.steps.page import Page
from proband.study.text.renderer import UNSET, DeclaredFunction, is_function

_VALUES_SHOWN = 8


@dataclass
class _Values:
    """Describes the values that a variable can have."""

    listed: list[Any] = field(default_factory=list)
    by_label: dict[str, Any] = field(default_factory=dict)
    """The stored value for each label that participants see, in lower case."""
    kinds: set[str] = field(default_factory=set)
    """Has "a number", "a text" or "a date" if it can be any such one, or "a list" of `listed`."""
    why_empty: str = ""
    """Why it can be None, if it can."""


def find(usage: Usage) -> Iterator[StudyError]:
    """Yield a warning for each comparison or calculation that does not fit its variable."""
    known: dict[str, _Values | None] = {}
    for use in usage.uses:
        for operation in use.summary.operations:
            name = operation.read.name
            if name not in known:
                known[name] = _values_of(usage, name)
            if values := known[name]:
                problem = _misfit(operation, values, use) or _emptiness(
                    operation, values, use, usage
                )
                if problem:
                    yield StudyError(f"{use.part} {problem}", use.where(operation.read))


def _values_of(usage: Usage, name: str) -> _Values | None:
    """Return what a variable can be, or None if code or a function decides that."""
    values, setters = _Values(), usage.setters(name)
    if name == "role":
        roles = [match.roles for match in usage.plan.matches.values()]
        if not all(one is None or isinstance(one, list | tuple | Mapping) for one in roles):
            return None
        return _Values([role for one in roles for role in one or ()]) if any(roles) else None
    return values if setters and all(_add(values, name, setter) for setter in setters) else None


def _add(values: _Values, name: str, setter: Setter) -> bool:
    """Add the values that one step gives a variable. Return False if they are not known."""
    step = setter.node.step
    if setter.use:
        sets = setter.use.source.sets if isinstance(setter.use.source, Program) else ()
        found = [cell for set_, formula in sets if set_ == name for cell in cells_of(name, formula)]
    elif isinstance(step, Page):
        asked = next((one for one in step.fields if one.name == name), None)
        return asked is not None and _add_answers(values, asked, step)
    elif isinstance(step, Assign) and not is_function(step.arms):
        if not isinstance(step.arms, Mapping):
            found = list(step.arms)
        elif name in step.arms:
            found = list(step.arms[name])
        else:
            found = [arm for v in step.variables() if v.name == name for arm in v.options or ()]
    elif isinstance(step, ForEach):
        is_listed = name == step.loop and not is_function(step.items)
        found = [item for _, item in step.items] if is_listed else []
    elif step.loop == name and step.kind != "conjoint":
        values.kinds.add("a number")
        return True
    else:
        return False
    values.listed += found
    return bool(found) and all(value is None or is_simple(value) for value in found)


def _add_answers(values: _Values, asked: Field, page: Page) -> bool:
    """Add the answers that a field can store. Return False if they are not known."""
    pairs: list[tuple[Any, Any]] = []
    if asked.each is not None:
        return False
    if isinstance(asked, YesNo):
        pairs = [(True, "Yes"), (False, "No"), (True, "True"), (False, "False")]
    elif isinstance(asked, Likert):
        (variable, *_) = asked.variables()
        pairs = [(int(point), label) for point, label in (variable.options or {}).items()]
    elif isinstance(asked, Choice | Ranking) and not is_function(asked.options):
        other = getattr(asked, "other", False)
        pairs = [*asked.options, *([(OTHER, other)] if other else [])]
        values.kinds |= {"a list"} if asked.spread else set()
    elif has_trait(asked.kind, Trait.NUMBER):
        values.kinds.add("a number")
    elif asked.kind in ("text", "long_text", "email", "date"):
        values.kinds.add("a date" if asked.kind == "date" else "a text")
    else:
        return False
    values.listed += [value for value, _ in pairs]
    values.by_label |= {text.lower(): value for value, text in pairs if text and type(text) is str}
    if asked.required in (False, ASK) and asked.blank() is None:
        values.why_empty = "that question is optional"
    if asked.opt_out:
        values.why_empty = "people can opt out of that question"
    if isinstance(page.on_timeout, Mapping) and asked.name in page.on_timeout:
        if (default := page.on_timeout[asked.name]) is None:
            values.why_empty = values.why_empty or f"the time on {page} can run out"
        elif not asked.spread:
            values.listed.append(default)
    return True


def _misfit(operation: Operation, values: _Values, use: Use) -> str | None:
    """Say what is wrong with the constant in a comparison, or return None if it fits."""
    constant, name, kind = operation.constant, operation.read.name, operation.kind
    default = operation.read.default
    if UNSET in (constant, default) or not is_simple(constant) or constant == default:
        return None
    start, is_list = f'compares "{name}" with {_written(constant)}', "a list" in values.kinds
    if is_list and kind != "contains":
        return (
            f"{start}, but that answer is a list of options.\n"
            f"To see if an option is among them, write: {_written(constant)} in ..."
        )
    if kind == "contains" and not is_list:
        return None
    own = "a text" if isinstance(constant, str) else "a number"
    if own in values.kinds and not _is_inexact(constant, kind):
        return None
    if kind == "orders":
        if any(isinstance(one, str) == isinstance(constant, str) for one in values.listed):
            return None
        outcome = "Whoever gets there would be stopped by an error"
    elif constant in values.listed:
        return None
    else:
        outcome = "It is never among them" if is_list else "They are never equal"
    return f"{start}, but {_described(name, values)}. {outcome}.\n{_cure(constant, values, use)}"


def _is_inexact(constant: Any, kind: str) -> bool:
    """Return True for a test of equality with a float such as 0.1, which no stored number is."""
    return kind == "equals" and type(constant) is float and Decimal(repr(constant)) != constant


def _described(name: str, values: _Values) -> str:
    if kinds := values.kinds - {"a list"}:
        return f'"{name}" is {" or ".join(sorted(kinds))}'
    written = list(dict.fromkeys(_written(one) for one in values.listed))
    more = ", ..." if len(written) > _VALUES_SHOWN else ""
    return f'the values of "{name}" are {", ".join(written[:_VALUES_SHOWN])}{more}'


def _cure(constant: Any, values: _Values, use: Use) -> str:
    text = key_text(constant).strip().lower()
    if _is_inexact(constant, "equals") and _is_python(use):
        return f'Python\'s {constant} is not exact. Write Decimal("{constant}").'
    if _is_inexact(constant, "equals"):
        return f"In a text, {constant} is not exact. Compare with < or > instead."
    alike = [value for value in values.listed if key_text(value).lower() == text]
    if alike or text in values.by_label:
        right = alike[0] if alike else values.by_label[text]
        is_jinjas = isinstance(right, bool) and not _is_python(use)
        written = _written(right).lower() if is_jinjas else _written(right)
        return (
            f"Write {written}." if alike else f"Write {written}, which is stored for that answer."
        )
    if "a number" in values.kinds:
        return "Write a number, without quotation marks."
    if "a text" in values.kinds:
        return "Put it in quotation marks, or ask with a field for numbers."
    if "a date" in values.kinds:
        return "Compare it with a date, or with another question's date."
    return "Use one of those values."


def _is_python(use: Use) -> bool:
    """Return False for a text or a formula, both of which are written in Jinja."""
    return not isinstance(use.source, str | DeclaredFunction)


def _written(value: Any) -> str:
    """Return a value as its author would write it."""
    return f'"{value[:40]}"' if type(value) is str else str(value)


def _emptiness(operation: Operation, values: _Values, use: Use, usage: Usage) -> str | None:
    """Say that code calculates with an answer that may be empty, or return None if it does not."""
    name = operation.read.name
    if operation.kind == "equals" or not values.why_empty:
        return None
    checked = operation.read.checked | usage.checks_before(use)
    if checked & {name, "timed_out"} or any(word.endswith("__timed_out") for word in checked):
        return None
    # A validator is not called for an empty answer, and may well have refused one.
    validators = (one for one in usage.uses if one.source is one.part.validator())
    if any(name in one.summary.mentions and one.part is one.node.step for one in validators):
        return None
    test = f'player["{name}"] is not None' if _is_python(use) else f"player.{name} != none"
    verb = "calculates with" if operation.kind == "calculates" else "compares"
    return (
        f'{verb} "{name}", which may be empty because {values.why_empty}. '
        "Whoever gives no answer would be stopped by an error.\n"
        f"See that everyone has an answer, or test for one first: {test} and ..."
    )
