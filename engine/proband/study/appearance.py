"""Checks a study's `logo=` and `accent=`, and derives readable colours from the accent."""

import colorsys
import os
import re
from dataclasses import dataclass
from pathlib import PurePath

from proband.core.errors import UsageError

_PICTURE_ENDINGS = (".svg", ".png", ".jpg", ".jpeg", ".gif", ".webp")
_WHITE, _BLACK, _DARK_CARD = "#ffffff", "#000000", "#1b1f27"
# WCAG asks for a contrast of 4.5. These leave room for the tinted boxes in which links may stand.
_ON_WHITE, _ON_DARK_CARD = 5.6, 6.5
_STEPS = 100


@dataclass(frozen=True)
class Accent:
    """Holds the author's colour, and the colours that go with it, each like "#1f5fbf"."""

    given: str
    on_given: str
    """Black or white, for a button's text."""
    light: str
    """The colour, made as dark as text on a light page needs."""
    dark: str
    """The colour, made as light as text on a dark page needs."""


def checked_logo(given: object) -> str | None:
    """Return the logo's path within static/. Whether the file exists is checked on loading."""
    if given is None:
        return None
    path = PurePath(given).as_posix() if isinstance(given, os.PathLike) else given
    if not isinstance(path, str) or "://" in path or not path.lower().endswith(_PICTURE_ENDINGS):
        raise UsageError(
            f"has logo={given!r:.80}, which is not a picture's file.\n"
            'Put an SVG, PNG, JPEG, GIF or WebP file into static/, and give its name: "logo.png".'
        )
    return path.removeprefix("static/")


def checked_accent(given: object) -> Accent | None:
    """Return the colours for `accent=`. Raise `UsageError` if it is not a colour's code."""
    if given is None:
        return None
    if not isinstance(given, str) or not re.fullmatch(r"#(?:[0-9a-fA-F]{3}){1,2}", given):
        raise UsageError(
            f"has accent={given!r:.80}, which is not a colour's code.\n"
            'Write # and six digits or letters from a to f, such as "#00695c".'
        )
    code = (given if len(given) == 7 else "#" + "".join(2 * c for c in given[1:])).lower()
    return Accent(
        code,
        max(_WHITE, _BLACK, key=lambda text: _contrast(code, text)),
        _readable(code, _WHITE, _ON_WHITE, lightness=0),
        _readable(code, _DARK_CARD, _ON_DARK_CARD, lightness=1),
    )


def _readable(code: str, background: str, least: float, lightness: float) -> str:
    """Move a colour towards `lightness`, keeping its hue, until its contrast is `least`."""
    hue, start, saturation = colorsys.rgb_to_hls(*_channels(code))
    for step in range(1, _STEPS + 1):
        if _contrast(code, background) >= least:
            break
        moved = colorsys.hls_to_rgb(hue, start + (lightness - start) * step / _STEPS, saturation)
        code = "#" + bytes(round(255 * channel) for channel in moved).hex()
    return code


def _channels(code: str) -> list[float]:
    return [channel / 255 for channel in bytes.fromhex(code[1:])]


def _contrast(one: str, other: str) -> float:
    """Return the ratio of contrast between two colours, from 1 to 21, as WCAG 2 defines it."""
    darker, lighter = sorted(map(_luminance, (one, other)))
    return (lighter + 0.05) / (darker + 0.05)


def _luminance(code: str) -> float:
    red, green, blue = (
        c / 12.92 if c <= 0.04045 else float(((c + 0.055) / 1.055) ** 2.4) for c in _channels(code)
    )
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue
