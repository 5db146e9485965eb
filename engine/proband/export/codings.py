"""Reads how a session's written answers have been coded, and gives the labels their columns."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from proband.core.codebook import Codebook, Variable
from proband.core.field_kinds import Trait, has_trait
from proband.core.ids import SESSION, field_of
from proband.store import codec, payloads
from proband.store.events import EventKind, ValueSource
from proband.store.queries.variables import StoredValue
from proband.store.transaction import Transaction

MODEL, RESEARCHER = "model", "researcher"
"""These say who has coded an answer. They are stored."""
_CHAT = "chat_turns"

AnswerId = tuple[int, str | None]
"""The event that has an answer, and its row if the field has `each`."""


@dataclass(frozen=True)
class Coding:
    """Describes one model's coding of one field by one list. `id` is the number of its event."""

    id: int
    field: str
    codes: Mapping[str, str]
    """The definition of each code."""
    list: str
    model: str
    temperature: float | None
    language: str

    @cached_property
    def fingerprint(self) -> str:
        """A short hash that changes with any code or definition."""
        return hashlib.sha256(json.dumps(self.codes).encode()).hexdigest()[:8]

    @property
    def source(self) -> str:
        return f"{self.model} with the list {self.list} ({self.fingerprint})"


@dataclass(frozen=True)
class AnswerCodes:
    """Holds the codes that a model or the researcher has given one answer."""

    coding: Coding
    by: str
    answer: AnswerId
    applies: Mapping[str, bool]


def all_codings(tx: Transaction, session: str) -> dict[int, Coding]:
    """Return the session's codings by their id, oldest first."""
    events = tx.log.of_kinds(session, SESSION, EventKind.CODING_DEFINED)
    return {event.seq: Coding(event.seq, **event.read(payloads.CodingDefined)) for event in events}


def latest(codings: Mapping[int, Coding]) -> dict[str, Coding]:
    """Return the newest coding of each field."""
    return {coding.field: coding for coding in codings.values()}


def codable(codebook: Codebook) -> dict[str, Variable]:
    """Return the written fields and the chats with a model, by name.

    A chat stands for all that a person wrote in it, and has the variable that counts its messages.
    """
    return {
        field_of(v.name) if v.kind == _CHAT else v.name: v
        for v in codebook.variables
        if v.kind == _CHAT or (v.asked and has_trait(v.kind, Trait.SENTENCES))
    }


def is_chat(variable: Variable) -> bool:
    return variable.kind == _CHAT


def codes_of(
    tx: Transaction, session: str, unit: str, codings: Mapping[int, Coding]
) -> list[AnswerCodes]:
    """Return the codes of one player's answers, without those of answers that were corrected."""
    found: dict[tuple[int, str, AnswerId], AnswerCodes] = {}
    for event in tx.log.of_kinds(session, unit, EventKind.CODED, EventKind.CORRECTED):
        p = event.payload
        if event.kind == EventKind.CORRECTED:
            changed = {(p["of"], name) for name in p.get("values", ())}
            found = {k: v for k, v in found.items() if (v.answer[0], v.coding.field) not in changed}
        elif applies := p["values"].get("applies"):
            coding, answer = codings[p["coding"]], (p["of"], p["grid_row"])
            by_code = dict(zip(coding.codes, map(bool, applies), strict=True))
            found[coding.id, p["by"], answer] = AnswerCodes(coding, p["by"], answer, by_code)
    return list(found.values())


class LabelColumns:
    """Adds the model's labels to a session's tables, as if they were variables of the study."""

    def __init__(self, codebook: Codebook, codings: Mapping[int, Coding]) -> None:
        self._sources = codable(codebook)
        self._latest = {name: one for name, one in latest(codings).items() if name in self._sources}
        added = {
            self._sources[name].name: [*self._variables(one)] for name, one in self._latest.items()
        }
        self.variables = {v.name: v for variables in added.values() for v in variables}
        ordered = [one for v in codebook.variables for one in (v, *added.pop(v.name, ()))]
        self.codebook = replace(codebook, variables=ordered)
        """The codebook with the labels' variables, each after that of its answer."""

    def _variables(self, coding: Coding) -> Iterator[Variable]:
        answer = self._sources[coding.field]
        like = replace(answer, asked=False, details={}, spread="")
        for code, definition in coding.codes.items():
            yield replace(
                like,
                name=f"{coding.field}__model_{code}",
                kind="model_label",
                label=f"Model-labelled by {coding.source}: {code} in {coding.field}",
                options={"False": "Does not apply", "True": "Applies"},
                details={"model": coding.model, "list": coding.list, "definition": definition},
            )
        label = f"The model and the list of codes by which {coding.field} was labelled"
        yield replace(like, name=f"{coding.field}__labelled_by", kind="labelled_by", label=label)

    def values(
        self, stored: Sequence[StoredValue], given: Sequence[AnswerCodes]
    ) -> Iterator[StoredValue]:
        """Yield the labels of those among a player's values that a model has coded."""
        for name, coding in self._latest.items():
            own = [one for one in given if one.coding is coding and one.by == MODEL]
            for answer in (one for one in stored if one.name == self._sources[name].name):
                rows = {one.answer[1]: one.applies for one in own if one.answer[0] == answer.seq}
                columns: dict[str, dict[str | None, Any]] = {
                    f"model_{code}": {row: applies[code] for row, applies in rows.items()}
                    for code in coding.codes
                }
                columns["labelled_by"] = dict.fromkeys(rows, coding.source)
                for suffix, by_row in columns.items() if rows else ():
                    text = codec.to_text(by_row.get(None, by_row))
                    yield answer._replace(
                        name=f"{name}__{suffix}", source=ValueSource.FLOW, text=text
                    )
