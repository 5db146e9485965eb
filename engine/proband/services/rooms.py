"""Sets up rooms and runs sessions in them. Each function is one transaction."""

from collections.abc import Collection, Sequence

from proband.core.errors import ProbandError
from proband.runtime.admin.interventions import require_player
from proband.runtime.engine import Engine
from proband.runtime.rooms import management
from proband.runtime.sessions.lifecycle import SessionOptions
from proband.services.actor import Actor
from proband.services.settings_check import try_settings
from proband.store.accounts.activity import ActivityKind
from proband.store.database import Database
from proband.store.events import Cause
from proband.study.loading.plan import Plan


def create(db: Database, room: str, seats: Sequence[str], keyed: bool, actor: Actor) -> None:
    """Create a room. With `keyed`, each seat's link holds a secret key."""
    with db.write() as tx:
        management.create(tx, room, seats, keyed)
        actor.record(tx, ActivityKind.ROOM, f'created the room "{room}"')


def set_seats(db: Database, room: str, seats: Sequence[str], actor: Actor) -> None:
    """Replace the room's list of seats. A seat that is in use cannot be taken away."""
    with db.write() as tx:
        management.set_seats(tx, room, seats)
        actor.record(tx, ActivityKind.ROOM, f'changed the seats of the room "{room}"')


def change_link(db: Database, room: str, seat: str, revoke: bool, actor: Actor) -> None:
    """Make a seat's link stop working, and give the seat a new one unless `revoke` is set."""
    with db.write() as tx:
        management.rekey(tx, room, seat, revoke)
        actor.record(tx, ActivityKind.ROOM, f'changed a link of the room "{room}"')


def delete(db: Database, room: str, actor: Actor) -> None:
    """Delete a room. Its sessions keep their data."""
    with db.write() as tx:
        management.delete(tx, room)
        actor.record(tx, ActivityKind.ROOM, f'deleted the room "{room}"')


def start_session(
    engine: Engine,
    room: str,
    plan: Plan,
    options: SessionOptions,
    seats: Collection[str],
    uneven: bool,
    actor: Actor,
) -> str:
    """Open a session with one participant at each of these seats, and return its name.

    Unless `uneven` is True, the seats must fill whole groups.
    """
    agents_fill_seats = any(match.fill or match.agents for match in plan.matches.values())
    size = plan.group_size_with(options.settings)
    if len(seats) % size and not agents_fill_seats and not uneven:
        raise ProbandError(
            f"The study has groups of {size}, so of these {len(seats)}, "
            f"{len(seats) % size} would be left over.\n"
            "Untick seats, or allow that some are left over."
        )
    try_settings(plan, options.settings)
    session = management.start(engine, room, plan, options, seats)
    actor.record_alone(
        engine.db,
        ActivityKind.SESSION,
        f'opened the session "{session}" in the room "{room}"',
        session,
    )
    return session


def open_unattended(
    engine: Engine, room: str, plan: Plan, options: SessionOptions, idle: float, actor: Actor
) -> str:
    """Open a session that anyone can start at any seat, and return its name.

    A seat resets after `idle` seconds without use.
    """
    try_settings(plan, options.settings)
    session = management.open_unattended(engine, room, plan, options, idle)
    actor.record_alone(
        engine.db,
        ActivityKind.SESSION,
        f'opened the session "{session}" in the room "{room}"',
        session,
    )
    return session


def clear(engine: Engine, room: str, actor: Actor) -> None:
    """Blank every screen of the room, and remove whoever is still taking part."""
    management.clear(engine, room)
    actor.record_alone(engine.db, ActivityKind.ROOM, f'cleared the room "{room}"')


def add_participant(
    engine: Engine, room: str, session: str, seat: str, key: str | None, actor: Actor
) -> int:
    """Admit a late arrival at a vacant seat, and return their number."""
    with engine.writing(session, Cause.ADMIN) as ctx:
        number = management.add_late(ctx, room, seat, key)
        actor.record(
            ctx.tx, ActivityKind.INTERVENTION, f'added participant {number} to "{session}"', session
        )
    return number


def move_participant(
    engine: Engine, room: str, session: str, number: int, seat: str, actor: Actor
) -> None:
    """Move a participant to a vacant seat, as when their computer has failed."""
    with engine.writing(session, Cause.ADMIN) as ctx:
        management.move(ctx, room, require_player(ctx.tx, ctx.session, number), seat)
        actor.record(
            ctx.tx,
            ActivityKind.INTERVENTION,
            f'moved participant {number} of "{session}" to another seat',
            session,
        )
