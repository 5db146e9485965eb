"""Updates the deadlines, and moves them after pictures, a pause, an outage or an error in code."""

from proband.core.ids import is_player
from proband.core.position import scope_text
from proband.store import payloads
from proband.store.events import Event, EventKind
from proband.store.projection.registry import (
    PLACE,
    UNIT,
    change_player,
    change_session,
    clock_time,
    on,
    place_of,
    unit_of,
)
from proband.store.sql import Sql


@on(EventKind.CLOCK_SET)
def _clock_set(sql: Sql, e: Event, seq: int) -> None:
    payload = e.read(payloads.ClockSet)
    row = (*place_of(e), payload["fixed"], payload["due"], e.time)
    sql.run("INSERT INTO deadlines VALUES (?, ?, ?, ?, ?, ?, ?, NULL)", *row)
    if is_player(e.subject):
        change_player(sql, e, "timed = 1")


@on(EventKind.CLOCK_STOPPED)
def _clock_stopped(sql: Sql, e: Event, seq: int) -> None:
    sql.run(f"DELETE FROM deadlines WHERE {PLACE}", *place_of(e))


@on(EventKind.LOADING)
def _loading(sql: Sql, e: Event, seq: int) -> None:
    _move_deadline(sql, e, e.read(payloads.Loading)["seconds"])


@on(EventKind.LOADED)
def _loaded(sql: Sql, e: Event, seq: int) -> None:
    payload = e.read(payloads.Loaded)
    if payload["unused"]:
        _move_deadline(sql, e, -payload["unused"])
    change_player(sql, e, "since = since + ?", payload["seconds"])


def _move_deadline(sql: Sql, e: Event, seconds: float) -> None:
    update = f"UPDATE deadlines SET due = due + ? WHERE {PLACE} AND fixed = 0"
    sql.run(update, seconds, *place_of(e))


@on(EventKind.TIME_RETURNED)
def _time_returned(sql: Sql, e: Event, seq: int) -> None:
    payload = e.read(payloads.TimeReturned)
    sql.run(
        "UPDATE deadlines SET due = due + ? - CASE WHEN set_at > ? THEN set_at ELSE ? END, "
        "set_at = ? WHERE session = ? AND fixed = 0 AND stopped IS NULL",
        *(e.time, payload["since"], payload["since"], e.time, e.session),
    )


@on(EventKind.UNPAUSED)
def _unpaused(sql: Sql, e: Event, seq: int) -> None:
    began = clock_time(sql, e)
    sql.run(
        "UPDATE deadlines SET due = due + ?, stopped = stopped + ?, set_at = ? "
        "WHERE session = ? AND fixed = 0",
        *(e.time - began, e.time - began, e.time, e.session),
    )
    # A pause does not count as time spent on a page.
    sql.run(
        "UPDATE players SET since = CASE WHEN since > ? THEN ? ELSE since + ? END "
        "WHERE session = ? AND status = 'active' AND parked IS NULL",
        *(began, e.time, e.time - began, e.session),
    )
    change_session(sql, e, "paused = NULL, revision = ?", seq)


@on(EventKind.PARKED)
def _parked(sql: Sql, e: Event, seq: int) -> None:
    change_player(
        sql, e, "step = ?, scope = ?, parked = ?, held = 0", e.step, scope_text(e.scope), seq
    )
    if e.read(payloads.Parked).get("resume") in ("enter", "leave"):
        change_player(sql, e, "pool = NULL")
    stop = f"UPDATE deadlines SET stopped = ? WHERE {UNIT} AND stopped IS NULL"
    sql.run(stop, clock_time(sql, e), *unit_of(e))


@on(EventKind.RESUMED)
def _resumed(sql: Sql, e: Event, seq: int) -> None:
    change_player(sql, e, "parked = NULL, since = since + ?", e.read(payloads.Resumed)["seconds"])
    sql.run(
        "UPDATE deadlines SET due = due + (1 - fixed) * (? - stopped), set_at = ?, stopped = NULL "
        f"WHERE {UNIT} AND stopped IS NOT NULL",
        *(clock_time(sql, e), e.time, *unit_of(e)),
    )
