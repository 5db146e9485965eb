"""Stores the rows that a task or a page's script saves with `proband.record`.

Each load of a page is an attempt, which has a random key and numbers its rows from 1. The browser
sends them in batches until it gets a reply. A `received` event after each batch says how far the
attempt has come, so a row that is sent again is stored only once.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from proband.core import limits
from proband.core.ids import player_key
from proband.core.names import variable_problem
from proband.core.position import Position
from proband.runtime.context import SessionContext
from proband.store import codec, payloads
from proband.store.events import EventKind
from proband.study.chats.chat import Chat
from proband.study.fields.base import InvalidAnswer
from proband.study.fields.captured import read_json
from proband.study.loading.plan import Plan
from proband.study.steps.page import Page
from proband.study.steps.task import Task

ATTEMPT, NUMBER, REFUSED = "record__attempt", "record__row", "record__refused"

_TOO_LARGE, _NOT_JSON, _FULL = "too large", "not JSON", "too much data"
_RECORD_CALL = re.compile(rb"""\brecord\(\s*["'](\w+)["']""")


@dataclass(frozen=True)
class RowBatch:
    """Holds rows that follow each other in one attempt, as the browser sent them."""

    visit: int
    key: str
    first: int
    """The number of the first row."""
    rows: Sequence[tuple[str, str]]
    """Each row's table and its JSON. The browser sends a reason for a row that it has refused."""


def store(ctx: SessionContext, number: int, batch: RowBatch) -> list[str]:
    """Log the batch's new rows, and return a message for each one that is refused.

    Rows count even if the player has left their page since, as when its time ran out while the
    connection was down.
    """
    unit, found = player_key(number), _page_of(ctx, number, batch.visit)
    if found is None:
        return ["The rows were not saved, because this page takes none."]
    at, page = found
    state, problems = _state(ctx, unit, at, batch.key), []
    plan, done = ctx.plan_of(number), state["rows"]
    for index, (name, text) in enumerate(batch.rows, batch.first):
        if index <= done:
            continue
        state["rows"] = index
        if problem := _name_problem(plan, page, name, state["names"]):
            problems.append(f"Row {index} was not saved: {problem}")
            continue
        was_full = state["bytes"] > limits.RECORDED_BYTES
        state["bytes"] += min(len(text.encode()), limits.ROW_BYTES) + limits.BYTES_ADDED_TO_ROW
        row = {REFUSED: _FULL} if state["bytes"] > limits.RECORDED_BYTES else _row(text)
        if REFUSED in row:
            problems.append(f"Row {index} was not saved: {row[REFUSED]}.")
        if not was_full:  # One mark is enough to show where the limit was reached.
            state["names"] = sorted({*state["names"], name})
            row = {ATTEMPT: state["attempt"], NUMBER: index, **row}
            payload = payloads.Recorded(name=name, row=codec.encode(row))
            ctx.emit(EventKind.RECORDED, unit, at, payload, number)
    if state["rows"] > done:
        ctx.emit(EventKind.RECEIVED, unit, at, state)
    return problems


def saved(ctx: SessionContext, number: int, visit: int, name: str) -> list[Any]:
    """Return the rows that scripts have saved on this visit's page, in all attempts."""
    found = _page_of(ctx, number, visit)
    records = ctx.tx.variables.records(ctx.session.name, player_key(number), name)
    here = (r for r in records if found and Position(r.step, r.scope) == found[0])
    rows = (codec.from_text(record.text, plain=True) for record in here)
    return [row for row in rows if ATTEMPT in row and REFUSED not in row]


def _page_of(ctx: SessionContext, number: int, visit: int) -> tuple[Position, Page] | None:
    """Return the place and the page of one of the player's visits, if it has scripts."""
    events = ctx.tx.log.page_of(ctx.session.name, player_key(number), visit + 1, 1)
    event = next((e for e in events if e.seq == visit and e.kind == EventKind.ARRIVED), None)
    page = ctx.plan_of(number).pages.get(event.step) if event else None
    if not (event and page and page.has_scripts) or ctx.player(number).erased:
        return None
    return Position(event.step, event.scope), page


def _state(ctx: SessionContext, unit: str, at: Position, key: str) -> payloads.Received:
    """Return how far an attempt has come, with the player's totals. A new one gets a number."""
    state = payloads.Received(key=key, attempt=1, rows=0, bytes=0, names=[])
    for index, event in enumerate(
        ctx.tx.log.newest_first(ctx.session.name, unit, EventKind.RECEIVED)
    ):
        earlier = event.read(payloads.Received)
        if index == 0:
            state["bytes"], state["names"] = earlier["bytes"], earlier["names"]
        if Position(event.step, event.scope) != at:
            continue
        if earlier["key"] == key:
            state["attempt"], state["rows"] = earlier["attempt"], earlier["rows"]
            break
        state["attempt"] = max(state["attempt"], earlier["attempt"] + 1)
    return state


def _row(text: str) -> dict[str, Any]:
    """Return a row's values, or only the reason for which it is refused."""
    if len(text.encode()) > limits.ROW_BYTES or text == json.dumps(_TOO_LARGE):
        return {REFUSED: _TOO_LARGE}
    try:
        row = read_json(text)
    except InvalidAnswer:
        return {REFUSED: _NOT_JSON}
    if not isinstance(row, dict):
        return {REFUSED: _NOT_JSON if row == _NOT_JSON else "not an object"}
    if len(row) > limits.ROW_COLUMNS or any(len(key) > limits.COLUMN_CHARS for key in row):
        return {REFUSED: _TOO_LARGE}
    return {key: value for key, value in row.items() if key not in (ATTEMPT, NUMBER, REFUSED)}


def _name_problem(plan: Plan, page: Page, name: str, used: Sequence[str]) -> str | None:
    """Say why this page's script may not add rows to the table `name`, or return None."""
    if isinstance(page, Task):
        return None if name == page.name else "a task saves rows under its own name only."
    if name in _reserved_names(plan):
        return f'the study itself keeps the records "{name}". Choose another name.'
    if name not in used and len(used) >= limits.SCRIPT_TABLES:
        return f"scripts may use only {limits.SCRIPT_TABLES} names for their rows."
    return variable_problem(name)


@lru_cache(maxsize=32)
def _reserved_names(plan: Plan) -> frozenset[str]:
    """Return the names of the records that tasks, chats and the study's Python add.

    A participant can make their browser send anything, and payoffs may depend on these records.
    """
    sources = (file.content or b"" for path, file in plan.files.items() if path.endswith(".py"))
    called = (name.decode() for source in sources for name in _RECORD_CALL.findall(source))
    pages = plan.pages.values()
    chats = (action.name for page in pages for action in page.actions if isinstance(action, Chat))
    return frozenset([*called, *chats, *(page.name for page in pages if isinstance(page, Task))])
