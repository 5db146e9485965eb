"""Finds what someone wrote in stored values, and masks it there."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

from proband.store.events import ERASED
from proband.store.state import SessionState
from proband.store.transaction import Transaction
from proband.study.encodings import decode
from proband.study.errors import StudyError, Where

LONG = 8
"""From this length on, the same text elsewhere is taken for a copy wherever it stands."""
_SHORTEST = 3
_SHORTEST_NUMBER = 5
_CONTAINERS = {"tuple", "set", "frozenset", "deque", "counter", "ordered", "default", "dict"}


def _holds_texts(tagged: dict[str, Any]) -> bool:
    """A date or a decimal is stored as a string, and is no text."""
    return tagged["$"] in _CONTAINERS or "t" in tagged


def texts_in(data: Any) -> Iterator[str]:
    """Those of a value in stored form, without its keys."""
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict) and "$" in data:
        yield from texts_in(data["v"] if _holds_texts(data) else None)
    elif isinstance(data, dict | list):
        for part in data.values() if isinstance(data, dict) else data:
            yield from texts_in(part)


def with_texts(data: Any, change: Callable[[str], str], keys: bool = True) -> Any:
    """A value in stored form, with each of its texts changed."""
    if isinstance(data, str):
        return change(data)
    if isinstance(data, list):
        return [with_texts(part, change, keys) for part in data]
    if not isinstance(data, dict):
        return data
    if "$" in data:
        return data | {"v": with_texts(data["v"], change, keys)} if _holds_texts(data) else data
    return {change(k) if keys else k: with_texts(part, change, keys) for k, part in data.items()}


def is_telling(text: str) -> bool:
    """Whether a text is too long to come up by chance in whatever code computes."""
    return len(text) >= (_SHORTEST if any(map(str.isalpha, text)) else _SHORTEST_NUMBER)


class Quotes:
    def __init__(self, texts: Iterable[str]) -> None:
        self.texts = sorted(set(filter(is_telling, texts)), key=len, reverse=True)

    def mask(self, text: str) -> str:
        """A short one counts only as a word of its own."""
        for quote in self.texts:
            if quote in text:
                alone = rf"(?<![\w\[]){re.escape(quote)}(?![\w\]])"
                text = re.sub(alone if len(quote) < LONG else re.escape(quote), ERASED, text)
        return text


def study_wording(tx: Transaction, session: SessionState) -> Callable[[str], bool]:
    """Says whether a text is the author's, such as an option: then it is nobody's own."""
    parts = [ERASED, session.settings, session.design or ""]
    for version in set(session.versions):
        codebook = tx.versions.codebook(version)
        parts += [step.id for step in codebook.steps]
        parts += [key for keys in codebook.passes.values() for key in keys or ()]
        parts += [key for v in codebook.variables for key in (*(v.options or ()), *(v.rows or ()))]
        for path, file in tx.versions.files(version).items():
            if file.content and not path.startswith("static/"):
                try:
                    parts.append(decode(file.content, Where(path)))
                except StudyError:
                    continue  # A workbook. The codebook has its keys.
    wording = "\n".join(parts)
    return lru_cache(maxsize=50_000)(lambda text: text in wording)
