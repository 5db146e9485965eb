"""This module writes a built study as the source code of a study.py."""

import ast
import inspect
import re
import textwrap
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from proband.study.built.calls import ConstructorCall, MultilineText, parts_of
from proband.study.built.filters import FILTERS
from proband.study.built.formulas import Formula, Program, Strategy, literal
from proband.study.built.item_types.lookups import has_answer
from proband.study.built.sandbox import DIVISIONS
from proband.study.built.treatment_texts import markdown_variables
from proband.study.text.templates import dedent, with_markdown_filter

_WIDTH = 100
_NARROWEST = 40
_INDENT = "    "
_HELPERS: list[Any] = [*DIVISIONS.values(), *FILTERS.values(), has_answer]


def as_python(call: ConstructorCall) -> str:
    """Return the source of a study.py with its imports, tables and functions, and `call`."""
    writer = _Writer(markdown_variables(call), _placed_todos(call))
    study = f"{writer.todo(call, 0)}study = {writer.write(call, 0, len('study = '))}"
    tables = [
        f"{name} = {writer.write(table, 0, len(name) + 3)}" for name, table in writer.tables.items()
    ]
    blocks = [*(["\n".join(tables)] if tables else []), *writer.functions.values(), study]
    helpers = [fn for fn in _HELPERS if any(f"{fn.__name__}(" in one for one in blocks)]
    blocks[:0] = [
        re.sub(r"(:| ->) Any\b", "", inspect.getsource(fn)).replace(" = None)", "=None)").strip()
        for fn in helpers
    ]
    times = sorted(writer.classes & {"datetime", "time", "timedelta"})
    names = sorted(writer.classes - {*times}, key=lambda name: (not name.isupper(), name))
    imports = f"from proband import {', '.join(names)}"
    if len(imports) > _WIDTH:
        imports = f"from proband import {_one_per_line('(', names, ')', 0)}"
    standard = ["import re"] * (FILTERS["number"] in helpers)
    if times:
        standard.append(f"from datetime import {', '.join(times)}")
    if any(re.search(r"\bDecimal[()]", block) for block in blocks):
        standard.append("from decimal import Decimal")
    imports = "\n".join([*standard, "", imports]).lstrip()
    gap = "\n\n\n" if blocks[0].startswith("def ") else "\n\n"
    return imports + gap + "\n\n\n".join(blocks) + "\n"


def _placed_todos(study: ConstructorCall) -> dict[str, list[str]]:
    """Return the notes on what is left to do, by the path of the item above which they go.

    An item that leaves nothing to write hands its note to the first item in it, or to its owner.
    """
    written = dict.fromkeys(map(_path_of, parts_of(study)))
    placed: dict[str, list[str]] = {}
    for path, note in study.todos.items():
        if path not in written:
            path = next((one for one in written if one and one.startswith(f"{path}.")), path)
        while path not in written:
            path = path.rpartition(".")[0]
        placed.setdefault(path, []).append(note)
    return placed


def _path_of(value: object) -> str | None:
    where = value.where if isinstance(value, ConstructorCall | MultilineText) else None
    return where.path if where else None


class _Writer:
    """Writes values as Python, and collects the imports, tables and functions that they need."""

    def __init__(self, markdown_variables: Collection[str], todos: dict[str, list[str]]) -> None:
        self._markdown_variables = markdown_variables
        self._todos = todos
        self.classes: set[str] = set()
        self.tables: dict[str, Any] = {}
        self.functions: dict[str, str] = {}

    def todo(self, value: Any, depth: int) -> str:
        """Return the comment that goes above `value`, which is empty for most."""
        path, margin = _path_of(value), _INDENT * depth
        lines = []
        for note in self._todos.pop(path, ()) if path is not None else ():
            # With no line break or other control character left, the note cannot end its comment.
            words = "".join(char if char.isprintable() else " " for char in note).split()
            width = max(_WIDTH - len(margin) - 2, _NARROWEST)
            lines += textwrap.wrap(" ".join(["To do:", *words]), width, break_on_hyphens=False)
        return "".join(f"# {line}\n{margin}" for line in lines)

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
        written = [
            self.todo(part, depth + 1) + head + self.write(part, depth + 1, len(head))
            for head, part in parts
        ]
        line = opening + ", ".join(written) + closing
        if "\n" not in line and len(_INDENT) * depth + taken + len(line) < _WIDTH:
            return line
        return _one_per_line(opening, written, closing, depth)

    def _write_simple(self, value: Any, depth: int, taken: int) -> str:
        """Return the source of a formula, a function's name or a constant."""
        if isinstance(value, Formula):
            head = f"lambda {', '.join(value.parameters)}: "
            return head + self._expression(value.python(), depth, taken + len(head) + 1)
        if isinstance(value, Program | Strategy):
            self._define(value)
            return value.__name__
        if isinstance(value, str):
            value = type(value)(with_markdown_filter(value, self._markdown_variables))
        if isinstance(value, MultilineText) and "\n" in dedent(value):
            margin = _INDENT * depth
            body = f"\n{textwrap.indent(dedent(value), margin)}\n{margin}"
            printable = body.replace("\n", "").isprintable()
            is_wide = max(map(len, body.split("\n"))) > _WIDTH
            if printable and not is_wide and '"""' not in body and dedent(body) == dedent(value):
                return ("r" if "\\" in body else "") + f'"""{body}"""'
        room = _WIDTH - len(_INDENT) * (depth + 1) - 4
        if isinstance(value, str):
            if len(literal(value)) + taken <= room + 6:
                return literal(value)
            return _in_brackets(map(literal, _pieces(value, max(room, _NARROWEST))), depth)
        return literal(value)

    def _expression(self, source: str, depth: int, taken: int) -> str:
        """Return a Python expression, on several lines if it is too long for the rest of one."""
        fits = len(_INDENT) * depth + taken + len(source) <= _WIDTH
        if fits or "\n" in source:
            return source
        return _in_brackets(_lines_of(source, _WIDTH - len(_INDENT) * (depth + 1)), depth)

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
            for place, (_, formula) in enumerate(fn.sets):
                target = lines[place].removesuffix(formula.python())
                value = self._expression(formula.python(), 1 + for_group, len(target))
                lines[place] = target + value
            if for_group:
                head, lines = "group", ["for p in group.players:", *(_INDENT + x for x in lines)]
        for formula in formulas:
            self.tables.update(formula.tables)
        source = "\n".join([f"def {fn.__name__}({head}):", *(_INDENT + line for line in lines)])
        self.functions.setdefault(fn.__name__, source)


def _pieces(text: str, room: int) -> Iterator[str]:
    """Cut a text into lines of source: after each line break, and else at a space or a tag."""
    piece = ""
    for word in re.findall(r"[^\s>]*(?:>\n*|\s\n*)|[^\s>]+", text):
        if piece.endswith("\n") or (piece and len(literal(piece + word)) > room):
            yield piece
            piece = ""
        piece += word
    yield piece


def _lines_of(source: str, room: int) -> list[str]:
    """Break a Python expression before each of its weakest operators, until its parts fit."""
    tree = ast.parse(source, mode="eval").body
    parts: list[tuple[str, ast.expr]] = []
    while isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.Add | ast.Sub):
        parts.insert(0, ("+ " if isinstance(tree.op, ast.Add) else "- ", tree.right))
        tree = tree.left
    if parts:
        parts.insert(0, ("", tree))
    elif isinstance(tree, ast.BoolOp):
        word = "and " if isinstance(tree.op, ast.And) else "or "
        parts = [(word * bool(place), part) for place, part in enumerate(tree.values)]
    elif isinstance(tree, ast.IfExp):
        parts = [("", tree.body), ("if ", tree.test), ("else ", tree.orelse)]
    elif isinstance(tree, ast.UnaryOp) and isinstance(tree.op, ast.Not):
        parts = [("not ", tree.operand)]
    if len(source) <= room or not parts:
        return [source]
    lines = []
    for word, part in parts:
        text = ast.get_source_segment(source, part) or ""
        inner = _lines_of(text, room - len(_INDENT) - len(word))
        if inner[1:]:
            lines += [f"{word}(", *(_INDENT + line for line in inner), ")"]
        else:
            # The segment lacks its brackets, so it gets them back where they can matter.
            is_sum = isinstance(part, ast.BinOp) and isinstance(part.op, ast.Add | ast.Sub)
            is_logic = isinstance(part, ast.Compare | ast.UnaryOp)
            is_term = parts[-1][0] in ("+ ", "- ")
            is_weak = isinstance(part, ast.BoolOp | ast.IfExp) or (is_term and (is_sum or is_logic))
            lines.append(f"{word}({text})" if is_weak else word + text)
    return lines


def _in_brackets(lines: Iterable[str], depth: int) -> str:
    inner = "".join(f"{_INDENT * (depth + 1)}{line}\n" for line in lines)
    return f"(\n{inner}{_INDENT * depth})"


def _one_per_line(opening: str, parts: Iterable[str], closing: str, depth: int) -> str:
    """Write `parts` between brackets, each on a line of its own."""
    inner = "".join(f"{_INDENT * (depth + 1)}{part},\n" for part in parts)
    return f"{opening}\n{inner}{_INDENT * depth}{closing}"
