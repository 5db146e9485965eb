"""Stores the accounts. Passwords, links and tokens are stored only as hashes."""

from typing import Any, Literal, NamedTuple

from proband.core.accounts import Role, UserAccount
from proband.store.codec import dumps, loads
from proband.store.sql import Sql

_ACCOUNTS = (
    "SELECT name, role, studies, password, link, link_expires, token, second_factor, last_step "
    "FROM accounts"
)


class StoredAccount(NamedTuple):
    """Holds an account, and all by which someone can prove that it is theirs."""

    account: UserAccount
    password: str | None = None
    link: str | None = None
    """The hash of the key in the link for choosing a password, until it is used."""
    link_expires: float = 0
    token: str | None = None
    second_factor: str | None = None
    """The secret that an authenticator app shares, if two-factor login is on."""
    last_step: int = 0
    """The half minute of the last code that was accepted, so that no code works twice."""


class Accounts:
    """Reads and writes the table `accounts`."""

    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def all(self) -> list[StoredAccount]:
        return [*map(_stored, self._sql.all(f"{_ACCOUNTS} ORDER BY name"))]

    def find(self, column: Literal["name", "link", "token"], value: str) -> StoredAccount | None:
        row = self._sql.one(f"{_ACCOUNTS} WHERE {column} = ?", value)
        return _stored(row) if row else None

    def save(self, stored: StoredAccount) -> None:
        account = stored.account
        self.remove(account.name)
        row = account.name, str(account.role), dumps([*account.studies]), *stored[1:]
        self._sql.run("INSERT INTO accounts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", *row)

    def remove(self, name: str) -> None:
        self._sql.run("DELETE FROM accounts WHERE name = ?", name)


def _stored(row: Any) -> StoredAccount:
    name, role, studies, *secrets = row
    return StoredAccount(UserAccount(name, Role(role), tuple(loads(studies))), *secrets)
