"""This module deals with the `style=` attributes in an author's texts.

A value that is shown inside one may fill in a colour, a size or a file's address. It must not be
able to add a rule, because a participant may have typed it.
"""

import re
from collections.abc import Iterator

ATTRIBUTE = re.compile(r"""(?i)(?<=[\s"'/])style\s*=\s*("[^"]*"|'[^']*'|[^\s>]*)""")

_ONE_VALUE = re.compile(r"(?:(?:rgb|hsl)a?\([\d .,%/+-]*\)|[\w #%.,+/~-])*+")
# A participant's quotation marks are always escaped, so this finds only the author's attributes.
_QUOTED = re.compile(r"""(?i)\sstyle\s*=\s*("[^"]*"|'[^']*')""")
_COLOUR = re.compile(r"""(?i)(?<![\w-])(?:color|background(?:-color)?)\s*:\s*([^;"']*)""")
_FOLLOWS_THEME = re.compile(r"(?i)var\(|inherit|initial|unset|currentcolor|transparent|none|url\(")
_STATIC_ADDRESS = re.compile(r"""(url\(\s*(?:["']|&quot;)?)static/""")


def is_one_value(text: str) -> bool:
    """Return True if a text can be no more than one value in a style, such as "2em" or "red"."""
    return bool(_ONE_VALUE.fullmatch(text))


def without_attribute(escaped: str) -> str:
    """Return an escaped value that reads the same, but cannot be taken for a `style=` attribute.

    It could be one where the author left out quotation marks, as in `<p class={{ answer }}>`. A
    browser decodes a character's number in texts and in attributes' values, but not in their names.
    """
    if "=" not in escaped:
        return escaped
    return re.sub(r"(?i)s(?=tyle)", lambda letter: f"&#{ord(letter[0])};", escaped)


def may_have_styles(html: str) -> bool:
    """Return False if some HTML has no `style=`. This is quick enough to ask for every page."""
    return "style" in html or "STYLE" in html


def styles_in(html: str) -> Iterator[str]:
    """Yield the content of each `style="..."` in some HTML."""
    if may_have_styles(html):
        yield from (found[1][1:-1] for found in _QUOTED.finditer(html))


def sets_colours(html: str) -> bool:
    """Return True if a style gives a text or a background a colour that ignores dark mode."""
    colours = (colour for style in styles_in(html) for colour in _COLOUR.findall(style))
    return any(not _FOLLOWS_THEME.match(colour) for colour in colours)


def with_static_url(html: str, static_url: str) -> str:
    """Point each `url(static/...)` in a style at the URL of the study's static files."""
    return _QUOTED.sub(
        lambda style: _STATIC_ADDRESS.sub(lambda url: url[1] + static_url, style[0]), html
    )
