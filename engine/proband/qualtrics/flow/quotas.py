"""This module places a Quota where the flow has first passed all that the quota's logic reads."""

from proband.core import limits
from proband.qualtrics.account import Unsupported, excerpt
from proband.qualtrics.expressions import logic
from proband.qualtrics.flow import embedded, endings
from proband.qualtrics.state import ImportState
from proband.qualtrics.survey import walk
from proband.qualtrics.values import Json, count, keyed, nested, text
from proband.study.built.document import JsonItem


def place_of(state: ImportState, quota: Json, elements: list[Json]) -> int:
    """Return how many of these elements of the flow have to come before a quota."""
    questions = logic.questions_in(quota.get("Logic"))
    rows = (row for row in nested(quota.get("Logic")) if row.get("LogicType") == "EmbeddedField")
    fields = {text(row.get("LeftOperand")).strip().lower() for row in rows}
    last = 0
    for place, element in enumerate(elements, 1):
        sets = {name.lower() for one in walk([element]) for name, _ in embedded.assignments(one)}
        if fields & sets or questions & {*state.survey.question_ids([element])}:
            last = place
    return last


def steps_of(state: ImportState, quota: Json) -> list[JsonItem]:
    id, title = text(quota.get("ID")), text(quota.get("Name"))
    with state.account.about(id, f"The quota {excerpt(title)}") as item:
        try:
            if quota.get("LogicType") not in (None, "Simple"):
                raise Unsupported("shares of several groups")
            condition = logic.condition_of(state, quota.get("Logic"), logic.strict)
        except Unsupported as reason:
            state.account.dropped(f"It is left out, because it depends on {reason}. Add a Quota.")
            return []
        item.name = state.quotas[id] = state.names.new(title, "quota")
        applies = state.names.new(f"{item.name}_applies")
        is_short = len(condition.text) < limits.FORMULA_CHARS // 2 and logic.fits(condition)
        formula = f"1 if {(condition if is_short else logic.stored(state, condition)).text} else 0"
        step: JsonItem = {"type": "Quota", "name": item.name, "by": [applies]}
        step["limits"] = [[1, count(quota.get("Occurrences"))]]
        state.account.changed(
            "It starts at 0, and is checked after the block that it reads. People hold a place "
            "from then on, and not only once they finish. Check its limit."
        )
        action = text(quota.get("QuotaAction"))
        if action.startswith("EndCurrentSurvey"):
            options = {
                **keyed(quota, "EndSurveyOptions"),
                "ResponseFlag": "QuotaMet",
                "Screenout": "",
            }
            step["full"] = [endings.ending(state, options)]
        else:
            step["go_on"] = True
            if action not in ("", "ForBranching", "None"):
                state.account.todo(
                    f"Its action {excerpt(action)} is left out. Add a Branch for it."
                )
        calculation = {"type": "Set", "name": applies, "value": formula}
        return [*state.take_before(), calculation, state.account.place_todos(step)]
