"""What is not research data, and so lives outside the log."""

import re
from collections.abc import Mapping, Sequence

from proband.store.codec import dumps, loads
from proband.store.sql import Sql
from proband.store.state import PlayerState, served
from proband.study.view import Typed

_PLAYER = "session = ? AND number = ?"


class Drafts:
    """Unsent answers, for the page that a player is on."""

    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def get(self, player: PlayerState) -> Typed:
        select = f"SELECT typed FROM drafts WHERE {_PLAYER} AND position = ?"
        row = self._sql.one(select, player.session, player.number, str(player.position))
        return loads(row[0]) if row else {}

    def put(self, player: PlayerState, typed: Typed) -> None:
        self._sql.run(
            "INSERT INTO drafts VALUES (?, ?, ?, ?) "
            "ON CONFLICT (session, number, position) DO UPDATE SET typed = excluded.typed",
            *(player.session, player.number, str(player.position), dumps(typed)),
        )

    def clear_loop(self, player: PlayerState, loop: str) -> None:
        select = f"SELECT position FROM drafts WHERE {_PLAYER}"
        owner = player.session, player.number
        inside = [p for (p,) in self._sql.all(select, *owner) if re.search(f"[@/]{loop}=", p)]
        delete = f"DELETE FROM drafts WHERE {_PLAYER} AND position = ?"
        self._sql.run_many(delete, [(*owner, position) for position in inside])

    def clear(self, player: PlayerState) -> None:
        """Forget the drafts of all pages."""
        self._sql.run(f"DELETE FROM drafts WHERE {_PLAYER}", player.session, player.number)


class Presence:
    """Who still has a page open."""

    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def watch(self, session: str, number: int, expires: float) -> None:
        self.forget(session, number)
        self._sql.run("INSERT INTO presence VALUES (?, ?, ?, 0)", session, number, expires)

    def mark_away(self, session: str, number: int, time: float) -> None:
        self._sql.run(f"UPDATE presence SET away = ? WHERE {_PLAYER}", time, session, number)

    def left_after(self, session: str, number: int, time: float) -> bool:
        select = f"SELECT 1 FROM presence WHERE {_PLAYER} AND away > ?"
        return self._sql.one(select, session, number, time) is not None

    def is_here(self, session: str, number: int, expiring_after: float) -> bool:
        """Whether their page is open: it has not said goodbye, and was heard from lately."""
        select = f"SELECT 1 FROM presence WHERE {_PLAYER} AND away = 0 AND expires > ?"
        return self._sql.one(select, session, number, expiring_after) is not None

    def forget(self, session: str, number: int) -> None:
        self._sql.run(f"DELETE FROM presence WHERE {_PLAYER}", session, number)

    def extend(self, expiries: Mapping[tuple[str, int], float]) -> None:
        self._sql.run_many(
            f"UPDATE presence SET expires = ? WHERE {_PLAYER} AND expires < ?",
            [(expires, *player, expires) for player, expires in sorted(expiries.items())],
        )

    def extend_all(self, study: str, expires: float) -> None:
        update = f"UPDATE presence SET expires = ? WHERE expires < ? AND {served([study], True)}"
        self._sql.run(update, expires, expires, study)

    def has_expired(self, session: str, number: int, now: float) -> bool:
        select = f"SELECT 1 FROM presence WHERE {_PLAYER} AND expires <= ?"
        return self._sql.one(select, session, number, now) is not None

    def next_expiries(
        self, studies: Sequence[str], limit: int, until: float = float("inf")
    ) -> list[tuple[str, int, float]]:
        select = (
            f"SELECT session, number, expires FROM presence WHERE expires <= ? "
            f"AND {served(studies)} ORDER BY expires LIMIT ?"
        )
        return self._sql.all(select, until, *studies, limit)
