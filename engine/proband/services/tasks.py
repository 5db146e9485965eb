"""Picks and runs the task for a job that has been claimed."""

from dataclasses import dataclass, field

from proband.agents.chats.task import ChatTask
from proband.agents.endpoints.client import ModelClient
from proband.agents.llm.call_task import ModelCallTask
from proband.agents.llm.logged_tries import Price
from proband.agents.llm.page_task import ModelTask
from proband.core import limits
from proband.core.ids import player_number
from proband.runtime.chats.drafts import DraftWriter
from proband.runtime.chats.model_chat import key_of_job
from proband.runtime.engine import Engine
from proband.runtime.jobs import JobTask, ScriptTask
from proband.store.queries.jobs import Job
from proband.study.steps.waiting import Call


@dataclass(frozen=True)
class Tasks:
    """Runs an engine's jobs: `Call` steps, chats' replies, and the moves of agents.

    The server, simulations and the `Sandbox` all run their jobs through this class.
    """

    engine: Engine
    client: ModelClient = field(default_factory=lambda: ModelClient(limits.MODEL_CALLS))
    price: Price | None = None
    """The price for each `LLM` that names none itself."""
    drafts: DraftWriter | None = None
    """Shows a chat's replies while they are written. Only a server has one."""

    def begin(self, job: Job) -> JobTask:
        """Return the job's task, prepared. The caller goes on with `work` and `finish`."""
        task = self._choose(job)
        task.prepare()
        return task

    def _choose(self, job: Job) -> JobTask:
        if key := key_of_job(job):
            return ChatTask(self.engine, job, key, self.client, self.price, self.drafts)
        with self.engine.db.read() as tx:
            ctx = self.engine.context(tx, job.session)
            number = player_number(job.unit) or 0
            plan, agent = ctx.plan_of(number), ctx.player(number).agent if number else None
        node = plan.nodes.get(job.at.step)
        if node and isinstance(node.step, Call):
            return ModelCallTask(self.engine, job, node.step, self.client, self.price)
        if llm := plan.models.get(agent or ""):
            return ModelTask(self.engine, job, llm, self.client, self.price)
        return ScriptTask(self.engine, job)

    def do(self, job: Job) -> None:
        """Run the job from start to finish, in this thread."""
        task = self.begin(job)
        task.work()
        task.finish()
