"""Writes one export to a file: a table in some format, or the uploaded files as a zip."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO

from proband.core.errors import ProbandError, did_you_mean, quoted
from proband.export.formats.registry import FORMATS
from proband.export.shapes import registry, rows
from proband.export.snapshot import Snapshot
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
        return f"{self.session}-{shape[:80]}{'-personal' * self.personal}.{ending}"

    def write(self, db: Database, file: IO[bytes]) -> Sequence[str]:
        """Write the export to `file`, reading it in one transaction. Return any warnings."""
        with db.read() as tx:
            snapshot = Snapshot(tx, self.session, self.personal)
            if self.shape != registry.UPLOADS:
                sheet = registry.sheet(snapshot, self.shape)
                FORMATS[self.format].write(sheet, file)
                return sheet.warnings
            with zipfile.ZipFile(file, "w") as archive:
                for path, content in rows.files(snapshot):
                    archive.writestr(path, content)
            fields = (v.name for v in snapshot.codebook.variables if v.spread == "file")
            if left_out := sorted(snapshot.withheld.intersection(fields)):
                return [
                    f"The files of {quoted(left_out)} are personal, and were left out. "
                    "To get them, export with personal data (--personal)."
                ]
            return ()
