"""Serves the builder's pictures."""

from flask import Blueprint

routes = Blueprint("builder_pictures", __name__)
