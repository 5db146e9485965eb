"""This module gathers which variables each step of a study reads and sets."""

import ast
import inspect
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jinja2

from proband.core.errors import SourceLocation
from proband.core.ids import part_of
from proband.study.actions import Action
from proband.study.built.formulas import Formula, Program
from proband.study.chats.chat import Chat
from proband.study.loading.hazards import jinja_as_python
from proband.study.loading.hazards.code_reader import (
    CodeSummary,
    VariableRead,
    VariableWrite,
    summarise,
)
from proband.study.loading.plan import Plan
from proband.study.loading.unknown_names import PythonSource
from proband.study.part import Part
from proband.study.steps.base import Node
from proband.study.steps.flow import CodeAndRedirect
from proband.study.steps.page import Page
from proband.study.text.renderer import is_function

_TEXT_UNITS = {"player": "player", "group": "group", "session": "session"}
_ANY_WRITE = VariableWrite(re.compile(".*"), None, None)


@dataclass(frozen=True)
class Use:
    """Describes one text or function at one step of the study."""

    node: Node
    part: Part
    """The step itself, or the field or action that has the text or function."""
    source: Any
    """The text or the function, or a list of names such as `within=`."""
    summary: CodeSummary
    start: SourceLocation
    """The place of line 1 of the code. Without a line, it stands for all of the code."""

    def where(self, read: VariableRead) -> SourceLocation:
        return replace(self.start, line=self.start.line and self.start.line + read.line - 1)


@dataclass(frozen=True)
class Setter:
    """Describes one step that may set a variable."""

    node: Node
    owner: str | None
    """Whose variable it sets, as in `VariableWrite`."""
    use: Use | None = None
    """The function that sets it. It is None for an answer, an arm, a counter and the like."""


class Usage:
    """Holds every `Use` in a study, and says which steps may set a variable."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._python = PythonSource(plan)
        self.uses = [use for node, part in plan.parts() for use in self._uses(node, part)]
        self._by_node: dict[Node, list[Use]] = {}
        self._named: dict[str, list[Setter]] = {}
        self._computed: list[tuple[re.Pattern[str], Setter]] = []
        for node in plan.nodes.values():
            for variable in plan.variables(node):
                is_shared = variable.name.startswith(("group__", "session__"))
                name = part_of(variable.name) if is_shared else variable.name
                owner = node.step.per if is_shared else "player"
                self._named.setdefault(str(name), []).append(Setter(node, owner))
        for use in self.uses:
            self._by_node.setdefault(use.node, []).append(use)
            for write in use.summary.writes:
                setter = Setter(use.node, write.owner, use)
                if write.name:
                    self._named.setdefault(write.name, []).append(setter)
                else:
                    self._computed.append((write.names, setter))
        placed = {write.target for use in self.uses for write in use.summary.writes}
        functions = summarise(self._python.all_functions(), {}, {})
        self._unplaced = [write for write in functions.writes if write.target not in placed]

    def at(self, node: Node) -> list[Use]:
        return self._by_node.get(node, [])

    def setters(self, name: str) -> list[Setter] | None:
        """Return the steps that may set a variable, in reading order.

        Return None if other code may set it too, such as a button in the admin.
        """
        if any(write.names.fullmatch(name) for write in self._unplaced):
            return None
        computed = [setter for names, setter in self._computed if names.fullmatch(name)]
        return sorted([*self._named.get(name, ()), *computed], key=lambda s: s.node.index)

    def checks_before(self, use: Use) -> set[str]:
        """Return the names that are tested on the way to a use, by an `If` or by `show_if`."""
        ifs = [
            node
            for outer in (use.node, *use.node.ancestors())
            for node in (*earlier_siblings(outer), outer)
            if node.step.kind == "if" and node is not use.node
        ]
        tests = [test for node in ifs for test in self.at(node)]
        show_if = getattr(use.part, "show_if", None)
        tests += [test for test in self.at(use.node) if test.source is show_if and test is not use]
        return {name for test in tests for name in test.summary.mentions}

    def _uses(self, node: Node, part: Part) -> Iterator[Use]:
        texts = [*part.texts(), *([part.redirect] if isinstance(part, CodeAndRedirect) else [])]
        for text in texts:
            if isinstance(text, str) and "{" in text:
                start = self._python.line_of(text, part.where)
                yield Use(node, part, text, self._text(text), start)
        if isinstance(part, Page) and (path := self.plan.texts.locate(part.template or "")):
            text, file = self.plan.texts.templates[path], str(self.plan.folder / path)
            yield Use(node, part, text, self._text(text), SourceLocation(file, 1))
        per = node.step.per if part is node.step else "player"
        if names := list(part.reads()):
            reads = [VariableRead(name, per, 1, True, False, frozenset()) for name in names]
            yield Use(node, part, names, CodeSummary(reads), part.where)
        of_player = [*texts, getattr(part, "code", None)]
        of_player += part.player_arguments() if isinstance(part, Page) else ()
        functions = {id(fn): fn for fn in (*texts, *part.dynamic_arguments()) if is_function(fn)}
        for fn in functions.values():
            unit = "player" if any(fn is one for one in of_player) else per
            yield self._function(node, part, fn, 0, unit)
        if validator := part.validator():
            yield self._function(node, part, validator, 1, "player")

    def _text(self, text: str) -> CodeSummary:
        try:
            tree = self.plan.texts.html_jinja.parse(text)
        except jinja2.TemplateSyntaxError:
            return CodeSummary()  # Only a redirect can be broken, and `wording` reports that.
        return summarise(jinja_as_python.statements(tree.body), _TEXT_UNITS, {})

    def _function(self, node: Node, part: Part, fn: Any, position: int, unit: str) -> Use:
        """Read a function that gets `unit` as its argument number `position`."""
        if isinstance(fn, Formula | Program):
            code = fn.python() if isinstance(fn, Formula) else "\n".join(fn.lines())
            # A Program that gets a group runs for each member.
            owner = "other" if isinstance(fn, Program) and unit != "player" else unit
            summary = summarise(ast.parse(code).body, {"p": owner}, {})
            return Use(node, part, fn, summary, part.where)
        tree = self._python.definition(fn)
        if tree is None or len(tree.args.args) <= position:
            is_handler = isinstance(part, Action) and fn is part.handler
            may_write = (node.step.runs_code or is_handler) and not isinstance(part, Chat)
            writes = self._writes_within(fn, set()) if may_write else []
            return Use(node, part, fn, CodeSummary(writes=writes, hands_on=True), part.where)
        body = tree.body if isinstance(tree.body, list) else [tree.body]
        summary = summarise(body, {tree.args.args[position].arg: unit}, _outer_names(fn))
        helpers = [one for one in _outer_names(fn).values() if self._python.definition(one)]
        if writes := [write for one in helpers for write in self._writes_within(one, {fn})]:
            summary.writes += writes
            summary.reads = [
                read
                for read in summary.reads
                if not any(w.names.fullmatch(read.name) for w in writes)
            ]
        return Use(node, part, fn, summary, SourceLocation(fn.__code__.co_filename, 1))

    def _writes_within(self, fn: Any, seen: set[Any]) -> list[VariableWrite]:
        """Return what a function may set, with the functions of the study that it calls."""
        fn = fn.func if isinstance(fn, partial) else fn
        if (tree := self._python.definition(fn)) is None:
            return [_ANY_WRITE]
        if fn in seen:
            return []
        seen.add(fn)
        writes = summarise([tree], {}, _outer_names(fn)).writes
        for helper in filter(self._python.definition, _outer_names(fn).values()):
            writes += self._writes_within(helper, seen)
        return writes


def earlier_siblings(node: Node) -> list[Node]:
    """Return the steps that stand before a step in its own branch."""
    branch = node.parent.branches[node.branch] if node.parent else []
    return [sibling for sibling in branch if sibling.index < node.index]


def _outer_names(fn: Any) -> dict[str, Any]:
    """Return the values of the names that a function takes from the code around it."""
    codes, used = [fn.__code__], set()
    while codes:
        used.update((code := codes.pop()).co_names)
        codes += filter(inspect.iscode, code.co_consts)
    names = {name: fn.__globals__[name] for name in used if name in fn.__globals__}
    for name, cell in zip(fn.__code__.co_freevars, fn.__closure__ or (), strict=True):
        with suppress(ValueError):  # The code around it has never set that name.
            names[name] = cell.cell_contents
    return names
