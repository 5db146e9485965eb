"""Defines `Recording`, the field for a spoken answer."""

import math
from dataclasses import replace
from typing import Unpack

from markupsafe import Markup

from proband.core import limits
from proband.study.builder_options import BuilderForm
from proband.study.fields.base import CommonArguments
from proband.study.fields.upload import Upload
from proband.study.forms.view import Question
from proband.study.text.built_in import built_in
from proband.study.text.renderer import Label, Renderer, ValueOrFunction

NO_MICROPHONE = "no_microphone"
_ENDINGS = ("webm", "ogg", "m4a", "mp3", "wav")
_MB_A_SECOND = 0.02
"""This is more than twice what the page asks for, since a browser may ignore that."""


class Recording(Upload):
    """Records a spoken answer with the participant's microphone, and stores it as a file.

        Recording("story", "Please retell the story.", max_seconds=60)

    They can listen to it, and record it again. Someone without a microphone ticks a box instead. A
    voice reveals who is speaking, so the answer is personal unless you set `personal=False`.
    """

    builder_form = BuilderForm(None)
    widget = "recording"

    def __init__(
        self,
        name: str,
        label: Label = "",
        required: ValueOrFunction = True,
        *,
        max_seconds: float = 120,
        **common: Unpack[CommonArguments],
    ) -> None:
        self.name, most = name, limits.RECORDING_SECONDS
        if type(max_seconds) not in (int, float) or not 1 <= max_seconds <= most:
            raise self.error(f"{self} has max_seconds={max_seconds!r}.\nGive from 1 to {most}.")
        self.max_seconds = max_seconds
        common.setdefault("personal", True)
        common.setdefault("opt_out", {NO_MICROPHONE: built_in("en")[NO_MICROPHONE]})
        max_mb = 1 + math.ceil(max_seconds * _MB_A_SECOND)
        super().__init__(name, label, required, types=_ENDINGS, max_mb=max_mb, **common)

    def finish(self, question: Question, renderer: Renderer) -> Question:
        question = super().finish(question, renderer)
        own = Markup.escape(renderer.language.message(NO_MICROPHONE))
        english = built_in("en")[NO_MICROPHONE]
        inputs = tuple(
            replace(
                row,
                opt_outs=tuple(
                    replace(one, html=own) if one.label == english else one for one in row.opt_outs
                ),
            )
            for row in question.inputs
        )
        hints = {**question.hints, "max_seconds": self.max_seconds}
        return replace(question, inputs=inputs, hints=hints)
