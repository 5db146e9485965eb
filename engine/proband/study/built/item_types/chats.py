"""This module defines the builder's chat between people, whose page the games use too."""

from collections.abc import Mapping, Sequence
from typing import Any

from proband.study.builder_options import Argument, BuilderForm
from proband.study.built.calls import ConstructorCall
from proband.study.built.formulas import Formula, literal
from proband.study.built.item_types.shortcuts import add_model
from proband.study.built.item_types.terms import (
    GROUP_SIZE,
    SECONDS,
    Bounds,
    Term,
    for_group,
    term_of,
)
from proband.study.built.items import Item, composes
from proband.study.chats.chat import Chat
from proband.study.steps.flow import Block, If
from proband.study.steps.page import Page
from proband.study.steps.waiting import Match

ALONE = "Everyone else has left the chat."


class _OthersHaveLeft(Formula):
    """Holds for a player once all others in their group have gone on from a page."""

    words = "all others have left the chat"

    def __init__(self, page: str) -> None:
        self.source, self.tables, self.trace = "", {}, f"{page}__seconds"

    def __call__(self, player: Any) -> bool:
        return all(self.trace in other for other in player.others)

    def python(self) -> str:
        return f"all({literal(self.trace)} in other for other in p.others)"


class _NobodyToWriteTo(Formula):
    """Holds for a group once it has shrunk to one member, or only agents are still on a page."""

    parameters = ("group",)
    words = "nobody is left to write to"

    def __init__(self, page: str, agents: Sequence[str]) -> None:
        self.source, self.tables = "", {}
        self.trace, self.agents = f"{page}__seconds", list(agents)

    def __call__(self, group: Any) -> bool:
        if self.agents:
            return all(self.trace in p or p.agent in self.agents for p in group.players)
        return len(group.players) < 2

    def python(self) -> str:
        if self.agents:
            is_agent = f"p.agent in [{', '.join(map(literal, self.agents))}]"
            return f"all({literal(self.trace)} in p or {is_agent} for p in group.players)"
        return "len(group.players) < 2"


def chat_page(
    item: Item,
    name: str,
    text: str | None,
    seconds: Any,
    alone: str | None,
    agents: Sequence[str] = (),
    mediator: Mapping[str, Any] | None = None,
    **options: Any,
) -> ConstructorCall:
    """Make the page on which a group chats, for at most `seconds`.

    The text `alone` tells the last one there that the others have gone on. `agents` names those
    that take seats in the group. `mediator` has the keywords of `Chat` for a model without a seat.
    """
    notice = alone and item.call(If, _OthersHaveLeft(name), alone)
    return item.call(
        Page,
        name,
        *filter(None, [text, notice, item.call(Chat, name, **mediator or {})]),
        **options,
        timeout=for_group(seconds),
        # With an `until`, the group also stops waiting for a member who is gone.
        until=_NobodyToWriteTo(name, agents),
        per="group",
    )


def chat_for_one(page: ConstructorCall) -> ConstructorCall | None:
    """Return a chat's page as it can be shown without a group, or None for any other page."""
    if not isinstance(page.keywords.get("until"), _NobodyToWriteTo):
        return None
    keywords = {key: value for key, value in page.keywords.items() if key not in ("until", "per")}
    if isinstance(keywords["timeout"], Term):
        keywords["timeout"] = keywords["timeout"].rule.formula
    content = [part for part in page.args if getattr(part, "cls", None) is not If]
    return ConstructorCall(Page, page.where, content, keywords)


@composes(
    "Chat",
    "step",
    BuilderForm(
        "Chat",
        Argument("name", "Name in the data", "variable", start="chat", needed=True),
        Argument("title", "Heading", "label"),
        Argument("text", "Text above the chat", "text", start="Talk with the others."),
        Argument("size", "People in each chat", "amount", "From 2 to 20.", default=2),
        Argument("seconds", "Time limit in seconds", "amount", default=180),
        Argument(
            "min_seconds",
            "Minimum time in seconds",
            "amount",
            "People cannot go on before it has passed.",
        ),
        Argument("alone", "Notice for the last one in the chat", "label", start=ALONE),
        Argument("lobby", "Seconds to wait for other people", "amount", default=600, rare=True),
        Argument(
            "persona",
            "Instructions for a mediator",
            "text",
            "If you give any, a language model takes part, and writes when it sees a need.",
            rare=True,
        ),
        Argument("shown_as", "Name shown for the mediator", "label", rare=True),
        about="Puts people into groups as they arrive, and lets them write to each other.",
    ),
)
def _chat(item: Item) -> ConstructorCall:
    if item.shared.shuffled:
        raise item.error(
            "A chat cannot stand in a Shuffle, since people could wait for each other.\n"
            "To vary the order, use Treatments and a Branch."
        )
    match = item.call(
        Match,
        term_of(item, "size", GROUP_SIZE),
        how="arrival",
        within=[name for name, _ in item.shared.treatments] or None,
        timeout=term_of(item, "lobby", SECONDS),
        dropout="continue",
    )
    page = chat_page(
        item,
        item["name"],
        item["text"],
        term_of(item, "seconds", SECONDS),
        item["alone"],
        mediator=item["persona"] and {"agent": add_model(item), "shown_as": item["shown_as"]},
        title=item["title"],
        min_seconds=term_of(item, "min_seconds", Bounds(0, 10**7, whole=False)),
    )
    return item.call(Block, match, page)
