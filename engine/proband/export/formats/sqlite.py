"""Writes all shapes of some sessions into one SQLite file, with the keys that link them."""

import datetime as dt
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from proband.core.errors import InfrastructureError, ProbandError
from proband.core.names import FIXED_COLUMNS
from proband.export.formats.stats_columns import Content, content_if_empty, content_of
from proband.export.formats.text import as_text
from proband.export.session_set import SessionSet
from proband.export.shapes import pooled, registry
from proband.export.snapshot import ColumnLabel, Person, Sheet, moment
from proband.store.sqlite.export_file import MOST_COLUMNS, ExportedTable, write_tables

_PARTICIPANT, _GROUP = "session__participant", "session__group"
_TABLE_OF = {"session": "sessions", _GROUP: "groups", _PARTICIPANT: "participants"}
_KEY_OF = {table: key for key, table in _TABLE_OF.items()}
_KEY_OF |= {"wide": _PARTICIPANT, "payments": _PARTICIPANT, "codebook": "column", "log": "seq"}


def write_sqlite(sessions: SessionSet, file: IO[bytes]) -> list[str]:
    """Write the database to `file`, and return any warnings."""
    warnings: list[str] = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "export.sqlite")
        write_tables(path, _tables(sessions, warnings))
        with path.open("rb") as written:
            shutil.copyfileobj(written, file)
    return list(dict.fromkeys(warnings))


def _tables(sessions: SessionSet, warnings: list[str]) -> Iterator[ExportedTable]:
    yield from (_table(name, sheet) for name, sheet in _key_tables(sessions))
    named = (shape for part in sessions.parts for shape in registry.named_shapes(part))
    shapes = [*dict.fromkeys([*registry.SHAPES, *named])]
    names = _distinct(re.sub(r"\W", "_", shape) for shape in shapes)
    for shape, name in zip(shapes, names, strict=True):
        try:
            sheet = pooled.sheet(sessions, shape, with_keys=True)
        except InfrastructureError:
            raise
        except ProbandError as error:
            # Most studies have no list of bonuses, which needs a currency.
            warnings += [f"The table {name} is left out. {error}"] * (shape != "bonuses")
            continue
        warnings += sheet.warnings if shape != "bonuses" else ()
        if len(sheet.columns) <= MOST_COLUMNS:
            yield _table(name, sheet)
        else:
            warnings.append(
                f"The table {name} is left out, because it has over {MOST_COLUMNS:,} columns. "
                "The table answers has every answer."
            )


def _key_tables(sessions: SessionSet) -> Iterator[tuple[str, Sheet]]:
    """Yield the tables that the shapes refer to: sessions, groups and participants."""
    states = [(part, part.session) for part in sessions.parts]
    about = [[s.name, s.study, moment(s.opened), s.test, s.seed, p.settings] for p, s in states]
    yield "sessions", Sheet(["session", "study", "opened", "test", "seed", "settings"], about)
    groups = [[f"{s.name}-{n}", s.name, n] for _, s in states for n in range(1, s.groups + 1)]
    yield "groups", Sheet([_GROUP, "session", "group"], groups)
    people = (
        [f"{s.name}-{player.number}", *Person(part, player, ()).fixed()]
        for part, s in states
        for player in sessions.tx.state.players(s.name)
    )
    yield "participants", Sheet([_PARTICIPANT, *FIXED_COLUMNS], people)


def _table(name: str, sheet: Sheet) -> ExportedTable:
    rows = list(sheet.rows)
    types = [
        _type([row[place] for row in rows], sheet.column_labels.get(column, ColumnLabel()))
        for place, column in enumerate(sheet.columns)
    ]
    references = {
        c: table for c, table in _TABLE_OF.items() if c in sheet.columns and table != name
    }
    types = [str if c in _TABLE_OF else one for c, one in zip(sheet.columns, types, strict=True)]
    cells = ([*map(_cell, row, types)] for row in rows)
    columns = dict(zip(_distinct(sheet.columns), types, strict=True))
    return ExportedTable(name, columns, cells, _KEY_OF.get(name), references)


def _type(values: Sequence[Any], about: ColumnLabel) -> type:
    """Return the one type that holds all of a column's values."""
    given = [value for value in values if value is not None]
    if given and all(isinstance(value, int) and abs(value) < 2**63 for value in given):
        return int
    contents = set(map(content_of, given)) or {content_if_empty(about)}
    return float if contents == {Content.NUMBER} else str


def _cell(value: Any, kind: type) -> Any:
    if value is None:
        return None
    if kind is str:
        return as_text(value).encode("utf-8", "backslashreplace").decode()
    return kind(value.total_seconds() if isinstance(value, dt.timedelta) else value)


def _distinct(names: Iterable[str]) -> list[str]:
    """Return the names, with `_` after any that SQLite would take for an earlier one."""
    found: dict[str, str] = {}
    for name in names:
        name = name.encode("utf-8", "backslashreplace").decode().replace("\0", "")
        while name.lower() in found:
            name += "_"
        found[name.lower()] = name
    return list(found.values())
