"""Defines the builder's item for a quota. `Score` has a `builder_form` of its own."""

from typing import Any

from proband.study.builder_options import Argument, BuilderForm, ChildList
from proband.study.built.calls import ConstructorCall
from proband.study.built.items import Item, composes
from proband.study.steps.flow import Block, End
from proband.study.steps.quota import Quota

_SEPARATOR = ";"


@composes(
    "Quota",
    "step",
    BuilderForm(
        "Quota",
        Argument("name", "Name in the data", "variable", start="admitted", needed=True),
        Argument(
            "by",
            "Goes by",
            "lines",
            "The name of an earlier question or variable. For combinations, one on each line.",
            needed=True,
        ),
        Argument("limit", "Most people for every value", "whole", "Or fill in the table instead."),
        Argument(
            "limits",
            "Or a limit for each value",
            "table",
            "Write a value as it is stored, such as True for Yes, and a combination as "
            f"North{_SEPARATOR} True. None means no answer. "
            "A value that is not listed has no limit.",
            [["", ""]],
            among={"value": "Value", "limit": "Most people"},
        ),
        Argument("go_on", "Those who get no place go on with the study", "flag", rare=True),
        ChildList("full", "step", "When it is full"),
        about='Admits only so many people of each kind. The others end with the status "full", '
        "unless you give them an End of your own.",
    ),
)
def _quota(item: Item) -> ConstructorCall:
    by, rows = item["by"], [row for row in item["limits"] or () if row != ["", ""]]
    if bool(rows) == (item["limit"] is not None):
        raise item.error(
            f"This quota has {'two kinds of limit' if rows else 'no limit'}.\n"
            'Fill in either "Most people for every value" or the table.'
        )
    limits: dict[Any, Any] = {}
    for value, limit in rows:
        if "" in (value, limit):
            raise item.error(f'The row with "{value}{limit}" is half empty.\nFill in both cells.')
        if (key := _key(item, value)) in limits:
            raise item.error(f'The table has "{value}" twice.\nRemove one of the rows.')
        limits[key] = limit
    names, full = by[0] if len(by) == 1 else by, item.made("full")
    if item["go_on"]:
        full = full or [item.call(Block)]
    elif full and item.inside["full"][-1].kind.name != "End":
        # A page that only says sorry must not lead on into the study.
        full.append(item.call(End, "full"))
    return item.call(Quota, item["name"], names, limits or item["limit"], full=full or None)


def _key(item: Item, cell: Any) -> Any:
    """Return the value, or the tuple of values, that a cell of the table stands for."""
    if len(item["by"]) == 1:
        return None if cell == "None" else cell
    values = [part.strip() for part in str(cell).split(_SEPARATOR)]
    if len(values) != len(item["by"]):
        raise item.error(
            f'The row "{cell}" needs a value for each variable.\n'
            f"Write them in this order: {f'{_SEPARATOR} '.join(item['by'])}"
        )
    return tuple(None if value == "None" else value for value in values)
