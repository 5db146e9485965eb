"""This module writes a study's texts, functions and values for someone who reads them on paper."""

import ast
import base64
import html
import mimetypes
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any
from urllib.parse import unquote

import nh3
from markupsafe import Markup, escape

from proband.study.built import conditions, document
from proband.study.built.formulas import Formula
from proband.study.built.known_values import values_named_in
from proband.study.loading.plan import Plan
from proband.study.loading.unknown_names import PythonSource
from proband.study.text.language import Language
from proband.study.text.markdown import to_html
from proband.study.text.renderer import is_function
from proband.study.text.templates import dedent

_JINJA = re.compile(r"(?s)\{\{-?(.*?)-?\}\}|\{%-?(.*?)-?%\}|\{#.*?#\}")
_STATIC_CALL = re.compile(r"""\{\{\s*static\(["']([^"']+)["']\)\s*\}\}""")
_READ = re.compile(
    r"""\b(?:p|player)(?:\.(?:get|label_of)\(["'](\w+)["'](?:, \[\])?\)"""
    r"""|\[["'](\w+)["']\]|\.(\w+)\b(?!\())"""
)
_IN_WORDS = {
    r'params \| parameter\((".*?")\)': r"the parameter \1 of the link",
    r'"(\w+)__seconds" in player': r"the page \1 was shown",
    r'"(\w+)__seconds" not in player': r"the page \1 was not shown",
    r'"(\w+)" in player': r"\1 was shown",
    r'"(\w+)" not in player': r"\1 was not shown",
    r"^(option|row) (not )?in (\w+)$": r"it is \2among the answers to \3",
    r" \| row\(([^()]*)\)": r" (row \1)",
    r" \| (text|markdown|number(\(0\))?)(?![\w(])": "",
}
_ONLY_ONE = re.compile(r"(?:option|row) != (\S+) or ((?!.*\b(?:option|row) [!=in]).*)")
"""Matches the formula that gives one option or row a condition."""
_MEDIA = re.compile(r"(?is)<(img|video|audio|source|iframe)\b([^<>]*)>")
_TOKEN = re.compile("\ue000([0-9]+)\ue001")
_STYLES = {
    "color",
    "background-color",
    "font-weight",
    "font-style",
    "text-align",
    "text-decoration",
}
_cleaner = nh3.Cleaner(
    attributes={
        "*": {"style"},
        "a": {"href"},
        "td": {"colspan", "rowspan"},
        "th": {"colspan", "rowspan"},
    },
    filter_style_properties=_STYLES,
)


class PaperWording:
    """Words the parts of one study in one language, and collects the functions that it names."""

    def __init__(self, plan: Plan, language: Language) -> None:
        self.plan, self.language = plan, language
        self.functions: dict[str, str] = {}
        """The source of each Python function that was named, for the appendix."""
        self._python = PythonSource(plan)
        self._values: conditions.Values = {}
        if plan.built:
            content = plan.files[document.FILE].content or b""
            study = document.read(content, document.FILE)
            self._values = values_named_in(study, str(study))

    def text(self, spec: Any, inline: bool = True, is_html: bool = False) -> Markup:
        """Return a text as HTML. What depends on the participant stands in square brackets."""
        if not isinstance(spec, str):
            return _variable(self.value(spec)) if is_function(spec) else escape(self.value(spec))
        pieces: list[tuple[Markup, str]] = []

        def set_aside(shown: Markup, words: str = "") -> str:
            pieces.append((shown, words))
            return f"\ue000{len(pieces) - 1}\ue001"

        def jinja(found: re.Match[str]) -> str:
            words = _plain(found[1] or found[2] or "")
            return set_aside(_variable(words), f"[{words}]") if words else ""

        def media(found: re.Match[str]) -> str:
            written = _TOKEN.sub(lambda token: pieces[int(token[1])][1], found[2])
            return set_aside(self._picture(found[1].lower(), written))

        source = re.sub("[\ue000\ue001]", "", self.language.translate(dedent(spec)))
        source = _JINJA.sub(jinja, _STATIC_CALL.sub(r"static/\1", source))
        page = _unquoted_tokens(source if is_html else to_html(source, inline))
        page = _cleaner.clean(_MEDIA.sub(media, page))
        page = re.sub(r"<[^<>]*>", lambda tag: _TOKEN.sub("", tag[0]), page)
        known = {str(place): shown for place, (shown, _) in enumerate(pieces)}
        return Markup(_TOKEN.sub(lambda token: known.get(token[1], ""), page))

    def _picture(self, tag: str, attributes: str) -> Markup:
        """Return a picture from the study's folder itself, and any other file as its address."""
        found = dict(re.findall(r"""(src|alt)\s*=\s*["']([^"']*)""", attributes))
        address, description = (html.unescape(found.get(key, "")) for key in ("src", "alt"))
        file, kind = self.plan.files.get(unquote(address)), mimetypes.guess_type(address)[0]
        if tag == "img" and file and file.content and kind and kind.startswith("image/"):
            data = base64.b64encode(file.content).decode()
            return Markup('<img src="data:{};base64,{}" alt="{}">').format(kind, data, description)
        what = "picture" if tag == "img" else "sound or video"
        return _variable(f"{what}: {description} {address}") if address else Markup()

    def value(self, spec: Any) -> str:
        """Return a constant, a formula or a function in words."""
        if isinstance(spec, Formula) and spec.words:
            return spec.words
        if isinstance(spec, Formula):
            only_one = _ONLY_ONE.fullmatch(spec.source)
            words = _plain(
                conditions.in_words(only_one[2] if only_one else spec.source, self._values)
            )
            return f"{words}, in the case of {only_one[1]}" if only_one else words
        if is_function(spec):
            return self._function(spec)
        if isinstance(spec, Mapping):
            return "; ".join(f"{self.value(key)}: {self.value(one)}" for key, one in spec.items())
        if isinstance(spec, list | tuple | range | set | frozenset):
            return ", ".join(map(self.value, spec))
        return (
            f"{spec:f}" if isinstance(spec, Decimal) else "no value" if spec is None else str(spec)
        )

    def _function(self, fn: Any) -> str:
        tree = self._python.definition(fn)
        if isinstance(tree, ast.Lambda):
            return _plain(ast.unparse(tree.body))
        name = getattr(fn, "__name__", type(fn).__name__)
        if tree:
            self.functions[name] = ast.unparse(tree)
        return f"the function {name}"


def _unquoted_tokens(page: str) -> str:
    """Undo the percent-encoding that Markdown gives to a value in the address of a picture."""
    return page.replace("%EE%80%80", "\ue000").replace("%EE%80%81", "\ue001")


def _plain(source: str) -> str:
    """Write `player.get("age")` and the like as `age`, and leave out what only converts a value."""
    source = _READ.sub(lambda found: found[1] or found[2] or found[3], source.strip())
    for pattern, words in _IN_WORDS.items():
        source = re.sub(pattern, words, source)
    return source


def _variable(words: str) -> Markup:
    return Markup("<var>[{}]</var>").format(words)
