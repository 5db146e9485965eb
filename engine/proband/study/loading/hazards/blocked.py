"""This module finds what a page's security policy would block.

That is a script or a stylesheet that is written into a text, and a file from a host that the study
does not allow. `web.rendering.policy` has the policy itself.
"""

import re
from collections.abc import Collection, Iterator
from html.parser import HTMLParser

from proband.study import hosts

VALUE = "0value0"
"""Stands for a `{{ ... }}` in the HTML that is searched."""

_ADDRESS_IN_STYLE = re.compile(r"""url\(\s*["']?([^"')\s]+)""")
_CAN_BE_ALLOWED = ("img", "image", "video", "audio", "source", "track", "iframe", "input")
_CURE_FOR_CODE = "Put styles in static/study.css or in style=, and scripts in static/."


def find(html: str, allowed: Collection[str]) -> Iterator[str]:
    """Yield a warning's message for each thing in some HTML that a browser would block."""
    for tag, attributes in _tags(html):
        if tag == "style" or (tag == "script" and "src" not in attributes):
            yield f'Browsers will block "<{tag}" in a text.\n{_CURE_FOR_CODE}'
        for name in filter(re.compile("on[a-z]+").fullmatch, attributes):
            yield f'Browsers will block "{name}=", which is a script.\n{_CURE_FOR_CODE}'
        addresses = [attributes.get("src", ""), attributes.get("poster", "")]
        addresses += attributes.get("srcset", "").replace(",", " ").split()
        if tag in ("image", "object") or attributes.get("rel") == "stylesheet":
            addresses += [attributes.get("href", ""), attributes.get("data", "")]
        for address in addresses:
            yield from _foreign(address, allowed if tag in _CAN_BE_ALLOWED else None)
        for address in _ADDRESS_IN_STYLE.findall(attributes.get("style", "")):
            yield from _foreign(address, allowed)


def _foreign(address: str, allowed: Collection[str] | None) -> Iterator[str]:
    """Yield a message if an address is blocked. `allowed` is None where no host can be allowed."""
    origin = hosts.origin_of(re.sub("^//", "https://", address.strip()))
    if origin is None or VALUE in origin or origin in (allowed or ()):
        return
    if allowed is None:
        cure = "Only pictures, media and frames can come from elsewhere. Put the file in static/."
    elif origin != hosts.secure(origin):
        cure = f'Use https:// in its address, and have "{hosts.secure(origin)}" in allow=.'
    else:
        cure = f'Put the file in static/, or give the study allow=["{origin}"].'
    yield f"Browsers will block the file from {origin}.\n{cure}"


def _tags(html: str) -> list[tuple[str, dict[str, str]]]:
    """Return the name and the attributes of each opening tag."""
    found = []

    class Collector(HTMLParser):
        """Adds each opening tag to `found`."""

        def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
            found.append((tag, {name: value or "" for name, value in attrs}))

    if "<" in html:
        Collector().feed(html)
    return found
