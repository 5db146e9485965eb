"""Sets the shared password, checks any password, and limits how often one can be guessed."""

import secrets
import threading
from contextlib import suppress
from functools import cache
from weakref import WeakKeyDictionary

from werkzeug.exceptions import TooManyRequests
from werkzeug.security import check_password_hash, generate_password_hash

from proband.core.errors import ProbandError
from proband.services import accounts
from proband.store.accounts.users import StoredAccount
from proband.store.database import Database
from proband.store.sql import Unavailable

SHORTEST, _LONGEST = 10, 1_000
_WINDOW_SECONDS = 600
_TRIES_PER_ADDRESS = 10
_TRIES_IN_ALL = 100
_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"  # No look-alikes, such as l and 1.
THIS_COMPUTER = "this computer"
"""The address under which tries from the server's own computer are counted."""

_unsaved_tries = WeakKeyDictionary[Database, list[tuple[str, float]]]()
"""The address and the time of each wrong try that this process could not write to its database."""
_unsaved_lock = threading.Lock()


def set_up(db: Database, given: str | None, provisional: bool = False) -> str | None:
    """Store the `given` password. With none given and none stored, make one up and return it.

    Few people note a password while they are only trying things out. So one that is made up as
    `provisional` lasts only until a server starts for real, which makes up and prints a new one.
    """
    with db.read() as tx:
        stored, was_provisional = tx.logins.password_hash(), tx.logins.password_is_provisional()
        if tx.logins.password_is_off() and not given:
            return None
    if stored and given and check_password_hash(stored, given):
        if was_provisional:
            with db.write() as tx:
                tx.logins.confirm_password()
        return None
    if stored and not given and (provisional or not was_provisional):
        return None
    made = "-".join("".join(secrets.choice(_LETTERS) for _ in range(5)) for _ in range(3))
    hashed = generate_password_hash(given or made)
    with db.write() as tx:
        tx.logins.set_password_hash(hashed, provisional and not given)
    return None if given else made


def hash_of(password: str) -> str:
    """Return the hash of an account's new password. Refuse one that is too short or too long."""
    if not SHORTEST <= len(password) <= _LONGEST:
        raise ProbandError(f"A password has {SHORTEST} to {_LONGEST:,} characters.")
    return generate_password_hash(password)


def check(
    db: Database, name: str, password: str, code: str, address: str, now: float
) -> str | None:
    """Return the name of the account that these prove, "" for the shared password, or else None.

    Raise `TooManyRequests` after too many wrong tries.
    """
    since = now - _WINDOW_SECONDS
    # Check the limit in a read first, so that a refused request costs no write. Then count the try
    # before checking the password, so that tries which arrive at the same time are all counted.
    with db.read() as tx:
        own, saved = accounts.named(tx, name), tx.logins.attempts(since)
        # A browser may fill in "admin" as the name that goes with the shared password.
        is_shared = own is None and name.strip().lower() in ("", "admin")
        stored = tx.logins.password_hash() if is_shared else own.password if own else None
    account = own.account.name if own else "" if is_shared else "unknown account"
    with _unsaved_lock:
        unsaved = _unsaved_tries.setdefault(db, [])
        unsaved[:] = [one for one in unsaved if one[1] > since]
        _require_tries_left([*saved, *(sender for sender, _ in unsaved)], address)
    try:
        with db.write(exclusive=False) as tx:
            tx.lock("logins")
            _require_tries_left(tx.logins.attempts(since), address)
            tx.logins.add_attempt(address, account, now, since)
    except Unavailable:
        # With a full disk, the admin is needed more than ever.
        with _unsaved_lock:
            _require_tries_left([*saved, *(sender for sender, _ in unsaved)], address)
            unsaved.append((address, now))
    # An unknown name takes as long as a known one, so the time gives no name away.
    is_right = check_password_hash(stored or _any_hash(), password) and stored is not None
    if not is_right or (own and own.second_factor and not _use_code(db, own, code, now)):
        return None
    with _unsaved_lock:
        unsaved[:] = [one for one in unsaved if one != (address, now)]
    return account


@cache
def _any_hash() -> str:
    return generate_password_hash(secrets.token_hex())


def _use_code(db: Database, own: StoredAccount, code: str, now: float) -> bool:
    """Return True if the authenticator's code is right, and has not been used before."""
    step = accounts.step_of(own.second_factor or "", code, now)
    with suppress(Unavailable), db.write() as tx:
        own = accounts.require(tx, own.account.name)
        tx.accounts.save(own._replace(last_step=max(step, own.last_step)))
    return step > own.last_step


def _require_tries_left(tries: list[str], address: str) -> None:
    """Raise `TooManyRequests` if the recent wrong tries, given by their addresses, are too many.

    The limit on all tries stops someone who has many addresses. It spares the server's own
    computer, so that they cannot lock the admin out there too.
    """
    too_many_in_all = len(tries) >= _TRIES_IN_ALL and address != THIS_COMPUTER
    if tries.count(address) >= _TRIES_PER_ADDRESS or too_many_in_all:
        raise TooManyRequests(
            f"Too many wrong passwords. Try again in {_WINDOW_SECONDS // 60} minutes.",
            retry_after=_WINDOW_SECONDS,
        )
