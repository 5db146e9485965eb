"""What time does to players: deadlines, absence, and outages that must not count."""

from proband.runtime.pages import Visit
from proband.runtime.parking import Resume, park
from proband.runtime.turn import Turn
from proband.store.events import Cause, Kind
from proband.store.state import Deadline, PlayerState
from proband.store.transaction import Transaction
from proband.study import limits
from proband.study.errors import StudyError
from proband.study.plan import Plan
from proband.study.units import SESSION

PULSE_SECONDS = 1.0
OUTAGE_SECONDS = 5.0
"""A running server that has been silent for this long was asleep, stuck or unable to write."""


def is_behind(turn: Turn, player: PlayerState) -> bool:
    """Whether `catch_up` has something to do. Raises StudyError if `until` fails."""
    visit = Visit.of(turn, player.number)
    return bool(visit and (_due(turn, player) or _is_over(visit)))


def catch_up(turn: Turn, number: int) -> None:
    """Move a player past every page that is over."""
    cause = turn.cause
    for _ in range(limits.STEPS_WITHOUT_PAGE):
        visit = Visit.of(turn, number)
        if visit is None:
            break
        deadline = _due(turn, visit.player)
        if deadline and return_lost_time(turn.tx, turn.plan, turn.now, OUTAGE_SECONDS):
            continue
        try:
            if not deadline and not _is_over(visit):
                break
            turn.cause = Cause.CLOCK
            with turn.attempt():
                _fire(visit, deadline)
        except StudyError as error:
            park(turn, number, visit.at, Resume.SHOW, error)
    else:
        step = turn.plan.nodes[turn.player(number).position.step].step
        endless = step.mistake(f"{step} is over at once, in a loop that never ends.\nCheck until=.")
        park(turn, number, turn.player(number).position, Resume.SHOW, endless)
    turn.cause = cause


def return_lost_time(tx: Transaction, plan: Plan, now: float, tolerance: float) -> bool:
    """Give running clocks the time for which no server ran, if that is above `tolerance`."""
    pulse = tx.presence.pulse(plan.name)
    if pulse is None or now - pulse <= tolerance:
        return False
    tx.presence.beat(plan.name, now)
    returned = False
    # The pulse rests while no clock runs, so an outage begins no earlier than the oldest clock.
    for name, oldest in tx.state.oldest_clocks(plan.name).items():
        session = tx.state.session(name)
        if session and now - max(pulse, oldest) > tolerance:
            turn = Turn(tx, plan, session, now, Cause.SERVER)
            turn.emit(Kind.TIME_RETURNED, SESSION, payload={"since": pulse})
            returned = True
    return returned


def mark_present(turn: Turn, number: int) -> None:
    player, idle = turn.player(number), turn.plan.study.idle
    if player.gone and player.active:
        turn.emit(Kind.RETURNED, player.key, player.position)
        if idle is not None:
            turn.tx.presence.watch(player.session, number, turn.now + idle)


def mark_gone(turn: Turn, number: int) -> None:
    player = turn.player(number)
    turn.tx.presence.forget(player.session, number)
    if player.active and not player.gone and turn.plan.study.idle is not None:
        turn.emit(Kind.GONE, player.key, player.position)


def _due(turn: Turn, player: PlayerState) -> Deadline | None:
    deadlines = turn.tx.state.deadlines(player.session, player.key)
    return deadlines[0] if deadlines and deadlines[0].due <= turn.now else None


def _is_over(visit: Visit) -> bool:
    return visit.page.until is not None and visit.page.is_over(visit.voice())


def _fire(visit: Visit, deadline: Deadline | None) -> None:
    if deadline is None or deadline.position == visit.at:
        visit.run_out(timed_out=bool(deadline and not deadline.fixed))
        return
    block = visit.turn.plan.nodes.get(deadline.position.step)
    if block and block in visit.node.ancestors():
        visit.run_out(block)
    else:  # An edit has taken the block from around them.
        visit.turn.emit(Kind.CLOCK_STOPPED, deadline.unit, deadline.position)
