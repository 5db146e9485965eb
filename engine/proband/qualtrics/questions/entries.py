"""This module lists a question's options and rows, with their codes and what is carried forward."""

import re
from dataclasses import replace
from typing import Any

from proband.qualtrics.account import Unsupported
from proband.qualtrics.questions.parts import Carried, Entry
from proband.qualtrics.state import ImportState
from proband.qualtrics.survey import SurveyQuestion
from proband.qualtrics.texts.cleaning import plain_words
from proband.qualtrics.values import is_on, keyed, listed, number, text, whole_or_text

_CODE = re.compile(r"(?!.*__)[\w.-]{1,40}")
_CARRIED = re.compile(r"q://(QID\d+(?:#\d+)?)/ChoiceGroup/(\w+)(?:/(\w+))?")
_MOST_CARRIES = 20


class NothingToAnswer(Exception):
    """Says that a question has no choices, so that Qualtrics shows only its text."""


def entries_of(state: ImportState, question: SurveyQuestion, *path: str) -> list[Entry]:
    """Return the "Choices" or the "Answers" of a question in their order, with IDs as codes."""
    return _entries(state, question, path, 0)


def _entries(
    state: ImportState, question: SurveyQuestion, path: tuple[str, ...], depth: int
) -> list[Entry]:
    found = keyed(question.data, *path)
    order = [text(id) for id in listed(question.data.get(f"{path[0][:-1]}Order"))]
    ids = {id: id for id in order if id in found}
    if isinstance(question.data.get(path[0]), list) and len(ids) < len(order) == len(found):
        ids = dict(zip(order, found, strict=True))
    own = []
    for id, key in (ids or {key: key for key in found}).items():
        data, code = keyed(found[key]), whole_or_text(id)
        wording = question.wording(*path, key, "Display")
        own.append(Entry(id, code, code, wording, data, is_on(data.get("TextEntry"))))
    return [*_carried(state, question, path[0], depth), *own]


def _carried(state: ImportState, question: SurveyQuestion, key: str, depth: int) -> list[Entry]:
    address = text(keyed(question.data, f"Dynamic{key}").get("Locator"))
    if not address:
        return []
    found = _CARRIED.match(address)
    source = state.survey.questions.get(found[1]) if found else None
    if not (found and source) or depth > _MOST_CARRIES:
        raise Unsupported("its choices come from a list or a question that is not in the file")
    is_scale = found[2].endswith("Answers")
    entries = _entries(state, source, ("Answers" if is_scale else "Choices",), depth + 1)
    recodes = keyed(source.data, "RecodeValues") if source.type == "MC" or is_scale else {}
    return [
        Entry(
            f"x{entry.id}",
            code := _recode(recodes, entry),
            code,
            entry.wording,
            {key: entry.data[key] for key in ("Image", "ExclusiveAnswer") if key in entry.data},
            carried=Carried(source.id, entry, found[2], found[3] or ""),
        )
        for entry in entries
    ]


def _recode(recodes: Any, entry: Entry) -> Any:
    written = text(recodes.get(entry.id)).strip()
    if not written:
        return entry.code
    return written if number(written) is None else number(written)


def _apart(entries: list[Entry]) -> list[Entry]:
    """Give a carried choice its ID, such as "x1", if one of the question's own has its code."""
    codes = [entry.code for entry in entries]
    if len(set(codes)) == len(codes):
        return entries
    return [replace(one, code=one.id, recode=one.id) if one.carried else one for one in entries]


def options_of(state: ImportState, question: SurveyQuestion, *path: str) -> list[Entry]:
    """Return entries as options, whose codes are those that Qualtrics exports."""
    entries = _apart(entries_of(state, question, *path))
    if not entries:
        raise NothingToAnswer
    names = keyed(question.data, "VariableNaming")
    if any(text(names.get(one.id)) not in ("", plain_words(one.wording[""])) for one in entries):
        state.account.changed(
            "The data label its codes with the choices' words. Relabel them there."
        )
    recodes = keyed(question.data, "RecodeValues")
    codes = [_recode(recodes, entry) for entry in entries]
    if len(set(codes)) < len(codes) or not all(_CODE.fullmatch(str(code)) for code in codes):
        state.account.changed(
            "Its codes cannot tell all choices apart, so its column has the choices' IDs. "
            "Use the column that ends in _code for Qualtrics' codes."
        )
        return [replace(one, recode=code) for one, code in zip(entries, codes, strict=True)]
    is_carried = any(entry.carried for entry in entries)
    if is_carried:
        state.account.remark(
            "Carried choices have the codes and words of their own question. "
            "If you edit those there, do the same here."
        )
    elif not recodes and codes not in ([*range(1, len(codes) + 1)], [*range(len(codes))]):
        listing = ", ".join(map(str, codes[:12])) + (" and so on" if codes[12:] else "")
        state.account.remark(
            f"Its codes are the choices' IDs: {listing}. Some surveys export 1, 2, 3 instead, "
            "so compare them with your Qualtrics data."
        )
    return [replace(one, code=code, recode=code) for one, code in zip(entries, codes, strict=True)]


def rows_of(state: ImportState, question: SurveyQuestion) -> list[Entry]:
    """Return a question's choices as rows, named as Qualtrics ends the names of their columns."""
    rows = _apart(entries_of(state, question, "Choices"))
    if not rows:
        raise NothingToAnswer
    tags = keyed(question.data, "ChoiceDataExportTags")
    if not any(map(text, tags.values())):
        return rows
    endings = (text(tags.get(row.id)).strip().removeprefix(f"{question.tag}_") for row in rows)
    keys = [
        whole_or_text("_".join(re.findall(r"[^\W_]+", ending[:40])) or row.id)
        for row, ending in zip(rows, endings, strict=True)
    ]
    if len(set(keys)) < len(keys):
        state.account.changed("Two of its rows share an export tag, so rows go by their IDs.")
        return rows
    if any(
        f"{question.tag}_{key}" != text(tags.get(row.id)).strip()
        for row, key in zip(rows, keys, strict=True)
    ):
        listing = ", ".join(f"__{key}" for key in keys[:12])
        state.account.changed(f"Its rows' own export tags end its columns' names. Use {listing}.")
    return [replace(row, code=key, recode=key) for row, key in zip(rows, keys, strict=True)]
