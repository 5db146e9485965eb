"""Changes a whole session: its size, entry, pause, holds, endings, budget and late arrivals.

The admin's pages and the API call these functions inside a write transaction, which then settles.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from proband.core import limits
from proband.core.errors import ProbandError, did_you_mean
from proband.core.ids import SESSION
from proband.runtime.context import NOWHERE, EventWriter, SessionContext
from proband.runtime.flow.runner import FlowRunner
from proband.runtime.sessions import completion_codes, joining, lifecycle
from proband.runtime.sessions.joining import JoinRequest
from proband.runtime.sessions.lifecycle import EntryPolicy
from proband.store import codec
from proband.store.events import EventKind
from proband.store.queries.rooms import RoomSeat
from proband.store.queries.state import PlayerState
from proband.store.transaction import Transaction
from proband.study.loading.plan import Plan

_KEY = re.compile(r"[\w-]{8,64}", re.ASCII)


class DuplicateRequest(ProbandError):
    """Raised when a request with the same key has been carried out before."""


def require_key(key: str | None) -> None:
    if key is not None and not _KEY.fullmatch(key):
        raise ProbandError("A request's key has 8 to 64 letters, digits, - and _.")


def log_command(
    ctx: SessionContext,
    command: str,
    key: str | None,
    player: PlayerState | None = None,
    personal: bool = False,
    **details: Any,
) -> None:
    """Log what the admin is about to do. Raise `DuplicateRequest` if `key` has been used."""
    require_key(key)
    owner = player.number if player else None
    if key and ctx.tx.groups.has_key(ctx.session.name, owner or 0, key):
        raise DuplicateRequest("That has been done already.")
    subject, at = (player.key, player.position) if player else (SESSION, NOWHERE)
    ctx.emit(
        EventKind.INTERVENED, subject, at, {"deed": command, "key": key, **details}, owner, personal
    )


def resize(ctx: SessionContext, size: int | None) -> None:
    session = ctx.session
    lifecycle.require_size(size, at_least=max(1, session.people))
    if size != session.size:
        if not session.closed and (size is None or size > session.people):
            lifecycle.reactivate(ctx)
        _configure(ctx, size=size)


def set_entry(ctx: SessionContext, whom: EntryPolicy) -> None:
    if whom != ctx.session.entry:
        _configure(ctx, entry=whom)


def set_closed(ctx: SessionContext, closed: bool) -> None:
    if closed != ctx.session.closed:
        if not closed:
            lifecycle.reactivate(ctx)
        ctx.emit(EventKind.CLOSED if closed else EventKind.REOPENED, SESSION)


def set_paused(ctx: SessionContext, paused: bool) -> None:
    """Pause the session, or end its pause.

    Nothing is settled during a pause, so its end marks every active player as changed.
    """
    if paused != ctx.paused:
        ctx.emit(EventKind.PAUSED if paused else EventKind.UNPAUSED, SESSION)
    if not paused:
        ctx.changed_units |= dict.fromkeys(p.key for p in ctx.tx.state.active(ctx.session.name))
        ctx.tx.presence.extend_all(ctx.plan.name, ctx.now + (ctx.plan.study.idle or 0))


def require_page(plan: Plan, page: str) -> None:
    if page not in plan.pages:
        raise ProbandError(f'The study has no page "{page}".{did_you_mean(page, plan.pages)}')


def set_holds(ctx: SessionContext, pages: Sequence[str]) -> None:
    """Set the pages before which everyone must wait.

    Whoever waits only because of a hold that this lifts goes on.
    """
    before = ctx.session.holds
    for page in set(pages) - set(before):
        require_page(ctx.plan, page)
    if set(pages) != set(before):
        _configure(ctx, holds=list(dict.fromkeys(pages)))
    for page in sorted(set(before) - set(pages)):
        let_through(ctx, page)


def let_through(ctx: SessionContext, page: str) -> None:
    """Release the players who are held before a page, except those with their own hold there."""
    for player in ctx.tx.state.active(ctx.session.name):
        waits = (
            player.held
            and player.position.step == page
            and page in ctx.plan_of(player.number).pages
        )
        if waits and player.hold not in ("", page):
            FlowRunner(ctx, player.number).release_hold()


def set_endings(ctx: SessionContext, endings: completion_codes.Endings) -> None:
    if (kept := completion_codes.checked(ctx.plan, endings)) != ctx.session.endings:
        _configure(ctx, endings=kept)


def set_excludes(ctx: SessionContext, excludes: Mapping[str, Sequence[str]]) -> None:
    """Choose the "sessions" and "studies" whose participants this session turns away."""
    sessions = ctx.tx.state.sessions()
    known = {"sessions": [s.name for s in sessions], "studies": [s.study for s in sessions]}
    kept = {part: sorted(set(names)) for part in known if (names := excludes.get(part))}
    for part, names in kept.items():
        for name in set(names) - set(known[part]):
            hint = did_you_mean(name, known[part], "It must have run on this server.")
            raise ProbandError(f'"{name[:80]}" is not among the {part}.{hint}')
    if kept != ctx.session.excludes:
        _configure(ctx, excludes=kept)


def set_hide_outcomes(ctx: SessionContext, hide: bool) -> None:
    if hide != ctx.session.hide_outcomes:
        _configure(ctx, hide_outcomes=hide)


def set_put_away(writer: EventWriter, away: bool) -> None:
    if away != writer.session.put_away:
        _configure(writer, put_away=away)


def add_late(
    ctx: SessionContext, key: str | None, label: str | None = None, seat: RoomSeat | None = None
) -> int:
    """Admit one more participant, even to a full or closed session, and return their number."""
    log_command(ctx, "add", key)
    if label:
        require_label(label)
        if (other := joining.find_labelled(ctx.tx, ctx.session.name, label)) is not None:
            raise ProbandError(f'Participant {other} has the label "{label}".\nChoose another.')
    lifecycle.reactivate(ctx)
    if ctx.session.size is not None and ctx.session.people >= ctx.session.size:
        # Make room for a whole group, or the lobby would end them as unmatched at once.
        more = 1 if ctx.plan.needs_everyone else ctx.plan.group_size_with(ctx.settings)
        _configure(ctx, size=ctx.session.people + more)
    return joining.admit(ctx, JoinRequest(), label or None, seat)


def require_label(label: str) -> None:
    if not label.isprintable() or not 0 < len(label) <= limits.URL_PARAM_CHARS:
        raise ProbandError(f"A label has 1 to {limits.URL_PARAM_CHARS} printable characters.")


def invite(tx: Transaction, session: str, labels: Sequence[str]) -> int:
    """Create a personal link for each label that has none, and return how many were created."""
    lifecycle.require_session(tx, session)
    for label in labels:
        require_label(label)
    before = tx.tokens.invitations(session)
    if len({*labels, *(one.label for one in before)}) > limits.INVITATIONS:
        raise ProbandError(f"A session may have {limits.INVITATIONS:,} invitations.")
    tx.tokens.invite(session, labels)
    return len(set(labels) - {one.label for one in before if one.key})


def _configure(ctx: EventWriter, **changes: Any) -> None:
    ctx.emit(EventKind.CONFIGURED, SESSION, payload=changes)


def set_budget(ctx: SessionContext, budget: Mapping[str, Any]) -> None:
    """Set the most `tokens` and `money` that the session's models may use. None is no limit."""
    kept = {}
    for key, limit in budget.items():
        if limit is not None:
            if not 0 < limit < 10**15:
                raise ProbandError(
                    f"The budget for {key} cannot be {limit}.\nGive a number above 0."
                )
            kept[key] = int(limit) if key == "tokens" else str(limit)
    if kept != codec.loads(ctx.session.budget):
        _configure(ctx, budget=kept)
