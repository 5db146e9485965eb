"""Lists a participant's values as their page in the admin shows them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from proband.core.ids import field_of, is_part
from proband.export.snapshot import Snapshot, value_of
from proband.runtime.admin import corrections
from proband.store import payloads
from proband.store.events import EventKind, ValueSource
from proband.store.queries.state import PlayerState
from proband.store.queries.variables import StoredValue
from proband.web.admin import filters

_MOST_SHOWN = 300
_BESIDE = ("text", "opt_out")


@dataclass(frozen=True)
class ValueRow:
    """Holds one value of a participant, with what the admin says about it."""

    stored: StoredValue
    text: str
    other: str
    """What they typed beside an option or chose instead of an answer, if anything."""
    corrected: bool
    is_upload: bool


def value_rows(snapshot: Snapshot, player: PlayerState) -> Iterator[ValueRow]:
    """Yield a row for each of the player's latest values, oldest first."""
    tx, unit = snapshot.tx, (player.session, player.key)
    shown = corrections.correctable(tx, player)[-_MOST_SHOWN:]
    beside = {v.name for v in snapshot.codebook.variables if is_part(v.name) and v.kind in _BESIDE}
    others = defaultdict[tuple[str, int], list[str]](list)
    for stored in tx.variables.of(*unit, beside) if beside else ():
        others[field_of(stored.name), stored.seq].append(_other_text(value_of(stored)))
    events = tx.log.of_kinds(*unit, EventKind.CORRECTED) if player.corrected else []
    changes = (event.read(payloads.Corrected) for event in events)
    corrected = {(name, change["of"]) for change in changes for name in change.get("values", {})}
    for stored in shown:
        variable, key = snapshot.variable(stored), (stored.name, stored.seq)
        is_upload = bool(
            variable and variable.spread == "file" and stored.source != ValueSource.CODE
        )
        text = (is_upload and _file_names(value_of(stored))) or filters.stored(stored.text)
        other = "; ".join(filter(None, others.get(key, ())))
        yield ValueRow(stored, text, other, key in corrected, is_upload)


def _other_text(typed: Any) -> str:
    """Format the text beside an option, or an opt-out. A field with `each` has one for each row."""
    if isinstance(typed, Mapping):
        return "; ".join(f"{row}: {text}" for row, text in typed.items() if text is not None)
    return "" if typed is None else str(typed)


def _file_names(value: Any) -> str:
    """Return the names of the files in an answer. A field with `each` has one for each row."""
    if not isinstance(value, Mapping):
        return ""
    if "id" in value and isinstance(value.get("name"), str):
        return str(value["name"])
    return ", ".join(filter(None, map(_file_names, value.values())))
