"""This module finds edits to a built study that change the terms for its participants.

The terms are the treatments, games and chats, and all that decides what the Pay steps pay. Edits
that can harm any study are found by `loading.unsafe_edits` and `loading.remaining_path`.
"""

from collections.abc import Collection, Iterator
from typing import Any

from proband.study.built.document import TODO, JsonItem, type_of, walk
from proband.study.built.formulas import READ
from proband.study.built.item_types.lookups import OVER_ROWS

_EDITABLE_KEYS = ("name", "instructions", "rules", "seconds", "lobby", "quota", "chat_text", TODO)
_TERMS_OF_CHATS = ("size", "seconds", "min_seconds")
_CONTROLS = ("condition", "n", "until", "chance", "pick", "tasks")
"""The keys of a branch, loop or Shuffle that decide how often the steps inside it run."""

_Formula = tuple[str, ...]
"""A formula, followed by the conditions under which it is calculated."""


def changed_terms(old: JsonItem, new: JsonItem) -> Iterator[str]:
    """Yield a problem for each change from `old` to `new` that would treat people unequally."""
    yield from changed_treatments_and_games(old, new)
    before, after = _payment_rules(old), _payment_rules(new)
    if before.pop("") != after.pop(""):
        yield "a Pay step has changed"
        return
    for name in before:
        if before[name] != after.get(name):
            yield f'"{name}" is worked out differently, and a Pay step depends on it'


def changed_treatments_and_games(old: JsonItem, new: JsonItem) -> Iterator[str]:
    """Yield a problem for Treatments, games and chats that keep their name but not their terms."""
    before, after = dict(_terms(old)), dict(_terms(new))
    for what in before:
        if what in after and before[what] != after[what]:
            yield f"{what} has changed since people joined"


def changed_settings(old: JsonItem, new: JsonItem, own: Collection[str]) -> Iterator[str]:
    """Yield a problem for each setting whose value would change in a session.

    The session keeps its values for the settings in `own`. The others were added after it was
    opened, so it follows their defaults.
    """
    before, after = ({row[0]: row[1] for row in doc.get("settings", ())} for doc in (old, new))
    for name, default in before.items():
        if name and name not in own and after.get(name) != default:
            yield f'the setting "{name}" would change, as the session is older than that setting'


def changed_payments_before(old: JsonItem, new: JsonItem, step: str) -> Iterator[str]:
    """Yield a problem if a player at this step would be paid twice for something, or not at all."""
    paid_then, paid_now = dict(_payments_so_far(old)), dict(_payments_so_far(new))
    for name, paid in paid_then.items():
        if (step == name or step.startswith(f"{name}_")) and paid_now.get(name, paid) != paid:
            yield f'is at "{name}", and the Pay steps before it have changed'


def _terms(study: JsonItem) -> Iterator[tuple[str, Any]]:
    """Yield a description of each Treatments step, game and chat, with what must stay."""
    for _, entry in walk(study):
        kind = type_of(entry)
        if kind.name == "Treatments" or "seats" in entry:
            terms = {key: value for key, value in entry.items() if key not in _EDITABLE_KEYS}
            yield f'the step "{entry["name"]}" ({kind.title})', terms
        elif kind.name == "Chat":
            given = (option for option in kind.options if option.name in _TERMS_OF_CHATS)
            yield f'the chat "{entry["name"]}"', [entry.get(o.name, o.default) for o in given]


def _payments_so_far(study: JsonItem) -> Iterator[tuple[str, list[str]]]:
    """Yield the name of each page and game, with the formulas of the Pay steps before it."""
    formulas: list[str] = []
    for _, entry in walk(study):
        if entry.get("type") == "Pay":
            formulas = sorted([*formulas, entry["points"]])
        elif entry.get("type") in ("Page", "Chat", "ModelChat", "Interview") or "seats" in entry:
            yield entry["name"], formulas


def _payment_rules(study: JsonItem) -> dict[str, list[_Formula]]:
    """Return the formulas of the Pay steps under "", and those of the variables that they need.

    A formula needs what it reads, what the conditions around it read, and so on.
    """
    formulas: dict[str, list[_Formula]] = {"": []}
    for entry, conditions in _with_conditions(study, ()):
        if entry.get("type") == "Pay":
            formulas[""].append((entry["points"], *conditions))
        elif entry.get("type") == "Set":
            formulas.setdefault(entry["name"], []).append((entry["value"], *conditions))
        elif entry.get("type") == "Points":
            formulas.setdefault(entry["name"], []).append((str(entry["points"]), *conditions))
        elif entry.get("type") in OVER_ROWS:
            formulas.setdefault(entry["name"], []).append((str(entry["rows"]), *conditions))
        elif entry.get("type") == "FromLink":
            for parameter, name in entry["parameters"]:
                formulas.setdefault(name, []).append((str(parameter), *conditions))
        elif entry.get("type") in ("Score", "Quota"):
            rule = {key: entry.get(key) for key in ("items", "reverse", "how", "least", "by")}
            formulas.setdefault(entry["name"], []).append((str(rule), *conditions))
        elif entry.get("correct"):
            formulas.setdefault(f"{entry['name']}__tries", []).append((entry["correct"],))
    formulas[""].sort()
    needed = [""]
    for name in needed:  # The list grows as more are found.
        read = (read for one in formulas.get(name, ()) for _, read in READ.findall(" ".join(one)))
        needed += [other for other in dict.fromkeys(read) if other not in needed]
    return {name: formulas.get(name, []) for name in needed}


def _with_conditions(entry: JsonItem, conditions: _Formula) -> Iterator[tuple[JsonItem, _Formula]]:
    """Yield an item and all those inside it, each with the conditions under which it is reached."""
    yield entry, conditions
    own = [f"{key}: {entry[key]}" for key in _CONTROLS if key in entry]
    if entry.get("type") == "Quota":
        own.append(f"by: {entry['by']}")
    if entry.get("type") == "ForEach":
        own.append(f"items: {len(entry['items'])}")
    if entry.get("type") in OVER_ROWS:
        own.append(f"rows: {len(entry['rows'])}")
    for slot in type_of(entry).slots:
        inside = (*conditions, *own, slot.name) if own else conditions
        for inner in entry.get(slot.name, ()):
            yield from _with_conditions(inner, inside)
