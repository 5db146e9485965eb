"""Lets a step or a field declare which of its arguments the builder offers.

A class lists them in its `builder_form`. The builder makes its forms from that list, and a
study.json can set only what is listed. So never list an argument that names a file outside static/,
an address for the server to call, a secret or a regular expression.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Control = Literal[
    "name",  # of a step
    "variable",  # the name of one
    "line",  # taken as it is
    "label",  # one line of Markdown and Jinja
    "text",  # several
    "flag",
    "whole",
    "number",
    "amount",  # a number or a formula
    "formula",
    "pick",  # one of `among`
    "lines",
    "options",  # values, or pairs of a value and a label
    "table",
]
"""The kind of value that an argument takes, which decides how the builder asks for it."""
Category = Literal["step", "content", "seat", "persona"]
"""The kind of item that a `ChildList` holds."""


@dataclass(frozen=True)
class Argument:
    """Describes one argument of a step or a field, and its control in the builder's form."""

    name: str
    label: str
    control: Control
    help: str = ""
    start: Any = None
    """The value that a newly added item starts with."""
    needed: bool = False
    """True if a study.json must give the argument."""
    rare: bool = False
    """True if the form folds it away among the less common options."""
    among: Mapping[Any, str] = field(default_factory=dict)
    """Maps the values of a "pick", or the fixed columns of a "table", to their labels.

    A "pick" may have true and false among its values. The first value is the default.
    """
    default: Any = None
    """The value that applies if it is left out. For a class, it is taken from the signature."""
    second: str = ""
    """The name under which a "formula" gets a second value besides the player, such as "row"."""


@dataclass(frozen=True)
class ChildList:
    """Describes a list of items inside another item, such as the steps of a `Repeat`."""

    name: str
    category: Category
    label: str = ""


class BuilderForm:
    """Lists the arguments and child lists that the builder offers for one class.

    A class has the arguments of its base classes first, and then its own. A field whose `title` is
    None is not offered. `about` describes the item to the researcher. Without it, the builder shows
    the first line of the class's docstring.
    """

    def __init__(self, title: str | None, *options: Argument | ChildList, about: str = "") -> None:
        self.title, self.about = title, about
        self.options = [option for option in options if isinstance(option, Argument)]
        self.slots = [slot for slot in options if isinstance(slot, ChildList)]


STEPS = ChildList("steps", "step")
COUNTER = Argument("name", "Name of the counter", "variable", "It counts from 1.", "round")
SECONDS = Argument("timeout", "Time limit in seconds", "amount", rare=True)
ENDS = Argument("ends", "Labels of the two ends", "lines", "One on each line.")
PLACEHOLDER = Argument("placeholder", "Example in the empty box", "label", rare=True)
CONDITION = 'Such as player.age < 18, or player.arm == "a" and not player.student'
ADDRESS = "A whole address, starting with https://. In it, {code} stands for the code."
WHICH_LINES = "One on each line, as written above. For a line with a code, write only the code."
