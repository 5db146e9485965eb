"""Reads and changes one conversation with a language model, within one transaction."""

from functools import cached_property
from typing import Any

from proband.core.ids import is_player, number_of, player_number
from proband.core.position import Position, parse_scope, scope_text
from proband.runtime.context import SessionContext
from proband.runtime.groups import membership
from proband.runtime.variables.masking import MaskedData
from proband.runtime.variables.render_source import read_conversation
from proband.store import codec, payloads
from proband.store.chats import ChatKey, ChatState
from proband.store.events import EventKind, ValueSource
from proband.store.queries.jobs import Job
from proband.store.queries.state import PlayerState
from proband.study.chats.chat import Chat
from proband.study.chats.conversation import FAILURES, Conversation, ReplyProblem
from proband.study.text.renderer import Renderer

_JOB_PREFIX = "chat."
"""Begins the step of a chat's job. No step's name has a dot, and a chat may be on several pages."""


def key_of_job(job: Job) -> ChatKey | None:
    """Return the conversation in which a job takes a turn, or None for any other job."""
    if not job.at.step.startswith(_JOB_PREFIX):
        return None
    name = job.at.step.removeprefix(_JOB_PREFIX)
    return ChatKey(job.session, job.unit, name, scope_text(job.at.scope))


class ModelChat:
    """Represents one conversation, and those who have it on their page now."""

    def __init__(self, ctx: SessionContext, key: ChatKey) -> None:
        self.ctx, self.key = ctx, key
        self.is_private = is_player(key.unit)
        self.job_position = Position(_JOB_PREFIX + key.name, parse_scope(key.scope))

    @cached_property
    def members(self) -> list[PlayerState]:
        """The player, or all the members of the group, whose conversation it is."""
        number = number_of(self.key.unit)
        return (
            [self.ctx.player(number)] if self.is_private else membership.members(self.ctx, number)
        )

    @cached_property
    def present(self) -> list[PlayerState]:
        """The members who are on a page with this chat."""
        on_page = (p for p in self.members if p.active and not (p.parked or p.held))
        return [p for p in on_page if p.position.scope == self.job_position.scope if self._chat(p)]

    @cached_property
    def host(self) -> PlayerState:
        """The member for whom the chat's texts are filled in. Somebody must be present."""
        return next((player for player in self.present if player.human), self.present[0])

    @cached_property
    def chat(self) -> Chat:
        found = self._chat(self.host)
        assert found
        return found

    def _chat_anywhere(self) -> Chat | None:
        """Return the chat, also when nobody is present. An edit may have removed it."""
        if self.present:
            return self.chat
        pages = self.ctx.plan_of(number_of(self.key.unit) if self.is_private else 0).pages.values()
        return next(
            (c for page in pages for c in page.model_chats if c.name == self.key.name), None
        )

    def _chat(self, player: PlayerState) -> Chat | None:
        page = self.ctx.plan_of(player.number).pages.get(player.position.step)
        return (
            next((c for c in page.model_chats if c.name == self.key.name), None) if page else None
        )

    def renderer(self) -> Renderer:
        """Return the host's renderer. It masks personal answers, since models read its texts."""
        return MaskedData(self.ctx, self.host.number, self.host.position).renderer()

    def conversation(self) -> Conversation:
        return read_conversation(self.ctx, self.key)

    def request_turn(self, due: float) -> None:
        self.ctx.tx.jobs.request(self.key.session, self.key.unit, self.job_position, due)

    def record(
        self, text: str, problem: ReplyProblem | None = None, fixed: bool = False, before: str = ""
    ) -> None:
        """Add a message from the model's side. `before` was shown earlier in its place."""
        ctx, unit = self.ctx, self.key.unit
        row: dict[str, Any] = {"sender": None, "member": None, "role": None, "text": text}
        chat = self._chat_anywhere()
        row |= chat.reply_columns(self.conversation()) if chat else {}
        row |= {"agent": chat and chat.agent, "fixed": fixed}
        row |= {"problem": problem and problem.value, "shown_before": before.strip() or None}
        step = self.host.position.step if self.present else self._last_step()
        payload = payloads.Recorded(name=self.key.name, row=codec.encode(row), by_model=True)
        at = Position(step, self.job_position.scope)
        ctx.emit(EventKind.RECORDED, unit, at, payload, player_number(unit))
        if problem in FAILURES:
            self.flag("failed")

    def _last_step(self) -> str:
        found = self.ctx.tx.variables.last_records(*self.key[:3], 1)
        return found[0].step if found else ""

    def flag(self, part: str) -> None:
        """Set `NAME__failed` or `NAME__slow` at once for those present, who may never go on."""
        for player in self.present:
            values = {f"{self.key.name}__{part}": True}
            self.ctx.set(player.key, player.position, values, ValueSource.FLOW)

    def end_turn(self, state: ChatState, **changes: Any) -> None:
        """Close the model's turn, so that no task can add to it. `state` must be locked."""
        cleared = state._replace(slow=0, lease=None, draft="", replaced="", since=self.ctx.now)
        self.ctx.tx.chats.put(self.key, cleared._replace(turn=state.turn + 1, **changes))

    def interrupt(self) -> None:
        """End a turn that is under way although nobody stays for it. Record what was shown."""
        if not (state := self.ctx.tx.chats.lock(self.key)):
            return
        if state.draft or state.slow:
            problem = ReplyProblem.INTERRUPTED if state.draft else ReplyProblem.FAILED
            self.record(state.draft, problem, before=state.replaced)
        self.end_turn(state)
