"""This module turns embedded data and the random-number service into steps that set variables."""

import re
from collections.abc import Iterator
from typing import Any

from proband.core import limits
from proband.qualtrics.account import Unsupported, excerpt
from proband.qualtrics.expressions.locators import random_whole
from proband.qualtrics.expressions.piped import PIPE, pieces_of, whole_value
from proband.qualtrics.state import EmbeddedField, ImportState
from proband.qualtrics.survey import Survey, walk
from proband.qualtrics.texts import writing
from proband.qualtrics.texts.cleaning import as_line, clean, plain_words
from proband.qualtrics.values import Json, mappings, number, text, whole_or_text
from proband.study.built.document import JsonItem
from proband.study.built.formulas import constant

HAS_HTML = re.compile(r"</?[a-zA-Z][^<>]*>|&#?\w+;")
_BUILT_IN = re.compile(
    r"(?i)q_(total)?duration|q_url|q_chl|q_recaptcha\w*|q_relevantid\w*|q_ballotbox\w*"
    r"|useragent|ipaddress|referer|surveyid|location(latitude|longitude)"
)
_PIECE_CHARS = limits.FORMULA_CHARS // 12
"""A text of this length fits into a formula, even if each character has to be escaped."""


def assignments(element: Json) -> Iterator[tuple[str, str | None]]:
    """Yield each field that an element of the flow sets, with its value, or None for the link's."""
    if element.get("Type") == "EmbeddedData":
        for one in mappings(element.get("EmbeddedData")):
            is_set = one.get("Type") == "Custom" or text(one.get("Value"))
            if name := (text(one.get("Field")) or text(one.get("Description"))).strip():
                yield name, text(one.get("Value")) if is_set else None
    elif element.get("Type") == "WebService":
        for one in mappings(element.get("ResponseMap")):
            if name := text(one.get("value")).strip():
                yield name, "${rand://int/1:1}"


def field_names(survey: Survey) -> list[str]:
    return [name for element in walk(survey.flow) for name, _ in assignments(element)]


def register(state: ImportState) -> None:
    """Name every field of embedded data in the flow, and list what it can hold."""
    for name, value in (pair for one in walk(state.survey.flow) for pair in assignments(one)):
        field = state.embedded.get(name.lower()) or _new_field(state, name)
        field.values += [] if value is None else [value]
        field.is_from_link |= value is None
    for field in state.embedded.values():
        is_constant = not any(PIPE.search(value) for value in field.values)
        field.has_html = is_constant and any(HAS_HTML.search(value) for value in field.values)


def first_steps(state: ImportState) -> list[JsonItem]:
    """Return the steps that set the fields which the survey reads, but its flow does not list."""
    steps: list[JsonItem] = []
    for name in state.undeclared:
        with state.account.about(f"field:{name}", f"The embedded data {excerpt(name)}") as item:
            item.name = state.embedded[name.lower()].name
            _add_outside_value(state, name, steps)
            if steps[-1]["type"] == "FromLink":
                state.account.remark("The flow never sets it. It is empty unless the link has it.")
    return steps


def _new_field(state: ImportState, name: str) -> EmbeddedField:
    field = state.embedded[name.lower()] = EmbeddedField(state.names.own(name, "data"))
    if field.name != name:
        with state.account.about(
            f"field:{name[:100]}", f"The embedded data {excerpt(name)}"
        ) as item:
            item.name = field.name
            state.account.changed(
                f"Its name is taken or cannot be a name here. Use {field.name} in your analysis."
            )
    return field


def stored_value(state: ImportState, field: EmbeddedField, value: str) -> Any:
    """Return what a study stores for a constant. HTML is cleaned, and a whole number is one."""
    if not field.has_html:
        writing.note_if_picture(state, value)
        return whole_or_text(value)
    cleaned = clean(value)
    writing.note_losses(state, cleaned, value)
    if (line := as_line(cleaned.paragraphs)) != value:
        state.account.changed(
            f"The HTML in {field.name} was cleaned, also in the data. Look at it."
        )
    return whole_or_text(line)


def steps_of(state: ImportState, element: Json) -> list[JsonItem]:
    """Return the steps for an element of embedded data."""
    steps: list[JsonItem] = []
    for name, value in assignments(element):
        if value is None:
            _add_outside_value(state, name, steps)
        else:
            own = set_steps(state, state.embedded[name.lower()], value)
            steps += [*state.take_before(), *own]
    return steps


def _add_outside_value(state: ImportState, name: str, steps: list[JsonItem]) -> None:
    """Add a step for a field that gets its value from the link, or from Qualtrics itself."""
    field, formula = state.embedded[name.lower()], ""
    if name.lower() == "responseid" and not field.is_set:
        field.is_set = True
        formula = f'"R_" + {random_whole(10**14, 10**15 - 1).formula} | text'
        state.account.changed(f"The response ID is R_ with 15 random digits. Use {field.name}.")
    elif name.lower() == "q_language":
        codes = (f"{constant(own)}: {constant(code)}" for code, own in state.languages.items())
        formula = f"player.language | recode({{{', '.join(codes)}}})"
    elif _BUILT_IN.fullmatch(name):
        formula = '""'
        state.account.todo(f"Qualtrics fills in {excerpt(name)}, which is empty here. Check that.")
    elif field.has_html:
        state.account.changed(f"A link cannot set {field.name}, because it is shown as HTML.")
    elif not field.is_set:
        if not steps or steps[-1]["type"] != "FromLink":
            steps.append({"type": "FromLink", "parameters": []})
        steps[-1]["parameters"].append([name[:200], field.name])
    steps += [{"type": "Set", "name": field.name, "value": formula}] if formula else []


def set_steps(state: ImportState, field: EmbeddedField, value: str) -> list[JsonItem]:
    """Return the steps that set a field. There are several only for a very long text."""
    field.is_set = True
    if field.name.lower() == "q_language":
        state.account.todo(
            "Setting Q_Language does not switch the language. People choose it first."
        )
    if not PIPE.search(value):
        stored = stored_value(state, field, value)
        formulas = [constant(stored)]
        if len(formulas[0]) > limits.FORMULA_CHARS:
            formulas = [""]
            for start in range(0, len(stored), _PIECE_CHARS):
                piece = constant(stored[start : start + _PIECE_CHARS])
                if len(formulas[-1]) + len(piece) > limits.FORMULA_CHARS - 3:
                    formulas.append(f"player.{field.name}")
                formulas[-1] += f" + {piece}" if formulas[-1] else piece
        return [{"type": "Set", "name": field.name, "value": formula} for formula in formulas]
    return [{"type": "Set", "name": field.name, "value": piped_formula(state, field.name, value)}]


def piped_formula(state: ImportState, name: str, value: str) -> str:
    """Return the formula for a value with piped text. Any HTML in it is taken out."""
    pieces = list(pieces_of(value))
    if any(HAS_HTML.search(piece) for piece, is_piped in pieces if not is_piped):
        state.account.todo(f"The HTML in {name} is taken out. Format it where it is shown.")
        value = "".join(p if is_piped else plain_words(f"|{p}|")[1:-1] for p, is_piped in pieces)
    try:
        formula = whole_value(state, value).formula
        if len(formula) > limits.FORMULA_CHARS or len(pieces) > 2 * 25:
            raise Unsupported("more than one formula can hold")
    except Unsupported as reason:
        state.account.todo(f"{name} depends on {reason}, and is empty now. Give it a formula.")
        return '""'
    return formula


def web_service(state: ImportState, element: Json) -> list[JsonItem]:
    """Return the steps in place of a web service: a draw if it gives random numbers."""
    given = {
        text(one.get("key")): number(one.get("value"))
        for one in mappings(element.get("RequestParams"))
    }
    ends = [given.get("min"), given.get("max")]
    steps = []
    for one in mappings(element.get("ResponseMap")):
        if not (field := state.embedded.get(text(one.get("value")).strip().lower())):
            continue
        state.account.current.name = state.account.current.name or field.name
        if one.get("key") == "random" and all(isinstance(end, int) for end in ends):
            formula = random_whole(*(int(end or 0) for end in ends)).formula
            state.account.remark(f"Proband draws {field.name} itself, and calls no web service.")
        else:
            formula = '""'
            state.account.dropped(
                f"It is not called, so {field.name} is empty. Set it another way."
            )
        steps.append({"type": "Set", "name": field.name, "value": formula})
    if not steps:
        state.account.dropped("It is not called. Do what it did in another way.")
    return steps
