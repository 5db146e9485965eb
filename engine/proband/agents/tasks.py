"""Which task does a claimed job."""

from dataclasses import dataclass, field

from proband.agents.asking import AskingTask
from proband.agents.endpoint import Caller
from proband.agents.ledger import Price
from proband.agents.turns import ModelTask
from proband.runtime.engine import Engine
from proband.runtime.work import ScriptTask, Task
from proband.store.jobs import Job
from proband.study import limits
from proband.study.steps.together import Call


@dataclass(frozen=True)
class Tasks:
    engine: Engine
    caller: Caller = field(default_factory=lambda: Caller(limits.MODEL_CALLS))
    price: Price | None = None
    """For the models that name none."""

    def begin(self, job: Job) -> Task:
        with self.engine.db.read() as tx:
            turn = self.engine.turn(tx, job.session)
            node = turn.plan.nodes.get(job.at.step)
            agent = turn.player(int(job.unit[1:])).agent if job.unit[0] == "p" else None
        if node and isinstance(node.step, Call):
            return AskingTask(self.engine, job, node.step, self.caller, self.price)
        if llm := turn.plan.models.get(agent or ""):
            return ModelTask(self.engine, job, llm, self.caller, self.price)
        return ScriptTask(self.engine, job)

    def do(self, job: Job) -> None:
        task = self.begin(job)
        task.work()
        task.finish()
