"""Finds the answers that count towards a score, and works a score out anew after a correction."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from proband.core.position import Position, Scope, encloses
from proband.runtime.context import SessionContext
from proband.store import codec, payloads
from proband.store.events import EventKind, ValueSource
from proband.store.queries.state import PlayerState
from proband.store.queries.variables import StoredValue
from proband.study.keys import key_text
from proband.study.steps.score import Score

Newest = Callable[[str], Iterable[StoredValue]]
"""Returns one player's values of a variable, newest first."""


def given_answers(
    newest: Newest, fields: Iterable[str], scope: Scope, before: float = math.inf
) -> dict[str, Any]:
    """Return the answers to these fields in one pass, without what `on_timeout` has supplied.

    With `before`, return them as they were at the event of that number, but with corrections.
    """

    def last(name: str) -> StoredValue | None:
        return next((s for s in newest(name) if s.seq < before and encloses(s.scope, scope)), None)

    answers: dict[str, Any] = {}
    for name in fields:
        if (stored := last(name)) is None:
            continue
        value = None if stored.source == ValueSource.DEFAULT else codec.from_text(stored.text, True)
        # The admin corrects a grid as a whole, so none of its rows is a default afterwards.
        if isinstance(value, Mapping) and stored.source != ValueSource.ADMIN:
            note = last(f"{name}__defaulted")
            rows = codec.from_text(note.text, True) if note and note.seq > stored.seq else ()
            defaulted = set(map(key_text, rows))
            value = {row: one for row, one in value.items() if key_text(row) not in defaulted}
        answers[name] = value
    return answers


def stored_answers(
    ctx: SessionContext, unit: str, fields: Iterable[str], scope: Scope, before: float = math.inf
) -> dict[str, Any]:
    """Return a player's `given_answers`. Raise `ErasedValue` if one of them has been erased."""
    for name in (names := list(fields)):
        ctx.require_kept(unit, name)
    variables, session = ctx.tx.variables, ctx.session.name
    return given_answers(lambda name: variables.newest(session, unit, name), names, scope, before)


def update_scores(ctx: SessionContext, player: PlayerState, corrected: str) -> None:
    """Log a correction for each of the player's scores that a corrected answer changes."""
    plan, variables = ctx.plan_of(player.number), ctx.tx.variables
    for node in plan.nodes.values():
        if not isinstance(node.step, Score):
            continue
        scale = node.step.scale(node)
        if corrected not in scale.fields or not set(player.lost.split()).isdisjoint(scale.fields):
            continue
        names = scale.name, f"{scale.name}__answered"
        rows = [row for name in names for row in variables.newest(player.session, player.key, name)]
        before = {(row.name, row.seq): row.text for row in rows}
        for row in (row for row in rows if row.name == scale.name and row.step == node.id):
            values = scale.values(stored_answers(ctx, player.key, scale.fields, row.scope, row.seq))
            if any(codec.to_text(new) != before.get((n, row.seq)) for n, new in values.items()):
                encoded = {name: codec.encode(value) for name, value in values.items()}
                payload = payloads.Corrected(values=encoded, of=row.seq, source=row.source)
                at, personal = Position(row.step, row.scope), scale.name in plan.personal
                ctx.emit(EventKind.CORRECTED, player.key, at, payload, player.number, personal)
