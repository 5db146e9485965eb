"""Carries out the admin's commands for single participants, such as advance, hold or remove.

The monitor and the API call `intervene`, which finds the command's function in `COMMANDS`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal

from proband.core import limits
from proband.core.errors import InfrastructureError, ProbandError, did_you_mean, quoted
from proband.core.ids import field_of
from proband.core.numbers import possible_readings, smallest_coin
from proband.core.statuses import REMOVED
from proband.runtime.admin import corrections, session_controls
from proband.runtime.admin.commands import AdminCommand, NotApplicable
from proband.runtime.context import SessionContext
from proband.runtime.flow import deadlines, recovery
from proband.runtime.flow.ending import end_player
from proband.runtime.flow.runner import FlowRunner
from proband.runtime.groups import membership
from proband.runtime.pages.visit import Visit
from proband.runtime.sessions.lifecycle import NotFound
from proband.runtime.waves import progress
from proband.store import payloads
from proband.store.events import EventKind, ValueSource
from proband.store.queries.state import PlayerState, SessionState
from proband.store.transaction import Transaction
from proband.study.forms.timeout import keep_valid_answers

_LARGEST_AMOUNT = 10**9


@dataclass
class BatchResult:
    """Lists the participants for whom a command was done, and why it was refused for others."""

    done: list[int] = field(default_factory=list)
    refused: dict[int, ProbandError] = field(default_factory=dict)


def require_player(tx: Transaction, session: SessionState, number: int) -> PlayerState:
    if not 1 <= number <= session.joined:
        raise NotFound(f'The session "{session.name}" has no participant {number}.')
    return tx.state.player(session.name, number)


def intervene(
    ctx: SessionContext, command: AdminCommand, visits: Mapping[int, int | None]
) -> BatchResult:
    """Carry out one command for each of several participants. A refusal affects only that one.

    `visits` maps each participant's number to the visit that the admin saw, or to None. "advance"
    and "back" are refused for someone who has left that visit since.
    """
    if command.name not in COMMANDS:
        hint = did_you_mean(command.name, COMMANDS, f"Use one of: {', '.join(COMMANDS)}.")
        raise ProbandError(f'There is no intervention "{command.name}".{hint}')
    if command.name in ("correct", "pay") and not command.reason.strip():
        raise ProbandError("A correction needs a reason.\nSay in a few words why you make it.")
    if max(len(command.reason), len(command.text)) > limits.MESSAGE_CHARS:
        raise ProbandError(f"A text or reason may have {limits.MESSAGE_CHARS:,} characters.")
    result, personal = BatchResult(), command.variable in ctx.plan.personal
    for number, visit in visits.items():
        require_player(ctx.tx, ctx.session, number)
        deadlines.catch_up(ctx, number)
        player = ctx.player(number)
        try:
            with ctx.savepoint():
                reason = command.reason.strip()
                session_controls.log_command(
                    ctx, command.name, command.key, player, personal, reason=reason
                )
                if command.name in _NEED_SAME_VISIT and visit not in (None, player.visit):
                    raise NotApplicable(
                        "They have moved on to another page since yours was loaded.\n"
                        "Check where they are now, and try again."
                    )
                COMMANDS[command.name](ctx, player, command)
        except InfrastructureError:
            raise
        except ProbandError as error:
            result.refused[number] = error
        else:
            result.done.append(number)
    return result


def _require_visit(ctx: SessionContext, player: PlayerState) -> Visit:
    """Return the player's visit, or raise `NotApplicable` with the reason why they have none."""
    _require_active(player)
    if visit := Visit.of(ctx, player.number):
        return visit
    if player.parked or player.held:
        raise NotApplicable("They are held." if player.held else "An error has stopped them.")
    if progress.awaited_wave(ctx, player):
        raise NotApplicable("They are between two waves.")
    raise NotApplicable(
        "They are on a waiting page.\nAdvance or remove the participants whom they wait for."
    )


def _require_active(player: PlayerState) -> None:
    if not player.active:
        raise NotApplicable(f'They have ended as "{player.status}".')


def _advance(ctx: SessionContext, player: PlayerState, command: AdminCommand) -> None:
    """Submit the player's page for them.

    The admin's answers count first, then the valid answers in the draft, then the page's
    `on_timeout`.
    """
    visit = _require_visit(ctx, player)
    page, renderer = visit.page, visit.renderer()
    inputs = command.inputs(page.form(visit.draft(), renderer))
    given = {field_of(name) for name in inputs}
    form, defaults = page.form({**visit.draft(), **inputs}, renderer), dict(page.defaults(renderer))
    errors = form.check().errors if given else {}
    checked = keep_valid_answers(form, defaults)
    lost = given & form.shown().keys() - checked.answers.keys()
    wrong = {n: text for n, text in errors.items() if n in inputs or lost}
    if wrong or lost:
        lines = [f"{name}: {text}" for name, text in wrong.items()]
        raise NotApplicable("\n".join(lines) or f"The page does not take {quoted(sorted(lost))}.")
    unanswered = [
        name
        for name, field_result in form.shown().items()
        if name not in defaults and field_result.question.required
        if name not in checked.answers or field_result.errors
    ]
    if unanswered and not command.leave_blank:
        raise NotApplicable(
            f"They have no answer to {quoted(unanswered)}.\nGive one, or choose to leave it blank."
        )
    checked = keep_valid_answers(form, dict.fromkeys(unanswered) | defaults)
    checked = replace(checked, notes=checked.notes | {f"{page.name}__advanced": True})
    # Study code that looks at player.timed_out expects it wherever on_timeout has answered.
    timed_out = not defaults.keys().isdisjoint(checked.defaults)
    ctx.tx.drafts.put(player, form.typed)
    visit.accept(checked, ValueSource.DRAFT, timed_out, given)


def _send_back(ctx: SessionContext, player: PlayerState, command: AdminCommand) -> None:
    visit = _require_visit(ctx, player)
    if visit.earlier() is None:
        raise NotApplicable(
            "There is no page to go back to: code, a wait or a timed page lies between.\n"
            "Correct the value instead."
        )
    visit.rewind()


def _message(ctx: SessionContext, player: PlayerState, command: AdminCommand) -> None:
    if not (text := command.text.strip()):
        raise NotApplicable("The message is empty.")
    if not player.human:
        raise NotApplicable("An agent reads no messages.")
    payload = payloads.Messaged(text=text, after=player.message)
    ctx.emit(EventKind.MESSAGED, player.key, player.position, payload, player.number)


def _hold(ctx: SessionContext, player: PlayerState, command: AdminCommand) -> None:
    _require_active(player)
    if not player.human:
        raise NotApplicable("An agent cannot be held.")
    if command.page:
        session_controls.require_page(ctx.plan, command.page)
    ctx.emit(EventKind.HOLD_SET, player.key, player.position, payloads.HoldSet(page=command.page))


def _release(ctx: SessionContext, player: PlayerState, command: AdminCommand) -> None:
    """Lift the player's own hold, and let them go on if they are waiting before a page."""
    if not player.held and player.hold is None:
        raise NotApplicable("They are not held.")
    # If they are held here for another reason, their own hold for a later page stays.
    if player.hold is not None and (not player.held or player.hold in ("", player.position.step)):
        ctx.emit(EventKind.HOLD_SET, player.key, player.position, payloads.HoldSet(page=None))
    if player.held and player.position.step in ctx.plan_of(player.number).pages:
        FlowRunner(ctx, player.number).release_hold()


def _remove(ctx: SessionContext, player: PlayerState, command: AdminCommand) -> None:
    _require_active(player)
    end_player(ctx, player.number, ctx.plan_of(player.number).ending(REMOVED))


def _replace(ctx: SessionContext, player: PlayerState, command: AdminCommand) -> None:
    """Seat an agent in the player's place, and remove the player unless they have left."""
    agents = ctx.plan_of(player.number).study.agents
    if command.agent not in agents:
        hint = did_you_mean(
            command.agent, agents, f"Its agents are: {', '.join(agents) or 'none'}."
        )
        raise NotApplicable(f'The study has no agent "{command.agent}".{hint}')
    members = membership.members(ctx, player.group) if player.group else []
    others = [other for other in members if other.number != player.number]
    if len(others) == len(members) or not any(other.active for other in others):
        raise NotApplicable("No group needs them.\nRemove them instead.")
    if not player.left:
        _remove(ctx, player, command)
    membership.replace(ctx, ctx.player(player.number), command.agent)


def _retry(ctx: SessionContext, player: PlayerState, command: AdminCommand) -> None:
    """Retry a parked player, and everyone whom the same error parked there at the same time."""
    if player.parked is None:
        raise NotApplicable("No error has stopped them.")
    log = ctx.tx.log
    stopped = log.event(player.parked)
    for number in ctx.tx.state.parked(player.session):
        other = ctx.player(number)
        if other.parked and other.position == player.position:
            event = log.event(other.parked)
            if (event.time, event.payload.get("error")) == (
                stopped.time,
                stopped.payload.get("error"),
            ):
                recovery.retry(ctx, number)


def _pay(ctx: SessionContext, player: PlayerState, command: AdminCommand) -> None:
    """Add an amount of money to the player's payment, or take it off if it is negative."""
    if not player.human:
        raise NotApplicable("An agent is not paid.")
    coin, amounts = (
        smallest_coin(ctx.plan.study.rates.currency),
        possible_readings(command.text).values(),
    )
    amount = min(amounts, default=Decimal(0))
    if len(set(amounts)) != 1 or not 0 < abs(amount) < _LARGEST_AMOUNT or amount % coin:
        raise NotApplicable(
            f'"{command.text[:40]}" is not an amount to add.\n'
            f"Write it like {250 * coin}, or {-250 * coin} to take it off."
        )
    ctx.emit(EventKind.ADJUSTED, player.key, player.position, payloads.Adjusted(amount=str(amount)))


COMMANDS: dict[str, Callable[[SessionContext, PlayerState, AdminCommand], None]] = {
    "advance": _advance,
    "back": _send_back,
    "message": _message,
    "hold": _hold,
    "release": _release,
    "remove": _remove,
    "replace": _replace,
    "retry": _retry,
    "correct": corrections.correct,
    "pay": _pay,
    "open_wave": lambda ctx, player, command: progress.open_early(ctx, player),
}
_NEED_SAME_VISIT = ("advance", "back")
