"""The builder, under /admin/builder: it edits a study.json, and runs what that describes."""

from flask import Flask

from proband.web.builder import editor, preview, running, shelf

__all__ = ["register"]


def register(app: Flask) -> None:
    for module in (shelf, editor, preview, running):
        app.register_blueprint(module.routes, url_prefix="/admin/builder")
