"""Writes a session's replication archive as a zip file, from one snapshot of the database."""

import hashlib
import json
import shutil
import tempfile
import zipfile
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import IO, Any

import jinja2

from proband.archive import contents
from proband.archive.diagram import diagram
from proband.archive.pages import MOST_VARIANTS, PageSamples
from proband.audit import anonymize
from proband.audit.verify.registration import registration_notes
from proband.audit.verify.study_code import StudyCode, folder_name
from proband.core.errors import ProbandError
from proband.core.ids import SESSION
from proband.export.formats.text import as_json
from proband.export.snapshot import moment
from proband.runtime.sessions.lifecycle import codebook_of, require_session
from proband.store import codec, payloads, schema
from proband.store.copying import new_file
from proband.store.database import Database, open_database
from proband.store.events import EventKind
from proband.store.queries.state import SessionState
from proband.store.queries.versions import engine_version
from proband.store.transaction import Transaction
from proband.study.loading.files import digest_of

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("proband.archive"),
    autoescape=jinja2.select_autoescape(),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)


class _Zip:
    """Adds files to a zip, and notes the SHA-256 digest of each for the list of checksums."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self.digests: dict[str, str] = {}

    def add(self, name: str, content: str | bytes | contents.FileWriter) -> None:
        with tempfile.SpooledTemporaryFile(8_000_000) as file:
            if callable(content):
                content(file)
            else:
                file.write(content.encode() if isinstance(content, str) else content)
            file.seek(0)
            self.digests[name] = hashlib.file_digest(file, "sha256").hexdigest()
            file.seek(0)
            with self._archive.open(name, "w", force_zip64=True) as member:
                shutil.copyfileobj(file, member)

    def add_file(self, name: str, path: Path) -> None:
        with path.open("rb") as file:
            self.add(name, lambda member: shutil.copyfileobj(file, member))


def write_archive(db: Database, name: str, code: StudyCode, file: IO[bytes]) -> list[str]:
    """Write the archive of the session `name` to `file`.

    Return a sentence for each thing that had to be left out. The tables are made from the
    anonymized database, so they hold nothing that it lacks.
    """
    with (
        db.read() as tx,
        code.plans(tx, session := require_session(tx, name)) as plan_of,
        tempfile.TemporaryDirectory() as scratch,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        plan, out = plan_of(session.versions[-1]), _Zip(archive)
        if not (code.stored or plan.version in session.versions):
            raise ProbandError(
                f'{plan.folder} has been edited since "{name}" ran, so it would show other pages.\n'
                "Add --run-stored-source to use the source that is stored with the data."
            )
        path = Path(scratch, contents.DATABASE)
        with new_file(path) as copy, copy.write() as target:
            anonymize.copy(tx, session, target)
        out.add_file(contents.DATABASE, path)
        with closing(open_database(str(path))) as copy, copy.read() as public:
            for member, write in contents.tables(public, session):
                out.add(member, write)
            for member, document in contents.documents(public, session):
                out.add(member, document)
            for member, key in contents.uploads(public, session):
                if tx.uploads.describe(*key):
                    out.add(member, tx.uploads.content(*key))
        gaps = _add_sources(out, tx, session, [plan.folder, Path(session.folder)])
        out.add("flow.svg", diagram(plan, _reached(tx, session)))
        pages = PageSamples(tx, session, plan_of, code.stored)
        for member, page in pages.files():
            out.add(member, page)
        if others := code.lacking(session, plan_of):
            gaps.append(
                f"The pages of version {', '.join(others)}, which --run-stored-source adds."
            )
        manifest = _manifest(tx, session)
        out.add(contents.MANIFEST, json.dumps(json.loads(as_json(manifest)), indent=2) + "\n")
        shown = {step for _, step in pages.samples}
        context = manifest | {
            "samples": [
                sample for samples in pages.samples.values() for sample in samples.values()
            ],
            "unseen": [page for page in plan.pages if page not in shown],
            "most": MOST_VARIANTS,
            "gaps": gaps,
            "has_uploads": any(name.startswith("uploads/") for name in out.digests),
            "files": list(out.digests),
        }
        for member in ("pages/index.html", "README.md"):
            out.add(member, _TEMPLATES.get_template(Path(member).name).render(context))
        sums = "".join(f"{digest}  {member}\n" for member, digest in sorted(out.digests.items()))
        archive.writestr(contents.CHECKSUMS, sums)
    return gaps


def _add_sources(
    out: _Zip, tx: Transaction, session: SessionState, folders: list[Path]
) -> list[str]:
    """Add the study's files, and return a sentence for each that is missing.

    A large static file is not stored in the database. It is taken from the first of `folders` that
    still has it unchanged.
    """
    gaps = []
    for name, digest, content in contents.sources(tx, session):
        paths = (folder / name.split("/", 2)[2] for folder in folders)
        if content is not None:
            out.add(name, content)
        elif same := next(
            (path for path in paths if path.is_file() and digest_of(path) == digest), None
        ):
            out.add_file(name, same)
        else:
            gaps.append(f"{name}, which was too large to store and has changed since.")
    return gaps


def _reached(tx: Transaction, session: SessionState) -> dict[str, int]:
    """Count the primary players who reached each step, by the step's id."""
    primary_players = {player.key for player in tx.state.players(session.name) if player.primary}
    came = defaultdict[str, set[str]](set)
    for event in tx.log.events(session.name):
        if (
            event.kind in (EventKind.ARRIVED, EventKind.QUEUED, EventKind.ENDED)
            and event.subject in primary_players
        ):
            came[event.step].add(event.subject)
    return {step: len(people) for step, people in came.items()}


def _manifest(tx: Transaction, session: SessionState) -> dict[str, Any]:
    """Return the content of `session.json`, which the archive's templates also use."""
    codebook, answerers = codebook_of(tx, session), tx.log.answerers(session.name)
    return {
        "title": codebook.title,
        "session": session.name,
        "study": folder_name(session),
        "proband": engine_version(),
        "format": schema.FORMAT,
        "opened": moment(session.opened),
        "last_event": moment(tx.log.last_time(session.name)),
        "test": session.test,
        "seed": session.seed,
        "settings": codec.from_text(session.settings, plain=True),
        "design": session.design and codec.from_text(session.design, plain=True),
        "participants": tx.state.statuses(session.name),
        "erased": [player.number for player in tx.state.players(session.name) if player.erased],
        "personal_fields": sorted(codebook.personal_fields),
        "registration": registration_notes(tx, session),
        "versions": [
            {
                "version": event.version,
                "since": moment(event.time),
                "participants": len(answerers.get(event.version, ())),
                "packages": event.read(payloads.Adopted)["packages"],
            }
            for event in tx.log.of_kinds(session.name, SESSION, EventKind.ADOPTED)
        ],
    }
