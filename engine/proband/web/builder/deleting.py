"""Deletes a built study: takes it off the server, and moves its folder out of the way."""

from itertools import count
from pathlib import Path

from flask import Blueprint, Response

from proband.core.errors import ProbandError
from proband.runtime.admin.commands import NotApplicable
from proband.runtime.sessions import lifecycle
from proband.store.accounts.activity import ActivityKind
from proband.store.transaction import Transaction
from proband.web import processes
from proband.web.access import current
from proband.web.admin.responses import done, to
from proband.web.app_state import app_state
from proband.web.builder import trial
from proband.web.builder.files import Folder, folder_of, lock_folders

routes = Blueprint("builder_deleting", __name__)

_BIN = "deleted studies"


@routes.post("/<name>.delete")
def delete(name: str) -> Response:
    """Delete the study, unless people could still be taking part. Its sessions' data are kept."""
    engine, folder = app_state().engine, folder_of(name)
    deployed = name + (engine.server or "")
    with lock_folders() as tx:
        engine.load_published(tx)
        served = [
            plan.name
            for plan in engine.plans.values()
            if plan.name in (deployed, deployed + trial.SUFFIX) and plan.folder == folder.path
        ]
        _require_unused(tx, folder, [name, deployed])
        for session in tx.state.sessions():
            if session.runner in served:
                lifecycle.close_session(tx, session.name, engine.clock())
        for study in served:
            tx.published.withdraw(engine.server or "", study)
        current.actor().record(tx, ActivityKind.PUBLICATION, f'deleted the study "{name}"')
        target = _move_to_bin(folder.path)
    note = f'Deleted "{name}". Its folder is now "{_BIN}/{target.name}".'
    return done(note, to("builder_index.show"))


def _require_unused(tx: Transaction, folder: Folder, names: list[str]) -> None:
    """Raise `NotApplicable` if the server, a session or a simulation still needs the study."""
    engine, refusal = app_state().engine, f'"{folder.name}" cannot be deleted, because'
    if set(names) & set(engine.initial_studies):
        raise NotApplicable(
            f"{refusal} the server was started with it.\nStart the server without naming it."
        )
    needed = Path.cwd(), Path(engine.db.location or "")
    if any(path.is_relative_to(folder.path.resolve()) for path in needed):
        raise NotApplicable(
            f"{refusal} the server runs in its folder, or keeps the database there.\n"
            "Stop the server, save the database, and delete the folder yourself."
        )
    if processes.BackgroundCommand(folder.builder_folder).is_running:
        raise NotApplicable(f"{refusal} it is being simulated.\nWait for that, or stop it.")
    for session in tx.state.sessions():
        if session.runner in names and not session.test and lifecycle.is_running(tx, session):
            raise NotApplicable(
                f'{refusal} its session "{session.name}" is running.\n'
                "Close that session, and let those who have started finish, or end them."
            )


def _move_to_bin(path: Path) -> Path:
    """Move a folder into the folder of deleted studies beside it, and return its new path."""
    names = (path.name if number == 1 else f"{path.name}_{number}" for number in count(1))
    target = next(free for name in names if not (free := path.parent / _BIN / name).exists())
    try:
        target.parent.mkdir(exist_ok=True)
        return path.rename(target)
    except OSError as error:
        raise ProbandError(
            f"The folder {path.name} could not be moved: {error.strerror}.\n"
            "Close the programs that have it open."
        ) from None
