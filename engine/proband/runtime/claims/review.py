"""Passes a contribution on to other participants, or takes it out of its collection."""

from proband.core.ids import COLLECTIONS, SESSION
from proband.runtime.admin.commands import NotApplicable
from proband.runtime.context import EventWriter
from proband.runtime.sessions.lifecycle import NotFound
from proband.store import payloads
from proband.store.events import EventKind
from proband.store.queries.claims import ItemState


def review(writer: EventWriter, collection: str, number: int, passed: bool) -> None:
    """Log the admin's decision on an item. Making the same decision again changes nothing."""
    claims, session = writer.tx.claims, writer.session.name
    if not 1 <= number <= claims.size(session, collection):
        raise NotFound("There is no such item.")
    state = claims.item(session, collection, number).state
    if state == (ItemState.OFFERED if passed else ItemState.REJECTED):
        return
    if passed and state != ItemState.REVIEW:
        raise NotApplicable(f"Item {number} is not waiting for a review, and cannot be passed.")
    payload = payloads.Reviewed(collection=collection, item=number, passed=passed)
    writer.emit(EventKind.REVIEWED, SESSION, payload=payload)
    writer.changed_units[COLLECTIONS] = None
