"""This module finds misspelt variables and broken Jinja by reading a study's source.

It runs on loading. Code can set a variable of any name, so in a study with code, a read counts as a
mistake only if no string in the study could be the name that sets it, and a similar name exists. A
mistake that is missed here is reported when the step runs.
"""

import ast
import inspect
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import jinja2
import jinja2.meta
from jinja2 import nodes as jinja

from proband.core.errors import SourceLocation, StudyError, closest, did_you_mean
from proband.core.ids import is_part, part_of
from proband.study.loading.files import python_sources
from proband.study.loading.plan import Plan
from proband.study.part import Part
from proband.study.text.renderer import DeclaredFunction, is_function
from proband.study.text.templates import dedent
from proband.study.units import Group, Player, Session

_READ_METHODS = ("get", "previous", "history", "label_of")
_UNITS: Mapping[str, type] = {"player": Player, "group": Group, "session": Session}
_TEXT_NAMES = {*_UNITS, "settings", "item", "field", "buttons", "clock"}


@dataclass(frozen=True)
class _Read:
    """Records one place at which the study reads a variable or a setting."""

    name: str
    setting: bool
    """True for a setting, and False for a variable."""
    where: SourceLocation
    reader: str
    """The subject of the error message, such as the step that does the reading."""


def check(plan: Plan) -> None:
    """Raise a `StudyError` for broken Jinja, or for a read of a name that nothing sets."""
    source = PythonSource(plan)
    reads = [*_reads_in_templates(plan)]
    for _, part in plan.parts():
        reads += [_Read(name, False, part.where, str(part)) for name in part.reads()]
        for text in filter(lambda t: isinstance(t, str), part.texts()):
            reads += _reads_in_text(plan, text, part, source.line_of(text, part.where))
        for fn in filter(is_function, (*part.texts(), *part.dynamic_arguments())):
            reads += source.reads(fn, 0, part)
        if validator := part.validator():
            reads += source.reads(validator, 1, part)
    for agent in plan.study.agents.values():
        for fn in filter(is_function, agent.dynamic_arguments()):
            reads += source.reads(fn, 0, agent)
    for model in plan.models.values():
        if isinstance(model.persona, str):
            reads += _reads_in_jinja(plan, model.persona, "The persona", model.where)
    functions = (
        fn
        for _, part in plan.parts()
        for fn in part.dynamic_arguments()
        if isinstance(fn, DeclaredFunction)
    )
    known = {
        *(name for fn in functions for name in fn.writes),
        *plan.declared,
        *(part_of(name) for name in plan.declared if name.startswith(("group__", "session__"))),
        *source.written,
        *(["author"] if plan.claims else []),  # In a text, it may be the method of that name.
    }
    has_code = any(node.step.runs_code or node.step.actions for node in plan.nodes.values())
    has_code = not plan.built and (has_code or bool(plan.study.actions))
    for read in reads:
        if read.setting and read.name not in plan.study.settings:
            home = 'the study\'s table "Session settings"' if plan.built else "Study(settings=...)"
            hint = did_you_mean(read.name, plan.study.settings, f"Add it to {home}.")
            problem = f'the setting "{read.name}", which does not exist'
        elif read.setting or read.name in known or is_part(read.name):
            continue
        elif not has_code or (not source.may_set(read.name) and closest(read.name, known)):
            cure = "Ask it in a field, or set it in a Do."
            cure = "Was it renamed or deleted? Choose another value here." if plan.built else cure
            hint = did_you_mean(read.name, known, cure)
            problem = f'"{read.name}", which nothing in the study sets'
        else:
            continue
        raise StudyError(f"{read.reader} reads {problem}.{hint}", read.where)


class PythonSource:
    """Parses the study's Python files to find the variables that its code reads and sets."""

    def __init__(self, plan: Plan) -> None:
        self._trees = {
            str(plan.folder / path): ast.parse(source)
            for path, source in python_sources(plan.files).items()
        }
        self._functions: dict[tuple[str, int], list[ast.FunctionDef | ast.Lambda]] = {}
        self._lines: dict[tuple[str, str], list[int]] = {}
        self.written: set[str] = set()
        self._mentioned: set[str] = set()
        self._patterns: list[re.Pattern[str]] = []
        for file, tree in self._trees.items():
            self._scan(file, tree)

    def may_set(self, name: str) -> bool:
        """Return True if the code might set `name`.

        It might if the name occurs as a keyword, or as a string other than in a read, or if it fits
        a computed key that is assigned to.
        """
        return name in self._mentioned or any(p.fullmatch(name) for p in self._patterns)

    def line_of(self, text: str, near: SourceLocation) -> SourceLocation:
        """Return where the string `text` is first written at or after `near`, or else `near`."""
        lines = [n for n in self._lines.get((near.file, text), ()) if n >= (near.line or 0)]
        return SourceLocation(near.file, min(lines)) if lines else near

    def all_functions(self) -> list[ast.FunctionDef | ast.Lambda]:
        return [tree for trees in self._functions.values() for tree in trees]

    def definition(self, fn: Any) -> ast.FunctionDef | ast.Lambda | None:
        """Return the tree of a function, or None if it is not written in the study's files."""
        if not inspect.isfunction(fn):
            return None
        code = fn.__code__
        found = self._functions.get((code.co_filename, code.co_firstlineno), [])
        if len(found) > 1:
            # Of several lambdas on one line, it is the one whose body is exactly what it runs.
            spans = set(code.co_positions())
            found = [
                tree
                for tree in found
                if isinstance(body := tree.body, ast.expr)
                if (body.lineno, body.end_lineno, body.col_offset, body.end_col_offset) in spans
            ]
        return found[0] if len(found) == 1 else None

    def reads(self, fn: Any, position: int, part: Part) -> Iterator[_Read]:
        """Yield the variables and settings that `fn` reads from its argument at `position`."""
        if isinstance(fn, DeclaredFunction):
            yield from (_Read(name, False, part.where, str(part)) for name in fn.reads)
            yield from (_Read(name, True, part.where, str(part)) for name in fn.settings)
        if not inspect.isfunction(fn) or fn.__code__.co_argcount <= position:
            return
        code = fn.__code__
        arguments = list(code.co_varnames[: code.co_argcount])
        found = self._functions.get((code.co_filename, code.co_firstlineno), [])
        found = [f for f in found if [a.arg for a in f.args.args] == arguments]
        if len(found) != 1:
            return  # Of several lambdas on one line, there is no telling which this is.
        unit = arguments[position]
        inside = list(ast.walk(found[0]))
        rebound = (n for n in inside if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
        shadowed = sum(isinstance(n, ast.arg) and n.arg == unit for n in inside) > 1
        if shadowed or any(name.id == unit for name in rebound):
            return
        for node in inside:
            if access := _python_access(node):
                owner, key = ast.unparse(access[0]), access[1]
                setting = owner in (f"{unit}.session.settings", f"{unit}.settings")
                if owner == unit or (setting and isinstance(node, ast.Subscript)):
                    where = SourceLocation(code.co_filename, key.lineno)
                    yield _Read(str(key.value), setting, where, str(part))

    def _scan(self, file: str, tree: ast.Module) -> None:
        """Index one file's functions and strings, and note the keys that it assigns to."""
        read = {access[1] for node in ast.walk(tree) if (access := _python_access(node))}
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef | ast.Lambda):
                self._functions.setdefault((file, node.lineno), []).append(node)
            elif isinstance(node, ast.keyword) and node.arg:
                self._mentioned.add(node.arg)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                self._lines.setdefault((file, node.value), []).append(node.lineno)
                if node not in read:
                    self._mentioned.add(node.value)
            elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
                if isinstance(node.slice, ast.Constant):
                    self.written.add(str(node.slice.value))
                else:
                    self._patterns.append(_key_pattern(node.slice))


def _python_access(node: ast.AST) -> tuple[ast.expr, ast.Constant] | None:
    """Return the owner and the key if `node` is `owner["key"]` or like `owner.get("key")`."""
    match node:
        case ast.Subscript(owner, ast.Constant(str()) as key, ast.Load()):
            return owner, key
        case ast.Call(ast.Attribute(owner, method), [ast.Constant(str()) as key, *_]):
            return (owner, key) if method in _READ_METHODS else None
    return None


def _key_pattern(key: ast.expr) -> re.Pattern[str]:
    """Return a pattern for the names that a computed key, such as `f"bid_{n}"`, may have."""
    parts = key.values if isinstance(key, ast.JoinedStr) else [key]
    return re.compile(
        "".join(re.escape(str(p.value)) if isinstance(p, ast.Constant) else ".*" for p in parts)
    )


def _reads_in_text(plan: Plan, text: str, part: Part, where: SourceLocation) -> Iterator[_Read]:
    """Yield the reads in a text and in each of its translations."""
    yield from _reads_in_jinja(plan, text, str(part), where)
    for code, language in plan.languages.items():
        if translation := language.catalog.get(dedent(text)):
            catalog = str(plan.folder / f"locales/{code}.po")
            reader = f"The translation of {part}"
            yield from _reads_in_jinja(plan, translation, reader, SourceLocation(catalog))


def _reads_in_templates(plan: Plan) -> Iterator[_Read]:
    """Yield the reads in the pages' templates. Other templates get only a syntax check."""
    users = {plan.texts.locate(p.template): p for p in plan.pages.values() if p.template}
    for path, text in plan.texts.templates.items():
        where = SourceLocation(str(plan.folder / path), 1)
        if path in users:
            yield from _reads_in_jinja(plan, text, str(users[path]), where)
        else:
            _parse(plan, text, "This template", where)


def _parse(plan: Plan, text: str, reader: str, where: SourceLocation) -> jinja.Template:
    try:
        return plan.texts.html_jinja.parse(text)
    except jinja2.TemplateSyntaxError as error:
        raise _syntax_error(error, reader, where) from None


def _syntax_error(
    error: jinja2.TemplateSyntaxError, reader: str, where: SourceLocation
) -> StudyError:
    return StudyError(
        f"{reader} has a text that Jinja cannot read: {error.message}\n"
        "A value is written {{ player.age }}, a condition {% if ... %}...{% endif %}.",
        _line_within(where, error.lineno),
    )


def _line_within(where: SourceLocation, line: int) -> SourceLocation:
    """Return the place in the file of line `line` of a text that starts at `where`."""
    return replace(where, line=where.line and where.line + line - 1)


def _reads_in_jinja(plan: Plan, text: str, reader: str, where: SourceLocation) -> Iterable[_Read]:
    """Return the reads in a Jinja text. Refuse broken syntax and unknown bare names."""
    if "{" not in text:
        return []
    tree = _parse(plan, text, reader, where)
    try:
        undeclared = jinja2.meta.find_undeclared_variables(tree)
    except jinja2.TemplateSyntaxError as error:
        raise _syntax_error(error, reader, where) from None
    names = list(tree.find_all(jinja.Name))
    assigned = {name.name for name in names if name.ctx != "load"}
    guarded = {id(n.node) for n in tree.find_all((jinja.Test, jinja.Filter)) if _is_guard(n)}
    for name in names:
        if name.name in undeclared - assigned - _TEXT_NAMES and id(name) not in guarded:
            variables = [f"player.{v}" for v in plan.declared if not is_part(v)]
            hint = did_you_mean(name.name, _TEXT_NAMES) or did_you_mean(
                f"player.{name.name}", variables, f"Write player.{name.name} for a variable."
            )
            if name.name in plan.declared:
                hint = f'\nDid you mean "player.{name.name}"?'
            message = f'{reader} reads "{name.name}", which is not a name that texts can use.{hint}'
            raise StudyError(message, _line_within(where, name.lineno))
    return [
        _Read(key, owner == "settings", _line_within(where, node.lineno), reader)
        for node in tree.find_all((jinja.Getattr, jinja.Getitem, jinja.Call))
        for owner, key in _jinja_access(node)
        if owner not in assigned and id(node) not in guarded
    ]


def _is_guard(node: jinja.Node) -> bool:
    """Return True for a test or filter that allows a missing value, such as `is defined`."""
    return getattr(node, "name", "") in ("defined", "undefined", "default", "d")


def _jinja_access(node: jinja.Node) -> Iterator[tuple[str, str]]:
    """Yield the owner and the key if `node` reads a variable or a setting."""
    match node:
        case jinja.Getattr(node=jinja.Name(name=owner), attr=key):
            is_variable = key == "author" or not hasattr(_UNITS.get(owner, dict), key)
            if is_variable and owner in (*_UNITS, "settings"):
                yield owner, key
        case jinja.Getitem(node=jinja.Name(name=owner), arg=jinja.Const(value=str(key))):
            if owner in (*_UNITS, "settings"):
                yield owner, key
        case jinja.Call(
            node=jinja.Getattr(node=jinja.Name(name=owner), attr=method),
            args=[jinja.Const(value=str(key)), *_],
        ):
            if owner in _UNITS and method in _READ_METHODS:
                yield owner, key
