"""Lists the files of an archive that are derived from its database.

Writing an archive and verifying one both use this, so `verify` can make the files again and compare
them.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import IO

from proband.audit.verify.registration import registrations
from proband.audit.verify.study_code import is_inside
from proband.export.formats.text import write_csv
from proband.export.shapes import registry, rows
from proband.export.snapshot import Snapshot
from proband.store.queries.state import SessionState
from proband.store.transaction import Transaction

DATABASE, MANIFEST, CHECKSUMS = "proband.db", "session.json", "SHA256SUMS"
_SHAPES = ("wide", "long", "answers", "codebook")

FileWriter = Callable[[IO[bytes]], object]
"""A function that writes one file's content to the open file that it is given."""


def tables(tx: Transaction, session: SessionState) -> Iterator[tuple[str, FileWriter]]:
    """Yield the path of each CSV file in `data/`, with a function that writes it."""

    def write(shape: str, file: IO[bytes]) -> None:
        write_csv(registry.sheet(Snapshot(tx, session.name, personal=False), shape), file)

    snapshot = Snapshot(tx, session.name, personal=False)
    has_calls = any(registry.sheet(snapshot, "transcripts").rows)
    models = ["transcripts"] * has_calls + ["codes"] * bool(snapshot.codings)
    for shape in (*_SHAPES, *registry.named_shapes(snapshot), *models):
        yield f"data/{shape.replace(':', '-')}.csv", partial(write, shape)


def sources(tx: Transaction, session: SessionState) -> Iterator[tuple[str, str, bytes | None]]:
    """Yield the path, the digest and the content of each file in `source/`.

    The content is None if the file was too large to store.
    """
    for version in dict.fromkeys(session.versions):
        for path, file in tx.versions.files(version).items():
            if is_inside(name := f"source/{version}/{path}"):
                yield name, file.digest, file.content


def documents(tx: Transaction, session: SessionState) -> Iterator[tuple[str, str]]:
    """Yield the path and the text of each registration that the session has recorded."""
    for number, event in enumerate(registrations(tx, session), 1):
        yield f"registration/{number}.md", event.payload["text"]


def uploads(tx: Transaction, session: SessionState) -> Iterator[tuple[str, rows.UploadKey]]:
    """Yield the path and the key of each upload that is not personal, as the tables name it."""
    for path, key in rows.upload_keys(Snapshot(tx, session.name, personal=False)):
        yield f"uploads/{path}", key
