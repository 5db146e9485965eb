"""Serves the editor, which is the builder's screen with the outline, the form and the preview.

The whole screen is one HTML form. Every button submits all of it, so nothing that was typed is
lost.
"""

import re
import secrets
from dataclasses import dataclass
from functools import cached_property

from flask import Blueprint, Response, redirect, request
from flask.typing import ResponseReturnValue
from htmx_flask import request as htmx_request

from proband.core.errors import ProbandError, StudyError
from proband.qualtrics import report
from proband.runtime.sessions.lifecycle import NotFound
from proband.study.built import conditions, document, editing, preview, renaming
from proband.study.built.catalogue import catalogue
from proband.study.built.items import ItemType
from proband.study.built.to_python import as_python
from proband.study.loading import checks
from proband.study.loading.loader import load_built
from proband.web.admin.responses import page, to
from proband.web.app_state import app_state
from proband.web.builder import condition_form, forms, pictures, run_menu, tables, translations
from proband.web.builder.files import Folder, folder_of, lock_folders, revision_of
from proband.web.builder.outline import MOST_FOUND, Outline
from proband.web.downloads import send_bytes

routes = Blueprint("builder_editor", __name__)


@dataclass(frozen=True)
class CheckResult:
    """Holds what was found when the study was loaded and checked."""

    version: str | None
    """The study's version, or None if it does not load."""
    problems: list[StudyError]
    """The error that keeps it from loading, or else the warnings."""


@dataclass
class EditorState:
    """Holds what the editor shows for one request. The templates read it as `editor`."""

    folder: Folder
    content: bytes
    at: str = ""
    """The path of the selected item, such as "steps.0". The study itself has the path ""."""
    adding: str = ""
    """The path at which an item will be added, while the researcher chooses its type."""
    arm: int = 0
    """The index of the treatment that the preview shows."""
    page: int = 0
    """The index of the page that the preview shows, if the selected step has several."""
    as_formulas: bool = False
    """True if conditions are shown as formulas, even where lists could show them."""

    def __post_init__(self) -> None:
        self.study = self.folder.read(self.content)
        self.revision = revision_of(self.content)
        self.form_id = secrets.token_hex(8)
        if self.at not in dict(document.walk(self.study)):
            self.at = ""
        self.entry = editing.entry_at(self.study, self.at)
        self.kind = document.type_of(self.entry)
        self.conditions = condition_form.ConditionForm(self.study, self.at, self.entry)
        sent = request.values
        self.outline = Outline(self.study, self.at, sent.get("q", ""), bool(sent.get("todos")))

    @property
    def wanted_pictures(self) -> list[pictures.WantedPicture]:
        return pictures.wanted_in(self.study, self.entry)

    @property
    def has_report(self) -> bool:
        """True if the study was imported, and still has the file that says what differs."""
        return (self.folder.path / report.FILE).is_file()

    @cached_property
    def check_result(self) -> CheckResult:
        try:
            plan = load_built(self.content, self.folder.path, self.folder.name)
        except StudyError as error:
            return CheckResult(None, [error])
        return CheckResult(plan.version, list(checks.warnings(plan)))

    @property
    def deployed_version(self) -> str | None:
        """The version that participants get, or None if the study has not been deployed."""
        engine = app_state().engine
        plan = engine.plans.get(self.folder.name + (engine.server or ""))
        return plan.version if plan else None

    @cached_property
    def pages(self) -> list[str]:
        """The names of the pages that the preview can show for the selected item."""
        try:
            return preview.page_names(self.study, self.at)
        except StudyError:
            return []

    @property
    def treatments(self) -> list[str]:
        return preview.treatments(self.study)

    @property
    def item_types(self) -> list[ItemType]:
        """The types that can be added at `adding`, or else that the selected item can become."""
        kinds = catalogue().values()
        if not self.adding:
            return [kind for kind in kinds if editing.is_like(self.entry, kind.name)]
        wanted = editing.place_of(self.study, self.adding).slot.category
        return [kind for kind in kinds if kind.category == wanted]

    @property
    def next_path(self) -> str:
        """The path right after the selected item, for the button Add after."""
        list_path, _, index = self.at.rpartition(".")
        return f"{list_path}.{int(index) + 1}"

    def in_own_words(self, problem: StudyError) -> str:
        """Return a problem's message with the labels of the item's form in place of keywords."""
        entry = self.outline.items.get(problem.where.path if problem.where else "", self.study)
        labels = {option.name: f'"{option.label}"' for option in document.type_of(entry).options}
        message = re.sub(r"^(Do|Wait)\(\w+\)|^If\b", "This step", problem.message)
        return re.sub(r"\b(\w+)=(?![=\w\[\"{])", lambda one: labels.get(one[1], one[0]), message)

    def can_move(self, direction: str) -> bool:
        return editing.destination(self.study, self.at, direction) is not None

    def render(self, template: str, **names: object) -> str:
        helpers = {
            "type_of": document.type_of,
            "todo_of": document.todo_of,
            "option_text": forms.option_text,
            "pick_text": forms.pick_text,
            "value_text": forms.value_text,
            "answer_text": condition_form.answer_text,
            "conditions": conditions,
            "most_found": MOST_FOUND,
        }
        return page(template, editor=self, name=self.folder.name, **helpers, **names)


@routes.get("/<name>")
def show(name: str) -> str:
    folder, args = folder_of(name), request.args
    editor = EditorState(folder, folder.content(), args.get("at", ""), args.get("adding", ""))
    return editor.render("builder_editor.html", replace_form=True, focus=None, run_result=None)


@routes.get("/<name>.check")
def check(name: str) -> str:
    """Check the whole study, and return the warnings and the tag that says if it is deployed.

    This is a request of its own, so that saving and the preview need not wait for the check.
    """
    folder = folder_of(name)
    return EditorState(folder, folder.content()).render("builder_check.html")


@routes.post("/<name>")
def change(name: str) -> ResponseReturnValue:
    """Save the form, carry out the pressed button's command, and return the updated editor.

    A button sends `do=command` or `do=command:argument`, such as `undo`, `show:steps.0` or
    `run:check`. `choose:<path>` lists the types that can be added at a path, and `add:<type>` adds
    one.
    """
    folder, form = folder_of(name), request.form
    command, _, argument = form.get("do", "save").partition(":")
    at, adding = form.get("at", ""), form.get("adding", "")
    with lock_folders():
        study = folder.read(
            folder.content_for_edit(form.get("revision", ""), form.get("writer", ""))
        )
        if command == "redo":
            folder.restore("redo", "undo")
        elif command == "undo":
            # What was typed last is taken back first. If it cannot be saved, that is all to do.
            if _try_saving_form(folder, study):
                folder.restore("undo", "redo")
        else:
            _save_form(folder, study)
            if (changed := _change_structure(folder, study, command, argument)) is not None:
                at = changed
                folder.save(document.dumps(study))
        content = folder.content()
    selection_changed = command == "show" or at != form.get("at")
    editor = EditorState(
        folder,
        content,
        argument if command == "show" else at,
        argument if command == "choose" else adding if command in ("save", "run") else "",
        form.get("arm", 0, type=int),
        0 if selection_changed else form.get("page", 0, type=int),
        bool(argument if command == "formulas" else form.get("formulas")),
    )
    run_result = run_menu.run(folder, argument) if command == "run" else None
    if not htmx_request.htmx:
        if run_result:
            return editor.render(
                "builder_editor.html", replace_form=True, focus=None, run_result=run_result
            )
        return redirect(to(".show", name=name, at=editor.at, adding=editor.adding), 303)
    return editor.render(
        "builder_update.html",
        replace_form=command not in ("save", "run"),
        focus=command,
        run_result=run_result,
    )


def _save_form(folder: Folder, study: document.JsonItem) -> None:
    """Copy what was typed into the selected item of `study`, and save it if anything changed."""
    form = request.form
    entry = editing.entry_at(study, form.get("at", ""))
    if form.get("adding"):
        return
    names = [entry.get("name", ""), *form.get("earlier_names", "").split()]
    changed = condition_form.ConditionForm(study, form.get("at", ""), entry).apply()
    if changed := [*changed, *forms.apply_form(entry, study.get("language", "en"))]:
        if "v.name" in changed and (changes := renaming.follow(study, entry, names)):
            translations.follow_edit(folder, study, lambda text: renaming.in_text(text, changes))
        folder.save(document.dumps(study), form.get("writer", ""), " ".join(changed))


def _try_saving_form(folder: Folder, study: document.JsonItem) -> bool:
    try:
        _save_form(folder, study)
    except ProbandError:
        return False
    return True


def _change_structure(
    folder: Folder, study: document.JsonItem, command: str, argument: str
) -> str | None:
    """Add, move, delete or otherwise restructure an item, and return the path to select next.

    Return None if the command does not change the study.
    """
    at = request.form.get("at", "")
    entry = editing.entry_at(study, at)
    match command:
        case "save" | "show" | "choose" | "run" | "formulas":
            return None
        case "duplicate":
            return editing.duplicate(study, at)
        case "delete":
            return editing.delete(study, at)
        case "up" | "down" | "in" | "out":
            return editing.move(study, at, command)
        case "drop":
            return editing.move_to(study, *argument.partition(":")[::2])
        case "add":
            return editing.add(study, request.form.get("adding", ""), argument)
        case "retype":
            return editing.retype(study, at, request.form.get("type", ""))
        case "table":
            tables.change(entry, argument, study.get("language", "en"))
        case "condition":
            condition_form.ConditionForm(study, at, entry).change(argument)
        case "picture":
            pictures.put_in_place(folder, study, entry, argument)
        case "allow":
            pictures.allow_host(study, entry, argument)
        case "done":
            entry.pop(document.TODO, None)
        case _:
            raise ProbandError("The builder has no such button.\nReload the page.")
    return at


@routes.get("/<name>.import")
def import_report(name: str) -> Response:
    """Show the IMPORT.md of an imported study, as plain text."""
    file = folder_of(name).path / report.FILE
    if not file.is_file():
        raise NotFound(f"This study has no {report.FILE}.")
    return Response(file.read_bytes(), content_type="text/plain; charset=utf-8")


@routes.get("/<name>/study.<any(py, json):ending>")
def download(name: str, ending: str) -> Response:
    """Send the study's `study.json`, or a `study.py` that behaves in the same way."""
    folder = folder_of(name)
    content = folder.content()
    if ending == "py":
        load_built(content, folder.path, name)
        content = as_python(document.calls_of(folder.read(content), str(folder.file))).encode()
    return send_bytes(content, f"study.{ending}")
