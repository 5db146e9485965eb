"""This module has `ChatTask`, which plays one turn of the model in a chat."""

from dataclasses import replace
from functools import partial

from proband.agents.chats import prompt, shares
from proband.agents.endpoints.client import ModelClient
from proband.agents.endpoints.provider import (
    STREAMING,
    ModelReply,
    ProviderFailure,
    ReplyEnding,
    RetryStrategy,
    count_tokens,
)
from proband.agents.llm import accounting, stand_in
from proband.agents.llm.accounting import CallContext, ErasureCheck, ModelCall
from proband.agents.llm.logged_tries import Price, TryResult
from proband.agents.llm.outcomes import Outcome
from proband.agents.llm.settings import build_request, model_settings
from proband.core import limits
from proband.core.errors import StudyError
from proband.runtime.chats import turns
from proband.runtime.chats.drafts import DraftWriter, GrowingReply
from proband.runtime.chats.model_chat import ModelChat
from proband.runtime.context import SessionContext
from proband.runtime.engine import Engine
from proband.runtime.flow import deadlines
from proband.runtime.flow.parking import park_all
from proband.store.chats import ChatKey, ChatState
from proband.store.events import Cause
from proband.store.queries.jobs import Job
from proband.store.queries.state import PlayerState
from proband.study.chats.conversation import ReplyProblem

_MOST_DROPS = 2
"""After this many overtaken drafts in a row, the next is shown. A lively group would get none."""


class ChatTask:
    """Implements `JobTask` for one message of a chat's model.

    With `drafts`, the reply is streamed, and people see it grow. Without, it appears at once.
    """

    def __init__(
        self,
        engine: Engine,
        job: Job,
        key: ChatKey,
        client: ModelClient,
        price: Price | None,
        drafts: DraftWriter | None,
    ) -> None:
        self._engine, self._job, self._key, self._client = engine, job, key, client
        self._price, self._drafts = price, drafts
        self._erasures = ErasureCheck()
        self._state: ChatState | None = None
        """The state that `prepare` saw, if it found that the model's turn had come."""
        self._call: ModelCall | None = None
        self._lines: tuple[int, ...] = ()
        self._is_private = True
        self._study_error: StudyError | None = None

    def prepare(self) -> None:
        """Write the prompt if it is the model's turn. A study's error is kept for `finish`."""
        with self._engine.db.read() as tx:
            ctx = self._engine.context(tx, self._job.session)
            found, state = ModelChat(ctx, self._key), tx.chats.get(self._key)
            self._erasures.start(ctx)
            self._is_private = found.is_private
            if ctx.paused or not (state and found.present):
                return
            try:
                due = turns.next_turn(found, found.conversation(), state)
                if due is not None and due <= ctx.now:
                    self._state = state
                    if payer := self._payer(found, state):
                        self._call = self._new_call(found, state, payer)
            except StudyError as error:
                self._study_error = error

    def _payer(self, found: ModelChat, state: ChatState) -> PlayerState | None:
        """Return a player who has written since the model's last turn, and has a share left."""
        wrote = {one.sender for one in found.conversation().messages if one.id > state.heard}
        asking = [player for player in found.members if player.number in wrote] or found.present
        return next((one for one in asking if shares.has_share_left(found.ctx, one)), None)

    def _new_call(self, found: ModelChat, state: ChatState, payer: PlayerState) -> ModelCall:
        """Return the call for this turn. The cache or a stand-in may already have answered it."""
        ctx, host, key = found.ctx, found.host, self._key
        llm = ctx.plan_of(host.number).models[str(found.chat.agent)]
        settings = model_settings(ctx, llm, host, host.position, in_chat=True)
        is_silent = not found.is_private and state.latest == state.heard
        logged, messages = prompt.write(found, settings, state.forgotten, is_silent)
        replicate = f"{ctx.session.seed}|{key.unit}|{key.name}@{key.scope}|{state.turn}"
        request = build_request(settings, messages, None, replicate)
        if self._drafts:
            parameters = {**STREAMING, **request.parameters}
            request = replace(request, parameters=parameters, timeout=llm.chat_timeout)
        context = CallContext(
            self._engine, key.session, host.position, self._client, self._erasures
        )
        call = ModelCall(context, payer.number, request, logged, llm.price or self._price)
        self._lines = logged.lines
        if ctx.session.stand_ins:
            call.use_stand_in(text := stand_in.chat_reply(ctx), count_tokens(text))
        elif not call.look_up_cache(ctx):
            call.check_budget(ctx)
        return call

    @property
    def is_slow(self) -> bool:
        return self._call is not None and self._call.needs_request

    def work(self) -> None:
        call, state = self._call, self._state
        if not (call and state and call.needs_request):
            return
        if self._drafts is None:
            call.send(self._is_still_wanted)
            return
        visible = partial(prompt.text_so_far, may_pass=not self._is_private)
        latest = state.latest if self._can_be_overtaken(state) else None
        reply = GrowingReply(
            self._key, state.turn, self._job.lease, latest, visible, self._is_private
        )
        with self._drafts.following(reply) as on_text:
            call.send(
                self._is_still_wanted,
                on_text=lambda text: on_text(text) and len(reply.shown) < limits.REPLY_CHARS,
            )

    def _can_be_overtaken(self, state: ChatState) -> bool:
        return not self._is_private and state.drops < _MOST_DROPS

    def _is_still_wanted(self, ctx: SessionContext) -> bool:
        state = ctx.tx.chats.get(self._key)
        is_same_turn = state and self._state and state.turn == self._state.turn
        return bool(is_same_turn and ModelChat(ctx, self._key).present) and not ctx.paused

    def finish(self) -> None:
        job, call = self._job, self._call
        with self._client.budget_lock, self._engine.writing(job.session, Cause.AGENT) as ctx:
            if call:
                call.release_spending()
            has_lease = ctx.tx.jobs.finish(job)
            for player in ModelChat(ctx, self._key).present:
                deadlines.catch_up(ctx, player.number)
            found, state = ModelChat(ctx, self._key), ctx.tx.chats.lock(self._key)
            is_current = has_lease and state and self._state and state.turn == self._state.turn
            # `settle` requests the next turn, or this one again if it has not been taken.
            ctx.changed_units |= dict.fromkeys(player.key for player in found.present)
            if has_lease and not found.present:
                found.interrupt()
            if has_lease and self._study_error:
                park_all(ctx, found.present, self._study_error)
            elif state and is_current and found.present:
                self._take_turn(found, state)
            elif call and call.attempts:
                call.log_result(ctx, TryResult(Outcome.STALE if call.reply else Outcome.FAILED))

    def _take_turn(self, found: ModelChat, state: ChatState) -> None:
        ctx, call = found.ctx, self._call
        if call is None:
            is_news = all(m.problem != ReplyProblem.LIMIT for m in found.conversation().messages)
            nobody_can = not any(shares.has_share_left(ctx, one) for one in found.present)
            is_told = found.is_private or (is_news and nobody_can)
            self._end(found, state, "", ReplyProblem.LIMIT if is_told else None)
        elif call.budget_problem:
            accounting.stop_for_budget(ctx, call.budget_problem)
        elif call.attempts and isinstance(result := call.attempts[-1].result, ModelReply):
            self._after_reply(found, state, call, result)
        elif call.attempts and isinstance(result, ProviderFailure):
            self._after_failure(found, state, call, result)

    def _after_failure(
        self, found: ModelChat, state: ChatState, call: ModelCall, failure: ProviderFailure
    ) -> None:
        ctx, lines = found.ctx, self._lines
        call.log_result(ctx, TryResult(Outcome.FAILED))
        if failure.retry_strategy is RetryStrategy.SHORTEN_PROMPT and len(lines) > 1:
            ctx.tx.chats.put(self._key, state._replace(forgotten=lines[len(lines) // 2]))
            return
        accounting.note_trouble(ctx, failure.problem)
        # A simulation stops now, and takes this turn again when it is resumed. So does a server.
        if ctx.session.design is None and not self._client.stopping.is_set():
            self._end(found, state, "", ReplyProblem.FAILED)

    def _after_reply(
        self, found: ModelChat, state: ChatState, call: ModelCall, reply: ModelReply
    ) -> None:
        assert self._state
        ctx, text = found.ctx, prompt.finished_text(reply.text, may_pass=not found.is_private)
        shown = state.draft if state.lease == self._job.lease else ""
        if call.reached_model and reply.ending is not ReplyEnding.BROKEN:
            accounting.note_trouble(ctx, None)
        is_overtaken = state.latest > self._state.latest and self._can_be_overtaken(state)
        if is_overtaken and not state.draft and (text or reply.ending is ReplyEnding.STOPPED):
            call.log_result(ctx, TryResult(Outcome.OVERTAKEN))
            found.end_turn(state, drops=state.drops + 1)
            return
        outcome, problem = _judge(reply, text, found.is_private)
        call.log_result(ctx, TryResult(outcome))
        # What a filter has stopped is not shown any further.
        self._end(found, state, shown if outcome is Outcome.DECLINED else text, problem)

    def _end(
        self, found: ModelChat, state: ChatState, text: str, problem: ReplyProblem | None
    ) -> None:
        """Record the model's message, unless it stays silent, and close its turn."""
        assert self._state
        before = state.replaced + ("" if text.startswith(state.draft) else state.draft)
        if text or problem or before:
            found.record(text, problem, before=before)
        silences = state.silences + 1 if self._state.latest == state.heard else 0
        found.end_turn(state, heard=self._state.latest, silences=silences, drops=0)


def _judge(reply: ModelReply, text: str, must_answer: bool) -> tuple[Outcome, ReplyProblem | None]:
    """Return the outcome of a reply whose visible text is `text`, and what is wrong with it."""
    if reply.ending is ReplyEnding.REFUSAL:
        return Outcome.DECLINED, ReplyProblem.FILTERED
    if reply.ending is ReplyEnding.BROKEN:
        return Outcome.FAILED, ReplyProblem.BROKEN_OFF if text else ReplyProblem.FAILED
    if reply.ending is not ReplyEnding.STOP or len(text) >= limits.REPLY_CHARS:
        return Outcome.CUT_OFF, ReplyProblem.CUT_OFF if text else ReplyProblem.FAILED
    if text:
        return Outcome.ACCEPTED, None
    return (Outcome.UNCLEAR, ReplyProblem.FAILED) if must_answer else (Outcome.WAITED, None)
