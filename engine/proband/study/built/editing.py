"""This module adds, moves, copies and deletes the items of a study.json.

A path names a place in the document: `steps.2.content.0` is the first item on the third step, and
the empty path is the study itself. The functions that add, move, copy or delete an item change the
document in place, and return the path that the builder should show next.
"""

import copy
import re
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from proband.core.errors import ProbandError
from proband.study.builder_options import ChildList
from proband.study.built import renaming
from proband.study.built.catalogue import catalogue
from proband.study.built.document import FORMAT, TODO, JsonItem, type_of, walk
from proband.study.built.item_types.game_base import VARIABLES


@dataclass(frozen=True)
class ItemPlace:
    """Points at an index in a slot of the item `owner`.

    The index may be one past the slot's last item, where a new one can be added.
    """

    owner: JsonItem
    owner_path: str
    slot: ChildList
    index: int

    @property
    def items(self) -> list[JsonItem]:
        """The slot's list of items. Reading this adds an empty list to `owner` if needed."""
        items: list[JsonItem] = self.owner.setdefault(self.slot.name, [])
        return items

    @property
    def path(self) -> str:
        return f"{self.owner_path}.{self.slot.name}.{self.index}".lstrip(".")


def blank(title: str) -> JsonItem:
    """Return the document of a new study, which has one welcome page."""
    hello = {"type": "Prose", "text": "Thank you for taking part."}
    welcome = {"type": "Page", "title": "Welcome", "name": "welcome", "content": [hello]}
    return {"format": FORMAT, "title": title, "steps": [welcome]}


def entry_at(document: JsonItem, path: str) -> JsonItem:
    """Return the item at `path`, or raise a `ProbandError` if there is none."""
    if not path:
        return document
    place = place_of(document, path)
    if place.index == len(place.items):
        raise _no_such_item()
    return place.items[place.index]


def place_of(document: JsonItem, path: str) -> ItemPlace:
    """Return the place that `path` names, or raise a `ProbandError` if there is none."""
    found = re.fullmatch(r"(?:([a-z0-9.]{1,500})\.)?([a-z]+)\.([0-9]{1,6})", path)
    if not found:
        raise _no_such_item()
    owner = entry_at(document, found[1] or "")
    slot = next((slot for slot in type_of(owner).slots if slot.name == found[2]), None)
    if slot is None or int(found[3]) > len(owner.get(slot.name, ())):
        raise _no_such_item()
    return ItemPlace(owner, found[1] or "", slot, int(found[3]))


def _no_such_item() -> ProbandError:
    return ProbandError("There is no such item.\nReload the page.")


def add(document: JsonItem, path: str, kind: str) -> str:
    """Insert a new item of the type `kind` at `path`."""
    place = place_of(document, path)
    if kind not in catalogue() or catalogue()[kind].category != place.slot.category:
        raise ProbandError("That type of item cannot be added here.")
    place.items.insert(place.index, _with_unused_names(document, _new_item(kind)))
    return path


def retype(document: JsonItem, path: str, kind: str) -> str:
    """Change a field or a seat into the type `kind`, keeping the options that both have."""
    old, place = entry_at(document, path), place_of(document, path)
    if kind not in [other.name for other in catalogue().values() if is_like(old, other.name)]:
        raise ProbandError("This item cannot be changed into that type.")
    before, new = {o.name: o for o in type_of(old).options}, _new_item(kind)
    for option in catalogue()[kind].options:
        had = before.get(option.name)
        if had and (had.control, had.label, had.among) == (
            option.control,
            option.label,
            option.among,
        ):
            new |= {option.name: old[option.name]} if option.name in old else {}
    place.items[place.index] = new | ({TODO: old[TODO]} if TODO in old else {})
    return path


def is_like(entry: JsonItem, kind: str) -> bool:
    """Return True if `entry` can be changed into `kind`: both are fields, or both are seats."""
    own, other = type_of(entry), catalogue()[kind]
    alike = own.category == other.category and own.category in ("content", "seat")
    return alike and "Prose" not in (own.name, other.name) and not (own.slots or other.slots)


def duplicate(document: JsonItem, path: str) -> str:
    """Insert a copy of the item at `path` after it, with names that are not taken."""
    copied, place = copy.deepcopy(entry_at(document, path)), place_of(document, path)
    place.items.insert(place.index + 1, _with_unused_names(document, copied))
    return _path_to(document, copied)


def delete(document: JsonItem, path: str) -> str:
    """Remove the item at `path`. Return the path of a neighbour, or else of its owner."""
    entry_at(document, path)
    place = place_of(document, path)
    del place.items[place.index]
    if not place.items:
        return place.owner_path
    return _path_to(document, place.items[min(place.index, len(place.items) - 1)])


def move(document: JsonItem, path: str, way: str) -> str:
    """Move the item at `path`, if it can go that way.

    `way` is "up", "down", "in" (into the item before it) or "out" (of the item around it).
    """
    entry, target = entry_at(document, path), destination(document, path, way)
    if target is None:
        return path
    source = place_of(document, path)
    del source.items[source.index]
    target.items.insert(target.index, entry)
    return _path_to(document, entry)


def move_to(document: JsonItem, path: str, target: str) -> str:
    """Move the item at `path` to the place `target`, before whatever is there now."""
    entry, source = entry_at(document, path), place_of(document, path)
    place = place_of(document, target)
    if place.slot.category != source.slot.category or target.startswith(f"{path}."):
        raise ProbandError("This item cannot go there.")
    is_later = place.items is source.items and place.index > source.index
    del source.items[source.index]
    place.items.insert(place.index - is_later, entry)
    return _path_to(document, entry)


def destination(document: JsonItem, path: str, way: str) -> ItemPlace | None:
    """Return where `move` would put the item, or None if it cannot go that way."""
    place = place_of(document, path)
    owner, slot, index = place.owner, place.slot, place.index
    is_in_group = type_of(owner).category == "content"
    if way in ("up", "down"):
        step = -1 if way == "up" else 1
        if 0 <= index + step < len(place.items):
            return ItemPlace(owner, place.owner_path, slot, index + step)
        # At either end of its list, a question moves out of its group or to the neighbouring page.
        # A step moves to the neighbouring slot of its owner, such as the other branch of an If.
        if is_in_group:
            outer = place_of(document, place.owner_path)
            return replace(outer, index=outer.index + (way == "down"))
        steps = (entry for _, entry in walk(document) if type_of(entry).category == "step")
        owners = steps if slot.category == "content" else [owner]
        lists = [(e, s) for e in owners for s in type_of(e).slots if s.category == slot.category]
        neighbour = step + next(n for n, (e, s) in enumerate(lists) if e is owner and s == slot)
        if not 0 <= neighbour < len(lists):
            return None
        owner, slot = lists[neighbour]
        return ItemPlace(owner, "", slot, len(owner.get(slot.name, ())) if way == "up" else 0)
    if slot.category not in ("step", "content"):
        return None
    if way == "in" and index:
        before = place.items[index - 1]
        for inner in (s for s in type_of(before).slots if s.category == slot.category):
            return ItemPlace(before, "", inner, len(before.get(inner.name, ())))
    if way == "out" and place.owner_path and (slot.category == "step" or is_in_group):
        outer = place_of(document, place.owner_path)
        return ItemPlace(outer.owner, outer.owner_path, outer.slot, outer.index + 1)
    return None


def _path_to(document: JsonItem, entry: JsonItem) -> str:
    return next(path for path, one in walk(document) if one is entry)


def _new_item(name: str) -> JsonItem:
    """Return a new item of the type `name`, with its starting values and inner items."""
    kind = catalogue()[name]
    starts = {o.name: copy.deepcopy(o.start) for o in kind.options if o.start is not None}
    inside = {slot: list(map(_new_item, kinds)) for slot, kinds in kind.starts_with.items()}
    return {"type": name, **starts, **inside}


def _with_unused_names(document: JsonItem, entry: JsonItem) -> JsonItem:
    """Change the names in `entry` that the document has already, and return `entry`.

    Its texts and formulas are updated too, so that they read the new names.
    """
    taken = {
        name for _, one in walk(document) for name in (one.get("name"), *_treatment_variables(one))
    }
    changes: dict[str, str] = {}

    def unused_name(name: Any) -> Any:
        if name and isinstance(name, str) and name in taken:
            stem = re.sub(r"_[0-9]+$", "", name)
            old, name = name, next(f"{stem}_{n}" for n in count(2) if f"{stem}_{n}" not in taken)
            changes[old] = name
        taken.add(name)
        return name

    for _, one in walk(entry):
        if old := one.get("name"):
            one["name"] = unused_name(old)
            if "seats" in one:
                changes |= {f"{old}_{end}": f"{one['name']}_{end}" for end in VARIABLES}
        if _treatment_variables(one):
            one["table"][0][1:] = map(unused_name, _treatment_variables(one))
    for _, one in walk(entry):
        renaming.in_item(one, changes)
    return entry


def _treatment_variables(entry: JsonItem) -> list[Any]:
    """Return the names of the variables in a Treatments table, or [] for another item."""
    return entry["table"][0][1:] if "table" in entry else []
