"""Stores who is logged in, and the notice that their next page should show."""

import secrets
from contextlib import suppress

from proband.core.accounts import SHARED_PASSWORD
from proband.services.actor import Actor
from proband.store.accounts.activity import ActivityKind
from proband.store.sql import Unavailable
from proband.web.admin.auth import cookies
from proband.web.app_state import app_state


def log_in(address: str, account: str) -> str:
    """Store a new login and return the secret for its cookie. Forget the address's wrong tries.

    `account` is an account's name, or "" for the shared password.
    """
    engine = app_state().engine
    actor = Actor(account or SHARED_PASSWORD.name, clock=engine.clock)
    secret, now = secrets.token_hex(32), engine.clock()
    try:
        with engine.db.write(exclusive=False) as tx:
            tx.logins.forget_attempts(address, account)
            tx.logins.add(cookies.login_digest(secret), account, now, now + cookies.LOGIN_SECONDS)
            actor.record(
                tx, ActivityKind.LOGIN, f"logged in from {address or 'an unknown address'}"
            )
    except Unavailable:
        with engine.db.read() as tx:
            return cookies.signed_secret(tx, account, now)
    return secret


def log_out() -> None:
    """End this request's login. The caller must clear the cookie too, which ends a signed one."""
    with suppress(Unavailable), app_state().engine.db.write(exclusive=False) as tx:
        tx.logins.remove(cookies.login_digest())


def leave_notice(text: str | None) -> None:
    """Keep a notice for this login's next page. It is in the database, so any worker finds it.

    A notice that cannot be saved is dropped, since the page or the change itself has not failed.
    """
    engine = app_state().engine
    with suppress(Unavailable), engine.db.write(exclusive=False) as tx:
        if signed := cookies.signed_login(tx):
            tx.logins.add(cookies.login_digest(), signed[0], engine.clock(), signed[1])
        tx.logins.set_note(cookies.login_digest(), text)


def take_notice() -> str | None:
    """Return the notice that waits for this login, and remove it so that it is shown once."""
    with app_state().engine.db.read() as tx:
        text = tx.logins.note(cookies.login_digest())
    if text:
        leave_notice(None)
    return text
