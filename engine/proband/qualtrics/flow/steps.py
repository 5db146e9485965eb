"""This module goes through the elements of the flow, and makes the steps for each."""

from functools import partial

from proband.qualtrics.account import excerpt
from proband.qualtrics.expressions import logic
from proband.qualtrics.flow import blocks, embedded, endings, loops, quotas, randomizers
from proband.qualtrics.flow.branches import Alternative, chained, exclude_each_other
from proband.qualtrics.state import ImportState
from proband.qualtrics.survey import children, is_block, ungrouped
from proband.qualtrics.texts.cleaning import placeholder
from proband.qualtrics.values import Json, keyed, text
from proband.study.built.document import JsonItem

_TITLES = {
    "BlockRandomizer": "A randomizer",
    "EmbeddedData": "Embedded data",
    "EndSurvey": "An ending",
    "WebService": "A web service",
    "ReferenceSurvey": "A survey from a library",
}
_LOOKED_AT_TOGETHER = 16


def whole_flow(state: ImportState) -> list[JsonItem]:
    """Return the steps of the whole survey, with its quotas and its usual ending."""
    elements = ungrouped(state.survey.flow)
    placed = [(quotas.place_of(state, one, elements), one) for one in state.survey.payloads("QO")]
    steps: list[JsonItem] = []
    done = 0
    for place, quota in sorted(placed, key=lambda pair: pair[0]):
        steps += [*steps_of(state, elements[done:place]), *quotas.steps_of(state, quota)]
        done = place
    steps += steps_of(state, elements[done:])
    if not steps or steps[-1]["type"] != "End":
        last = endings.ending(state, {})
        steps += [*state.take_before(), last] if len(last) > 2 else []
    return steps


def steps_of(state: ImportState, elements: list[Json]) -> list[JsonItem]:
    steps: list[JsonItem] = []
    rest = ungrouped(elements)
    while rest:
        if run := _branches_at_start(state, rest):
            steps += chained(state, [_side(state, branch) for branch in run], steps_of)
        else:
            steps += _of_element(state, rest[0])
        del rest[: len(run) or 1]
    return steps


def _branches_at_start(state: ImportState, elements: list[Json]) -> list[Json]:
    """Return the first element if it is a branch, with those after it that exclude each other."""
    run: list[Json] = []
    for element in elements[:_LOOKED_AT_TOGETHER]:
        if element.get("Type") != "Branch" or not exclude_each_other(state, [*run, element]):
            break
        run.append(element)
    return run


def _side(state: ImportState, branch: Json) -> Alternative:
    # Unlike a question without display logic, a branch without logic is for nobody.
    rules = keyed(branch, "BranchLogic")
    rules = rules if "0" in rules else {"0": {"0": {}}}
    return Alternative(partial(logic.condition_of, state, rules), children(branch), _id_of(branch))


def _id_of(element: Json) -> str:
    return text(element.get("FlowID")) or text(element.get("Type"))


def _of_element(state: ImportState, element: Json) -> list[JsonItem]:
    kind, block = text(element.get("Type")), state.survey.block_of(element)
    title = f"The block {excerpt(text(block.get('Description')))}" if block else _TITLES.get(kind)
    id = text(element.get("ID")) if is_block(element) else _id_of(element)
    with state.account.about(id, title or f"The element {excerpt(kind)}"):
        if block:
            steps = loops.looped(state, block, partial(blocks.steps_of, state, block))
        elif kind == "BlockRandomizer":
            steps = randomizers.steps_of(state, element, steps_of)
        elif kind == "EmbeddedData":
            steps = embedded.steps_of(state, element)
        elif kind == "WebService":
            steps = embedded.web_service(state, element)
        elif kind == "EndSurvey":
            is_own = element.get("EndingType", "Advanced") == "Advanced"
            end = endings.ending(state, keyed(element, "Options") if is_own else {})
            steps = [*state.take_before(), end]
        else:
            steps = _unknown(state, element)
        if steps:
            state.account.place_todos(steps[0])
    return steps


def _unknown(state: ImportState, element: Json) -> list[JsonItem]:
    if is_block(element) or element.get("Type") == "ReferenceSurvey":
        state.account.dropped(
            "Its questions are not in the file. Add them in place of the mark, or delete that."
        )
        mark = {"type": "Prose", "text": placeholder("questions", text(element.get("ID")))}
        return [{"type": "Page", "name": state.names.new("missing"), "content": [mark]}]
    state.account.dropped(
        "Proband has nothing like it, so everyone goes straight through all that is inside it. "
        "Check who may take part, and in which order."
    )
    return steps_of(state, children(element))
