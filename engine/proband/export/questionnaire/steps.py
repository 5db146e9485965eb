"""This module describes each kind of step for the printed questionnaire."""

import datetime as dt
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import singledispatch
from typing import Any

from markupsafe import Markup

from proband.core.errors import counted
from proband.core.statuses import message_key
from proband.export.questionnaire.questions import PrintedQuestion, printed
from proband.export.questionnaire.wording import PaperWording
from proband.study.actions import Action
from proband.study.built.formulas import Program
from proband.study.built.item_types.lookups import PointsSum
from proband.study.chats.chat import Chat
from proband.study.chats.interview import InterviewChat
from proband.study.fields.base import Field
from proband.study.keys import key_text
from proband.study.steps.assign import Assign
from proband.study.steps.base import Node, Step
from proband.study.steps.claims import Claim, Contribute
from proband.study.steps.conjoint import Conjoint
from proband.study.steps.flow import Block, Do, End, If, Shuffle
from proband.study.steps.loops import ForEach, Loop, Repeat
from proband.study.steps.page import Page
from proband.study.steps.page_content import ConditionalText, Piece, ShuffledGroup
from proband.study.steps.quota import Quota
from proband.study.steps.score import Score
from proband.study.steps.task import Task
from proband.study.steps.waiting import Call, Match, Wait
from proband.study.steps.waves import Wave
from proband.study.text.renderer import is_function

_MOST_ROWS = 200


@dataclass
class PrintedStep:
    """Holds what the questionnaire says about a step, or about a part of a page."""

    heading: str
    style: str = "logic"
    notes: list[str] = field(default_factory=list)
    table: list[list[Any]] = field(default_factory=list)
    """A table whose first row is its head."""
    content: list["Markup | PrintedQuestion | PrintedStep"] = field(default_factory=list)
    captions: Sequence[str] = ()
    """What to say above each of its branches."""


def printed_steps(nodes: Sequence[Node], words: PaperWording) -> list[PrintedStep]:
    found = []
    for node in nodes:
        own = _describe(node.step, words)
        if node.step.per != "player":
            own.notes.append(f"This is the same for the whole {node.step.per}.")
        for place, branch in enumerate(node.branches):
            inside = printed_steps(branch, words)
            caption = "".join(own.captions[place : place + 1])
            if isinstance(node.step, Shuffle) and inside[1:]:
                caption = "These stay together:"
            own.content += (
                [PrintedStep(caption, content=[*inside])] if caption and inside else inside
            )
        found.append(own)
    return found


def _said(words: PaperWording, **sentences: tuple[str, Any]) -> list[str]:
    """Fill each sentence with its value, and leave out those that have none."""
    given = (one for one in sentences.values() if one[1] not in (None, False, [], (), {}))
    return [sentence.format(words.value(value)) for sentence, value in given]


@singledispatch
def _describe(step: Step, words: PaperWording) -> PrintedStep:
    return PrintedStep(str(step))


@_describe.register
def _page(step: Page, words: PaperWording) -> PrintedStep:
    notes = _said(
        words,
        timeout=("Time limit: {} seconds.", step.timeout),
        least=("Minimum time: {} seconds.", step.min_seconds),
        until=("It moves on by itself: {}.", step.until),
        back=("People can go Back, unless a step before it rules that out.", step.back),
        scripts=("It runs the script {}.", (*step.libraries, *step.scripts)),
        task=("It runs the task {}.", step.file if isinstance(step, Task) else None),
        validate=("Its answers are checked by {}.", step.validate),
        humans=("Only people get it.", step.humans_only),
    )
    own = PrintedStep(f"Page {step.name}", "page", notes, captions=["If the time runs out:"])
    own.content += [Markup("<h3>{}</h3>").format(words.text(step.title))] if step.title else []
    if step.template:
        stem, _, ending = step.template.rpartition(".")
        texts = words.plan.texts
        path = texts.locate(f"{stem}.{words.language.code}.{ending}") or texts.locate(step.template)
        own.content.append(words.text(texts.templates[path or ""], False, ending == "html"))
    own.content += _content(step.layout.entries, words)
    return own


def _content(
    entries: Sequence[Piece | ShuffledGroup], words: PaperWording
) -> Iterator[Markup | PrintedQuestion | PrintedStep]:
    for entry in entries:
        if isinstance(entry, ShuffledGroup):
            group = _describe(entry.shuffle, words)
            for part in ([*_content(one, words)] for one in entry.parts):
                group.content += (
                    [PrintedStep("These stay together:", content=part)] if part[1:] else part
                )
            yield group
        elif isinstance(value := entry.value, Field):
            yield printed(value, words)
        elif isinstance(value, ConditionalText):
            headings = f"Only if {words.value(value.condition)}", "Otherwise"
            for heading, texts in zip(headings, (value.texts, value.otherwise), strict=True):
                if texts:
                    yield PrintedStep(heading, content=[words.text(one, False) for one in texts])
        elif isinstance(value, Action):
            yield _action(value, words)
        else:
            yield words.text(value, False)


def _model_chat(chat: Chat, notes: list[str], words: PaperWording) -> PrintedStep:
    asked = chat if isinstance(chat, InterviewChat) else None
    said = _said(
        words,
        agent=("The language model {} takes part.", chat.agent),
        persona=("Its instructions: {}", words.plan.models[str(chat.agent)].persona),
        background=("It is told: {}", chat.background),
        name=("It is shown as {}.", chat.shown_as),
        least=("Messages that a person must send: {}.", chat.min_turns),
        most=("Messages that they may send: {}.", chat.max_turns),
        topics=("Its topics: {}.", asked and [topic for topic, _ in asked.topics]),
        questions=("Questions on each topic: {}.", asked and asked.questions),
        fixed=("If it fails, it asks: {}.", asked and [one for _, one in asked.topics if one]),
    )
    texts = filter(None, [chat.opening, asked and asked.closing])
    content: list[Any] = [words.text(text, False) for text in texts]
    return PrintedStep(f"Chat {chat.name}", notes=[*notes, *said], content=content)


def _action(action: Action, words: PaperWording) -> PrintedStep:
    notes = [] if action.show_if is True else [f"Only if {words.value(action.show_if)}."]
    if isinstance(action, Chat) and action.agent:
        return _model_chat(action, notes, words)
    if isinstance(action, Chat):
        return PrintedStep(
            f"Chat {action.name}", notes=[*notes, "People write freely to each other."]
        )
    own = PrintedStep(
        f"Button {action.name}", notes=[*notes, f"It runs {words.value(action.handler)}."]
    )
    own.content += [
        words.text(action.label, False),
        *(printed(one, words) for one in action.fields),
    ]
    return own


@_describe.register
def _if(step: If, words: PaperWording) -> PrintedStep:
    return PrintedStep(f"Only if {words.value(step.condition)}", captions=["", "Otherwise"])


@_describe.register
def _block(step: Block, words: PaperWording) -> PrintedStep:
    limit = _said(words, timeout=("Time limit for all of it: {} seconds.", step.timeout))
    return PrintedStep("One after the other", notes=limit)


@_describe.register
def _shuffle(step: Shuffle, words: PaperWording) -> PrintedStep:
    return PrintedStep(
        "In a random order", notes=_said(words, pick=("Each gets {} of these.", step.pick))
    )


@_describe.register
def _end(step: End, words: PaperWording) -> PrintedStep:
    notes = _said(
        words,
        code=("Completion code: {}.", step.code),
        redirect=("People are sent on to {}", step.redirect),
        fee=("There is no show-up fee.", not step.fee),
    )
    usual = words.language.message(message_key(step.status))
    texts = [words.text(step.text or usual, False)]
    return PrintedStep(f'End, with the status "{step.status}"', "page", notes, content=[*texts])


@_describe.register
def _repeat(step: Repeat, words: PaperWording) -> PrintedStep:
    return PrintedStep(f"Rounds: {words.value(step.n)}", notes=[f"{step.loop} counts them."])


@_describe.register
def _loop(step: Loop, words: PaperWording) -> PrintedStep:
    chance = None if step.chance == 1 else step.chance
    notes = _said(
        words, until=("Until {}.", step.until), chance=("The chance of another is {}.", chance)
    )
    return PrintedStep("Repeated in rounds", notes=[*notes, f"{step.loop} counts them."])


@_describe.register
def _for_each(step: ForEach, words: PaperWording) -> PrintedStep:
    notes = _said(
        words,
        source=("They come from {}.", is_function(step.items) and step.items),
        shuffle=("In a random order.", step.shuffle),
        pick=("Each person gets {} of them.", step.pick),
    )
    items = {} if is_function(step.items) else dict(step.items)
    return _with_table(
        PrintedStep(f"Once for each {step.loop}", notes=notes), step.loop, items, words
    )


def _with_table(
    own: PrintedStep, head: str, items: Mapping[Any, Any], words: PaperWording
) -> PrintedStep:
    """Add a table with a row for each item, and a column for each of their parts."""
    rows = {key: one if isinstance(one, Mapping) else {"value": one} for key, one in items.items()}
    columns = [c for c in dict.fromkeys(c for row in rows.values() for c in row) if c != "key"]
    for key, row in list(rows.items())[:_MOST_ROWS]:
        own.table.append([key_text(key), *(words.text(row.get(one, "")) for one in columns)])
    own.table[:0] = [[head, *columns]] if rows else []
    own.notes += [f"The first {_MOST_ROWS} of {len(rows):,} are listed."] * (len(rows) > _MOST_ROWS)
    return own


@_describe.register
def _assign(step: Assign, words: PaperWording) -> PrintedStep:
    are_crossed = isinstance(step.arms, Mapping) and len(step.arms) > 1
    notes = _said(
        words,
        arms=("Every combination of: {}." if are_crossed else "Arms: {}.", step.arms),
        weights=("Weights: {}.", step.weights),
        within=("Balanced within each value of {}.", step.within),
        quota=("Most people in an arm: {}.", step.quota),
        chances=("Probabilities: {}.", step.probabilities),
        repeats=("Nobody gets an arm twice before they have had them all.", not step.repeats),
    )
    way = "Balanced" if step.probabilities is None else "Independent"
    heading = f"{way} random assignment to {step.variable}"
    return PrintedStep(heading, "arms", notes, captions=["If every arm is full:"])


@_describe.register
def _wave(step: Wave, words: PaperWording) -> PrintedStep:
    notes = _said(
        words,
        after=("It opens after {}.", _as_length(step.after)),
        at=("It opens at {}.", step.at),
        window=("Time to begin: {}.", _as_length(step.window)),
        grace=("Further time to finish: {}.", _as_length(step.grace)),
        remind=("Reminders after {}.", _as_length(step.remind)),
        code=("Completion code: {}.", step.code),
        redirect=("People are sent on to {}", step.redirect),
        fee=("Fee: {}.", step.fee),
    )
    own = PrintedStep(f"Wave {step.variable}", notes=notes, captions=["", "If it is missed:"])
    headings = "While they wait for it:", "Subject of the mails:", "Invitation:", "Reminder:"
    for heading, text in zip(headings, step.texts(), strict=True):
        own.content += [PrintedStep(heading, content=[words.text(text, False)])] if text else []
    return own


def _as_length(given: Any) -> Any:
    """Write a length of time, or each in a list, as "3 days". Leave anything else as it is."""
    if isinstance(given, list | tuple):
        return [*map(_as_length, given)]
    if not isinstance(given, dt.timedelta | int | float):
        return given
    seconds = given.total_seconds() if isinstance(given, dt.timedelta) else given
    units = {"day": 86_400, "hour": 3600, "minute": 60}
    unit = next((unit for unit, size in units.items() if seconds % size == 0), "second")
    return counted(round(seconds / units.get(unit, 1)), unit)


@_describe.register
def _claim(step: Claim, words: PaperWording) -> PrintedStep:
    notes = _said(
        words,
        times=("Most people for each item: {}.", step.times),
        generations=("A chain is passed on {} times.", step.generations),
        where=("Only items for which {}.", step.condition),
        source=("The first items come from {}.", is_function(step.start) and step.start),
    )
    heading = f"The least-used item of {step.collection}, as {step.variable}"
    own = PrintedStep(heading, "arms", notes, captions=["", "If there is none:"])
    listed = () if step.start is None or is_function(step.start) else step.start
    return _with_table(own, "item", dict(enumerate(listed, 1)), words)


@_describe.register
def _contribute(step: Contribute, words: PaperWording) -> PrintedStep:
    notes = _said(words, review=("The researcher passes it first.", step.review))
    return PrintedStep(f"Add to {step.collection}: {words.value(step.value)}", notes=notes)


@_describe.register
def _quota(step: Quota, words: PaperWording) -> PrintedStep:
    notes = [f"It goes by {words.value(step.by)}.", f"Most people: {words.value(step.limits)}."]
    return PrintedStep(f"Quota {step.variable}", "arms", notes, captions=["If it is full:"])


@_describe.register
def _conjoint(step: Conjoint, words: PaperWording) -> PrintedStep:
    notes = [
        f"Tasks: {words.value(step.tasks)}. Random profiles in each: {words.value(step.profiles)}."
    ]
    notes += _said(
        words,
        never=("Never together: {}.", " / ".join(map(words.value, step.forbid or ())) or None),
    )
    levels = {
        name: {"levels": words.value(each)}
        | (
            {"chances": ", ".join(f"{c:.0%}" for c in step.design.chances[name])}
            if name in step.design.chances
            else {}
        )
        for name, each in step.design.levels.items()
    }
    return _with_table(
        PrintedStep(f"Conjoint {step.loop}", "arms", notes), "attribute", levels, words
    )


@_describe.register
def _score(step: Score, words: PaperWording) -> PrintedStep:
    notes = [f"The {step.how} of {words.value(step.items)}."]
    notes += _said(
        words, reverse=("Reversed: {}.", step.reverse), least=("It needs {} answers.", step.least)
    )
    return PrintedStep(f"Score {step.variable}", notes=notes)


@_describe.register
def _do(step: Do, words: PaperWording) -> PrintedStep:
    return _with_function(PrintedStep("Calculation"), step.fn, words)


def _with_function(own: PrintedStep, fn: Any, words: PaperWording) -> PrintedStep:
    """Add what a function sets and pays. A table of treatments is shown as that table."""
    if not isinstance(fn, Program):
        own.notes += _said(words, fn=("It runs {}.", fn))
        return own
    tables = [table for formula in fn.formulas for table in formula.tables.values()]
    if tables and fn.__name__.startswith("look_up_"):
        return _with_table(PrintedStep("Values by arm", "arms"), "arm", tables[0], words)
    if tables and fn.__name__.startswith("draw_"):
        heading = f"Random assignment to {fn.writes[0]}, without balancing"
        return PrintedStep(heading, "arms", [f"Arms: {words.value(tables[0])}."])
    for name, formula in fn.sets:
        if isinstance(formula, PointsSum):
            own.notes.append(f"These points are added to {name}.")
            rows = (
                [asked, "" if row is None else row, *rest] for asked, row, *rest in formula.points
            )
            own.table = [["question", "row", "answer", "points"], *rows]
        else:
            own.notes.append(f"{name} = {words.value(formula)}.")
    own.notes += _said(words, pays=("Points paid: {}.", fn.pays))
    return own


@_describe.register
def _match(step: Match, words: PaperWording) -> PrintedStep:
    notes = _said(
        words,
        roles=("Roles: {}.", step.roles),
        how=("Matched by: {}.", step.how),
        within=("Only with those who have the same {}.", step.within),
        agents=("Seats that programs take: {}.", step.agents),
        fill=("If people are missing, {} takes their seats.", step.fill),
        timeout=("People wait up to {} seconds.", step.timeout),
    )
    return PrintedStep(f"Groups of {words.value(step.size)} are formed", "arms", notes)


@_describe.register
def _wait(step: Wait, words: PaperWording) -> PrintedStep:
    own = PrintedStep("People wait for each other")
    own.content += [words.text(step.text, False)] if step.text else []
    return _with_function(own, step.on_release, words)


@_describe.register
def _call(step: Call, words: PaperWording) -> PrintedStep:
    notes = [
        f"{step.variable} comes from {words.value(step.fn)}, which may ask an outside service."
    ]
    own = PrintedStep("People wait for a result", notes=notes, captions=["If the time runs out:"])
    own.content += [words.text(step.text, False)] if step.text else []
    return own
