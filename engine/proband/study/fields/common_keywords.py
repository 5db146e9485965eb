"""Describes the keywords of every field to the builder, and checks what an author gave for them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from proband.core.errors import UsageError
from proband.study.builder_options import CONDITION, WHICH_LINES, Argument, BuilderForm
from proband.study.text.renderer import UNSET, is_function

if TYPE_CHECKING:
    from proband.study.fields.base import Field

ASK = "ask"
"""The value of `required=` for an optional question that is pointed out once if it is empty."""

COMMON_FORM = BuilderForm(
    None,
    Argument("label", "Question", "label", start="Your question"),
    Argument("name", "Name in the data", "variable", start="answer", needed=True),
    Argument(
        "required",
        "An answer is",
        "pick",
        among={True: "Required", ASK: "Optional, with one reminder", False: "Optional"},
    ),
    Argument("each", "Rows", "options", "Ask once for each line, as a grid."),
    Argument("shuffle_rows", "Rows in a random order", "flag", rare=True),
    Argument("pinned_rows", "Rows that keep their place", "options", WHICH_LINES, rare=True),
    Argument(
        "rows_if",
        "Show a row only if",
        "formula",
        'In it, row stands for the row or its code, as in: row in player.get("brands", [])',
        rare=True,
        second="row",
    ),
    Argument(
        "opt_out",
        "Offer instead of an answer",
        "options",
        "One on each line, such as: Don't know. These never count in a mean.",
        rare=True,
    ),
    Argument(
        "default", "Filled in at first", "amount", 'Such as 50, "B" or ["A", "B"].', rare=True
    ),
    Argument(
        "revises",
        "Asks again for",
        "variable",
        "The name of an earlier question of the same kind. Its answer is shown, and kept.",
        rare=True,
    ),
    Argument("help", "Hint", "label", rare=True),
    Argument("show_if", "Show only if", "formula", CONDITION, rare=True),
    Argument(
        "correct",
        "Correct answer",
        "formula",
        'To check understanding, such as 4 or "B".',
        rare=True,
    ),
    Argument(
        "valid_if",
        "Accept the answer only if",
        "formula",
        "Such as player.high > player.low. It can use all answers on this page.",
        rare=True,
    ),
    Argument("refusal", "Message for a wrong or refused answer", "line", rare=True),
    Argument("personal", "Personal: keep it out of exports and prompts", "flag", rare=True),
)


def contradiction(field: "Field") -> str | None:
    """Say which of the keywords of every field cannot work here, and what to do."""
    if not isinstance(field.shuffle_rows, bool):
        return f"has shuffle_rows={field.shuffle_rows!r}.\nGive True or False."
    if field.shuffle_rows and field.each is None:
        return "has shuffle_rows= but no rows.\nGive it each=[...], or remove shuffle_rows=."
    if field.rows_if and field.each is None:
        return "has rows_if= but no rows.\nGive it each=[...], or use show_if=."
    if field.pinned_rows and not field.shuffle_rows:
        return (
            "has pinned_rows=, but its rows never move.\n"
            "Give it shuffle_rows=True, or remove pinned_rows=."
        )
    if field.opt_out and field.correct is not UNSET:
        return (
            "has both correct= and opt_out=, so people could pass it without being right.\n"
            "Remove one of them."
        )
    if field.placeholder is not None and not field.takes_placeholder:
        return "has placeholder=, but no box for a text or a number.\nUse help= for a hint."
    if field.revises is not None and not isinstance(field.revises, str):
        return f'has {field.revises} for revises=.\nGive its name in quotes, such as "guess".'
    if field.spread == "file" and not (field.default is None and field.revises is None):
        return "asks for a file, so it can have neither default= nor revises=.\nRemove it."
    return None


def check_constants(field: "Field") -> None:
    """Raise an error if `correct=` or `default=` is a value that the field would refuse.

    The page that holds the field calls this, once the field is complete.
    """
    with field.reporting_errors():
        if field.correct is not UNSET and not is_function(field.correct):
            check_value(field, field.correct, "correct=")
        if field.default is None or is_function(field.default):
            return
        check_value(field, field.default, "default=")
        by_row = field.each is not None and isinstance(field.default, Mapping)
        for value in field.default.values() if by_row else [field.default]:
            if value is not None and not field.accepts(value):
                raise UsageError(
                    f"has default={value!r}, which it would refuse as an answer.\n"
                    "Change the default, or the field's limits."
                )


def check_value(field: "Field", value: Any, argument: str) -> None:
    """Raise an error if the field cannot store a value that the author gave as `argument`.

    For a field with rows, the value may be a dict by row.
    """
    values = [value]
    if field.each is not None and isinstance(value, Mapping):
        values = list(value.values())
        for key in value.keys() - field.each.keys() if isinstance(field.each, dict) else ():
            raise UsageError(
                f"has {argument} for the row {key!r}.\nIts rows are {list(field.each)}."
            )
    for one in values:
        if one is not None and not field.fits(one):
            raise UsageError(
                f'has {one!r} as {argument} for "{field.name}", which stores no such value.\n'
                "Give a value as the field would store it, not its label."
            )
