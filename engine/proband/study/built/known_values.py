"""This module lists the values that the texts and formulas of a study.json can read.

These are answers, rows of grids, treatments, calculated variables and settings. They are taken from
the document itself, so they are known even while the study has a mistake and does not load.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal

from proband.study.built.document import JsonItem, type_of, walk
from proband.study.built.formulas import constant
from proband.study.built.item_types.lookups import OVER_ROWS
from proband.study.built.items import name_problem
from proband.study.forms.view import OPT_OUT, OTHER
from proband.study.text.markdown import to_html
from proband.study.text.templates import visible_text

ValueKind = Literal["option", "scale", "several", "number", "text", "date", "other", "unknown"]
"""What a value can be compared with. A "scale" is an option whose codes are all numbers."""

_YES_OR_NO = {True: "Yes", False: "No"}
_KINDS: Mapping[str, ValueKind] = {
    **dict.fromkeys(("Integer", "Number", "Money", "Slider", "Points", "Score"), "number"),
    **dict.fromkeys(("Text", "LongText", "Email"), "text"),
    "Date": "date",
    "Choices": "several",
    "Set": "unknown",
}
_LOOPS = (*OVER_ROWS, "ForEach", "Repeat", "Loop", "Conjoint")
_GAME_VALUES: Mapping[str, tuple[str, ValueKind]] = {
    "move": ("Their own move", "unknown"),
    "others": ("The others' move", "unknown"),
    "points": ("Their points", "number"),
    "given": ("What the dictator gave", "number"),
    "pot": ("The pot", "number"),
}
_GAMES = {
    "TableGame": ("move", "others", "points"),
    "Dictator": ("move", "given", "points"),
    "PublicGoods": ("move", "others", "pot", "points"),
}
_MOST_POINTS = 11
_WORDING_CHARS = 120


@dataclass(frozen=True)
class Reference:
    """Names a value: a variable, one row of a variable, a setting, or what every player has."""

    name: str
    row: Any = None
    scope: Literal["variable", "setting", "player"] = "variable"

    def __str__(self) -> str:
        return self.name if self.row is None else f"{self.name}, row {self.row}"

    @property
    def source(self) -> str:
        """The formula that reads the value. It fails for a participant who has none."""
        owner = "settings" if self.scope == "setting" else "player"
        return owner + "".join(
            f".{key}" if isinstance(key, str) and key.isidentifier() else f"[{constant(key)}]"
            for key in (self.name, self.row)
            if key is not None
        )

    @property
    def or_none(self) -> str:
        """The formula that reads the value, and gives none for a participant who has none."""
        if self.scope != "variable":
            return self.source
        row = "" if self.row is None else f" | row({constant(self.row)})"
        return f"player.get({constant(self.name)}){row}"


@dataclass(frozen=True)
class KnownValue:
    """Describes one value that can be read, and the answers that it can have."""

    reference: Reference
    kind: ValueKind
    label: str = ""
    """The question, or another description, in Markdown."""
    answers: Mapping[Any, str] = field(default_factory=dict)
    """Maps each answer that it can have to its label in Markdown, if these are listed."""
    row_label: str = ""
    place: str = ""
    """The page or the step at which it is set."""
    is_certain: bool = True
    """False if a participant can come past without a value."""

    @property
    def wording(self) -> str:
        return " – ".join(filter(None, (plain_words(self.label), self.row_wording)))

    @property
    def row_wording(self) -> str:
        return plain_words(self.row_label)

    def answer_wording(self, answer: Any) -> str:
        return plain_words(self.answers.get(answer, "")) or str(answer)

    @property
    def in_text(self) -> str:
        """What a text has to say to show the value. It shows nothing if there is none."""
        name, row, source = self.reference.name, self.reference.row, self.reference.source
        is_coded = any(label not in ("", str(code)) for code, label in self.answers.items())
        if self.reference == Reference("payment", scope="player"):
            source += " | money"
        elif self.reference.scope == "variable" and (is_coded or not self.is_certain):
            given = [name] if row is None else [name, row]
            source = f"player.label_of({', '.join(map(constant, given))})"
        return f"{{{{ {source} }}}}"


@lru_cache(maxsize=8192)
def plain_words(markdown: str) -> str:
    """Return the start of a text on one line, without its formatting."""
    shown = re.sub(r"\{\{[^{}]*\}\}", "…", re.sub(r"\{%[^{}]*%\}", "", markdown[:4000]))
    words = " ".join(visible_text(to_html(shown, inline=True)).split())
    return words if len(words) <= _WORDING_CHARS else words[: _WORDING_CHARS - 1] + "…"


def values_named_in(document: JsonItem, source: str) -> dict[Reference, KnownValue]:
    """Return the study's values whose names occur in `source`, wherever they are set."""
    found = {value.reference: value for value in _general_values(document)}
    for _, entry in walk(document):
        if type_of(entry).category == "content" and entry.get("name", "") not in source:
            continue
        for value in _values_of(entry):
            # Branches that exclude each other may ask for one name with different options.
            earlier = found.get(value.reference, value)
            found[value.reference] = replace(earlier, answers={**earlier.answers, **value.answers})
    return found


def values_at(document: JsonItem, at: str, with_inner: bool = False) -> list[KnownValue]:
    """Return the values that the item at the path `at` can read, the nearest page first.

    For an item on a page, all of that page's questions are among them. `with_inner` adds what is
    set inside the item, as a loop's condition needs it. The study's own last page can read all.
    """
    places: list[list[KnownValue]] = []
    unsure: list[str] = []
    own_page = at.partition(".content.")[0] if ".content." in at else None
    place, has_passed = "", False
    for path, entry in walk(document):
        has_passed = has_passed or (path == at != "")
        is_on_page = bool(own_page) and path.startswith(f"{own_page}.")
        is_around = f"{at}.".startswith(f"{path}.")
        if has_passed and not (is_on_page or (with_inner and f"{path}.".startswith(f"{at}."))):
            continue
        kind = type_of(entry)
        if kind.category == "step":
            place = f"{kind.title} {entry.get('name', '')}".strip()
            places.append([])
        if kind.name == "If" and at.startswith(f"{path}.otherwise."):
            unsure.append(f"{path}.steps.")
        elif not is_around and _may_skip(entry):
            unsure.append(f"{path}.")
        if not places or (kind.name in _LOOPS and not is_around):
            continue
        is_sure = not (is_on_page or path.startswith(tuple(unsure)))
        places[-1] += [
            replace(one, place=place, is_certain=one.is_certain and is_sure)
            for one in _values_of(entry)
            # A text that is typed beside an option can be read only once its page has been sent.
            if not (is_on_page and one.reference.name.endswith((f"__{OTHER}", "__text")))
        ]
    found: dict[Reference, KnownValue] = {}
    for value in (*(one for step in reversed(places) for one in step), *_general_values(document)):
        found.setdefault(value.reference, value)
    return list(found.values())


def _may_skip(entry: JsonItem) -> bool:
    """Return True if a participant can come past an item without all that is inside it."""
    is_optional = entry.get("type") in ("If", "Quota", *_LOOPS)
    return is_optional or not entry.keys().isdisjoint(("timeout", "pick", "window", "grace"))


def _general_values(document: JsonItem) -> Iterator[KnownValue]:
    """Yield the study's settings, and what Proband knows about every participant."""
    for name, default, *_ in document.get("settings", ()):
        kind: ValueKind = "unknown" if isinstance(default, str) else "number"
        if str(default).lower() in ("true", "false"):
            reference = Reference(str(name), scope="setting")
            yield KnownValue(reference, "option", answers=_YES_OR_NO, place="Settings")
        elif name:
            yield KnownValue(Reference(str(name), scope="setting"), kind, place="Settings")
    languages = [document.get("language", "en"), *document.get("translations", ())]
    own: list[tuple[str, ValueKind, str]] = [
        ("payoff", "number", "Points earned so far"),
        ("payment", "number", "Money owed so far"),
        ("label", "text", "Their ID from a panel or an invitation"),
        ("language", "option", "Their language"),
    ]
    for name, kind, label in own:
        answers = dict.fromkeys(languages if name == "language" else (), "")
        reference = Reference(name, scope="player")
        yield KnownValue(reference, kind, label, answers, place="Every participant")


def _values_of(entry: JsonItem) -> Iterator[KnownValue]:
    """Yield the values that one item sets, apart from the items inside it."""
    kind, name = type_of(entry), entry.get("name", "")
    if kind.name == "FromLink":
        for parameter, variable in entry.get("parameters", ()):
            if not name_problem(variable):
                yield KnownValue(Reference(variable), "text", f"`{parameter}` in the link")
    elif kind.name in ("Repeat", "Loop") and not name_problem(name := name or "round"):
        yield KnownValue(Reference(name), "number", "The round, from 1")
    elif name_problem(name):
        return
    elif kind.category == "content" and any(o.name == "required" for o in kind.options):
        yield from _answers_of(entry)
    elif kind.name in ("Treatments", *OVER_ROWS):
        yield from _columns_of(entry)
    elif kind.name == "ForEach":
        yield _listed(Reference(name), "The current item", labels_of(entry.get("items", ())))
    elif kind.name == "Wave":
        statuses = {"done": "Done", "partial": "Partly done", "missed": "Missed"}
        yield KnownValue(Reference(f"{name}__status"), "option", "How the wave ended", statuses)
    elif kind.name == "Quota":
        yield KnownValue(Reference(name), "option", "Admitted by the quota", _YES_OR_NO)
    elif kind.name in _KINDS:
        yield KnownValue(Reference(name), _KINDS[kind.name], is_certain=kind.name != "Score")
    elif kind.name in _GAMES:
        for ending in _GAMES[kind.name]:
            label, value_kind = _GAME_VALUES[ending]
            yield KnownValue(Reference(f"{name}_{ending}"), value_kind, label)


def labels_of(listed: Any) -> dict[Any, str]:
    """Return the label for each code of a list of options or rows."""
    pairs = (one if isinstance(one, list) else (one, one) for one in listed)
    return {code: str(label) for code, label in pairs}


def _listed(reference: Reference, label: str, answers: Mapping[Any, str]) -> KnownValue:
    is_scale = answers and all(type(code) in (int, float) for code in answers)
    return KnownValue(reference, "scale" if is_scale else "option", label, answers)


def _columns_of(entry: JsonItem) -> Iterator[KnownValue]:
    """Yield the columns of a table of treatments, or of a loop's current row."""
    name, is_loop = entry["name"], entry["type"] in OVER_ROWS
    head, *rows = entry.get("rows" if is_loop else "table") or [[]]
    for place, column in enumerate(head):
        cells = {row[place]: "" for row in rows}
        if is_loop:
            yield _listed(Reference(name, column if place else "key"), "The current row", cells)
        elif not place:
            yield _listed(Reference(name), "The treatment", cells)
        elif not name_problem(column):
            yield _listed(Reference(column), "A variable of the treatment", cells)


def _answers_of(entry: JsonItem) -> Iterator[KnownValue]:
    """Yield a question's answer and what is stored beside it. A grid has these for each row."""
    name, label, type_name = entry["name"], entry.get("label", ""), entry["type"]
    options = labels_of(entry.get("options", ())) | ({OTHER: "Other"} if entry.get("other") else {})
    if type_name in ("Likert", "Opposites"):
        answer = _listed(Reference(name), label, _points_of(entry))
    elif type_name == "Choice":
        answer = _listed(Reference(name), label, options)
    elif type_name in ("YesNo", "Consent"):
        answer = _listed(Reference(name), label, _YES_OR_NO)
    else:
        answer = KnownValue(Reference(name), _KINDS.get(type_name, "other"), label, options)
    may_lack = entry.keys() & {"show_if", "rows_if", "options_if", "opt_out"}
    values = [replace(answer, is_certain=entry.get("required", True) is True and not may_lack)]
    beside = []
    if opt_outs := labels_of(entry.get("opt_out", ())):
        reference = Reference(f"{name}__{OPT_OUT}")
        beside.append(KnownValue(reference, "option", "Chosen instead of an answer", opt_outs))
    if entry.get("other"):
        beside.append(KnownValue(Reference(f"{name}__{OTHER}"), "text", "Typed beside Other"))
    for code in labels_of(entry.get("text_for", ())):
        typed = f"Typed beside {options.get(code, code)}"
        beside.append(KnownValue(Reference(f"{name}__{code}__text"), "text", typed))
    values += [replace(one, is_certain=False) for one in beside]
    rows = labels_of(entry.get("each", ()))
    if type_name == "Opposites":
        rows = {str(row): f"{low} or {high}" for row, low, high in entry.get("ends", ())}
    for value in values:
        yield replace(value, kind="other", answers={}) if rows else value
        for row, row_label in rows.items():
            reference = replace(value.reference, row=row)
            yield replace(value, reference=reference, row_label=row_label)


def _points_of(entry: JsonItem) -> dict[int, str]:
    """Return the label for each point of a scale. A point without one has an empty text."""
    low, labels = entry.get("min", 1), entry.get("labels", [])
    count = entry["max"] - low + 1 if "max" in entry else entry.get("points", len(labels) or 5)
    points = dict.fromkeys(range(low, low + min(count, _MOST_POINTS)), "")
    if points and entry["type"] == "Likert" and len(ends := entry.get("ends", ())) == 2:
        points[low], points[max(points)] = ends
    return points | dict(zip(points, labels, strict=False))
