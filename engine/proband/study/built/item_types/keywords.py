"""This module turns those options of an item that its class does not take into its arguments."""

from typing import Any

from proband.study.built.calls import field_names
from proband.study.built.field_formulas import Rule
from proband.study.built.item_types.study_options import end_arguments, study_arguments
from proband.study.built.items import Item
from proband.study.definition import Study
from proband.study.fields.base import Field
from proband.study.fields.text import SHAPES
from proband.study.steps.flow import End
from proband.study.steps.page import Page
from proband.study.text.built_in import built_in


def as_arguments(cls: type, item: Item, given: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments of `cls` for an item's options and the calls in its slots."""
    given = dict(given)
    if issubclass(cls, Field):
        _field(given)
    elif cls is Page:
        _page(item, given)
    elif cls is Study:
        study_arguments(item, given)
    elif cls is End:
        end_arguments(item, given)
    return given


def _field(given: dict[str, Any]) -> None:
    refusal = given.pop("refusal", None)
    if rule := given.pop("valid_if", None):
        given["validate"] = Rule(rule.source, refusal or built_in("en")["correct"])
    if refusal and "correct" in given:
        given["errors"] = {"correct": refusal}
    if (shape := given.pop("shape", "any")) in SHAPES:
        given["pattern"] = SHAPES[shape][1]


def _page(item: Item, given: dict[str, Any]) -> None:
    if item.shared.study.get("back"):
        given["back"] = True
    if given.pop("no_button", False):
        if "timeout" not in given:
            raise item.error("This page has no button, so it needs a time limit.\nGive it one.")
        given["button"] = None
    if "timeout" in given and (required := _required(item, given.get("content", []))):
        given["on_timeout"] = dict.fromkeys(required)


def _required(item: Item, content: list[Any]) -> list[str]:
    """Return the names of a page's required fields, which stay empty if its time runs out."""
    optional = set()
    pending = [item]
    for one in pending:  # The list grows with the items inside.
        pending += [inner for slot in one.inside.values() for inner in slot]
        if one.values.get("required", True) is not True:
            optional.add(one.values["name"])
    return [name for name in field_names(content) if name not in optional]
