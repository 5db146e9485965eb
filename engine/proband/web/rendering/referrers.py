"""Keeps a page's HTML from sending the participant's address to the hosts that a study allows.

The header Referrer-Policy forbids that, but a tag can overrule it, and code that is copied from
other websites often does.
"""

import re
from html import escape
from html.parser import HTMLParser

_MAY_OVERRULE = re.compile(r"(?i)referrerpolicy|srcdoc|<meta")
_NAME_THE_SERVER_ONLY = ("origin", "strict-origin", "strict-origin-when-cross-origin")
"""Frames keep these policies, because some video players refuse to play without any referrer."""


def without_referrers(html: str) -> str:
    """Remove each `referrerpolicy=` and `<meta name="referrer">` that could reveal the address."""
    if not _MAY_OVERRULE.search(html):
        return html
    finder = _Finder()
    finder.feed(html)
    finder.close()
    for old, new in finder.replacements.items():
        html = html.replace(old, new)
    return html


class _Finder(HTMLParser):
    """Collects the opening tags that must change, each with what takes its place."""

    def __init__(self) -> None:
        super().__init__()
        self.replacements: dict[str, str] = {}

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        source = self.get_starttag_text() or ""
        given = [(name, value or "") for name, value in attrs]
        subjects = (value.lower() for name, value in given if name in ("name", "http-equiv"))
        if tag == "meta" and any("referrer" in subject for subject in subjects):
            self.replacements[source] = ""
            return
        kept = [
            (name, without_referrers(value) if name == "srcdoc" else value)
            for name, value in given
            if name != "referrerpolicy" or (tag == "iframe" and value in _NAME_THE_SERVER_ONLY)
        ]
        if kept != given:
            written = "".join(f' {name}="{escape(value)}"' for name, value in kept)
            self.replacements[source] = f"<{tag}{written}{'/' * source.endswith('/>')}>"
