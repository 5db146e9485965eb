"""This module makes a page of some questions, with their display logic and their timers."""

from dataclasses import dataclass, field

from proband.qualtrics.expressions import logic
from proband.qualtrics.expressions.conditions import (
    ALWAYS,
    NEVER,
    Condition,
    all_of,
    any_of,
    compare,
)
from proband.qualtrics.flow import scores
from proband.qualtrics.options import button_text
from proband.qualtrics.questions import items
from proband.qualtrics.state import Asking, ImportState
from proband.qualtrics.survey import SurveyQuestion
from proband.qualtrics.texts.cleaning import escaped
from proband.qualtrics.values import Json, count, is_on, keyed, text
from proband.study.built.document import JsonItem
from proband.study.built.formulas import constant


@dataclass
class Placed:
    """Holds a question of a block while its page is being made."""

    question: SurveyQuestion
    conditions: list[Condition] = field(default_factory=list)
    """What must hold before the page for it to be shown: not being skipped, and display logic."""
    live: Condition = ALWAYS
    """Its display logic that follows the answers on its own page."""
    has_entries: Condition = ALWAYS
    items: list[tuple[JsonItem, Condition]] = field(default_factory=list)
    asking: Asking = field(default_factory=lambda: Asking("", []))

    @property
    def is_visible(self) -> bool:
        return self.question.type not in ("Timing", "Captcha", "Meta")


@dataclass
class Shuffled:
    """Holds questions of one page that come in a random order, of which `pick` are shown."""

    members: list[Placed]
    pick: int


Layout = list[Placed | Shuffled]


def placed_in(layout: Layout) -> list[Placed]:
    return [p for one in layout for p in (one.members if isinstance(one, Shuffled) else [one])]


def display_logic(question: SurveyQuestion) -> tuple[Json, Json]:
    """Return the display logic that is checked before the page, and that which is live."""
    before, live = keyed(question.data, "DisplayLogic"), keyed(question.data, "InPageDisplayLogic")
    return ({}, live or before) if is_on(before.get("inPage")) else (before, live)


def page_of(state: ImportState, block: Json, layout: Layout) -> tuple[JsonItem | None, Condition]:
    """Return a page, or None if nothing would be on it, and the condition for showing it."""
    every = placed_in(layout)
    state.on_page = {one.question.id for one in every}
    for one in every:
        _write(state, one)
    timers = [one for one in every if one.question.type == "Timing" and one.asking.name]
    visible = [one for one in every if one.is_visible] or timers
    state.on_page = set()
    if not visible:
        return None, NEVER
    shared = [c for c in visible[0].conditions if all(c in one.conditions for one in visible)]
    own = {id(one): all_of(c for c in one.conditions if c not in shared) for one in every}
    is_filled = any_of(all_of([own[id(one)], one.has_entries]) for one in visible)
    name = _name(state, block, timers)
    page: JsonItem = {"type": "Page", "name": name, **_button(block)}
    for timer in timers:
        with state.account.about(timer.question.id):
            _add_timer(state, page, timer, own[id(timer)], is_filled)
    page["content"] = [item for one in layout for item in _content(state, one, own, name)]
    was_shown = compare(constant(f"{name}__seconds"), "in", "player")
    for one in every:
        earlier = state.shown.setdefault(one.question.id, [])
        earlier[-1:] = [all_of([was_shown, own[id(one)], one.live])]
        with state.account.about(one.question.id):
            state.account.place_todos(page)
    return page, all_of([*shared, is_filled])


def _write(state: ImportState, placed: Placed) -> None:
    """Fill in a question's conditions and items, or else the mark that says it is missing."""
    question, steps_before = placed.question, len(state.before)
    with items.guarded(state, question):
        before, live = (logic.condition_of(state, one) for one in display_logic(question))
        placed.conditions += [before] if before != ALWAYS else []
        placed.live = live
        if question.id in state.refused:
            placed.items = [(items.in_place_of(state, question), ALWAYS)]
            return
        placed.asking = items.asking_here(state, question)
        if placed.is_visible:
            placed.items, placed.has_entries = items.items_of(state, question, placed.asking.parts)
            items.check(state.before[steps_before:], [item for item, _ in placed.items])
            if state.survey.has_back_button and state.before[steps_before:]:
                state.account.changed(
                    "Its page has no Back button, because a value is worked out before it. Try it."
                )
            scores.add_steps(state, question, placed.asking)
        else:
            _note_unseen(state, question)
    state.shown.setdefault(question.id, []).append(all_of([*placed.conditions, placed.live]))


def _note_unseen(state: ImportState, question: SurveyQuestion) -> None:
    if question.type != "Timing":
        state.needs_signals = True
    if question.type == "Captcha":
        state.account.changed(
            "There is no captcha. The study records signs of bots instead, and stops nobody. "
            "Look at those signals in your results."
        )
    elif question.type == "Meta":
        state.account.changed(
            "The browser's details are not stored. Use the signals, which have the kind of device."
        )


def _name(state: ImportState, block: Json, timers: list[Placed]) -> str:
    """Name a page after its timer, if no page in another branch has that name, or its block."""
    if not timers:
        return state.names.new(text(block.get("Description"))[:40], "page")
    name = timers[0].asking.name
    name = state.names.new(name) if timers[0].asking.ways[1:] else name
    for timer in timers:
        with state.account.about(timer.question.id) as item:
            if len(state.shown[timer.question.id]) == 1:
                item.name = name
            state.account.changed(
                f"Clicks are not timed. Use {name}__seconds in place of its Page Submit."
            )
    return name


def _button(block: Json) -> JsonItem:
    words = button_text(keyed(block, "Options"), "NextButton")
    return {"button": escaped(words)} if words else {}


def _add_timer(
    state: ImportState, page: JsonItem, timer: Placed, applies: Condition, is_filled: Condition
) -> None:
    options = timer.question.configuration
    least, most = count(options.get("MinSeconds")), count(options.get("MaxSeconds"))

    def seconds(number: int) -> int | str:
        return (
            number
            if applies == ALWAYS
            else f"{number} if {logic.stored(state, applies).text} else none"
        )

    if most:
        page["timeout"] = seconds(most)
        state.account.changed(
            "Participants see the time run down, and go on then even without a forced answer."
        )
    if most and least >= most and applies == ALWAYS:
        page["no_button"] = True
    elif least:
        page["min_seconds"] = seconds(min(least, most or least))
        state.account.changed("Next is greyed out and counts down, and is not hidden.")
    if not most and (timer.question.selector in ("D", "I") or is_on(options.get("ShowTimer"))):
        state.account.changed("Its clock is not shown. Give the page a time limit to show one.")
    if is_filled != ALWAYS or timer.conditions != []:
        state.account.remark("Its page is skipped if nothing else is shown on it.")


def _content(
    state: ImportState, one: Placed | Shuffled, own: dict[int, Condition], page_name: str
) -> list[JsonItem]:
    if isinstance(one, Shuffled):
        groups = [_content(state, member, own, page_name) for member in one.members]
        inside = [g[0] if len(g) == 1 else {"type": "Together", "content": g} for g in groups if g]
        if len(inside) < 2:
            return [item for group in groups for item in group]
        order: JsonItem = {"type": "RandomOrder", "name": state.names.new(f"{page_name}_questions")}
        order |= {"pick": one.pick} if one.pick < len(inside) else {}
        return [order | {"content": inside}]
    with state.account.about(one.question.id):
        for item, condition in one.items:
            # A text that leads up to a question goes when that has nothing to offer.
            is_lead = item["type"] == "Prose" and own[id(one)] != NEVER and len(own) > 1
            parts = [own[id(one)], condition, one.has_entries if is_lead else ALWAYS]
            if (formula := _show_if(state, all_of(parts), one.live)) != ALWAYS.text:
                item["show_if"] = formula
        marked = [item for item, _ in one.items if "<mark>" in str(item)]
        for item in [*marked, *(item for item, _ in reversed(one.items))][:1]:
            state.account.place_todos(item)
    return [item for item, _ in one.items]


def _show_if(state: ImportState, before: Condition, live: Condition) -> str:
    if logic.fits(both := all_of([before, live])):
        return both.text
    if live == ALWAYS:
        return logic.written(state, before)
    if logic.fits(both := all_of([logic.stored(state, before), live])):
        return both.text
    state.account.todo("Its logic within the page is too long, and is left out. Write it again.")
    return logic.written(state, before)
