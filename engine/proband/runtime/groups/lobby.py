"""Decides when a `Match` forms groups, of whom, and what happens to those who are left over.

`waiting.try_release` calls `MatchHandler` when the lobby may have changed or a player's time in it
is up. `matching` divides the players, and `membership.form_group` logs each group and moves its
members on.
"""

from collections.abc import Sequence
from typing import Any

from proband.core.errors import UsageError
from proband.core.ids import group_number
from proband.core.position import Position
from proband.core.statuses import UNMATCHED
from proband.runtime.context import SessionContext
from proband.runtime.flow.ending import end_player
from proband.runtime.flow.step_context import RuntimeStepContext
from proband.runtime.groups import matching, membership
from proband.runtime.groups.handler import WaitingHandler
from proband.runtime.sessions import presence
from proband.runtime.variables.lookup import Lookup
from proband.store.events import RunKind, ValueSource
from proband.store.queries.groups import WaitingPlace
from proband.store.queries.state import PlayerState
from proband.study.keys import as_list
from proband.study.steps.waiting import POLICIES
from proband.study.text.renderer import ValueOrFunction
from proband.study.units import Player

Seats = list[tuple[str | None, str | None]]
"""For each seat of a group, its role and the name of the agent that takes it, if any."""


class MatchHandler(WaitingHandler):
    """Forms groups of the players in one lobby, and sends away those who are left over."""

    def __init__(self, ctx: SessionContext, place: WaitingPlace) -> None:
        super().__init__(ctx, place)
        self.match = self.plan.matches[place.at.step]
        self.way = self.match.way(self.node)
        """How to match: "arrival", "random", "perfect_stranger" or the author's function."""
        self.cohort = group_number(place.unit)
        self.is_complete = self.cohort is not None or not ctx.session.admits
        """True if nobody new can join: this is a cohort, or the session is full or closed."""
        open_ended = not self.is_complete and ctx.session.size is None
        self.takes_anyone = self.way == "arrival" or (callable(self.way) and open_ended)

    def try_release(self) -> None:
        self._match(expired=None)

    def on_timeout(self, number: int) -> None:
        self._match(expired=number)

    def missing(self) -> int | None:
        if self.takes_anyone:
            return self._missing_for_next_group()
        return None if self.match.within and not self.cohort else super().missing()

    def _match(self, expired: int | None) -> None:
        """Form the groups that are possible. `expired` is a player whose time has just run out.

        A lobby that takes anyone forms a group as soon as it can. Any other waits until everyone is
        there or someone's time is up. Those who are left over then form a smaller group if the
        `Match` has `min_size=`, get agents as partners if it has `fill=`, and otherwise end as
        "unmatched".
        """
        if self.takes_anyone and self._missing_for_next_group() in (0, None):
            self._form_groups()
        nobody_to_come = self.is_complete and not self._anyone_to_come()
        if not (nobody_to_come or expired):
            return
        if not self.takes_anyone:
            self._form_groups(out_of_time=not nobody_to_come)
        self._form_smaller_group(None if nobody_to_come else expired)
        left_over = {player.number: player for player in self.waiting()}
        if nobody_to_come:
            while self.match.fill and (ready := self._ready()) and self._fill_with_agents(ready):
                pass
            self._end_unmatched(self._ready())
        elif expired is not None and expired in left_over:
            ready = sorted(self._ready(), key=lambda player: player.number != expired)
            if not (
                self.match.fill and left_over[expired] in ready and self._fill_with_agents(ready)
            ):
                self._end_unmatched([left_over[expired]])

    def _form_smaller_group(self, expired: int | None) -> None:
        """Seat those who are left over in one group, if they are enough for `min_size=`.

        With a `how=` function, that alone decides who may be together.
        """
        if self.match.min_size is None or callable(self.way):
            return
        numbers = [player.number for player in self._ready()]
        if len(numbers) >= self.match.min_size and expired in (None, *numbers):
            seats = self._seats(self.ctx.player(numbers[0]))
            self._seat(seats[: len(numbers)], numbers)

    def _missing_for_next_group(self) -> int | None:
        """Return how many more players the next group needs.

        Return None unless the `Match` goes by arrival and its seats are constants.
        """
        match, ctx, idle = self.match, self.ctx, self.ctx.plan.study.idle
        if self.way != "arrival" or any(map(callable, (match.size, match.roles, match.agents))):
            return None
        needed = sum(not agent for _, agent in match.seats(match.size, match.roles, match.agents))
        if idle is None:
            return max(0, needed - ctx.tx.groups.count_waiting(ctx.session.name, self.place))
        threshold = presence.here_threshold(ctx, idle)
        return max(0, needed - ctx.tx.groups.count_ready(ctx.session.name, self.place, threshold))

    def _ready(self) -> list[PlayerState]:
        """Return the waiting players who can be matched: not parked, and with their page open."""
        return [p for p in self.waiting() if not p.parked and presence.is_here(self.ctx, p)]

    def _anyone_to_come(self) -> bool:
        """Return True if the lobby should go on waiting for someone.

        This also writes. It replaces a cohort's leavers if the cohort has a stand-in, and it drops
        gone players for whom a person is waiting.
        """
        ctx, at = self.ctx, self.place.at
        first = ctx.tx.groups.first_waiting(ctx.session.name, self.place)
        if first is None:
            return True
        if self.cohort and (policy := membership.dropout_policy(ctx, self.cohort)) not in POLICIES:
            for leaver in (p for p in membership.members(ctx, self.cohort) if p.left and p.primary):
                membership.join_cohort(ctx, self.cohort, leaver, policy, ctx.player(first))

        def belongs(player: PlayerState) -> bool:
            if not (player.primary or self.cohort) or player.cell != ctx.player(first).cell:
                return False
            if not membership.can_still_arrive(ctx, player, at):
                return False
            return all(self._may_share(name, player, first) for name in self.match.within)

        # The gone come first: those who are present may be waiting for them somewhere else.
        absent = [*filter(belongs, membership.others(ctx, self.place, gone=True))]
        if not absent and any(map(belongs, membership.others(ctx, self.place, gone=False))):
            return True
        waiting = self.waiting()
        absent += [player for player in waiting if player.gone]
        if any(player.human and not player.gone for player in waiting):
            membership.drop(ctx, absent)  # After a drop, `settle` asks this lobby again.
        # Someone who has only just closed the page may be reloading it.
        return bool(absent) or len(self._ready()) < len(waiting)

    def _may_share(self, name: str, player: PlayerState, first: int) -> bool:
        """Return True if `player` may yet have the same value for `name` as the player `first`.

        A different value is final only if no code has set it and the player has not gone Back.
        """
        theirs, ours = (
            Lookup(self.ctx, key, self.place.at).find(key, name)
            for key in (player.key, self.ctx.player(first).key)
        )
        is_final = theirs and theirs.source != ValueSource.CODE and not player.rewound
        return not (is_final and theirs and ours) or theirs.text == ours.text

    def _evaluate(self, player: PlayerState, argument: ValueOrFunction) -> Any:
        step = RuntimeStepContext(self.ctx, player.number, self.node, self.place.at.scope)
        return step.evaluate(argument)

    def _seats(self, first: PlayerState) -> Seats:
        """Return the seats of a group, as the `Match`'s arguments give them for this player."""
        arguments = self.match.size, self.match.roles, self.match.agents
        return self.match.seats(*(self._evaluate(first, argument) for argument in arguments))

    def _kept_roles(self, ready: Sequence[PlayerState]) -> matching.Kept:
        """Return the role that each player must keep, if the `Match` has `keep_roles=`."""
        return {player.number: player.role for player in ready} if self.match.keep_roles else {}

    def _form_groups(self, out_of_time: bool = False) -> None:
        self.form_groups([player.number for player in self._ready()], out_of_time)

    def form_groups(self, present: list[int], out_of_time: bool) -> None:
        """Form as many groups as possible from the players numbered in `present`.

        `out_of_time` means that a time limit forces the match while more players may still come.
        Both arguments are logged, so that `proband verify` can call this again.
        """
        here = set(present)
        with self.ctx.replayable(
            RunKind.MATCH, self.place.at, self.place.pool, present, out_of_time
        ):
            while ready := [p for p in self.waiting() if p.number in here and not p.parked]:
                seats = self._seats(ready[0])
                roles = [role for role, agent in seats if not agent]
                groups = self._divide(ready, roles, out_of_time)
                # By arrival, form one group at a time: its seats may depend on its first member.
                for group in groups[:1] if self.way == "arrival" else groups:
                    self._seat(seats[: len(group)] if self.match.min_size else seats, group)
                if not groups or self.way != "arrival":
                    return

    def _divide(
        self, ready: list[PlayerState], roles: matching.Roles, out_of_time: bool
    ) -> list[list[int]]:
        """Divide the players in the `Match`'s way. Each group lists their numbers by seat."""
        ctx, numbers, kept = self.ctx, [player.number for player in ready], self._kept_roles(ready)
        if callable(self.way):
            return self._ask_author(ready, roles)
        if self.way == "arrival":
            return matching.in_order(numbers, roles, kept)
        rng = ctx.draw(self.place.pool, self.place.at, "groups")
        if self.way == "random":
            if out_of_time:  # Those who came last can still wait for more.
                numbers = [n for group in matching.in_order(numbers, roles, kept) for n in group]
            return matching.in_order(rng.sample(sorted(numbers), len(numbers)), roles, kept)
        numbers.sort(key=lambda n: ctx.draw(str(n), Position(self.node.id), "ring").random())
        return matching.strangers(
            numbers, roles, kept, {n: self._past_partners(n) for n in numbers}, rng
        )

    def _ask_author(self, ready: list[PlayerState], roles: matching.Roles) -> list[list[int]]:
        """Call the author's `how=` function, and check the groups that it returns."""
        how: Any = self.way

        def divide(player: Player) -> list[list[Any]]:
            players = [Player(player._data, other.number) for other in ready]
            groups = self.plan.code_timer.call(how, players) or ()
            return [as_list(group, "each group") for group in as_list(groups, "the groups")]

        groups = self._evaluate(ready[0], divide)
        numbers = [[getattr(player, "number", None) for player in group] for group in groups]
        named = [number for group in numbers for number in group]
        known = {player.number for player in ready}
        smallest = min(self.match.min_size or len(roles), len(roles))
        sizes = len(roles) if smallest == len(roles) else f"{smallest} to {len(roles)}"
        fits = all(smallest <= len(group) <= len(roles) for group in numbers)
        if not fits or len(set(named)) < len(named) or not known.issuperset(named):
            raise UsageError(
                f"got {groups!r:.200} from how=.\n"
                f"Return lists of {sizes} of the waiting players, with nobody in two."
            )
        return [[number for number in group if number] for group in numbers]

    def _past_partners(self, number: int) -> set[int]:
        """Return everyone who has been in a group with this player. Cohorts do not count."""
        groups, session = self.ctx.tx.groups, self.ctx.session.name
        cohorts = {step for steps in self.ctx.plan.cohorts.values() for step in steps}
        seats = (seat for seat in groups.seats(session, number) if seat.matched.step not in cohorts)
        return {other.number for seat in seats for other in groups.members(session, seat.group)}

    def _fill_with_agents(self, ready: list[PlayerState]) -> bool:
        """Form one group of the first ready player, any others who fit, and agents.

        Return False if the first player fits no seat, or is an agent that was seated for others.
        """
        seats, numbers = self._seats(ready[0]), [ready[0].number]
        roles = [role for role, agent in seats if not agent]
        for player in ready[1 : len(roles)]:
            if self.way != "perfect_stranger" or self._past_partners(player.number).isdisjoint(
                numbers
            ):
                numbers.append(player.number)
        group = matching.seat(numbers, roles, self._kept_roles(ready))
        if ready[0].number not in group or not ready[0].primary:
            return False
        self._seat(seats, group)
        return True

    def _seat(self, seats: Seats, players: Sequence[int | None]) -> None:
        """Form a group with `players` in its open seats. The `fill=` agent takes an empty one."""
        people = iter(players)
        taken = [(role, agent or next(people) or self.match.fill or "") for role, agent in seats]
        membership.form_group(self.ctx, self.place.at, taken, self.match.within)

    def _end_unmatched(self, players: Sequence[PlayerState]) -> None:
        for player in players:
            end_player(self.ctx, player.number, self.ctx.plan_of(player.number).ending(UNMATCHED))
