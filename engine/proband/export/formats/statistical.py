"""Writes Stata (.dta) and SPSS (.sav) files, with labels, formats and labelled missing values."""

import datetime as dt
import math
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from proband.core.errors import ProbandError
from proband.export.formats import opt_outs
from proband.export.formats.stats_columns import (
    SECONDS_PER_DAY,
    SPSS_FIRST_DAY,
    TRUTH,
    Content,
    StatsColumn,
    stats_columns,
)
from proband.export.snapshot import Sheet

_STATA_FIRST_DAY = dt.date(1960, 1, 1)
_STATA_FORMATS = {Content.DATE: "%td", Content.MOMENT: "%tc", Content.TIME: "%tcHH:MM:SS"}
_STATA_LETTERS = 26
_STATA_LABEL_OF_DOT_A = 2_147_483_622
_SPSS_FORMATS = {Content.DATE: "SDATE10", Content.MOMENT: "DATETIME20", Content.TIME: "TIME8"}
_SPSS_NARROWEST, _SPSS_WIDEST = 8, 40
_SPSS_SINGLE_MISSING_CODES = 3


@dataclass(frozen=True)
class StatsProgram:
    """Holds the limits, in bytes, and the reserved names of one statistics program."""

    name: str
    name_bytes: int
    label_bytes: int
    value_label_bytes: int
    text_bytes: int
    reserved: re.Pattern[str]


STATA = StatsProgram(
    *("Stata", 32, 80, 2_000, 2_000_000_000),
    # Stata's own words, and those of its language Mata. pandas would rename a column with any of
    # these names, and leave its labels behind.
    re.compile(
        "aggregate|array|boolean|break|byte|case|catch|class|colvector|complex|const|continue"
        "|default|delegate|delete|do|double|else|eltypedef|end|enum|explicit|export|external|float"
        "|for|friend|function|global|goto|if|in|inline|int|local|long|NULL|pragma|protected|quad"
        "|rowvector|short|strL|str[0-9]*|typedef|typename|using|virtual|with"
    ),
)
SPSS = StatsProgram(
    *("SPSS", 64, 255, 120, 32_767),
    re.compile("all|and|by|eq|ge|gt|le|lt|ne|not|or|to|with", re.IGNORECASE),
)
PROGRAMS = STATA, SPSS


def legal_names(columns: Sequence[str], program: StatsProgram) -> list[str]:
    """Return a unique name for each column that the program accepts.

    A name that is already legal stays. In others, odd characters become `_`, a reserved word or a
    name that starts with no letter gets `v_` in front, and a long name loses its middle.
    """
    max_bytes = program.name_bytes

    def legal(name: str) -> str:
        letters = (
            c if c.isalnum() and (c.isascii() or (c.isalpha() and c >= "À")) else "_" for c in name
        )
        name = "".join(letters).rstrip("_")
        if not name[:1].isalpha() or program.reserved.fullmatch(name):
            name = f"v_{name}".rstrip("_")
        data = name.encode()
        cut = data[: max_bytes // 2 - 1] + b"_" + data[-max_bytes // 2 :]
        return name if len(data) <= max_bytes else cut.decode(errors="ignore")

    wanted = list(map(legal, columns))
    kept = {new.lower() for old, new in zip(columns, wanted, strict=True) if old == new}
    given: dict[str, str] = {}
    for old, new in zip(columns, wanted, strict=True):
        free, number = new, 1
        while free.lower() in given or (free != old and free.lower() in kept):
            number += 1
            stem = new.encode()[: max_bytes - len(str(number)) - 1].decode(errors="ignore")
            free = f"{stem}_{number}"
        given[free.lower()] = free
    return list(given.values())


def stored_as(value: str, options: Mapping[str, str]) -> str:
    """Return an option's value as a CSV file has it, where False and True are 0 and 1."""
    return str(TRUTH[value]) if options.keys() <= TRUTH.keys() else value


def write_dta(sheet: Sheet, file: IO[bytes]) -> None:
    """Write the sheet as a Stata file, in which opt-outs are .a, .b and so on."""
    columns = _columns(sheet, STATA)
    from pandas.io.stata import StataWriterUTF8

    for column in columns.values():
        if column.content in _STATA_FORMATS:
            column.values = _stata_times(column)
        labels = list(column.opt_outs.values())[:_STATA_LETTERS]
        column.value_labels |= dict(enumerate(labels, _STATA_LABEL_OF_DOT_A))
    with _writing(file, STATA) as path:
        # pandas writes this format, because pyreadstat names its sets of value labels in such a way
        # that "q1" and "q11" can get the same set.
        writer = StataWriterUTF8(
            path,
            _frame(columns),
            version=118 if len(columns) < 2**15 else 119,
            write_index=False,
            variable_labels=_labels(columns, STATA),
            value_labels=_value_labels(columns, STATA),
        )
        # pandas refuses .a as too large a number, so it goes in after the writer has made its
        # checks. The formats are set here too, as pandas 2 converts no date after the year 2262.
        for place, (name, column) in enumerate(columns.items()):
            if marked := {row: n for row, n in column.opted_out.items() if n < _STATA_LETTERS}:
                writer.data.loc[list(marked), name] = list(map(_stata_missing, marked.values()))
            writer.fmtlist[place] = _STATA_FORMATS.get(column.content, writer.fmtlist[place])
        writer.write_file()


def write_sav(sheet: Sheet, file: IO[bytes]) -> None:
    """Write the sheet as a compressed SPSS file, in which opt-outs are user-missing codes."""
    columns = _columns(sheet, SPSS)
    import pyreadstat

    missing: dict[str, list[Any]] = {}
    for name, codes in opt_outs.spss_codes(columns).items():
        column = columns[name]
        column.value_labels |= dict(zip(codes, column.opt_outs.values(), strict=True))
        for row, place in column.opted_out.items():
            column.values[row] = codes[place]
        is_few = len(codes) <= _SPSS_SINGLE_MISSING_CODES
        missing[name] = codes if is_few else [{"lo": min(codes), "hi": max(codes)}]
    shown = {name: _spss_format(column) for name, column in columns.items()}
    with _writing(file, SPSS) as path:
        pyreadstat.write_sav(
            _frame(columns),
            str(path),
            # The stronger compression makes a .zsav file, which many programs cannot open.
            row_compress=True,
            column_labels=_labels(columns, SPSS),
            variable_value_labels=_value_labels(columns, SPSS),
            missing_ranges=missing,
            variable_measure={name: column.measure for name, column in columns.items()},
            variable_format={name: format for name, (format, _) in shown.items()},
            variable_display_width={name: width for name, (_, width) in shown.items()},
        )


def _columns(sheet: Sheet, program: StatsProgram) -> dict[str, StatsColumn]:
    """Return the sheet's columns by their names in the program. They are all held in memory."""
    try:
        for package in ("pandas", "pyreadstat"):
            import_module(package)
    except ImportError:
        raise ProbandError(
            f"Files for {program.name} need two more packages.\n"
            "Install them with: python -m pip install pyreadstat pandas"
        ) from None
    columns = stats_columns(sheet)
    for column in columns:
        if column.content is Content.TEXT and column.text_bytes > program.text_bytes:
            raise ProbandError(
                f'A text in "{column.name}" is longer than the {program.text_bytes:,} bytes that '
                f"{program.name} takes.\nUse another format."
            )
    opt_outs.note_opt_outs(columns)
    return dict(zip(legal_names(sheet.columns, program), columns, strict=True))


@contextmanager
def _writing(file: IO[bytes], program: StatsProgram) -> Iterator[Path]:
    """Yield a path to write to, and then copy what was written there into `file`."""
    import pyreadstat

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data")
        try:
            yield path
        except (ValueError, pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            raise ProbandError(f"{program.name}'s format cannot hold this table: {error}") from None
        with path.open("rb") as written:
            shutil.copyfileobj(written, file)


def _frame(columns: Mapping[str, StatsColumn]) -> Any:
    """Return the columns as a pandas DataFrame."""
    import pandas

    return pandas.DataFrame(
        {
            name: pandas.Series(c.values, dtype=object if c.content is Content.TEXT else float)
            for name, c in columns.items()
        }
    )


def _labels(columns: Mapping[str, StatsColumn], program: StatsProgram) -> dict[str, Any]:
    """Return each column's label. That of a renamed column starts with its real name."""
    return {
        name: _cut(
            c.about.label if name == c.name else f"[{c.name}] {c.about.label}".strip(),
            program.label_bytes,
        )
        for name, c in columns.items()
    }


def _value_labels(
    columns: Mapping[str, StatsColumn], program: StatsProgram
) -> dict[str, dict[float, str]]:
    return {
        name: {n: _cut(text, program.value_label_bytes) for n, text in column.value_labels.items()}
        for name, column in columns.items()
        if column.value_labels
    }


def _stata_times(column: StatsColumn) -> list[float]:
    """Return dates as Stata's days since 1960, and times as its milliseconds."""
    start = (_STATA_FIRST_DAY - SPSS_FIRST_DAY).days * SECONDS_PER_DAY
    if column.content is Content.DATE:
        return [(seconds - start) / SECONDS_PER_DAY for seconds in column.values]
    start *= column.content is Content.MOMENT
    return [round((seconds - start) * 1000, 0) for seconds in column.values]


def _stata_missing(place: int) -> float:
    """Return the double that Stata reads as .a if `place` is 0, as .b if it is 1, and so on."""
    return math.ldexp(1 + (place + 1) / 4096, 1023)


def _spss_format(column: StatsColumn) -> tuple[str, int]:
    """Return the column's format, such as "F8.2", and its width in SPSS's data editor."""
    if column.content is Content.TEXT:
        size = max(column.text_bytes, 1)
        return f"A{size}", min(max(size, _SPSS_NARROWEST), _SPSS_WIDEST)
    if format := _SPSS_FORMATS.get(column.content):
        return format, int(re.sub(r"\D", "", format))
    low, high = column.extremes()
    numbers = 0, low, high, *column.value_labels
    lengths = (len(f"{n:.{column.decimals}f}") for n in numbers if math.isfinite(n))
    width = max(_SPSS_NARROWEST, *lengths)
    return ("E14.6", 14) if width > _SPSS_WIDEST else (f"F{width}.{column.decimals}", width)


def _cut(text: str, max_bytes: int) -> str:
    """Shorten the text to at most `max_bytes` of UTF-8, ending it with "..." if it was cut."""
    data = text.encode("utf-8", "replace")
    return text if len(data) <= max_bytes else data[: max_bytes - 3].decode(errors="ignore") + "..."
