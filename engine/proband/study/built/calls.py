"""This module describes a study as constructor calls that have not been made yet.

`build` makes the calls, and `to_python.as_python` writes them as source code.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from proband.core.errors import SourceLocation, StudyError, as_study_error, current_item
from proband.study.fields.base import Field


class MultilineText(str):
    """Marks a text whose indentation does not matter, so it may be written in triple quotes."""

    where: SourceLocation | None = None
    """The item that it stands for, if it is all that this item has made."""


@dataclass(frozen=True)
class ConstructorCall:
    """Describes a call of a public class, such as `Page("welcome", "Hello.")`.

    The arguments may contain further calls. `where` is the item that errors are reported at.
    """

    cls: type
    where: SourceLocation
    args: Sequence[Any] = ()
    keywords: Mapping[str, Any] = field(default_factory=dict)
    todos: Mapping[str, str] = field(default_factory=dict)
    """For the call of `Study`, the notes on what is left to do, by the path of their item."""


@dataclass
class BuildState:
    """Holds what the items of one study share while they are turned into calls."""

    is_whole: bool = False
    """True for a whole study, and False if one step is made on its own, as for a preview."""
    is_translated: bool = False
    """True if the study is not in English, or has translations, which go by the exact wording."""
    shuffled: int = 0
    """The number of Shuffles around the current item."""
    endings: list["ConstructorCall"] = field(default_factory=list)
    """The study's own last pages for people whose study Proband ends, if a game gives a text."""
    agents: dict[str, ConstructorCall] = field(default_factory=dict)
    """The agents that items have added so far, by name, for `Study(agents=...)`."""
    treatments: list[tuple[str, ConstructorCall | None]] = field(default_factory=list)
    """The Treatments steps that every player has passed before the current item.

    Each entry has the name of the arm's variable, and the `Do` that sets the table's other
    variables, if there are any.
    """
    arms: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """The variables of each arm, by the name of its Treatments step. The arm's own comes first."""
    set_for_one: set[str] = field(default_factory=set)
    """The names of the variables that a question or a calculation sets for each player alone."""
    study: Mapping[str, Any] = field(default_factory=dict)
    """The values of the study's own options."""
    settings: dict[str, Any] = field(default_factory=dict)
    """The default of each session setting."""
    todos: dict[str, str] = field(default_factory=dict)
    """The notes on what is left to do, by the path of their item."""
    _names: set[str] = field(default_factory=set)

    def name(self, wish: str) -> str:
        """Return a Python name like `wish` that no other function or table of the study has."""
        stem = name = re.sub(r"[^A-Za-z0-9_]", "_", wish)
        number = 1
        while name in self._names:
            number += 1
            name = f"{stem}_{number}"
        self._names.add(name)
        return name


def field_names(value: Any) -> Iterator[str]:
    """Yield the name of each field in a call or a list, also inside a `Shuffle`."""
    if isinstance(value, ConstructorCall) and issubclass(value.cls, Field):
        yield value.args[0]
    elif isinstance(value, ConstructorCall | list):
        for inner in value if isinstance(value, list) else value.args:
            yield from field_names(inner)


def parts_of(value: Any) -> Iterator[Any]:
    """Yield a call or a list, and everything in its arguments, in the order of writing."""
    yield value
    if isinstance(value, ConstructorCall):
        value = [*value.args, *value.keywords.values()]
    elif isinstance(value, dict):
        value = list(value.values())
    for inner in value if isinstance(value, list) else ():
        yield from parts_of(inner)


def build(value: Any) -> Any:
    """Make every `ConstructorCall` in `value`, innermost first, and return the result.

    `value` may be a call, a list, a dict or a constant. An error is reported at the item of the
    study.json that the call came from.
    """
    if isinstance(value, list):
        return list(map(build, value))
    if isinstance(value, dict):
        return {key: build(inner) for key, inner in value.items()}
    if not isinstance(value, ConstructorCall):
        return str(value) if isinstance(value, MultilineText) else value
    args, keywords = build(list(value.args)), build(dict(value.keywords))
    token = current_item.set(value.where)
    try:
        return value.cls(*args, **keywords)
    except Exception as error:
        if isinstance(error, StudyError) and error.where:
            raise
        raise as_study_error(error, value.cls.__name__, value.where) from error
    finally:
        current_item.reset(token)
