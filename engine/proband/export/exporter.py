"""Writes one export to a file: a table in some format, or the uploaded files as a zip."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import IO

from proband.core.errors import ProbandError, did_you_mean, quoted
from proband.export.formats.r_script import write_csv_for_r
from proband.export.formats.registry import FORMATS
from proband.export.session_set import SessionSet
from proband.export.shapes import pooled, registry, rows
from proband.store.database import Database


@dataclass(frozen=True)
class Export:
    """Describes one export of a session, and writes it.

    Creating it raises ProbandError if the shape or the format is unknown. The shape "uploads"
    always gives a zip, whatever the format.
    """

    session: str
    shape: str = "wide"
    format: str = "csv"
    personal: bool = False
    """If True, the export includes the fields that are marked personal."""
    others: Sequence[str] = ()
    """Further sessions of the same study, whose rows follow in the same table."""

    def __post_init__(self) -> None:
        if self.shape != registry.UPLOADS:
            registry.require_shape(self.shape)
        if self.format not in FORMATS:
            hint = did_you_mean(self.format, FORMATS, f"Use one of: {', '.join(FORMATS)}.")
            raise ProbandError(f'There is no format "{self.format}".{hint}')

    @property
    def binary(self) -> bool:
        return self.shape == registry.UPLOADS or FORMATS[self.format].binary

    @property
    def media_type(self) -> str:
        return (
            "application/zip" if self.shape == registry.UPLOADS else FORMATS[self.format].media_type
        )

    @property
    def file_name(self) -> str:
        """Return a safe name for the download, such as `pilot-wide.csv`."""
        shape = "".join(c if c.isalnum() else "_" for c in self.shape.removeprefix("records:"))
        ending = "zip" if self.shape == registry.UPLOADS else FORMATS[self.format].ending
        if self.shape != registry.UPLOADS and FORMATS[self.format].has_all_shapes:
            shape = "all"
        more = f"-and-{len(self.others)}-more" if self.others else ""
        return f"{self.session}{more}-{shape[:80]}{'-personal' * self.personal}.{ending}"

    def describe(self) -> str:
        """Return what is exported, for the record of activity."""
        sessions, personal = (
            ", ".join([self.session, *self.others]),
            "with" if self.personal else "without",
        )
        shape = "all tables" if FORMATS[self.format].has_all_shapes else ascii(self.shape[:100])
        return f"exported {shape} of {sessions} as {self.format}, {personal} personal fields"

    def write(
        self, db: Database, file: IO[bytes], r_script: "RScript | None" = None
    ) -> Sequence[str]:
        """Write the export to `file`, reading it in one transaction. Return any warnings."""
        chosen = FORMATS[self.format]
        with db.read() as tx:
            sessions = SessionSet(tx, [self.session, *self.others], self.personal)
            if self.shape == registry.UPLOADS:
                return _write_uploads(sessions, file)
            if chosen.has_all_shapes:
                return list(resolve_name(chosen.writer)(sessions, file))
            sheet = pooled.sheet(sessions, self.shape)
            if r_script and not sheet.headless:
                r_script.text = write_csv_for_r(sheet, file, r_script.csv_name)
            else:
                chosen.write(sheet, file)
            return sheet.warnings


@dataclass
class RScript:
    """Asks `Export.write` for the R script that reads its CSV file, and receives that script."""

    csv_name: str
    text: str = ""


def _write_uploads(sessions: SessionSet, file: IO[bytes]) -> list[str]:
    """Write the uploaded files as a zip. With several sessions, each has a folder."""
    with zipfile.ZipFile(file, "w") as archive:
        for part in sessions.parts:
            for path, content in rows.files(part):
                archive.writestr(f"{part.session.name}/" * sessions.is_pooled + path, content)
    fields = (v.name for v in sessions.codebook.variables if v.spread == "file")
    if left_out := sorted(sessions.withheld.intersection(fields)):
        return [
            f"The files of {quoted(left_out)} are personal, and were left out. "
            "To get them, export with personal data (--personal)."
        ]
    return []
