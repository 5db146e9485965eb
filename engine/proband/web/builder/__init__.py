"""Serves the builder, in which a researcher makes a study without writing Python.

It edits a `study.json` and runs the study that the file describes. Its routes are under
/admin/builder and need the admin's login. Its templates are `admin/templates/builder_*.html`, and
it has `builder.js` and `builder.css` in `admin/static`.
"""

from flask import Flask

from proband.web.builder import (
    deleting,
    editor,
    index,
    pictures,
    preview,
    questionnaire,
    run_menu,
    translations,
)

__all__ = ["register"]


def register(app: Flask) -> None:
    in_editor = editor, pictures, preview, run_menu
    for module in (index, deleting, *in_editor, translations, questionnaire):
        app.register_blueprint(module.routes, url_prefix="/admin/builder")
