"""Ends a player's study: logs their status and completion code, and clears their drafts.

A player who reaches an `End` comes to `finish` through their step context. One who is dropped,
removed or left unmatched comes through `end_player`. `settle` then deals with anyone who was
waiting for them.
"""

from typing import Any, cast

from proband.core.codebook import NO_FEE
from proband.core.errors import StudyError
from proband.core.ids import group_key
from proband.core.position import Position, Scope, scope_text
from proband.core.statuses import FINISHED
from proband.runtime.context import EventWriter, SessionContext
from proband.runtime.variables.access import StudyData
from proband.store.events import EventKind, ValueSource
from proband.study.steps.base import Node
from proband.study.steps.flow import End


def end_player(ctx: SessionContext, number: int, ending: Node, scope: Scope = ()) -> None:
    """Send a player straight to an `End`, from wherever they are.

    This never raises, because others may be waiting for it. If the End's `code=` fails, the error
    is reported and the player ends without a code.
    """
    step, at, player = cast(End, ending.step), Position(ending.id, scope), ctx.player(number)
    code = None
    if not step.fee:
        ctx.set(player.key, at, {NO_FEE: True}, ValueSource.FLOW)
    try:
        with step.reporting_errors():
            code = player.human and StudyData(ctx, number, at).renderer().value(step.code)
    except StudyError as error:
        ctx.errors.append(error)
    finish(ctx, number, step.status, str(code) if code else None, at, player.position)


def finish(
    ctx: EventWriter, number: int, status: str, code: str | None, at: Position, origin: Position
) -> None:
    """Log that a player has ended, and delete their drafts, unsent files and presence.

    `at` is the position of the `End`, and `origin` is where they were before they were sent there.
    If the session has its own code for this status, a person gets that in place of `code`.
    """
    player = ctx.player(number)
    if player.human:
        code = ctx.session.endings.get(status, {}).get("code") or code
    payload: dict[str, Any] = {"status": status, "code": code}
    if player.group:  # A stand-in would need their position and their deadlines.
        clocks = ctx.deadlines(player.number)
        payload["from"] = [origin.step, scope_text(origin.scope)]
        payload["clocks"] = [[c.position.step, scope_text(c.position.scope), c.due] for c in clocks]
    ctx.emit(EventKind.ENDED, player.key, at, payload)
    ctx.tx.drafts.clear(player)
    ctx.tx.uploads.drop_unsent(player.session, number)
    ctx.tx.presence.forget(player.session, number)
    if player.group and status != FINISHED:
        seats = ctx.tx.groups.members(player.session, player.group)
        people = (ctx.player(seat.number) for seat in seats)
        if all(other.left for other in people if other.primary):
            # The whole group has left, so its places in the arms of an Assign are free again.
            ctx.emit(EventKind.GONE, group_key(player.group), at)
