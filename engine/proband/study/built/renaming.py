"""This module lets a built study's texts and formulas follow a variable to its new name."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from proband.study.built.document import JsonItem, type_of, walk
from proband.study.built.formulas import READ
from proband.study.built.items import name_problem

_WAS_ASKED = re.compile(r"""(["'])(\w+)(?=["'] (?:not )?in player(?![.\w\[]))""")
_LISTS_OF_NAMES = {"Score": ("items", "reverse"), "Quota": ("by",)}


def follow(study: JsonItem, entry: JsonItem, earlier: Iterable[str]) -> dict[str, str]:
    """Make all items read an item by its new name, and return the new name by each old one.

    A name that another item has, whether the new one or an old one, is left alone.
    """
    name, others = entry.get("name", ""), set[Any]()
    for _, one in walk(study):
        others |= {*_names_set_by(one)} - ({name} if one is entry else set())
    if name_problem(name) or name in others:
        return {}
    changes = {old: name for old in earlier if old not in (name, *others) and not name_problem(old)}
    for _, one in walk(study):
        in_item(one, changes)
    return changes


def _names_set_by(entry: JsonItem) -> list[Any]:
    from_link = [name for _, name in entry.get("parameters", ())]
    return [entry.get("name"), *from_link, *(entry["table"][0][1:] if "table" in entry else ())]


def in_item(entry: JsonItem, changes: Mapping[str, str]) -> None:
    """Rename what one item reads, apart from the items inside it."""
    kind = type_of(entry)
    for key in (option.name for option in kind.options if option.name in entry):
        entry[key] = in_text(entry[key], changes)
        if key in _LISTS_OF_NAMES.get(kind.name, ()):
            entry[key] = [_renamed(name, changes) for name in entry[key]]
    for row in entry.get("points", ()) if kind.name == "Points" else ():
        row[0] = changes.get(row[0], row[0])
    if entry.get("revises") in changes and changes[entry["revises"]] != entry.get("name"):
        entry["revises"] = changes[entry["revises"]]


def in_text(value: Any, changes: Mapping[str, str]) -> Any:
    """Return a text, a formula or a list of them with each read renamed as `changes` says."""
    if isinstance(value, list):
        return [in_text(part, changes) for part in value]
    for pattern in (READ, _WAS_ASKED) if isinstance(value, str) and "player" in value else ():
        value = pattern.sub(lambda found: found[1] + _renamed(found[2], changes), value)
    return value


def _renamed(name: str, changes: Mapping[str, str]) -> str:
    """Rename a variable, or what is stored beside one, such as `shop__other`."""
    own, *rest = re.split(r"(__|\.)", name, maxsplit=1)
    return "".join([changes.get(own, own), *rest])
