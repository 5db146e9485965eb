"""Adds, changes and removes accounts, and sets their passwords, tokens and second factors."""

import hashlib
import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import pyotp

from proband.core.accounts import Role, UserAccount
from proband.core.errors import ProbandError, did_you_mean
from proband.runtime.admin.commands import NotApplicable
from proband.runtime.sessions.lifecycle import NotFound, require_name
from proband.services.actor import Actor
from proband.store.accounts.activity import ActivityKind
from proband.store.accounts.users import StoredAccount
from proband.store.database import Database
from proband.store.transaction import Transaction

LINK_DAYS = 7
_NAME = re.compile(r"[a-z0-9][a-z0-9._@+-]{0,79}")
_CODE_SECONDS = 30


def digest(secret: str) -> str:
    """Return the hash under which a link's key or a token is stored."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def named(tx: Transaction, name: str) -> StoredAccount | None:
    """Return the account with this name, in capitals or not, or None."""
    name = name.strip().lower()
    return tx.accounts.find("name", name) if _NAME.fullmatch(name) else None


def require(tx: Transaction, name: str) -> StoredAccount:
    if stored := named(tx, name):
        return stored
    hint = did_you_mean(name, [one.account.name for one in tx.accounts.all()])
    raise NotFound(f'There is no account "{name[:80]}".{hint}')


def add(db: Database, name: str, role: Role, studies: Sequence[str], actor: Actor) -> str:
    """Add an account, and return the key of its link for choosing a password."""
    account = _account(name.strip().lower(), role, studies)
    with db.write() as tx:
        if named(tx, name):
            raise NotApplicable(f'There is an account "{account.name}" already.')
        actor.record(tx, ActivityKind.ACCOUNT, f"added {_described(account)}")
        return _save_with_link(tx, StoredAccount(account), actor)


def change(db: Database, name: str, role: Role, studies: Sequence[str], actor: Actor) -> None:
    """Give an account another role, or other studies. That holds from its next request on."""
    with db.write() as tx:
        stored = require(tx, name)
        if role is not Role.OWNER:
            _require_other_owner(tx, stored.account)
        account = _account(stored.account.name, role, studies)
        tx.accounts.save(stored._replace(account=account))
        actor.record(tx, ActivityKind.ACCOUNT, f"changed {_described(account)}")


def add_study(tx: Transaction, name: str, study: str, actor: Actor) -> None:
    """Let an account that is limited to some studies see one more, which it has made."""
    stored = require(tx, name)
    account = replace(stored.account, studies=tuple(sorted({*stored.account.studies, study})))
    tx.accounts.save(stored._replace(account=account))
    actor.record(tx, ActivityKind.ACCOUNT, f"changed {_described(account)}")


def remove(db: Database, name: str, actor: Actor) -> None:
    with _changing(db, name, actor, "removed") as (tx, stored):
        _require_other_owner(tx, stored.account)
        tx.accounts.remove(stored.account.name)
        tx.logins.end_all(stored.account.name)


def new_link(db: Database, name: str, actor: Actor) -> str:
    """Take away an account's password and logins. Return the key of a link for a new password."""
    with _changing(db, name, actor, "reset the password of") as (tx, stored):
        tx.logins.end_all(stored.account.name)
        return _save_with_link(tx, stored._replace(password=None), actor)


def new_token(db: Database, name: str, actor: Actor) -> str:
    """Return a new API token for an account. Its earlier token stops working."""
    token = secrets.token_hex(32)
    with _changing(db, name, actor, "made an API token for") as (tx, stored):
        tx.accounts.save(stored._replace(token=digest(token)))
    return token


def invited(tx: Transaction, key: str, now: float) -> StoredAccount:
    """Return the account whose link has this key. Refuse a link that is used or has expired."""
    stored = tx.accounts.find("link", digest(key))
    if stored is None or stored.link_expires <= now:
        raise NotFound(
            f"This link has been used, or is more than {LINK_DAYS} days old.\n"
            "If you have no password yet, ask the server's owner for a new link."
        )
    return stored


def set_password(
    db: Database, name: str, hashed: str, actor: Actor, key: str | None = None, login: str = ""
) -> None:
    """Store a password's hash, and end the account's logins but that with the digest `login`.

    `key` is that of the link which is used up by this, if one is used.
    """
    with _changing(db, name, actor, "set the password of") as (tx, stored):
        if key is not None:
            invited(tx, key, actor.clock())
        tx.accounts.save(stored._replace(password=hashed, link=None))
        tx.logins.end_all(stored.account.name, but=login)


def step_of(secret: str, code: str, now: float) -> int:
    """Return the half minute that an authenticator's code is for, or 0 if the code is wrong.

    The phone's clock may be one step off.
    """
    typed, current = "".join(code.split()).encode(errors="replace"), int(now // _CODE_SECONDS)
    codes = {
        step: pyotp.TOTP(secret).generate_otp(step) for step in range(current - 1, current + 2)
    }
    return max(
        (s for s, one in codes.items() if secrets.compare_digest(one.encode(), typed)), default=0
    )


def set_second_factor(db: Database, name: str, secret: str | None, step: int, actor: Actor) -> None:
    """Turn two-factor login on with this secret, or off with None."""
    verb = f"turned two-factor login {'on' if secret else 'off'} for"
    with _changing(db, name, actor, verb) as (tx, stored):
        tx.accounts.save(
            stored._replace(second_factor=secret, last_step=max(step, stored.last_step))
        )


def forget_wrong_tries(db: Database, name: str, address: str) -> None:
    with db.write(exclusive=False) as tx:
        tx.logins.forget_attempts(address, name)


def turn_off_shared_password(db: Database, actor: Actor) -> None:
    """Let only accounts log in. Only an owner who uses their own account may do this."""
    with db.write() as tx:
        if not named(tx, actor.name):
            raise NotApplicable(
                "Log in with your own account first, or you would lock yourself out."
            )
        tx.logins.turn_password_off()
        actor.record(tx, ActivityKind.ACCOUNT, "turned the shared password off")


@contextmanager
def _changing(
    db: Database, name: str, actor: Actor, verb: str
) -> Iterator[tuple[Transaction, StoredAccount]]:
    with db.write() as tx:
        stored = require(tx, name)
        yield tx, stored
        actor.record(tx, ActivityKind.ACCOUNT, f'{verb} the account "{stored.account.name}"')


def _account(name: str, role: Role, studies: Sequence[str]) -> UserAccount:
    if not _NAME.fullmatch(name):
        raise ProbandError(
            f'"{name[:80]}" cannot name an account.\n'
            "Use up to 80 letters from a to z, digits, and . _ @ + or -, without spaces."
        )
    if studies and role is Role.OWNER:
        raise ProbandError("An owner sees all studies.\nChoose another role, or name no study.")
    for study in studies:
        require_name(study, "study")
    return UserAccount(name, role, tuple(sorted(set(studies))))


def _described(account: UserAccount) -> str:
    studies = ", ".join(account.studies) or "all studies"
    return f'the account "{account.name}": {account.role}, for {studies}'


def _save_with_link(tx: Transaction, stored: StoredAccount, actor: Actor) -> str:
    key, expires = secrets.token_hex(20), actor.clock() + LINK_DAYS * 86_400
    tx.accounts.save(stored._replace(link=digest(key), link_expires=expires))
    return key


def _require_other_owner(tx: Transaction, account: UserAccount) -> None:
    if [one.account for one in tx.accounts.all() if one.account.role is Role.OWNER] == [account]:
        raise NotApplicable(
            f'"{account.name}" is the last owner.\nMake someone else an owner first.'
        )
