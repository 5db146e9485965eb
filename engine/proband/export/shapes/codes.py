"""Lists the written answers that can be coded, and builds the shape `codes` from their codes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from proband.core.codebook import Variable
from proband.core.errors import ProbandError, did_you_mean
from proband.core.ids import group_key
from proband.core.position import Position
from proband.export import codings
from proband.export.codings import AnswerCodes, AnswerId, Coding
from proband.export.shapes.labels import readable, row_label
from proband.export.shapes.rows import single_answers
from proband.export.snapshot import Person, Sheet, Snapshot, unique
from proband.runtime.variables.masking import mask_for
from proband.store import codec
from proband.store.events import ValueSource
from proband.store.queries.state import PlayerState
from proband.store.queries.variables import StoredValue


@dataclass(frozen=True)
class WrittenAnswer:
    """Holds one answer as a coder gets it, with personal answers and the label masked."""

    player: PlayerState
    id: AnswerId
    at: Position
    question: str
    text: str
    given: tuple[AnswerCodes, ...]

    def codes(self, coding: Coding, by: str) -> AnswerCodes | None:
        """Return its codes. The researcher's hold for every coding with the same list."""
        is_meant = (
            one
            for one in reversed(self.given)
            if one.by == by and one.coding.fingerprint == coding.fingerprint
            if by == codings.RESEARCHER or one.coding.id == coding.id
        )
        return next(is_meant, None)


def require_codable(snapshot: Snapshot, field: str) -> Variable:
    """Return the variable of a field that may be coded, or raise an error that says why not."""
    known = codings.codable(snapshot.codebook)
    if field not in known:
        others = ", ".join(name for name, variable in known.items() if not variable.personal)
        hint = did_you_mean(field, known, f"It has: {others or 'none'}.")
        raise ProbandError(
            f'The session has no written answer or chat with a model "{field}".{hint}'
        )
    if known[field].personal:
        raise ProbandError(
            f'"{field}" is a personal field, and no model may read it.\nName another.'
        )
    return known[field]


def written_answers(snapshot: Snapshot, field: str) -> Iterator[WrittenAnswer]:
    """Yield each answer to a field that is not blank."""
    variable, tx, session = require_codable(snapshot, field), snapshot.tx, snapshot.session.name
    personal = [v for v in snapshot.codebook.variables if v.personal]
    for player in snapshot.throttle.through(tx.state.players(session)):
        person = Person(snapshot, player, [variable.name])
        texts = list(
            _chat_texts(snapshot, person, field)
            if codings.is_chat(variable)
            else _field_texts(snapshot, person)
        )
        if player.erased or not texts:
            continue
        mask = mask_for(tx, player, personal, filter(None, [player.label]))
        given = [
            one
            for one in codings.codes_of(tx, session, player.key, snapshot.codings)
            if one.coding.field == field
        ]
        for stored, row, question, text in texts:
            id, at = (stored.seq, row), Position(stored.step, stored.scope)
            own = tuple(one for one in given if one.answer == id)
            yield WrittenAnswer(player, id, at, mask(question), mask(text), own)


_Text = tuple[StoredValue, str | None, str, str]
"""An answer's stored value and row, its question, and its text."""


def _field_texts(snapshot: Snapshot, person: Person) -> Iterator[_Text]:
    for stored, row, value, source in single_answers(snapshot, person):
        variable = snapshot.variable(stored)
        if variable and isinstance(value, str) and value.strip() and source != ValueSource.DEFAULT:
            question = readable(variable.label) if row is None else row_label(variable, row)
            yield stored, row, question, value


def _chat_texts(snapshot: Snapshot, person: Person, name: str) -> Iterator[_Text]:
    """Yield what a person wrote in each round of a chat, numbered to match its questions."""
    player = person.player
    units = [player.key, *(group_key(seat.group) for seat in person.seats)]
    records = [
        r for unit in units for r in snapshot.tx.variables.records(player.session, unit, name)
    ]
    for scope, stored in {stored.scope: stored for stored in person.stored_values}.items():
        rows = [(r.unit, codec.from_text(r.text, plain=True)) for r in records if r.scope == scope]
        questions, answers, asked = list[str](), list[str](), list[str]()
        for unit, row in rows:
            if row.get("sender") == player.number:
                number = len(answers) + 1
                questions += [f"({number}) {' '.join(asked)}"] if any(asked) else []
                answers.append(f"({number}) {row['text']}")
                asked = []
            elif unit == player.key:
                asked.append(row.get("text", ""))
        if answers:
            yield stored, None, "\n".join(questions), "\n".join(answers)


def codes(snapshot: Snapshot) -> Sheet:
    """Build the shape `codes`, which has a row for each answer, coder and code of every coding."""
    first, rest = ["session", "participant", "field", "row"], ["code", "applies", "coded_by"]
    rest += ["model", "list", "list_fingerprint", "coding"]
    loops = unique([*first, *rest, *snapshot.loops])[len(first) + len(rest) :]
    numbers = {id: number for number, id in enumerate(snapshot.codings, 1)}

    def rows() -> Iterator[list[Any]]:
        for person in snapshot.people() if snapshot.codings else ():
            player, scopes = person.player, {v.seq: v.scope for v in person.stored_values}
            given = codings.codes_of(snapshot.tx, player.session, player.key, snapshot.codings)
            for one in (one for one in given if one.answer[0] in scopes):
                coding, counters = one.coding, person.counters(scopes[one.answer[0]])
                where = player.session, player.number, coding.field, one.answer[1]
                model = coding.model if one.by == codings.MODEL else None
                source = one.by, model, coding.list, coding.fingerprint, numbers[coding.id]
                for code, applies in one.applies.items():
                    yield [*where, *map(counters.get, snapshot.loops), code, applies, *source]

    return Sheet([*first, *loops, *rest], rows())
