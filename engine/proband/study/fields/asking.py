"""Turns a field into the `Question` that one player sees."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from proband.core.errors import Unanswered
from proband.study.fields.common_keywords import ASK, check_value
from proband.study.fields.listed import token_of
from proband.study.fields.revising import earlier_answer
from proband.study.forms.view import OPT_OUT, FormData, Input, Option, Question
from proband.study.keys import is_simple, key_text, keyed_rows
from proband.study.text.renderer import UNSET, Renderer, is_function
from proband.study.text.templates import visible_text

if TYPE_CHECKING:
    from proband.study.fields.base import Field


def build_question(field: "Field", typed: FormData, renderer: Renderer) -> Question:
    """Render a field's texts and rows for one player."""
    each = field.each is not None
    per_row = each and field.label_per_row
    heading = Markup() if per_row else renderer.html(field.label)
    if each:
        rows = [
            Input(
                f"{field.name}__{key_text(key)}", _row_label(field, key, item, renderer), key, item
            )
            for key, item in keyed_rows(renderer.value(field.each)).items()
            if not field.rows_if or renderer.value(field.rows_if, key)
        ]
        if field.rows_if and not rows:
            raise Unanswered("has no row to show.")  # This hides the question.
    else:
        rows = [Input(field.name, heading)]
    listed = tuple(row.key for row in rows) if field.shuffle_rows else ()
    if field.shuffle_rows:
        # A draw per row keeps the order of the others when the list changes.
        purpose = f"rows of {field.revises or field.name}"
        free = [row for row in rows if row.key not in field.pinned_rows]
        free.sort(key=lambda r: renderer.source.draw_once(f"{purpose}:{key_text(r.key)}").random())
        moved = iter(free)
        rows = [row if row.key in field.pinned_rows else next(moved) for row in rows]
    required = renderer.value(field.required)
    question = Question(
        name=field.name,
        kind=field.kind,
        widget=field.widget,
        html=heading,
        help=renderer.html(field.help) if field.help else Markup(),
        required=bool(required) and required != ASK,
        inputs=tuple(_complete(field, field.prepare(r, typed, renderer), renderer) for r in rows),
        repeated=each,
        submits=field.submits,
        reminds=required == ASK,
        listed_rows=listed,
        has_default=field.default is not None,
        has_text_boxes=bool(field.text_boxes),
    )
    return field.finish(question, renderer)


def _complete(field: "Field", row: Input, renderer: Renderer) -> Input:
    """Return a prepared row with its opt-outs, placeholder, default and earlier answer."""
    if field.opt_out:
        opt_outs = tuple(
            Option(value, f"_{OPT_OUT}:{token_of(value)}", renderer.html(label, row.item))
            for value, label in field.opt_out
        )
        row = replace(row, opt_outs=opt_outs, opt_out_apart=not field.picks_one)
    if field.placeholder:
        row = replace(row, placeholder=visible_text(renderer.html(field.placeholder, row.item)))
    if field.default is not None:
        default = field.for_row(field.default, row, renderer)
        texts: list[str] = []
        if default is not None and default is not UNSET:
            check_value(field, {row.key: default} if row.key is not None else default, "default=")
            texts = field.to_form(row, default, renderer.language)[row.name]
        row = replace(row, default=tuple(texts))
    if field.revises:
        row = replace(row, earlier=earlier_answer(field.revises, row, renderer))
    return row


def _row_label(field: "Field", key: Any, item: Any, renderer: Renderer) -> Markup:
    if field.label_per_row:
        return renderer.html(field.label, item)
    if isinstance(item, str) and not is_function(field.each):
        return renderer.html(item)
    return renderer.plain(item if is_simple(item) else key)
