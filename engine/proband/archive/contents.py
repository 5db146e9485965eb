"""Lists the files of an archive that are derived from its database.

Writing an archive and verifying one both use this, so `verify` can make the files again and compare
them.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import IO

from proband.audit.verify.study_code import is_inside
from proband.export.codings import all_codings
from proband.export.formats.text import write_csv
from proband.export.shapes import registry
from proband.export.snapshot import Snapshot
from proband.runtime.sessions.lifecycle import codebook_of
from proband.store.queries.state import SessionState
from proband.store.transaction import Transaction
from proband.study.steps.conjoint import conjoints_in

DATABASE, MANIFEST, CHECKSUMS = "proband.db", "session.json", "SHA256SUMS"
_SHAPES = ("wide", "long", "answers", "codebook")

FileWriter = Callable[[IO[bytes]], object]
"""A function that writes one file's content to the open file that it is given."""


def tables(tx: Transaction, session: SessionState) -> Iterator[tuple[str, FileWriter]]:
    """Yield the path of each CSV file in `data/`, with a function that writes it."""

    def write(shape: str, file: IO[bytes]) -> None:
        write_csv(registry.sheet(Snapshot(tx, session.name, personal=False), shape), file)

    transcripts = registry.sheet(Snapshot(tx, session.name, personal=False), "transcripts")
    records = [f"records:{name}" for name in tx.variables.record_names(session.name)]
    conjoints = [f"conjoint:{name}" for name in conjoints_in(codebook_of(tx, session))]
    items = [f"collection:{name}" for name in tx.claims.names(session.name)]
    models = ["transcripts"] * any(transcripts.rows) + ["codes"] * bool(
        all_codings(tx, session.name)
    )
    for shape in (*_SHAPES, *conjoints, *items, *records, *models):
        yield f"data/{shape.replace(':', '-')}.csv", partial(write, shape)


def sources(tx: Transaction, session: SessionState) -> Iterator[tuple[str, str, bytes | None]]:
    """Yield the path, the digest and the content of each file in `source/`.

    The content is None if the file was too large to store.
    """
    for version in dict.fromkeys(session.versions):
        for path, file in tx.versions.files(version).items():
            if is_inside(name := f"source/{version}/{path}"):
                yield name, file.digest, file.content
