"""This module runs a `Call` step whose function may ask a model, as in `judge.ask(text)`."""

from proband.agents.endpoints.client import ModelClient
from proband.agents.endpoints.provider import count_tokens
from proband.agents.llm import accounting
from proband.agents.llm.accounting import CallContext, ErasureCheck, ModelCall
from proband.agents.llm.logged_tries import Price, TryResult
from proband.agents.llm.memory import PromptParts
from proband.agents.llm.outcomes import UNUSABLE_ENDINGS, Outcome
from proband.agents.llm.reply_parser import without_thoughts
from proband.agents.llm.settings import build_request, model_settings
from proband.core.errors import InfrastructureError, UsageError
from proband.runtime.context import SessionContext
from proband.runtime.engine import Engine
from proband.runtime.jobs import CallTask
from proband.runtime.variables.masking import personal_text_mask
from proband.store.queries.jobs import Job
from proband.store.sql import Unavailable
from proband.study.agents import LLM, asking
from proband.study.steps.waiting import Call

_STAND_IN_REPLY = "(A script stands in for the language model.)"


class _TryLater(InfrastructureError):
    """Stops the study's function when no model can be asked.

    That is not the study's fault, so nobody is parked and the `Call` is run again later.
    """


class ModelCallTask(CallTask):
    """Runs the function of a `Call`, and answers each `LLM.ask` in it with a `ModelCall`.

    The requests are made while the function runs, and their replies are logged when it is over.
    If the function has to be run again, the replies that it already got come from the cache.
    """

    def __init__(
        self, engine: Engine, job: Job, call: Call, client: ModelClient, price: Price | None
    ) -> None:
        super().__init__(engine, job, call)
        self._client, self._default_price = client, price
        self._erasures = ErasureCheck()
        self._context = CallContext(engine, job.session, job.at, client, self._erasures)
        self._tries: list[tuple[ModelCall, Outcome]] = []
        self._endpoint_problem: str | None = None
        self._budget_problem: str | None = None
        self._interrupted = False

    def prepare(self) -> None:
        super().prepare()
        with self.engine.db.read() as tx:
            self._erasures.start(self.engine.context(tx, self.job.session))

    def work(self) -> None:
        token = asking.set(self._ask)
        try:
            super().work()
        except (_TryLater, Unavailable):  # The replies so far are paid for, and must be logged.
            self._interrupted = True
        finally:
            asking.reset(token)

    def finish(self) -> None:
        with self._client.budget_lock:
            super().finish()

    def conclude(self, ctx: SessionContext, is_current: bool) -> None:
        """Log every try. Then store the function's result, or have the `Call` run again."""
        for model_call, _ in self._tries:
            model_call.release_spending()
        for model_call, outcome in self._tries:
            model_call.log_result(ctx, TryResult(outcome))
        if self._budget_problem:
            accounting.stop_for_budget(ctx, self._budget_problem)
        elif self._tries and (ctx.session.design is None or self._is_still_wanted(ctx)):
            accounting.note_trouble(ctx, self._endpoint_problem)
        if is_current and self._erasures.has_erased(ctx):
            ctx.tx.jobs.postpone(self.job, ctx.now)  # The result may quote what was erased.
        elif not self._interrupted:
            super().conclude(ctx, is_current)
        elif is_current:
            waiting_since = ctx.player(self.first_waiting or 0).since
            ctx.tx.jobs.postpone(self.job, accounting.next_try(ctx, waiting_since))

    def _is_still_wanted(self, ctx: SessionContext) -> bool:
        """Return True if anyone still waits for the result, and has time left."""
        return any(ctx.paused or not ctx.due_deadline(one) for one in ctx.waiting_at(self.place))

    def _ask(self, llm: LLM, text: str) -> str:
        """Do the work of `LLM.ask`: return the first usable reply within the model's tries."""
        for _ in range(llm.tries):
            model_call = self._new_call(llm, text)
            if model_call.needs_request:
                model_call.send(self._is_still_wanted)
                self._budget_problem = model_call.budget_problem
            if not model_call.attempts:
                raise _TryLater
            if failure := model_call.attempts[-1].failure:
                self._tries.append((model_call, Outcome.FAILED))
                self._endpoint_problem = failure.problem
                raise _TryLater
            assert model_call.reply
            answer = without_thoughts(model_call.reply.text)
            outcome = UNUSABLE_ENDINGS.get(
                model_call.reply.ending, Outcome.ACCEPTED if answer else Outcome.UNCLEAR
            )
            self._tries.append((model_call, outcome))
            if outcome is Outcome.ACCEPTED:
                return answer
        raise UsageError(
            f"got no whole reply from its model in {llm.tries} tries.\n"
            "The transcripts show what came. If it was cut off, raise max_tokens=."
        )

    def _new_call(self, llm: LLM, text: str) -> ModelCall:
        """Return the call for one try. The cache or a stand-in may already have answered it."""
        job, replies = self.job, sum(outcome is not Outcome.FAILED for _, outcome in self._tries)
        with self.engine.db.read() as tx:
            ctx = self.engine.context(tx, job.session)
            player = ctx.player(self.first_waiting or 0)
            settings = model_settings(ctx, llm, player, job.at)
            mask = personal_text_mask(ctx, player.number)
            parts = PromptParts(mask(settings.persona), mask(text), try_number=replies + 1)
            replicate = f"{ctx.session.seed}|{job.unit}|{job.at}|{replies}"
            request = build_request(settings, parts.messages([]), None, replicate)
            price = llm.price or self._default_price
            model_call = ModelCall(self._context, player.number, request, parts, price)
            model_call.look_up_cache(ctx)
            if ctx.session.stand_ins:
                model_call.use_stand_in(_STAND_IN_REPLY, count_tokens(text))
        return model_call
