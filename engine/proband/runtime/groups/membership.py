"""Forms a group, seats agents, and applies a group's rule for dropouts.

`lobby` calls `form_group`. `waiting` calls `drop` and `handle_leavers` when a group waits for
someone who is gone or has left. Each player who is seated here goes on through a `FlowRunner`.
"""

from collections.abc import Iterable, Iterator, Sequence

from proband.core.errors import UsageError, did_you_mean
from proband.core.ids import SESSION, group_key, group_number, player_key
from proband.core.position import Position, Scope, parse_scope
from proband.core.statuses import DROPPED, PARTNER_LEFT
from proband.runtime.context import SessionContext
from proband.runtime.flow.ending import end_player
from proband.runtime.flow.runner import FlowRunner
from proband.runtime.flow.step_reader import RuntimeStepReader
from proband.runtime.groups import leaving
from proband.store import payloads
from proband.store.events import EventKind, ValueSource
from proband.store.queries.groups import WaitingPlace
from proband.store.queries.state import PlayerState
from proband.study.loading.order import is_before
from proband.study.steps.base import Node
from proband.study.steps.flow import End
from proband.study.steps.waiting import POLICIES


def can_still_arrive(ctx: SessionContext, player: PlayerState, at: Position) -> bool:
    """Return True if the player is active and the position `at` still lies ahead of them."""
    nodes = ctx.plan_of(player.number).nodes
    node, scope = nodes.get(player.position.step), player.position.scope
    if not player.active:
        return False
    if node is None or (player.parked and player.position == at):
        return True

    def order(shuffle: Node) -> list[str]:
        return list(RuntimeStepReader(ctx, player.number, shuffle, scope).recall("plan"))

    return at.step in nodes and is_before(node, scope, nodes[at.step], at.scope, order)


def members(ctx: SessionContext, group: int) -> list[PlayerState]:
    """Return the members whom a group still counts on: those not replaced or unseated."""
    seats = ctx.tx.groups.members(ctx.session.name, group)
    return [ctx.player(seat.number) for seat in seats if seat.out is None]


def others(ctx: SessionContext, place: WaitingPlace, gone: bool) -> Iterator[PlayerState]:
    """Yield the active players of a place's group or session who are somewhere else.

    Yield only those who are present, or with `gone`, only those who are gone.
    """
    if (group := group_number(place.unit)) is None:
        return ctx.tx.state.elsewhere(ctx.session.name, place.pool, place.at, gone)
    rest = (p for p in members(ctx, group) if (p.pool, p.position) != place)
    return (player for player in rest if player.active and player.gone == gone)


def drop(ctx: SessionContext, players: Iterable[PlayerState]) -> None:
    """End the study of these players with the status "dropped", unless they are parked."""
    for player in list(players):
        # A parked player was stopped by an error in the study, and is not to blame.
        if not player.parked:
            end_player(ctx, player.number, ctx.plan_of(player.number).ending(DROPPED))


def form_group(
    ctx: SessionContext,
    at: Position,
    seats: Sequence[tuple[str | None, int | str]],
    within: Sequence[str],
) -> None:
    """Log a new group, and move its members on past the `Match`.

    Each seat is a role with a player's number or an agent's name. An agent is created here, and
    starts with the first player's loop counters and values for `within`.
    """
    first = ctx.player(next(who for _, who in seats if isinstance(who, int)))
    node = ctx.plan_of(first.number).nodes[at.step]
    inherited = [(first, [*within, *_loop_names(ctx, node)])]
    numbers = [
        who if isinstance(who, int) else _new_agent(ctx, who, inherited, node, _clocks(ctx, first))
        for _, who in seats
    ]
    group = ctx.session.groups + 1
    for number in numbers:
        if (earlier := ctx.player(number).group) is not None:
            ctx.changed_units[group_key(earlier)] = None
    taken = [[number, role] for number, (role, _) in zip(numbers, seats, strict=True)]
    ctx.emit(EventKind.MATCHED, group_key(group), at, payloads.Matched(seats=taken))
    for number in numbers:
        if node.step.name:
            ctx.set(player_key(number), at, {node.step.name: group}, ValueSource.ASSIGNED)
    for number in numbers:
        FlowRunner(ctx, number).leave_waiting_step(node, at.scope)


def handle_leavers(
    ctx: SessionContext, group: int, at: Position, waiting: Sequence[PlayerState]
) -> bool:
    """Apply the group's `dropout=` rule to the members who left before they reached `at`.

    The rule ends the study for those who are `waiting`, goes on without the leavers, or seats
    stand-ins. Return True if the group goes on.
    """
    if ctx.plan.has_on_leave and not leaving.run_for_new_leavers(ctx, group):
        return False
    seated = members(ctx, group)
    leavers = [p for p in seated if p.left and p.group == group and not _had_passed(ctx, p, at)]
    if not leavers:
        return True
    policy = dropout_policy(ctx, group)
    # A model that has failed would fail again, and its group was not told to go on without it.
    failed = any(leaver.agent == policy and leaver.kind == "llm" for leaver in leavers)
    if policy == "end" or failed or all(player.left for player in seated if player.primary):
        for player in waiting:
            end_player(ctx, player.number, ctx.plan_of(player.number).ending(PARTNER_LEFT))
        return False
    for leaver in leavers:
        # A script that has left would only leave again.
        if policy == "continue" or (leaver.kind == "script" and not leaver.primary):
            ctx.emit(
                EventKind.UNSEATED, group_key(group), at, payloads.Unseated(player=leaver.number)
            )
        else:
            replace(ctx, leaver, policy)
    return True


def dropout_policy(ctx: SessionContext, group: int) -> str:
    """Return the `dropout=` of the group's `Match`: "end", "continue" or an agent's name."""
    seat = ctx.tx.groups.members(ctx.session.name, group)[0]
    match = ctx.plan_of(seat.number).matches.get(seat.matched.step)
    return match.dropout if match else POLICIES[0]


def replace(ctx: SessionContext, leaver: PlayerState, agent: str) -> None:
    """Create a stand-in for a leaver, and start it from where they left.

    It takes over their seats, their blocks' clocks, and their variables except personal ones.
    """
    plan, ended = ctx.plan_of(leaver.number), ctx.tx.log.event(leaver.visit).read(payloads.Ended)
    node, scope = _origin(ctx, leaver)
    lost = _time_given_back(ctx, leaver)
    clocks = [(Position(s, parse_scope(text)), due + lost) for s, text, due in ended["clocks"]]
    number = _new_agent(ctx, agent, [(leaver, _inheritable_names(ctx, leaver))], node, clocks)
    _hand_over(ctx, leaver, number, leaver.group or 0, Position(node.id, scope))
    runner = FlowRunner(ctx, number)
    if not isinstance(node.step, End) or node.parent is plan.root:
        runner.enter(node, scope)
    elif node.parent and node.parent.step.kind in ("page", "call"):
        runner.enter(node.parent, scope)  # It timed out, so the stand-in must do it again.
    else:
        runner.leave(node, scope)


def join_cohort(
    ctx: SessionContext, cohort: int, leaver: PlayerState, agent: str, beside: PlayerState
) -> None:
    """Put an agent in a leaver's place in the cohort, starting at the lobby where `beside` waits.

    The smaller group that the leaver was in has its own rule for dropouts, and is not changed.
    """
    node = ctx.plan.nodes[beside.position.step]
    place = [*_loop_names(ctx, node), *ctx.plan.matches[node.id].within]
    own = [name for name in _inheritable_names(ctx, leaver) if name not in place]
    number = _new_agent(ctx, agent, [(leaver, own), (beside, place)], node, _clocks(ctx, beside))
    _hand_over(ctx, leaver, number, cohort, beside.position)
    FlowRunner(ctx, number).enter(node, beside.position.scope)


def _time_given_back(ctx: SessionContext, leaver: PlayerState) -> float:
    """Return by how many seconds pauses and outages have moved deadlines since the player left."""
    kinds, total, paused = (EventKind.PAUSED, EventKind.UNPAUSED, EventKind.TIME_RETURNED), 0.0, 0.0
    for event in ctx.tx.log.of_kinds(leaver.session, SESSION, *kinds):
        if event.kind == EventKind.PAUSED:
            paused = event.time
        elif event.seq > leaver.visit:
            outage = event.kind == EventKind.TIME_RETURNED
            total += event.time - (
                max(event.read(payloads.TimeReturned)["since"], leaver.ended or 0)
                if outage
                else paused
            )
    return total


def _hand_over(
    ctx: SessionContext, leaver: PlayerState, agent: int, group: int, at: Position
) -> None:
    """Log that the agent takes the leaver's seat in `group` and in the cohorts around it."""
    steps = [step for steps in ctx.plan.cohorts.values() for step in steps]
    seats = [s for step in steps for s in ctx.tx.groups.seats(leaver.session, leaver.number, step)]
    around = {seat.group for seat in seats if not seat.replaced and seat.group < group}
    payload = payloads.Replaced(player=leaver.number, by=agent, groups=[*sorted(around), group])
    ctx.emit(EventKind.REPLACED, group_key(group), at, payload)


def _origin(ctx: SessionContext, leaver: PlayerState) -> tuple[Node, Scope]:
    """Return the step and scope at which a member of a group was when they left."""
    step, scope = ctx.tx.log.event(leaver.visit).read(payloads.Ended)["from"]
    plan = ctx.plan_of(leaver.number)
    return plan.nodes.get(step) or plan.root.branches[0][-1], parse_scope(scope)


def _had_passed(ctx: SessionContext, leaver: PlayerState, at: Position) -> bool:
    node = ctx.plan_of(leaver.number).nodes.get(at.step)
    return node is None or is_before(node, at.scope, *_origin(ctx, leaver))


def _inheritable_names(ctx: SessionContext, player: PlayerState) -> list[str]:
    """Return the names of the player's variables that a stand-in may inherit."""
    names = ctx.tx.variables.names(player.session, player.key)
    return [name for name in names if name not in ctx.plan_of(player.number).personal]


def _loop_names(ctx: SessionContext, node: Node) -> list[str]:
    """Return the names of the variables that place a player in the loops and shuffles at `node`."""
    frames = [outer for outer in node.ancestors() if outer.step.frame]
    loops = [outer.step.loop for outer in frames if outer.step.loop]
    names = [f"{loop}{part}" for loop in loops for part in ("", "__key", "__order")]
    return names + [f"{outer.id}__plan" for outer in frames]


def _clocks(ctx: SessionContext, player: PlayerState) -> list[tuple[Position, float]]:
    return [(d.position, d.due) for d in ctx.deadlines(player.number)]


def join_agent(
    ctx: SessionContext,
    name: str,
    language: str,
    cell: int | None,
    simulated: bool = False,
    beside: int = 0,
) -> int:
    """Add an agent to the session, and return its number. The caller starts it on a step.

    `simulated` marks an agent that takes part in its own right, as a simulation's participant.
    The agent follows the same version of the study as the player `beside`.
    """
    number, kind = ctx.session.joined + 1, ctx.plan_of(beside).study.agents[name].kind
    who: dict[str, object] = {"kind": kind, "agent": name, "language": language}
    if kind == "llm" and ctx.session.stand_ins:
        who |= {"kind": "script", "stand_in": True}
    if cell is not None:
        who |= {"cell": cell, "simulated": simulated}
    version = ctx.version_of(beside) if beside and ctx.mixes_versions else None
    ctx.emit(EventKind.JOINED, player_key(number), payload=who, version=version)
    ctx.tx.tokens.issue(ctx.session.name, number, None)
    return number


def _new_agent(
    ctx: SessionContext,
    name: str,
    source_players: Sequence[tuple[PlayerState, Sequence[str]]],
    node: Node,
    clocks: Sequence[tuple[Position, float]],
) -> int:
    """Create an agent that will start at `node`, and return its number.

    `source_players` pairs each player with the names of the variables that the agent inherits from
    them. Of `clocks`, it gets those that belong to a `Block` around `node`.
    """
    first = source_players[0][0]
    agents = ctx.plan_of(first.number).study.agents
    if name not in agents:
        hint = did_you_mean(str(name), agents, "Add it to Study(agents={...}).")
        raise UsageError(f'seats the agent "{name}", which does not exist.{hint}')
    number = join_agent(ctx, name, first.language, first.cell, beside=first.number)
    unit = player_key(number)
    for source_player, names in source_players:
        ctx.emit(
            EventKind.INHERITED,
            unit,
            payload={"from": source_player.key, "names": sorted(set(names))},
        )
    blocks = {outer.id for outer in node.ancestors() if outer.step.kind == "block"}
    for position, due in clocks:
        if position.step in blocks:
            ctx.emit(EventKind.CLOCK_SET, unit, position, payloads.ClockSet(due=due, fixed=False))
    return number
