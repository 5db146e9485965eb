"""Checks whether one player can safely go on in an edited study.

A player keeps their place by the id of their step. What lies behind and ahead of that step can
change with an edit, so that they would skip something, do it twice, or lack a variable. Each
problem is a clause that follows "someone", as in: someone would skip the page "price".
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from proband.core.codebook import Codebook, StepEntry
from proband.core.position import Position
from proband.study.loading.plan import Plan
from proband.study.loading.variable_uses import NewVariable
from proband.study.steps.base import Node

_STEP_WORDS = {
    "page": "the page",
    "do": "the step",
    "assign": "the step",
    "quota": "the step",
    "score": "the step",
    "call": "the step",
    "match": "the step",
    "wait": "the step",
    "wave": "the wave",
    "claim": "the step",
    "contribute": "the step",
    "end": "the ending",
}
"""The kinds of step that do something themselves, with the words that a message calls them."""


class Side(Enum):
    """Says where a step lies, as seen from the player's step."""

    BEHIND = auto()
    HERE = auto()
    AHEAD = auto()
    ELSEWHERE = auto()
    """It is in a branch that the player is not in."""


@dataclass(frozen=True)
class PlayerProgress:
    """Holds what the log says about how far one player has got."""

    at: Position
    done: Collection[Position]
    """The pages that they have left, and the other steps that have logged something for them."""
    variables: Collection[str]
    """The names of the variables that they have a value for."""
    drawn_order: Callable[[Node], Sequence[str]]
    """Returns the order that was drawn for them at a `Shuffle` which they are in."""


def position_problem(old: Codebook, new: Codebook, step_id: str) -> str | None:
    """Say why a player at this step could not go on at all, or return None if they could.

    The step must keep its id, its kind, and the loops and Shuffles around it.
    """
    steps = {step.id: step for step in new.steps}
    before, after = next((s for s in old.steps if s.id == step_id), None), steps.get(step_id)
    if before is None:
        return None  # An earlier edit has removed it, and this one can only help.
    if after is None or after.kind != before.kind:
        return f'is at "{step_id}", which has been removed or renamed'
    if after.frames == before.frames:
        return None
    lost = [frame for frame in before.frames if frame.startswith("shuffle_") and frame not in steps]
    hint = f' (if its Shuffle has a new first page, give that name="{lost[0]}")' if lost else ""
    moved = {*before.frames} ^ {*after.frames}
    kinds = [step.kind for step in (*old.steps, *new.steps) if step.id in moved]
    frame = next((kind.title() for kind in kinds if kind in ("wave", "claim")), "loop or Shuffle")
    return f'is at "{step_id}", which has moved into or out of a {frame}{hint}'


class RemainingPath:
    """Compares what a player still had to do in the old version with what they would do in the new.

    Only the old version's codebook is needed, because its code may no longer exist.
    """

    def __init__(self, old: Codebook, new: Plan, progress: PlayerProgress) -> None:
        self._old, self._new, self._progress = old, new, progress
        self._old_steps = {step.id: step for step in old.steps}
        self._old_places = {step.id: place for place, step in enumerate(old.steps)}
        self._new_steps = {step.id: step for step in new.codebook.steps}

    def problems(self, recoded: Collection[str], added: Collection[NewVariable]) -> Iterator[str]:
        """Yield each way in which the edit would harm the player.

        `recoded` names the fields whose answers change their meaning, and `added` has the
        variables that only the new version sets.
        """
        step = self._progress.at.step
        if problem := position_problem(self._old, self._new.codebook, step):
            yield problem
        elif step in self._old_steps:
            yield from self._merged_branches()
            moved_steps = dict(self._moved_steps())
            yield from moved_steps.values()
            yield from self._replaced_steps()
            yield from self._moved_fields(moved_steps)
            for variable in self._old.variables:
                if variable.name in recoded and variable.step == step:
                    yield f'has the question "{variable.name}" on their screen, which has changed'
            yield from self._missing_variables(added)

    @cached_property
    def _here(self) -> Node:
        return self._new.nodes[self._progress.at.step]

    @cached_property
    def _done_in_this_pass(self) -> set[str]:
        passes = dict(self._progress.at.scope)
        return {
            done.step
            for done in self._progress.done
            if all(passes.get(loop, number) == number for loop, number in done.scope)
        }

    def _old_side(self, step: StepEntry) -> Side:
        """Return where a step lay before the edit. BEHIND means that the player has done it."""
        here = self._old_steps[self._progress.at.step]
        if step is here:
            return Side.HERE
        shared = (self._old_steps[frame] for frame in step.frames if frame in here.frames)
        shuffled = any(frame.kind == "shuffle" for frame in shared)
        is_later = self._old_places[step.id] > self._old_places[here.id]
        # After Back, a page that is done lies ahead again. In a Shuffle, only the log can tell.
        if step.id in self._done_in_this_pass and (shuffled or not is_later):
            return Side.BEHIND
        return Side.AHEAD if is_later or shuffled else Side.ELSEWHERE

    def _new_side(self, node: Node) -> Side:
        """Return where a step lies in the new version, within the current pass of each loop."""
        path = {child.parent: child for child in (self._here, *self._here.ancestors())}
        if node is self._here or node in path:
            return Side.HERE
        theirs = next(n for n in (node, *node.ancestors()) if n.parent in path or n is self._here)
        if theirs is self._here:
            return Side.AHEAD
        own, parent = path[theirs.parent], theirs.parent
        if own.branch == theirs.branch:
            return Side.AHEAD if theirs.index > own.index else Side.BEHIND
        if parent is None or parent.step.kind != "shuffle":
            return Side.ELSEWHERE
        return Side.AHEAD if theirs.branch in self._branches_ahead(parent, own) else Side.BEHIND

    def _branches_ahead(self, shuffle: Node, own: Node) -> list[int]:
        """Return the branches of a `Shuffle` that the player would get after their own."""
        branches = {child.id: child.branch for branch in shuffle.branches for child in branch}
        drawn = [branches[id] for id in self._progress.drawn_order(shuffle) if id in branches]
        return drawn[drawn.index(own.branch) + 1 :] if own.branch in drawn else []

    def _merged_branches(self) -> Iterator[str]:
        for own in (self._here, *self._here.ancestors()):
            if own.parent and own.parent.step.kind == "shuffle":
                ahead = [own.branch, *self._branches_ahead(own.parent, own)]
                if len(set(ahead)) < len(ahead):
                    yield f'would get a part of the Shuffle "{own.parent.id}" twice'

    def _is_in_unchanged_shuffle(self, step: StepEntry) -> bool:
        """Return True if the step and the player are in one `Shuffle` that the edit left alone.

        The codebook cannot say whether such a step was still to come, or was not picked.
        """
        here = self._old_steps[self._progress.at.step]
        return any(
            [s for s in self._old.steps if frame in s.frames]
            == [s for s in self._new.codebook.steps if frame in s.frames]
            for frame in step.frames
            if frame in here.frames and self._old_steps[frame].kind == "shuffle"
        )

    def _moved_steps(self) -> Iterator[tuple[str, str]]:
        """Yield the id and the problem of each step that has moved past the player."""
        ever_done = {done.step for done in self._progress.done}
        for step in self._old.steps:
            node = self._new.nodes.get(step.id)
            if node is None or step.kind not in _STEP_WORDS or self._is_in_unchanged_shuffle(step):
                continue
            was, now = self._old_side(step), self._new_side(node)
            named = f'{_STEP_WORDS[step.kind]} "{step.id}"'
            old_loops = {loop for done in self._progress.done if done.step == step.id
                         for loop, _ in done.scope}  # fmt: skip
            enters_their_loop = bool((set(node.loops) - old_loops) & set(self._here.loops))
            if was is Side.AHEAD and now is Side.BEHIND:
                yield step.id, f"would skip {named}"
            elif (was is Side.BEHIND and now is Side.AHEAD) or (
                step.id in ever_done and enters_their_loop
            ):
                yield step.id, f"would get {named} a second time"

    def _replaced_steps(self) -> Iterator[str]:
        """Yield a problem if a step without a name seems to have moved past the player.

        Such a step's id comes from the page before it, so a moved one looks removed and added.
        """
        unnamed = _STEP_WORDS.keys() - {"page", "end"}
        removed = Counter(
            (step.kind, self._old_side(step))
            for step in self._old.steps
            if step.kind in unnamed and step.id not in self._new_steps
        )
        added = [
            (node, self._new_side(node))
            for node in self._new.nodes.values()
            if node.step.kind in unnamed and node.id not in self._old_steps
        ]
        counts = Counter((node.step.kind, side) for node, side in added)
        for node, side in added:
            kind, other = node.step.kind, Side.AHEAD if side is Side.BEHIND else Side.BEHIND
            # A step behind them that logged nothing has the old side ELSEWHERE.
            passed = removed[kind, Side.ELSEWHERE] if side is Side.BEHIND else 0
            is_extra = counts[kind, side] > removed[kind, side] + passed
            has_crossed = is_extra and removed[kind, other] > counts[kind, other]
            if side is Side.BEHIND and (has_crossed or (is_extra and kind == "match")):
                yield f'would skip the step "{node.id}"'
            elif side is Side.AHEAD and has_crossed:
                yield f'would get the step "{node.id}" a second time'

    def _moved_fields(self, moved_steps: Collection[str]) -> Iterator[str]:
        """Yield a problem for each question that has moved past the player, to another page."""
        for name in dict.fromkeys(v.name for v in self._old.variables if v.asked):
            old_pages = {v.step for v in self._old.variables if v.name == name}
            new_pages = {v.step for v in self._new.codebook.variables if v.name == name}
            if new_pages <= old_pages or not new_pages.isdisjoint(moved_steps):
                continue
            was = {self._old_side(self._old_steps[page]) for page in old_pages}
            now = {self._new_side(self._new.nodes[page]) for page in new_pages}
            added = {self._new_side(self._new.nodes[page]) for page in new_pages - old_pages}
            if Side.HERE in was and Side.HERE not in now:
                yield f'would lose their answer to "{name}", which is on their screen'
            elif Side.BEHIND in was and added & {Side.HERE, Side.AHEAD}:
                yield f'would be asked "{name}" a second time'
            elif Side.AHEAD in was and Side.BEHIND in added and not now & {Side.HERE, Side.AHEAD}:
                yield f'would skip the question "{name}"'

    def _missing_variables(self, added: Collection[NewVariable]) -> Iterator[str]:
        """Yield a problem for each new variable that is set behind the player and read ahead."""
        for variable in added:
            is_passed = any(self._new_side(node) is Side.BEHIND for node in variable.setters)
            if is_passed and variable.name not in self._progress.variables:
                for reader in variable.readers:
                    if self._reads_before_set(reader, variable.setters):
                        yield (
                            f'would have no value for "{variable.name}", which is now set before '
                            f'their place and read at "{reader.id}"'
                        )
                        break

    def _reads_before_set(self, reader: Node, setters: Sequence[Node]) -> bool:
        """Return True if the player would get to `reader` without going through a setter first."""
        to_come = (Side.HERE, Side.AHEAD)
        earlier = [setter for setter in setters if setter.index <= reader.index]
        if self._new_side(reader) in to_come:
            return not any(self._new_side(setter) in to_come for setter in earlier)
        # Otherwise they get there only in the next pass of a loop that they are in.
        loops = set(self._here.loops) & set(reader.loops)
        return bool(loops) and not any(loops <= set(setter.loops) for setter in earlier)
