"""Defines the builder's items for a wave, and for ratings that are shared out among people."""

import datetime as dt
import re
from typing import Any

from proband.study.builder_options import ADDRESS, STEPS, Argument, BuilderForm, ChildList
from proband.study.built.calls import ConstructorCall
from proband.study.built.formulas import Formula
from proband.study.built.item_types.lookups import rows_of
from proband.study.built.items import Item, composes, exact
from proband.study.steps.claims import Claim
from proband.study.steps.flow import End, If
from proband.study.steps.loops import Repeat
from proband.study.steps.waves import Wave

_LENGTH = re.compile(r"([0-9]{1,6}(?:[.,][0-9]{1,3})?) *(minute|hour|day|week)s?", re.IGNORECASE)
_WHEN = re.compile(r"(?:([0-9]{4})-([0-9]{1,2})-([0-9]{1,2})[ T]+)?([0-9]{1,2}):([0-9]{2})")
_HOW_LONG = "Such as 7 days, 4 hours or 30 minutes."


@composes(
    "Wave",
    "step",
    BuilderForm(
        "Wave",
        Argument("name", "Name in the data", "variable", start="wave", needed=True),
        Argument("after", "Opens after", "line", f"{_HOW_LONG} It counts from the step before."),
        Argument(
            "at",
            "Opens at",
            "line",
            "A time of day such as 20:00, or 2030-03-01 09:00, in each person's own time zone.",
        ),
        Argument("window", "Time to begin", "line", f"{_HOW_LONG} If empty, it never closes."),
        Argument("remind", "Reminders after", "lines", "One on each line, such as 1 day."),
        Argument("code", "Completion code", "line", "Those who have done this wave see it."),
        Argument("fee", "Fee for this wave", "number"),
        Argument("grace", "Further time to finish", "line", "If empty, 1 hour.", rare=True),
        Argument("redirect", "Send them on to", "label", ADDRESS, rare=True),
        Argument("text", "Text while they wait for it", "text", rare=True),
        Argument("subject", "Subject of the mails", "label", rare=True),
        Argument("invitation", "Text of the invitation", "text", "Its link is added.", rare=True),
        Argument("reminder", "Text of the reminders", "text", rare=True),
        STEPS,
        ChildList("missed", "step", "If they miss it"),
        about="A sitting that people come back for. Put it in a Repeat for a diary. To mail "
        "invitations, name the question with the address among the study's options.",
    ),
    steps=["Page"],
)
def _wave(item: Item) -> ConstructorCall:
    lengths = {name: _length(item, item[name]) for name in ("after", "window", "grace")}
    texts = ("code", "redirect", "text", "subject", "invitation", "reminder")
    return item.call(
        Wave,
        item["name"],
        *item.made("steps"),
        at=_opening(item),
        **lengths,
        remind=[_length(item, text) for text in item["remind"] or ()] or None,
        fee=exact(item["fee"]),
        missed=item.made("missed") or None,
        **{name: item[name] for name in texts},
    )


def _length(item: Item, text: str | None) -> ConstructorCall | None:
    if text is None:
        return None
    if not (found := _LENGTH.fullmatch(text.strip())):
        raise item.error(
            f'"{text[:40]}" is not a length of time.\n'
            "Give minutes, hours, days or weeks, like 7 days or 4 hours."
        )
    number = float(found[1].replace(",", "."))
    amount = {f"{found[2].lower()}s": int(number) if number.is_integer() else number}
    return item.call(dt.timedelta, **amount)


def _opening(item: Item) -> ConstructorCall | None:
    if item["at"] is None:
        return None
    found = _WHEN.fullmatch(item["at"].strip())
    numbers: list[Any] = [int(part) for part in found.groups() if part] if found else []
    cls = dt.time if len(numbers) == 2 else dt.datetime
    try:
        cls(*numbers)
    except (TypeError, ValueError):
        raise item.error(
            f'A wave cannot open at "{item["at"][:40]}".\nWrite it like 20:00, or 2030-03-01 09:00.'
        ) from None
    return item.call(cls, *numbers)


@composes(
    "Ratings",
    "step",
    BuilderForm(
        "Ratings",
        Argument(
            "name",
            "Name of the item",
            "variable",
            "If it is rated, texts show the column text as {{ player.rated.text }}.",
            "rated",
            needed=True,
        ),
        Argument(
            "rows",
            "Items",
            "table",
            "The first cell of each row names the item in the data.",
            [["key", "text"], ["sun", "The sun is out."], ["rain", "It is raining."]],
            needed=True,
        ),
        Argument("rounds", "Items for each person", "whole", start=1, needed=True),
        Argument("times", "People for each item", "whole", start=10, needed=True),
        STEPS,
        about="Gives each person the items that have been rated least, until each has enough "
        'ratings. Someone for whom there is not even one ends with the status "full".',
    ),
    steps=["Page"],
)
def _ratings(item: Item) -> ConstructorCall:
    name, rows, rounds = item["name"], rows_of(item), item["rounds"]
    if not 1 <= rounds <= len(rows):
        raise item.error(
            f"Each person is to get {rounds} of {len(rows)} items.\n"
            f"Give a number from 1 to {len(rows)}."
        )
    counter = f"{name}_round"
    # Someone who has rated a few is not sent away when the rest have run out.
    none_at_all = item.call(If, Formula(f"player.{counter} == 1"), item.call(End, "full"))
    options = {"start": rows, "times": item["times"], "empty": none_at_all}
    claim = item.call(Claim, name, name, *item.made("steps"), **options)
    return item.call(Repeat, rounds, claim, name=counter)
