"""Decides whether two texts are nearly the same, and makes keys by which to find such texts.

Texts are compared by their runs of four letters, which works in any script. The keys are MinHash
bands: similar texts very likely share one, and different texts very likely share none. They are
stored, and `proband verify` makes them again, so the way in which they are made cannot change.
"""

import hashlib
import re
import struct
from collections.abc import Mapping
from typing import Any

_FEWEST_LETTERS = 50
"""Shorter answers, such as "I have no further comments", are often alike by chance."""
_LEAST_OVERLAP = 0.7
_RUN = 4
_LETTERS_COMPARED = 2_000
_LETTERS_IN_KEYS = 400
_MOST_ROWS = 10
_KEYS, _HASHES_PER_KEY = 12, 4
_HASHES = struct.Struct(f"<{_KEYS * _HASHES_PER_KEY}I")
# Spaces and punctuation are listed, because what \W matches differs between versions of Python.
_NOT_A_LETTER = re.compile(
    "[\x00-/:-@\\[-`{-\xbf\u060c\u061b\u061f\u0964\u2000-\u206f\u3000-\u303f\uff01-\uff0f\uff1f]+"
)
_WIDE = re.compile("[\u3040-\ud7af]")
"""Matches Chinese, Japanese and Korean characters, which each say as much as three letters."""


def long_texts(answer: Any) -> list[str]:
    """Return the texts in an answer, or in its first rows, that are long enough to compare."""
    rows = answer.values() if isinstance(answer, Mapping) else [answer]
    texts = (text for text in rows if isinstance(text, str))
    return [text for text in texts if _length(text) >= _FEWEST_LETTERS][:_MOST_ROWS]


def runs_of(text: str, most_letters: int = _LETTERS_COMPARED) -> set[str]:
    """Return the runs of letters at the start of a text, ignoring case, spaces and punctuation."""
    letters = _letters(text)[:most_letters]
    return {letters[start : start + _RUN] for start in range(len(letters) - _RUN + 1)}


def are_alike(runs: set[str], others: set[str]) -> bool:
    """Return True if two texts have most of their runs of letters in common."""
    shared = len(runs & others)
    return shared >= _LEAST_OVERLAP * (len(runs) + len(others) - shared)


def search_keys(session: str, answer: Any) -> list[str]:
    """Return the keys under which an answer's long texts are filed within one session."""
    keys: dict[str, None] = {}
    for text in long_texts(answer):
        runs = (run.encode(errors="replace") for run in runs_of(text, _LETTERS_IN_KEYS))
        hashes = (_HASHES.unpack(hashlib.shake_128(run).digest(_HASHES.size)) for run in runs)
        lowest = list(map(min, zip(*hashes, strict=True)))
        for band in range(_KEYS):
            seed = f"{session}|{band}|{lowest[band::_KEYS]}".encode()
            keys[f"text {hashlib.shake_128(seed).hexdigest(8)}"] = None
    return list(keys)


def _letters(text: str) -> str:
    return _NOT_A_LETTER.sub("", text.lower())


def _length(text: str) -> int:
    letters = _letters(text)[:_FEWEST_LETTERS]
    return len(letters) + 2 * len(_WIDE.findall(letters))
