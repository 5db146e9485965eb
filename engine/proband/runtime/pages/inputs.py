"""Picks the inputs and files of a submission that belong to a page's fields.

The sender chooses the inputs' names, so without this they could store any amount under new ones.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from proband.core import limits
from proband.core.errors import StudyError
from proband.core.ids import field_of
from proband.study.fields.base import Attachment, Field
from proband.study.forms.view import OPT_OUT, OTHER, TOUCHED, FormData
from proband.study.keys import key_text
from proband.study.steps.page import Page
from proband.study.text.renderer import Renderer, is_function


def own_inputs(page: Page, typed: FormData) -> dict[str, list[str]]:
    """Return the inputs of the page's fields.

    A study's own template may add a small input to a field, so a few unknown names are kept too.
    """
    fields = {field.name: field for field in page.fields}
    kept, spare = {}, limits.UNKNOWN_INPUT_CHARS
    rows: dict[str, set[str] | None] = {}
    for name, texts in typed.items():
        if (field := fields.get(field_of(name))) is None:
            continue
        if name != field.name:
            if field.name not in rows:
                rows[field.name] = _row_names(field)
            known = rows[field.name]
            if not (known is None or name in known or _row_of(name, field) in known):
                size = len(name) + sum(len(text) + 1 for text in texts)
                if size > spare:
                    continue
                spare -= size
        kept[name] = list(texts)
    return kept


def own_files(
    page: Page, files: Mapping[str, Attachment], forms: Iterable[FormData], renderer: Renderer
) -> dict[str, Attachment]:
    """Return the files that were sent for a row of one of the page's uploads.

    Rows that a function gives count if they appear with any of the inputs in `forms`.
    """
    uploads = [_row_names(field) for field in page.fields if field.upload_bytes()]
    known = {name for rows in uploads for name in rows or ()}
    if None in uploads:
        for typed in forms:
            with suppress(StudyError):  # It is reported when the page is checked or shown.
                shown = page.form(typed, renderer).questions().values()
                known |= {row.name for q in shown for row in q.inputs if q.kind == "upload"}
    return {name: file for name, file in files.items() if name in known}


def _row_of(name: str, field: Field) -> str:
    """Return the name of the row that an input such as `grid__a__other` belongs to."""
    suffixes = (f"__{suffix}" for suffix in (OTHER, OPT_OUT, TOUCHED, *field.text_boxes.values()))
    return next((name.removesuffix(end) for end in suffixes if name.endswith(end)), name)


def _row_names(field: Field) -> set[str] | None:
    """Return the names of a field's inputs, or None if they differ from player to player."""
    if field.each is None:
        return {field.name}
    if is_function(field.each):
        return None
    return {f"{field.name}__{key_text(key)}" for key in field.each}
