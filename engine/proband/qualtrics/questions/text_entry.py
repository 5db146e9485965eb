"""This module chooses the fields for text entry and forms, by what their validation accepts."""

from dataclasses import replace

from proband.qualtrics.account import excerpt
from proband.qualtrics.expressions.piped import PIPE
from proband.qualtrics.questions.entries import rows_of
from proband.qualtrics.questions.parts import FieldPlan
from proband.qualtrics.state import ImportState
from proband.qualtrics.survey import SurveyQuestion
from proband.qualtrics.values import count, is_on, keyed, number, text

_SHAPES = {
    **dict.fromkeys(("ValidUSZip", "USZip"), "us_zip"),
    **dict.fromkeys(("ValidUSPhone", "USPhone"), "us_phone"),
    "ValidTextOnly": "letters",
}
_MOST_DECIMALS = 10


def text_entry(state: ImportState, question: SurveyQuestion, name: str) -> list[FieldPlan]:
    if question.selector == "FORM":
        return _form(state, question, name)
    if question.selector == "PW":
        state.account.changed("What people type is shown, and not hidden as a password. Try it.")
    if question.selector == "AUTO":
        state.account.todo("It no longer suggests answers. Consider a menu of choices instead.")
    is_long = question.selector in ("ML", "ESTB")
    return [typed_part(state, question, name, "LongText" if is_long else "Text")]


def _form(state: ImportState, question: SurveyQuestion, name: str) -> list[FieldPlan]:
    """Return one field with rows, or a field for each row if the rows take different answers."""
    rows, parts = rows_of(state, question), []
    for row in rows:
        is_tall = count(row.data.get("InputHeight")) > 40
        content = text(row.data.get("TextEntryValidation"))
        part = typed_part(state, question, name, "LongText" if is_tall else "Text", content)
        if is_on(row.data.get("TextEntryForceResponse")):
            part.settings["required"] = True
        parts.append(part)
    if all((one.type, one.settings) == (parts[0].type, parts[0].settings) for one in parts):
        return [replace(parts[0], rows=rows)]
    state.account.remark(
        f"Its rows differ, so each is a question of its own, like {name}_{rows[0].code}."
    )
    return [
        replace(part, name=state.names.new(f"{name}_{row.code}"), label=row.wording, only_row=row)
        for part, row in zip(parts, rows, strict=True)
    ]


def typed_part(
    state: ImportState, question: SurveyQuestion, name: str, kind: str = "Text", content: str = ""
) -> FieldPlan:
    """Return the field for a text box. `content` replaces the question's own kind of content."""
    rules, part = question.validation, FieldPlan(kind, name, question)
    content = content or (text(rules.get("ContentType")) if question.rule == "ContentType" else "")
    detail = {"ValidZip": "ValidZipType", "ValidPhone": "ValidPhoneType"}.get(content, "")
    content = text(rules.get(detail)) or {"ValidZip": "USZip", "ValidPhone": "USPhone"}.get(
        content, content
    )
    if content == "ValidNumber":
        return _number(question, name)
    if content == "ValidEmail":
        part.type = "Email"
    elif content == "ValidDate":
        part.type = "Date"
        state.account.changed("People pick a date, which is stored like 2024-03-31. Try it.")
    elif content in _SHAPES:
        part.settings["shape"] = _SHAPES[content]
    elif content not in ("", "None"):
        state.account.todo(f"Its check {excerpt(content)} is left out. Any text is accepted.")
    least, most = count(rules.get("MinChars")), count(rules.get("TotalChars"))
    if part.type != "Date" and question.rule in ("MinChar", "CharRange") and least:
        part.settings |= {"min": least, "required": True}
    if part.type != "Date" and question.rule in ("TotalChar", "MaxChar", "CharRange") and most:
        part.settings["max"] = most
    return part


def _number(question: SurveyQuestion, name: str) -> FieldPlan:
    limits = keyed(question.validation, "ValidNumber") if question.rule == "ContentType" else {}
    decimals = number(limits.get("NumDecimals"))
    part = FieldPlan("Integer" if decimals == 0 else "Number", name, question)
    if decimals and 0 < decimals <= _MOST_DECIMALS:
        part.settings["step"] = float(f"1e-{int(decimals)}")
    for key in ("min", "max"):
        written = text(limits.get(key.title()))
        if PIPE.search(written):
            part.formulas[key] = written
        elif number(written) is not None:
            part.settings[key] = number(written)
    return part
