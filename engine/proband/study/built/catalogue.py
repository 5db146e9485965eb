"""This module lists the types of item that a study.json can contain.

They are the public steps and fields that have a `builder_form`, and the types that the
package `item_types` composes from those.
"""

import inspect
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from proband.study import public
from proband.study.builder_options import BuilderForm, Category
from proband.study.built.calls import ConstructorCall
from proband.study.built.item_types import (  # noqa: F401 (they fill `composed`)
    chats,
    conjoints,
    games,
    lookups,
    model_chats,
    quotas_and_scores,
    shortcuts,
    waves,
)
from proband.study.built.item_types.keywords import as_arguments
from proband.study.built.items import Item, ItemType, composed
from proband.study.definition import Study
from proband.study.fields.base import Field
from proband.study.steps.base import Step
from proband.study.steps.page import Page


@cache
def catalogue() -> dict[str, ItemType]:
    """Return all item types by their "type" in the file, in the order the builder shows them."""
    classes = [cls for cls in vars(public).values() if inspect.isclass(cls)]
    steps = [cls for cls in classes if issubclass(cls, Step) and "builder_form" in vars(cls)]
    fields = [cls for cls in classes if issubclass(cls, Field) and _builder_form(cls).title]
    kinds = [
        _item_type(Page, "step"),
        *composed.values(),
        *(_item_type(cls, "step") for cls in steps),
        *(_item_type(cls, "content") for cls in fields),
        _item_type(Study, None),
    ]
    return {kind.name: kind for kind in kinds}


def _builder_form(cls: type) -> BuilderForm:
    """Return the class's own `builder_form`, or an empty one. Inherited forms do not count."""
    form: BuilderForm = vars(cls).get("builder_form") or BuilderForm(cls.__name__)
    return form


def _item_type(cls: type, category: Category | None) -> ItemType:
    """Make the item type for a public class, with the options of its bases before its own."""
    form, defaults = _builder_form(cls), dict(_defaults(cls))
    options = {o.name: o for base in reversed(cls.__mro__) for o in _builder_form(base).options}
    described = [replace(o, default=defaults.get(name)) for name, o in options.items()]
    about = form.about or (cls.__doc__ or "").partition("\n")[0]
    title = form.title or cls.__name__
    return ItemType(
        cls.__name__,
        category,
        title,
        about,
        described,
        form.slots,
        lambda i: _constructor_call(cls, i),
        {},
    )


@cache
def _parameters(cls: type) -> list[inspect.Parameter]:
    return list(inspect.signature(cls.__init__).parameters.values())[1:]  # type: ignore[misc]


def _defaults(cls: type) -> Iterator[tuple[str, Any]]:
    """Yield the simple default values of the class's arguments, those of its bases first."""
    for base in reversed(cls.__mro__[:-1]):
        for parameter in _parameters(base) if "__init__" in vars(base) else ():
            if isinstance(parameter.default, str | int | float):
                yield parameter.name, parameter.default


def _constructor_call(cls: type, item: Item) -> ConstructorCall:
    """Turn an item into a call of `cls`, with the arguments as an author would write them.

    The leading arguments and the steps or fields inside are positional. All arguments from the
    first that is missing or boolean onwards are keywords.
    """
    given = dict(item.values)
    given |= {slot: made for slot in item.inside if (made := item.made(slot))}
    given = as_arguments(cls, item, given)
    args: list[Any] = []
    for parameter in _parameters(cls):
        if parameter.kind is parameter.VAR_POSITIONAL:
            args += given.pop(parameter.name, [])
        elif parameter.name in given and parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            if isinstance(given[parameter.name], bool):
                break
            args.append(given.pop(parameter.name))
        else:
            break
    return ConstructorCall(cls, item.where, args, given)
