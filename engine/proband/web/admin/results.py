"""Serves the Results tab, with charts of the answers and the study's report, and the Funnel tab."""

from typing import Any

from flask import Blueprint, request

from proband.core.errors import StudyError
from proband.export.results import splits
from proband.export.results.conjoints import conjoint_summaries
from proband.export.results.funnel import funnel
from proband.export.results.report import run_report
from proband.export.results.scores import score_summaries
from proband.export.results.summaries import summaries
from proband.export.snapshot import Snapshot
from proband.study.charts import Chart
from proband.web.admin.responses import SessionView, viewing

routes = Blueprint("results", __name__)


@routes.get("/sessions/<name>/results")
def show(name: str) -> str:
    with viewing(name) as view:
        choice = chosen_split(view)
        snapshot = Snapshot(view.tx, name, personal=False)
        order, found = summaries(snapshot, choice["split"])
        order, scores = score_summaries(snapshot, choice["split"], order)
        try:
            report, study_error = run_report(view.ctx) if view.ctx else {}, None
        except StudyError as error:
            report, study_error = {}, str(error)
        return view.page(
            "results.html",
            arms=order,
            summaries=found,
            scores=scores,
            conjoints=conjoint_summaries(snapshot, choice["split"]),
            report=report,
            is_chart=lambda block: isinstance(block, Chart),
            study_error=study_error,
            **choice,
        )


@routes.get("/sessions/<name>/funnel")
def show_funnel(name: str) -> str:
    with viewing(name) as view:
        choice = chosen_split(view)
        found = funnel(Snapshot(view.tx, name, personal=False), choice["split"])
        return view.page("funnel.html", funnel=found, **choice)


def chosen_split(view: SessionView) -> dict[str, Any]:
    """Return how the query string asks to split the data, and what else could be chosen.

    By default, the data are split by the first variable that the study assigns.
    """
    session, args = view.session, request.args
    has_agents = session.joined > session.people or session.design is not None
    known = splits.split_variables(view.codebook, has_agents)
    assigned = [name for name in known if name not in ("role", *splits.ABOUT)]
    by = args.get("by", assigned[0] if assigned else "")
    who = args.get("who", "agents" if session.design else "people")
    split = splits.Split(by if by in known else "", who, "finished" in args)
    return {"split": split, "split_variables": known, "has_agents": has_agents}
