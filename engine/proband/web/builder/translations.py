"""Serves the builder's translations."""

from flask import Blueprint

routes = Blueprint("builder_translations", __name__)


@routes.get("/<name>.translations")
def show(name: str) -> str:
    return ""
