"""Checks an archive's files and opens its database, without running any code from it."""

import hashlib
import json
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from proband.archive import contents
from proband.audit.verify.findings import Difference, Findings
from proband.core.errors import ProbandError
from proband.store.database import open_database
from proband.store.queries.state import SessionState
from proband.store.queries.versions import engine_version
from proband.store.transaction import Transaction

_MOST_LISTING_BYTES = 50_000_000
_SYSTEM_FILES = ("__MACOSX", ".DS_Store", "Thumbs.db")


@contextmanager
def opened(path: Path, findings: Findings) -> Iterator[tuple[Transaction, SessionState]]:
    """Check an archive's files, and yield a transaction on its database and its session.

    Files that differ are reported to `findings`. Raises ProbandError if the archive cannot be read
    at all.
    """
    if not path.is_file():
        raise ProbandError(f"There is no file {path}.\nName a session, or an archive's zip file.")
    with tempfile.TemporaryDirectory() as scratch:
        database = Path(scratch, contents.DATABASE)
        try:
            with zipfile.ZipFile(path) as archive:
                digests, written_by = _unpack(archive, database, findings)
        except (
            zipfile.BadZipFile,
            zlib.error,
            OSError,
            EOFError,
            ValueError,
            RuntimeError,
        ) as error:
            raise ProbandError(
                f"{path} cannot be read as a zip: {error}.\nCopy it again."
            ) from None
        try:
            db = open_database(str(database), create=False)
        except ProbandError as error:
            raise ProbandError(
                str(error).replace(str(database), f"The database in {path}")
            ) from None
        with closing(db), db.read() as tx:
            if len(sessions := tx.state.sessions()) != 1:
                raise ProbandError(f"{path} holds {len(sessions)} sessions. An archive has one.")
            _check_derived(tx, sessions[0], digests, written_by, findings)
            yield tx, sessions[0]


def _unpack(
    archive: zipfile.ZipFile, database: Path, findings: Findings
) -> tuple[dict[str, str], str]:
    """Check the files against the listed checksums, and extract the database to `database`.

    Return each file's digest, and the version of Proband that wrote the archive.
    """
    # An archive that was unpacked and zipped again may have a folder around it, and files that the
    # operating system has added.
    infos = [i for i in archive.infolist() if not i.is_dir()]
    infos = [i for i in infos if not any(part in _SYSTEM_FILES for part in i.filename.split("/"))]
    tops = (i.filename for i in infos if i.filename.rpartition("/")[2] == contents.CHECKSUMS)
    top = min(tops, key=len, default="").removesuffix(contents.CHECKSUMS)
    members = {info.filename.removeprefix(top): info for info in infos}
    for name in (contents.CHECKSUMS, contents.MANIFEST, contents.DATABASE):
        if name not in members:
            raise ProbandError(
                f"{archive.filename} is not an archive of a session: it has no {name}."
            )
    listings = (members[name].file_size for name in (contents.CHECKSUMS, contents.MANIFEST))
    room = shutil.disk_usage(database.parent).free
    if max(listings) > _MOST_LISTING_BYTES or sum(info.file_size for info in infos) > room:
        raise ProbandError(
            f"{archive.filename} is too large to unpack in {database.parent.parent}."
        )
    lines = archive.read(members.pop(contents.CHECKSUMS)).decode("utf-8-sig").splitlines()
    listed = {line[66:]: line[:64] for line in lines if line}
    digests = {}
    for name, info in members.items():
        with archive.open(info) as file:
            digests[name] = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    for name in sorted(listed.keys() | digests.keys()):
        _compare(name, "its checksum", listed.get(name), digests.get(name), findings)
    with archive.open(members[contents.DATABASE]) as file, database.open("wb") as copy:
        shutil.copyfileobj(file, copy)
    about = json.loads(archive.read(members[contents.MANIFEST]))
    return digests, str(about.get("proband")) if isinstance(about, dict) else ""


def _check_derived(
    tx: Transaction,
    session: SessionState,
    digests: dict[str, str],
    written_by: str,
    findings: Findings,
) -> None:
    """Check that the files in `source/` and `data/` match the archive's database.

    The listed checksums are not enough: whoever changes a file can change its checksum too.
    """
    what = "its checksum according to the database"
    for name, digest, content in contents.sources(tx, session):
        if content is not None:
            _compare(name, what, hashlib.sha256(content).hexdigest(), digests.get(name), findings)
        elif name in digests:
            _compare(name, what, digest, digests[name], findings)
    for name, text in contents.documents(tx, session):
        _compare(name, what, hashlib.sha256(text.encode()).hexdigest(), digests.get(name), findings)
    if written_by != engine_version():
        findings.notes.append(
            f"The files in data/ are not compared with the log: Proband {written_by[:20]} wrote "
            f"them, and this is {engine_version()}."
        )
        return
    for name, write in contents.tables(tx, session):
        with tempfile.TemporaryFile() as file:
            write(file)
            file.seek(0)
            fresh = hashlib.file_digest(file, "sha256").hexdigest()
        _compare(name, what, fresh, digests.get(name), findings)


def _compare(name: str, what: str, old: str | None, new: str | None, findings: Findings) -> None:
    if old != new:
        was, now = (f"{digest[:12]}…" if digest else "missing" for digest in (old, new))
        findings.differ(Difference(f"The file {name}", what, was, now))
