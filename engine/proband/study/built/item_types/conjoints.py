"""Defines the builder's item for a conjoint experiment.

Its attributes, weights and forbidden profiles are typed as lines, such as `Price: €5; €8`.
"""

import random
import re
from collections.abc import Iterable, Mapping
from typing import Any

from proband.core.errors import UsageError
from proband.study.builder_options import Argument, BuilderForm, ChildList
from proband.study.built.calls import ConstructorCall, MultilineText
from proband.study.built.items import Item, composes
from proband.study.fields.choice import Choice
from proband.study.steps.conjoint import MOST_PROFILES, Conjoint
from proband.study.steps.page import Page
from proband.study.text.profiles import Profiles

# Chinese, Japanese and Arabic keyboards have their own colons and semicolons.
_COLON = "[:\uff1a]"
_SEMICOLON = "[;\uff1b\u061b]"
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,13}")
_WEIGHT = re.compile(r"[0-9]{1,9}(\.[0-9]{1,9})?")


@composes(
    "Conjoint",
    "step",
    BuilderForm(
        "Conjoint",
        Argument(
            "name",
            "Name in the data",
            "variable",
            "With the name flats, {{ player.flats }} shows the table, and the answer is "
            "flats_choice.",
            "flats",
            needed=True,
        ),
        Argument(
            "attributes",
            "Attributes and their levels",
            "lines",
            "One attribute on each line, with semicolons between its levels.",
            ["Rent: €600; €800; €1,000", "Size: One room; Two rooms", "Balcony: Yes; No"],
            needed=True,
        ),
        Argument("tasks", "Tasks for each person", "amount", start=5, needed=True),
        Argument("profiles", "Profiles in a task", "whole", default=2),
        Argument("text", "Text above the table", "text"),
        Argument(
            "question",
            "Question under the table",
            "label",
            "Leave it empty to show only pages of your own, which you add inside this step.",
            "Which flat would you rather rent?",
        ),
        Argument(
            "answers",
            "Answers",
            "lines",
            'A line for each profile, and then any others, such as "Neither".',
            ["Option 1", "Option 2"],
        ),
        Argument(
            "weights",
            "Weights",
            "lines",
            "To show some levels more often, such as Rent: 2; 1; 1",
            rare=True,
        ),
        Argument(
            "forbid",
            "Combinations that must not occur",
            "lines",
            "One on each line, such as Rent: €600 & Size: Two rooms",
            rare=True,
        ),
        Argument(
            "choice",
            "Your own question that holds the choice",
            "variable",
            "Its name, if the question above is empty. It stores the profile's number.",
            rare=True,
        ),
        ChildList("steps", "step"),
        about="Several tasks, each a choice between profiles that are drawn at random.",
    ),
)
def _conjoint(item: Item) -> ConstructorCall:
    """Make a `Conjoint` that starts each task with the table and the question, if there is one."""
    try:
        attributes = _attributes(item["attributes"])
        weights = _weights(item["weights"] or ())
        forbid = [_combination(line, attributes) for line in item["forbid"] or ()]
    except UsageError as error:
        raise item.error(error.message) from None
    if item["question"] and item["choice"]:
        raise item.error(
            "This step has a question under the table, and also names one of your own as the "
            "choice.\nEmpty one of the two."
        )
    return item.call(
        Conjoint,
        item["name"],
        attributes,
        *([_task_page(item)] if item["question"] else []),
        *item.made("steps"),
        tasks=item["tasks"],
        profiles=item.values.get("profiles"),
        weights=weights or None,
        forbid=forbid or None,
        choice=f"{item['name']}_choice" if item["question"] else item["choice"],
    )


def _task_page(item: Item) -> ConstructorCall:
    name, profiles = item["name"], item["profiles"]
    answers = item["answers"] or []
    if len(answers) < profiles:
        raise item.error(
            f'"Answers" has fewer lines than the {profiles} profiles of a task.\n'
            'Write a line for each, such as "Option 1".'
        )
    options = dict(enumerate(answers, 1))
    choice = item.call(
        Choice, f"{name}_choice", item["question"], options=options, widget="buttons"
    )
    texts = filter(None, [item["text"], MultilineText(f"{{{{ player.{name} }}}}")])
    back = item.shared.study.get("back") or None
    return item.call(Page, f"{name}_task", *texts, choice, back=back)


def example_profiles(entry: Mapping[str, Any]) -> Profiles:
    """Return profiles for the preview of a Conjoint item. Any levels may come together."""
    try:
        attributes = _attributes(entry.get("attributes", ()))
    except UsageError:
        attributes = {}  # The item's own form shows the error.
    rng = random.Random(0)
    return Profiles(
        {name: rng.choice(levels) for name, levels in attributes.items()}
        for _ in range(min(entry.get("profiles", 2), MOST_PROFILES))
    )


def _attributes(lines: Iterable[str]) -> dict[str, list[Any]]:
    """Read the attributes. Levels become numbers if all of an attribute's are whole numbers."""
    listed = _lists(lines, "Rent: €600; €800")
    for name, levels in listed.items():
        if len(levels) == 1 and ", " in levels[0]:
            raise UsageError(
                f'"{name}" has the single level "{levels[0]:.60}".\n'
                "Put semicolons between its levels, not commas."
            )
    return {
        name: [*map(int, levels)] if all(map(_WHOLE.fullmatch, levels)) else levels
        for name, levels in listed.items()
    }


def _weights(lines: Iterable[str]) -> dict[str, list[float]]:
    listed = _lists(lines, "Rent: 2; 1")
    for text in (text for texts in listed.values() for text in texts):
        if not _WEIGHT.fullmatch(text):
            raise UsageError(
                f'"{text:.60}" is not a weight.\nGive a number for each level, as in Rent: 2; 0.5'
            )
    return {name: [float(t) if "." in t else int(t) for t in listed[name]] for name in listed}


def _combination(line: str, attributes: Mapping[str, list[Any]]) -> dict[str, Any]:
    """Read a line such as `Job: Surgeon & Education: None; Primary school`."""
    # A level may have an "&" of its own, so only one that an attribute follows divides the line.
    names = "|".join(map(re.escape, attributes))
    parts = re.split(rf"&\s*(?=(?:{names})\s*{_COLON})", line)
    listed = _lists(parts, "Rent: €600 & Size: Two rooms")
    return {name: levels if len(levels) > 1 else levels[0] for name, levels in listed.items()}


def _lists(lines: Iterable[str], example: str) -> dict[str, list[str]]:
    """Read lines that each have a name, a colon, and values with semicolons between them."""
    found: dict[str, list[str]] = {}
    for line in lines:
        name, *rest = (part.strip() for part in re.split(_COLON, line, maxsplit=1))
        values = [value.strip() for value in re.split(_SEMICOLON, "".join(rest)) if value.strip()]
        if not (name and values):
            raise UsageError(f'The line "{line:.60}" cannot be read.\nWrite it like {example}')
        if name in found:
            raise UsageError(f'"{name:.60}" comes twice.\nJoin its values with semicolons.')
        found[name] = values
    return found
