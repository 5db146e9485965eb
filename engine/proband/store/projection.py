"""How each kind of event changes the derived tables. Nothing else writes to them."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

from proband.store.codec import dumps
from proband.store.events import UNDONE_BY_BACK, Event, Kind, Source
from proband.store.sql import Sql
from proband.store.state import STAND_IN, simulation_runner
from proband.study.position import scope_text
from proband.study.steps.flow import FINISHED

_Rule = Callable[[Sql, Event, int], None]
_RULES: dict[str, _Rule] = {}
_UNIT = "session = ? AND unit = ?"
_PLACE = f"{_UNIT} AND step = ? AND scope = ?"


def project(sql: Sql, event: Event, seq: int) -> None:
    if rule := _RULES.get(event.kind):
        rule(sql, event, seq)
    if event.erased:
        note_losses(sql, event)


def note_losses(sql: Sql, e: Event) -> None:
    p = e.payload
    gone = [name for name in p["erased"] if name not in p["values"]] if e.kind == Kind.SET else []
    gone += [p["name"]] if e.kind == Kind.RECORDED and "row" not in p else []
    if gone and e.subject[0] == "p":
        select = "SELECT lost FROM players WHERE session = ? AND number = ?"
        (lost,) = sql.one(select, e.session, int(e.subject[1:]))
        _player(sql, e, "lost = ?", " ".join(sorted({*lost.split(), *gone})))


def _on(kind: Kind) -> Callable[[_Rule], _Rule]:
    return lambda rule: _RULES.setdefault(kind, rule)


def _unit(e: Event) -> tuple[str, str]:
    return e.session, e.subject


def _place(e: Event) -> tuple[str, str, str, str]:
    return e.session, e.subject, e.step, scope_text(e.scope)


def _player(sql: Sql, e: Event, changes: str, *values: Any) -> None:
    update = f"UPDATE players SET {changes} WHERE session = ? AND number = ?"
    sql.run(update, *values, e.session, int(e.subject[1:]))


def _session(sql: Sql, e: Event, changes: str, *values: Any) -> None:
    sql.run(f"UPDATE sessions SET {changes} WHERE name = ?", *values, e.session)


@_on(Kind.OPENED)
def _opened(sql: Sql, e: Event, seq: int) -> None:
    p = e.payload
    runner = simulation_runner(e.session) if p["design"] else p["study"]
    sql.run(
        "INSERT INTO sessions (name, study, seed, settings, size, test, opened, entry, runner, "
        "design, stand_ins) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        *(e.session, p["study"], p["seed"], dumps(p["settings"]), p["size"], p["test"], e.time),
        *(p["entry"], runner, p["design"] and dumps(p["design"]), int(p["stand_ins"])),
    )


@_on(Kind.CONFIGURED)
def _configured(sql: Sql, e: Event, seq: int) -> None:
    for column in e.payload.keys() & {"size", "entry", "stand_ins"}:
        _session(sql, e, f"{column} = ?", e.payload[column])
    for column in e.payload.keys() & {"settings", "holds", "endings", "budget", "design"}:
        _session(sql, e, f"{column} = ?", dumps(e.payload[column]))


@_on(Kind.ADOPTED)
def _adopted(sql: Sql, e: Event, seq: int) -> None:
    _session(sql, e, "versions = versions || ?, folder = ?", f"{e.version} ", e.payload["folder"])


@_on(Kind.CLOSED)
def _closed(sql: Sql, e: Event, seq: int) -> None:
    _session(sql, e, "closed = 1")
    # Whoever closes has no study code at hand. This has a server look at who no longer need wait.
    row = (*_place(e), True, e.time, e.time)
    sql.run("INSERT INTO deadlines VALUES (?, ?, ?, ?, ?, ?, ?, NULL) ON CONFLICT DO NOTHING", *row)


@_on(Kind.REOPENED)
def _reopened(sql: Sql, e: Event, seq: int) -> None:
    _session(sql, e, "closed = 0")


@_on(Kind.PAUSED)
def _paused(sql: Sql, e: Event, seq: int) -> None:
    _session(sql, e, "paused = ?, revision = ?", e.time, seq)


@_on(Kind.UNPAUSED)
def _unpaused(sql: Sql, e: Event, seq: int) -> None:
    began = _clock_time(sql, e)
    sql.run(
        "UPDATE deadlines SET due = due + ?, stopped = stopped + ?, set_at = ? "
        "WHERE session = ? AND fixed = 0",
        *(e.time - began, e.time - began, e.time, e.session),
    )
    # A pause is no part of the time spent on a page.
    sql.run(
        "UPDATE players SET since = CASE WHEN since > ? THEN ? ELSE since + ? END "
        "WHERE session = ? AND status = 'active' AND parked IS NULL",
        *(began, e.time, e.time - began, e.session),
    )
    _session(sql, e, "paused = NULL, revision = ?", seq)


def _clock_time(sql: Sql, e: Event) -> float:
    """The time as deadlines count it: it stands still while the session is paused."""
    (paused,) = sql.one("SELECT paused FROM sessions WHERE name = ?", e.session)
    return e.time if paused is None else float(paused)


@_on(Kind.JOINED)
def _joined(sql: Sql, e: Event, seq: int) -> None:
    p, number, simulated = e.payload, int(e.subject[1:]), e.payload.get("simulated", False)
    sql.run(
        "INSERT INTO players (session, number, kind, agent, language, started, version, cell, "
        "simulated, model) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        *(e.session, number, p["kind"], p["agent"], p["language"], e.time, e.version),
        *(p.get("cell"), int(simulated), STAND_IN if p.get("stand_in") else None),
    )
    principal = simulated or p["kind"] == "human"
    _session(sql, e, "joined = joined + 1, people = people + ?", int(principal))


@_on(Kind.IDENTIFIED)
def _identified(sql: Sql, e: Event, seq: int) -> None:
    p = e.payload
    _player(sql, e, "label = ?, params = ?", p.get("label"), dumps(p.get("params", {})))


@_on(Kind.SPOKE)
def _spoke(sql: Sql, e: Event, seq: int) -> None:
    _player(sql, e, "language = ?", e.payload["language"])


@_on(Kind.HELD)
@_on(Kind.QUEUED)
@_on(Kind.ARRIVED)
def _arrived(sql: Sql, e: Event, seq: int) -> None:
    changes = "step = ?, scope = ?, visit = ?, since = ?, back = ?, pool = ?, held = ?"
    back, pool, held = e.payload.get("back"), e.payload.get("pool"), int(e.kind == Kind.HELD)
    _player(sql, e, changes, e.step, scope_text(e.scope), seq, e.time, back, pool, held)


@_on(Kind.MATCHED)
def _matched(sql: Sql, e: Event, seq: int) -> None:
    group = int(e.subject[1:])
    for member, (number, role) in enumerate(e.payload["seats"], 1):
        row = (e.session, group, number, member, role, e.step, scope_text(e.scope))
        sql.run("INSERT INTO members VALUES (?, ?, ?, ?, ?, ?, ?, NULL, NULL, 0, ?)", *row, seq)
        update = "UPDATE players SET grp = ?, member = ?, role = ? WHERE session = ? AND number = ?"
        sql.run(update, group, member, role, e.session, number)
    _session(sql, e, "groups = groups + 1")


@_on(Kind.UNSEATED)
def _unseated(sql: Sql, e: Event, seq: int) -> None:
    sql.run(
        "UPDATE members SET out_step = ?, out_scope = ? "
        "WHERE session = ? AND grp = ? AND number = ?",
        *(e.step, scope_text(e.scope), e.session, int(e.subject[1:]), e.payload["player"]),
    )


@_on(Kind.REPLACED)
def _replaced(sql: Sql, e: Event, seq: int) -> None:
    leaver, agent = e.payload["player"], e.payload["by"]
    seat = "session = ? AND grp = ? AND number = ?"
    for group in e.payload["groups"]:
        sql.run(
            "INSERT INTO members SELECT session, grp, ?, member, role, step, scope, "
            f"NULL, NULL, 0, seq FROM members WHERE {seat}",
            *(agent, e.session, group, leaver),
        )
        sql.run(f"UPDATE members SET replaced = 1 WHERE {seat}", e.session, group, leaver)
    sql.run(
        "UPDATE players SET (grp, member, role) = "
        f"(SELECT grp, member, role FROM members WHERE {seat}) WHERE session = ? AND number = ?",
        *(e.session, int(e.subject[1:]), agent, e.session, agent),
    )


@_on(Kind.INHERITED)
def _inherited(sql: Sql, e: Event, seq: int) -> None:
    sql.run_many(
        "INSERT INTO facts SELECT session, ?, name, seq, step, scope, home, ?, 0, value FROM facts "
        f"WHERE {_UNIT} AND name = ? AND hidden = 0",
        [
            (e.subject, Source.INHERITED, e.session, e.payload["from"], n)
            for n in e.payload["names"]
        ],
    )


@_on(Kind.ACTED)
def _acted(sql: Sql, e: Event, seq: int) -> None:
    row = (e.session, e.owner, e.payload["key"], e.payload["action"], e.time)
    sql.run("INSERT INTO acts VALUES (?, ?, ?, ?, ?)", *row)


@_on(Kind.LEFT)
def _left(sql: Sql, e: Event, seq: int) -> None:
    _player(sql, e, "timed_out = ?", e.payload["timed_out"])


@_on(Kind.SET)
def _set(sql: Sql, e: Event, seq: int) -> None:
    scope, depths, source = (
        scope_text(e.scope),
        e.payload.get("depths", {}),
        e.payload.get("source"),
    )
    sql.run_many(
        "INSERT INTO facts (session, unit, name, seq, step, scope, home, source, value) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [
            (*_unit(e), name, seq, e.step, scope, home, source, dumps(value))
            for name, value in e.payload.get("values", {}).items()
            for home in [scope_text(e.scope[: depths[name]]) if name in depths else scope]
        ],
    )


@_on(Kind.PAID)
def _paid(sql: Sql, e: Event, seq: int) -> None:
    points, reason = e.payload["points"], e.payload["reason"]
    row = (*_unit(e), seq, scope_text(e.scope), points, reason)
    sql.run("INSERT INTO points VALUES (?, ?, ?, ?, ?, ?)", *row)
    _add(sql, e, "payoff", points)


def _add(sql: Sql, e: Event, column: str, amount: str) -> None:
    select = f"SELECT {column} FROM players WHERE session = ? AND number = ?"
    (total,) = sql.one(select, e.session, int(e.subject[1:]))
    _player(sql, e, f"{column} = ?", str(Decimal(total) + Decimal(amount)))


@_on(Kind.RECORDED)
def _recorded(sql: Sql, e: Event, seq: int) -> None:
    if "row" in (p := e.payload):
        row = (*_unit(e), p["name"], seq, e.time, e.step, scope_text(e.scope), e.owner)
        sql.run("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", *row, dumps(p["row"]))


@_on(Kind.ASSIGNED)
def _assigned(sql: Sql, e: Event, seq: int) -> None:
    pool, arm, held = e.payload["pool"], e.payload["arm"], int(e.payload["held"])
    sql.run("INSERT INTO places VALUES (?, ?, ?, ?, ?, ?, ?)", *_place(e), pool, arm, held)
    sql.run(
        "INSERT INTO arms VALUES (?, ?, ?, ?) "
        "ON CONFLICT (session, pool, arm) DO UPDATE SET held = arms.held + excluded.held",
        *(e.session, pool, arm, held),
    )


@_on(Kind.UNASSIGNED)
def _unassigned(sql: Sql, e: Event, seq: int) -> None:
    pool, arm, held = sql.one(f"SELECT pool, arm, held FROM places WHERE {_PLACE}", *_place(e))
    update = "UPDATE arms SET held = held - ? WHERE session = ? AND pool = ? AND arm = ?"
    sql.run(update, held, e.session, pool, arm)
    sql.run(f"DELETE FROM places WHERE {_PLACE}", *_place(e))


def _hold_places(sql: Sql, e: Event, held: int) -> None:
    changed = sql.all(f"SELECT pool, arm FROM places WHERE {_UNIT} AND held != ?", *_unit(e), held)
    sql.run_many(
        "UPDATE arms SET held = held + ? WHERE session = ? AND pool = ? AND arm = ?",
        [(1 if held else -1, e.session, pool, arm) for pool, arm in changed],
    )
    sql.run(f"UPDATE places SET held = ? WHERE {_UNIT}", held, *_unit(e))


@_on(Kind.WENT_BACK)
def _went_back(sql: Sql, e: Event, seq: int) -> None:
    sources = ", ".join("?" * len(UNDONE_BY_BACK))
    update = f"UPDATE facts SET hidden = 1 WHERE {_UNIT} AND seq > ? AND source IN ({sources})"
    sql.run(update, *_unit(e), e.payload["to"], *UNDONE_BY_BACK)
    _player(sql, e, "rewound = 1")


@_on(Kind.WITHDRAWN)
def _withdrawn(sql: Sql, e: Event, seq: int) -> None:
    if e.payload["all"]:
        # Wrong tries outlive Back, but not the page that they were made on.
        sql.run(
            f"DELETE FROM facts WHERE {_UNIT} AND (hidden = 1 OR (source = ? AND seq > ? "
            "AND (step, scope) NOT IN "
            f"(SELECT step, scope FROM facts WHERE {_UNIT} AND hidden = 0 AND source = ?)))",
            *(*_unit(e), Source.TRIES, e.payload["since"], *_unit(e), Source.FLOW),
        )
        _player(sql, e, "rewound = 0")
    else:
        sql.run(f"DELETE FROM facts WHERE {_PLACE} AND hidden = 1", *_place(e))


@_on(Kind.RESTORED)
def _restored(sql: Sql, e: Event, seq: int) -> None:
    # Drop what was set again, so that the order of what is left is that of the path.
    sql.run(
        f"DELETE FROM facts WHERE {_UNIT} AND hidden = 1 AND EXISTS (SELECT 1 FROM facts AS newer "
        "WHERE (newer.session, newer.unit, newer.name, newer.scope) = "
        "(facts.session, facts.unit, facts.name, facts.scope) AND newer.seq > facts.seq)",
        *_unit(e),
    )
    sql.run(f"UPDATE facts SET hidden = 0 WHERE {_UNIT} AND hidden = 1", *_unit(e))
    _player(sql, e, "rewound = 0")


@_on(Kind.CLOCK_SET)
def _clock_set(sql: Sql, e: Event, seq: int) -> None:
    row = (*_place(e), e.payload["fixed"], e.payload["due"], e.time)
    sql.run("INSERT INTO deadlines VALUES (?, ?, ?, ?, ?, ?, ?, NULL)", *row)


@_on(Kind.CLOCK_STOPPED)
def _clock_stopped(sql: Sql, e: Event, seq: int) -> None:
    sql.run(f"DELETE FROM deadlines WHERE {_PLACE}", *_place(e))


@_on(Kind.TIME_RETURNED)
def _time_returned(sql: Sql, e: Event, seq: int) -> None:
    sql.run(
        "UPDATE deadlines SET due = due + ? - CASE WHEN set_at > ? THEN set_at ELSE ? END, "
        "set_at = ? WHERE session = ? AND fixed = 0 AND stopped IS NULL",
        *(e.time, e.payload["since"], e.payload["since"], e.time, e.session),
    )


@_on(Kind.GONE)
def _gone(sql: Sql, e: Event, seq: int) -> None:
    if e.subject[0] == "p":
        _player(sql, e, "gone = 1")
    _hold_places(sql, e, 0)


@_on(Kind.RETURNED)
def _returned(sql: Sql, e: Event, seq: int) -> None:
    _player(sql, e, "gone = 0")
    _hold_places(sql, e, 1)


@_on(Kind.PARKED)
def _parked(sql: Sql, e: Event, seq: int) -> None:
    _player(sql, e, "step = ?, scope = ?, parked = ?, held = 0", e.step, scope_text(e.scope), seq)
    if e.payload.get("resume") in ("enter", "leave"):
        _player(sql, e, "pool = NULL")
    stop = f"UPDATE deadlines SET stopped = ? WHERE {_UNIT} AND stopped IS NULL"
    sql.run(stop, _clock_time(sql, e), *_unit(e))


@_on(Kind.RESUMED)
def _resumed(sql: Sql, e: Event, seq: int) -> None:
    _player(sql, e, "parked = NULL, since = since + ?", e.payload["seconds"])
    sql.run(
        "UPDATE deadlines SET due = due + (1 - fixed) * (? - stopped), set_at = ?, stopped = NULL "
        f"WHERE {_UNIT} AND stopped IS NOT NULL",
        *(_clock_time(sql, e), e.time, *_unit(e)),
    )


@_on(Kind.ENDED)
def _ended(sql: Sql, e: Event, seq: int) -> None:
    status, code = e.payload["status"], e.payload["code"]
    changes = "status = ?, code = ?, step = ?, scope = ?, visit = ?, ended = ?, "
    changes += "back = NULL, pool = NULL, parked = NULL, held = 0, hold = NULL"
    _player(sql, e, changes, status, code, e.step, scope_text(e.scope), seq, e.time)
    sql.run(f"DELETE FROM deadlines WHERE {_UNIT}", *_unit(e))
    if status != FINISHED:
        _hold_places(sql, e, 0)


@_on(Kind.INTERVENED)
def _intervened(sql: Sql, e: Event, seq: int) -> None:
    if e.owner:
        _player(sql, e, "revision = ?", seq)
    if key := e.payload.get("key"):
        row = (e.session, e.owner or 0, key, f"_{e.payload['deed']}", e.time)
        sql.run("INSERT INTO acts VALUES (?, ?, ?, ?, ?)", *row)


@_on(Kind.SEATED)
def _seated(sql: Sql, e: Event, seq: int) -> None:
    _player(sql, e, "seat = ?", e.payload.get("seat"))


@_on(Kind.HOLD_SET)
def _hold_set(sql: Sql, e: Event, seq: int) -> None:
    _player(sql, e, "hold = ?", e.payload["page"])


@_on(Kind.MESSAGED)
def _messaged(sql: Sql, e: Event, seq: int) -> None:
    _player(sql, e, "message = ?, revision = ?", seq, seq)


@_on(Kind.READ)
def _read(sql: Sql, e: Event, seq: int) -> None:
    _player(sql, e, "message = NULL, revision = ?", seq)


@_on(Kind.CORRECTED)
def _corrected(sql: Sql, e: Event, seq: int) -> None:
    # In the old value's place, so that it belongs to the same page and pass, and Back treats it so.
    values = e.payload.get("values", {})
    for name, value in values.items():
        sql.run(
            "INSERT INTO facts SELECT session, unit, ?, seq, step, scope, home, ?, hidden, ? "
            f"FROM facts WHERE {_UNIT} AND name = ? AND seq = ? "
            "ON CONFLICT (session, unit, name, seq) "
            "DO UPDATE SET value = excluded.value, source = excluded.source",
            *(name, e.payload["source"], dumps(value), *_unit(e), min(values), e.payload["of"]),
        )
    _player(sql, e, "corrected = corrected || ?", f"{min(values or e.payload['erased'])} ")


@_on(Kind.ADJUSTED)
def _adjusted(sql: Sql, e: Event, seq: int) -> None:
    _add(sql, e, "adjustment", e.payload["amount"])


@_on(Kind.PROMPTED)
def _prompted(sql: Sql, e: Event, seq: int) -> None:
    p = e.payload
    if p.get("reply") is None or p["model"] == STAND_IN:
        return
    if not p.get("in_call"):
        _player(
            sql, e, "model = ?, temperature = ?", p["model"], p["parameters"].get("temperature")
        )
    if not p["cached"]:
        if not e.erased:
            sql.run("INSERT INTO replies VALUES (?, ?, ?)", p["key"], e.session, seq)
        (cost,) = sql.one("SELECT cost FROM sessions WHERE name = ?", e.session)
        total = str(Decimal(cost) + Decimal(p["cost"] or 0))
        _session(sql, e, "tokens = tokens + ?, cost = ?", sum(p["tokens"]), total)


@_on(Kind.TROUBLE)
def _trouble(sql: Sql, e: Event, seq: int) -> None:
    _session(sql, e, "trouble = ?", e.payload["message"])


@_on(Kind.FLAGGED)
def _flagged(sql: Sql, e: Event, seq: int) -> None:
    _player(sql, e, "flags = flags || ?", f"{e.payload['flag']} ")


@_on(Kind.ERASED)
def _erased(sql: Sql, e: Event, seq: int) -> None:
    if e.subject[0] == "p":
        _player(sql, e, "erased = 1, message = NULL, revision = ?", seq)
    _session(sql, e, "erasures = erasures + 1")
