"""Updates each session's row, and the cache of models' replies."""

from decimal import Decimal

from proband.core.ids import is_player
from proband.store import payloads
from proband.store.codec import dumps
from proband.store.events import Event, EventKind
from proband.store.projection.registry import change_player, change_session, on, place_of
from proband.store.queries.state import STAND_IN, simulation_runner
from proband.store.sql import Sql


@on(EventKind.OPENED)
def _opened(sql: Sql, e: Event, seq: int) -> None:
    payload = e.read(payloads.Opened)
    runner = simulation_runner(e.session) if payload["design"] else payload["study"]
    sql.run(
        "INSERT INTO sessions (name, study, seed, settings, size, test, opened, entry, runner, "
        "design, stand_ins) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        *(
            e.session,
            payload["study"],
            payload["seed"],
            dumps(payload["settings"]),
            payload["size"],
            payload["test"],
            e.time,
        ),
        *(
            payload["entry"],
            runner,
            payload["design"] and dumps(payload["design"]),
            int(payload["stand_ins"]),
        ),
    )


@on(EventKind.CONFIGURED)
def _configured(sql: Sql, e: Event, seq: int) -> None:
    for column in e.payload.keys() & {"size", "entry", "stand_ins", "hide_outcomes", "put_away"}:
        change_session(sql, e, f"{column} = ?", e.payload[column])
    for column in e.payload.keys() & {
        "settings",
        "holds",
        "endings",
        "budget",
        "design",
        "excludes",
    }:
        change_session(sql, e, f"{column} = ?", dumps(e.payload[column]))


@on(EventKind.ADOPTED)
def _adopted(sql: Sql, e: Event, seq: int) -> None:
    change_session(
        sql,
        e,
        "versions = versions || ?, folder = ?",
        f"{e.version} ",
        e.read(payloads.Adopted)["folder"],
    )


@on(EventKind.CLOSED)
def _closed(sql: Sql, e: Event, seq: int) -> None:
    change_session(sql, e, "closed = 1")
    # The process that closes a session may not have the study's code. So add a deadline that is due
    # at once, which makes a server check who can now stop waiting.
    row = (*place_of(e), True, e.time, e.time)
    sql.run("INSERT INTO deadlines VALUES (?, ?, ?, ?, ?, ?, ?, NULL) ON CONFLICT DO NOTHING", *row)


@on(EventKind.REOPENED)
def _reopened(sql: Sql, e: Event, seq: int) -> None:
    change_session(sql, e, "closed = 0")


@on(EventKind.PAUSED)
def _paused(sql: Sql, e: Event, seq: int) -> None:
    change_session(sql, e, "paused = ?, revision = ?", e.time, seq)


@on(EventKind.PROMPTED)
def _prompted(sql: Sql, e: Event, seq: int) -> None:
    payload = e.read(payloads.Prompted)
    if payload.get("reply") is None or payload["model"] == STAND_IN:
        return
    if not payload.get("in_call"):
        change_player(
            sql,
            e,
            "model = ?, temperature = ?",
            payload["model"],
            payload["parameters"].get("temperature"),
        )
    if not payload["cached"]:
        if "key" in payload and not e.erased:
            sql.run("INSERT INTO replies VALUES (?, ?, ?)", payload["key"], e.session, seq)
        if "coding" in payload:
            return  # Coding has a budget of its own.
        (cost,) = sql.one("SELECT cost FROM sessions WHERE name = ?", e.session)
        total = str(Decimal(cost) + Decimal(payload["cost"] or 0))
        change_session(sql, e, "tokens = tokens + ?, cost = ?", sum(payload["tokens"]), total)


@on(EventKind.TROUBLE)
def _trouble(sql: Sql, e: Event, seq: int) -> None:
    change_session(sql, e, "trouble = ?", e.read(payloads.Trouble)["message"])


@on(EventKind.ERASED)
def _erased(sql: Sql, e: Event, seq: int) -> None:
    if is_player(e.subject):
        change_player(sql, e, "erased = 1, message = NULL, revision = ?", seq)
    change_session(sql, e, "erasures = erasures + 1")
