"""Finds the questions whose `show_if` no longer fits a participant's answers after a correction."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from proband.core.errors import StudyError
from proband.core.ids import field_of
from proband.core.position import Position
from proband.runtime.context import SessionContext
from proband.runtime.variables.access import StudyData
from proband.store import codec
from proband.store.events import ANSWERS, ValueSource
from proband.store.queries.state import PlayerState
from proband.store.queries.variables import StoredValue
from proband.study.forms import autofill
from proband.study.forms.form import Form

_BLANK = codec.to_text(None)


@dataclass(frozen=True)
class FollowUpQuestion:
    """Describes a question that applies but has no answer, or has one but no longer applies."""

    stored: StoredValue
    """Its answer. For a question that has none, it is a blank in the place where one belongs."""
    applies: bool


def follow_ups(ctx: SessionContext, player: PlayerState) -> list[FollowUpQuestion]:
    """Return the follow-ups on the pages that a corrected player has left, in the order seen."""
    if not player.corrected or player.erased:
        return []
    by_page = defaultdict[Position, list[StoredValue]](list)
    for stored in ctx.tx.variables.of(player.session, player.key):
        by_page[Position(stored.step, stored.scope)].append(stored)
    return [one for at, values in by_page.items() for one in _on_page(ctx, player, at, values)]


def _on_page(
    ctx: SessionContext, player: PlayerState, at: Position, values: list[StoredValue]
) -> Iterator[FollowUpQuestion]:
    page = ctx.plan_of(player.number).pages.get(at.step)
    latest = {stored.name: stored for stored in values}
    # Every page that has been left has this value, even if it has no answers.
    left = page and latest.get(f"{page.name}__timed_out")
    conditional = [field for field in page.fields if callable(field.show_if)] if page else []
    if not (left and conditional) or (player.active and at == player.position):
        return
    try:
        shown = answered_form(ctx, player, at, values).shown()
    except StudyError:
        return  # The page's code cannot run on these values, so nothing is known about it.
    for field in conditional:
        stored = latest.get(field.name)
        if stored is None and field.name in shown:
            blank = left._replace(name=field.name, source=ValueSource.ADMIN, text=_BLANK)
            yield FollowUpQuestion(blank, applies=True)
        elif stored and field.name not in shown and _is_answer(stored):
            yield FollowUpQuestion(stored, applies=False)


def _is_answer(stored: StoredValue) -> bool:
    """Return True if someone gave this value. A page's `on_timeout` may set a hidden field too."""
    return stored.source in ANSWERS - {ValueSource.DEFAULT} and stored.text != _BLANK


def answered_form(
    ctx: SessionContext, player: PlayerState, at: Position, values: Iterable[StoredValue]
) -> Form:
    """Return the form of a page that the player has left, filled in from their stored `values`."""
    page = ctx.plan_of(player.number).pages[at.step]
    blank = page.form({}, StudyData(ctx, player.number, at).renderer())
    typable = {field.name for field in page.fields if not field.upload_bytes()}
    answers = {
        stored.name: codec.from_text(stored.text)
        for stored in values
        if (stored.step, stored.scope) == at and stored.source in (*ANSWERS, ValueSource.INHERITED)
        if field_of(stored.name) in typable
    }
    return autofill.filled(blank, autofill.form_values(blank, answers))
