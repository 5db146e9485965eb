"""Gives a `Renderer` what it needs from the runtime: random draws, records and files.

`StudyData.renderer` puts the two together.
"""

from collections.abc import Callable, Mapping
from random import Random
from typing import Any

from markupsafe import Markup

from proband.core.ids import player_key
from proband.core.position import Position, is_later_pass, scope_text
from proband.runtime.context import NOWHERE, SessionContext
from proband.runtime.variables.values import VariableAccess
from proband.store import codec
from proband.store.chats import ChatKey, ChatState
from proband.study.chats.conversation import Conversation, Message
from proband.study.text.renderer import StoredFile
from proband.study.units import Unit


class RuntimeRenderSource:
    """Implements `RenderSource` for one player on one page."""

    def __init__(
        self,
        ctx: SessionContext,
        number: int,
        at: Position,
        variables: VariableAccess,
        randoms: dict[str, Random],
    ) -> None:
        self._ctx, self._number, self._at = ctx, number, at
        self._variables, self._randoms = variables, randoms
        self.code_timer = ctx.plan.code_timer

    @property
    def unsent(self) -> Mapping[str, Callable[[], Any]]:
        return self._variables.unsent

    @unsent.setter
    def unsent(self, readers: Mapping[str, Callable[[], Any]]) -> None:
        self._variables.unsent = readers

    def render_text(self, write: Callable[[], Markup]) -> Markup:
        return self._variables.render_text(write)

    def restart_random(self) -> None:
        self._randoms.clear()

    def draw(self, purpose: str) -> Random:
        return self._ctx.draw(player_key(self._number), self._at, purpose)

    def draw_once(self, purpose: str) -> Random:
        return self._ctx.draw(player_key(self._number), NOWHERE, purpose)

    def decision(self, what: str, undone: bool = False) -> Any:
        ctx, (step, scope) = self._ctx, self._at
        if undone and not ctx.player(self._number).rewound:
            return None
        unit, name = player_key(self._number), f"{step}__{what}"
        found = next(ctx.tx.variables.newest(ctx.session.name, unit, name, scope, undone), None)
        return codec.from_text(found.text) if found else None

    def stored(self, value: Any) -> str:
        return codec.to_text(value)

    def last_records(self, unit: Unit, name: str, count: int) -> list[tuple[int, Any]]:
        records = self._ctx.tx.variables.last_records(
            self._ctx.session.name, unit._key, name, count
        )
        return [
            (record.seq, codec.from_text(record.text))
            for record in records
            if not is_later_pass(record.scope, self._at.scope)
        ]

    def conversation(self, unit: Unit, name: str) -> Conversation:
        key = ChatKey(self._ctx.session.name, unit._key, name, scope_text(self._at.scope))
        return read_conversation(self._ctx, key)

    def file(self, id: str) -> StoredFile | None:
        return self._ctx.tx.uploads.describe(self._ctx.session.name, self._number, id)


def read_conversation(ctx: SessionContext, key: ChatKey) -> Conversation:
    """Return the messages of a chat with a model, and what is shown of its next one."""
    messages = tuple(
        Message.from_row(record.seq, codec.from_text(record.text, plain=True), record.time)
        for record in ctx.tx.variables.records(key.session, key.unit, key.name)
        if scope_text(record.scope) == key.scope
    )
    state = ctx.tx.chats.get(key) or ChatState()
    return Conversation(messages, state.draft, state.turn, bool(state.slow))
