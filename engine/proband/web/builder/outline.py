"""Says what the editor's outline shows for each item, and finds items by their words."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from proband.study.built import conditions
from proband.study.built.document import JsonItem, todo_of, type_of, walk
from proband.study.built.known_values import plain_words, values_named_in

MOST_FOUND = 100
_OPEN_UP_TO = 40
"""In a study with more steps, only those around the selected item show what is inside them."""
_CAPTION_CHARS = 90
_MOST_USES = 20


@dataclass
class Outline:
    """Describes the outline of a study in which the item at the path `at` is selected."""

    study: JsonItem
    at: str
    search: str = ""
    only_todos: bool = False

    @cached_property
    def items(self) -> dict[str, JsonItem]:
        return dict(walk(self.study))

    @cached_property
    def todos(self) -> Counter[str]:
        """The number of items with a to-do at or inside each path."""
        found = Counter[str]()
        for path in (path for path, entry in self.items.items() if todo_of(entry)):
            parts = path.split(".") if path else []
            found.update(".".join(parts[:end]) for end in range(0, len(parts) + 1, 2))
        return found

    @cached_property
    def _is_long(self) -> bool:
        steps = (entry for entry in self.items.values() if type_of(entry).category == "step")
        return sum(1 for _ in steps) > _OPEN_UP_TO

    def is_open(self, path: str) -> bool:
        """Return True if the outline lists what is inside an item."""
        kind = type_of(self.items[path])
        if not path or kind.category == "content" or f"{self.at}.".startswith(f"{path}."):
            return True
        return not (self._is_long or kind.name == "Page")

    @cached_property
    def _tested(self) -> conditions.Values:
        formulas = " ".join(entry.get("condition", "") for entry in self.items.values())
        return values_named_in(self.study, formulas)

    def caption(self, path: str) -> str:
        """Return the words after an item's type: its name, and the start of what it says."""
        entry = self.items[path]
        if "condition" in entry:
            return conditions.in_words(entry["condition"], self._tested)[:_CAPTION_CHARS]
        name = entry.get("name") or entry.get("status") or ""
        words = plain_words(entry.get("label") or entry.get("text") or "")
        if not (name or words) and path:
            inside = (
                one["name"] for _, one in walk(entry) if one.get("type") == "Page" and "name" in one
            )
            return ", ".join(islice(inside, 4))
        return (f"{name}: {words}" if name and words else name or words)[:_CAPTION_CHARS]

    @property
    def uses(self) -> list[tuple[str, str]]:
        """The path and the wording of each condition that reads the selected item."""
        name = self.items[self.at].get("name")
        reads = re.compile(rf"""(player\.|["']){re.escape(str(name))}\b""")
        found = [
            (path, entry[key])
            for path, entry in (self.items.items() if name else ())
            for key in conditions.OPTIONS
            if path != self.at and reads.search(entry.get(key, ""))
        ][:_MOST_USES]
        values = values_named_in(self.study, " ".join(one for _, one in found)) if found else {}
        return [(path, conditions.in_words(formula, values)) for path, formula in found]

    @property
    def is_filtered(self) -> bool:
        return bool(self.search.strip() or self.only_todos)

    @cached_property
    def found(self) -> list[str]:
        """The paths of the items that have every word of the search, and a to-do if asked for."""
        words = self.search[:200].casefold().split()
        return [
            path
            for path, entry in self.items.items()
            if not self.only_todos or todo_of(entry)
            if not words or all(map(_searched_text(entry).__contains__, words))
        ]

    def page_of(self, path: str) -> str:
        """Return the name of the page that an item is on, or an empty text."""
        page = path.partition(".content.")[0]
        return "" if page == path else str(self.items[page].get("name", ""))


def _searched_text(entry: JsonItem) -> str:
    kind = type_of(entry)
    values = [kind.title, todo_of(entry), *(entry.get(one.name, "") for one in kind.options)]
    for value in values:  # The list grows with the lines and cells inside.
        values += value if isinstance(value, list) else []
    text = " ".join(str(value) for value in values if not isinstance(value, list | bool))
    without_tags = re.sub(r"<[^<>]*>", "", text).replace("&nbsp;", " ")
    return f"{text} {without_tags}".casefold()
