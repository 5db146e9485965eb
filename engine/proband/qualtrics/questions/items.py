"""This module writes the texts and fields that stand for a question on its page."""

import html
import re
from collections.abc import Iterator
from contextlib import contextmanager

from proband.core.errors import StudyError
from proband.qualtrics.account import Unsupported, excerpt
from proband.qualtrics.expressions import logic
from proband.qualtrics.expressions.conditions import ALWAYS, Condition, all_of, any_of
from proband.qualtrics.questions import fields, kinds, validation
from proband.qualtrics.questions.entries import NothingToAnswer
from proband.qualtrics.questions.parts import FieldPlan
from proband.qualtrics.state import Asking, ImportState
from proband.qualtrics.survey import SurveyQuestion
from proband.qualtrics.texts import writing
from proband.qualtrics.texts.cleaning import placeholder, plain_words
from proband.qualtrics.values import keyed, text
from proband.study.built import document
from proband.study.built.document import JsonItem
from proband.study.built.items import name_problem

_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|(?m:^)\s*//[^\n]*", re.DOTALL)
_EMPTY_HANDLER = re.compile(r"Qualtrics\.SurveyEngine\.addOn\w+\(function\(\w*\)\{\}\);?")


@contextmanager
def guarded(state: ImportState, question: SurveyQuestion) -> Iterator[None]:
    """Open a question's account. If it cannot be imported, note why, and let the others go on."""
    with state.account.about(question.id):
        try:
            yield
        except Unsupported as reason:
            state.refused.setdefault(question.id, str(reason))
        except StudyError as error:
            problem = error.message.partition("\n")[0].rstrip(".")
            state.refused.setdefault(question.id, f"a study cannot hold it ({problem})")
        except RecursionError:
            state.refused.setdefault(question.id, "it is nested too deeply")


def register(state: ImportState, question: SurveyQuestion) -> None:
    """Open the account of a question in the flow, and choose the fields that store its answers."""
    words = plain_words(question.wording("QuestionText")[""][:2000])
    item = state.account.item(
        question.id, f"{question.tag[:60]} {excerpt(words) if words else ''}".strip()
    )
    item.is_question = True
    state.asked[question.id] = [Asking("", [])]
    with guarded(state, question):
        _note_script(state, question)
        if question.id in state.refused or question.type in ("DB", "Captcha", "Meta"):
            return
        item.name = state.names.own(question.tag, "Q")
        if item.name != question.tag:
            why = "cannot be a name here" if name_problem(question.tag) else "is taken"
            state.account.changed(
                f"Its export tag {excerpt(question.tag)} {why}. Use {item.name} in your analysis."
            )
        try:
            parts = kinds.parts_of(state, question, item.name)
            state.asked[question.id] = [Asking(item.name, parts)]
        except NothingToAnswer:
            item.name, item.notes = "", {}
            state.account.changed(
                "It has no choices, so it is a text without a column. Look at it."
            )


def _note_script(state: ImportState, question: SurveyQuestion) -> None:
    script = text(question.data.get("QuestionJS"))
    if _EMPTY_HANDLER.sub("", "".join(_COMMENT.sub("", script).split())):
        state.account.current.code[script] = None
        state.account.todo(
            "Its JavaScript does not run here. Compare the page with Qualtrics' preview. If you "
            "miss something, show the script in IMPORT.md to whoever wrote it."
        )


def asking_here(state: ImportState, question: SurveyQuestion) -> Asking:
    """Return a question's fields for the current place, with new names if it may be asked twice."""
    askings = state.asked[question.id]
    asking = next((one for one in askings if state.excludes(one.ways)), None)
    if asking is None and askings[0].name:
        name = state.names.new(askings[0].name)
        askings.append(asking := Asking(name, kinds.parts_of(state, question, name)))
        state.account.changed(
            f"Its block stands in the flow more than once. At one place it is stored as {name}. "
            "Use those columns too."
        )
    asking = asking or askings[0]
    asking.ways.append(state.way)
    return asking


def items_of(
    state: ImportState, question: SurveyQuestion, parts: list[FieldPlan]
) -> tuple[list[tuple[JsonItem, Condition]], Condition]:
    """Return a question's items, and the condition that there is something in them to answer.

    Each item comes with a condition of its own, which for most always holds.
    """
    if not parts:
        return [(item, ALWAYS) for item in _texts(state, question)], ALWAYS
    wording = question.wording("QuestionText")
    if parts[0].label is None:
        lead, label = writing.question_text(state, wording)
        leads = [lead] if lead else []
    else:
        leads, label = writing.prose(state, wording), ""
    items: list[tuple[JsonItem, Condition]] = [
        ({"type": "Prose", "text": t}, ALWAYS) for t in leads
    ]
    made, conditions = [], []
    for part in parts:
        own = label if part.label is None else writing.line(state, part.label)
        item, has_entries = fields.field_of(state, part, own)
        shown = logic.offered(state, part.only_row) if part.only_row else ALWAYS
        items.append((item, shown))
        made.append((part, item))
        conditions += [] if part.is_side_box else [all_of([has_entries, shown])]
    validation.add_rules(state, question, made)
    for _, item in made:
        for key in [
            key for key, value in item.items() if value == "" or (key, value) == ("required", True)
        ]:
            del item[key]
    is_split = sum(bool(part.only_row) for part in parts) > 1
    if is_split and keyed(question.data, "Randomization").get("Type") not in (None, "None"):
        state.account.todo('Its rows keep their order. To shuffle them, use "Random order".')
    return items, any_of(conditions)


def _texts(state: ImportState, question: SurveyQuestion) -> list[JsonItem]:
    """Return the items of a question that only shows a text, a picture or a file."""
    has_text = question.selector != "GRB" or question.data.get("SubSelector") != "WOTXB"
    texts = writing.prose(state, question.wording("QuestionText")) if has_text else []
    if question.selector == "GRB" and (id := text(question.data.get("Graphics"))):
        description = text(question.data.get("GraphicsDescription"))
        if re.match("https?://", id):
            picture = f'<img src="{html.escape(id)}" alt="{html.escape(description)}">'
            texts += writing.prose(state, {"": picture})
        else:
            texts.append(writing.missing_picture(state, description, id))
    if question.selector == "FLB":
        name = text(question.data.get("FilesDescription")) or question.tag
        state.account.todo("Its file is not in the survey file. Put it into static/, and link it.")
        texts.append(placeholder("file", name))
    return [{"type": "Prose", "text": one} for one in texts]


def in_place_of(state: ImportState, question: SurveyQuestion) -> JsonItem:
    """Return the mark that stands where a question could not be imported."""
    state.account.current.name = ""
    state.account.dropped(
        f"It is left out, because {state.refused[question.id]}. "
        "Ask it in another way, and delete the mark that stands in its place."
    )
    words = plain_words(question.wording("QuestionText")[""][:2000])
    return {"type": "Prose", "text": placeholder("question", words or question.tag)}


def check(steps: list[JsonItem], content: list[JsonItem]) -> None:
    """Raise a `StudyError` if a study could not hold these steps, or a page with this content."""
    page = {"type": "Page", "name": "page", "content": content}
    for entry in (*steps, page):
        document.check_alone(entry)
