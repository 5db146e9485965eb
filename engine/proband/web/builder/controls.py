"""Serves the builder's controls."""

from flask import Blueprint

routes = Blueprint("builder_controls", __name__)


def template_names(study: dict[str, object], at: str) -> dict[str, object]:
    """Return what builder_controls.html needs for the item at the path `at`."""
    return {}
