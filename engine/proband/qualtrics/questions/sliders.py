"""This module chooses the fields for sliders, stars and constant sums."""

from dataclasses import replace
from decimal import Decimal
from typing import Any

from proband.qualtrics.expressions.piped import PIPE
from proband.qualtrics.questions.entries import entries_of, options_of, rows_of
from proband.qualtrics.questions.parts import Entry, FieldPlan
from proband.qualtrics.state import ImportState
from proband.qualtrics.survey import SurveyQuestion
from proband.qualtrics.texts.cleaning import plain_words
from proband.qualtrics.values import count, is_on, keys_in_order, number, text

_MOST_LABELS = 11
_MOST_DECIMALS = 6


def slider(state: ImportState, question: SurveyQuestion, name: str) -> list[FieldPlan]:
    options = question.configuration
    part = (
        _stars(state, question, name)
        if question.selector == "STAR"
        else _line(state, question, name)
    )
    if is_on(options.get("NotApplicable")):
        wording = question.wording("Labels", "NA", "Display")
        part.wordings["opt_out"] = [wording if wording[""] else {"": "Not Applicable"}]
    return [_with_rows(part, rows_of(state, question))]


def _with_rows(part: FieldPlan, rows: list[Entry]) -> FieldPlan:
    """Give a field its rows. A single row without words is the field itself."""
    first = rows[0]
    has_words = (
        plain_words(first.wording[""]) or "<img" in first.wording[""] or first.data.get("Image")
    )
    is_bare = len(rows) == 1 and not (has_words or first.has_text_box)
    return replace(part, only_row=first) if is_bare else replace(part, rows=rows)


def _line(state: ImportState, question: SurveyQuestion, name: str) -> FieldPlan:
    options, part = question.configuration, FieldPlan("Slider", name, question)
    low, high = number(options.get("CSSliderMin")) or 0, number(options.get("CSSliderMax"))
    high = 100 if high is None else high
    if high < low:
        state.account.todo("It ran from high to low, and runs from low to high now. Check it.")
    part.settings = {"min": min(low, high), "max": max(low, high)}
    step = Decimal(1).scaleb(-min(count(options.get("NumDecimals")), _MOST_DECIMALS))
    if is_on(options.get("SnapToGrid")) and (lines := count(options.get("GridLines"))):
        gap = abs(Decimal(str(high)) - Decimal(str(low))) / lines
        if gap and gap % step == 0:
            step = gap
        elif gap > step:
            state.account.changed("It no longer snaps to its grid lines. Set a step if needed.")
    part.settings |= {} if step == 1 else {"step": number(f"{step:f}")}
    keys = [key for key in keys_in_order(question.data, "Labels") if key != "NA"]
    labels = [question.wording("Labels", key, "Display") for key in keys]
    if len(labels) > _MOST_LABELS:
        state.account.todo(f"Only the first and last of its {len(labels)} labels fit. Check them.")
        labels = [labels[0], labels[-1]]
    if any(plain_words(label[""]) or "<img" in label[""] for label in labels):
        part.wordings["labels"] = labels[::-1] if high < low else labels
    if "ShowValue" in options and not is_on(options["ShowValue"]) and question.type == "Slider":
        part.settings["show_value"] = False
        state.account.changed("It shows no numbers at all, not even along its line. Look at it.")
    if is_on(options.get("CustomStart")):
        state.account.changed(
            "It had a start position. Here it has no handle until it is touched. "
            'To start it at a value, set "Filled in at first".'
        )
    if question.selector == "HBAR":
        state.account.changed("Its bars have become sliders. Look at them.")
    return part


def _stars(state: ImportState, question: SurveyQuestion, name: str) -> FieldPlan:
    stars = count(question.configuration.get("StarCount")) or 5
    kind = text(question.configuration.get("StarType")) or "discrete"
    if kind != "discrete" or not 2 <= stars <= _MOST_LABELS:
        state.account.changed("Its stars have become a slider. Look at it.")
        step = 0.5 if "half" in kind.lower() else 1 if kind == "discrete" else 0.01
        return FieldPlan("Slider", name, question, settings={"min": 0, "max": stars, "step": step})
    state.account.changed("Its stars have become a scale, on which each point shows its stars.")
    labels: list[Any] = [{"": f"{n} ★"} for n in range(1, stars + 1)]
    return FieldPlan("Likert", name, question, wordings={"labels": labels})


def graphic_slider(state: ImportState, question: SurveyQuestion, name: str) -> list[FieldPlan]:
    state.account.todo("Its picture, such as a gauge or a face, has become a scale. Label it.")
    if not entries_of(state, question, "Choices"):
        return [FieldPlan("Slider", name, question, settings={"min": 0, "max": 10})]
    options = options_of(state, question, "Choices")
    return [FieldPlan("Choice", name, question, options, settings={"widget": "row"})]


def constant_sum(state: ImportState, question: SurveyQuestion, name: str) -> list[FieldPlan]:
    if question.selector in ("HBAR", "HSLIDER"):
        part = _line(state, question, name)
    else:
        part = FieldPlan("Number", name, question)
        if is_on(question.validation.get("EnforceRange")):
            ends = {"min": "CSSliderMin", "max": "CSSliderMax"}
            found = {key: number(question.configuration.get(one)) for key, one in ends.items()}
            part.settings = {key: value for key, value in found.items() if value is not None}
    if text(question.data.get("ClarifyingSymbolType")) in ("Before", "After"):
        part.wordings["unit"] = [question.wording("ClarifyingSymbol")]
    if question.rule == "ChoicesTotal":
        require_total(part)
    if part.settings.get("min", 0) <= 0 <= part.settings.get("max", 0):
        part.settings["default"] = 0  # Qualtrics starts each row at 0.
    return [replace(part, rows=rows_of(state, question))]


def require_total(part: FieldPlan) -> None:
    """Make a field's rows add up to the total that its question asks for."""
    total = text(part.question.validation.get("ChoiceTotal"))
    part.settings |= {"required": True, "min": part.settings.get("min", 0)}
    if PIPE.search(total):
        part.formulas["total"] = total
    else:
        part.settings["total"] = 100 if number(total) is None else number(total)
