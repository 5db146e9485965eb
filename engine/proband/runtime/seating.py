"""Forming a group, seating agents, and what a group does about someone who has left."""

from collections.abc import Iterable, Iterator, Sequence

from proband.runtime.glance import Glance
from proband.runtime.turn import Turn
from proband.runtime.walker import Walker
from proband.store.events import Kind, Source
from proband.store.groups import Gate
from proband.store.state import PlayerState
from proband.study.errors import Misuse, did_you_mean
from proband.study.order import is_before
from proband.study.position import Position, parse_scope
from proband.study.steps.base import Node
from proband.study.steps.flow import DROPPED, PARTNER_LEFT, End
from proband.study.steps.together import POLICIES
from proband.study.units import group_key, player_key


def can_still_arrive(turn: Turn, player: PlayerState, at: Position) -> bool:
    node, scope = turn.plan.nodes.get(player.position.step), player.position.scope
    if not player.active:
        return False
    if node is None or (player.parked and player.position == at):
        return True

    def order(shuffle: Node) -> list[str]:
        return list(Glance(turn, player.number, shuffle, scope).recall("plan"))

    return is_before(node, scope, turn.plan.nodes[at.step], at.scope, order)


def members(turn: Turn, group: int) -> list[PlayerState]:
    """Those whom a group still counts on."""
    seats = turn.tx.groups.members(turn.session.name, group)
    return [turn.player(seat.number) for seat in seats if seat.out is None]


def others(turn: Turn, gate: Gate, gone: bool) -> Iterator[PlayerState]:
    """The active players of a gate's unit who are not at it."""
    unit = gate.pool.partition("|")[0]
    if unit[0] != "g":
        return turn.tx.state.elsewhere(turn.session.name, gate.pool, gate.at, gone)
    rest = (p for p in members(turn, int(unit[1:])) if (p.pool, p.position) != gate)
    return (player for player in rest if player.active and player.gone == gone)


def drop(turn: Turn, players: Iterable[PlayerState]) -> None:
    for player in list(players):
        # Someone who is parked has been kept waiting by us.
        if not player.parked:
            Walker(turn, player.number).eject(turn.plan.ending(DROPPED))


def form_group(
    turn: Turn, at: Position, seats: Sequence[tuple[str | None, int | str]], within: Sequence[str]
) -> None:
    """Seat players, given by number, and agents, given by name; then let them all go on."""
    node = turn.plan.nodes[at.step]
    first = turn.player(next(who for _, who in seats if isinstance(who, int)))
    names = list(within)
    for outer in node.ancestors():
        names += [
            f"{outer.id}__plan",
            *(v.name for v in turn.plan.variables(outer) if outer.step.loop),
        ]
        names += [f"{outer.step.loop}__key"] if outer.step.loop else []
    deadlines = turn.tx.state.deadlines(first.session, first.key)
    clocks = [(d.position, d.due) for d in deadlines]
    numbers = [
        who if isinstance(who, int) else _new_agent(turn, who, first, names, node, clocks)
        for _, who in seats
    ]
    group = turn.session.groups + 1
    for number in numbers:
        if (earlier := turn.player(number).group) is not None:
            turn.touched[group_key(earlier)] = None
    taken = [[number, role] for number, (role, _) in zip(numbers, seats, strict=True)]
    turn.emit(Kind.MATCHED, group_key(group), at, {"seats": taken})
    for number in numbers:
        if node.step.name:
            turn.set(player_key(number), at, {node.step.name: group}, Source.ASSIGNED)
    for number in numbers:
        Walker(turn, number).pass_gate(node, at.scope)


def handle_leavers(turn: Turn, group: int, at: Position, waiting: Sequence[PlayerState]) -> bool:
    """Apply a group's dropout policy where it needs everyone. Says whether it goes on."""
    seated = members(turn, group)
    leavers = [player for player in seated if player.left]
    if not leavers:
        return True
    policy = dropout_policy(turn, group)
    if policy == "end" or all(player.left for player in seated if player.human):
        for player in waiting:
            Walker(turn, player.number).eject(turn.plan.ending(PARTNER_LEFT))
        return False
    for leaver in leavers:
        # An agent that has left would only leave again.
        if policy == "continue" or not leaver.human:
            turn.emit(Kind.UNSEATED, group_key(group), at, {"player": leaver.number})
        else:
            replace(turn, leaver, policy)
    return True


def dropout_policy(turn: Turn, group: int) -> str:
    step = turn.tx.groups.members(turn.session.name, group)[0].matched.step
    return turn.plan.matches[step].dropout if step in turn.plan.matches else POLICIES[0]


def replace(turn: Turn, leaver: PlayerState, agent: str) -> None:
    """A new participant takes the leaver's seats, place, clocks and non-personal values."""
    plan, session = turn.plan, turn.session.name
    ended = turn.tx.log.event(leaver.visit).payload
    step, scope = ended["from"]
    node = plan.nodes.get(step) or plan.root.branches[0][-1]
    names = [n for n in turn.tx.facts.names(session, leaver.key) if n not in plan.personal]
    clocks = [(Position(step, parse_scope(scope)), due) for step, scope, due in ended["clocks"]]
    number = _new_agent(turn, agent, leaver, names, node, clocks)
    cohorts = [step for steps in plan.cohorts.values() for step in steps]
    seats = [
        seat for step in cohorts for seat in turn.tx.groups.seats(session, leaver.number, step)
    ]
    groups = sorted({leaver.group or 0, *(seat.group for seat in seats if not seat.replaced)})
    payload = {"player": leaver.number, "by": number, "groups": groups}
    turn.emit(
        Kind.REPLACED, group_key(leaver.group or 0), Position(node.id, parse_scope(scope)), payload
    )
    walker = Walker(turn, number)
    if not isinstance(node.step, End) or node.parent is plan.root:
        walker.enter(node, parse_scope(scope))
    elif node.parent and node.parent.step.kind in ("page", "call"):
        walker.enter(node.parent, parse_scope(scope))  # It ran out, and still wants its answers.
    else:
        walker.leave(node, parse_scope(scope))


def _new_agent(
    turn: Turn,
    name: str,
    donor: PlayerState,
    names: Sequence[str],
    node: Node,
    clocks: Sequence[tuple[Position, float]],
) -> int:
    agents = turn.plan.study.agents
    if name not in agents:
        cure = did_you_mean(str(name), agents, "Add it to Study(agents={...}).")
        raise Misuse(f'seats the agent "{name}", which does not exist.{cure}')
    number = turn.session.joined + 1
    unit = player_key(number)
    who = {"kind": agents[name].kind, "agent": name, "language": donor.language}
    turn.emit(Kind.JOINED, unit, payload=who)
    turn.emit(Kind.INHERITED, unit, payload={"from": donor.key, "names": sorted(set(names))})
    turn.tx.tokens.issue(donor.session, number, None)
    blocks = {outer.id for outer in node.ancestors() if outer.step.kind == "block"}
    for position, due in clocks:
        if position.step in blocks:
            turn.emit(Kind.CLOCK_SET, unit, position, {"due": due, "fixed": False})
    return number
