"""Defines `Picture`, and puts what study code has drawn or synthesised into a page's HTML."""

import base64
import mimetypes
from collections.abc import Callable
from functools import cache
from typing import Any

from markupsafe import Markup

from proband.core import limits
from proband.core.errors import UsageError

_SVG = "image/svg+xml"


class Picture:
    """Shows a picture that a function of yours makes, such as a chart. No file is written.

    The function gets the player, and returns the picture as bytes, or as text for an SVG:

        Page("result", Picture(draw_chart, "Your earnings in each round", format="png"))

    The second argument describes the picture for screen readers and language models.
    """

    def __init__(
        self, fn: Callable[[Any], bytes | str], description: str, *, format: str = "png"
    ) -> None:
        if not callable(fn):
            raise UsageError(
                f"Picture has {fn!r:.60} as its first argument.\n"
                "Give a function. To show a file, write ![description](static/cat.png) in a text."
            )
        self.__wrapped__ = fn  # Checks of the study read this function's source.
        self.description, self.media_type = description, media_type(format, "image")

    def __call__(self, player: Any) -> Markup:
        source = data_url(self.__wrapped__(player), self.media_type)
        return Markup('<img src="{}" alt="{}">').format(source, self.description)


def media_type(format: str, family: str) -> str:
    """Return the media type of a format such as "png". `family` is "image", "audio" or "video"."""
    found = _types().get(str(format).lower().lstrip("."), "")
    if not found.startswith(family):
        example = {"image": "png", "audio": "wav", "video": "mp4"}[family]
        raise UsageError(f'There is no {family} format {format!r}.\nGive one such as "{example}".')
    return found


@cache
def _types() -> dict[str, str]:
    """Return the media type of each format. Only a study with media pays for reading the table."""
    known = {ending[1:]: kind for ending, kind in mimetypes.MimeTypes().types_map[True].items()}
    return known | {"webp": "image/webp", "ogg": "audio/ogg", "wav": "audio/wav"}


def data_url(content: object, kind: str) -> str:
    """Return an address that holds a file's content itself."""
    if isinstance(content, str) and kind == _SVG:
        content = content.encode()
    is_undeclared_svg = isinstance(content, bytes) and content.startswith(b"<") and kind != _SVG
    if not isinstance(content, bytes | bytearray) or is_undeclared_svg:
        raise UsageError(
            f"has a function that returned {content!r:.60} as its {kind}.\n"
            'Return bytes, such as the getvalue() of an io.BytesIO. An SVG needs format="svg".'
        )
    if len(content) > limits.MADE_MEDIA_BYTES:
        raise UsageError(
            f"makes a file of more than {limits.MADE_MEDIA_BYTES // limits.MB} MB.\n"
            "Make it smaller, or put it into static/."
        )
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
