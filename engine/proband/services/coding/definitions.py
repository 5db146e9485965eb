"""Reads a list of codes, and logs a coding's definition and the codes that answers get."""

import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from proband.agents.llm.settings import default_model
from proband.core import limits
from proband.core.errors import ProbandError, SourceLocation, StudyError
from proband.core.ids import SESSION
from proband.export import codings
from proband.export.codings import Coding
from proband.export.shapes.codes import WrittenAnswer, require_codable
from proband.export.snapshot import Snapshot
from proband.runtime.context import EventWriter
from proband.runtime.sessions.lifecycle import require_session
from proband.store import payloads
from proband.store.database import Database
from proband.store.events import Cause, EventKind
from proband.study.tables.reader import read_grid

_COLUMNS = ("code", "definition")
_CODE_CHARS = 40


def read_codes(path: Path) -> dict[str, str]:
    """Return the definition of each code in a table. A code is spelt as a column's name needs."""
    grid = read_grid(path)
    header = [name.lower().removesuffix("s") for name in grid.header]
    if not set(_COLUMNS) <= set(header):
        raise StudyError(
            f"This list has the columns {', '.join(grid.header)[:200]}.\n"
            'It needs one called "code" and one called "definition", named in its first row.',
            SourceLocation(str(path)),
        )
    if len(grid.rows) > limits.CODES:
        problem = f"This list has more than {limits.CODES} codes.\nSplit it, or merge some."
        raise StudyError(problem, SourceLocation(str(path)))
    codes: dict[str, str] = {}
    for line, row in zip(grid.lines, grid.rows, strict=True):
        written, definition = (row[header.index(column)] for column in _COLUMNS)
        code = re.sub(r"[\W_]+", "_", written).strip("_")
        if not 0 < len(code) <= _CODE_CHARS:
            problem = f'"{written[:60]}" cannot be a code.\nUse up to {_CODE_CHARS} letters.'
        elif code.lower() in map(str.lower, codes):
            problem = f'The code "{code}" comes twice.\nRename one of them.'
        elif not 0 < len(definition) <= limits.DEFINITION_CHARS:
            problem = (
                f'The code "{code}" needs a definition.\n'
                f"Say when it applies, in up to {limits.DEFINITION_CHARS:,} characters."
            )
        else:
            codes[code] = " ".join(definition.split())
            continue
        raise StudyError(problem, SourceLocation(str(path), line))
    return codes


def planned(
    snapshot: Snapshot, field: str, file: Path | None, model: str | None, temperature: float | None
) -> Coding:
    """Return the coding that these choices describe. Its `id` is 0 unless it is the newest one.

    Whatever is not given stays as in the field's newest coding.
    """
    require_codable(snapshot, field)
    last = codings.latest(snapshot.codings).get(field)
    if last is None and file is None:
        raise ProbandError(
            f'"{field}" has no list of codes yet.\nGive a table of codes and definitions.'
        )
    if not (model := model or (last and last.model) or default_model()):
        raise ProbandError("No model is named.\nName one, or set PROBAND_MODEL.")
    if temperature is not None and not 0 <= temperature <= 100:
        raise ProbandError("A temperature must be a number from 0 to 100.")
    if last is None:
        spoken = Counter(p.language for p in snapshot.tx.state.players(snapshot.session.name))
        language = max(spoken, key=spoken.__getitem__, default="en")
    wanted = last or Coding(0, field, {}, "", model, temperature, language)
    wanted = replace(wanted, codes=read_codes(file), list=file.name) if file else wanted
    wanted = replace(wanted, model=model)
    wanted = wanted if temperature is None else replace(wanted, temperature=temperature)
    is_same = last and (wanted.fingerprint, model, wanted.temperature) == (
        last.fingerprint,
        last.model,
        last.temperature,
    )
    return last if last and is_same else replace(wanted, id=0)


@contextmanager
def appending(db: Database, session: str) -> Iterator[EventWriter]:
    """Yield a writer for events that change nothing for any player."""
    with db.write(exclusive=False) as tx:
        tx.lock_session(session)
        state = require_session(tx, session)
        # A simulation that is resumed takes up its clock from its last event.
        now = tx.log.last_time(session) if state.design else time.time()
        yield EventWriter(tx, state, now, Cause.ADMIN)


def define(db: Database, session: str, coding: Coding) -> Coding:
    """Log a planned coding unless it is logged already, and return it with its id."""
    if coding.id:
        return coding
    payload = payloads.CodingDefined(
        field=coding.field,
        codes=dict(coding.codes),
        list=coding.list,
        model=coding.model,
        temperature=coding.temperature,
        language=coding.language,
    )
    with appending(db, session) as writer:
        return replace(coding, id=writer.emit(EventKind.CODING_DEFINED, SESSION, payload=payload))


def log_codes(
    writer: EventWriter, coding: Coding, answer: WrittenAnswer, by: str, applies: Mapping[str, bool]
) -> None:
    """Log the codes of one answer, unless its author has been erased meanwhile."""
    player, values = answer.player, {"applies": [int(applies[code]) for code in coding.codes]}
    if not writer.player(player.number).erased:
        payload = payloads.Coded(
            coding=coding.id, of=answer.id[0], grid_row=answer.id[1], by=by, values=values
        )
        writer.emit(EventKind.CODED, player.key, answer.at, payload, player.number)
