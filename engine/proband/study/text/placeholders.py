"""This module keeps the values of a text away from Markdown, and puts them in afterwards.

Each value gets a placeholder that no participant can guess. So an answer cannot add Markdown or
HTML to a page.
"""

import html
import re
import secrets
from dataclasses import dataclass

from proband.study.text import styles

PREFIX = f"x{secrets.token_hex(8)}x"
PLACEHOLDER = re.compile(rf"{PREFIX}(\d+)x")

_TAG = r"""<[A-Za-z/](?:"[^"]*"|'[^']*'|[^<>"'])*+>"""
_TAG_WITH_STRAY_QUOTES = re.compile(r"""<[A-Za-z](?:=\s*"[^"]*"|=\s*'[^']*'|[^>])*+""")
_PIECE = re.compile(rf"(?s)(?P<code><(?:script|code)\b.*?</(?:script|code)>|{_TAG})|{PREFIX}\d+x")
_ATTRIBUTE = re.compile(r"""\s*([^\s="'<>]+)\s*=\s*("[^"]*"|'[^']*'|[^\s>]+)""")
_ADDRESSES = ("href", "xlink:href", "src", "action", "formaction", "data")


@dataclass(frozen=True)
class Insertion:
    """Holds the HTML of one value, in the forms that its place in a text may call for."""

    in_text: str
    in_code: str
    """The form for an attribute or for code. It has no tags, and a list keeps its brackets."""
    has_blocks: bool = False
    """True if `in_text` has paragraphs or lists, which cannot stand inside a paragraph."""
    in_style: str | None = None
    """The form for a `style=` attribute, if the value is a number or the author's own."""

    def for_style(self) -> str:
        """Return the form for a `style=` attribute. It is empty if it could add a rule there."""
        if self.in_style is not None:
            return self.in_style
        return self.in_code if styles.is_one_value(self.in_code) else ""


class Placeholders:
    """Collects the values of one rendering of a text."""

    def __init__(self) -> None:
        self._numbers: dict[Insertion, int] = {}

    def add(self, insertion: Insertion) -> str:
        """Set a value aside, and return its placeholder. Equal values get the same one."""
        return f"{PREFIX}{self._numbers.setdefault(insertion, len(self._numbers))}x"

    def fill(self, page: str) -> str:
        """Return the HTML with each placeholder replaced by its value."""
        values = list(self._numbers)
        if values and "=" in page and "style" in page.lower():
            page = _with_styles_filled(page, values)
        if all(value.in_text == value.in_code for value in values):
            return PLACEHOLDER.sub(lambda found: values[int(found[1])].in_text, page)
        in_paragraph = False

        def filled(piece: re.Match[str]) -> str:
            nonlocal in_paragraph
            if code := piece["code"]:
                in_paragraph = code == "<p>" or (in_paragraph and code != "</p>")
                return PLACEHOLDER.sub(lambda found: values[int(found[1])].in_code, code)
            value = values[int(piece[0][len(PREFIX) : -1])]
            return f"</p>{value.in_text}<p>" if value.has_blocks and in_paragraph else value.in_text

        page = _PIECE.sub(filled, page)
        return re.sub(r"<p>\s*</p>", "", page) if any(v.has_blocks for v in values) else page


def _with_styles_filled(page: str, values: list[Insertion]) -> str:
    """Replace the placeholders that stand inside a `style=` attribute."""

    def filled(style: re.Match[str]) -> str:
        return PLACEHOLDER.sub(lambda found: values[int(found[1])].for_style(), style[0])

    return _TAG_WITH_STRAY_QUOTES.sub(lambda tag: styles.ATTRIBUTE.sub(filled, tag[0]), page)


def without_script_links(page: str) -> str:
    """Remove each address that would run a script, as an answer in `[x]({{ answer }})` could."""

    def checked(attribute: re.Match[str]) -> str:
        # Browsers ignore spaces before an address, and tabs and line breaks within it.
        address = re.sub(r"[\x00-\x20]", "", html.unescape(attribute[2].strip("\"'"))).lower()
        is_script = address.startswith(("javascript:", "vbscript:"))
        return "" if is_script and attribute[1].lower() in _ADDRESSES else attribute[0]

    return re.sub(_TAG, lambda tag: _ATTRIBUTE.sub(checked, tag[0]), page) if "=" in page else page
