"""Reads what a step has decided for one player, without changing anything.

The progress bar uses this, and so does the check whether a player can still reach a waiting step.
`RuntimeStepContext` extends it with the methods that write.
"""

from typing import Any

from proband.core.errors import UsageError
from proband.core.ids import player_key
from proband.core.position import Position, Scope
from proband.runtime.context import SessionContext
from proband.runtime.variables.access import StudyData
from proband.store import codec
from proband.store.queries.variables import StoredValue
from proband.study.steps.base import Node


class RuntimeStepReader:
    """Implements `StepReader`, from `study.steps.base`, for one player inside one step."""

    def __init__(self, ctx: SessionContext, number: int, node: Node, scope: Scope) -> None:
        self.ctx = ctx
        self.number = number
        self.unit = player_key(number)
        self.node = node
        self.scope = scope

    @property
    def at(self) -> Position:
        return Position(self.node.id, self.scope)

    @property
    def owner(self) -> str:
        """Return the key of the unit that the step's `per=` names: player, group or session."""
        if self.node.step.per == "player":
            return self.unit
        return StudyData(self.ctx, self.number, self.at).renderer().unit(self.node.step.per)._key

    def recall(self, what: str) -> Any:
        """Return what the step decided when the player entered it, such as a `Shuffle`'s order."""
        stored = self._decision(self.unit, what, self.scope[: len(self.node.loops)])
        if stored is None:
            self.ctx.require_kept(self.unit, f"{self.node.id}__{what}")
            raise UsageError(
                "was put around this participant by an edit, after they had passed its start.\n"
                "Undo the edit until they have finished."
            )
        return codec.from_text(stored.text)

    def recall_undone(self, what: str) -> Any:
        """Return what the step had decided before the player went back past it, or None."""
        stored = self._decision(self.unit, what, self.scope[: len(self.node.loops)], hidden=True)
        return codec.from_text(stored.text) if stored else None

    def _decision(
        self, unit: str, what: str, scope: Scope, hidden: bool = False
    ) -> StoredValue | None:
        """Return a unit's stored decision for this step. With `hidden`, one that Back hid."""
        name, session = f"{self.node.id}__{what}", self.ctx.session.name
        return next(self.ctx.tx.variables.newest(session, unit, name, scope, hidden), None)
