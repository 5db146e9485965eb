"""Serves the page on which an owner adds, changes and removes accounts."""

import wtforms
from flask import Blueprint, Response

from proband.core.accounts import Role, plain_name
from proband.core.errors import ProbandError
from proband.services import accounts
from proband.web import links
from proband.web.access import current
from proband.web.admin import forms
from proband.web.admin.fields import TextField, TextListField
from proband.web.admin.responses import done, page, to
from proband.web.app_state import app_state
from proband.web.builder.files import folders

routes = Blueprint("accounts", __name__)


class AccountForm(wtforms.Form):
    """Names an account, with its role and its studies."""

    name = TextField()
    role = TextField()
    studies = TextListField()

    def chosen_role(self) -> Role:
        if self.role.data not in [*Role]:
            raise ProbandError("Choose a role.")
        return Role(self.role.data)


@routes.get("/accounts")
def show(name: str = "", key: str = "") -> str:
    """List the accounts. A new link is shown in this reply only, since it is not stored."""
    engine = app_state().engine
    with engine.db.read() as tx:
        found, has_shared = tx.accounts.all(), not tx.logins.password_is_off()
        studies = {*engine.plans, *folders(), *(session.study for session in tx.state.sessions())}
    return page(
        "accounts.html",
        accounts=found,
        studies={*map(plain_name, studies)},
        roles=[(role, role) for role in Role],
        has_shared=has_shared,
        link_for=name,
        link=key and links.welcome(key),
        days=accounts.LINK_DAYS,
    )


@routes.post("/accounts")
def add() -> str:
    form, db = forms.read(AccountForm), app_state().engine.db
    key = accounts.add(db, form.name.data, form.chosen_role(), form.studies.data, current.actor())
    return show(form.name.data.lower(), key)


@routes.post("/accounts.change")
def change() -> Response:
    form, db = forms.read(AccountForm), app_state().engine.db
    accounts.change(db, form.name.data, form.chosen_role(), form.studies.data, current.actor())
    is_own = form.name.data == current.account().name
    return done("Saved.", to("sessions.home" if is_own else ".show"))


@routes.post("/accounts.remove")
def remove() -> Response:
    name = forms.read(AccountForm).name.data
    accounts.remove(app_state().engine.db, name, current.actor())
    return done(f'Removed the account "{name}".', to(".show"))


@routes.post("/accounts.reset")
def reset() -> str:
    name = forms.read(AccountForm).name.data
    return show(name, accounts.new_link(app_state().engine.db, name, current.actor()))


@routes.post("/accounts.shared")
def turn_off_shared() -> Response:
    accounts.turn_off_shared_password(app_state().engine.db, current.actor())
    return done("The shared password no longer works.", to(".show"))
