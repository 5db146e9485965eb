"""Reads and sets the admin's cookie, and derives the login's key and the CSRF token from it.

The cookie holds a random secret. The database stores only a hash of that secret. While the database
cannot be written to, a login is not stored, and its secret is signed instead.
"""

import hashlib
import hmac
import re
import secrets

from flask import Response, request

from proband.core.accounts import SHARED_PASSWORD, UserAccount
from proband.services import accounts
from proband.store.transaction import Transaction
from proband.web.app_state import app_state
from proband.web.proxy import public_address

LOGIN_SECONDS = 12 * 3600
_SIGNED_LOGIN_SECONDS = 3600  # It is short, because the server cannot take such a login back.
_SIGNED = re.compile(r"([0-9a-f]{64}\.([0-9]{1,12})\.((?:[0-9a-f]{2})*))\.([0-9a-f]{64})")
_KEY = secrets.token_bytes(32)
"""Signs logins. It is made before the workers are forked, so they all have the same one."""


def _cookie_name() -> str:
    # Browsers share cookies between ports, so two servers on one machine need different names.
    db = app_state().engine.db
    return f"proband_{_digest(db.name if db.shared else db.location or '')[:8]}"


def secret() -> str:
    """Return the secret in this request's cookie, or "" if there is none.

    Before the login, the secret only serves to tie the login form to this browser.
    """
    return request.cookies.get(_cookie_name(), "")


def set_secret(response: Response, value: str) -> None:
    # With no path given, the browser sends the cookie only to the folder of the login page. That is
    # /admin, under whatever prefix a proxy has added.
    secure = public_address("").startswith("https:")
    response.set_cookie(
        _cookie_name(), value, path=None, secure=secure, httponly=True, samesite="Lax"
    )


def login_digest(value: str | None = None) -> str:
    """Return the hash under which a login is stored. `value` defaults to this request's secret."""
    return _digest(f"login {value or secret()}")


def csrf_token(value: str | None = None) -> str:
    """Return the token that each form must send. `value` defaults to this request's secret."""
    return _digest(f"form {value or secret()}")


def has_valid_csrf_token() -> bool:
    sent = request.form.get("_csrf", "").encode(errors="replace")
    return bool(secret()) and hmac.compare_digest(sent, csrf_token().encode())


def logged_in_account() -> UserAccount | None:
    """Return whose login this request has. It is read anew each time, so a change holds at once."""
    engine = app_state().engine
    with engine.db.read() as tx:
        name = tx.logins.account_of(login_digest(), engine.clock()) if secret() else None
        if name is None and (signed := signed_login(tx)) and signed[1] > engine.clock():
            name = signed[0]
        stored = tx.accounts.find("name", name) if name else None
    return SHARED_PASSWORD if name == "" else stored.account if stored else None


def signed_secret(tx: Transaction, account: str, now: float) -> str:
    """Return a secret that proves a login without being stored."""
    claim = f"{secrets.token_hex(32)}.{int(now) + _SIGNED_LOGIN_SECONDS}.{account.encode().hex()}"
    return f"{claim}.{_signature(tx, claim, account)}"


def signed_login(tx: Transaction) -> tuple[str, int] | None:
    """Return the account of this request's signed login and when it ends, if it has one."""
    if not (found := _SIGNED.fullmatch(secret())):
        return None
    account = bytes.fromhex(found[3]).decode(errors="replace")
    is_genuine = hmac.compare_digest(found[4], _signature(tx, found[1], account))
    return (account, int(found[2])) if is_genuine else None


def _signature(tx: Transaction, claim: str, account: str) -> str:
    """The password's hash is signed too, so that a new password ends the login."""
    stored = accounts.named(tx, account)
    password = stored.password if stored else tx.logins.password_hash()
    return hmac.new(_KEY, f"{claim} {password}".encode(), "sha256").hexdigest()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
