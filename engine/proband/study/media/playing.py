"""Defines `Sound` and `Video`, which play a stimulus and store how much of it was played."""

import json
import random
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar

from proband.core.codebook import Variable
from proband.core.errors import UsageError
from proband.study.builder_options import BuilderForm
from proband.study.fields.base import AnswerSchema, Field, InvalidAnswer
from proband.study.fields.captured import read_json
from proband.study.forms.view import FormData, Input, Question
from proband.study.hosts import origin_of
from proband.study.media.pictures import data_url, media_type
from proband.study.text.language import Language
from proband.study.text.renderer import Label, Renderer, ValueOrFunction, is_function

_COUNTS = {"plays": "Times started", "played_seconds": "Seconds played"}
_LARGEST_COUNT = 10**6


class MediaField(Field):
    """Holds what `Sound` and `Video` share. The answer is True if it was played to its end.

    The page's script sends one JSON object with `finished`, `failed`, `plays` and `played_seconds`.
    """

    kind = "played"
    widget = "media"
    blank_key = "play_through"
    element: ClassVar[str]
    """The HTML element that plays it, which is also the family of its media types."""
    usual_format: ClassVar[str]

    def __init__(
        self,
        name: str,
        label: Label = "",
        required: ValueOrFunction = True,
        *,
        file: ValueOrFunction,
        once: bool = False,
        format: str | None = None,
        help: Label | None = None,
        show_if: ValueOrFunction = True,
    ) -> None:
        super().__init__(name, label, required, help=help, show_if=show_if)
        if not (isinstance(file, str) or is_function(file)):
            raise self.error(
                f"{self} has file={file!r:.60}.\nName a file in static/, or give a function."
            )
        self.file, self.once = file, once
        with self.reporting_errors():
            self.media_type = media_type(format or self.usual_format, self.element)

    def static_file(self) -> str | None:
        """Return the file's path within `static/`, if it is the same for everyone."""
        is_own = isinstance(self.file, str) and "{" not in self.file and not origin_of(self.file)
        return self.file.removeprefix("static/") if is_own else None

    def finish(self, question: Question, renderer: Renderer) -> Question:
        file = renderer.value(self.file)
        if isinstance(self.file, str):
            file = renderer.plain_text(file)
        if not isinstance(file, str):
            source = data_url(file, self.media_type)
        elif origin_of(file):
            source = file
        elif renderer.texts.has_static(file := file.removeprefix("static/")):
            source = renderer.texts.static(file)
        else:
            raise UsageError(f'has no file "{file:.100}".\nPut it in the folder static/.')
        hints: dict[str, Any] = {"element": self.element, "source": source, "once": self.once}
        hints["version"] = zlib.crc32(source.encode())
        return replace(question, hints=hints)

    def is_blank(self, row: Input, typed: FormData) -> bool:
        sent = _sent(row, typed)
        return not (sent.get("finished") is True or sent.get("failed") is True)

    def blank(self) -> Any:
        return False

    def parse(self, row: Input, typed: FormData, renderer: Renderer) -> Any:
        return _sent(row, typed).get("finished") is True

    def measurements(self, row: Input, typed: FormData) -> Mapping[str, Any]:
        sent = _sent(row, typed)
        counts = {name: sent.get(name, 0) for name in _COUNTS}
        fitting = {
            name: count if type(count) in (int, float) and 0 <= count < _LARGEST_COUNT else None
            for name, count in counts.items()
        }
        return fitting | {"failed": sent.get("failed") is True}

    def sample(self, row: Input, rng: random.Random, renderer: Renderer) -> Any:
        return True

    def to_form(self, row: Input, value: Any, language: Language) -> dict[str, list[Any]]:
        finished = value is True or str(value).lower() in ("1", "true", "yes")
        return {row.name: [json.dumps({"finished": finished, "plays": int(finished)})]}

    def answer_schema(self, row: Input, renderer: Renderer) -> AnswerSchema | None:
        return None

    def describe(self, variable: Variable) -> Iterator[Variable]:
        yield replace(variable, label=f"Played to its end: {variable.label or self.name}")
        for suffix, label in _COUNTS.items():
            yield Variable(f"{self.name}__{suffix}", suffix, f"{label}: {self.name}")
        yield Variable(f"{self.name}__failed", "failed", f"The browser could not play {self.name}")

    def dynamic_arguments(self) -> Iterator[ValueOrFunction]:
        yield from (*super().dynamic_arguments(), self.file)

    @property
    def constant(self) -> bool:
        return False


class Sound(MediaField):
    """Plays a sound when the participant presses Play, and stores how much of it they heard.

        Sound("tone", "Please listen.", file="tone.mp3", once=True)

    They must play it to its end, unless it has `required=False`. With `once`, they cannot repeat
    it. `file` may be a function of the player that returns a file's name, or the sound as bytes.
    """

    builder_form = BuilderForm(None)
    element = "audio"
    usual_format = "wav"


class Video(MediaField):
    """Plays a video when the participant presses Play. It has the keywords of `Sound`.

    The file is in `static/`, or on a website that the study allows:

        Video("advert", "Please watch this.", file="advert.mp4")
    """

    builder_form = BuilderForm(None)
    element = "video"
    usual_format = "mp4"


def _sent(row: Input, typed: FormData) -> dict[str, Any]:
    """Return what the page's script has sent, or nothing if that cannot be read."""
    try:
        sent = read_json("".join(typed.get(row.name, ())))
    except InvalidAnswer:
        sent = None
    return sent if isinstance(sent, dict) else {}
