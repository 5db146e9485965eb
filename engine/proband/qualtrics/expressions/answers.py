"""This module finds where a study keeps the answer that an address such as QID3/2 refers to."""

from collections.abc import Iterator
from dataclasses import dataclass

from proband.qualtrics.account import Unsupported
from proband.qualtrics.expressions.conditions import (
    NEVER,
    Condition,
    any_of,
    compare,
    one_of,
)
from proband.qualtrics.questions.parts import Entry, FieldPlan
from proband.qualtrics.state import ImportState
from proband.study.built.formulas import constant


@dataclass(frozen=True)
class Answer:
    """Points at the answer of one field, or of one of its rows."""

    part: FieldPlan
    names: list[str]
    """The field's name for each time that it is asked. The latest answer counts."""
    row: Entry | None = None

    def read(self, suffix: str = "", otherwise: str = "") -> str:
        """Return its formula. `suffix` picks what is stored beside it, such as a typed text."""
        formula = "" if self.row else otherwise
        for name in self.names:
            formula = f"player.get({constant(name + suffix)}{', ' if formula else ''}{formula})"
        if not self.row:
            return formula
        formula += f" | row({constant(self.row.code)})"
        return f"({formula} or {otherwise})" if otherwise else formula

    @property
    def ticks(self) -> str:
        """The formula for the list of ticked options."""
        return self.read(otherwise="[]")

    @property
    def in_words(self) -> str:
        """The formula for the answer in the words of its option."""
        row = f", {constant(self.row.code)}" if self.row else ""
        return " or ".join(f"player.label_of({constant(name)}{row})" for name in self.names[::-1])

    @property
    def is_given(self) -> Condition:
        if self.part.type == "Choices":
            return compare(f"{self.ticks} | length", ">", "0")
        return compare(self.read(), "!=", "none")

    def has(self, option_id: str) -> Condition:
        """Return the condition that the option with this id was chosen."""
        if not (option := self.part.option(option_id)):
            return NEVER
        if self.part.type in ("Choices", "Ranking"):
            return compare(constant(option.code), "in", self.ticks)
        return one_of(self.read(), [option.code])


def answers_of(state: ImportState, question: str) -> Iterator[Answer]:
    """Yield all answers of a question. One that is not in the flow has none."""
    if question in state.refused:
        raise Unsupported(f"the question {question}, which could not be imported")
    askings = state.asked.get(question, [])
    for index, part in enumerate(askings[0].parts if askings else ()):
        names = [asking.parts[index].name for asking in askings]
        yield from (Answer(part, names, row) for row in part.rows or (None,))


def find(state: ImportState, question: str, choice: str = "", column: str = "") -> list[Answer]:
    """Return a question's answers in the row `choice` and the column `column`.

    An empty id stands for all rows or all columns. Where the choices are options, each counts.
    """
    found = []
    for answer in answers_of(state, question):
        row_id = answer.row.id if answer.row else answer.part.row_id
        is_in_row = not (choice and row_id) or row_id == choice
        if is_in_row and (not column or answer.part.column_id in ("", column)):
            found.append(answer)
    return found


def selected(state: ImportState, question: str, choice: str, column: str = "") -> Condition:
    """Return the condition that a choice was selected, or in a matrix that a cell was."""
    found = []
    for answer in find(state, question, choice, column):
        option = column if answer.row or answer.part.row_id else choice
        found.append(answer.has(option) if option and answer.part.options else answer.is_given)
    return any_of(found)


def choices_of(state: ImportState, question: str) -> list[Entry]:
    """Return what Qualtrics calls a question's choices: its rows, or else its options."""
    found: dict[str, Entry] = {}
    for answer in answers_of(state, question):
        row = answer.row or answer.part.only_row
        found |= {entry.id: entry for entry in ([row] if row else answer.part.options)}
    return list(found.values())


def displayed(state: ImportState, question: str) -> Condition:
    """Return the condition that a question has been shown."""
    names = [asking.parts[0].name for asking in state.asked.get(question, ()) if asking.parts]
    if names and question not in state.on_page:
        return any_of(compare(constant(name), "in", "player") for name in names)
    if question in state.asked and question not in state.shown:
        raise Unsupported(f"whether the later text {question} was displayed")
    return any_of(state.shown.get(question, ()))
