"""A session's log as it may be published."""

from collections.abc import Iterator

from proband.audit.redaction import Personal
from proband.audit.sources import folder_name
from proband.store.events import Event, Kind
from proband.store.state import SessionState
from proband.store.transaction import Transaction


def events(tx: Transaction, session: SessionState) -> Iterator[tuple[Event, Event]]:
    """Each as it is, and without labels, personal fields, paths and a panel's secret links."""
    personal = Personal(tx, session, all_params=False)
    for event in tx.log.events(session.name):
        payload = personal.redacted(event).payload
        if event.kind == Kind.ADOPTED:
            payload = payload | {"folder": folder_name(session)}
        elif event.kind == Kind.PARKED:
            payload = payload | {"traceback": ""}
        elif event.kind == Kind.CONFIGURED and "endings" in payload:
            endings = payload["endings"].items()
            codes = {status: {"code": end["code"]} for status, end in endings if "code" in end}
            payload = payload | {"endings": codes}
        yield event, event._replace(payload=payload)


def copy(tx: Transaction, session: SessionState, target: Transaction) -> None:
    """Nothing else comes along: no link, password, draft or uploaded file."""
    for version in session.versions:
        target.versions.copy_from(tx.versions, version)
    for _, event in events(tx, session):
        target.log.append(event)
