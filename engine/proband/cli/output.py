"""Writes a command's output file without overwriting a database or leaving half a file behind."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING

from proband.core.errors import ProbandError

if TYPE_CHECKING:
    from proband.store.database import Database


def require_other_file(output: Path | None, db: str) -> None:
    """Raise an error if writing to `output` would overwrite this database or another SQLite one."""
    if output and str(output.resolve()).removesuffix("-wal") == str(Path(db).resolve()):
        raise ProbandError(f"{output} is the database itself.\nChoose another file.")
    if output and output.is_file():
        with suppress(OSError), output.open("rb") as file:
            if file.read(15) == b"SQLite format 3":
                raise ProbandError(f"{output} is a database.\nChoose another file.")


@contextmanager
def open_output(path: Path | None) -> Iterator[IO[bytes]]:
    """Open the file for writing, or standard output if `path` is None.

    The data go into a temporary file, which is renamed to `path` only once it is complete.
    """
    if path is None:
        yield sys.stdout.buffer
        return
    # A device or a pipe cannot be replaced.
    part = path if path.exists() and not path.is_file() else Path(f"{path}.{os.getpid()}.part")
    try:
        with part.open("wb") as file:
            yield file
        if part != path:
            part.replace(path)
    except OSError as error:
        raise ProbandError(
            f"{path} was not written: {error.strerror}.\n"
            "Check that the folder exists and has room, and that no program has the file open."
        ) from None
    finally:
        if part != path:
            part.unlink(missing_ok=True)


def record_export(db: "Database", what: str, session: str | None = None) -> None:
    """Add to the record of who did what that a command has taken data out of the database."""
    from proband.services.actor import Actor
    from proband.store.accounts.activity import ActivityKind

    Actor.of_command().record_alone(db, ActivityKind.EXPORT, what, session)
