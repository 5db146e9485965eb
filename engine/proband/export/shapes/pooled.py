"""Builds one table from the same shape of several sessions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from proband.export.session_set import SETTING, SessionSet
from proband.export.shapes import registry
from proband.export.snapshot import ColumnLabel, Sheet, Snapshot

_NUMBERED = ("participant", "group")
"""The columns whose numbers start again in each session."""
_WITH_SETTINGS = ("wide", "long", "conjoint:")


def sheet(sessions: SessionSet, shape: str, with_keys: bool = False) -> Sheet:
    """Build a shape for one or more sessions. It has every column that any of them has.

    For several sessions, or `with_keys`, further columns tell participants and groups apart.
    """
    if not (sessions.is_pooled or with_keys):
        return registry.sheet(sessions.parts[0], shape)
    if shape == "codebook":
        return registry.codebook_for(sheet(sessions, "wide", with_keys))
    sheets = [registry.sheet(part, shape) for part in sessions.parts]
    columns, labels = _all_columns(sheets), _all_labels(sheets)
    numbered = [name for name in _NUMBERED if name in columns and "session" in columns]
    settings = sessions.varied_settings if shape.startswith(_WITH_SETTINGS) else []
    added = {
        f"session__{name}": f"The session and the number of the {name} in it" for name in numbered
    }
    added |= {f"{SETTING}{key}": f"The session's setting {key}" for key in settings}
    labels |= {name: ColumnLabel(text) for name, text in added.items()}
    columns += [name for name in added if name not in columns]

    def rows(part: Snapshot, own: Sheet) -> Iterator[list[Any]]:
        shared = {f"{SETTING}{key}": part.settings.get(key) for key in settings}
        for values in own.rows:
            row = shared | dict(zip(own.columns, values, strict=True))
            for name in (name for name in numbered if row.get(name) is not None):
                row[f"session__{name}"] = f"{part.session.name}-{row[name]}"
            yield list(map(row.get, columns))

    warnings = [*sessions.warnings(), *(text for one in sheets for text in one.warnings)]
    everything = (row for pair in zip(sessions.parts, sheets, strict=True) for row in rows(*pair))
    return replace(
        sheets[0],
        columns=columns,
        rows=everything,
        column_labels=labels,
        warnings=list(dict.fromkeys(warnings)),
    )


def table(sessions: SessionSet, shape: str) -> list[dict[str, Any]]:
    """Return all rows of a shape, each as a dict from column name to value."""
    found = sheet(sessions, shape)
    return [dict(zip(found.columns, row, strict=True)) for row in found.rows]


def _all_columns(sheets: Sequence[Sheet]) -> list[str]:
    """Return the first sheet's columns, with each further one after its neighbour on the left."""
    columns = list(sheets[0].columns)
    for other in sheets[1:]:
        known = set(columns)
        for place, name in enumerate(other.columns):
            if name not in known:
                columns.insert(columns.index(other.columns[place - 1]) + 1 if place else 0, name)
    return columns


def _all_labels(sheets: Sequence[Sheet]) -> dict[str, ColumnLabel]:
    """Return each column's first label, with the options that it has in any session."""
    labels: dict[str, ColumnLabel] = {}
    for name, label in (pair for one in sheets for pair in one.column_labels.items()):
        first = labels.setdefault(name, label)
        if more := {
            k: v for k, v in (label.options or {}).items() if k not in (first.options or ())
        }:
            labels[name] = replace(first, options={**(first.options or {}), **more})
    return labels
