"""Serves the builder's questionnaire."""

from flask import Blueprint

routes = Blueprint("builder_questionnaire", __name__)


@routes.get("/<name>.questionnaire")
def show(name: str) -> str:
    return ""
