"""Updates each player's waves."""

from typing import Any

from proband.core.ids import number_of
from proband.core.position import scope_text
from proband.core.waves import WaveState
from proband.store import payloads
from proband.store.events import Event, EventKind
from proband.store.projection.registry import on
from proband.store.sql import Sql

_PLAYER = "session = ? AND number = ?"


def change_wave(sql: Sql, e: Event, changes: str, *values: Any) -> None:
    update = f"UPDATE waves SET {changes} WHERE {_PLAYER} AND step = ? AND scope = ?"
    sql.run(update, *values, e.session, number_of(e.subject), e.step, scope_text(e.scope))


def has_done_a_wave(sql: Sql, e: Event) -> bool:
    """Return True if the event's player has done a wave, and so keeps their places for good."""
    select = f"SELECT 1 FROM waves WHERE {_PLAYER} AND state = ?"
    return sql.one(select, e.session, number_of(e.subject), WaveState.DONE) is not None


def end_unfinished_wave(sql: Sql, e: Event) -> None:
    """End the wave, if any, of a player who leaves the study."""
    sql.run(
        "UPDATE waves SET ended = ?, state = CASE WHEN began IS NULL THEN ? ELSE ? END "
        f"WHERE {_PLAYER} AND ended IS NULL",
        *(e.time, WaveState.MISSED, WaveState.PARTIAL, e.session, number_of(e.subject)),
    )


@on(EventKind.SCHEDULED)
def _scheduled(sql: Sql, e: Event, seq: int) -> None:
    times = e.read(payloads.Scheduled)
    sql.run(
        "INSERT INTO waves (session, number, seq, step, scope, state, opens, closes, grace) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        *(e.session, number_of(e.subject), seq, e.step, scope_text(e.scope), WaveState.WAITING),
        *(times["opens"], times["closes"], times["grace"]),
    )


@on(EventKind.OPENED_EARLY)
def _opened_early(sql: Sql, e: Event, seq: int) -> None:
    change_wave(sql, e, "early = 1")


@on(EventKind.BEGAN)
def _began(sql: Sql, e: Event, seq: int) -> None:
    change_wave(sql, e, "state = ?, began = ?", WaveState.BEGUN, e.time)


@on(EventKind.WAVE_ENDED)
def _wave_ended(sql: Sql, e: Event, seq: int) -> None:
    payload = e.read(payloads.WaveEnded)
    change_wave(sql, e, "state = ?, fee = ?, ended = ?", payload["status"], payload["fee"], e.time)
