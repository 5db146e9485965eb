"""This module splits a block into pages, and applies its skip logic and its random order."""

import copy
import math
from dataclasses import dataclass
from itertools import groupby

from proband.qualtrics.account import excerpt
from proband.qualtrics.expressions import answers, logic
from proband.qualtrics.expressions.conditions import (
    ALWAYS,
    NEVER,
    Condition,
    all_of,
    any_of,
    negated,
    one_of,
)
from proband.qualtrics.flow import endings, pages
from proband.qualtrics.flow.pages import Layout, Placed, Shuffled
from proband.qualtrics.questions.order import UNEVEN, RandomSet, arrangement
from proband.qualtrics.state import ImportState
from proband.qualtrics.survey import SurveyQuestion
from proband.qualtrics.values import Json, count, is_on, keyed, mappings, text
from proband.study.built.document import JsonItem

_NEED_AN_ANSWER = ("Selected", "EqualTo", "NotEmpty", "Contains", "Displayed")


@dataclass(frozen=True)
class _Skip:
    """Holds a rule of skip logic. It skips the questions before the place `to` in the block."""

    condition: Condition
    to: float
    ends_survey: bool


class _Steps(list[JsonItem]):
    """Collects a block's steps. Pages in a row with the same condition share one Branch."""

    def __init__(self, state: ImportState) -> None:
        self.state = state
        self._open: tuple[Condition, JsonItem] | None = None

    def add(self, step: JsonItem | None, condition: Condition) -> None:
        """Add a step with what has to run before it, and then what follows from its answers."""
        formula = logic.written(self.state, condition) if step else ""
        self += self.state.take_before()
        if step and condition == ALWAYS:
            self.append(step)
        elif step and self._open and self._open[0] == condition and self._open[1] is self[-1]:
            self[-1]["steps"].append(step)
        elif step:
            self.append({"type": "If", "condition": formula, "steps": [step]})
            self._open = condition, self[-1]
        # Nobody can go Back across a calculation, so with that button it waits for the block's end.
        if not self.state.survey.has_back_button:
            self += self.state.take_after()


def steps_of(state: ImportState, block: Json) -> list[JsonItem]:
    """Return the pages of a block, with the branches and calculations that they need."""
    elements = [one for one in mappings(block.get("BlockElements")) if _is_known(state, one)]
    kind = text(keyed(block, "Options").get("RandomizeQuestions"))
    steps = _Steps(state)
    if kind in ("Advanced", "RandomWithXPerPage", "RandomWithOnlyX") or is_on(kind):
        _add_in_random_order(steps, block, elements, kind)
    else:
        _add_in_order(steps, block, elements)
    return [*steps, *state.take_after()]


def _is_known(state: ImportState, element: Json) -> bool:
    return element.get("Type") == "Page Break" or text(element.get("QuestionID")) in state.asked


def _add_in_order(steps: _Steps, block: Json, elements: list[Json]) -> None:
    state = steps.state
    places = {text(element.get("QuestionID")): place for place, element in enumerate(elements)}
    skips: list[list[_Skip]] = []
    for on_page in _split(state, elements):
        questions = [_question(state, elements[place]) for place in on_page]
        layout: Layout = [
            Placed(question, _not_skipped(skips, place))
            for question, place in zip(questions, on_page, strict=True)
        ]
        steps.add(*pages.page_of(state, block, layout))
        with state.account.about(questions[-1].id):
            rules = mappings(elements[on_page[-1]].get("SkipLogic"))
            skips.append([_skip(state, questions[-1], rule, places) for rule in rules])
            if (ends := _first_to_hold(skips[-1], [s.ends_survey for s in skips[-1]])) != NEVER:
                condition = logic.written(state, ends)
                ending = [*copy.deepcopy(state.after), endings.ending(state, {})]
                steps += [
                    *state.take_before(),
                    {"type": "If", "condition": condition, "steps": ending},
                ]


def _question(state: ImportState, element: Json) -> SurveyQuestion:
    id = text(element.get("QuestionID"))
    return state.survey.questions.get(id) or SurveyQuestion(id, {}, {})


def _split(state: ImportState, elements: list[Json]) -> list[list[int]]:
    """Return the places of the questions on each page."""
    most = count(state.survey.options.get("QuestionsPerPage")) or math.inf
    split: list[list[int]] = [[]]
    on_page: set[str] = set()
    for place, element in enumerate(elements):
        is_break = element.get("Type") == "Page Break"
        question = _question(state, element)
        needs = logic.questions_in([pages.display_logic(question)[0], *_choice_logic(question)])
        follows_skip = place and mappings(elements[place - 1].get("SkipLogic"))
        if is_break or follows_skip or on_page & {*needs, question.id} or len(on_page) >= most:
            split.append([])
            on_page = set()
        if not is_break:
            split[-1].append(place)
            on_page.add(question.id)
    return [page for page in split if page]


def _choice_logic(question: SurveyQuestion) -> list[Json]:
    """Return what decides which of a question's choices are offered."""
    entries = [*mappings(question.data.get("Choices")), *mappings(question.data.get("Answers"))]
    carried = [keyed(question.data, key) for key in ("DynamicChoices", "DynamicAnswers")]
    return [*carried, *(keyed(entry, "DisplayLogic") for entry in entries)]


def _skip(
    state: ImportState, question: SurveyQuestion, rule: Json, places: dict[str, int]
) -> _Skip:
    target, operator = text(rule.get("SkipToDestination")), text(rule.get("Condition"))
    to = math.inf if target in ("ENDOFBLOCK", "ENDOFSURVEY") else places.get(target, -1)
    if to <= places[question.id]:
        state.account.todo(
            f"Its skip to {excerpt(target)} is left out, because that does not come later in its "
            "block. Add a Branch if you need it."
        )
        return _Skip(NEVER, 0, False)
    address = text(rule.get("Locator")) or text(rule.get("ChoiceLocator"))
    comparison = {"LeftOperand": address, "Operator": operator, "RightOperand": rule.get("Value")}
    condition = logic.lenient(state, comparison)
    if operator not in _NEED_AN_ANSWER:
        condition = all_of([answers.displayed(state, question.id), condition])
    return _Skip(condition, to, target == "ENDOFSURVEY")


def _first_to_hold(skips: list[_Skip], counts: list[bool]) -> Condition:
    """Return the condition that the first of a question's rules to hold is one that `counts`."""
    found: list[Condition] = []
    others: list[Condition] = []
    for skip, is_counted in zip(skips, counts, strict=True):
        if is_counted:
            found.append(all_of([*others, skip.condition]))
        elif not skip.ends_survey:
            others.append(negated(skip.condition))
    return any_of(found)


def _not_skipped(skips: list[list[_Skip]], place: int) -> list[Condition]:
    """Return, for each earlier question with skip logic, that it does not skip this place."""
    found = []
    for rules in skips:
        counts = [place < skip.to and not skip.ends_survey for skip in rules]
        found.append(negated(_first_to_hold(rules, counts)))
    return [condition for condition in found if condition != ALWAYS]


def _add_in_random_order(steps: _Steps, block: Json, elements: list[Json], kind: str) -> None:
    state = steps.state
    settings = keyed(block, "Options", "Randomization")
    advanced = keyed(settings, "Advanced")
    listed = [element for element in elements if element.get("Type") != "Page Break"]
    questions = {question.id: question for question in (_question(state, one) for one in listed)}
    if any(mappings(element.get("SkipLogic")) for element in listed):
        state.account.todo(
            "Its skip logic is left out, since its questions are shuffled. Check it."
        )
    places: list[str | RandomSet | None]
    if kind == "Advanced":
        places = arrangement(state, list(questions), advanced)
    else:
        pick = count(advanced.get("TotalRandSubset")) if kind == "RandomWithOnlyX" else 0
        pool = RandomSet(list(questions), min(pick or len(questions), len(questions)))
        places = [pool] * pool.pick
    runs = _runs(state, places)
    is_even = is_on(settings.get("EvenPresentation", advanced.get("EvenPresentation")))
    subsets = [run for run in runs if isinstance(run, RandomSet) and run.pick < len(run.ids)]
    arms: dict[str, Condition] = {}
    for subset in subsets if is_even else ():
        arms |= _balanced(steps, subset)
    shown = {id for run in runs for id in (run.ids if isinstance(run, RandomSet) else [run])}
    unseen = [Placed(question, [NEVER]) for id, question in questions.items() if id not in shown]
    placed = {id: Placed(one, [arms[id]] if id in arms else []) for id, one in questions.items()}
    _add_runs(steps, block, runs, placed, count(advanced.get("QuestionsPerPage")))
    if unseen:
        steps.add(*pages.page_of(state, block, list(unseen)))


def _balanced(steps: _Steps, subset: RandomSet) -> dict[str, Condition]:
    """Add Treatments if one question is presented evenly, and return each question's condition."""
    if subset.pick > 1:
        steps.state.account.changed(UNEVEN)
        return {}
    name = steps.state.names.new("arm")
    table = [["treatment"], *([id] for id in subset.ids)]
    steps.add({"type": "Treatments", "name": name, "table": table}, ALWAYS)
    steps.state.account.remark(f"Which of its questions a person got is in {name}.")
    return {id: one_of(f"player.{name}", [id]) for id in subset.ids}


def _runs(state: ImportState, places: list[str | RandomSet | None]) -> list[str | RandomSet]:
    """Return the fixed questions and the pools in their order, each pool at its first place."""
    runs = [next(same) for _, same in groupby(filter(None, places), key=id)]
    once = list({id(run): run for run in runs}.values())
    if len(once) < len(runs):
        state.account.todo(
            "Its shuffled questions stood between fixed ones, and stand together now. "
            "Check the order."
        )
    return once


def _add_runs(
    steps: _Steps, block: Json, runs: list[str | RandomSet], placed: dict[str, Placed], most: int
) -> None:
    """Fill pages of `most` questions, or one page. A pool that needs several gets its own."""
    state, room = steps.state, most or math.inf
    layout: Layout = []

    def end_page() -> None:
        nonlocal layout, room
        if layout:
            steps.add(*pages.page_of(state, block, layout))
        layout, room = [], most or math.inf

    for run in runs:
        ids = run.ids if isinstance(run, RandomSet) else [run]
        members = [placed[id] for id in ids]
        needs = logic.questions_in([pages.display_logic(one.question)[0] for one in members])
        if not room or needs & {one.question.id for one in pages.placed_in(layout)}:
            end_page()
        if isinstance(run, str) or members[0].conditions:
            layout += members  # This is one question, or one of several by treatment.
            room -= 1
        elif run.pick > room:
            if most > 1:
                state.account.todo(
                    "Its questions were shuffled across pages. Here the same ones always share a "
                    "page, and the pages and the questions on each are shuffled. Check that."
                )
            end_page()
            _add_shuffled_pages(steps, block, members, run.pick, most)
        else:
            layout.append(Shuffled(members, run.pick))
            room -= run.pick
    end_page()


def _add_shuffled_pages(
    steps: _Steps, block: Json, members: list[Placed], pick: int, most: int
) -> None:
    state, inside = steps.state, []
    for start in range(0, len(members), most):
        page, condition = pages.page_of(
            state, block, [Shuffled(members[start : start + most], most)]
        )
        if page and condition != ALWAYS:
            page = {"type": "If", "condition": logic.written(state, condition), "steps": [page]}
        if page and state.before:
            page = {"type": "Block", "steps": [*state.take_before(), page]}
        inside += [page] if page else []
    name = state.names.new(f"{text(block.get('Description'))[:30]}_pages", "block")
    shuffle: JsonItem = {"type": "Shuffle", "name": name}
    shuffle |= {"pick": wanted} if (wanted := math.ceil(pick / most)) < len(inside) else {}
    steps.add(shuffle | {"steps": inside} if inside else None, ALWAYS)
