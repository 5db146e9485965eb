"""Writes exported tables into a new SQLite file, for Datasette and other programs."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from proband.store.sqlite_utils_import import Database

MOST_COLUMNS = 2_000
"""The most that SQLite allows in one table."""


@dataclass(frozen=True)
class ExportedTable:
    """Holds one table's columns with their types, its rows and its keys."""

    name: str
    columns: Mapping[str, type]
    rows: Iterable[Sequence[Any]]
    key: str | None
    references: Mapping[str, str]
    """Maps a column to the table whose key it holds, under the same name."""


def write_tables(path: Path, tables: Iterable[ExportedTable]) -> None:
    """Write the tables, each after those that it refers to."""
    with closing(Database(path)) as db:
        for one in tables:
            references = [(column, table, column) for column, table in one.references.items()]
            table = db.create_table(one.name, dict(one.columns), one.key, references)
            # insert_all takes no more than 999 columns.
            name, marks = one.name.replace('"', '""'), ", ".join("?" * len(one.columns))
            with db.atomic():
                db.conn.executemany(f'INSERT INTO "{name}" VALUES ({marks})', one.rows)
            for column in one.references:
                table.create_index([column], find_unique_name=True)
