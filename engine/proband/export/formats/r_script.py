"""Writes an R script that reads a CSV export, and gives its columns their types and labels."""

import datetime as dt
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import IO, Any

from proband.core.field_kinds import TRAITS, Trait
from proband.export.formats.stats_columns import TRUTH, WHOLE, Content, content_if_empty, content_of
from proband.export.formats.text import as_text, write_csv
from proband.export.snapshot import ColumnLabel, Sheet
from proband.study.keys import key_text

FIRST_LINE = "# Written by Proband. The next export to this name replaces this file."
_LONGEST_TEXT = 1_000
"""R reads no longer strings than 10,000 bytes, if they have escapes."""
_START = """{first_line}
# It reads the CSV file in its own folder into `data`, with types and labels. In R, run:
#   source("the path of this file", chdir = TRUE)

data <- read.csv({csv}, colClasses = "character", na.strings = character(), check.names = FALSE,
                 encoding = "UTF-8", blank.lines.skip = FALSE)
data[] <- lapply(data, function(column) replace(column, column == "", NA))
"""
_CONVERSIONS = {
    Content.NUMBER: "as.numeric({})",
    Content.DATE: "as.Date({})",
    Content.MOMENT: 'as.POSIXct({}, format = "%Y-%m-%dT%H:%M:%OS", tz = "UTC")',
}


class _SeenColumn:
    """Notes what kinds of value a column has, while its rows are written."""

    def __init__(self, name: str, about: ColumnLabel) -> None:
        self._name, self._about, self._options = name, about, about.options or {}
        self._contents: set[Content] = set()
        self._only_truths, self._only_options = True, bool(self._options)
        self._written: dict[str, str] = {}
        """How each option stands in the file, such as "1" for True."""

    def see(self, value: Any) -> None:
        is_local = isinstance(value, dt.datetime) and value.utcoffset() != dt.timedelta()
        self._contents.add(Content.TEXT if is_local else content_of(value))
        self._only_truths &= isinstance(value, bool)
        if self._only_options:
            key, text = key_text(value), as_text(value)
            self._only_options = (
                key in self._options and self._written.setdefault(key, text) == text
            )

    def lines(self) -> Iterator[str]:
        column, options, about = f"data[[{_string(self._name)}]]", self._options, self._about
        content, *others = self._contents or [content_if_empty(about)]
        is_scale = about.variable and Trait.NUMBER in TRAITS.get(about.variable.kind, Trait(0))
        if self._only_truths and (self._contents or (options and options.keys() <= TRUTH.keys())):
            yield f'{column} <- {column} == "1"'
        elif self._only_options and not is_scale and max(map(len, options)) <= _LONGEST_TEXT:
            labels = [(label or value)[:_LONGEST_TEXT] for value, label in options.items()]
            # R would merge levels that have the same label.
            named = f", labels = {_vector(labels)}" if len({*labels}) == len(labels) else ""
            levels = _vector(self._written.get(value, value) for value in options)
            yield f"{column} <- factor({column}, levels = {levels}{named})"
        elif content in _CONVERSIONS and not others:
            yield f"{column} <- {_CONVERSIONS[content].format(column)}"
            if points := {v: label for v, label in options.items() if label and WHOLE.fullmatch(v)}:
                named = f"setNames(c({', '.join(points)}), {_vector(points.values())})"
                yield f'attr({column}, "labels") <- {named}'
        if about.label:
            yield f'attr({column}, "label") <- {_string(about.label)}'


def write_csv_for_r(sheet: Sheet, file: IO[bytes], csv_name: str) -> str:
    """Write the sheet as CSV, and return the script that reads it from the file `csv_name`."""
    columns = [_SeenColumn(n, sheet.column_labels.get(n, ColumnLabel())) for n in sheet.columns]

    def rows() -> Iterator[list[Any]]:
        for row in sheet.rows:
            for column, value in zip(columns, row, strict=True):
                if value is not None:
                    column.see(value)
            yield row

    write_csv(replace(sheet, rows=rows(), headless=False), file)
    start = _START.format(first_line=FIRST_LINE, csv=_string(csv_name))
    return "\n".join([start, *(line for column in columns for line in column.lines()), ""])


def write_zip(sheet: Sheet, file: IO[bytes]) -> None:
    """Write a zip with the sheet as data.csv, and the script data.R."""
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        with archive.open("data.csv", "w", force_zip64=True) as member:
            script = write_csv_for_r(sheet, member, "data.csv")
        archive.writestr("data.R", script)


def _vector(texts: Iterable[str]) -> str:
    """Return R's code for a vector of strings. R's console takes only 4,095 bytes in a line."""
    strings = list(map(_string, texts))
    separator = ", " if sum(map(len, strings)) < 80 else ",\n  "
    return f"c({separator.join(strings)})"


def _string(text: str) -> str:
    """Return R's code for a string. It is all ASCII, so that it means the same on any computer."""
    kept = text[:_LONGEST_TEXT].encode("utf-8", "replace").decode().replace("\0", "")
    escaped = (c if " " <= c <= "~" and c not in '"\\' else f"\\U{{{ord(c):x}}}" for c in kept)
    return f'"{"".join(escaped)}"'
