"""This module reads the value at an address of Qualtrics, such as e://Field/condition."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from proband.qualtrics.account import Unsupported, excerpt
from proband.qualtrics.expressions import answers
from proband.qualtrics.expressions.answers import Answer
from proband.qualtrics.expressions.conditions import ALWAYS, NEVER, Condition, bracketed, negated
from proband.qualtrics.questions.parts import Entry
from proband.qualtrics.state import EMPTY, EmbeddedField, ImportState, Value
from proband.qualtrics.texts.cleaning import plain_words
from proband.qualtrics.values import number, whole_or_text
from proband.study.built.formulas import constant

_NUMERIC_TYPES = ("Integer", "Number", "Slider", "Likert", "Opposites")


def value_at(state: ImportState, address: str) -> Value:
    """Return the value at an address. Raise `Unsupported` if a study cannot have it."""
    scheme, _, path = address.strip().partition("://")
    found: Value | None = None
    if scheme == "e" and path.startswith("Field/"):
        found = embedded_value(state, path.removeprefix("Field/"))
    elif scheme == "q":
        pieces = [*path.split("/"), "", "", ""]
        found = _of_question(state, pieces[0], pieces[1], pieces[2:])
    elif scheme == "lm":
        found = state.loop.get(path, EMPTY if path.startswith("Field/") else None)
    elif scheme == "gr" and (name := state.scores.get(path.removesuffix("/Score"))):
        state.before += state.take_after()
        found = Value(f"player.{name}", f"player.{name}", is_number=True)
    elif scheme == "rand":
        found = _draw(path)
    if found is None:
        raise Unsupported(excerpt(address))
    return found


def embedded_value(state: ImportState, name: str) -> Value:
    # Piped text writes a space in a field's name as %20.
    name = (name if name.strip().lower() in state.embedded else unquote(name)).strip()[:200]
    if name.lower() not in state.embedded:
        state.embedded[name.lower()] = EmbeddedField(
            state.names.new(name, "data"), is_from_link=True
        )
        state.undeclared.append(name)
    field = state.embedded[name.lower()]
    formula = f"player.get({constant(field.name)})"
    stored = [whole_or_text(value) for value in field.values]
    is_typed = all(
        isinstance(one, int) or not re.search(r"\$e?\{|^[\s\d.+-]+$", one) for one in stored
    )
    shown = f"{formula} | markdown" if field.has_html else formula
    return Value(formula, shown, is_typed=is_typed and not field.is_from_link)


def _draw(path: str) -> Value | None:
    kind, _, limits = path.partition("/")
    ends = [number(end) for end in limits.split(":")]
    if kind == "int" and len(ends) == 2 and all(isinstance(end, int) for end in ends):
        return random_whole(*(int(end or 0) for end in ends))
    if kind == "float" and not limits:
        return Value("player.random.randint(0, 999999999) / 1000000000", is_number=True)
    return None


def random_whole(*ends: int) -> Value:
    return Value(f"player.random.randint({min(ends)}, {max(ends)})", is_number=True)


def _of_question(state: ImportState, question: str, kind: str, ids: list[str]) -> Value | None:
    if kind in ("QuestionText", "ChoiceDescription") and question in state.survey.questions:
        path = ["QuestionText"] if kind == "QuestionText" else ["Choices", ids[0], "Display"]
        words = constant(plain_words(state.survey.questions[question].wording(*path)[""]))
        return Value(words, words)
    if not re.fullmatch(r"QID\d+(#\d+)?", question):
        return None
    if not (every := answers.find(state, question)):
        return EMPTY
    if kind in ("ChoiceTextEntryValue", "ChoiceNumericEntryValue"):
        found = answers.find(state, question, ids[0], ids[1])
        return _entered(found, ids[0], kind == "ChoiceTextEntryValue") if found else EMPTY
    if kind == "ChoiceGroup":
        return _group(state, question, ids[0], ids[1])
    if kind in ("SelectedChoicesRecode", "SelectedAnswerRecode"):
        found = answers.find(state, question, ids[0])
        return recoded(found[0]) if len(found) == 1 else None
    if kind == "TotalSum":
        return _sum(f"{answer.read()} | number(0)" for answer in every)
    if kind == "SelectedChoicesCount" and [one.part.type for one in every] == ["Choices"]:
        return Value(f"{every[0].ticks} | length", is_number=True)
    if kind == "SelectedChoicesCount":
        return _sum(f"({bracketed(answer.is_given)}) | int" for answer in every)
    if kind == "SelectedAnswerCount":
        return _sum(f"({answer.has(ids[0]).text}) | int" for answer in every)
    return None


def _sum(terms: Iterable[str]) -> Value:
    return Value(f"[{', '.join(terms)}] | sum", is_number=True)


def _entered(found: list[Answer], choice: str, is_text: bool) -> Value | None:
    """Return what was typed or set, in a box of its own or beside the option `choice`."""
    answer = next((one for one in found if one.part.is_side_box == is_text), found[0])
    part = answer.part
    if part.type in ("Choice", "Choices", "Ranking") and not (answer.row or part.row_id):
        option = part.option(choice)
        if option and part.type == "Ranking" and not is_text:
            return Value(f"{answer.read()} | place({constant(option.code)})", is_number=True)
        if not (option and option.has_text_box):
            return EMPTY
        typed = answer.read(f"__{option.code}__text")
        return Value(typed, typed)
    shown = answer.in_words if answer.row else answer.read()
    return Value(answer.read(), shown, part.type in _NUMERIC_TYPES)


def _group(state: ImportState, question: str, group: str, id: str) -> Value | None:
    """Return the words of some of a question's choices, such as those that were selected."""
    every = answers.find(state, question, id if group == "SelectedAnswers" else "")
    is_plain = len(every) == 1 and not (every[0].row or every[0].part.row_id)
    if (group == "SelectedChoices" and is_plain) or (group == "SelectedAnswers" and every):
        return Value(f"({every[0].in_words})", every[0].in_words)
    pieces = []
    for entry in answers.choices_of(state, question):
        words = constant(plain_words(entry.wording[""]))
        if group.endswith("TextEntry") or group == "EnteredChoicesText":
            typed = _entered(answers.find(state, question, entry.id), entry.id, True) or EMPTY
            words = words if typed == EMPTY else f"({typed.formula} or {words})"
        if (belongs := belongs_to(state, question, entry, group, id)) is None:
            return None
        pieces.append((words, belongs))
    return Value(f"{_list_of(pieces)} | text")


def belongs_to(
    state: ImportState, question: str, entry: Entry, group: str, column: str
) -> Condition | None:
    """Return the condition that a choice is in a group such as "SelectedChoices", if known."""
    group = group.removesuffix("TextEntry").removesuffix("ForAnswer")
    if group == "AllChoices":
        return ALWAYS
    if group in ("DisplayedChoices", "NotDisplayedChoices") and not entry.is_conditional:
        shown = answers.displayed(state, question)
        return shown if group == "DisplayedChoices" else negated(shown)
    chosen = answers.selected(state, question, entry.id, column)
    if group in ("SelectedChoices", "EnteredChoicesText", "EnteredChoices"):
        return chosen
    return negated(chosen) if group == "UnselectedChoices" else None


def _list_of(pieces: list[tuple[str, Condition]]) -> str:
    """Return the formula for a list of those values whose condition holds."""
    lists = [
        f"[{value}]" if holds == ALWAYS else f"([{value}] if {holds.text} else [])"
        for value, holds in pieces
        if holds != NEVER
    ]
    return f"({' + '.join(lists) or '[]'})"


def recoded(answer: Answer) -> Value:
    """Return the code that Qualtrics exports for an answer, or for several ticks a list."""
    options = answer.part.options
    is_number = answer.part.type != "Choices" and not any(
        isinstance(option.recode, str) for option in options
    )
    if not answer.part.shares_codes:
        return Value(answer.read(), "" if answer.row else answer.read(), is_number)
    if answer.part.type == "Choices":
        return Value(_list_of([(constant(one.recode), answer.has(one.id)) for one in options]))
    codes = ", ".join(f"{constant(one.code)}: {constant(one.recode)}" for one in options)
    return Value(f"{answer.read()} | recode({{{codes}}})", is_number=is_number)
