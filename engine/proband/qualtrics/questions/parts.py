"""This module describes the fields that stand for a question, before their texts are written."""

from dataclasses import dataclass, field
from typing import Any

from proband.qualtrics.survey import SurveyQuestion, Wording
from proband.qualtrics.values import Json


@dataclass(frozen=True)
class Carried:
    """Says from where a choice is carried forward, and for whom."""

    question: str
    entry: "Entry"
    group: str
    """Which of that question's choices are carried, such as "SelectedChoices"."""
    column: str


@dataclass(frozen=True)
class Entry:
    """Describes one option or one row."""

    id: str
    """What the survey's logic calls it."""
    code: Any
    """What the study stores for the option, or calls the row."""
    recode: Any
    """What Qualtrics exports for it. This is the code, unless options share one."""
    wording: Wording
    data: Json
    has_text_box: bool = False
    carried: Carried | None = None

    @property
    def is_conditional(self) -> bool:
        return bool(self.carried or self.data.get("DisplayLogic"))


@dataclass
class FieldPlan:
    """Describes one field. Most questions become one, and some become one per row or column."""

    type: str
    """The type of its item in a study.json."""
    name: str
    question: SurveyQuestion
    options: list[Entry] = field(default_factory=list)
    rows: list[Entry] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    """Those of the item's options that are constants."""
    wordings: dict[str, list[Wording]] = field(default_factory=dict)
    """Those of the item's options that are lists of texts, such as a slider's labels."""
    formulas: dict[str, str] = field(default_factory=dict)
    """Those of the item's options that are numbers with piped text in them."""
    label: Wording | None = None
    """Its own label. Without one, it has the question's text."""
    only_row: Entry | None = None
    """The row of the question for which it stands, if it has no rows itself."""
    column_id: str = ""
    """The column of the question for which it stands."""
    is_side_box: bool = False
    """True for the text box of a row such as "Other", which becomes a field of its own."""

    @property
    def row_id(self) -> str:
        return self.only_row.id if self.only_row else ""

    @property
    def shares_codes(self) -> bool:
        return any(option.code != option.recode for option in self.options)

    def option(self, id: str) -> Entry | None:
        return next((option for option in self.options if option.id == id), None)
