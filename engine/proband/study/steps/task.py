"""Defines `Task`, the step that runs an experiment written in JavaScript."""

import json
import random
from dataclasses import replace
from typing import Any

from proband.core.errors import UsageError
from proband.study.fields.captured import Captured
from proband.study.forms.view import Question
from proband.study.steps.base import NextStep, StepContext, StepResult, seconds
from proband.study.steps.page import Page
from proband.study.text.renderer import Renderer, ValueOrFunction


class Task(Page):
    """Runs a task that is written in JavaScript, such as one made with jsPsych or lab.js.

    Put the task's folder into `static/`, and name its HTML file:

        Task("flanker", "flanker/index.html", example={"correct": 40})

    The task saves each trial with `proband.record(row)`, and ends with `proband.finish(value)`.
    That value becomes `player["flanker"]`. It is None for someone who did not finish.

        data        values to pass to the task, which reads them as `proband.data`
        example     the value that bots and models give, since they do not run the task
        timeout     a time limit in seconds
        skip_after  how many seconds may pass without a row before a button offers a way on
    """

    def __init__(
        self,
        name: str,
        file: str,
        *,
        data: ValueOrFunction = None,
        example: ValueOrFunction = True,
        timeout: ValueOrFunction = None,
        skip_after: float = 300,
    ) -> None:
        self.name = name
        if not (isinstance(file, str) and file.lower().endswith((".html", ".htm"))):
            raise self.error(
                f"{self} has {file!r:.60} as its file.\n"
                'Name an HTML file in the folder static/, such as "flanker/index.html".'
            )
        self.file = file.replace("\\", "/").removeprefix("./").removeprefix("static/")
        with self.reporting_errors():
            self.result = TaskResult(name, self.file, _wait(skip_after), example)
        super().__init__(name, self.result, data=data, timeout=timeout, button=None)

    def __str__(self) -> str:
        return f'task "{self.name}"'

    @property
    def has_scripts(self) -> bool:
        return True

    @property
    def can_return_to(self) -> bool:
        return False

    def enter(self, context: StepContext) -> NextStep:
        if context.is_human:
            return super().enter(context)
        context.note({self.name: context.evaluate(self.result.example)})
        return StepResult.DONE


class TaskResult(Captured):
    """Shows a task's frame, and stores the value that the task finishes with."""

    widget = "task"

    def __init__(self, name: str, file: str, skip_after: float, example: ValueOrFunction) -> None:
        super().__init__(name, "", False, example=example)
        self.file, self.skip_after = file, skip_after

    def finish(self, question: Question, renderer: Renderer) -> Question:
        return replace(question, hints={"file": self.file, "skip_after": self.skip_after})

    def random_answer(
        self, question: Question, rng: random.Random, renderer: Renderer
    ) -> dict[str, Any]:
        """Return the example. Bots never skip a task, as they do other optional fields."""
        return {self.name: json.dumps(renderer.value(self.example))}


def _wait(value: Any) -> float:
    """Check `skip_after=`, and return it in seconds."""
    try:
        return seconds(value)
    except UsageError:
        raise UsageError(f"has skip_after={value!r:.60}.\nGive a number of seconds.") from None
