"""This module reads a study.json and turns it into constructor calls.

`read` checks the file's structure: the types of items, their keys, and the types of values.
`calls_of` then checks the content, such as required values, names, texts and formulas.
"""

import json
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from proband.core import limits
from proband.core.encodings import decode
from proband.core.errors import SourceLocation, StudyError, UsageError, did_you_mean
from proband.study.builder_options import Argument, Category
from proband.study.built.calls import BuildState, ConstructorCall, MultilineText, build
from proband.study.built.catalogue import catalogue
from proband.study.built.field_formulas import ItemFormula
from proband.study.built.formulas import Formula
from proband.study.built.item_types import study_options
from proband.study.built.items import Item, ItemType, exact, name_problem
from proband.study.built.sandbox import check_text

FILE = "study.json"
FORMAT = 1
TODO = "todo"
"""The key of a note on what is left to do at an item. Any item or the study may have one."""
MARK = "<mark>Missing "
"""How the mark starts that an import leaves in place of a picture, a value or a question."""

JsonItem = dict[str, Any]
"""An item as it is in the file. The whole file is an item too, of the type Study."""

_EXPECTED_BY_CONTROL = {
    "flag": "true or false",
    "whole": "a whole number",
    "number": "a number",
    "amount": "a number or a formula",
    "lines": "a list of texts",
    "options": "a list of values, or of pairs of a value and a label",
    "table": "a list of rows of equal length",
}


def type_of(entry: JsonItem) -> ItemType:
    return catalogue()[entry.get("type", "Study")]


def walk(entry: JsonItem, path: str = "") -> Iterator[tuple[str, JsonItem]]:
    """Yield the path and the entry of `entry` and of every item inside it, in reading order."""
    yield path, entry
    for slot in type_of(entry).slots:
        for index, inner in enumerate(entry.get(slot.name, ())):
            yield from walk(inner, f"{path}.{slot.name}.{index}".lstrip("."))


def todo_of(entry: JsonItem) -> str:
    """Return what is left to do at an item. A mark for something missing is a to-do by itself."""
    if note := str(entry.get(TODO, "")).strip():
        return note
    has_mark = any(MARK in str(entry.get(option.name)) for option in type_of(entry).options)
    return "Participants would see a yellow mark here. Replace or delete it." if has_mark else ""


def dumps(document: JsonItem) -> bytes:
    """Return the bytes to save as a study.json."""
    return (json.dumps(document, indent=2, ensure_ascii=False) + "\n").encode()


def read(content: bytes, file: str) -> JsonItem:
    """Parse a study.json and check its structure. The caller may change the result."""
    document: JsonItem = json.loads(_checked_text(content, file))
    return document


@lru_cache(maxsize=8)
def _checked_text(content: bytes, file: str) -> str:
    """Check a study.json, and return it as JSON text without its null keys.

    The cache holds text and not the parsed document, so that each caller of `read` gets a copy.
    """
    where = SourceLocation(file)

    def without_duplicates_or_nulls(pairs: list[tuple[str, Any]]) -> JsonItem:
        if len(entry := dict(pairs)) < len(pairs):
            keys = [key for key, _ in pairs]
            twice = next(key for key in entry if keys.count(key) > 1)
            raise StudyError(f'One item has "{twice[:60]}" twice.\nRemove one.', where)
        return {key: value for key, value in entry.items() if value is not None}

    if len(content) > limits.BUILT_BYTES:
        most = limits.BUILT_BYTES // limits.MB
        raise StudyError(
            f"This file has more than the {most} MB that a study.json may have.", where
        )
    try:
        text = decode(content, where)
        document = json.loads(
            text, object_pairs_hook=without_duplicates_or_nulls, parse_float=_parse_float
        )
    except json.JSONDecodeError as error:
        raise StudyError(
            f"This is not JSON at column {error.colno}: {error.msg}.\n"
            "Look for a missing or extra comma, bracket or quote, here or just above.",
            SourceLocation(file, error.lineno),
        ) from None
    except (RecursionError, ValueError):
        raise StudyError(
            "This file is nested too deeply, or has too long a number.", where
        ) from None
    version = document.get("format") if isinstance(document, dict) else None
    if type(version) is not int or version < 1 or "type" in document:
        raise StudyError('This is not a Proband study: it has no "format" number.', where)
    if version > FORMAT:
        raise StudyError(
            f"This file has format {version}, but this version of Proband reads only up to "
            f"format {FORMAT}.\nUpdate Proband.",
            where,
        )
    for number, _ in enumerate(_check_items(document, where, 0), 1):
        if number > limits.BUILT_ITEMS:
            raise StudyError(f"This study has more than {limits.BUILT_ITEMS:,} items.", where)
    return json.dumps(document)


def _parse_float(text: str) -> float:
    """Parse a JSON float, as an int if it is whole, because some programs write 10 as 10.0."""
    number = float(text)
    return int(number) if number.is_integer() else number


def _check_items(entry: JsonItem, where: SourceLocation, depth: int) -> Iterator[JsonItem]:
    """Check the keys and values of `entry` and the items inside it, and yield each item."""
    kind = type_of(entry)
    options, slots = {o.name: o for o in kind.options}, {s.name: s for s in kind.slots}
    if depth > limits.STEP_DEPTH:
        raise StudyError(f"This item is nested more than {limits.STEP_DEPTH} deep.", where)
    yield entry
    for key, value in entry.items():
        if key in options:
            if not _fits(options[key], value):
                among = ", ".join(json.dumps(one).strip('"') for one in options[key].among)
                wanted = _EXPECTED_BY_CONTROL.get(
                    options[key].control, f"one of {among}" if among else "a text"
                )
                if len(str(value)) > limits.BUILT_TEXT_CHARS:
                    wanted += f". A text has up to {limits.BUILT_TEXT_CHARS:,} characters"
                given = f"{json.dumps(value):.60}"
                raise StudyError(f'"{key}" cannot be {given}.\nGive {wanted}.', where)
        elif key in slots:
            if not isinstance(value, list):
                raise StudyError(f'"{key}" is not a list.\nPut its items in [ ].', where)
            for index, inner in enumerate(value):
                _require_kind(inner, slots[key].category, within(where, key, index, {}))
                yield from _check_items(inner, within(where, key, index, inner), depth + 1)
        elif key == TODO:
            if not _is_text(value):
                raise StudyError(
                    f'"{TODO}" cannot be {json.dumps(value):.60}.\nGive a text.', where
                )
        elif key != ("type" if depth else "format"):
            known = [*options, *slots]
            hint = did_you_mean(key[:80], known, f"It takes {', '.join(known) or 'nothing'}.")
            raise StudyError(f'{kind.name} has no "{key[:80]}".{hint}', where)


def _require_kind(entry: object, category: Category, where: SourceLocation) -> None:
    """Refuse an entry whose "type" is not allowed in a slot of this category."""
    known = [name for name, kind in catalogue().items() if kind.category == category]
    given = entry.get("type") if isinstance(entry, dict) else None
    if given not in known:
        hint = did_you_mean(f"{given!s:.80}", known, f'Give a "type" of: {", ".join(known)}.')
        raise StudyError(f"The type {json.dumps(given):.60} cannot stand here.{hint}", where)


def within(where: SourceLocation, slot: str, index: int, entry: JsonItem) -> SourceLocation:
    """Return the location of `entry`, which is at `index` in a slot of the item at `where`."""
    name, title = entry.get("name"), type_of(entry).title if entry else "item"
    words = (
        f'{title} "{name[:64]}"' if isinstance(name, str) and name else f"{title} at {index + 1}"
    )
    place = f"{where.place} > {words}" if where.place else words
    return replace(where, place=place, path=f"{where.path}.{slot}.{index}".lstrip("."))


def _is_text(value: object) -> bool:
    """Return True for a string that is not too long, and has no NUL and no lone surrogate."""
    if not isinstance(value, str) or len(value) > limits.BUILT_TEXT_CHARS or "\0" in value:
        return False
    return value.isascii() or not any("\ud800" <= char <= "\udfff" for char in value)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 10**15 and math.isfinite(value)


def _is_cell(value: object) -> bool:
    return _is_text(value) or _is_number(value)


def _are_rows(value: Any, width: int) -> bool:
    return all(isinstance(r, list) and len(r) == width and all(map(_is_cell, r)) for r in value)


def _fits(option: Argument, value: Any) -> bool:
    """Return True if `value` has the type and the shape that the option's control needs."""
    listed = isinstance(value, list)
    match option.control:
        case "flag":
            return isinstance(value, bool)
        case "whole":
            return type(value) is int and _is_number(value)
        case "number":
            return _is_number(value)
        case "amount":
            return _is_cell(value)
        case "pick":
            return isinstance(value, str | bool) and value in option.among
        case "lines":
            return listed and all(map(_is_text, value))
        case "options":
            return listed and (all(map(_is_cell, value)) or _are_rows(value, 2))
        case "table":
            first = value[0] if listed and value and isinstance(value[0], list) else None
            return bool(first) and _are_rows(value, len(option.among or first or ()))
    return _is_text(value)


def calls_of(document: JsonItem, file: str) -> ConstructorCall:
    """Turn a document from `read` into the call of `Study` that has all other calls inside."""
    is_english = document.get("language", "en").lower().startswith("en")
    is_translated = not is_english or any(Path(file).with_name("locales").glob("*.po"))
    state = BuildState(is_whole=True, is_translated=is_translated)
    study = item_of(document, SourceLocation(file), state)
    study_options.share(study)
    call: ConstructorCall = study.kind.make(study)
    return replace(call, todos=state.todos)


def check_alone(entry: JsonItem) -> None:
    """Raise a `StudyError` if a step is wrong in itself, whatever else its study has."""
    where = SourceLocation(FILE)
    list(_check_items(entry, where, 1))
    item = item_of(entry, where, BuildState())
    build(item.kind.make(item))


def item_of(entry: JsonItem, where: SourceLocation, shared: BuildState) -> Item:
    """Turn an entry and all inside it into `Item`s. Refuse an empty required option."""
    kind, values = type_of(entry), {}
    for option in kind.options:
        if entry.get(option.name) not in (None, "", []):
            try:
                values[option.name] = _convert_value(option, entry[option.name])
            except UsageError as error:
                raise StudyError(f'"{option.label}" {error.message}', where) from None
        elif option.needed:
            raise StudyError(f'"{option.label}" is empty.\nFill it in.', where)
    if note := todo_of(entry):
        shared.todos[where.path] = note
    if kind.name == "FromLink":
        shared.set_for_one.update(str(name) for _, name in values["parameters"])
    elif kind.category == "content" or kind.name in ("Set", "Points", "Score"):
        shared.set_for_one.add(values.get("name", ""))
    inside = {
        slot.name: [
            item_of(inner, within(where, slot.name, index, inner), shared)
            for index, inner in enumerate(entry.get(slot.name, ()))
        ]
        for slot in kind.slots
    }
    return Item(kind, values, inside, where, shared)


def _convert_value(option: Argument, value: Any) -> Any:
    """Check an option's value, and convert it to what the constructor takes.

    For example, a formula's source becomes a `Formula`, and pairs of a code and a label become a
    dict.
    """
    match option.control:
        case "formula" | "amount" if isinstance(value, str):
            return ItemFormula(value, option.second) if option.second else Formula(value)
        case "variable" if problem := name_problem(value):
            raise UsageError(f"cannot have this value. {problem}")
        case "label" | "text":
            check_text(value)
            return MultilineText(value) if option.control == "text" else value
        case "lines" | "options":
            pairs = isinstance(value[0], list)
            for text in value:
                check_text(str(text[1] if pairs else text))
            if not pairs:
                return list(map(exact, value))
            if len({str(key) for key, _ in value}) < len(value):
                raise UsageError("has the same code twice.\nGive each line its own.")
            return {exact(key): str(label) for key, label in value}
    return value
