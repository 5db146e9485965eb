"""This module cleans a survey's HTML, and writes it so that a study shows it as it is.

nh3 decides what is safe. What remains is tidied, split into paragraphs, and escaped so that neither
Markdown nor Jinja finds anything in it.
"""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from html.parser import HTMLParser

import nh3

from proband.study.built.document import MARK
from proband.study.text.templates import visible_text

PIPED = re.compile("\ue000([0-9]{1,6})\ue001")
"""Matches what stands for a piped text while the HTML is cleaned."""

_BLOCKS = {"div", "p", "center", "blockquote", "table", "ul", "ol", "dl", "hr", "figure"}
_BLOCKS |= {f"h{level}" for level in range(1, 7)}
_EMPHASIS = {"b", "strong", "i", "em", "u", "s", "strike", "sub", "sup", "small", "big", "span"}
_MEDIA = {"img", "video", "audio", "source", "iframe"}
_EMPTY = {"br", "hr", "img", "col", "source"}
_TAGS = {"a", "br", "font", "mark", "code", "li", "dt", "dd", "figcaption", "caption", "colgroup"}
_TAGS |= {"col", "thead", "tbody", "tfoot", "tr", "th", "td", *_BLOCKS, *_EMPHASIS, *_MEDIA}
_ATTRIBUTES = {
    "*": {"style", "dir", "align"},
    "a": {"href", "target"},
    "font": {"color", "size"},
    "img": {"src", "alt", "width", "height"},
    "iframe": {"src", "title", "width", "height", "allowfullscreen"},
    "video": {"src", "width", "height", "controls", "autoplay", "loop", "muted"},
    "audio": {"src", "controls", "autoplay", "loop"},
    "source": {"src", "type"},
    "ol": {"start", "type"},
    "table": {"border", "cellpadding", "cellspacing", "width"},
    **{cell: {"colspan", "rowspan", "width", "valign"} for cell in ("td", "th")},
}
_SIDES = ("", "-top", "-right", "-bottom", "-left")
_STYLES = {
    *("color", "background", "background-color", "font-size", "font-weight", "font-style"),
    *("text-align", "text-decoration", "text-transform", "text-indent", "letter-spacing"),
    *("vertical-align", "line-height", "list-style-type", "float", "display", "visibility"),
    *("width", "height", "max-width", "min-width", "min-height"),
    *("flex-direction", "flex-wrap", "justify-content", "align-items", "gap"),
    *("border-collapse", "border-radius", "border-width", "border-style", "border-color"),
    *(f"{box}{side}" for box in ("margin", "padding", "border") for side in _SIDES),
}
_cleaner = nh3.Cleaner(
    tags=_TAGS,
    attributes=_ATTRIBUTES,
    clean_content_tags={"script", "style", "svg", "select", "textarea", "button", "title", "xml"},
    url_schemes={"http", "https", "mailto", "tel"},
    filter_style_properties=_STYLES,
    link_rel=None,
)
_LOSSES = {
    "a script": r"<script\b|<[a-z][^<>]*\son[a-z]+\s*=|=\s*[\"']?javascript:",
    "a style sheet": r"<(style|link)\b",
    "boxes or buttons of its own": r"<(input|button|select|textarea)\b",
    "a drawing or an embedded object": r"<(svg|canvas|object|embed|math)\b",
    "exact positions": r"<[^<>]*[\s;\"']position\s*:\s*(absolute|fixed)",
    "a background picture": r"<[^<>]*\burl\(",
}
_ACTIVE = re.compile(r"[*`\\{]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:\ue000]|$)|~(?=~)")
"""Matches the characters with which Markdown or Jinja could start something."""
_STARTS_BLOCK = re.compile(r"^([0-9]{1,9}(?=[.)](?: |$))|(?=[-+#=]+(?: |$)))")
_BLANK = re.compile(r"(?:\s|&nbsp;|<br>)*")
_PARAGRAPH_BREAK = re.compile(r"<br>(?:\s|&nbsp;)*<br>")


@dataclass
class Cleaned:
    """Holds a cleaned text, and what the researcher has to be told about it."""

    paragraphs: list[str] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)
    """The kinds of thing that were removed."""
    addresses: list[str] = field(default_factory=list)
    """The addresses of its pictures, sounds, videos and frames."""
    missing: list[str] = field(default_factory=list)
    """The names of the pictures that have no address which could work."""


@dataclass
class _Element:
    """Holds one element of the cleaned HTML."""

    tag: str
    attributes: dict[str, str] = field(default_factory=dict)
    content: list["_Element | str"] = field(default_factory=list)


class _TreeBuilder(HTMLParser):
    """Reads the HTML that nh3 has written, in which every element is closed."""

    def __init__(self) -> None:
        super().__init__()
        self.open = [_Element("div")]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        element = _Element(tag, {name: value or "" for name, value in attrs})
        self.open[-1].content.append(element)
        self.open += [] if tag in _EMPTY else [element]

    def handle_endtag(self, tag: str) -> None:
        if tag not in _EMPTY and len(self.open) > 1:
            self.open.pop()

    def handle_data(self, data: str) -> None:
        self.open[-1].content.append(data)


@lru_cache(maxsize=4096)
def clean(source: str) -> Cleaned:
    """Clean some HTML. The caller must not change the result."""
    result = Cleaned()
    builder = _TreeBuilder()
    if "<" in source or "&" in source:
        result.losses = [kind for kind, sign in _LOSSES.items() if re.search(sign, source, re.I)]
        builder.feed(_cleaner.clean(source))
        builder.close()
    else:
        builder.handle_data(source)
    trimmed = map(_trimmed, _paragraphs(builder.open[0], result))
    result.paragraphs = [paragraph for paragraph in trimmed if paragraph]
    return result


def plain_words(source: str) -> str:
    """Return what some HTML says, on one line and without any formatting."""
    return " ".join(visible_text(_cleaner.clean(source)).split())


def escaped(words: str) -> str:
    """Return plain words as a study's text has to write them."""
    words = html.escape(re.sub(r"[ \t\r\n\f]+", " ", words), quote=False).replace("\xa0", "&nbsp;")
    return _ACTIVE.sub(lambda found: f"&#{ord(found[0])};", words.replace("&amp; ", "& "))


def placeholder(what: str, name: str) -> str:
    """Return a mark that shows participants and the researcher where something is missing."""
    return f"{MARK}{what}: {escaped(name[:120])}</mark>"


def picture_name(description: str, id: str) -> str:
    """Name a missing picture. Two may share a description, and must not get the same upload."""
    both = f"{description[:50]} ({id[:60]})"
    return both if description and id else description or id or "without a name"


def as_prose(paragraphs: list[str]) -> str:
    """Join paragraphs, so that none turns into a list or a heading of Markdown."""
    return "\n\n".join(_STARTS_BLOCK.sub(r"\1\\", paragraph) for paragraph in paragraphs)


def as_line(paragraphs: list[str]) -> str:
    """Join paragraphs for a place that takes one line, such as a label."""
    line = ""
    for paragraph in paragraphs:
        has_gap = not line or _is_block(paragraph) or _is_block(line[line.rfind("<") :])
        line += paragraph if has_gap else f"<br>{paragraph}"
    return line


def _is_block(start: str) -> bool:
    found = re.match(r"</?(\w+)", start)
    return bool(found and found[1] in _BLOCKS)


def _trimmed(paragraph: str) -> str:
    pieces = re.split(r"(<br>|&nbsp;|\s)", paragraph)
    filled = [place for place, piece in enumerate(pieces) if not _BLANK.fullmatch(piece)]
    return "".join(pieces[filled[0] : filled[-1] + 1]) if filled else ""


def _paragraphs(parent: _Element, result: Cleaned) -> Iterator[str]:
    """Yield the paragraphs inside an element that only groups them."""
    run = ""
    for child in parent.content:
        is_block = isinstance(child, _Element) and child.tag in _BLOCKS
        if isinstance(child, _Element) and is_block:
            yield run
            run = ""
            if child.tag in ("div", "p") and not _attributes(child):
                yield from _paragraphs(child, result)
            elif _has_substance(child):
                yield _html(child, result)
            continue
        is_break = isinstance(child, _Element) and child.tag == "br"
        if is_break and run.rstrip().removesuffix("&nbsp;").endswith("<br>"):
            yield run
            run = ""
        else:
            run += _html(child, result)
    yield run


def _has_substance(node: _Element | str) -> bool:
    """Return True unless a node has only spaces and line breaks."""
    if isinstance(node, str):
        return bool(node.strip())
    is_drawn = re.search("border|background|height", node.attributes.get("style", ""))
    is_wrapper = node.tag in ("br", "div", "p", "font", *_EMPHASIS) and not is_drawn
    return not is_wrapper or any(map(_has_substance, node.content))


def _html(node: _Element | str, result: Cleaned) -> str:
    if isinstance(node, str):
        return escaped(node)
    address = node.attributes.get("src", "").strip()
    if re.match(r"https?://|//", address, re.I) or PIPED.match(address):
        address = node.attributes["src"] = re.sub(r"(?i)^(http:)?//", "https://", address)
        result.addresses.append(address)
    elif node.tag in _MEDIA and (address or node.tag in ("img", "iframe")):
        name = picture_name(node.attributes.get("alt", ""), address[-60:])
        result.missing.append(name)
        return placeholder("picture" if node.tag == "img" else "file", name)
    inside = "".join(_html(child, result) for child in node.content)
    tag, attributes = node.tag, _attributes(node)
    if tag == "font" and "size" not in node.attributes:
        tag = "span"
    is_idle = tag in _EMPHASIS and not _has_substance(node)
    if is_idle or (tag in ("span", "a") and not attributes):
        return inside
    return f"<{tag}{attributes}>" + ("" if tag in _EMPTY else f"{inside}</{tag}>")


def _attributes(element: _Element) -> str:
    found = dict(element.attributes)
    rules = [rule.strip() for rule in found.get("style", "").split(";") if rule.strip()]
    rules = [rule for rule in rules if not re.search(r"url\(|image|\\", rule, re.I)]
    if re.fullmatch(r"#?\w+", colour := found.pop("color", "")):
        rules.insert(0, f"color:{colour}")
    if element.tag == "img" and any(rule.startswith("width") for rule in rules):
        # On a phone the picture gets narrower, and a fixed height would squeeze it.
        rules = [rule for rule in rules if not rule.startswith("height")]
    found["style"] = "; ".join(rules)
    if not re.match(r"https?://|mailto:|tel:|\ue000", found.get("href", "https://").strip(), re.I):
        del found["href"]
    if element.tag == "a" and "href" not in found:
        found.pop("target", None)
    if not found["style"]:
        del found["style"]
    values = {name: html.escape(" ".join(value.split())) for name, value in found.items()}
    return "".join(f' {name}="{value.replace("{", "&#123;")}"' for name, value in values.items())
