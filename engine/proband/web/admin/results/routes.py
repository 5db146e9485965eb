"""Serves the Results tab, with the downloads of its plots and tables, and the Funnel tab."""

from dataclasses import replace
from typing import Any

from flask import Blueprint, Response, request
from werkzeug.utils import secure_filename

from proband.core.errors import StudyError
from proband.export.results import splits
from proband.export.results.arms import compare_arms
from proband.export.results.clusters import clusters
from proband.export.results.conjoints import conjoint_summaries
from proband.export.results.funnel import funnel
from proband.export.results.report import run_report
from proband.export.results.scores import score_summaries
from proband.export.results.summaries import summaries
from proband.export.session_set import SessionSet
from proband.runtime.sessions.lifecycle import NotFound
from proband.store.accounts.activity import ActivityKind
from proband.study.reports.charts import Chart
from proband.study.reports.compare import Compare
from proband.web.access import current
from proband.web.admin.responses import SessionView, page, viewing
from proband.web.admin.results.figures import figures
from proband.web.app_state import app_state
from proband.web.downloads import as_csv, send_bytes

routes = Blueprint("results", __name__)


@routes.get("/sessions/<name>/results")
def show(name: str) -> str:
    with viewing(name) as view:
        return view.page(
            "results.html",
            is_chart=lambda block: isinstance(block, Chart),
            is_compare=lambda block: isinstance(block, Compare),
            **_results(view),
        )


@routes.get("/sessions/<name>/results.<any(svg, csv):ending>")
def download(name: str, ending: str) -> Response:
    """Send the plot or the table that `figure` names, under the same choices as the page."""
    with viewing(name) as view:
        figure = _results(view)["figures"].get(request.args.get("figure", ""))
    if figure is None or (ending == "svg" and figure.plot is None):
        raise NotFound("The results have no such plot or table now.\nReload the tab Results.")
    current.record(ActivityKind.EXPORT, f'downloaded a plot or table of "{name}"', name)
    if ending == "csv":
        content = as_csv(figure.sheet)
    else:
        content = page("plot.svg", figure=figure).strip().encode()
    kind = request.args["figure"].partition(":")[0]  # Two figures may have one title.
    stem = secure_filename(f"{name} {kind} {figure.title}")[:80]
    return send_bytes(content, f"{stem}.{ending}")


@routes.get("/sessions/<name>/funnel")
def show_funnel(name: str) -> str:
    with viewing(name) as view:
        sessions = _chosen_sessions(view)
        choice = chosen_split(sessions)
        return view.page("funnel.html", funnel=funnel(sessions, choice["split"]), **choice)


def chosen_split(sessions: SessionSet) -> dict[str, Any]:
    """Return how the query string asks to split the data, and what else could be chosen.

    By default, the data are split by the first variable that the study assigns.
    """
    states, args = [part.session for part in sessions.parts], request.args
    has_agents = any(one.joined > one.people or one.design is not None for one in states)
    known = splits.split_variables(sessions, has_agents)
    assigned = [name for name in known if name not in ("role", *splits.ABOUT)]
    by = args.get("by", assigned[0] if assigned else "")
    who = args.get("who", "agents" if states[0].design else "people")
    split = splits.Split(by if by in known else "", who, "finished" in args)
    return {
        "split": split,
        "split_variables": known,
        "has_agents": has_agents,
        "sessions": sessions,
    }


def _chosen_sessions(view: SessionView) -> SessionSet:
    return SessionSet(view.tx, [view.session.name, *request.args.getlist("with")])


def _results(view: SessionView) -> dict[str, Any]:
    """Return what `_work_out` does. A reload or a download reuses it, until anything is logged."""
    choices = [pair for pair in request.args.items(multi=True) if pair[0] != "figure"]
    version = view.ctx and view.ctx.plan.version
    key = view.session.name, choices, current.sees_personal(), version, view.tx.log.snapshot()
    if (last := app_state().last_results) is None or last[0] != key:
        last = app_state().last_results = key, _work_out(view)
    return last[1]


def _work_out(view: SessionView) -> dict[str, Any]:
    """Work out all that the Results tab shows, and return it by the names in its template."""
    sessions, args = _chosen_sessions(view), request.args
    found = chosen_split(sessions)
    states = (part.session for part in sessions.parts)
    hiding = [one.name for one in states if one.hide_outcomes and not one.closed]
    split = found["split"]
    shown = replace(split, by="") if hiding else split
    units = clusters(sessions, split.by, args.get("unit", ""))
    compared = None
    if split.by:
        compared = compare_arms(sessions, split, units, args.get("y", ""), args.get("base", ""))
    order, questions = summaries(sessions, shown)
    order, scores = score_summaries(sessions, shown, order)
    found["study_error"] = None
    try:
        report = run_report(view.ctx, sessions) if view.ctx and not hiding else {}
    except StudyError as error:
        report, found["study_error"] = {}, str(error)
    found |= {
        "hiding": hiding,
        "clusters": units,
        "compared": replace(compared, compare=None) if compared and hiding else compared,
        "arms": order,
        "summaries": questions,
        "scores": scores,
        "conjoints": [] if hiding else conjoint_summaries(sessions, split, units),
        "report": report,
    }
    parts = (found[key] for key in ("report", "compared", "conjoints", "scores", "summaries"))
    return found | {"figures": dict(figures(*parts))}
