"""This module has `ModelTask`, which plays one turn of a language model on a page."""

import logging

from proband.agents import bots
from proband.agents.endpoints.client import ModelClient
from proband.agents.endpoints.provider import ModelReply, ProviderFailure, RetryStrategy
from proband.agents.llm import accounting, judging, memory, stand_in
from proband.agents.llm.accounting import (
    CallContext,
    ErasureCheck,
    ModelCall,
)
from proband.agents.llm.judging import ReplyResult
from proband.agents.llm.logged_tries import PageProgress, Price, TryResult
from proband.agents.llm.outcomes import CONSEQUENCES, FollowUp, Outcome
from proband.agents.llm.prompts import MAX_LOOP_ROUNDS, ModelVisit, Prompt, fingerprint
from proband.core.errors import StudyError
from proband.core.ids import number_of
from proband.core.statuses import INVALID
from proband.runtime.context import SessionContext
from proband.runtime.engine import Engine
from proband.runtime.flow import deadlines
from proband.runtime.flow.ending import end_player
from proband.runtime.flow.parking import Resume, park
from proband.runtime.pages import submissions
from proband.runtime.pages.visit import Submission, Visit
from proband.runtime.sessions import presence
from proband.store import payloads
from proband.store.events import Cause, Event, EventKind
from proband.store.queries.jobs import Job
from proband.study.agents import LLM

log = logging.getLogger("proband")

_NUDGE_SECONDS = 30
"""The pause before a model is asked again on a page that nobody else will change."""
_GONE_SECONDS = 300
"""How long an endpoint may fail before its model counts as gone, if the study has no `idle`."""


class ModelTask:
    """Implements `JobTask` for one turn of a model: one prompt, one reply, and what follows.

    A second try is a new task, which reads the earlier tries from the log. A stand-in takes the
    same path, with a bot answering in place of the endpoint.
    """

    def __init__(
        self, engine: Engine, job: Job, llm: LLM, client: ModelClient, price: Price | None
    ) -> None:
        self._engine, self._job, self._llm, self._client = engine, job, llm, client
        self._number, self._price = number_of(job.unit), llm.price or price
        self._erasures = ErasureCheck()
        self._visit_number = 0
        self._is_stand_in = False
        self._prompt: Prompt | None = None
        self._earlier: list[Event] = []
        self._call: ModelCall | None = None
        self._bot_submission: Submission | None = None
        self._study_error: StudyError | None = None

    def prepare(self) -> None:
        """Write the prompt, if the page needs one. An error in the study is kept for `finish`."""
        with self._engine.db.read() as tx:
            ctx = self._engine.context(tx, self._job.session)
            player = ctx.player(self._number)
            self._visit_number, self._is_stand_in = player.visit, player.kind != "llm"
            self._erasures.start(ctx)
            if (visit := Visit.of(ctx, self._number)) and visit.at == self._job.at:
                try:
                    model_visit = ModelVisit(visit, self._llm)
                    self._earlier = model_visit.events
                    if prompt := model_visit.next_prompt():
                        self._prompt, self._call = prompt, self._new_call(model_visit, prompt)
                except StudyError as error:
                    self._study_error = error

    def _new_call(self, model_visit: ModelVisit, prompt: Prompt) -> ModelCall:
        """Return the call for the prompt. The cache or a stand-in may already have answered it."""
        ctx, job = model_visit.visit.ctx, self._job
        context = CallContext(self._engine, job.session, job.at, self._client, self._erasures)
        call = ModelCall(context, self._number, prompt.request, prompt.parts, self._price)
        if self._is_stand_in:
            rng = ctx.draw(job.unit, job.at, f"stand-in {len(model_visit.tries)}")
            move = bots.choose_move(model_visit.visit, rng, stand_in.chat_text(ctx))
            self._bot_submission = move.submission if move else None
            text = stand_in.write_reply(prompt.questionnaire, self._bot_submission)
            call.use_stand_in(text, stand_in.reply_tokens(prompt.questionnaire, text))
        elif not call.look_up_cache(ctx):
            call.check_budget(ctx)
        return call

    @property
    def is_slow(self) -> bool:
        return self._call is not None and self._call.needs_request

    def work(self) -> None:
        if self._call and self._call.needs_request:
            self._call.send(self._is_still_wanted, self._earlier)

    def _is_still_wanted(self, ctx: SessionContext) -> bool:
        visit = self._same_visit(ctx)
        return visit is not None and not (ctx.paused or ctx.due_deadline(visit.player))

    def _same_visit(self, ctx: SessionContext) -> Visit | None:
        """Return the visit that `prepare` saw, or None if the player is no longer on it."""
        return Visit.of(ctx, self._number, self._visit_number)

    def finish(self) -> None:
        job, call = self._job, self._call
        with self._client.budget_lock, self._engine.writing(job.session, Cause.AGENT) as ctx:
            if call:
                call.release_spending()
            has_lease = ctx.tx.jobs.finish(job)
            deadlines.catch_up(ctx, self._number)
            visit = self._same_visit(ctx) if has_lease else None
            if visit and self._erasures.has_erased(ctx):
                self._run_again(ctx)  # The prompt may quote what was erased.
                visit = None
            try:
                if call and call.attempts:
                    self._conclude(ctx, visit, call)
                elif visit and visit.at == job.at:
                    self._finish_without_attempt(visit)
            except StudyError as error:
                if not ctx.player(self._number).parked:
                    park(ctx, self._number, job.at, Resume.SHOW, error)

    def _run_again(self, ctx: SessionContext) -> None:
        """Ask for a new turn on this page, to start at once."""
        ctx.tx.jobs.postpone(self._job, ctx.now)

    def _finish_without_attempt(self, visit: Visit) -> None:
        """Finish a turn in which nothing was asked.

        Either the request was held back, or briefings must be logged first, or the page has
        nothing to ask the model.
        """
        ctx, unit = visit.ctx, self._job.unit
        if self._study_error:
            raise self._study_error
        if self._call and self._call.budget_problem:
            accounting.stop_for_budget(ctx, self._call.budget_problem)
        model_visit = ModelVisit(visit, self._llm)
        if loop := model_visit.endless_loop():
            log.warning(
                'Session "%s": participant %s, a model, has not ended %s after %s rounds, and '
                "ends as invalid.\nTo allow more rounds, give the session a budget.",
                *(ctx.session.name, self._number, loop, MAX_LOOP_ROUNDS),
            )
            end_player(ctx, self._number, ctx.plan_of(self._number).ending(INVALID))
            return
        briefings = model_visit.missed_briefings()
        for at, text in briefings:
            ctx.emit(
                EventKind.SHOWN, unit, at, payloads.Shown(page=text, briefing=True), self._number
            )
        if briefings or self._call:
            self._run_again(ctx)
        else:
            self._pass_page(model_visit)

    def _pass_page(self, model_visit: ModelVisit) -> None:
        """If the page asks nothing, log it for the model's memory and press Next, if it has one."""
        visit, questionnaire = model_visit.visit, model_visit.questionnaire()
        ctx, page = visit.ctx, visit.page
        if questionnaire.needs_model:
            return
        shown = payloads.Shown(
            page=questionnaire.text, visit=self._visit_number, briefing=page.briefing
        )
        if not (model_visit.events and model_visit.events[-1].payload == shown):
            ctx.emit(EventKind.SHOWN, self._job.unit, visit.at, shown, self._number)
        if questionnaire.buttons:
            if errors := visit.submit(submissions.from_form_values(visit, {})):
                # The model could not have answered differently, so the study is at fault.
                raise page.error(
                    f"{page} asks a model nothing, but refuses it: {' '.join(errors.values())}\n"
                    "Give it humans_only=True, or a question that a model can answer."
                )
        elif model_visit.is_out_of_moves and not model_visit.can_wait_safely:
            end_player(ctx, self._number, ctx.plan_of(self._number).ending(INVALID))

    def _conclude(self, ctx: SessionContext, visit: Visit | None, call: ModelCall) -> None:
        """Log the last attempt and act on it. `visit` is None if it is too late to use it."""
        last = call.attempts[-1].result
        if isinstance(last, ProviderFailure):
            self._after_failure(ctx, visit, call, last)
            return
        if call.reached_model:
            accounting.note_trouble(ctx, None)
        if ctx.player(self._number).gone:
            ctx.emit(EventKind.RETURNED, self._job.unit, self._job.at)
        if visit is None:
            call.log_result(ctx, TryResult(Outcome.STALE))
            return
        try:
            model_visit = ModelVisit(visit, self._llm)
            result, settled = self._judge(model_visit, last)
        except StudyError as error:
            call.log_result(ctx, TryResult(Outcome.ERROR, str(error)))
            raise
        progress = PageProgress(result.answered, result.reasons, settled)
        call.log_result(ctx, TryResult(result.outcome, result.problem, progress))
        self._follow_up(model_visit, result)

    def _judge(self, model_visit: ModelVisit, reply: ModelReply) -> tuple[ReplyResult, str | None]:
        """Return what the page makes of the reply, and the value for `PageProgress.settled`."""
        assert self._prompt
        asked = self._prompt.questionnaire
        # If the page changed while the model wrote, the model has yet to see that change.
        saw_latest = fingerprint(model_visit.questionnaire()) == fingerprint(asked)
        if self._is_stand_in:
            result = judging.judge_stand_in(model_visit, asked, self._bot_submission)
        else:
            result = judging.judge_reply(model_visit, asked, reply)
        leaves_it_to_others = result.outcome is Outcome.WAITED or (
            result.outcome is Outcome.ACTED and model_visit.others
        )
        if (
            saw_latest
            and (visit := self._same_visit(model_visit.visit.ctx))
            and leaves_it_to_others
        ):
            return result, fingerprint(ModelVisit(visit, self._llm).questionnaire())
        return result, None

    def _follow_up(self, model_visit: ModelVisit, result: ReplyResult) -> None:
        """Do what `CONSEQUENCES` lists for the outcome, unless the model has run out of tries."""
        ctx, job = model_visit.visit.ctx, self._job
        if (visit := self._same_visit(ctx)) is None:
            return
        follow_up = CONSEQUENCES[result.outcome].follow_up
        if follow_up is FollowUp.SUBMIT:
            assert result.submission
            if errors := visit.submit(result.submission):
                raise bots.refused(visit.plan, visit.at, result.submission.typed, errors)
        elif model_visit.is_out_of_tries(result.outcome):
            end_player(ctx, self._number, ctx.plan_of(self._number).ending(INVALID))
        elif follow_up is FollowUp.ASK_AGAIN:
            self._run_again(ctx)
        elif follow_up is FollowUp.AWAIT_CHANGE and not model_visit.can_wait_safely:
            ctx.tx.jobs.request(job.session, job.unit, visit.at, ctx.now + _NUDGE_SECONDS)

    def _after_failure(
        self, ctx: SessionContext, visit: Visit | None, call: ModelCall, failure: ProviderFailure
    ) -> None:
        """Log a request that got no reply, and decide when to ask again."""
        assert self._prompt
        forget_before = None
        if failure.retry_strategy is RetryStrategy.SHORTEN_PROMPT:
            forget_before = memory.forget_half(self._prompt.remembered, self._visit_number)
        call.log_result(ctx, TryResult(Outcome.FAILED, forget_before=forget_before))
        if visit is None:
            # If every page ends before its request does, this is the researcher's only notice.
            if ctx.session.design is None and not forget_before:
                accounting.note_trouble(ctx, failure.problem)
            return
        if forget_before:
            self._run_again(ctx)
            return
        accounting.note_trouble(ctx, failure.problem)
        # The player is not parked. Its deadlines run on, and in the end it counts as gone, as a
        # person would. So an outage cannot keep its partners waiting for ever.
        failing_since = ModelVisit(visit, self._llm).failing_since()
        gone_at = failing_since + (ctx.plan.study.idle or _GONE_SECONDS)
        if ctx.now >= gone_at:
            presence.mark_gone(ctx, self._number)
        again = accounting.next_try(ctx, failing_since)
        ctx.tx.jobs.postpone(self._job, min(again, gone_at) if gone_at > ctx.now else again)
