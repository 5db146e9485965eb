"""This module converts Markdown to HTML, and leaves alone what only looks like markup.

Researchers write `5*3*2`, `Student*innen`, `x<y and y>z` and `<none>`. Standard Markdown would take
these for italics and tags, and so show something else. `doubtful` finds the cases that remain.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.common.html_blocks import block_names
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup

from proband.study.text.placeholders import PLACEHOLDER

_LATIN_OR_DIGIT = r"[\dA-Za-zªº²³¹À-ÖØ-öø-ɏ\u0300-\u036fḀ-ỿ]"
_STAR_IN_WORD = re.compile(rf"(?<={_LATIN_OR_DIGIT})\*(?={_LATIN_OR_DIGIT})")
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u1000-\u11ff\u1780-\u17ff\u2e80-\ud7ff\uf900-\U0003ffff]")
"""Matches the scripts in which a word has no space on each side, such as Chinese and Japanese."""

_WITHOUT_END_TAG = (
    "area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr|p|li|dt|dd|tr|td|th|thead|tbody"
)
_ELEMENT = re.compile(
    f"{'|'.join(block_names)}|{_WITHOUT_END_TAG}|a|abbr|audio|b|bdi|bdo|big|button|canvas|cite|code"
    "|data|datalist|del|dfn|em|font|hgroup|i|ins|kbd|label|map|mark|math|meter|noscript|object"
    "|output|picture|pre|progress|q|rp|rt|ruby|s|samp|script|select|slot|small|span|strike|strong"
    "|style|sub|sup|svg|template|textarea|time|tt|u|var|video"
)
_HIDES_THE_REST = re.compile(
    "iframe|noframes|noscript|object|script|select|style|template|textarea|title"
)
"""Matches the elements that swallow the rest of the page, questions and all, if left open."""
_FLAG = re.compile(
    "allowfullscreen|alt|async|autofocus|autoplay|border|checked|contenteditable|controls"
    "|crossorigin|default|defer|disabled|download|draggable|hidden|inert|ismap|loop|multiple|muted"
    "|noshade|novalidate|nowrap|open|playsinline|popover|readonly|required|reversed|selected"
    rf"|(data|aria|hx)-[\w-]+|{PLACEHOLDER.pattern}"
)
"""Matches the attributes that HTML allows without a value."""

# Only the "<" is consumed, so that a tag is still found after a "<" that nothing closes.
_BRACKET = re.compile(
    r"(?<!\\)(?<!\]\()(?<!\]: )<(?![A-Za-z][\w+.-]+:[^<>\s]*>|[^<>\s@]+@[^<>\s]+>)"
    r"""(?=(?P<end>/?)(?P<name>[A-Za-z][A-Za-z0-9:-]*)"""
    r"""(?P<rest>(?:=\s*"[^"]*"|=\s*'[^']*'|[^<>])*+)(?P<closed>>?))"""
)
_LESS_THAN = "&#0000060;"
"""Stands for a "<" that opens no tag. Its zeros tell it from an entity that the author wrote."""


def _star_in_word(state: StateInline, silent: bool) -> bool:
    """Take a single star between two Latin letters or digits as text. This is a parser's rule."""
    if not _STAR_IN_WORD.match(state.src, state.pos):
        return False
    if not silent:
        state.pending += "*"
    state.pos += 1
    return True


def _align_by_class(state: StateCore) -> None:
    """Give a table's cells a class for their alignment, which turns round from right to left."""
    for token in state.tokens:
        if token.type in ("th_open", "td_open") and (style := token.attrs.pop("style", None)):
            token.attrs["class"] = str(style).replace("text-align:", "align-")


_parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_parser.inline.ruler.before("emphasis", "star_in_word", _star_in_word)
_parser.core.ruler.push("align_by_class", _align_by_class)


@lru_cache(maxsize=4096)
def to_html(source: str, inline: bool) -> str:
    """Convert Markdown to HTML. With `inline`, the result has no paragraphs, lists or tables."""
    source = _escape_brackets(source)
    page: str = _parser.renderInline(source) if inline else _parser.render(source)
    # Within `code`, Markdown shows an entity as it is written.
    return page.replace(_LESS_THAN.replace("&", "&amp;"), "&lt;").replace(_LESS_THAN, "&lt;")


def _heading_as_bold(_: object, tokens: Sequence[Token], index: int, *more: object) -> str:
    return "<p><strong>" if tokens[index].nesting > 0 else "</strong></p>"


_simple = MarkdownIt("zero", {"breaks": True})
_simple.enable(["emphasis", "backticks", "escape", "newline", "list", "fence", "heading"])
_simple.inline.ruler.before("emphasis", "star_in_word", _star_in_word)
_simple.add_render_rule("heading_open", _heading_as_bold)
_simple.add_render_rule("heading_close", _heading_as_bold)


@lru_cache(maxsize=4096)
def simple_html(source: str) -> Markup:
    """Convert a model's text, which gets emphasis, lists and code, but no HTML, link or picture."""
    return Markup(_simple.render(source))


def _escape_brackets(source: str) -> str:
    """Replace each "<" that looks like the start of a tag, but is not.

    A tag with an unusual name or attribute still counts if an end tag is left over for it, because
    a study may style elements of its own.
    """
    brackets = list(_BRACKET.finditer(source))
    opened = {found["name"].lower() for found in brackets if not found["end"]}
    ended = {found["name"].lower() for found in brackets if found["end"]}
    spare_ends = Counter[str]()
    for found in brackets:
        spare_ends[found["name"].lower()] += 1 if found["end"] else -_is_usual_tag(found)

    def escaped(found: re.Match[str]) -> str:
        name = found["name"].lower()
        if name not in ended and not found["rest"] and _HIDES_THE_REST.fullmatch(name):
            return _LESS_THAN
        if _is_usual_tag(found):
            return "<"
        is_paired = name in opened if found["end"] else spare_ends[name] > 0
        return "<" if is_paired and found["closed"] else _LESS_THAN

    return _BRACKET.sub(escaped, source)


def _is_usual_tag(found: re.Match[str]) -> bool:
    """Return True if a match of `_BRACKET` is HTML, whatever else is in the text."""
    rest = found["rest"].lower()
    if not found["closed"]:
        return False
    if rest.endswith("/") or re.match(r"""\s+[\w:-]+=["']""", rest):
        return True
    if not _ELEMENT.fullmatch(found["name"].lower()) or rest[:1].strip():
        return False
    flags = re.sub(r"""[\w:-]+\s*=\s*("[^"]*"|'[^']*'|\S+)""", "", rest).split()
    return bool(re.search(r"""=["']""", rest)) or all(map(_FLAG.fullmatch, flags))


def doubtful(source: str) -> Iterator[tuple[str, str]]:
    """Yield each piece of a text that may not be shown as it was meant, with what to do."""
    page = re.sub(r"(?s)<code>.*?</code>", "", to_html(source, False))
    for found in re.finditer(r"([^\s<>]{0,20})<(em|strong)>([^<]+)</\2>([^\s<>]*)", page):
        before, kind, inside, after = found.groups()
        if kind == "em":
            is_doubtful = re.search(r"[\w)\]%]$", before) and not _UNSPACED.search(found[0])
        else:
            is_doubtful = re.search(rf"({_LATIN_OR_DIGIT}|\))$", before) and after[:1].isdigit()
        if is_doubtful and f"<{kind}>{inside}</{kind}>" not in source:
            stars = "*" if kind == "em" else "**"
            yield (
                f"{before}{stars}{inside}{stars}{after}",
                "If the stars should be seen, put a space on both sides of each.",
            )
    for found in re.finditer(r"(?<![^\s>(])\*\w+\*\w+", page):
        if "\\*" not in source:
            yield found[0], "For italics within a word, write <em>this</em>."
    for name in re.findall(r"<([A-Za-z]\w*)>", page):
        if not re.fullmatch(_WITHOUT_END_TAG, name.lower()) and f"</{name}>" not in page:
            yield f"<{name}>", f"That is an HTML tag. To show it, write &lt;{name}>."
