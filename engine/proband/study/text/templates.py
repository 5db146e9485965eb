"""This module renders an author's Markdown and HTML, both of which may contain Jinja.

An inserted value always stays plain text, so a participant's answer cannot add Markdown or HTML to
a page.
"""

import html
import inspect
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache
from html.parser import HTMLParser
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import quote

import jinja2
import jinja2.ext
from markupsafe import Markup, escape

from proband.core.errors import MissingValue, UsageError, did_you_mean
from proband.study.text import math_calls, mathml, placeholders, styles
from proband.study.text.language import Language
from proband.study.text.markdown import to_html
from proband.study.text.placeholders import Insertion, Placeholders
from proband.study.text.profiles import Profiles
from proband.study.units import Settings, Unit

_STATIC_LINK = re.compile(r"""\b(src|href|poster)=(["'])static/""")
_SHOWN_VARIABLE = re.compile(
    r"""(\{\{-?\s*player(?:\.other)?(?:\.|\[["'])(\w+)(?:["']\])?(?:\s*\|\s*translate)?)"""
    r"(?=\s*-?\}\})"
)


class _MarkdownValue(str):
    """Marks a value that the author wrote as Markdown. The filter `markdown` returns it."""


@dataclass
class _Rendering:
    """Holds the state of the rendering in progress, for Jinja's filters and finalizers."""

    language: Language
    values: Placeholders = field(default_factory=Placeholders)
    values_in_styles: bool = False
    """True if some template of the study has Jinja inside a `style=` attribute."""


_rendering: ContextVar[_Rendering] = ContextVar("rendering")


class _Undefined(jinja2.StrictUndefined):
    """Makes an unknown name in a text raise a `UsageError` instead of Jinja's own error."""

    __slots__ = ()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self._undefined_exception is jinja2.UndefinedError:
            self._undefined_exception = _unknown_name  # type: ignore[assignment]


class _MethodOrMissing(_Undefined):
    """Stands for `player.author`, which is a method if it is called, and else a missing variable.

    Studies had variables of that name before there was such a method.
    """

    __slots__ = ("_method",)
    jinja_pass_arg = None  # Jinja looks for this on whatever it calls.

    def __init__(self, method: Callable[..., Any], error: MissingValue) -> None:
        super().__init__(hint=error.message, exc=type(error))
        self._method = method

    def __call__(self, *arguments: Any) -> Any:
        return self._method(*arguments)


def _unknown_name(message: str) -> NoReturn:
    raise UsageError(f"has a text in which {message}.\nA player's variable is written player.name.")


class Environment(jinja2.Environment):
    """A Jinja environment in which `player.age` reads the variable `player["age"]`.

    On units, settings and dicts, an item takes precedence over an attribute of the same name. Using
    a missing item raises an error that is written for the author.
    """

    def preprocess(self, source: str, name: str | None = None, filename: str | None = None) -> str:
        return super().preprocess(math_calls.prepared(self, source), name, filename)

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, Unit | Settings):
            return self.getitem(obj, attribute)
        if isinstance(obj, dict):
            if attribute in obj:
                return obj[attribute]
            if not hasattr(obj, attribute):
                hint = did_you_mean(attribute, map(str, obj))
                return self._missing(
                    UsageError(f'reads "{attribute}" in a row that has none.{hint}')
                )
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if not isinstance(obj, Unit | Settings):
            return super().getitem(obj, argument)
        # Filters such as sum(attribute=...) come here too.
        is_attribute = argument not in obj and hasattr(type(obj), str(argument))
        if is_attribute and argument != "author":
            return getattr(obj, argument)
        try:
            return obj[argument]
        except MissingValue as error:
            if is_attribute:
                return _MethodOrMissing(getattr(obj, argument), error)
            return self._missing(error)

    def _missing(self, error: UsageError) -> jinja2.Undefined:
        """Return an undefined value that raises `error` when used, so `is defined` works."""
        return self.undefined(hint=error.message, exc=type(error))  # type: ignore[arg-type]


def _insertion(value: object) -> Insertion:
    """Return the HTML of a value. It is escaped, unless the author has marked it."""
    language = _rendering.get().language
    if isinstance(value, Markup):
        return Insertion(own := str(value), own, in_style=own)
    plain = styles.without_attribute(str(escape(language.show(value))))
    if isinstance(value, float | Decimal):
        return Insertion(plain, plain, in_style=plain.replace(language.decimal_mark, "."))
    if isinstance(value, mathml.Math):
        return Insertion(value.html, plain)
    if isinstance(value, Profiles):
        return Insertion(str(value.as_table(language)), plain, has_blocks=True)
    if isinstance(value, list | set | frozenset | dict):
        listed = str(escape(language.show_several(value)))
        return Insertion(styles.without_attribute(listed), plain)
    if not isinstance(value, _MarkdownValue):
        return Insertion(plain, plain)
    # A single line such as "- 5" or "1. FC Köln" is not meant as a list.
    blocks = to_html(value, False) if "\n" in value.strip() else ""
    if not blocks or (blocks.startswith("<p>") and blocks.index("</p>") == len(blocks) - 5):
        return Insertion(to_html(value, True), plain, in_style=plain)
    return Insertion(blocks, plain, has_blocks=True)


# The functions below take the context only to stop Jinja from calling them on constants while it
# compiles. The `_finalize` ones convert the result of each `{{ ... }}`, for one kind of output.
@jinja2.pass_context
def _finalize_html(_: object, value: object) -> Markup:
    insertion, rendering = _insertion(value), _rendering.get()
    is_simple = insertion.in_text == insertion.in_code and not (
        rendering.values_in_styles and insertion.for_style() != insertion.in_code
    )
    return Markup(insertion.in_text if is_simple else rendering.values.add(insertion))


@jinja2.pass_context
def _finalize_markdown(_: object, value: object) -> str:
    """Set the escaped value aside, and return the placeholder that Markdown will see."""
    if isinstance(value, str) and placeholders.PREFIX in value:
        return value  # A macro's or block's output, which has its placeholders already.
    return _rendering.get().values.add(_insertion(value))


@jinja2.pass_context
def _finalize_plain(_: object, value: object) -> str:
    return _rendering.get().language.show(value)


@jinja2.pass_context
def _finalize_url(_: object, value: object) -> str:
    return quote("" if value is None else str(value), safe="")


@jinja2.pass_context
def _money(_: object, amount: object) -> str:
    return _rendering.get().language.money(amount)


@jinja2.pass_context
def _math(_: object, source: object, block: bool = False) -> mathml.Math:
    decimal_mark = _rendering.get().language.decimal_mark
    return mathml.formula("" if source is None else source, bool(block), decimal_mark)


@jinja2.pass_context
def _translate(_: object, text: object) -> str | list[str]:
    translate = _rendering.get().language.translate
    return [translate(str(one)) for one in text] if isinstance(text, list) else translate(str(text))


def _mark_as_markdown(value: object) -> object:
    return _MarkdownValue(value) if type(value) is str else value


def with_markdown_filter(source: str, variables: Collection[str]) -> str:
    """Return a text in which each `{{ player.name }}` for these variables has `| markdown`."""
    return _SHOWN_VARIABLE.sub(
        lambda found: f"{found[1]} | markdown" if found[2] in variables else found[1], source
    )


@lru_cache(maxsize=4096)
def dedent(source: str) -> str:
    """Remove the indentation and outer whitespace of a triple-quoted string.

    Translators see this form of a text, and translations are looked up by it.
    """
    return inspect.cleandoc(source).strip()


class Texts:
    """Renders the strings and template files of one study, and caches the compiled ones.

    `templates` maps each template's path in the study's folder to its source. `jinja` is the
    environment class to use, which is a sandbox for a study.json.
    """

    def __init__(
        self, folder: Path, templates: Mapping[str, str], static_url: str, jinja: type[Environment]
    ) -> None:
        self._jinja = jinja
        self.templates = templates
        self.question_cache: defaultdict[str, dict[object, Any]] = defaultdict(dict)
        """Caches the questions that are the same for everyone, by language code and field."""
        self.markdown_variables: Mapping[str, list[str]] = {}
        """The variables that only ever hold the author's own Markdown, each with its texts."""
        self.files: Collection[str] = ()
        """The paths of all the study's files."""
        self._values_in_styles = any(
            "{" in style for text in templates.values() for style in styles.ATTRIBUTE.findall(text)
        )
        self._folder = folder
        self._static_url = static_url
        self.markdown_jinja = self._environment(_finalize_markdown, autoescape=False)
        self.html_jinja = self._environment(_finalize_html, autoescape=True)
        self._url_jinja = self._environment(_finalize_url, autoescape=False)
        self._compile_plain = lru_cache(None)(
            self._environment(_finalize_plain, autoescape=False).from_string
        )
        self._compile_markdown = lru_cache(maxsize=None)(self.markdown_jinja.from_string)

    def locate(self, name: str) -> str | None:
        """Return the path of a template beside study.py or in templates/, or else None."""
        return next((p for p in (name, f"templates/{name}") if p in self.templates), None)

    def markdown(
        self, source: str, language: Language, names: Mapping[str, Any], inline: bool = False
    ) -> Markup:
        """Translate a string, fill in its Jinja with `names`, and convert it to HTML."""
        source = language.translate(dedent(source))
        if "{" not in source:
            return self._resolve_static_links(to_html(source, inline))
        if self.markdown_variables:
            source = with_markdown_filter(source, self.markdown_variables)
        return self._render(self._compile_markdown(source), language, names, inline)

    def template(self, name: str, language: Language, names: Mapping[str, Any]) -> Markup:
        """Render a template file, or its translation, such as `rules.de.md` for `rules.md`."""
        stem, _, suffix = name.rpartition(".")
        if self.locate(translated := f"{stem}.{language.code}.{suffix}"):
            name = translated
        jinja = self.markdown_jinja if suffix == "md" else self.html_jinja
        return self._render(jinja.get_template(name), language, names, inline=False)

    def words(self, source: str, language: Language, names: Mapping[str, Any]) -> str:
        """Fill in a string's Jinja and return plain text, without Markdown or escaping."""
        token = _rendering.set(_Rendering(language))
        try:
            return self._compile_plain(source).render(names)
        finally:
            _rendering.reset(token)

    def url(self, source: str, names: Mapping[str, Any]) -> str:
        """Fill in the Jinja of a URL, percent-encoding each inserted value."""
        return self._url_jinja.from_string(source).render(names)

    def has_static(self, path: str) -> bool:
        """Return True if the study's static/ folder has this file."""
        return f"static/{path}" in self.files

    def static(self, path: str) -> str:
        """Return the URL of a file in the study's static/ folder."""
        return self._static_url + quote(path)

    def _render(
        self, template: jinja2.Template, language: Language, names: Mapping[str, Any], inline: bool
    ) -> Markup:
        rendering = _Rendering(language, values_in_styles=self._values_in_styles)
        token = _rendering.set(rendering)
        try:
            text = template.render(names)
        finally:
            _rendering.reset(token)
        page = text if template.environment is self.html_jinja else to_html(text, inline)
        page = self._resolve_static_links(rendering.values.fill(page))
        return Markup(placeholders.without_script_links(str(page)))

    def _resolve_static_links(self, page: str) -> Markup:
        """Point links that start with `static/` at the URL of the study's static files."""
        if "static/" in page:
            page = _STATIC_LINK.sub(lambda m: f"{m[1]}={m[2]}{self._static_url}", page)
            if "url(" in page:
                page = styles.with_static_url(page, self._static_url)
        return Markup(page)

    def _environment(self, finalize: Callable[..., str], autoescape: bool) -> Environment:
        jinja = self._jinja(
            loader=jinja2.FunctionLoader(self._load),
            undefined=_Undefined,
            finalize=finalize,
            autoescape=autoescape,
        )
        jinja.filters.update(money=_money, translate=_translate, markdown=_mark_as_markdown)
        jinja.filters.update(latex=math_calls.as_latex)
        jinja.globals.update(static=self.static, _=_translate, zip=zip, math=_math)
        jinja.add_extension(_WholeLineTags)
        return jinja

    def _load(self, name: str) -> tuple[str, str, None] | None:
        path = self.locate(name)
        return (self.templates[path], str(self._folder / path), None) if path else None


class _WholeLineTags(jinja2.ext.Extension):
    """Removes the blank line that a `{% tag %}` on a line of its own would leave.

    A blank line would end a Markdown table. Jinja's `trim_blocks` is no substitute, because it
    would also join a line that merely ends in a tag to the next one.
    """

    _LINE = re.compile(r"^[ \t]*(\{%(?:(?!%\}).)*?)(-?%\})[ \t]*\n", re.MULTILINE)

    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        # The line break moves into the tag, so that line numbers stay right.
        return self._LINE.sub(r"\1\n\2", source)


class _VisibleText(HTMLParser):
    """Collects the text that a browser would show for some HTML, for `visible_text`."""

    _BLOCKS = frozenset(
        ["p", "div", "li", "tr", "br", "h1", "h2", "h3", "h4", "pre", "section", "hr", "dt", "dd"]
    )

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._skipping = self._in_formula = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._skipping = tag in ("script", "style")
        if tag in self._BLOCKS:
            self.parts.append("\n")
        elif tag == "img":
            self.parts.append(dict(attrs).get("alt") or "")
        elif tag == "math" and (latex := dict(attrs).get("alttext")):
            self.parts.append(f"\n{latex}\n" if ("display", "block") in attrs else latex)
            self._in_formula = True

    def handle_endtag(self, tag: str) -> None:
        self._skipping = False
        self._in_formula &= tag != "math"
        self.parts.append("\n" if tag in self._BLOCKS else " | " if tag in ("td", "th") else "")

    def handle_data(self, data: str) -> None:
        if not (self._skipping or self._in_formula):
            self.parts.append(data.replace("\n", " "))


def visible_text(markup: str) -> str:
    """Return what a person would read in some HTML: a line per block, and pictures' alt text.

    A formula is given as its LaTeX.
    """
    if "<" not in markup:
        return html.unescape(str(markup))
    parser = _VisibleText()
    parser.feed(str(markup))
    parser.close()
    lines = (
        " ".join(line.split()).removesuffix(" |") for line in "".join(parser.parts).split("\n")
    )
    return "\n".join(filter(None, lines))
