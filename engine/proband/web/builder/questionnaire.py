"""Serves the printable questionnaire of a built study."""

from flask import Blueprint, Response, request

from proband.export.questionnaire.document import as_html
from proband.web.builder.files import folder_of
from proband.web.downloads import send_bytes
from proband.web.rendering import policy

routes = Blueprint("builder_questionnaire", __name__)


@routes.get("/<name>.questionnaire")
def show(name: str) -> Response | str:
    page = as_html(folder_of(name).plan(), request.args.get("language"))
    if request.args.get("download"):
        return send_bytes(page.encode(), f"{name}-questionnaire.html")
    policy.allow_only_own_styles()
    return page
