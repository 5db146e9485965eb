"""This module keeps the account of an import: what was kept, changed or dropped, and why."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from proband.core import limits
from proband.study.built.document import TODO, JsonItem

Status = Literal["kept", "changed", "dropped"]
STATUSES: tuple[Status, ...] = ("kept", "changed", "dropped")


class Unsupported(Exception):
    """Says that something cannot be imported. The message is the reason, for the researcher."""


@dataclass
class AccountItem:
    """Says what became of one question, or of another part of the survey."""

    id: str
    title: str
    is_question: bool = False
    name: str = ""
    """The name with which its columns in the exports start, if it has any."""
    status: Status = "kept"
    notes: dict[str, bool] = field(default_factory=dict)
    """Maps each note to True if it is a to-do, and to False if it only informs."""
    code: dict[str, None] = field(default_factory=dict)
    """The JavaScript and other source that was left out, in order and without repeats."""
    is_placed: bool = False
    """True once an item of the study carries its to-dos."""

    @property
    def todos(self) -> list[str]:
        return [note for note, is_todo in self.notes.items() if is_todo]


class Account:
    """Collects the notes of one import. A note belongs to the item that `about` has opened."""

    def __init__(self) -> None:
        self.items: dict[str, AccountItem] = {}
        self.outside_addresses: dict[str, None] = {}
        self.missing_pictures: dict[str, None] = {}
        self.current = self.item("survey", "The survey")

    def item(self, id: str, title: str = "") -> AccountItem:
        return self.items.setdefault(id, AccountItem(id, title or id))

    @contextmanager
    def about(self, id: str, title: str = "") -> Iterator[AccountItem]:
        outer, self.current = self.current, self.item(id, title)
        try:
            yield self.current
        finally:
            self.current = outer

    def remark(self, note: str) -> None:
        """Note something that makes no difference, or is only in doubt."""
        self._note("kept", note, False)

    def changed(self, note: str) -> None:
        """Note a difference that needs no edit of the study."""
        self._note("changed", note, False)

    def todo(self, note: str) -> None:
        """Note a difference that the researcher has to look at before fielding."""
        self._note("changed", note, True)

    def dropped(self, note: str) -> None:
        self._note("dropped", note, True)

    def _note(self, status: Status, note: str, is_todo: bool) -> None:
        self.current.status = max(self.current.status, status, key=STATUSES.index)
        self.current.notes[note] = is_todo

    def place_todos(self, entry: JsonItem) -> JsonItem:
        """Put the current item's to-dos on an item of the study, and return that."""
        if self.current.todos and not self.current.is_placed:
            self.current.is_placed = True
            add_todos(entry, self.current.todos)
        return entry

    def listed(self) -> list[AccountItem]:
        """Return every question, and whatever else has a note."""
        return [item for item in self.items.values() if item.is_question or item.notes]

    def counts(self) -> dict[Status, int]:
        """Return the number of questions of each status."""
        questions = [item.status for item in self.items.values() if item.is_question]
        return {status: questions.count(status) for status in STATUSES}

    def as_json(self) -> dict[str, Any]:
        return {
            "items": [
                {"id": item.id, "status": item.status}
                | ({"field": item.name} if item.name else {})
                | {"note": " ".join(item.notes)}
                for item in self.listed()
            ]
        }


def add_todos(entry: JsonItem, todos: list[str]) -> None:
    lines = [*filter(None, [entry.get(TODO)]), *todos]
    entry[TODO] = "\n".join(lines)[: limits.BUILT_TEXT_CHARS]


def excerpt(words: str, most: int = 60) -> str:
    """Return the start of a text from the file, on one line and in quotation marks."""
    line = " ".join(words[: 4 * most].split())
    return f'"{line}"' if len(line) <= most else f'"{line[: most - 1]}…"'
