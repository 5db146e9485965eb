"""Serves the page on which people change their own password, second factor and API token."""

import re
from base64 import b32encode
from hashlib import sha256

import pyotp
import wtforms
from flask import Blueprint, Response

from proband.core.errors import ProbandError
from proband.services import accounts
from proband.web.access import current
from proband.web.admin import forms
from proband.web.admin.auth import cookies, passwords
from proband.web.admin.auth.routes import sender
from proband.web.admin.fields import ExactTextField, TextField
from proband.web.admin.responses import done, page, to
from proband.web.app_state import app_state

routes = Blueprint("own_account", __name__)


class ProofForm(wtforms.Form):
    """Confirms a change by the present password. `secret` turns two-factor login on."""

    present = ExactTextField()
    code = TextField()
    secret = TextField()


@routes.get("/account")
def show(token: str = "") -> str:
    with app_state().engine.db.read() as tx:
        stored = accounts.named(tx, current.account().name)
    # It follows from the login's own secret, so that a reload shows the key that was scanned.
    salt = stored.last_step if stored else 0
    secret = b32encode(
        sha256(f"two-factor {salt} {cookies.secret()}".encode()).digest()[:20]
    ).decode()
    return page(
        "own_account.html",
        stored=stored,
        secret=secret,
        secret_link=pyotp.TOTP(secret).provisioning_uri(
            current.account().name, issuer_name="Proband"
        ),
        shortest=passwords.SHORTEST,
        token=token,
    )


@routes.post("/account.password")
def change_password() -> Response:
    hashed, db = (
        passwords.hash_of(forms.read(forms.NewPasswordForm).password.data),
        app_state().engine.db,
    )
    accounts.set_password(db, _proven(), hashed, current.actor(), login=cookies.login_digest())
    return done("Your password is changed, and your other logins have ended.", to(".show"))


@routes.post("/account.second-factor")
def second_factor() -> Response:
    engine, form, step = app_state().engine, forms.read(ProofForm), 0
    if secret := form.secret.data:
        if re.fullmatch("[A-Z2-7]{32}", secret):
            step = accounts.step_of(secret, form.code.data, engine.clock())
        if not step:
            raise ProbandError(
                "That is not the app's code.\nType the six digits that it shows now."
            )
    accounts.set_second_factor(engine.db, _proven(), secret or None, step, current.actor())
    return done(f"Two-factor login is {'on' if secret else 'off'}.", to(".show"))


@routes.post("/account.token")
def token() -> str:
    return show(accounts.new_token(app_state().engine.db, _proven(), current.actor()))


def _proven() -> str:
    """Return the account's name once its password is right, since a computer may be left open."""
    engine, form, name = app_state().engine, forms.read(ProofForm), current.account().name
    if not passwords.check(
        engine.db, name, form.present.data, form.code.data, sender(), engine.clock()
    ):
        raise ProbandError(
            "Your present password or your code is wrong.\n"
            "A code works only once, so you may have to wait for the next."
        )
    accounts.forget_wrong_tries(engine.db, name, sender())
    return name
