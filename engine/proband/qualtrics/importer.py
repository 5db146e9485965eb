"""This module imports a survey file: it converts it, checks the study, and writes its folder."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from proband.core.errors import ProbandError, SourceLocation, StudyError
from proband.qualtrics import report
from proband.qualtrics.account import Account, add_todos
from proband.qualtrics.flow import embedded, scores, steps
from proband.qualtrics.names import Names
from proband.qualtrics.options import register_languages, study_options
from proband.qualtrics.questions import items
from proband.qualtrics.state import ImportState
from proband.qualtrics.survey import Survey, SurveyQuestion, read
from proband.study.built import document
from proband.study.loading.loader import check_built


@dataclass(frozen=True)
class ImportedSurvey:
    """Holds the files of an imported study, which have not been written yet."""

    title: str
    files: dict[str, bytes]
    """The content of each file, by its path in the study's folder."""
    account: Account

    def write(self, folder: Path) -> None:
        """Make the study's folder, which must not exist. If that fails, nothing is left behind."""
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            raise folder_exists(folder) from None
        except OSError as error:
            raise ProbandError(f"The folder {folder} cannot be made: {error.strerror}.") from None
        try:
            for path, content in self.files.items():
                (folder / path).parent.mkdir(exist_ok=True)
                (folder / path).write_bytes(content)
        except OSError as error:
            shutil.rmtree(folder, ignore_errors=True)
            raise ProbandError(f"{folder} cannot be written: {error.strerror}.") from None


def folder_exists(folder: Path) -> ProbandError:
    return ProbandError(f"{folder} exists already, and is left as it is.\nGive another folder.")


def convert(content: bytes, file: str, title: str = "") -> ImportedSurvey:
    """Turn the content of a .qsf file into a study that loads, or raise a `StudyError`."""
    survey = read(content, file)
    refused: dict[str, str] = {}
    while True:
        # Logic that was written before a question was refused may read it, so start again.
        known = len(refused)
        state, study, files = _converted(survey, refused)
        if len(refused) == known:
            break
    study["title"] = title or study["title"]
    files[report.FILE] = report.as_markdown(state.account, study["title"]).encode()
    files[document.FILE] = document.dumps(study)  # This comes last, and makes the folder a study.
    try:
        check_built(files)
    except StudyError as error:
        place = f" at {error.where.place}" if error.where and error.where.place else ""
        problem = error.message.partition("\n")[0].replace("This file", "Its study.json")
        raise StudyError(
            f"This survey does not fit into a study{place}. {problem}\n"
            "Split or simplify it in Qualtrics, and export it again.",
            SourceLocation(file),
        ) from None
    return ImportedSurvey(study["title"], files, state.account)


def _converted(
    survey: Survey, refused: dict[str, str]
) -> tuple[ImportState, document.JsonItem, dict[str, bytes]]:
    ids = dict.fromkeys(survey.question_ids(survey.flow))
    questions = [survey.questions.get(id) or SurveyQuestion(id, {}, {}) for id in ids]
    refused |= {id: "the file does not have it" for id in ids if id not in survey.questions}
    tags = [
        question.tag for question in questions if question.type not in ("DB", "Captcha", "Meta")
    ]
    state = ImportState(survey, refused, Names([*tags, *embedded.field_names(survey)]))
    register_languages(state)
    for question in questions:
        items.register(state, question)
    embedded.register(state)
    made = [*scores.start(state), *steps.whole_flow(state)]
    made[:0] = embedded.first_steps(state)
    options, files = study_options(state)
    study = {"format": document.FORMAT, **options, "steps": made}
    for item in state.account.listed():
        if item.todos and not item.is_placed:
            add_todos(study, [f"{item.title}: {todo}" for todo in item.todos])
    return state, study, files
