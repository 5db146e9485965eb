"""Carries out the buttons at the top of the editor, such as Check, Simulate and Deploy."""

import re
from dataclasses import asdict, dataclass
from typing import Any

from flask import Blueprint

from proband.core.errors import ProbandError, counted
from proband.core.numbers import possible_readings
from proband.runtime.sessions import deploy
from proband.runtime.sessions.simulation_design import read_design
from proband.simulation.power.runs import outcomes_of, require_stated
from proband.store.accounts.activity import ActivityKind
from proband.study.loading import checks
from proband.study.loading.plan import Plan
from proband.study.text.translations import untranslated
from proband.web import processes
from proband.web.access import current
from proband.web.admin.responses import page
from proband.web.app_state import app_state
from proband.web.builder import trial
from proband.web.builder.files import Folder, folder_of, lock_folders
from proband.web.builder.forms import form_integer, form_text

routes = Blueprint("builder_run", __name__)

_DEPLOY_BUTTONS = {
    "deploy": (deploy.IfUnsafe.REFUSE, False),
    "unfinished": (deploy.IfUnsafe.REFUSE, False),
    "skip": (deploy.IfUnsafe.SKIP, False),
    "force": (deploy.IfUnsafe.FORCE, False),
    "everyone": (deploy.IfUnsafe.REFUSE, True),
}
"""For each button, what to do with a session that would be harmed, and whether everyone changes."""


@dataclass(frozen=True)
class RunResult:
    """Holds what the editor shows after one of these buttons was pressed."""

    tool: str
    """Selects the links and buttons that the macro `result` in builder_parts.html shows."""
    text: str = ""
    succeeded: bool = True
    details: Any = None
    """What those links and buttons need, such as the name of the test session."""


def run(folder: Folder, tool: str) -> RunResult:
    """Carry out the button `run:<tool>`. An error for the researcher is returned as a result."""
    try:
        return _run(folder, tool)
    except ProbandError as error:
        offers_ways = isinstance(error, deploy.UnsafeEdit) and tool != "everyone"
        return RunResult("unsafe" if offers_ways else "", str(error), False)


def _run(folder: Folder, tool: str) -> RunResult:
    engine = app_state().engine
    if tool in ("none", "download"):
        return RunResult(tool)
    if tool == "stop":
        processes.BackgroundCommand(folder.builder_folder).stop()
        return RunResult("progress")
    plan = folder.plan((engine.server or "") + (trial.SUFFIX if tool == "try" else ""))
    if tool in ("check", "deploy", "unfinished", "force"):
        checks.refuse_sure_failure(plan)
    if tool == "check":
        fields = sum(len(one.fields) for one in plan.pages.values())
        found = f"No mistakes: {counted(len(plan.pages), 'page')}, {counted(fields, 'question')}."
        doubts = *checks.warnings(plan), *untranslated(plan), *checks.open_todos(plan)
        return RunResult(tool, "\n".join([found, *(f"Warning: {one}" for one in doubts)]))
    if tool == "deploy" and plan.todos:
        todos = counted(plan.todos, "open to-do")
        return RunResult("todos", f"Nothing was deployed, because this study has {todos}.", False)
    if tool == "bots":
        passed, printed = processes.run(["test", str(folder.path)])
        return RunResult(tool, printed, passed)
    if tool == "try":
        return RunResult(tool, details=trial.open_trial(engine, plan, folder.read()))
    if tool in _DEPLOY_BUTTONS:
        report = deploy.publish(engine, plan, *_DEPLOY_BUTTONS[tool])
        current.record(
            ActivityKind.PUBLICATION, f'deployed version {plan.version} of "{plan.name}"'
        )
        warnings = "\n".join(f"Warning: {warning}" for warning in report.warnings)
        return RunResult("deploy", warnings, details={"study": plan.name, "report": report})
    if tool in ("sample", "power"):
        return _plan_sample(folder, plan, tool)
    personas = [entry["name"] for entry in folder.read().get("personas", ())]
    if not personas:
        raise ProbandError(
            "This study has no model to simulate with.\n"
            'Add one under "Models for simulations" in the outline.'
        )
    return _simulate(folder, tool, personas)


def _plan_sample(folder: Folder, plan: Plan, tool: str) -> RunResult:
    """Show the form for a power analysis ("sample"), or start one."""
    choices = {"outcomes": outcomes_of(plan), "arms": list(plan.codebook.arms())}
    if not all(choices.values()):
        raise ProbandError(
            "To plan a sample, the study needs treatments, and a question or a score that gives a "
            "number."
        )
    if tool == "sample":
        has_run = "An effect of" in processes.BackgroundCommand(folder.builder_folder).output
        return RunResult("power" if has_run else "sample", details=choices)
    try:
        effect, spread = (_form_number(name) for name in ("effect", "spread"))
        stated = require_stated(plan, form_text("outcome"), effect, spread, form_text("by"))
        sizes = re.findall(r"[^\s,;]+", form_text("sizes"))
        if not 0 < len(sizes) <= 10 or not all(re.fullmatch(r"[1-9][0-9]{1,3}", n) for n in sizes):
            raise ProbandError("Give up to ten numbers of people from 10 to 9999, such as 100 200.")
        arguments = [f"--{name}={value}" for name, value in asdict(stated).items()]
        with lock_folders():
            processes.BackgroundCommand(folder.builder_folder).start(
                ["power", str(folder.path), "--runs=1000", *arguments, *(f"-n{n}" for n in sizes)],
                "",
            )
    except ProbandError as error:
        return RunResult("sample", str(error), False, choices)
    return RunResult("power", details=choices)


def _form_number(name: str) -> float:
    readings = {*possible_readings(form_text(name)).values()}
    if len(readings) != 1:
        raise ProbandError(f"The {name} must be a number, such as 0.5.")
    return float(readings.pop())


def _simulate(folder: Folder, tool: str, personas: list[str]) -> RunResult:
    """Show the form for a simulation ("models"), estimate its cost, or start it."""
    simulation, db = processes.BackgroundCommand(folder.builder_folder), app_state().engine.db
    if tool == "models":
        return RunResult("progress" if simulation.is_running else tool, details=personas)
    arguments = ["simulate", str(folder.path), *(f"--agent={name}" for name in personas)]
    arguments += ["-n", str(form_integer("n", "the number of participants") or 10)]
    if budget := form_integer("budget", "the token limit"):
        arguments += ["--budget-tokens", str(budget)]
    if tool == "estimate":
        passed, printed = processes.run([*arguments, "--estimate"])
        return RunResult("models", printed, passed, personas)
    if tool != "simulate":
        raise ProbandError("The builder has no such button.\nReload the page.")
    with lock_folders():
        simulation.start(arguments, db.location or "")
    return RunResult("progress")


@routes.get("/<name>.simulation")
def progress(name: str) -> str:
    """Return the HTML that shows how far a simulation has got.

    The URL has as many slashes as the editor's, so that relative links work when it is shown there.
    """
    simulation = processes.BackgroundCommand(folder_of(name).builder_folder)
    running, output = simulation.is_running, simulation.output
    match = re.search(r'the session "([\w-]+)"', output)
    session, ended, total = None, 0, 0
    with app_state().engine.db.read() as tx:
        if match and (session := tx.state.session(match[1])) and session.design:
            design = read_design(session.design, plain=True)
            total = len(design.cells) * design.n
            ended = session.people - tx.state.statuses(session.name).get("active", 0)
    names = {"running": running, "output": output, "ended": ended, "total": total}
    return page("builder_simulation.html", name=name, session=session, **names)
