"""Prints the warnings about a study in the same way for every command."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import click

from proband.core.errors import StudyError


def print_warnings(warnings: Iterable[StudyError]) -> None:
    for warning in warnings:
        click.secho(f"Warning: {warning}", fg="yellow", err=True)


def print_table(title: str, rows: Sequence[Mapping[str, Any]], note: str = "") -> None:
    """Print a heading, then a table if there are rows, and then the note."""
    from rich.console import Console
    from rich.table import Table

    from proband.export.formats.text import figure

    def text(value: Any) -> str:
        # Text from a model or a participant must not send control codes to the terminal.
        return "".join(c if c.isprintable() or c == "\n" else " " for c in figure(value))

    console = Console(
        width=None if sys.stdout.isatty() else 200, markup=False, highlight=False, emoji=False
    )
    console.print(f"\n{text(title)}", style="bold")
    columns = list(dict.fromkeys(column for row in sorted(rows, key=len)[::-1] for column in row))
    table = Table(*map(text, columns), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(text(row.get(column)) for column in columns))
    for part in filter(None, (table if rows else None, text(note))):
        console.print(part)
