"""Says how a session has differed from the pre-registration that it recorded."""

from collections.abc import Iterator, Mapping

from proband.core.errors import counted
from proband.core.ids import SESSION
from proband.export.snapshot import moment
from proband.store.events import Event, EventKind
from proband.store.queries.state import SessionState
from proband.store.transaction import Transaction
from proband.study.loading.registration import fingerprint

_MOST_FILES_NAMED = 20


def registrations(tx: Transaction, session: SessionState) -> list[Event]:
    """Return the event of each registration that the session has recorded, oldest first."""
    return list(tx.log.of_kinds(session.name, SESSION, EventKind.REGISTERED))


def registration_notes(tx: Transaction, session: SessionState) -> list[str]:
    """Return sentences on each registration that counts, and on what has changed since."""
    events = registrations(tx, session)
    # A draft that was replaced before anyone had joined says nothing about the data.
    in_time = [event for event in events if not event.payload["joined"]]
    counting = [*in_time[-1:], *events[len(in_time) :]]
    return [text for event in counting for text in _notes(tx, session, event, event is counting[0])]


def _notes(tx: Transaction, session: SessionState, event: Event, is_first: bool) -> Iterator[str]:
    files, joined = event.payload["files"], event.payload["joined"]
    before = f"{counted(joined, 'person', 'people')} had joined" if joined else "Nobody had joined"
    yield (
        f"{'A' if is_first else 'An edited'} registration with the fingerprint "
        f"{fingerprint(files)} was recorded on {moment(event.time):%Y-%m-%d at %H:%M} UTC. "
        f"{before} before."
    )
    answerers, is_same = tx.log.answerers(session.name), True
    for version in dict.fromkeys(session.versions):
        ran = {path: file.digest for path, file in tx.versions.files(version).items()}
        people = len(answerers.get(version, ()))
        if (changes := _changes(files, ran)) and (people or version == session.versions[-1]):
            is_same = False
            yield (
                f"Version {version}, under which {people:,} answered, differs from that "
                f"registration: {changes}."
            )
    if is_same:
        yield "Everyone has answered under the files that it lists."


def _changes(registered: Mapping[str, str], ran: Mapping[str, str]) -> str:
    def what(path: str) -> str:
        return "added" if path not in registered else "changed" if path in ran else "removed"

    found = [
        f"{path} was {what(path)}"
        for path in sorted({*registered, *ran})
        if registered.get(path) != ran.get(path)
    ]
    return ", ".join(found[:_MOST_FILES_NAMED]) + " and more" * (len(found) > _MOST_FILES_NAMED)
