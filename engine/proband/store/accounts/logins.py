"""Stores the shared password, logins and failed attempts. Secrets are stored only as hashes."""

import secrets

from proband.store.sql import Sql


class Logins:
    """Reads and writes what the admin's login needs. A login is known by its `digest`.

    `account` is an account's name, or "" for the shared password.
    """

    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def password_hash(self) -> str | None:
        row = self._sql.one("SELECT hash FROM passwords WHERE name = 'admin'")
        return row[0] if row else None

    def password_is_provisional(self) -> bool:
        """Return True if the password was made up by `proband dev` or `proband demo`."""
        return self._sql.one("SELECT 1 FROM passwords WHERE name = 'provisional'") is not None

    def confirm_password(self) -> None:
        self._sql.run("DELETE FROM passwords WHERE name = 'provisional'")

    def set_password_hash(self, hashed: str, provisional: bool = False) -> None:
        """Replace the shared password, log its users out, and forget the failed attempts."""
        self.end_all("")
        for table in ("passwords", "attempts"):
            self._sql.run(f"DELETE FROM {table}")
        self._sql.run("INSERT INTO passwords VALUES ('admin', ?)", hashed)
        if provisional:
            self._sql.run("INSERT INTO passwords VALUES ('provisional', '')")

    def turn_password_off(self) -> None:
        self.end_all("")
        self._sql.run("DELETE FROM passwords")
        self._sql.run("INSERT INTO passwords VALUES ('off', '')")

    def password_is_off(self) -> bool:
        return self._sql.one("SELECT 1 FROM passwords WHERE name = 'off'") is not None

    def add(self, digest: str, account: str, now: float, expires: float) -> None:
        self._sql.run("DELETE FROM logins WHERE expires < ?", now)
        insert = "INSERT INTO logins VALUES (?, ?, NULL, ?) ON CONFLICT DO NOTHING"
        self._sql.run(insert, digest, expires, account)

    def end_all(self, account: str, but: str = "") -> None:
        """End an account's logins, except for the one with the digest `but`."""
        self._sql.run("DELETE FROM logins WHERE account = ? AND digest != ?", account, but)

    def remove(self, digest: str) -> None:
        self._sql.run("DELETE FROM logins WHERE digest = ?", digest)

    def write_and_remove(self, size: int) -> None:
        """Take up `size` bytes and free them again, to find out whether the disk has room."""
        # Random digits, because PostgreSQL would compress anything simpler.
        self._sql.run("INSERT INTO logins VALUES ('', 0, ?, '')", secrets.token_hex(size // 2))
        self.remove("")

    def account_of(self, digest: str, now: float) -> str | None:
        """Return whose login this is, or None if it is not valid."""
        select = "SELECT account FROM logins WHERE digest = ? AND expires > ?"
        row = self._sql.one(select, digest, now)
        return row[0] if row else None

    def note(self, digest: str) -> str | None:
        """Return the message to show on this login's next page, like Flask's `flash`."""
        row = self._sql.one("SELECT note FROM logins WHERE digest = ?", digest)
        return row[0] if row else None

    def set_note(self, digest: str, note: str | None) -> None:
        self._sql.run("UPDATE logins SET note = ? WHERE digest = ?", note, digest)

    def attempts(self, since: float) -> list[str]:
        """Return the address of each failed attempt after `since`."""
        return [a for (a,) in self._sql.all("SELECT address FROM attempts WHERE time > ?", since)]

    def add_attempt(self, address: str, account: str, now: float, forget_before: float) -> None:
        self._sql.run("DELETE FROM attempts WHERE time <= ?", forget_before)
        self._sql.run("INSERT INTO attempts VALUES (?, ?, ?)", address, now, account)

    def forget_attempts(self, address: str, account: str) -> None:
        """Forget the tries at one account only. A right password must not buy guesses at others."""
        self._sql.run("DELETE FROM attempts WHERE address = ? AND account = ?", address, account)
