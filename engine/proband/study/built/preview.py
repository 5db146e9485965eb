"""This module makes a small study out of one page of a built study, for the preview.

The page can then be shown without going through the earlier ones. The variables that it reads get
example values. An example says nothing about who will see an item, so it never hides one.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

from proband.core.codebook import Variable
from proband.core.errors import SourceLocation, StudyError
from proband.study.agents import LLM
from proband.study.built.calls import BuildState, ConstructorCall, build, field_names, parts_of
from proband.study.built.document import FILE, JsonItem, item_of, type_of, walk, within
from proband.study.built.editing import entry_at, place_of
from proband.study.built.formulas import READ, Formula
from proband.study.built.item_types import study_options
from proband.study.built.item_types.chats import chat_for_one
from proband.study.built.item_types.conjoints import example_profiles
from proband.study.built.item_types.lookups import OVER_ROWS
from proband.study.built.item_types.terms import TermsProgram
from proband.study.built.items import exact
from proband.study.chats.interview import Interview
from proband.study.loading.files import version_of
from proband.study.loading.plan import Plan
from proband.study.steps.flow import Do, End
from proband.study.steps.loops import Repeat
from proband.study.steps.page import Page
from proband.study.units import Player

_CONDITIONS = ("show_if", "options_if", "rows_if")
_SHOWN = ("Page", "Chat", "ModelChat", "Interview", "Conjoint")
_MOST_ROWS = 50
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
    """Return the names of the pages that can be previewed for the item at `path`.

    Inside a loop over a table, each page comes once for each row.
    """
    selection = _Selection(document, path, SourceLocation(FILE))
    names = [str(one.args[0]) if one.args else "end" for one in selection.pages]
    return [f"{name} ({row['key']})" for name in names for row in selection.rows] or names


def preview_plan(document: JsonItem, folder: Path, path: str, page: int, arm: int) -> Plan | None:
    """Return a plan that shows one page of the step at `path`, or None if it has no page.

    `page` is an index into `page_names`, and `arm` is an index into `treatments`.
    """
    where = SourceLocation(str(folder / FILE))
    selection = _Selection(document, path, where)
    if not selection.pages:
        return None
    rows = selection.rows or [{}]
    page, row = divmod(page if 0 <= page < len(selection.pages) * len(rows) else 0, len(rows))
    shown = selection.pages[page]
    terms = [part for part in parts_of(selection.made) if isinstance(part, TermsProgram)]
    # Where two branches use one name, the items in and around the selection have the last word.
    entries = [*(entry for _, entry in walk(document)), *selection.around, *selection.inside]
    known = dict(_examples(entries, arm)) | _row_example(selection.loop, rows[row], row)
    own = set(field_names(shown))
    read = {name for _, name in READ.findall(" ".join(_texts([shown, *terms])))} - own
    read |= {entry.get("revises") for entry in selection.inside} & known.keys() - own
    originals = {name: selection.renamed.get(name, name) for name in sorted(read)}
    examples = {
        name: known.get(original, 1 if original.endswith("_round") else f"[{original}]")
        for name, original in originals.items()
        if not hasattr(Player, name)
    }

    def set_examples(player: Player) -> None:
        for name, value in examples.items():
            player[name] = value

    before = [ConstructorCall(Do, where, [fn]) for fn in (set_examples, *terms)]
    once = ConstructorCall(Repeat, where, [1, *before, shown], {"name": "previewed"})
    study = selection.study.make()
    models = {"agents": {name: ConstructorCall(LLM, where) for name in selection.agents}}
    alone = replace(study, args=[study.args[0], once], keywords={**study.keywords, **models})
    plan = Plan(build(alone), "preview", folder, (), b"")
    plan.texts.markdown_variables = {name: [] for name in _treatment_columns(document)}
    questions = {e.get("name"): e for e in entries if "options" in e or "labels" in e}
    for name, original in originals.items():
        if original in questions and (variable := _variable_of(questions[original], where)):
            plan.declared[name] = variable  # `player.label_of` finds the options there.
    # Leave the codebook out of the version, so that a browser keeps the styles between edits.
    plan.version = version_of(plan.files, "")
    return plan


class _Selection:
    """Makes the pages of the step at `path`, or of the step that contains the item there.

    For the study itself, these are the pages of its first step that has any.
    """

    def __init__(self, document: JsonItem, path: str, where: SourceLocation) -> None:
        chosen = entry_at(document, path)
        while path and type_of(entry_at(document, path)).category != "step":
            path = place_of(document, path).owner_path
        with_page = (
            at for at, one in walk(document) if one.get("type") in _SHOWN or "seats" in one
        )
        path = path or next(with_page, "")
        step, parts = entry_at(document, path), path.split(".")
        self.around = [entry_at(document, ".".join(parts[:n])) for n in range(2, len(parts), 2)]
        self.inside = [entry for _, entry in walk(step)]
        loops = [entry for entry in (*self.around, step) if entry.get("type") in OVER_ROWS]
        self.loop: str = loops[-1].get("name", "") if loops else ""
        """The name of the nearest loop over a table. The preview offers each of its `rows`."""
        self.rows = _rows_of(loops[-1])[:_MOST_ROWS] if loops else []
        self.renamed: dict[str, str] = {}
        """Maps each name under which a text reads an example to the name that it was written with.
        """
        self._chosen = chosen if type_of(chosen).category == "content" else {}
        arms = (e.get("name") for _, e in walk(document) if e.get("type") == "Treatments")
        self._settled = {*arms, *_treatment_columns(document), self.loop}
        self._asked = {e.get("name") for e in self.inside if type_of(e).category == "content"}
        self.study = item_of({**document, "steps": [], "personas": []}, where, BuildState())
        study_options.share(self.study)
        state = BuildState(study=self.study.values, settings=self.study.shared.settings)
        place = within(where, "steps", 0, step)
        self.made = item_of(self._shown(step, False), place, state).make() if path else []
        self.pages, self.agents = list(_pages(self.made)), list(state.agents)

    def _shown(self, entry: JsonItem, is_chosen: bool) -> JsonItem:
        """Return a copy of an item without whatever would hide it, or the items in it.

        A condition stays only if the preview knows its real result, and the item is not the one
        that the researcher has chosen.
        """
        kind, is_chosen = type_of(entry), is_chosen or entry is self._chosen
        copy = dict(entry)
        if kind.category == "content":
            holds_chosen = any(inner is self._chosen for _, inner in walk(entry))
            for key in _CONDITIONS:
                if is_chosen or holds_chosen or not self._is_settled(copy.get(key, "")):
                    copy.pop(key, None)
            if holds_chosen and not is_chosen:
                copy.pop("pick", None)
            copy = {key: self._reading_examples(value) for key, value in copy.items()}
        for slot in kind.slots:
            copy[slot.name] = [self._shown(inner, is_chosen) for inner in entry.get(slot.name, ())]
        return copy

    def _is_settled(self, condition: str) -> bool:
        """Return True for a condition that reads only treatments, settings and the loop's row."""
        read = [name for _, name in READ.findall(condition)]
        return len(read) == condition.count("player") and self._settled.issuperset(read)

    def _reading_examples(self, value: Any) -> Any:
        """Make a text read examples in place of answers that its own page has yet to get."""

        def rename(found: re.Match[str]) -> str:
            if found[2] not in self._asked and "__" not in found[2]:
                return found[0]
            self.renamed[name := f"previewed_{len(self.renamed)}"] = found[2]
            return found[1] + name

        if isinstance(value, list):
            return list(map(self._reading_examples, value))
        return READ.sub(rename, value) if isinstance(value, str) else value


def _pages(value: Any, top: bool = True) -> Iterator[ConstructorCall]:
    """Yield the calls of `Page` and `End` in `value` that can be shown on their own."""
    if isinstance(value, list):
        for part in value:
            yield from _pages(part, top)
    elif isinstance(value, ConstructorCall):
        if "until" in value.keywords and value.cls is Page:
            # Such a page waits for a group, which the preview does not have.
            yield from filter(None, [chat_for_one(value)])
        elif value.cls in (Page, Interview) or (value.cls is End and (top or value.args)):
            yield value
        else:
            yield from _pages([*value.args, *value.keywords.values()], top=False)


def _texts(value: Any) -> Iterator[str]:
    """Yield every string and the source of every formula in `value`."""
    for part in parts_of(value):
        for one in part.formulas if isinstance(part, TermsProgram) else [part]:
            if isinstance(one, str | Formula):
                yield one if isinstance(one, str) else one.source


def _treatment_columns(document: JsonItem) -> list[str]:
    tables = (e.get("table") for _, e in walk(document) if e.get("type") == "Treatments")
    return [column for table in tables if table for column in table[0][1:]]


def _rows_of(loop: JsonItem) -> list[dict[str, Any]]:
    """Return the rows of a loop over a table, as its texts read them."""
    head, *rows = loop.get("rows", [[]])
    return [dict(zip(["key", *head[1:]], map(exact, row), strict=True)) for row in rows]


def _row_example(loop: str, row: dict[str, Any], index: int) -> dict[str, Any]:
    """Return the variables that a loop over a table sets for one row."""
    return {loop: row, f"{loop}__key": row["key"], f"{loop}__order": index + 1} if row else {}


def _variable_of(question: JsonItem, where: SourceLocation) -> Variable | None:
    """Return the codebook's entry for a question, or None if that question has a mistake."""
    try:
        variable: Variable = next(build(item_of(question, where, BuildState()).make()).variables())
    except StudyError:
        return None
    return variable


def _examples(entries: list[JsonItem], arm: int) -> Iterator[tuple[str, Any]]:
    """Yield a name and an example value for each variable whose type the document shows."""
    for entry in entries:
        name, listed = entry.get("name", "round"), entry.get("options") or entry.get("items")
        if rows := entry.get("table", [])[1:]:
            cells = map(exact, rows[arm % len(rows)])
            yield from zip([name, *entry["table"][0][1:]], cells, strict=True)
        elif entry.get("type") in OVER_ROWS:
            yield from _row_example(name, next(iter(_rows_of(entry)), {}), 0).items()
        elif entry.get("type") == "Conjoint":
            yield name, example_profiles(entry)
        elif entry.get("type") == "Opposites":
            yield name, {str(row[0]): 1 for row in entry.get("ends", ())}
        elif entry.get("type") in ("Score", "Quota"):
            yield name, Decimal(1) if entry["type"] == "Score" else True
        elif entry.get("each"):
            answer = _option_value(listed[0]) if listed else 1
            yield name, dict.fromkeys(map(_option_value, entry["each"]), answer)
        elif listed:
            first = _option_value(listed[0])
            yield name, [first] if entry["type"] in ("Choices", "Ranking") else first
        elif entry.get("type") in (*_NUMERIC_TYPES, "YesNo", "Consent"):
            decimal = entry["type"] in ("Number", "Money")
            yield name, Decimal(1) if decimal else 1 if entry["type"] in _NUMERIC_TYPES else True


def _option_value(option: Any) -> Any:
    """Return the stored value of an option, which is a value or a pair of value and label."""
    return exact(option[0] if isinstance(option, list) else option)
