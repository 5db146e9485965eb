"""Reads and saves a built study's `study.json`, and keeps the earlier ones for Undo."""

import hashlib
import json
import os
import re
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from babel import UnknownLocaleError

from proband.core import limits
from proband.core.errors import ProbandError
from proband.runtime.admin.commands import NotApplicable
from proband.runtime.sessions.lifecycle import NotFound
from proband.store.transaction import Transaction
from proband.study.built import document
from proband.study.loading.loader import bundled, load_built, name_of, source_in
from proband.study.loading.plan import Plan
from proband.study.text import translations
from proband.web.app_state import app_state

_PAUSE_SECONDS = 10


def revision_of(content: bytes) -> str:
    """Return a short hash of a file's content, by which a form says what it was made from."""
    return hashlib.sha256(content).hexdigest()[:16]


@dataclass(frozen=True)
class Folder:
    """Gives access to the files of one built study.

    Change them only inside `lock_folders()`, which keeps other requests and workers out.
    """

    path: Path

    @property
    def name(self) -> str:
        return name_of(self.path)

    @property
    def file(self) -> Path:
        return self.path / document.FILE

    @property
    def builder_folder(self) -> Path:
        """The hidden folder with the files for Undo and Redo, and a simulation's output."""
        return self.path / ".builder"

    def catalog_file(self, code: str) -> Path:
        return self.path / "locales" / f"{code}.po"

    def content(self) -> bytes:
        """Return the file's bytes, up to one more than the limit so that `read` can refuse it."""
        with self.file.open("rb") as stream:
            return stream.read(limits.BUILT_BYTES + 1)

    def read(self, content: bytes | None = None) -> document.JsonItem:
        """Parse `content`, or else the file. Raise `StudyError` if it is not a valid document."""
        return document.read(self.content() if content is None else content, str(self.file))

    def plan(self, suffix: str = "") -> Plan:
        return load_built(self.content(), self.path, self.name + suffix)

    def content_for_edit(self, revision: str, form_id: str) -> bytes:
        """Return the file's bytes, or raise an error if someone else has changed them.

        The form must have the current revision, or have saved it itself. The second case arises
        when a request is sent before the reply to the previous one has arrived.
        """
        content = self.content()
        if revision != revision_of(content) and not self._last_save(form_id, content):
            raise NotApplicable(
                "This study has been changed elsewhere, perhaps in another tab.\n"
                "Nothing was saved. Copy what you have typed, and reload the page."
            )
        return content

    def save(self, content: bytes, form_id: str = "", inputs: str = "") -> None:
        """Validate and save `content`. `inputs` names the form's inputs that were changed.

        Typing in one input of one form counts as one step for Undo, until there is a pause.
        """
        study, old = self.read(content), self.content()
        if content == old:
            return
        last, now = self._last_save(form_id, old), app_state().engine.clock()
        if not (last and last["inputs"] == inputs and now - last["time"] < _PAUSE_SECONDS):
            self._push("undo", old)
        for undone in self.stack("redo"):
            undone.unlink()
        self._replace(content, form_id, inputs)
        self.add_catalogs(study)

    def add_catalogs(self, study: document.JsonItem) -> None:
        """Give each further language its file of translations, without which it does not load."""
        for code in study.get("translations", ()):
            if re.fullmatch(r"[\w-]{2,20}", code) and not self.catalog_file(code).exists():
                with suppress(UnknownLocaleError, ValueError):  # Loading reports such a code.
                    catalog = translations.new_catalog(code, self.name)
                    write_atomically(self.catalog_file(code), translations.as_bytes(catalog))

    def restore(self, source: str, target: str) -> None:
        """Restore the newest file of the stack `source`, and push the current one onto `target`.

        The stacks are "undo" and "redo". Nothing happens if `source` is empty.
        """
        for last in self.stack(source)[-1:]:
            self._push(target, self.content())
            self._replace(last.read_bytes(), "")
            last.unlink()

    def stack(self, name: str) -> list[Path]:
        """Return the files of the stack "undo" or "redo", oldest first."""
        return sorted(self.builder_folder.glob(f"{name}-{'[0-9]' * 9}.json"))

    def _push(self, name: str, content: bytes) -> None:
        stack = self.stack(name)
        number = int(stack[-1].stem.partition("-")[2]) + 1 if stack else 1
        write_atomically(self.builder_folder / f"{name}-{number:09}.json", content)
        for oldest in stack[: -limits.UNDO_STEPS + 1]:
            oldest.unlink()

    def _replace(self, content: bytes, form_id: str, inputs: str = "") -> None:
        """Write the file, and record which form saved this revision."""
        now = app_state().engine.clock()
        save = {"form": form_id, "revision": revision_of(content), "inputs": inputs, "time": now}
        write_atomically(self.builder_folder / "last-save", json.dumps(save).encode())
        write_atomically(self.file, content)

    def _last_save(self, form_id: str, content: bytes) -> dict[str, Any] | None:
        """Return the record of the last save, if that form has saved this very content."""
        try:
            save: dict[str, Any] = json.loads((self.builder_folder / "last-save").read_bytes())
        except (OSError, ValueError):
            return None
        is_own = form_id and (save["form"], save["revision"]) == (form_id, revision_of(content))
        return save if is_own else None


def write_atomically(path: Path, content: bytes) -> None:
    """Replace a file so that a crash leaves either all of the old content or all of the new."""
    temporary = path.with_name(f".{path.name}.new")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with temporary.open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        temporary.replace(path)
    except OSError as error:
        raise ProbandError(f"{path.name} could not be saved: {error.strerror}.") from None


def folders() -> dict[str, Folder]:
    """Return the studies that the builder can edit, by name.

    These are the built studies that the server runs or that are in its working directory, except
    for the bundled examples.
    """
    served = [plan.folder for plan in app_state().engine.plans.values() if plan.built]
    local = [file.parent for file in sorted(Path.cwd().glob(f"*/{document.FILE}"))]
    examples = set(bundled().values())
    built = (
        p for p in (*local, *served) if source_in(p) == p / document.FILE and p not in examples
    )
    return {name_of(path): Folder(path) for path in built}


def folder_of(name: str) -> Folder:
    if found := folders().get(name):
        return found
    raise NotFound(f'There is no built study "{name[:80]}".')


def lock_folders() -> AbstractContextManager[Transaction]:
    """Keep all other requests, in every worker, from changing a built study's files meanwhile.

    The database's write lock serves for this, because all workers already share it.
    """
    return app_state().engine.db.write()
