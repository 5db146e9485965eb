"""Tests the connection to a study's language models, with one short request to each."""

from flask import Blueprint, Response

from proband.agents.llm.connection_test import try_models
from proband.core.errors import ProbandError
from proband.web.admin.responses import done, to, viewing

routes = Blueprint("connection", __name__)


@routes.post("/sessions/<name>/connection")
def test(name: str) -> Response:
    with viewing(name) as view:
        plan = view.ctx and view.ctx.plan
    if not (plan and plan.models):
        raise ProbandError("This session's study has no language model, or is not served now.")
    return done(try_models(plan), to("sessions.setup", name=name), stay=True)
