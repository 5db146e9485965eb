"""This module writes a built study as the source code of a study.py."""

import inspect
import re
import textwrap
from collections.abc import Collection, Iterable
from typing import Any

from proband.study.built.calls import ConstructorCall, MultilineText
from proband.study.built.filters import FILTERS
from proband.study.built.formulas import Formula, Program, Strategy, literal
from proband.study.built.item_types.lookups import has_answer
from proband.study.built.sandbox import DIVISIONS
from proband.study.built.treatment_texts import markdown_variables
from proband.study.text.templates import dedent, with_markdown_filter

_WIDTH = 100
_INDENT = "    "
_HELPERS: list[Any] = [*DIVISIONS.values(), *FILTERS.values(), has_answer]


def as_python(call: ConstructorCall) -> str:
    """Return the source of a study.py with its imports, tables and functions, and `call`."""
    writer = _Writer(markdown_variables(call))
    study = f"study = {writer.write(call, 0, len('study = '))}"
    tables = [
        f"{name} = {writer.write(table, 0, len(name) + 3)}" for name, table in writer.tables.items()
    ]
    blocks = [*(["\n".join(tables)] if tables else []), *writer.functions.values(), study]
    helpers = [fn for fn in _HELPERS if any(f"{fn.__name__}(" in one for one in blocks)]
    blocks[:0] = [
        re.sub(r"(:| ->) Any\b", "", inspect.getsource(fn)).replace(" = None)", "=None)").strip()
        for fn in helpers
    ]
    names = sorted(writer.classes, key=lambda name: (not name.isupper(), name))
    imports = f"from proband import {', '.join(names)}"
    if len(imports) > _WIDTH:
        imports = f"from proband import {_one_per_line('(', names, ')', 0)}"
    standard = ["import re"] * (FILTERS["number"] in helpers)
    if any(re.search(r"\bDecimal[()]", block) for block in blocks):
        standard.append("from decimal import Decimal")
    imports = "\n".join([*standard, "", imports]).lstrip()
    gap = "\n\n\n" if blocks[0].startswith("def ") else "\n\n"
    return imports + gap + "\n\n\n".join(blocks) + "\n"


class _Writer:
    """Writes values as Python, and collects the imports, tables and functions that they need."""

    def __init__(self, markdown_variables: Collection[str]) -> None:
        self._markdown_variables = markdown_variables
        self.classes: set[str] = set()
        self.tables: dict[str, Any] = {}
        self.functions: dict[str, str] = {}

    def write(self, value: Any, depth: int, taken: int = 0) -> str:
        """Return the source of `value`, on one line if it fits, or else with a line per part.

        `depth` is the level of indentation. `taken` is the number of characters that precede the
        value on its line.
        """
        parts: list[tuple[str, Any]]
        if isinstance(value, ConstructorCall):
            self.classes.add(value.cls.__name__)
            if value.cls.__name__ == "Wait" and value.args:
                self._define(value.args[0], for_group=True)
            opening, closing = f"{value.cls.__name__}(", ")"
            parts = [("", arg) for arg in value.args]
            parts += [(f"{key}=", arg) for key, arg in value.keywords.items()]
        elif isinstance(value, list):
            opening, parts, closing = "[", [("", item) for item in value], "]"
        elif isinstance(value, dict):
            opening, parts, closing = "{", [(f"{literal(k)}: ", v) for k, v in value.items()], "}"
        else:
            return self._write_simple(value, depth, taken)
        written = [head + self.write(part, depth + 1, len(head)) for head, part in parts]
        line = opening + ", ".join(written) + closing
        if "\n" not in line and len(_INDENT) * depth + taken + len(line) < _WIDTH:
            return line
        return _one_per_line(opening, written, closing, depth)

    def _write_simple(self, value: Any, depth: int, taken: int) -> str:
        """Return the source of a formula, a function's name or a constant."""
        if isinstance(value, Formula):
            return f"lambda {', '.join(value.parameters)}: {value.python()}"
        if isinstance(value, Program | Strategy):
            self._define(value)
            return value.__name__
        if isinstance(value, str):
            value = type(value)(with_markdown_filter(value, self._markdown_variables))
        if isinstance(value, MultilineText) and "\n" in dedent(value):
            margin = _INDENT * depth
            body = f"\n{textwrap.indent(dedent(value), margin)}\n{margin}"
            printable = body.replace("\n", "").isprintable()
            if printable and '"""' not in body and dedent(body) == dedent(value):
                return ("r" if "\\" in body else "") + f'"""{body}"""'
        room = _WIDTH - len(_INDENT) * (depth + 1) - 4
        if isinstance(value, str) and len(value) + taken > room > 20:
            pieces = re.findall(rf"(?s).{{1,{room}}}(?:\s|$)|.{{1,{room}}}", value)
            lines = [_INDENT * (depth + 1) + literal(piece) for piece in pieces]
            return "(\n" + "\n".join(lines) + f"\n{_INDENT * depth})"
        return literal(value)

    def _define(self, fn: Program | Strategy, for_group: bool = False) -> None:
        """Add the `def` for `fn`, and the tables that it reads. The first `def` of a name wins."""
        if isinstance(fn, Strategy):
            formulas, head = [fn.move], "p, page"
            answer = f"return {{{literal(fn.field)}: {fn.move.python()}}}"
            lines = [
                "if not page.fields:",
                f"{_INDENT}return {{}} if page.button else None",
                answer,
            ]
        else:
            formulas, head, lines = fn.formulas, "p", fn.lines()
            if for_group:
                head, lines = "group", ["for p in group.players:", *(_INDENT + x for x in lines)]
        for formula in formulas:
            self.tables.update(formula.tables)
        source = "\n".join([f"def {fn.__name__}({head}):", *(_INDENT + line for line in lines)])
        self.functions.setdefault(fn.__name__, source)


def _one_per_line(opening: str, parts: Iterable[str], closing: str, depth: int) -> str:
    """Write `parts` between brackets, each on a line of its own."""
    inner = "".join(f"{_INDENT * (depth + 1)}{part},\n" for part in parts)
    return f"{opening}\n{inner}{_INDENT * depth}{closing}"
