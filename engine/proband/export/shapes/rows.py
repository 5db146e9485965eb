"""Builds the shapes that have a row for each answer, record or event."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from proband.core.errors import ProbandError, did_you_mean
from proband.core.ids import field_of, group_number, part_of
from proband.core.position import scope_text
from proband.export.shapes.columns import file_path
from proband.export.snapshot import Person, Sheet, Snapshot, moment, unique, value_of
from proband.store import codec
from proband.store.events import ANSWERS, Event, ValueSource
from proband.store.queries.variables import StoredValue
from proband.study.forms.view import OPT_OUT
from proband.study.keys import key_text

UploadKey = tuple[str, int, str]
"""The session, the participant and the id under which an uploaded file is stored."""


def answers(snapshot: Snapshot) -> Sheet:
    """Build the shape `answers`: a row for each answer, with its source, time and version."""
    columns = ["session", "participant", "label", "page", "field", "row"]
    rest = ["value", "source", "time", "version"]
    loops = unique([*columns, *rest, *snapshot.loops])[len(columns) + len(rest) :]

    def rows() -> Iterator[list[Any]]:
        for person in snapshot.people():
            player = person.player
            stamps = snapshot.tx.log.stamps(player.session, player.key)
            for stored, key, value, source in single_answers(snapshot, person):
                if value is None and part_of(stored.name) == OPT_OUT:
                    continue
                counters, (time, version) = person.counters(stored.scope), stamps[stored.seq]
                if is_file(snapshot, stored, value):
                    value = file_path(player.number, value)
                yield [
                    *(player.session, player.number, player.label, stored.step, stored.name, key),
                    *map(counters.get, snapshot.loops),
                    *(value, source, moment(time), version),
                ]

    return Sheet([*columns, *loops, *rest], rows())


def single_answers(
    snapshot: Snapshot, person: Person
) -> Iterator[tuple[StoredValue, str | None, Any, str]]:
    """Yield a player's latest answer to each field in each pass, in the order given.

    Each item is (stored value, row key, value, source). A field with `each` gives one item for each
    row. For any other field, the row key is None.
    """
    latest = {(v.name, v.scope): v for v in person.stored_values if v.source != ValueSource.CODE}
    order = snapshot.order
    given = (stored for stored in latest.values() if stored.source in ANSWERS)
    for stored in sorted(given, key=lambda v: (v.seq, order.get(v.name, 0))):
        value, variable = value_of(stored), snapshot.variable(stored)
        if not (variable and variable.repeated and isinstance(value, Mapping)):
            yield stored, None, value, stored.source
            continue
        note = latest.get((f"{stored.name}__defaulted", stored.scope))
        defaulted = (
            value_of(note) if note and stored.name not in person.player.corrected.split() else ()
        )
        for key, one in value.items():
            yield (
                stored,
                key_text(key),
                one,
                str(ValueSource.DEFAULT) if key in defaulted else stored.source,
            )


def upload_keys(snapshot: Snapshot) -> Iterator[tuple[str, UploadKey]]:
    """Yield the path of each upload that is an answer, as the tables name it, and its key."""
    for person in snapshot.people():
        number = person.player.number
        for stored, _, value, source in single_answers(snapshot, person):
            if is_file(snapshot, stored, value) and source != ValueSource.DEFAULT:
                yield file_path(number, value), (snapshot.session.name, number, value["id"])


def files(snapshot: Snapshot) -> Iterator[tuple[str, bytes]]:
    """Yield the path and the content of each upload that is an answer."""
    for path, key in upload_keys(snapshot):
        if snapshot.tx.uploads.describe(*key):  # An archive's database has no files.
            yield path, snapshot.tx.uploads.content(*key)


def records(snapshot: Snapshot, name: str) -> Sheet:
    """Build the shape `records:NAME`, which has a row for each record of that name.

    An unknown name gives an empty table, unless it looks like a misspelling of a known one.
    """
    variables, session = snapshot.tx.variables, snapshot.session.name
    keys: dict[str, None] = {}
    loops: dict[str, None] = {}
    for record in variables.all_records(session, name):
        keys |= dict.fromkeys(codec.from_text(record.text, plain=True))
        loops |= dict.fromkeys(loop for loop, _ in record.scope)
    known = variables.record_names(session)
    if name not in known and (hint := did_you_mean(name, known)):
        raise ProbandError(f'The session has no records "{name}".{hint}')

    @lru_cache(maxsize=64)
    def person(number: int) -> Person:
        return Person(snapshot, snapshot.tx.state.player(session, number))

    def rows() -> Iterator[list[Any]]:
        for record in variables.all_records(session, name):
            row, counters = codec.from_text(record.text, plain=True), dict[str, Any](record.scope)
            group = group_number(record.unit)
            if record.scope and (record.owner or group):
                # The message of a group's model has no owner, and is in its members' pass.
                number = record.owner or snapshot.tx.groups.members(session, group or 0)[0].number
                counters = person(number).counters(record.scope)
            yield [
                *(session, record.owner, group, record.step, *map(counters.get, loops)),
                *(moment(record.time), *map(row.get, keys)),
            ]

    # If names collide, the author's column keeps its name and Proband's gets a prefix.
    built_in = ["session", "participant", "group", "step", *loops, "time"]
    built_in = [f"record__{column}" if column in keys else column for column in built_in]
    return Sheet(unique([*built_in, *keys]), rows())


def log(snapshot: Snapshot, events: Iterable[Event] | None = None) -> Sheet:
    """Build the shape `log` from `events`, or by default from all of the session's events."""
    columns = ["seq", "time", "session", "subject", "kind", "step", "scope", "version", "cause"]

    def rows() -> Iterator[list[Any]]:
        for e in snapshot.tx.log.events(snapshot.session.name) if events is None else events:
            payload = None if e.personal and not snapshot.personal else e.payload
            # A field may have been marked personal only after it was answered.
            if payload and snapshot.withheld:
                for part in {"values", "typed"} & payload.keys():
                    payload[part] = {
                        name: value
                        for name, value in payload[part].items()
                        if field_of(name) not in snapshot.withheld
                    }
            yield [
                *(e.seq, moment(e.time), e.session, e.subject, e.kind, e.step),
                *(scope_text(e.scope), e.version, e.cause, e.owner, e.personal, payload),
            ]

    return Sheet([*columns, "owner", "personal", "payload"], rows())


def is_file(snapshot: Snapshot, stored: StoredValue, value: Any) -> bool:
    """Return True if the value describes an uploaded file."""
    variable = snapshot.variable(stored)
    return bool(
        variable and variable.spread == "file" and isinstance(value, dict) and "id" in value
    )
