"""Decides what an edit of its study means for one session, and for each player in it.

Some edits would mix data that do not belong together, whoever gets them. Others harm only a player
who changes to the new version halfway. In a Python study everyone changes. In a built study a
player keeps their version, unless they need the new one: to get past an error, to be matched with
newcomers, or because one of their questions has been recoded.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from proband.core.codebook import Codebook, merged
from proband.core.position import Position
from proband.runtime.context import SessionContext
from proband.runtime.flow.step_reader import RuntimeStepReader
from proband.store import codec
from proband.store.events import EventKind
from proband.store.queries.state import PlayerState
from proband.study.built import unsafe_edits as built_edits
from proband.study.built.document import FILE, JsonItem, read
from proband.study.loading import variable_uses
from proband.study.loading.order import is_before
from proband.study.loading.plan import Plan
from proband.study.loading.quota_and_score_edits import only_from_now_on, redefined
from proband.study.loading.remaining_path import PlayerProgress, RemainingPath
from proband.study.loading.unsafe_edits import changed_arms, recoded_fields
from proband.study.steps.base import Node
from proband.study.steps.waiting import WaitingStep

_TRACES = (EventKind.LEFT, EventKind.SET, EventKind.PAID, EventKind.RECORDED, EventKind.QUEUED)
"""The events that show that a player has been through a step."""
_MOST_NAMED = 8


@dataclass
class EditReview:
    """Holds what would happen if a session got the new version. Each problem is a clause."""

    conflicts: list[str] = field(default_factory=list)
    """The ways in which earlier and later data would not fit together."""
    harms: list[str] = field(default_factory=list)
    """What would happen to players who are taking part now."""
    warnings: list[str] = field(default_factory=list)
    """Changed arms, and what would happen to players who are gone if they came back."""
    moved: list[int] | None = None
    """The players who change to the new version while the others keep theirs. None means all."""
    keeping: int = 0
    """How many people who are still taking part keep an earlier version."""

    @property
    def problems(self) -> list[str]:
        return [*self.conflicts, *self.harms]


def review(ctx: SessionContext, everyone: bool = False, reopened: bool = False) -> EditReview:
    """Review the change of a session to `ctx.plan`.

    With `everyone`, the players of a built study change too. With `reopened`, a session that is
    over counts as about to get more answers.
    """
    tx, session, plan = ctx.tx, ctx.session, ctx.plan
    codebooks = [tx.versions.codebook(version) for version in session.versions]
    old = merged(codebooks)
    recoded = dict(recoded_fields(old, plan.codebook))
    last, result = _EarlierVersion(ctx, session.versions[-1]), EditReview()
    if session.people and old.rates != plan.codebook.rates:
        result.conflicts.append(
            "currency=, point_value= or show_up_fee= would change what is owed already"
        )
    # A session that is closed and empty gets no more answers to mix with its own.
    if session.admits or reopened or tx.state.occupied(session.name):
        answered = (name for name in recoded if tx.variables.has_value(session.name, name))
        result.conflicts += [recoded[name] for name in answered]
        arms = dict(changed_arms(codebooks[-1], plan.codebook))
        result.warnings += [arms[n] for n in arms if tx.variables.has_value(session.name, n)]
        changed = redefined(codebooks, plan.codebook)
        result.conflicts += [changed[n] for n in changed if tx.variables.has_value(session.name, n)]
        if session.people:
            result.warnings += only_from_now_on(codebooks[-1], plan.codebook)
        if session.people and last.documents:
            result.conflicts += built_edits.changed_terms(*last.documents)
            own = codec.from_text(session.settings)
            result.conflicts += built_edits.changed_settings(*last.documents, own)
    result.moved = None if everyone or not last.documents else []
    _review_players(ctx, result, set(recoded), {session.versions[-1]: last})
    return result


def _review_players(
    ctx: SessionContext, result: EditReview, recoded: set[str], known: dict[str, "_EarlierVersion"]
) -> None:
    """Add to `result` who changes to the new version, and whom that would harm."""
    affected = defaultdict[tuple[bool, str], list[int]](list)
    for player in ctx.tx.state.active(ctx.session.name):
        version = ctx.version_of(player.number)
        if version == ctx.plan.version:
            continue
        earlier = known.setdefault(version, _EarlierVersion(ctx, version))
        if result.moved is None:
            problems = earlier.problems(player)
        else:
            need = earlier.need_to_change(player, recoded)
            wants_to = bool(need or player.parked)
            if wants_to and not earlier.must_stay(player):
                result.moved.append(player.number)
                continue
            result.keeping += player.human
            problems = [need] if need else []
        for problem in problems:
            affected[player.gone, problem].append(player.number)
    for (gone, problem), numbers in affected.items():
        who = "someone who is gone" if gone else "someone"
        (result.warnings if gone else result.harms).append(f"{who} {problem} ({_named(numbers)})")


def _named(numbers: list[int]) -> str:
    """Return a phrase such as "participants 2, 5 and 31 more"."""
    more = f" and {len(numbers) - _MOST_NAMED:,} more" if len(numbers) > _MOST_NAMED else ""
    return (
        f"participant{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:_MOST_NAMED]))}{more}"
    )


class _EarlierVersion:
    """Compares one earlier version of the study with `ctx.plan`, for the players who follow it."""

    def __init__(self, ctx: SessionContext, version: str) -> None:
        self._ctx, self._version = ctx, version

    @cached_property
    def _codebook(self) -> Codebook:
        return self._ctx.tx.versions.codebook(self._version)

    @cached_property
    def _plan(self) -> Plan | None:
        """Return the version's own plan, which can be loaded only if it was built."""
        return self._ctx.stored_plan(self._version)

    @cached_property
    def documents(self) -> tuple[JsonItem, JsonItem] | None:
        """Return the old and the new study.json, or None unless both versions are built."""
        if not (self._plan and self._ctx.plan.built):
            return None
        old, new = (plan.files[FILE].content or b"" for plan in (self._plan, self._ctx.plan))
        return read(old, FILE), read(new, FILE)

    @cached_property
    def _recoded(self) -> set[str]:
        return {name for name, _ in recoded_fields(self._codebook, self._ctx.plan.codebook)}

    @cached_property
    def _redefined(self) -> set[str]:
        return set(redefined([self._codebook], self._ctx.plan.codebook))

    @cached_property
    def _added(self) -> list[variable_uses.NewVariable]:
        names = {variable.name for variable in self._codebook.variables}
        if self._plan:
            names |= variable_uses.names_set_by(self._plan)
        else:
            names |= variable_uses.names_set_in(self._ctx.tx.versions.files(self._version))
        return variable_uses.new_variables(self._ctx.plan, names)

    def problems(self, player: PlayerState) -> list[str]:
        """Return how a change to the new version would harm the player."""
        ctx, at = self._ctx, player.position
        steps = {step.id: step.kind for step in self._codebook.steps}
        events = ctx.tx.log.of_kinds(player.session, player.key, *_TRACES)
        done = {
            Position(event.step, event.scope)
            for event in events
            # Going back from a page stores its seconds, and does not finish it.
            if event.kind == EventKind.LEFT or steps.get(event.step) != "page"
        }
        progress = PlayerProgress(
            at,
            done,
            ctx.tx.variables.names(player.session, player.key),
            lambda shuffle: RuntimeStepReader(ctx, player.number, shuffle, at.scope).recall("plan"),
        )
        path = RemainingPath(self._codebook, ctx.plan, progress)
        # An agent that was seated in a game has not come through the earlier steps anyway.
        problems = list(path.problems(self._recoded, self._added if player.primary else ()))
        if self.documents and not problems:
            problems += built_edits.changed_payments_before(*self.documents, at.step)
        return problems

    def must_stay(self, player: PlayerState) -> bool:
        """Return True if the player cannot change to the new version while others keep theirs."""
        node = self._node_of(player)
        games = {match.parent for match in self._changed_games if match is not node}
        return not games.isdisjoint(node.ancestors()) or bool(self.problems(player))

    def need_to_change(self, player: PlayerState, recoded: set[str]) -> str | None:
        """Say what would go wrong if the player kept this version, or return None if nothing."""
        assert self._plan
        for match in self._changed_games:
            step = self._plan.matches[match.id]
            if step.size != len(step.agents or ()) + 1 and self._is_to_come(player, match):
                return "could no longer be matched with newcomers, because the game has changed"
        for variable in self._codebook.variables:
            if variable.name in self._redefined and self._is_to_come(
                player, self._plan.nodes[variable.step]
            ):
                return f'would still get "{variable.name}" as it was before the edit'
            if variable.name in recoded and self._is_to_come(
                player, self._plan.nodes[variable.step]
            ):
                return f'would still answer "{variable.name}" as it was before the edit'
        return None

    def _node_of(self, player: PlayerState) -> Node:
        assert self._plan
        return self._plan.nodes.get(player.position.step, self._plan.root)

    def _is_to_come(self, player: PlayerState, target: Node) -> bool:
        """Return True if the player is at a step of this version, or may still get there."""
        node = self._node_of(player)
        around = {outer for outer in node.ancestors() if outer.step.frame}
        return (
            node is target
            or is_before(node, (), target, ())
            or not around.isdisjoint(target.ancestors())
        )

    @cached_property
    def _changed_games(self) -> list[Node]:
        """Return the `Match` of each game that players of the two versions cannot play together."""
        assert self._plan and self.documents
        terms_differ = any(built_edits.changed_treatments_and_games(*self.documents))
        return [
            self._plan.nodes[id]
            for id in self._plan.matches
            if terms_differ
            or [*_shared_steps(self._plan, id)] != [*_shared_steps(self._ctx.plan, id)]
        ]


def _shared_steps(plan: Plan, match_id: str) -> Iterator[object]:
    """Yield what all members of a group must agree on, in the built game of this `Match`."""
    if (match := plan.matches.get(match_id)) and (game := plan.nodes[match_id].parent):
        yield getattr(match.size, "source", match.size), match.roles, match.within, match.agents
        for node in game.walk():
            if isinstance(node.step, WaitingStep) or node.step.loop or node.step.actions:
                yield node.id, node.loops
