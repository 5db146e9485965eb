"""This module gives a question's fields their forced answers, limits and custom validation."""

from proband.qualtrics.account import Unsupported, excerpt
from proband.qualtrics.expressions import answers, logic
from proband.qualtrics.expressions.conditions import ALWAYS, NEVER, Condition
from proband.qualtrics.questions.parts import FieldPlan
from proband.qualtrics.state import ImportState
from proband.qualtrics.survey import SurveyQuestion
from proband.qualtrics.values import Json, count, is_on, keyed, text
from proband.study.built.document import JsonItem
from proband.study.built.formulas import constant

_HANDLED = ("", "None", "ContentType", "MinChar", "MaxChar", "TotalChar", "CharRange", "FileType")
_HOLD_IF_EMPTY = ("NotSelected", "NotEqualTo", "DoesNotContain", "Empty")


def required(question: SurveyQuestion) -> bool | str:
    """Return "ask" for a requested answer, and otherwise whether one is forced."""
    rules = question.validation
    if rules.get("ForceResponse") == "RequestResponse":
        return "ask"
    if not is_on(rules.get("ForceResponse")):
        return False
    return "ask" if rules.get("ForceResponseType") == "RequestResponse" else True


def add_rules(
    state: ImportState, question: SurveyQuestion, fields: list[tuple[FieldPlan, JsonItem]]
) -> None:
    """Add the validation that concerns a question as a whole."""
    fields = [(part, item) for part, item in fields if not part.is_side_box]
    rule, (part, item) = question.rule, fields[0]
    if rule == "CustomValidation":
        _add_custom(state, question, fields)
    elif rule in ("MinChoices", "ChoiceRange", "MaxChoices"):
        least = count(question.validation.get("MinChoices")) * (rule != "MaxChoices")
        most = count(question.validation.get("MaxChoices")) * (rule != "MinChoices")
        if part.type == "Choices" and not part.rows:
            offered = sum(option.code not in item.get("exclusive", ()) for option in part.options)
            item |= {"min": min(least, max(offered, 1))} if least > 1 else {}
            item |= {"max": max(most, least)} if most else {}
        elif part.rows or part.type != "Choice":
            state.account.todo("It limited how many of its choices are answered. Add such a rule.")
            least *= least >= len(part.rows or part.options)
        if least:
            item["required"] = True
    elif rule == "ChoicesTotal":
        if "total" not in item:
            state.account.todo("Its answers had to add up to a total. Add such a rule.")
    elif rule not in _HANDLED:
        state.account.todo(f"Its validation {excerpt(rule)} is left out. Add a rule of your own.")


def _add_custom(
    state: ImportState, question: SurveyQuestion, fields: list[tuple[FieldPlan, JsonItem]]
) -> None:
    rules = keyed(question.validation, "CustomValidation", "Logic")
    steps_before = len(state.before)
    try:
        condition = logic.condition_of(state, rules, logic.strict)
        if not logic.fits(condition) or len(state.before) > steps_before:
            raise Unsupported("more than one formula can hold")
        if condition == NEVER:
            raise Unsupported("answers that nobody can give")
    except Unsupported as reason:
        state.account.todo(
            f"Its custom validation depends on {reason}, and is left out. Add a rule of your own."
        )
        return
    if condition == ALWAYS:
        return
    for part, item in fields:
        rows = [row.id for row in part.rows] or [part.row_id]
        if all(_refuses_empty(state, question, rules, row) for row in rows):
            item["required"] = True
    is_forced = any(item.get("required", True) is True for _, item in fields)
    if not is_forced and _refuses_empty(state, question, rules, ""):
        state.account.todo("Its custom validation is skipped if it is left empty. Check the rule.")
    part, item = next((one for one in fields if one[1].get("required", True) is True), fields[0])
    own = answers.find(state, question.id)
    is_one_answer = len(own) == len(condition.values) == 1 and condition.subject == own[0].read()
    if is_one_answer and part.type in ("Choice", "Integer", "Number") and not part.rows:
        item["correct"] = constant(condition.values[0])
    else:
        item["valid_if"] = condition.text
    if text(keyed(question.validation, "CustomValidation", "Message").get("messageID")):
        state.account.todo("Its error message is in your Qualtrics library. Write it in again.")


def _refuses_empty(state: ImportState, question: SurveyQuestion, rules: Json, row_id: str) -> bool:
    """Return True if the rules cannot hold while a row is empty, or without `row_id` all rows."""

    def if_empty(state: ImportState, comparison: Json) -> Condition:
        asked, _, choice, *_ = [*text(comparison.get("LeftOperand"))[4:].split("/"), "", ""]
        if asked.partition("#")[0] != question.id or row_id not in ("", choice):
            return logic.strict(state, comparison)
        if "Count" in text(comparison.get("LeftOperand")):
            least = count(comparison.get("RightOperand"))
            needs = {"EqualTo": least, "GreaterThanOrEqual": least, "GreaterThan": 1}
            return NEVER if needs.get(text(comparison.get("Operator"))) else ALWAYS
        return ALWAYS if comparison.get("Operator") in _HOLD_IF_EMPTY else NEVER

    return logic.condition_of(state, rules, if_empty) == NEVER
