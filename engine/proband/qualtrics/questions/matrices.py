"""This module chooses the fields for matrix tables, and for questions that stand side by side."""

import re
from dataclasses import replace

from proband.qualtrics.account import Unsupported, excerpt
from proband.qualtrics.questions.entries import options_of, rows_of
from proband.qualtrics.questions.parts import Entry, FieldPlan
from proband.qualtrics.questions.sliders import require_total
from proband.qualtrics.questions.text_entry import typed_part
from proband.qualtrics.state import Asking, ImportState
from proband.qualtrics.survey import SurveyQuestion, Wording
from proband.qualtrics.texts.cleaning import plain_words
from proband.qualtrics.values import is_on, keyed, keys_in_order, text

_MOST_POINTS = 11
_BEFORE_COLON = re.compile(r"(?:<[^<>]*>|\$\{[^{}]*\}|[^:])*+")


def matrix(state: ImportState, question: SurveyQuestion, name: str) -> list[FieldPlan]:
    rows = rows_of(state, question)
    if is_on(question.configuration.get("Transpose")):
        state.account.changed("It was transposed. Here its statements are the rows. Look at it.")
    match question.selector:
        case "Likert":
            return [_likert(state, question, name, rows)]
        case "Bipolar":
            return [_bipolar(state, question, name, rows)]
        case "Profile":
            return [_profile_row(state, question, name, row) for row in rows]
        case "TE" | "CS" | "RO" | "MaxDiff":
            return _by_column(state, question, name, rows)
    raise Unsupported(f"Proband has no matrix of the type {excerpt(question.selector)}")


def _is_scale(options: list[Entry]) -> bool:
    """Return True if the codes count up by one, and everyone gets all options."""
    first = options[0].code
    counts_up = isinstance(first, int) and all(o.code == first + n for n, o in enumerate(options))
    is_fixed = not any(option.is_conditional or option.data.get("Image") for option in options)
    return counts_up and is_fixed and 2 <= len(options) <= _MOST_POINTS


def _likert(
    state: ImportState, question: SurveyQuestion, name: str, rows: list[Entry]
) -> FieldPlan:
    options, layout = options_of(state, question, "Answers"), question.data.get("SubSelector")
    part = FieldPlan(
        "Choices" if layout == "MultipleAnswer" else "Choice", name, question, options, rows
    )
    keys = keys_in_order(question.data, "ColumnLabels")
    above = [question.wording("ColumnLabels", key, "Display") for key in keys]
    above = [wording for wording in above if plain_words(wording[""])]
    order = text(keyed(question.data, "AnswerRandomization").get("Type"))
    if layout == "DL":
        part.settings["widget"] = "select"
    elif part.type == "Choice" and _is_scale(options) and order in ("", "None", "ScaleReversal"):
        part.type = "Likert"
        part.settings |= {} if options[0].code == 1 else {"min": options[0].code}
        is_numbered = all(plain_words(o.wording[""]) == str(o.code) for o in options)
        if is_numbered:
            part.settings["points"] = len(options)
        else:
            part.wordings["labels"] = [option.wording for option in options]
        if is_numbered and len(above) == 2:
            part.wordings["ends"], above = above, []
    elif part.type == "Choice":
        part.settings["widget"] = "scale" if len(options) <= _MOST_POINTS else "row"
    else:
        part.settings["widget"] = "row"
    if layout == "DND":
        state.account.changed("People choose from a grid, and do not drag. Look at it.")
    if above:
        part.wordings["help"] = above
        state.account.changed("The labels above its columns are a hint now. Look at it.")
    return part


def _bipolar(
    state: ImportState, question: SurveyQuestion, name: str, rows: list[Entry]
) -> FieldPlan:
    options = options_of(state, question, "Answers")
    sides = [_sides(row.wording) for row in rows]
    if not _is_scale(options):
        state.account.todo("Both ends of each pair stand before its row now. Check the grid.")
        joined = ({code: f"{low[code]} – {high[code]}" for code in low} for low, high in sides)
        rows = [replace(row, wording=words) for row, words in zip(rows, joined, strict=True)]
        return FieldPlan("Choice", name, question, options, rows, {"widget": "row"})
    if any(plain_words(one.wording[""]) not in ("", str(one.code)) for one in options):
        state.account.changed("Its points show their codes in place of their labels. Look at it.")
    # The rows of this type of field are always named by texts.
    rows = [replace(row, code=str(row.code)) for row in rows]
    part = FieldPlan("Opposites", name, question, options, rows, {"points": len(options)})
    part.settings |= {} if options[0].code == 1 else {"min": options[0].code}
    part.wordings["ends"] = [side for pair in sides for side in pair]
    return part


def _sides(wording: Wording) -> tuple[Wording, Wording]:
    """Split a bipolar statement such as "Cold:Warm" at its first colon outside of tags."""
    found = {code: _BEFORE_COLON.match(words) for code, words in wording.items()}
    ends = {code: match.end() if match else 0 for code, match in found.items()}
    return (
        {code: words[: ends[code]] for code, words in wording.items()},
        {code: words[ends[code] + 1 :] for code, words in wording.items()},
    )


def _profile_row(state: ImportState, question: SurveyQuestion, name: str, row: Entry) -> FieldPlan:
    state.account.changed("Each of its rows is a question of its own now. Look at them.")
    layout = question.data.get("SubSelector")
    return FieldPlan(
        "Choices" if layout == "MultipleAnswer" else "Choice",
        state.names.new(f"{name}_{row.code}"),
        question,
        options_of(state, question, "Answers", row.id),
        settings={"widget": "select" if layout == "DL" else "row"},
        label=row.wording,
        only_row=row,
    )


def _by_column(
    state: ImportState, question: SurveyQuestion, name: str, rows: list[Entry]
) -> list[FieldPlan]:
    """Return a field for each column of a matrix whose cells are not ticked along its rows."""
    columns, parts = options_of(state, question, "Answers"), []
    for column in columns:
        own = state.names.new(f"{name}_{column.id}") if columns[1:] else name
        if question.selector == "MaxDiff":
            part = FieldPlan("Choice", own, question, rows)
        elif question.selector == "TE":
            is_long = question.data.get("SubSelector") in ("Essay", "ESTB")
            part = replace(
                typed_part(state, question, own, "LongText" if is_long else "Text"), rows=rows
            )
        else:
            part = FieldPlan("Number", own, question, rows=rows, settings={"min": 0})
        parts.append(replace(part, label=column.wording, column_id=column.id))
    if question.rule == "ChoicesTotal" and len(parts) == 1:
        require_total(parts[0])
    names = ", ".join(part.name for part in parts[:10])
    note = f"Each of its columns is a question of its own now, named {names}."
    if question.selector == "TE":
        state.account.changed(f"{note} Look at them.")
    else:
        state.account.todo(f"{note} Nothing compares their answers. Add a rule if you need one.")
    return parts


def side_by_side(state: ImportState, question: SurveyQuestion, name: str) -> list[FieldPlan]:
    """Return the fields of each column, which logic knows as a question such as QID3#1."""
    parts = []
    shared = {key: question.data.get(key) for key in ("Choices", "ChoiceOrder", "DynamicChoices")}
    for key, data in keyed(question.data, "AdditionalQuestions").items():
        own = {"Validation": question.data.get("Validation"), **keyed(data)}
        own |= {key: value for key, value in shared.items() if value}
        own |= {"Randomization": question.data.get("Randomization")}
        languages = {
            code: {**keyed(texts, "AdditionalQuestions", key), "Choices": texts.get("Choices")}
            for code, texts in question.translations.items()
        }
        column = SurveyQuestion(f"{question.id}#{key}", own, languages)
        column_name = state.names.new(f"{name}_{key}")
        made = matrix(state, column, column_name)
        heading = column.wording("QuestionText")
        for part in made:
            words = part.label or {}
            part.label = {code: f"{one} {words.get(code, '')}" for code, one in heading.items()}
        state.asked.setdefault(column.id, []).append(Asking(column_name, made))
        parts += made
    if not parts:
        raise Unsupported("it has no columns")
    state.account.changed("Its columns stand below each other now, each with all rows. Look at it.")
    return parts
