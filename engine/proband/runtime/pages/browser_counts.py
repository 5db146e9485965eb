"""Reads what a page's script has counted, which it sends in one input of the form."""

import re
from dataclasses import dataclass

from proband.core.signals import CLICK_COUNTS, TYPING_COUNTS
from proband.study.forms.view import FormData

INPUT = "_signals"
"""The input's name. Its text is such as "120 0 1 4 900 8100 9500 phone 0".

That is keys, pasted characters, switches and clicks; the milliseconds until the first click, the
last click and now; the device; and 1 if the browser is automated. The script of an earlier release
sends only the first three.
"""

_NUMBER = "([0-9]{1,9})"
_TEXT = re.compile(
    rf"{_NUMBER} {_NUMBER} {_NUMBER}"
    rf"(?: {_NUMBER} {_NUMBER} {_NUMBER} [0-9]{{1,9}} (phone|tablet|computer) ([01]))?"
)


@dataclass(frozen=True)
class BrowserCounts:
    """Holds what the script has counted on one page, over all visits to it."""

    keys: int
    pasted: int
    switches: int
    clicks: int | None = None
    first_click: float | None = None
    last_click: float | None = None
    device: str | None = None
    automated: bool = False

    @classmethod
    def read(cls, typed: FormData) -> "BrowserCounts | None":
        """Return the counts in a form's inputs, or None if they are missing or malformed."""
        found = _TEXT.fullmatch("".join(typed.get(INPUT, ())[:1]))
        if found is None:
            return None
        keys, pasted, switches, clicks, first, last = map(int, found.groups("0")[:6])
        if found[7] is None:
            return cls(keys, pasted, switches)
        start, end = (first / 1000, last / 1000) if clicks else (None, None)
        return cls(keys, pasted, switches, clicks, start, end, found[7], found[8] == "1")

    def variables(self, page: str) -> dict[str, float | None]:
        """Return the counts by the names of the page's variables."""
        return {f"{page}__{name}": getattr(self, name) for name in TYPING_COUNTS | CLICK_COUNTS}
