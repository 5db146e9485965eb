"""Updates each player's row: who they are, where they are in the study, and their status."""

from proband.core.ids import is_player, number_of
from proband.core.position import Position, scope_text
from proband.core.statuses import FINISHED
from proband.store import payloads
from proband.store.codec import dumps
from proband.store.events import Event, EventKind
from proband.store.projection import claims, waves
from proband.store.projection.groups import set_places_held
from proband.store.projection.registry import UNIT, change_player, change_session, on, unit_of
from proband.store.queries.claims import ClaimState
from proband.store.queries.state import STAND_IN, PlayerState
from proband.store.sql import Sql


@on(EventKind.JOINED)
def _joined(sql: Sql, e: Event, seq: int) -> None:
    payload = e.read(payloads.Joined)
    number, simulated = number_of(e.subject), payload.get("simulated", False)
    sql.run(
        "INSERT INTO players (session, number, kind, agent, language, started, version, cell, "
        "simulated, model) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        *(
            e.session,
            number,
            payload["kind"],
            payload["agent"],
            payload["language"],
            e.time,
            e.version,
        ),
        *(payload.get("cell"), int(simulated), STAND_IN if payload.get("stand_in") else None),
    )
    primary = simulated or payload["kind"] == "human"
    change_session(sql, e, "joined = joined + 1, people = people + ?", int(primary))


@on(EventKind.IDENTIFIED)
def _identified(sql: Sql, e: Event, seq: int) -> None:
    payload = e.read(payloads.Identified)
    params = dumps(payload.get("params", {}))
    if e.step:
        waves.change_wave(sql, e, "params = ?", params)
    else:
        change_player(sql, e, "label = ?, params = ?", payload.get("label"), params)


@on(EventKind.SPOKE)
def _spoke(sql: Sql, e: Event, seq: int) -> None:
    change_player(sql, e, "language = ?", e.read(payloads.Spoke)["language"])


@on(EventKind.HELD)
@on(EventKind.QUEUED)
@on(EventKind.ARRIVED)
def _arrived(sql: Sql, e: Event, seq: int) -> None:
    payload = e.read(payloads.Arrived)
    changes = "step = ?, scope = ?, visit = ?, since = ?, back = ?, pool = ?, held = ?"
    back, pool, held = payload.get("back"), payload.get("pool"), int(e.kind == EventKind.HELD)
    change_player(sql, e, changes, e.step, scope_text(e.scope), seq, e.time, back, pool, held)


def predicted(player: PlayerState, e: Event, seq: int) -> PlayerState | None:
    """Return a player's state after one of the commonest events, which saves reading it again.

    Return None for any other event.
    """
    if e.kind in (EventKind.ARRIVED, EventKind.QUEUED):
        back, pool = e.payload.get("back"), e.payload.get("pool")
        at = Position(e.step, e.scope)
        return player._replace(
            position=at, visit=seq, since=e.time, back=back, pool=pool, held=False
        )
    if e.kind is EventKind.LEFT and player.timed_out == e.payload["timed_out"]:
        return player
    return None


@on(EventKind.RESTED)
def _rested(sql: Sql, e: Event, seq: int) -> None:
    _arrived(sql, e, seq)
    # Someone who is gone and has done no wave stays gone, since their places may be given away.
    if waves.has_done_a_wave(sql, e):
        change_player(sql, e, "gone = 0")


@on(EventKind.LEFT)
def _left(sql: Sql, e: Event, seq: int) -> None:
    # The row is not written if the value stays the same, as it nearly always does.
    update = "UPDATE players SET timed_out = ? WHERE session = ? AND number = ? AND timed_out != ?"
    timed_out = e.read(payloads.Left)["timed_out"]
    sql.run(update, timed_out, e.session, number_of(e.subject), timed_out)


@on(EventKind.ACTED)
def _acted(sql: Sql, e: Event, seq: int) -> None:
    payload = e.read(payloads.Acted)
    row = (e.session, e.owner, payload["key"], payload["action"], e.time)
    sql.run("INSERT INTO acts VALUES (?, ?, ?, ?, ?)", *row)


@on(EventKind.GONE)
def _gone(sql: Sql, e: Event, seq: int) -> None:
    if is_player(e.subject):
        change_player(sql, e, "gone = 1")
        _free_places(sql, e, ClaimState.AWAY)
    else:
        set_places_held(sql, e, 0)


def _free_places(sql: Sql, e: Event, claims_become: ClaimState) -> None:
    """Free a player's reservations and, unless they have done a wave, their places in arms."""
    claims.free_reservations(sql, e, claims_become)
    if not waves.has_done_a_wave(sql, e):
        set_places_held(sql, e, 0)


@on(EventKind.RETURNED)
def _returned(sql: Sql, e: Event, seq: int) -> None:
    change_player(sql, e, "gone = 0")
    set_places_held(sql, e, 1)
    claims.restore_reservations(sql, e)


@on(EventKind.ENDED)
def _ended(sql: Sql, e: Event, seq: int) -> None:
    payload = e.read(payloads.Ended)
    status, code = payload["status"], payload["code"]
    changes = "status = ?, code = ?, step = ?, scope = ?, visit = ?, ended = ?, "
    changes += "back = NULL, pool = NULL, parked = NULL, held = 0, hold = NULL"
    change_player(sql, e, changes, status, code, e.step, scope_text(e.scope), seq, e.time)
    sql.run(f"DELETE FROM deadlines WHERE {UNIT}", *unit_of(e))
    if status != FINISHED:
        _free_places(sql, e, ClaimState.LAPSED)
        waves.end_unfinished_wave(sql, e)


@on(EventKind.INTERVENED)
def _intervened(sql: Sql, e: Event, seq: int) -> None:
    payload = e.read(payloads.Intervened)
    if e.owner:
        change_player(sql, e, "revision = ?", seq)
    if key := payload.get("key"):
        row = (e.session, e.owner or 0, key, f"_{payload['deed']}", e.time)
        sql.run("INSERT INTO acts VALUES (?, ?, ?, ?, ?)", *row)


@on(EventKind.SEATED)
def _seated(sql: Sql, e: Event, seq: int) -> None:
    change_player(sql, e, "seat = ?", e.read(payloads.Seated).get("seat"))


@on(EventKind.HOLD_SET)
def _hold_set(sql: Sql, e: Event, seq: int) -> None:
    change_player(sql, e, "hold = ?", e.read(payloads.HoldSet)["page"])


@on(EventKind.MESSAGED)
def _messaged(sql: Sql, e: Event, seq: int) -> None:
    change_player(sql, e, "message = ?, revision = ?", seq, seq)


@on(EventKind.READ)
def _read(sql: Sql, e: Event, seq: int) -> None:
    change_player(sql, e, "message = NULL, revision = ?", seq)


@on(EventKind.FLAGGED)
def _flagged(sql: Sql, e: Event, seq: int) -> None:
    change_player(sql, e, "flags = flags || ?", f"{e.read(payloads.Flagged)['flag']} ")
