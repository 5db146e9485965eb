"""Reads what a request names, wherever it does so: in its path, query string, form or JSON."""

from contextlib import suppress
from typing import Any

from flask import request

from proband.web.app_state import is_under


def json_body() -> dict[str, Any]:
    """Return an API request's body. If it is no JSON object, the route will refuse it."""
    with suppress(RecursionError):
        if is_under("api") and isinstance(found := request.get_json(True, silent=True), dict):
            return found
    return {}


def given(*keys: str) -> list[str]:
    """Return all texts that the request has under these names."""
    body, found = json_body(), list[Any]()
    excludes = body.get("excludes")
    parts = [request.view_args or {}, body, excludes if isinstance(excludes, dict) else {}]
    for key in keys:
        found += request.args.getlist(key) + ([] if is_under("api") else request.form.getlist(key))
        for value in (part.get(key) for part in parts):
            found += value if isinstance(value, list) else [value]
    return [text.strip() for text in found if isinstance(text, str) and text.strip()]


def sessions_named() -> list[str]:
    return [*_name_under("/admin/sessions/"), *given("session", "sessions", "with")]


def studies_named() -> list[str]:
    return [*_name_under("/admin/builder/"), *given("study", "studies")]


def rooms_named() -> list[str]:
    return [*_name_under("/admin/rooms/"), *given("room")]


def _name_under(prefix: str) -> list[str]:
    """Return the part of the path that is called `name`, if the route starts with `prefix`."""
    name = (request.view_args or {}).get("name")
    return [name] if name and request.url_rule and request.url_rule.rule.startswith(prefix) else []
