"""This module finds texts and addresses that a browser would not show as they were meant."""

import re
from collections.abc import Iterator
from contextlib import suppress

import jinja2
import jinja2.meta
from jinja2 import nodes

from proband.core.errors import SourceLocation, StudyError, closest, did_you_mean
from proband.study.loading.hazards import blocked
from proband.study.loading.plan import Plan
from proband.study.loading.written_texts import written_texts
from proband.study.steps.flow import End
from proband.study.text import markdown, mathml, styles
from proband.study.text.templates import dedent

_STATIC_LINK = re.compile(
    r"""(?:\]\(|\b(?:src|href|poster)=["']|\burl\(["']?)static/([^"'(){}\s?#]+)["')\s]"""
)
_IN_SINGLE_BRACKETS = re.compile(r"(?<![{$])\{\s*((?:player|group|session|settings)\.[\w.]+)\s*\}")
_VALUE = re.compile(r"""(?s)\{\{(?:"[^"]*"|'[^']*'|[^"'])*?\}\}""")
_LOGIC = re.compile(r"(?s)\{%.*?%\}|\{#.*?#\}")


def find(plan: Plan) -> Iterator[StudyError]:
    """Yield a warning for each such text, in any of the study's languages."""
    stylesheet = plan.files.get("static/study.css")
    has_dark_mode = stylesheet and b"prefers-color-scheme" in (stylesheet.content or b"")
    for text, where, _ in written_texts(plan):
        html = _LOGIC.sub("", _VALUE.sub(blocked.VALUE, dedent(text)))
        html = html if where.file.endswith(".html") else markdown.to_html(html, False)
        yield from (StudyError(found, where) for found in blocked.find(html, plan.study.allow))
        if has_dark_mode and styles.sets_colours(html):
            yield StudyError(
                "A colour in style= may be unreadable in dark mode.\n"
                "Set it for both modes in static/study.css, or remove the rules for dark mode "
                "there, so that the pages stay light.",
                where,
            )
        if "math" in text:
            yield from _values_as_formulas(plan, text, where)
        for name in _IN_SINGLE_BRACKETS.findall(_VALUE.sub("", text)):
            yield StudyError(
                f'People will read "{{{name}}}", and not its value.\nWrite {{{{ {name} }}}}.', where
            )
        if not where.file.endswith(".html"):
            shown = _LOGIC.sub("", _VALUE.sub("0", dedent(text)))
            for piece, cure in markdown.doubtful(shown):
                problem = f'Markdown may not show "{piece[:40]}" as you mean it.'
                yield StudyError(f"{problem}\n{cure}", where)
        for name in _STATIC_LINK.findall(text):
            if f"static/{name}" not in plan.files and "%" not in name:
                hint = did_you_mean(f"static/{name}", plan.files, "Put the file there.")
                yield StudyError(f"There is no file static/{name}.{hint}", where)
    for node in plan.nodes.values():
        if isinstance(node.step, End) and isinstance(node.step.redirect, str):
            yield from _redirect(plan, node.step, node.step.redirect)


def _values_as_formulas(plan: Plan, text: str, where: SourceLocation) -> Iterator[StudyError]:
    """Yield a warning if `math` gets nothing but a variable, which it shows as plain text."""
    with suppress(jinja2.TemplateSyntaxError):
        for call in mathml.calls_in(plan.texts.html_jinja.parse(text)):
            if call.args and isinstance(call.args[0], nodes.Getattr | nodes.Getitem | nodes.Name):
                yield StudyError(
                    "math shows a variable as plain text, and not as a formula.\n"
                    "If it holds your own LaTeX, write math(player.name | latex).",
                    where,
                )


def _redirect(plan: Plan, end: End, address: str) -> Iterator[StudyError]:
    """Yield a warning for each part of a redirect that would not be filled in."""
    try:
        names = jinja2.meta.find_undeclared_variables(plan.texts.html_jinja.parse(address))
    except jinja2.TemplateSyntaxError as error:
        yield end.error(
            f"{end} has a redirect that Jinja cannot read: {error.message}\n"
            "Write {code} for the code, {label} for the ID, and {{ player.age }} for a variable."
        )
        return
    for name in sorted(names - {"player", "group", "session", "settings"}):
        right = f"{{{name}}}" if name in ("code", "label") else f"{{{{ player.{name} }}}}"
        yield end.error(f'{end} has the unknown name "{name}" in its redirect.\nWrite {right}.')
    for name in re.findall(r"\{([\w.]+)\}", _VALUE.sub("", address)):
        problem = f"{end} has {{{name}}} in its redirect"
        if name == "code" and end.code is None:
            yield end.error(
                f"{problem}, but no code.\nGive it one, here or on the Links page of each session."
            )
        elif name in ("code", "label"):
            continue
        elif similar := closest(name.lower(), ["code", "label"]) or (
            [name.lower()] if name.lower() in ("code", "label") else []
        ):
            yield end.error(f"{problem}, which would be left empty.\nWrite {{{similar[0]}}}.")
        elif name in plan.declared or "." in name:
            variable = name if "." in name else f"player.{name}"
            yield end.error(f"{problem}, which is not filled in.\nWrite {{{{ {variable} }}}}.")
