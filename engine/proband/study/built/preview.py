"""This module makes a small study out of one page of a built study, for the preview.

The page can then be shown without going through the earlier ones. The variables that it reads get
example values.
"""

from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

from proband.core.errors import SourceLocation
from proband.study.built.calls import BuildState, ConstructorCall, build, field_names
from proband.study.built.document import FILE, JsonItem, item_of, type_of, within
from proband.study.built.editing import entry_at, place_of, walk
from proband.study.built.formulas import READ, Formula
from proband.study.built.item_types.conjoints import example_profiles
from proband.study.built.items import exact
from proband.study.loading.files import version_of
from proband.study.loading.plan import Plan
from proband.study.steps.flow import Do, End
from proband.study.steps.loops import Repeat
from proband.study.steps.page import Page
from proband.study.units import Player

_NUMERIC_TYPES = (
    "Repeat",
    "Loop",
    "Set",
    "Points",
    "Integer",
    "Number",
    "Money",
    "Slider",
    "Likert",
)


def treatments(document: JsonItem) -> list[str]:
    """Return a label for each treatment under which a page can be previewed.

    The first label joins the first rows of all Treatments tables, the second their second rows, and
    so on. A shorter table starts again from its top.
    """
    tables = [
        e["table"][1:] for _, e in walk(document) if e.get("type") == "Treatments" and "table" in e
    ]
    tables = list(filter(None, tables))
    rows = range(max(map(len, tables), default=0))
    return [", ".join(str(table[row % len(table)][0]) for table in tables) for row in rows]


def page_names(document: JsonItem, path: str) -> list[str]:
    """Return the names of the pages that can be previewed for the item at `path`."""
    return [
        str(one.args[0]) if one.args else "end"
        for one in _pages_at(document, path, SourceLocation(FILE))
    ]


def _pages_at(document: JsonItem, path: str, where: SourceLocation) -> list[ConstructorCall]:
    """Return the pages of the step at `path`, or of the step that contains the item there.

    For the study itself, these are the pages of its first step.
    """
    while path and type_of(entry_at(document, path)).category != "step":
        path = place_of(document, path).owner_path
    if not path and document.get("steps"):
        path = "steps.0"
    entry = entry_at(document, path)
    item = item_of(entry, within(where, "steps", 0, entry), BuildState())
    return list(_pages(item.kind.make(item))) if path else []


def preview_plan(document: JsonItem, folder: Path, path: str, page: int, arm: int) -> Plan | None:
    """Return a plan that shows one page of the step at `path`, or None if it has no page.

    `page` is an index into `page_names`, and `arm` is an index into `treatments`.
    """
    where = SourceLocation(str(folder / FILE))
    pages = _pages_at(document, path, where)
    if not pages:
        return None
    shown = pages[page if 0 <= page < len(pages) else 0]
    own = set(field_names(shown))
    read = {name for _, name in READ.findall(" ".join(_texts(shown)))} - own
    known = dict(_examples(document, arm))
    read |= {entry.get("revises") for _, entry in walk(document)} & known.keys() - own
    examples = {
        name: known.get(name, 1 if name.endswith("_round") else f"[{name}]")
        for name in sorted(read)
        if not hasattr(Player, name)
    }

    def set_examples(player: Player) -> None:
        for name, value in examples.items():
            player[name] = value

    empty_study = item_of({**document, "steps": [], "personas": []}, where, BuildState())
    study = empty_study.kind.make(empty_study)
    once = ConstructorCall(
        Repeat, where, [1, ConstructorCall(Do, where, [set_examples]), shown], {"name": "previewed"}
    )
    study = ConstructorCall(study.cls, where, [*study.args, once], study.keywords)
    plan = Plan(build(study), "preview", folder, (), b"")
    tables = (e.get("table") for _, e in walk(document) if e.get("type") == "Treatments")
    plan.texts.markdown_variables = {c: [] for table in tables if table for c in table[0][1:]}
    # Leave the codebook out of the version, so that a browser keeps the styles between edits.
    plan.version = version_of(plan.files, "")
    return plan


def _pages(value: Any, top: bool = True) -> Iterator[ConstructorCall]:
    """Yield the calls of `Page` and `End` in `value` that can be shown on their own."""
    if isinstance(value, list):
        for part in value:
            yield from _pages(part, top)
    elif isinstance(value, ConstructorCall):
        if "until" in value.keywords and value.cls is Page:
            return  # Such a page waits for a group, which the preview does not have.
        if value.cls is Page or (value.cls is End and (top or value.args)):
            yield value
        else:
            yield from _pages([*value.args, *value.keywords.values()], top=False)


def _texts(value: Any) -> Iterator[str]:
    """Yield every string and the source of every formula in `value`."""
    if isinstance(value, ConstructorCall):
        value = [*value.args, value.keywords]
    if isinstance(value, list | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)
    elif isinstance(value, str | Formula):
        yield value if isinstance(value, str) else value.source


def _examples(document: JsonItem, arm: int) -> Iterator[tuple[str, Any]]:
    """Yield a name and an example value for each variable whose type the document shows."""
    for _, entry in walk(document):
        name, listed = entry.get("name", "round"), entry.get("options") or entry.get("items")
        if rows := entry.get("table", [])[1:]:
            cells = map(exact, rows[arm % len(rows)])
            yield from zip([name, *entry["table"][0][1:]], cells, strict=True)
        elif entry.get("type") == "TableLoop" and entry.get("rows", [])[1:]:
            columns = ["key", *entry["rows"][0][1:]]
            yield name, dict(zip(columns, map(exact, entry["rows"][1]), strict=True))
        elif entry.get("type") == "Conjoint":
            yield name, example_profiles(entry)
        elif entry.get("type") == "Opposites":
            yield name, {str(row[0]): 1 for row in entry.get("ends", ())}
        elif entry.get("type") in ("Score", "Quota"):
            yield name, Decimal(1) if entry["type"] == "Score" else True
        elif entry.get("each"):
            yield name, dict.fromkeys(map(_option_value, entry["each"]), 1)
        elif listed:
            first = _option_value(listed[0])
            yield name, [first] if entry["type"] in ("Choices", "Ranking") else first
        elif entry.get("type") in (*_NUMERIC_TYPES, "YesNo", "Consent"):
            decimal = entry["type"] in ("Number", "Money")
            yield name, Decimal(1) if decimal else 1 if entry["type"] in _NUMERIC_TYPES else True


def _option_value(option: Any) -> Any:
    """Return the stored value of an option, which is a value or a pair of value and label."""
    return exact(option[0] if isinstance(option, list) else option)
