"""This module finds a study, runs its study.py or reads its study.json, and checks it."""

import importlib.resources
import os
import re
import sys
import types
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from proband.core import limits
from proband.core.custom_types import remember_types
from proband.core.encodings import decode
from proband.core.errors import (
    ProbandError,
    SourceLocation,
    StudyError,
    UsageError,
    as_study_error,
    did_you_mean,
)
from proband.study.built import document
from proband.study.built.calls import build
from proband.study.built.treatment_texts import markdown_variables
from proband.study.definition import Study
from proband.study.fields.validators import check_validators
from proband.study.loading import checks
from proband.study.loading.files import StoredVersion, source_file
from proband.study.loading.plan import Plan
from proband.study.tables import table

_STUDY_FILES = ("study.py", document.FILE)
_UNIT_NAMES = {"player": "player", "p": "player", "group": "group", "session": "session"}
"""Maps the usual names of a function's argument to what a text calls it."""


def bundled() -> dict[str, Path]:
    """Return the folders of the example studies that come with Proband, by name."""
    root = Path(str(importlib.resources.files("proband.studies")))
    return {path.name: path for path in sorted(root.iterdir()) if source_in(path)}


def source_in(folder: Path) -> Path | None:
    """Return the folder's study.py, or else its study.json, or else None.

    study.py wins, so that an author who downloads a built study as Python can go on in Python.
    """
    return next((folder / name for name in _STUDY_FILES if (folder / name).is_file()), None)


def find(study: str | os.PathLike[str]) -> Path:
    """Return the folder that `study` names, or else that of the bundled study of that name."""
    path = Path(study)
    if path.name in _STUDY_FILES and path.is_file():
        if source_in(path.parent) != path.parent / path.name:
            raise ProbandError(
                f"{path} has a study.py beside it, which Proband would run instead.\n"
                "Move one of them to another folder."
            )
        return path.resolve().parent
    if source_in(path):
        return path.resolve()
    if str(study) in bundled():
        return bundled()[str(study)]
    if path.is_dir():
        raise ProbandError(
            f"There is no study.py or study.json in {path}.\nStart one with: proband new NAME"
        )
    hint = did_you_mean(str(study), bundled(), f"The bundled ones are: {', '.join(bundled())}.")
    raise ProbandError(f'"{study}" is neither a study\'s folder nor a bundled study.{hint}')


def name_of(folder: Path, suffix: str = "") -> str:
    """Return a study's name: its folder's name, with "_" in place of special characters."""
    return re.sub(r"[^\w-]+", "_", folder.name) + suffix


def load(study: Study | str | os.PathLike[str], suffix: str = "") -> Plan:
    """Load and check a study that is given as a `Study`, a path or a bundled study's name.

    `suffix` is added to the plan's name, which keeps its sessions apart from the real ones.
    """
    plan = load_unchecked(study, suffix)
    checks.check(plan)
    # `load_copy` leaves this out, so that a session which ran with such a validator still verifies.
    for _, part in plan.parts():
        check_validators(part)
    return plan


def load_unchecked(study: Study | str | os.PathLike[str], suffix: str = "") -> Plan:
    """Load a study without `checks.check`, which would refuse a missing translation file."""
    if isinstance(study, Study):
        file = Path(study.where.file).resolve()
        return Plan(study, name_of(file.parent, suffix), file.parent, {file})
    folder = find(study)
    if (source := source_in(folder)) and source.name == document.FILE:
        with source.open("rb") as stream:
            content = stream.read(limits.BUILT_BYTES + 1)
        return _plan_from_json(content, folder, name_of(folder, suffix))
    return _plan_from_python(folder, name_of(folder, suffix))


def load_copy(folder: Path, original: str) -> Plan:
    """Load and check a copy of a study whose folder was called `original`.

    Stored values refer to the study's own classes by the module name `study_<folder>`, so the copy
    has to run under the original name.
    """
    if source_in(folder) != folder / "study.py":
        return load(folder)
    checks.check(plan := _plan_from_python(folder, name_of(folder), original))
    return plan


def load_built(content: bytes, folder: Path, name: str) -> Plan:
    """Load and check a study from the content of a study.json, which need not be on disk."""
    plan = _plan_from_json(content, folder, name)
    checks.check(plan)
    return plan


def check_built(files: Mapping[str, bytes]) -> None:
    """Raise a `StudyError` unless these files, by their paths, make a built study that can run."""
    stored = StoredVersion("unsaved", {path: source_file(data) for path, data in files.items()})
    checks.check(_plan_from_json(files[document.FILE], Path("unsaved"), "unsaved", stored))


def load_stored(stored: StoredVersion, folder: Path, name: str) -> Plan | None:
    """Load an earlier version of a built study. Return None if that version is a Python study.

    It is not checked again, because people are still taking part in it.
    """
    if "study.py" in stored.files or document.FILE not in stored.files:
        return None
    return _plan_from_json(stored.files[document.FILE].content or b"", folder, name, stored)


def _plan_from_json(
    content: bytes, folder: Path, name: str, stored: StoredVersion | None = None
) -> Plan:
    """Make an unchecked plan from the content of a study.json."""
    file = str(folder / document.FILE)
    calls = document.calls_of(document.read(content, file), file)
    plan = Plan(build(calls), name, folder, (), content, stored)
    plan.texts.markdown_variables = markdown_variables(calls)
    plan.todos = len(calls.todos)
    return plan


def _plan_from_python(folder: Path, name: str, original: str = "") -> Plan:
    """Run the folder's study.py, and make an unchecked plan of its `Study`.

    The plan's files are study.py itself, the modules that it imported from its folder, and its
    tables. `original` is the name that the folder had, if this is a copy.
    """
    file = folder / "study.py"
    module = types.ModuleType(f"study_{re.sub(r'[^a-zA-Z0-9_]', '_', original or folder.name)}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    with _imports_from(folder) as helpers, table.watched() as tables:
        try:
            source = decode(file.read_bytes(), SourceLocation(str(file)))
            exec(compile(source, str(file), "exec", dont_inherit=True), vars(module))
        except SyntaxError as error:
            raise StudyError(
                f"Python cannot read this line: {_as_sentence(error.msg)}\n"
                "Look for a missing comma, bracket or quote, here or just above.",
                SourceLocation(error.filename or str(file), error.lineno),
            ) from None
        except SystemExit as error:
            exiting = UsageError("calls exit().\nRemove that line.").with_traceback(
                error.__traceback__
            )
            raise _explain_error(exiting, file) from None
        except Exception as error:
            raise _explain_error(error, file) from error
    for source_module in (module, *helpers):
        remember_types(source_module)
    study = vars(module).get("study")
    if not isinstance(study, Study):
        raise StudyError(
            'This file defines no study.\nEnd it with: study = Study("Title", Page(...))',
            SourceLocation(str(file)),
        )
    used = {file, *tables.paths, *(Path(str(helper.__file__)) for helper in helpers)}
    plan = Plan(study, name, folder, used)
    plan.table_warnings = list(tables.warnings.values())
    return plan


def _as_sentence(text: str) -> str:
    return text if text.endswith((".", "?", "!")) else f"{text}."


def _explain_error(error: Exception, file: Path) -> StudyError:
    """Turn an exception from study.py into a `StudyError`, with hints for common mistakes."""
    study_error = as_study_error(error, "Loading the study", SourceLocation(str(file)))
    name = getattr(error, "name", None)
    public = sys.modules["proband"].__all__
    if isinstance(error, NameError) and name in _UNIT_NAMES:
        return StudyError(
            f'"{name}" is used here before anyone takes part.\n'
            f'Put "lambda {name}:" before the condition or the value. '
            f"In a text, write {{{{ {_UNIT_NAMES[name]}.name }}}}.",
            study_error.where,
        )
    called = re.match(r"(\w+)\(\) missing 1 required positional argument: '(\w+)'", str(error))
    if isinstance(error, TypeError) and called and called[2] in _UNIT_NAMES:
        return StudyError(
            f"The function {called[1]} is run here before anyone takes part.\n"
            f"Leave out the brackets after its name: {called[1]}, not {called[1]}().",
            study_error.where,
        )
    if isinstance(error, NameError) and name:
        hint = f"\nAdd it at the top: from proband import {name}"
        hint = hint if name in public else did_you_mean(name, public)
        return StudyError(study_error.message + hint, study_error.where)
    if isinstance(error, TypeError) and re.search(r"__init__\(\) takes .* positional", str(error)):
        return StudyError(
            "There are too many unnamed arguments here.\nName those after the label, as in min=0.",
            study_error.where,
        )
    failed_import = re.match(r"cannot import name '(\w+)' from 'proband'", str(error))
    if isinstance(error, ImportError) and failed_import:
        hint = did_you_mean(
            failed_import[1], public, "docs/reference/studies.md lists what there is."
        )
        return StudyError(f'Proband has no "{failed_import[1]}".{hint}', study_error.where)
    return study_error


@contextmanager
def _imports_from(folder: Path) -> Iterator[list[types.ModuleType]]:
    """Let study.py import the modules in its folder, and unload them afterwards.

    Another study may have modules of the same names. The list that this yields is filled with the
    unloaded modules when the block ends.
    """
    before, caching = set(sys.modules), sys.dont_write_bytecode
    helpers: list[types.ModuleType] = []
    sys.path.insert(0, str(folder))
    # Cached bytecode records its source's time only to the second, so it could hide a quick edit.
    sys.dont_write_bytecode = True
    importlib.invalidate_caches()
    try:
        yield helpers
    finally:
        sys.path.remove(str(folder))
        sys.dont_write_bytecode = caching
        for name in set(sys.modules) - before:
            top = folder / name.partition(".")[0]
            file = Path(getattr(sys.modules[name], "__file__", None) or "/")
            if file.is_relative_to(top) or file == top.with_suffix(".py"):
                helpers.append(sys.modules.pop(name))
