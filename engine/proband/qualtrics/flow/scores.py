"""This module adds the steps that work out scores, shared codes and NPS groups from answers."""

from typing import Any

from proband.core import limits
from proband.qualtrics.account import excerpt
from proband.qualtrics.expressions.answers import Answer
from proband.qualtrics.expressions.locators import recoded
from proband.qualtrics.questions.parts import FieldPlan
from proband.qualtrics.state import Asking, ImportState
from proband.qualtrics.survey import SurveyQuestion
from proband.qualtrics.values import Json, is_on, keyed, mappings, number, text
from proband.study.built.document import JsonItem


def start(state: ImportState) -> list[JsonItem]:
    """Name the scoring categories, and return the steps that set them to 0."""
    scoring = next(iter(state.survey.payloads("SCO")), {})
    for category in mappings(scoring.get("ScoringCategories")):
        id, title = text(category.get("ID")), text(category.get("Name"))
        with state.account.about(id, f"The score {excerpt(title)}") as item:
            item.name = state.scores[id] = state.names.new(title, "score")
            state.account.remark(
                f"Qualtrics exports scores as SC0, SC1 and so on. This is {item.name}."
            )
    shows = (scoring.get(f"ScoringSummaryAfter{when}") for when in ("Questions", "Survey"))
    if state.scores and any(map(is_on, shows)):
        with state.account.about("ScoringSummary", "The summary of scores"):
            state.account.dropped("Participants no longer see their score. Show it in a text.")
    return [{"type": "Set", "name": name, "value": "0"} for name in state.scores.values()]


def add_steps(state: ImportState, question: SurveyQuestion, asking: Asking) -> None:
    """Queue the steps that follow from a question's answers."""
    for part in asking.parts:
        if part.shares_codes:
            _add_codes(state, part)
    if question.selector == "NPS":
        answer = f'player.get("{asking.name}")'
        group = f"none if {answer} == none else 3 if {answer} > 8 else 2 if {answer} > 6 else 1"
        _queue_set(state, f"{asking.name}_NPS_GROUP", group)
    for grade in mappings(question.data.get("GradingData")):
        for id, points in keyed(grade, "Grades").items():
            if id in state.scores and number(points):
                _queue_points(state, state.scores[id], asking.parts, grade, number(points))


def _queue_set(state: ImportState, wish: str, formula: str) -> None:
    name = state.derived.setdefault(wish, "") or state.names.new(wish)
    state.derived[wish] = name
    state.after.append({"type": "Set", "name": name, "value": formula})


def _add_codes(state: ImportState, part: FieldPlan) -> None:
    for row in part.rows or (None,):
        formula = recoded(Answer(part, [part.name], row)).formula
        if len(formula) > limits.FORMULA_CHARS or (part.type == "Choices" and part.options[25:]):
            state.account.todo("It has too many choices for that column. Recode it yourself.")
            return
        _queue_set(state, f"{part.name}_code{f'_{row.code}' if row else ''}", formula)


def _queue_points(
    state: ImportState, score: str, parts: list[FieldPlan], grade: Json, points: Any
) -> None:
    choice, column = text(grade.get("ChoiceID")), text(grade.get("AnswerID"))
    for part in (part for part in parts if not part.is_side_box):
        row = next((row.code for row in part.rows if row.id == choice), "")
        is_in_row = row != "" if part.rows else part.row_id in ("", choice)
        option = part.option(column if part.rows or part.row_id else choice)
        typed = text(grade.get("TextEntry")).strip()
        if is_in_row and part.type != "Ranking" and (option or (typed and not part.options)):
            is_number = part.type in ("Integer", "Number") and number(typed) is not None
            answer = option.code if option else number(typed) if is_number else typed
            same = (s for s in state.after if (s["type"], s["name"]) == ("Points", score))
            if (step := next(same, None)) is None:
                state.after.append(step := {"type": "Points", "name": score, "points": []})
            step["points"].append([part.name, row, answer, points])
            return
    if not any(part.type in ("Choice", "Choices", "Likert") and part.options for part in parts):
        state.account.todo(f"Its points are not added to {score}. Add a Calculate step for them.")
