"""Makes a copy of a session's log that can be published, or be exported for a viewer."""

from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from proband.audit.erase.personal_fields import PersonalFields
from proband.audit.erase.redaction import change
from proband.audit.verify.study_code import folder_name
from proband.export.shapes.payment_runs import RUN_EVENTS
from proband.store.events import Event, EventKind
from proband.store.queries.state import SessionState
from proband.store.transaction import Transaction


def events(
    tx: Transaction, session: SessionState, params: bool = True
) -> Iterator[tuple[Event, Event]]:
    """Yield each of the session's events as a pair: the original, and its public version.

    The public version has no labels, personal fields, names of uploaded files, paths on the server,
    tracebacks or secret links of a panel. Without `params`, it also lacks the link parameters that
    the study uses.
    """
    personal = PersonalFields(tx, session, all_params=False)
    uploads = {v.name for v in personal.codebook.variables if v.spread == "file"}
    for event in tx.log.events(session.name):
        payload = personal.redacted(event)
        if event.kind == EventKind.SET and (files := uploads & payload["values"].keys()):
            values = payload["values"]
            payload = payload | {
                "values": values | {name: without_file_names(values[name]) for name in files}
            }
        if not params and payload.get("params"):
            payload = payload | {"params": {}}
        _, payload = change(event, payload) or (event, event.payload)
        if event.kind == EventKind.ADOPTED:
            payload = payload | {"folder": folder_name(session)}
        elif event.kind == EventKind.PARKED:
            payload = payload | {"traceback": ""}
        elif event.kind in RUN_EVENTS:
            payload = payload | {"by": ""}
        elif event.kind == EventKind.CONFIGURED and "endings" in payload:
            endings = payload["endings"].items()
            codes = {status: {"code": end["code"]} for status, end in endings if "code" in end}
            payload = payload | {"endings": codes}
        yield event, event._replace(payload=payload)


def without_file_names(value: Any) -> Any:
    """Rename each uploaded file in a value to "file", keeping its extension.

    People often name a file after themselves. A field with `each` has a file in each row.
    """
    if not isinstance(value, dict):
        return value
    if isinstance(value.get("name"), str) and "id" in value:
        return value | {"name": f"file{PurePath(value['name']).suffix[:6]}"}
    return {key: without_file_names(part) for key, part in value.items()}


def copy(tx: Transaction, session: SessionState, target: Transaction, params: bool = True) -> None:
    """Copy the session's public events and the study's versions into another database.

    Nothing else is copied, so it gets no participant's link, password, draft or uploaded file.
    """
    for version in session.versions:
        target.versions.copy_from(tx.versions, version)
    for _, event in events(tx, session, params):
        target.log.append(event)
