"""The experimenter's pages. Nothing under /admin answers without a login: see `guard`."""

from flask import Flask

from proband.web.admin import (
    data,
    erasing,
    guard,
    monitor,
    participant,
    results,
    rooms,
    sessions,
    versions,
)
from proband.web.admin.replies import explain, prepare

__all__ = ["explain", "register"]


def register(app: Flask) -> None:
    prepare(app.extensions["proband"].admin)
    app.before_request(guard.check)
    for module in (guard, sessions, monitor, participant, results, data, versions, erasing, rooms):
        app.register_blueprint(module.routes, url_prefix="/admin")
