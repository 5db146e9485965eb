"""Serves the admin: the pages under /admin where the experimenter runs sessions and gets data.

Most modules are one blueprint each. `forms` reads what is submitted, and `responses` renders the
replies. Every page but the login page needs a login, which `auth.routes.require_login` checks.
What an account may do is decided in `web.access`.
"""

from flask import Flask

from proband.web.admin import (
    collections,
    data,
    erase,
    monitor,
    participant,
    rooms,
    sessions,
    versions,
    waves,
)
from proband.web.admin.auth import accounts, activity, own_account, routes
from proband.web.admin.models import coding, connection
from proband.web.admin.payment import prolific, runs
from proband.web.admin.payment import tab as payment
from proband.web.admin.responses import explain, set_up_theme
from proband.web.admin.results import routes as results

__all__ = ["explain", "register"]


def register(app: Flask) -> None:
    """Add the admin's routes and its login check to the app."""
    set_up_theme(app.extensions["proband"].admin)
    app.before_request(routes.require_login)
    tabs = sessions, monitor, participant, results, waves, collections, data, versions
    people, paying = (routes, accounts, own_account, activity), (payment, runs, prolific)
    for module in (*people, *tabs, *paying, coding, connection, erase, rooms):
        app.register_blueprint(module.routes, url_prefix="/admin")
