"""This module reads a .qsf file, and refuses one that cannot be imported."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from proband.core import limits
from proband.core.encodings import UnknownEncoding, decode
from proband.core.errors import SourceLocation, StudyError
from proband.qualtrics.values import Json, is_on, keyed, mappings, text

Wording = Mapping[str, str]
"""Holds one text as HTML, by Qualtrics' code of the language. The original has the key ""."""

_HOW_TO_EXPORT = "In Qualtrics, open the survey and choose Tools, Import/Export, Export survey."
_RESPONSES = re.compile(
    r'ImportId|StartDate.{1,4}EndDate|"responses"\s*:|<Responses>|\bResponse_?I[dD]\b|^\$FL[23]'
)
_START_BYTES = 20_000
_BLOCK_TYPES = ("Block", "Standard", "Default")


@dataclass(frozen=True)
class SurveyQuestion:
    """Holds one question as the file has it."""

    id: str
    data: Json
    translations: Mapping[str, Json]

    @property
    def type(self) -> str:
        return text(self.data.get("QuestionType"))

    @property
    def selector(self) -> str:
        return text(self.data.get("Selector"))

    @property
    def tag(self) -> str:
        """The export tag, which names its columns in Qualtrics' data."""
        return text(self.data.get("DataExportTag")).strip() or self.id

    @property
    def configuration(self) -> Json:
        return keyed(self.data, "Configuration")

    @property
    def validation(self) -> Json:
        return keyed(self.data, "Validation", "Settings")

    @property
    def rule(self) -> str:
        """The kind of validation that is switched on. The file keeps the settings of others too."""
        return text(self.validation.get("Type"))

    def wording(self, *path: str) -> Wording:
        """Return the text at a path such as `"Choices", "1", "Display"`, in every language."""
        sources = {"": self.data, **self.translations}
        found = {
            code: text(keyed(data, *path[:-1]).get(path[-1])) for code, data in sources.items()
        }
        return {code: words for code, words in found.items() if words.strip() or not code}


@dataclass(frozen=True)
class Survey:
    """Gives access to the parts of a survey file."""

    entry: Json
    elements: list[Json]

    def payloads(self, kind: str) -> list[Json]:
        """Return the contents of all elements of a kind, such as "SQ" for the questions."""
        return [keyed(one, "Payload") for one in self.elements if one.get("Element") == kind]

    @cached_property
    def options(self) -> Json:
        return next(iter(self.payloads("SO")), {})

    @cached_property
    def flow(self) -> list[Json]:
        return mappings(next(iter(self.payloads("FL")), {}).get("Flow"))

    @cached_property
    def blocks(self) -> dict[str, Json]:
        found = (block for payload in self.payloads("BL") for block in mappings(payload))
        return {text(block.get("ID")): block for block in found if block.get("Type") != "Trash"}

    @property
    def language(self) -> str:
        return text(self.entry.get("SurveyLanguage")) or "EN"

    @property
    def has_back_button(self) -> bool:
        return is_on(self.options.get("BackButton"))

    @cached_property
    def translated_into(self) -> list[str]:
        """The codes of its other languages. Questions keep translations that were switched off."""
        offered = list(keyed(self.options, "AvailableLanguages")) or [
            code for payload in self.payloads("SQ") for code in keyed(payload, "Language")
        ]
        return [code for code in dict.fromkeys(offered) if code != self.language]

    @cached_property
    def questions(self) -> dict[str, SurveyQuestion]:
        found = {}
        for element in (one for one in self.elements if one.get("Element") == "SQ"):
            data = keyed(element, "Payload")
            id = text(data.get("QuestionID")) or text(element.get("PrimaryAttribute"))
            languages = {code: keyed(data, "Language", code) for code in self.translated_into}
            found[id] = SurveyQuestion(id, data, languages)
        return found

    def block_of(self, element: Json) -> Json:
        """Return the block that an element of the flow shows, or an empty one."""
        is_block = element.get("Type") in _BLOCK_TYPES
        return self.blocks.get(text(element.get("ID")), {}) if is_block else {}

    def question_ids(self, elements: list[Json]) -> Iterator[str]:
        """Yield the id of each question in a part of the flow, as often as it stands there."""
        for element in walk(elements):
            for one in mappings(self.block_of(element).get("BlockElements")):
                if one.get("Type") == "Question":
                    yield text(one.get("QuestionID"))


def children(element: Json) -> list[Json]:
    return mappings(element.get("Flow"))


def walk(elements: list[Json]) -> Iterator[Json]:
    """Yield these elements of the flow, and all inside them, from top to bottom."""
    for element in elements:
        yield element
        yield from walk(children(element))


def ungrouped(elements: list[Json]) -> list[Json]:
    """Return elements of the flow with the content of each group in place of the group."""
    lists = (ungrouped(children(one)) if one.get("Type") == "Group" else [one] for one in elements)
    return [element for one in lists for element in one]


def is_block(element: Json) -> bool:
    return element.get("Type") in _BLOCK_TYPES


def read(content: bytes, file: str) -> Survey:
    """Parse a .qsf file. Raise a `StudyError` that names the cause if it is none, or too large."""
    where = SourceLocation(file)
    if len(content) > limits.IMPORT_BYTES:
        most = limits.IMPORT_BYTES // limits.MB
        raise StudyError(f"This file has more than the {most} MB that can be imported.", where)
    parsed = keyed(_parsed(content, where))
    if not isinstance(parsed.get("SurveyElements"), list | dict):
        if "format" in parsed and "steps" in parsed:
            raise StudyError("This is a Proband study already, and needs no import.", where)
        raise _no_survey(json.dumps(parsed)[:_START_BYTES], where)
    survey = Survey(keyed(parsed, "SurveyEntry"), mappings(parsed["SurveyElements"]))
    _check_size(survey, where)
    return survey


def _parsed(content: bytes, where: SourceLocation) -> object:
    start = content[:_START_BYTES].decode("latin-1").replace("\0", "")
    if start.startswith("PK\3\4"):
        raise StudyError(
            "This is a zip archive or an Office file, such as an export of responses, and not a "
            f"survey file (.qsf).\n{_HOW_TO_EXPORT}",
            where,
        )
    if not re.match(r"[^\x21-\x7e]*\{", start):
        raise _no_survey(start, where)
    try:
        source = decode(content, where)
        return json.loads(source, strict=False)
    except UnknownEncoding:
        problem = "is cut short or damaged: its letters cannot be read"
    except json.JSONDecodeError as error:
        if "Survey" not in start or _RESPONSES.search(start[:200]):
            raise _no_survey(start, where) from None
        is_cut = error.pos >= len(source.rstrip()) - 6 or error.msg.startswith("Unterminated")
        damaged = f"is damaged at line {error.lineno}, column {error.colno}"
        problem = "is cut short, perhaps by a download that failed" if is_cut else damaged
    except (RecursionError, ValueError):
        problem = "is nested too deeply, or has too long a number"
    raise StudyError(f"This file {problem}.\nExport it again. {_HOW_TO_EXPORT}", where)


def _no_survey(start: str, where: SourceLocation) -> StudyError:
    if not start.strip():
        problem = "This file is empty."
    elif _RESPONSES.search(start):
        problem = "This is an export of responses, and not the survey itself (.qsf)."
    else:
        problem = "This is not a Qualtrics survey file (.qsf)."
    return StudyError(f"{problem}\n{_HOW_TO_EXPORT}", where)


def _check_size(survey: Survey, where: SourceLocation) -> None:
    level, elements = survey.flow, 0
    for _ in range(limits.STEP_DEPTH):
        elements += len(level)
        level = [inner for element in level for inner in children(element)]
    if level:
        raise StudyError(f"This survey's flow is nested more than {limits.STEP_DEPTH} deep.", where)
    questions = 0
    for questions, _ in enumerate(survey.question_ids(survey.flow), 1):
        if questions + elements > limits.BUILT_ITEMS:
            break
    if questions + elements > limits.BUILT_ITEMS:
        raise StudyError(
            f"This survey has more than the {limits.BUILT_ITEMS:,} questions and steps that a "
            "study may have.\nSplit it into several in Qualtrics.",
            where,
        )
    if survey.questions.keys().isdisjoint(survey.question_ids(survey.flow)):
        raise StudyError("This survey's flow has no questions, so nothing can be imported.", where)
