"""Compares Prolific's export of a study's submissions with who finished in a session."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from proband.core import limits
from proband.core.errors import SourceLocation, StudyError
from proband.core.position import Position
from proband.core.statuses import FINISHED
from proband.core.waves import WaveState
from proband.runtime.sessions.joining import PROLIFIC_ID
from proband.store.queries.state import PlayerState
from proband.store.transaction import Transaction
from proband.study.tables.reader import read_lines

_HEADINGS = {
    "participant": ("participantid",),
    "status": ("status",),
    "id": ("submissionid", "sessionid"),
    "code": ("completioncode", "enteredcode"),
}
_FINISHED_THERE = ("approved", "partially approved", "awaiting review")


class ProlificRow(NamedTuple):
    """Holds one row of Prolific's file. `id` is the submission's."""

    participant: str
    status: str
    id: str
    code: str


class Mismatch(NamedTuple):
    """Describes someone who has finished on one side only."""

    label: str
    there: ProlificRow | None
    player: PlayerState | None
    here: str
    """Their status in the session, or the state of their wave."""


@dataclass(frozen=True)
class Reconciliation:
    """Holds who has finished on both sides, only here, and only on Prolific."""

    both: int
    only_here: list[Mismatch]
    only_there: list[Mismatch]
    known: int
    """How many of the file's people have joined the session at all."""
    wave: Position | None
    """The wave whose submissions the file has, if the study has waves."""


def read_submissions(data: bytes, source: str) -> list[ProlificRow]:
    """Read Prolific's export, also as a spreadsheet has saved it. Refuse it if it is damaged."""
    if len(data) > limits.TABLE_BYTES:
        message = f"This file has more than {limits.TABLE_BYTES // limits.MB} MB."
        raise StudyError(message, SourceLocation(source))
    lines, _ = read_lines(data, SourceLocation(source), None, set())
    for start, (_, header) in enumerate(lines[:10]):
        found = [re.sub("[^a-z]", "", cell.lower()) for cell in header]
        places = [
            next((found.index(one) for one in names if one in found), None)
            for names in _HEADINGS.values()
        ]
        if None not in places[:2]:
            rows = (line for line in lines[start + 1 :] if line[1] != header)
            return [_row(cells, places, SourceLocation(source, line)) for line, cells in rows]
    raise StudyError(
        'This file lacks the column "Participant id" or "Status".\n'
        "On the study's page on Prolific, choose Download demographic data, and upload that file.",
        SourceLocation(source),
    )


def _row(cells: Sequence[str], places: Sequence[int | None], where: SourceLocation) -> ProlificRow:
    who, status, id, code = ("" if at is None or at >= len(cells) else cells[at] for at in places)
    if not PROLIFIC_ID.fullmatch(who):
        raise StudyError(
            f'"{who[:40]}" is no Prolific ID. A spreadsheet may have made a number of it.\n'
            "Upload the file as Prolific gave it to you.",
            where,
        )
    if not status:
        raise StudyError(
            "This row has no status.\nUpload the file as Prolific gave it to you.", where
        )
    return ProlificRow(
        who.lower(), " ".join(re.split(r"[-_\s]+", status.lower())), id.lower(), code
    )


def reconcile(tx: Transaction, session: str, rows: Sequence[ProlificRow]) -> Reconciliation:
    """Match the rows with the session's people. Of someone's rows, a finished one counts."""
    there = {row.participant: row for row in sorted(rows, key=_has_finished)}
    labelled = (p for p in tx.state.players(session) if PROLIFIC_ID.fullmatch(p.label or ""))
    people = {(player.label or "").lower(): player for player in labelled}
    ids = {row.id for row in rows if row.id}
    seen = Counter(
        at
        for player in people.values()
        for at, id in submission_ids(tx, player)
        if at and id in ids
    )
    wave = seen.most_common(1)[0][0] if seen else None
    both, only_here, only_there = 0, [], []
    for label in dict.fromkeys([*people, *there]):
        player, row = people.get(label), there.get(label)
        here = _status_here(tx, player, wave) if player else "never joined"
        if here == FINISHED and row and _has_finished(row):
            both += 1
        elif here == FINISHED:
            only_here.append(Mismatch(label, row, player, here))
        elif row and _has_finished(row):
            only_there.append(Mismatch(label, row, player, here))
    return Reconciliation(both, only_here, only_there, len(people.keys() & there.keys()), wave)


def submission_ids(tx: Transaction, player: PlayerState) -> Iterator[tuple[Position | None, str]]:
    """Yield the ID of each of a person's submissions on Prolific, oldest first, after its wave."""
    waves = tx.waves.of(player.session, player.number)
    first = waves[0].at if waves and not waves[0].params else None
    for at, params in [(first, player.params), *((wave.at, wave.params) for wave in waves)]:
        if PROLIFIC_ID.fullmatch(id := params.get("SESSION_ID", "")):
            yield at, id.lower()


def _has_finished(row: ProlificRow) -> bool:
    return row.status in _FINISHED_THERE


def _status_here(tx: Transaction, player: PlayerState, at: Position | None) -> str:
    if at is None:
        return player.status
    waves = (wave for wave in tx.waves.of(player.session, player.number) if wave.at == at)
    state = next((wave.state for wave in waves), None)
    return FINISHED if state is WaveState.DONE else str(state or "not at this wave")
