"""Updates the tables of variables, records and points."""

from decimal import Decimal

from proband.core.ids import is_player, number_of
from proband.core.position import scope_text
from proband.core.similar_texts import search_keys
from proband.store import payloads
from proband.store.codec import decode, dumps
from proband.store.events import UNDONE_BY_BACK, Event, EventKind, ValueSource
from proband.store.projection.registry import PLACE, UNIT, change_player, on, place_of, unit_of
from proband.store.sql import Sql


@on(EventKind.SET)
def _set(sql: Sql, e: Event, seq: int) -> None:
    payload = e.read(payloads.Set)
    scope, depths, source = (
        scope_text(e.scope),
        payload.get("depths", {}),
        payload.get("source"),
    )
    sql.run_many(
        "INSERT INTO facts (session, unit, name, seq, step, scope, home, source, value) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [
            (*unit_of(e), name, seq, e.step, scope, home, source, dumps(value))
            for name, value in payload.get("values", {}).items()
            for home in [scope_text(e.scope[: depths[name]]) if name in depths else scope]
        ],
    )
    if "compared" in payload:
        file_texts(sql, e, seq)


def text_keys(e: Event) -> set[str]:
    """Return the keys under which the compared texts of a `set` event are filed."""
    values = e.payload["values"]
    names = values.keys() & e.payload["compared"]
    return {key for n in names for key in search_keys(e.session, decode(values[n], plain=True))}


def file_texts(sql: Sql, e: Event, seq: int) -> None:
    """File a `set` event's compared texts, so that a text that is nearly the same can find them.

    The keys are made from the payload and are not logged, so they last only as long as the text.
    """
    rows = [(key, e.session, seq) for key in text_keys(e)]
    sql.run_many("INSERT INTO replies VALUES (?, ?, ?)", rows)


@on(EventKind.INHERITED)
def _inherited(sql: Sql, e: Event, seq: int) -> None:
    payload = e.read(payloads.Inherited)
    sql.run_many(
        "INSERT INTO facts SELECT session, ?, name, seq, step, scope, home, ?, 0, value FROM facts "
        f"WHERE {UNIT} AND name = ? AND hidden = 0",
        [
            (e.subject, ValueSource.INHERITED, e.session, payload["from"], n)
            for n in payload["names"]
        ],
    )


@on(EventKind.CORRECTED)
def _corrected(sql: Sql, e: Event, seq: int) -> None:
    payload = e.read(payloads.Corrected)
    # The new value takes over the old value's row. It thus belongs to the same page and pass, and
    # Back treats it like the old one. A question that had no answer copies another row of `of`.
    values = payload.get("values", {})
    for name, value in values.items():
        sql.run(
            "INSERT INTO facts SELECT session, unit, ?, seq, step, scope, home, ?, hidden, ? "
            f"FROM facts WHERE {UNIT} AND seq = ? ORDER BY name = ? DESC, name LIMIT 1 "
            "ON CONFLICT (session, unit, name, seq) "
            "DO UPDATE SET value = excluded.value, source = excluded.source",
            *(name, payload["source"], dumps(value), *unit_of(e), payload["of"], min(values)),
        )
    change_player(sql, e, "corrected = corrected || ?", f"{min(values or e.payload['erased'])} ")


@on(EventKind.WENT_BACK)
def _went_back(sql: Sql, e: Event, seq: int) -> None:
    sources = ", ".join("?" * len(UNDONE_BY_BACK))
    update = f"UPDATE facts SET hidden = 1 WHERE {UNIT} AND seq > ? AND source IN ({sources})"
    sql.run(update, *unit_of(e), e.read(payloads.WentBack)["to"], *UNDONE_BY_BACK)
    change_player(sql, e, "rewound = 1")


@on(EventKind.WITHDRAWN)
def _withdrawn(sql: Sql, e: Event, seq: int) -> None:
    payload = e.read(payloads.Withdrawn)
    if payload["all"]:
        # Wrong tries are kept after Back, unless their page is no longer on the player's path.
        sql.run(
            f"DELETE FROM facts WHERE {UNIT} AND (hidden = 1 OR (source = ? AND seq > ? "
            "AND (step, scope) NOT IN "
            f"(SELECT step, scope FROM facts WHERE {UNIT} AND hidden = 0 AND source = ?)))",
            *(*unit_of(e), ValueSource.TRIES, payload["since"], *unit_of(e), ValueSource.FLOW),
        )
        change_player(sql, e, "rewound = 0")
    else:
        sql.run(f"DELETE FROM facts WHERE {PLACE} AND hidden = 1", *place_of(e))


@on(EventKind.RESTORED)
def _restored(sql: Sql, e: Event, seq: int) -> None:
    # Drop hidden values that have been set again, so that the rest are in the order of the path.
    sql.run(
        f"DELETE FROM facts WHERE {UNIT} AND hidden = 1 AND EXISTS (SELECT 1 FROM facts AS newer "
        "WHERE (newer.session, newer.unit, newer.name, newer.scope) = "
        "(facts.session, facts.unit, facts.name, facts.scope) AND newer.seq > facts.seq)",
        *unit_of(e),
    )
    sql.run(f"UPDATE facts SET hidden = 0 WHERE {UNIT} AND hidden = 1", *unit_of(e))
    change_player(sql, e, "rewound = 0")


@on(EventKind.RECORDED)
def _recorded(sql: Sql, e: Event, seq: int) -> None:
    payload = e.read(payloads.Recorded)
    if "row" in payload:
        row = (*unit_of(e), payload["name"], seq, e.time, e.step, scope_text(e.scope), e.owner)
        sql.run(
            "INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", *row, dumps(payload["row"])
        )


@on(EventKind.PAID)
def _paid(sql: Sql, e: Event, seq: int) -> None:
    payload = e.read(payloads.Paid)
    points, reason = payload["points"], payload["reason"]
    row = (*unit_of(e), seq, scope_text(e.scope), points, reason)
    sql.run("INSERT INTO points VALUES (?, ?, ?, ?, ?, ?)", *row)
    _add(sql, e, "payoff", points)


@on(EventKind.ADJUSTED)
def _adjusted(sql: Sql, e: Event, seq: int) -> None:
    _add(sql, e, "adjustment", e.read(payloads.Adjusted)["amount"])


def _add(sql: Sql, e: Event, column: str, amount: str) -> None:
    select = f"SELECT {column} FROM players WHERE session = ? AND number = ?"
    (total,) = sql.one(select, e.session, number_of(e.subject))
    change_player(sql, e, f"{column} = ?", str(Decimal(total) + Decimal(amount)))


def record_erased_names(sql: Sql, e: Event) -> None:
    """Add the variables and records that this event lost in an erasure to the player's `lost`."""
    payload = e.payload
    erased = (
        [name for name in payload["erased"] if name not in payload["values"]]
        if e.kind == EventKind.SET
        else []
    )
    erased += [payload["name"]] if e.kind == EventKind.RECORDED and "row" not in payload else []
    if erased and is_player(e.subject):
        select = "SELECT lost FROM players WHERE session = ? AND number = ?"
        (lost,) = sql.one(select, e.session, number_of(e.subject))
        change_player(sql, e, "lost = ?", " ".join(sorted({*lost.split(), *erased})))
