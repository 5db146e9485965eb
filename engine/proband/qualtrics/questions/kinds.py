"""This module chooses the fields for each type of question."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from proband.core import limits
from proband.qualtrics.account import Unsupported, excerpt
from proband.qualtrics.questions import matrices, sliders, text_entry
from proband.qualtrics.questions.entries import options_of, rows_of
from proband.qualtrics.questions.parts import Entry, FieldPlan
from proband.qualtrics.state import ImportState
from proband.qualtrics.survey import SurveyQuestion
from proband.qualtrics.values import count, is_on, keyed, keys_in_order, listed, text

WITHOUT_ANSWER = ("DB", "Timing", "Captcha", "Meta")
"""The types of question that become no field."""

_UNSUPPORTED = {
    "HeatMap": "Proband has no heat map",
    "HotSpot": "Proband has no hot spots",
    "HL": "Proband cannot let people highlight a text",
    "Draw": "Proband cannot take a signature",
}
_FILE_TYPES = {
    "ValidDocumentType": ["pdf", "doc", "docx", "txt", "odt"],
    "ValidSpreadsheetType": ["csv", "xls", "xlsx", "ods"],
    "ValidImageType": ["image/*"],
    "ValidGraphicType": ["image/*"],
    "ValidPDF": ["pdf"],
}


def parts_of(state: ImportState, question: SurveyQuestion, name: str) -> list[FieldPlan]:
    """Return the fields that store a question's answers. Their names start with `name`."""
    if question.type in WITHOUT_ANSWER:
        return []
    if question.type not in _KINDS:
        unknown = f"Proband has no question of the type {excerpt(question.type)}"
        raise Unsupported(_UNSUPPORTED.get(question.type, unknown))
    parts = _KINDS[question.type](state, question, name)
    rows = {row.id: row for part in parts for row in part.rows or filter(None, [part.only_row])}
    is_form = question.type == "TE"
    boxes = [] if is_form else [row for row in rows.values() if row.has_text_box]
    return parts + [_side_box(state, question, name, row) for row in boxes]


def _side_box(state: ImportState, question: SurveyQuestion, name: str, row: Entry) -> FieldPlan:
    own = state.names.new(f"{name}_{row.code}_TEXT")
    state.account.changed(f"The text box of a row stands below the rows now, and fills {own}.")
    settings = {"required": False}
    return FieldPlan(
        "Text", own, question, settings=settings, label=row.wording, only_row=row, is_side_box=True
    )


def _multiple_choice(state: ImportState, question: SurveyQuestion, name: str) -> list[FieldPlan]:
    selector, options = question.selector, options_of(state, question, "Choices")
    if selector == "NPS":
        scale = [replace(one, code=n, recode=n, id=one.id) for n, one in enumerate(options)]
        ends = [
            question.wording("ColumnLabels", key, "Display")
            for key in keys_in_order(question.data, "ColumnLabels")
        ]
        settings = {"min": 0, "max": len(scale) - 1}
        wordings = {"ends": [ends[0], ends[-1]]} if ends[1:] else {}
        return [FieldPlan("Likert", name, question, scale, settings=settings, wordings=wordings)]
    part = FieldPlan("Choices" if selector.startswith("M") else "Choice", name, question, options)
    if any(keyed(option.data, "Image") for option in options):
        part.settings["widget"] = "cards"
    elif selector in ("SAHR", "MAHR"):
        part.settings["widget"] = "row"
    elif selector == "DL":
        part.settings["widget"] = "select"
    elif selector in ("SACOL", "MACOL") and count(question.configuration.get("NumColumns")) > 1:
        part.settings["widget"] = "cards"
        state.account.changed("Its choices are tiles, in as many columns as fit. Look at them.")
    elif selector in ("SB", "MSB"):
        state.account.changed("Its choices are a list, and not a select box. Look at them.")
    if keyed(question.data, "ChoiceGroups"):
        state.account.todo("Its choices were in groups, and are one list now. Check their order.")
    return [part]


def _rank_order(state: ImportState, question: SurveyQuestion, name: str) -> list[FieldPlan]:
    state.account.changed(
        "People rank by pressing the choices in order, and must rank all or none. "
        "Each choice has a column with its place. Try it once."
    )
    return [FieldPlan("Ranking", name, question, rows_of(state, question))]


def _drill_down(state: ImportState, question: SurveyQuestion, name: str) -> list[FieldPlan]:
    levels, options = rows_of(state, question), options_of(state, question, "Answers")
    if len(levels) > 1:
        state.account.todo("Its menus have become one menu, with one column. Check its choices.")
        options = [o for o in options if o.wording[""].count("~") >= len(levels) - 1] or options
    settings = {"widget": "select"}
    return [FieldPlan("Choice", name, question, options, levels[-1:], settings)]


def _pick_group_rank(state: ImportState, question: SurveyQuestion, name: str) -> list[FieldPlan]:
    names = enumerate(map(text, listed(question.data.get("Groups"))))
    groups = [Entry(str(n), n, n, {"": words}, {}) for n, words in names]
    if not groups:
        raise Unsupported("it has no groups")
    if len(groups) == 1:
        state.account.todo("People tick items, and neither drag nor order them. Check its wording.")
        return [FieldPlan("Choices", name, question, rows_of(state, question))]
    state.account.todo(
        "People choose a group for each item from a grid, without dragging. "
        "The order within a group is not asked. Check that this serves."
    )
    return [
        FieldPlan("Choice", name, question, groups, rows_of(state, question), {"required": False})
    ]


def _file_upload(state: ImportState, question: SurveyQuestion, name: str) -> list[FieldPlan]:
    settings: dict[str, Any] = {"max_mb": limits.ANY_UPLOAD_MB}
    kind = text(question.validation.get("ContentType"))
    if question.rule not in ("", "None"):
        settings |= {"types": _FILE_TYPES[kind]} if kind in _FILE_TYPES else {}
        state.account.todo("It took only some kinds of file. Check the list of those allowed.")
    if question.selector != "FileUpload" or is_on(question.configuration.get("VideoUpload")):
        state.account.todo("People attach a file, and cannot record one here. Check its wording.")
    state.account.changed(
        "Its column has the file's place in a zip archive, and no link. "
        "Export the uploads to get that archive."
    )
    return [FieldPlan("Upload", name, question, settings=settings)]


_KINDS: Mapping[str, Callable[[ImportState, SurveyQuestion, str], list[FieldPlan]]] = {
    "MC": _multiple_choice,
    "TE": text_entry.text_entry,
    "Matrix": matrices.matrix,
    "SBS": matrices.side_by_side,
    "Slider": sliders.slider,
    "SS": sliders.graphic_slider,
    "CS": sliders.constant_sum,
    "RO": _rank_order,
    "DD": _drill_down,
    "PGR": _pick_group_rank,
    "FileUpload": _file_upload,
}
