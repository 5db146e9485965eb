"""Lets the experimenter step into a running session. Each function is one transaction."""

from collections.abc import Mapping
from typing import Any

from proband.core.errors import ProbandError
from proband.runtime.admin import interventions, session_controls, study_actions
from proband.runtime.admin.commands import AdminCommand
from proband.runtime.admin.interventions import BatchResult
from proband.runtime.claims.review import review
from proband.runtime.engine import Engine
from proband.services.actor import Actor
from proband.store.accounts.activity import ActivityKind
from proband.store.events import Cause
from proband.study.text.renderer import UNSET

_CLEARER = {"pay": "correct the payment", "correct": "correct a value"}


def intervene(
    engine: Engine,
    session: str,
    command: AdminCommand,
    visits: Mapping[int, int | None] | None,
    actor: Actor,
) -> BatchResult:
    """Carry out a command for some participants, and return for whom it was done or refused.

    `visits` maps each participant's number to the visit that the experimenter saw, so that nobody
    is advanced past a page that the experimenter did not mean. None means all active people.
    """
    with engine.writing(session, Cause.ADMIN) as ctx:
        if visits is None:
            visits = {one.number: None for one in ctx.tx.state.active(session) if one.human}
        if not visits:
            raise ProbandError("No participant is selected.\nTick at least one in the list.")
        result = interventions.intervene(ctx, command, visits)
        if result.done:
            whom = f"participant{'s' * (len(result.done) > 1)} {', '.join(map(str, result.done))}"
            what = f'used "{_CLEARER.get(command.name, command.name)}" on {whom} of "{session}"'
            actor.record(ctx.tx, ActivityKind.INTERVENTION, what, session)
    return result


def change_hold(
    engine: Engine, session: str, page: str, change: str, key: str | None, actor: Actor
) -> None:
    """Change whether everyone waits before a page.

    `change` is "hold" to make them wait, "pass" to let through those who wait now and keep the
    hold, or "lift" to end it.
    """
    with engine.writing(session, Cause.ADMIN) as ctx:
        session_controls.log_command(ctx, change, key, page=page)
        others = [other for other in ctx.session.holds if other != page]
        if change == "pass":
            session_controls.let_through(ctx, page)
        else:
            session_controls.set_holds(ctx, [*others, page] if change == "hold" else others)
        actor.record(
            ctx.tx, ActivityKind.INTERVENTION, f'changed the session "{session}": holds', session
        )


def add_participant(
    engine: Engine, session: str, label: str | None, key: str | None, actor: Actor
) -> int:
    """Admit one more participant, even to a full or closed session, and return their number."""
    with engine.writing(session, Cause.ADMIN) as ctx:
        number = session_controls.add_late(ctx, key, label)
        actor.record(
            ctx.tx, ActivityKind.INTERVENTION, f'added participant {number} to "{session}"', session
        )
    return number


def press_button(
    engine: Engine,
    session: str,
    action: str,
    command: AdminCommand,
    actor: Actor,
    item: Any = UNSET,
) -> None:
    """Press one of the study's own buttons. `item` picks the row of an action with `each=`."""
    with engine.writing(session, Cause.ADMIN) as ctx:
        study_actions.press(ctx, study_actions.token_of(ctx, action, item), command)
        actor.record(
            ctx.tx,
            ActivityKind.INTERVENTION,
            f'pressed a button of the study in "{session}"',
            session,
        )


def review_item(
    engine: Engine, session: str, collection: str, item: int, passed: bool, actor: Actor
) -> None:
    """Pass a contribution on to other participants, or take it out of its collection."""
    with engine.writing(session, Cause.ADMIN) as ctx:
        review(ctx, collection, item, passed)
        actor.record(
            ctx.tx,
            ActivityKind.INTERVENTION,
            f'{"passed" if passed else "rejected"} an item of "{session}"',
            session,
        )
