"""Has the routes that tasks and pages' scripts use: their files, their rows and their actions."""

import json
import re
from dataclasses import asdict
from typing import Any

from flask import Blueprint, Response, abort, request

from proband.core import limits
from proband.core.encodings import decode
from proband.core.errors import SourceLocation
from proband.runtime.pages import script_rows
from proband.runtime.pages.actions import KEY
from proband.runtime.pages.script_actions import ScriptCall
from proband.study.fields.base import InvalidAnswer
from proband.study.fields.captured import read_json
from proband.study.steps.task import Task
from proband.web.app_state import app_state
from proband.web.proxy import public_host
from proband.web.rendering import policy
from proband.web.rendering.static_files import send_static

routes = Blueprint("scripts", __name__)

_DOCTYPE = re.compile(r"(?>\s|<!--.*?-->|<\?.*?>)*+<!doctype[^>]*>|", re.IGNORECASE | re.DOTALL)
_LARGEST_NUMBER = 2**53


@routes.get("/task/<study>/<version>/<path:path>")
def task_file(study: str, version: str, path: str) -> Response:
    """Send a file of `static/` to a task's frame. Each HTML file gets `proband` defined first."""
    theme = app_state().theme_for_static(study, version)
    plan, file = theme.plan, theme.static_file(path)
    if not (plan and file is not None and any(isinstance(p, Task) for p in plan.pages.values())):
        abort(404)
    policy.allow_for_task(plan.study.allow, public_host())
    if path.lower().endswith((".html", ".htm")):
        html = decode(file if isinstance(file, bytes) else file.read_bytes(), SourceLocation(path))
        script = f'<script src="{"../" * path.count("/")}proband/task_frame.js"></script>'
        # Anything before the doctype would change how the browser lays the page out.
        response = Response(_DOCTYPE.sub(lambda start: start[0] + script, html, count=1))
    else:
        response = send_static(theme, path, immutable=version == theme.edition)
    # The frame has no origin of its own, so fonts, modules and fetch() need this.
    response.access_control_allow_origin = "*"
    return response


@routes.post("/p/<token>/rows")
def save_rows(token: str) -> Response:
    """Store a batch of rows. Each line of the body has a table's name, a tab, and JSON."""
    lines = request.get_data().decode(errors="replace").split("\n", limits.ROWS_AT_ONCE)
    if len(lines) > limits.ROWS_AT_ONCE:
        abort(413)
    rows = [(name, text) for name, _, text in (line.partition("\t") for line in lines)]
    batch = script_rows.RowBatch(_number("visit"), _key(), _number("first"), rows)
    problems = app_state().engine.save_rows(token, batch)
    app_state().watcher.check_feed()
    return _reply({"problems": problems})


@routes.get("/p/<token>/rows")
def saved_rows(token: str) -> Response:
    name = request.args.get("name", "")
    with app_state().engine.read_as_player(token) as (ctx, number):
        rows = script_rows.saved(ctx, number, _number("visit"), name) if name.isidentifier() else []
    return _reply({"rows": rows})


@routes.post("/p/<token>/act")
def act(token: str) -> Response:
    """Perform the action `name` with the values in the body, which is a JSON object."""
    try:
        values = read_json(request.get_data().decode(errors="replace"))
    except InvalidAnswer:
        values = None
    if not isinstance(values, dict):
        return _reply({"error": "Give the values as an object, as in { price: 3 }."})
    call = ScriptCall(_number("visit"), _key(), request.args.get("name", ""), values)
    reply = app_state().engine.act_for_script(token, call)
    app_state().watcher.check_feed()
    return _reply(asdict(reply))


def _number(name: str) -> int:
    number = request.args.get(name, 0, type=int)
    return number if 0 < number < _LARGEST_NUMBER else abort(400)


def _key() -> str:
    key = request.args.get("key", "")
    return key if KEY.fullmatch(key) else abort(400)


def _reply(content: dict[str, Any]) -> Response:
    """Return JSON, with the header that tells it from a proxy's error page."""
    headers = {"Proband-Screen": "same"}
    return Response(json.dumps(content), mimetype="application/json", headers=headers)
