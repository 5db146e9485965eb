"""Reads the pre-registration in a study's folder, and writes the part with its fingerprint."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from proband.core.encodings import decode
from proband.core.errors import SourceLocation, StudyError

FILE_NAME = "registration.md"
HEADING = "## Fingerprint of the study's files"
_LISTED_FILE = re.compile(r"^[ \t]*([0-9a-f]{64}) +(\S.*?)\s*$", re.MULTILINE)
_MOST_BYTES = 1_000_000


@dataclass(frozen=True)
class Registration:
    """Holds a registration's text, and the SHA-256 digest of each file that it lists, by path."""

    text: str
    files: Mapping[str, str]


def read_registration(folder: Path) -> Registration | None:
    """Return the folder's registration, or None if it has none that lists the study's files."""
    path = folder / FILE_NAME
    if not path.is_file() or path.stat().st_size > _MOST_BYTES:
        return None
    try:
        text = decode(path.read_bytes(), SourceLocation(str(path))).replace("\r\n", "\n")
    except (OSError, StudyError):
        return None  # This must never stop a session. `verify` says that none was recorded.
    files = {name: digest for digest, name in _LISTED_FILE.findall(text.rpartition(HEADING)[2])}
    return Registration(text, files) if files and HEADING in text else None


def listing(files: Mapping[str, str]) -> str:
    """Return a line for each file, as the program sha256sum prints it."""
    return "".join(f"{digest}  {name}\n" for name, digest in sorted(files.items()))


def fingerprint(files: Mapping[str, str]) -> str:
    return hashlib.sha256(listing(files).encode()).hexdigest()
