"""Lists the file formats. The command line, the admin and the API all offer what is listed here."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import entry_points
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import IO, TYPE_CHECKING

from proband.core.errors import ProbandError

if TYPE_CHECKING:
    from proband.export.snapshot import Sheet


@dataclass(frozen=True)
class Format:
    """Describes one file format that a table can be exported in."""

    title: str
    about: str
    """What the admin's Export page says under the title."""
    writer: str
    """The function that writes it. It is imported on first use, to keep `proband --help` quick."""
    ending: str
    media_type: str
    binary: bool = True
    packages: tuple[str, ...] = ()
    """The packages that it needs, and that are not installed with Proband."""
    has_all_shapes: bool = False
    """If True, its function takes the sessions in place of one sheet, and returns warnings."""

    @property
    def is_installed(self) -> bool:
        return all(map(find_spec, self.packages))

    def write(self, sheet: "Sheet", file: IO[bytes]) -> None:
        resolve_name(self.writer)(sheet, file)


class AddedFormat(Format):
    """Describes a format that another package adds. Its function gets no object of Proband's."""

    def write(self, sheet: "Sheet", file: IO[bytes]) -> None:
        try:
            writer = resolve_name(self.writer)
        except (ImportError, AttributeError) as error:
            raise ProbandError(
                f'The format "{self.ending}" could not be loaded: {error}.\n'
                "Install its package again."
            ) from None
        writer(list(sheet.columns), sheet.rows, file)


def _added_formats() -> Iterator[tuple[str, Format]]:
    """Yield the formats of installed packages. One cannot take the place of Proband's own."""
    for entry in entry_points(group="proband.export_formats"):
        if entry.name not in FORMATS and re.fullmatch(r"[a-z0-9_-]+", entry.name):
            about = f"From the package {entry.dist.name if entry.dist else entry.module}"
            name, kind = entry.name, "application/octet-stream"
            yield name, AddedFormat(name, about, entry.value, name, kind)


FORMATS: dict[str, Format] = {
    "xlsx": Format(
        "Excel",
        "Text stays text, in every country",
        "proband.export.formats.excel:write_xlsx",
        "xlsx",
        "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ),
    "csv": Format(
        "CSV",
        "Exactly as typed. For R and Python, not for Excel",
        "proband.export.formats.text:write_csv",
        "csv",
        "text/csv",
        binary=False,
    ),
    "csv-r": Format(
        "CSV with an R script",
        "A zip. The script reads the CSV with types and labels",
        "proband.export.formats.r_script:write_zip",
        "zip",
        "application/zip",
    ),
    "excel-csv": Format(
        "CSV for Excel",
        "Text that Excel would run or convert starts with an apostrophe",
        "proband.export.formats.excel:write_excel_csv",
        "csv",
        "text/csv",
        binary=False,
    ),
    "dta": Format(
        "Stata",
        "With variable and value labels",
        "proband.export.formats.statistical:write_dta",
        "dta",
        "application/x-stata-dta",
        packages=("pyreadstat", "pandas"),
    ),
    "sav": Format(
        "SPSS",
        "With variable and value labels",
        "proband.export.formats.statistical:write_sav",
        "sav",
        "application/x-spss-sav",
        packages=("pyreadstat", "pandas"),
    ),
    "jsonl": Format(
        "JSON lines",
        "Exactly as typed, with lists and dicts intact",
        "proband.export.formats.text:write_jsonl",
        "jsonl",
        "application/jsonl",
        binary=False,
    ),
    "sqlite": Format(
        "SQLite",
        "All tables in one file, linked by their keys. For Datasette",
        "proband.export.formats.sqlite:write_sqlite",
        "sqlite",
        "application/vnd.sqlite3",
        has_all_shapes=True,
    ),
}
FORMATS |= dict(_added_formats())
