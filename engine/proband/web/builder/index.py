"""Serves the builder's first page, which lists the built studies and creates new ones."""

import re
from pathlib import Path

from flask import Blueprint, Response, request

from proband.core import limits
from proband.core.accounts import plain_name
from proband.core.errors import ProbandError, StudyError
from proband.qualtrics import importer, report
from proband.services import accounts
from proband.study.built import document, editing
from proband.study.loading.files import read_files
from proband.study.loading.loader import bundled
from proband.web.access import current
from proband.web.admin.auth.routes import accepts_bytes
from proband.web.admin.responses import done, page, to
from proband.web.app_state import app_state
from proband.web.builder.files import Folder, folders, lock_folders, write_atomically
from proband.web.builder.forms import form_text

routes = Blueprint("builder_index", __name__)

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,39}")


@routes.get("", strict_slashes=False)
def show() -> str:
    return page("builder_index.html", studies=_titles(_own()), originals=_titles(_originals()))


@routes.post("/")
@accepts_bytes(limits.IMPORT_BYTES)
def create() -> Response:
    """Make a new study's folder from an uploaded file, a copy of a study, or one empty page."""
    name, title, upload = form_text("name"), form_text("title"), request.files.get("file")
    if not _NAME.fullmatch(name):
        raise ProbandError(
            "This cannot be the name of the study's folder.\n"
            "Use up to 40 letters, digits and _, and start with a letter."
        )
    folder, original = Folder(Path.cwd() / name), _originals().get(form_text("copy"))
    files, note = dict[str, bytes](), None
    if not upload:
        study = original.read() if original else editing.blank(name)
        files = _other_files(original) if original else {}
    elif _is_study_json(upload.filename or "", content := upload.read()):
        study = document.read(content, upload.filename or document.FILE)
    else:
        survey = importer.convert(content, upload.filename or "", title)
        files, note = dict(survey.files), f"Imported {report.summary(survey.account)}"
        study = folder.read(files.pop(document.FILE))
    files[document.FILE] = document.dumps(study | ({"title": title} if title else {}))
    folder.read(files[document.FILE])
    account = current.account()
    with lock_folders() as tx:
        served = name + (app_state().engine.server or "") in app_state().engine.plans
        # Its maker would get to see the data of an earlier study with this name.
        ran = not account.has_study(name) and any(
            plain_name(s.study) == name for s in tx.state.sessions()
        )
        if served or ran or folder.path.exists() or name in folders():
            raise ProbandError(f'The name "{name}" is taken.\nChoose another.')
        if not account.has_study(name):
            accounts.add_study(tx, account.name, name, current.actor())
        for path, data in files.items():  # The study.json comes last, and makes the folder a study.
            write_atomically(folder.path / path, data)
        folder.add_catalogs(study)
    return done(note, to("builder_editor.show", name=name))


def _is_study_json(file: str, content: bytes) -> bool:
    """Return True for a .json file, unless it is a Qualtrics survey under that ending."""
    return file.lower().endswith(".json") and b'"SurveyElements"' not in content


def _other_files(original: Folder) -> dict[str, bytes]:
    """Return a study's pictures and translations, by their paths."""
    paths = (one for one in read_files(original.path, ()) if not one.startswith("templates/"))
    return {path: (original.path / path).read_bytes() for path in paths}


def _originals() -> dict[str, Folder]:
    """Return the built studies that can be copied: the bundled ones and the researcher's own."""
    examples = {name: Folder(path) for name, path in bundled().items()}
    return {name: folder for name, folder in examples.items() if folder.file.is_file()} | _own()


def _own() -> dict[str, Folder]:
    return {name: folder for name, folder in folders().items() if current.account().has_study(name)}


def _titles(studies: dict[str, Folder]) -> dict[str, str]:
    titles = {}
    for name, folder in studies.items():
        try:
            titles[name] = folder.read().get("title") or name
        except StudyError:
            titles[name] = "A file that cannot be read"
    return titles
