"""Shows an earlier answer beside the field that asks for it again, with `revises=`."""

from collections.abc import Mapping
from typing import Any

from markupsafe import Markup, escape

from proband.core.codebook import Variable
from proband.study.forms.view import Input
from proband.study.text.masked import MASK, Masked
from proband.study.text.renderer import Renderer


def earlier_answer(name: str, row: Input, renderer: Renderer) -> Markup:
    """Return a sentence with this row's answer to the field `name`, or nothing if it has none."""

    def write() -> Markup:
        value = renderer.player.get(name)
        if isinstance(value, Mapping) and row.key is not None:
            value = value.get(row.key)
        if not isinstance(value, Masked) and value in (None, []):
            return Markup()
        words = MASK if isinstance(value, Masked) else _in_words(value, row, renderer)
        return escape(renderer.language.message("earlier_answer", answer=words))

    return renderer.source.render_text(write)


def _in_words(value: Any, row: Input, renderer: Renderer) -> str:
    """Write an answer as the participant gave it: by its option's label, or with its unit."""
    language = renderer.language
    if isinstance(value, list):
        return language.show_several([_in_words(one, row, renderer) for one in value])
    for option in row.options:
        if option.value == value:
            return option.label
    if isinstance(value, bool):
        return language.message("yes" if value else "no")
    return f"{language.show(value)} {row.unit}".strip()


def mismatch(earlier: Variable, later: Variable) -> str | None:
    """Say why two fields' answers cannot be compared, and what to do. Return None if they can."""
    same = "Ask it with the same kind of field, rows and options."
    if earlier.kind != later.kind:
        return f"is another kind of field.\n{same}"
    if earlier.repeated != later.repeated or _differ(earlier.rows, later.rows):
        return f"has other rows.\n{same}"
    if _differ(earlier.options, later.options):
        return f"has other options.\n{same}"
    if earlier.personal and not later.personal:
        return "is personal.\nGive both personal=True."
    return None


def _differ(earlier: Any, later: Any) -> bool:
    """Return True if two lists of rows or options are both known, and have different keys."""
    return earlier is not None and later is not None and set(earlier) != set(later)
