"""Finds earlier written answers that are nearly the same as those that a player has just given.

The store files each compared answer under a few keys (see `core.similar_texts`). So a page looks at
a fixed number of earlier answers, however many people have taken part.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from proband.core.codebook import Variable
from proband.core.ids import number_of
from proband.core.position import Position
from proband.core.similar_texts import are_alike, long_texts, runs_of, search_keys
from proband.runtime.context import SessionContext
from proband.store import codec
from proband.store.events import Event
from proband.store.queries.state import PlayerState
from proband.study.steps.page import Page

_LATEST_PER_KEY = 20
_MOST_COMPARED = 8
_LETTERS_OF_WORDING = 5_000
_SHARE_OF_WORDING = 0.85


class Twin(NamedTuple):
    """Says who gave a nearly identical answer, and on which page."""

    number: int
    at: Position


def twins(
    ctx: SessionContext, player: PlayerState, page: Page, answers: Mapping[str, Any]
) -> Iterator[Twin]:
    """Yield the player's own and other people's answers that are like these, likeliest first.

    The answers must have been logged as compared, so that those on one page also find each other.
    """
    declared = ctx.plan_of(player.number).declared
    for name, answer in answers.items():
        for text in long_texts(answer):
            runs, keys = runs_of(text), search_keys(player.session, text)
            found = Counter(ctx.tx.variables.filed_under(keys, _LATEST_PER_KEY))
            # One of these is the event of the answer itself.
            events = [ctx.tx.log.event(seq) for seq, _ in found.most_common(_MOST_COMPARED + 1)]
            if "revises" in declared[name].details:  # It is meant to be like their first answer.
                events = [event for event in events if event.subject != player.key]
            alike = [event for event in events if _has_twin(ctx, player, name, runs, event)]
            if alike and not _is_wording(page, declared[name], runs):
                yield from (Twin(number_of(e.subject), Position(e.step, e.scope)) for e in alike)


def _has_twin(
    ctx: SessionContext, player: PlayerState, name: str, runs: set[str], event: Event
) -> bool:
    """Return True if the event has a text like the player's answer to the field `name`."""
    values, is_own = event.payload["values"], event.subject == player.key
    for other in values.keys() & event.payload["compared"]:
        texts = long_texts(codec.decode(values[other], plain=True))
        count = sum(are_alike(runs, runs_of(text)) for text in texts)
        if count and is_own:
            kept = ctx.tx.variables.newest(player.session, player.key, other, event.scope)
            if event.seq not in (stored.seq for stored in kept):
                continue  # They have gone Back and answered anew.
            # The answer itself does not count.
            count -= other == name and event.scope == player.position.scope
        if count:
            return True
    return False


def _is_wording(page: Page, variable: Variable, runs: set[str]) -> bool:
    """Return True if a text is mostly the author's, such as a default or a sentence to retype."""
    texts: list[object] = [variable.details.get("default")]
    texts += (text for part in (page, *page.fields) for text in part.texts())
    wording = runs_of(" ".join(t for t in texts if isinstance(t, str)), _LETTERS_OF_WORDING)
    return len(runs & wording) >= _SHARE_OF_WORDING * len(runs)
