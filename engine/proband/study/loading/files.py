"""This module reads a study's files once, on loading, and computes its version from them."""

import hashlib
import io
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from babel.messages.pofile import PoFileError, read_po

from proband.core import limits
from proband.core.encodings import decode
from proband.core.errors import SourceLocation, StudyError
from proband.study.text.built_in import PLURAL_FORMS
from proband.study.text.language import catalog_key, plural_context
from proband.study.text.templates import dedent

_FOLDERS = ("templates", "locales", "static")
_PLURAL_CONTEXTS = frozenset(map(plural_context, PLURAL_FORMS))


@dataclass(frozen=True)
class SourceFile:
    """Holds the SHA-256 digest and the content of one of a study's files."""

    digest: str
    content: bytes | None
    """This is None for a static file that is too large to store."""


@dataclass(frozen=True)
class StoredVersion:
    """Holds the id and the files of a version of a study, as the database has them."""

    id: str
    files: Mapping[str, SourceFile]


def read_files(folder: Path, named: Iterable[Path]) -> dict[str, SourceFile]:
    """Read the `named` files and all in templates/, locales/ and static/, by relative path.

    Other files beside study.py are left out, because they may be exports or a database.
    """
    files = {}
    for path in {*named, *(path for name in _FOLDERS for path in _files_below(folder / name))}:
        if not path.is_file():
            continue
        name = path.relative_to(folder).as_posix() if path.is_relative_to(folder) else path.name
        large = name.startswith("static/") and path.stat().st_size > limits.STORED_SOURCE_BYTES
        files[name] = SourceFile(digest_of(path), None if large else path.read_bytes())
    return dict(sorted(files.items()))


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def source_file(content: bytes) -> SourceFile:
    return SourceFile(hashlib.sha256(content).hexdigest(), content)


def version_of(files: Mapping[str, SourceFile], codebook: str) -> str:
    """Return a study's version: a short hash of its files and of its codebook's JSON."""
    listing = "".join(f"{name}\0{file.digest}\0" for name, file in files.items())
    return hashlib.sha256((listing + codebook).encode()).hexdigest()[:12]


def read_catalog(folder: Path, files: Mapping[str, SourceFile], code: str) -> dict[str, str]:
    """Return the translations in `locales/<code>.po`, by original text.

    Entries that are marked fuzzy are only guesses, so they are left out. An entry for one plural
    form has the key that `catalog_key` gives.
    """
    name = f"locales/{code}.po"
    if name not in files:
        return {}
    text = decode(files[name].content or b"", SourceLocation(str(folder / name)))
    try:
        catalog = read_po(io.StringIO(text, newline=None), abort_invalid=True)
    except (PoFileError, ValueError) as error:
        line = error.lineno + 1 if isinstance(error, PoFileError) else None
        raise StudyError(
            "This translation file cannot be read.\n"
            'Each entry is a line msgid "original" and a line msgstr "translation".',
            SourceLocation(str(folder / name), line),
        ) from None
    return {
        _key(dedent(entry.id), entry.context): dedent(entry.string)
        for entry in catalog
        if entry.id and isinstance(entry.id, str) and isinstance(entry.string, str)
        if entry.string and not entry.fuzzy
    }


def _key(text: str, context: str | None) -> str:
    return catalog_key(context, text) if context and context in _PLURAL_CONTEXTS else text


def _files_below(folder: Path) -> Iterator[Path]:
    """Yield all files below `folder`, except hidden ones and editors' backups."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (Path(parent, n) for n in names if not n.startswith(".") and not n.endswith("~"))


def python_sources(files: Mapping[str, SourceFile]) -> dict[str, str]:
    """Return the text of each file with the study's Python code, by its path."""
    return {
        path: decode(file.content, SourceLocation(path))
        for path, file in files.items()
        if path.endswith(".py") and file.content and not path.startswith("static/")
    }
