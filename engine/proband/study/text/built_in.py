"""This module reads Proband's own messages from `messages/`, and finds the file for a language."""

import re
import tomllib
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path

from babel.core import get_global

PLACEHOLDER = re.compile(r"\{(\w+)\}")
PLURAL_FORMS = ("zero", "one", "two", "few", "many", "other")
"""These are CLDR's names for plural forms. Each language uses "other" and some of the rest."""

_FOLDER = Path(__file__).parent / "messages"


@cache
def built_in_languages() -> tuple[str, ...]:
    """Return the codes of the languages in which Proband has its messages."""
    return tuple(sorted(path.stem for path in _FOLDER.glob("*.toml")))


@cache
def built_in(code: str) -> dict[str, str]:
    """Return Proband's own messages by key, or an empty dict if it lacks that language.

    A message with a count also has a key for each plural form, such as "digits.few". The form
    "other" stands in for those that the language does not use, and for the message as a whole.
    """
    name = _file_for(code)
    if name is None:
        return {}
    messages = {}
    for key, text in tomllib.loads((_FOLDER / f"{name}.toml").read_text("utf-8")).items():
        if isinstance(text, str):
            messages[key] = text
        else:
            messages[key] = text["other"]
            messages |= {f"{key}.{form}": text.get(form, text["other"]) for form in PLURAL_FORMS}
    return messages


@cache
def counted_messages() -> dict[str, str]:
    """Return the keys of the messages with plural forms, each with the placeholder that counts."""
    english = built_in("en")
    return {
        key: PLACEHOLDER.findall(text)[0]
        for key, text in english.items()
        if f"{key}.other" in english
    }


def best_match(wishes: Iterable[str], offered: Collection[str]) -> str | None:
    """Return the offered code that fits the first wish whose language is offered, or None.

    Among several codes for that language, the script matters most: "zh-TW" gets "zh_Hant".
    """
    for wish in map(_normalized, wishes):
        language = wish.partition("_")[0]
        scores = {
            code: (
                own == wish,
                _script(own) == _script(wish),
                own == _parent(wish),
                own == language,
            )
            for code in offered
            if (own := _normalized(code)).partition("_")[0] == language
        }
        if scores:
            return max(scores, key=scores.__getitem__)
    return None


def _file_for(code: str) -> str | None:
    """Return the name of the file for a language code. It is never one in another script."""
    name = best_match([code], built_in_languages())
    return name if name and _script(name) == _script(_normalized(code)) else None


def _normalized(code: str) -> str:
    """Spell a code as CLDR does: "zh-hant-tw" becomes "zh_Hant_TW"."""
    language, *rest = code.replace("-", "_").split("_")
    return "_".join([language.lower(), *(p.title() if len(p) == 4 else p.upper() for p in rest)])


def _script(code: str) -> str:
    """Return the script that a code names, or else the usual one for its language and region."""
    likely = get_global("likely_subtags")
    full = f"{code}_{likely.get(code) or likely.get(code.partition('_')[0], '')}"
    return next((part for part in full.split("_") if len(part) == 4 and part.istitle()), "")


def _parent(code: str) -> str | None:
    """Return the regional variety that a region follows, such as "pt_PT" for "pt_AO"."""
    return get_global("parent_exceptions").get(code)
