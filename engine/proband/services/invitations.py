"""Makes and revokes the personal links of a session."""

import itertools
import re
from collections.abc import Iterator, Sequence

from proband.core.errors import counted
from proband.runtime.admin import session_controls
from proband.runtime.sessions.lifecycle import NotFound
from proband.services.actor import Actor
from proband.store.accounts.activity import ActivityKind
from proband.store.database import Database
from proband.store.transaction import Transaction

_GUEST = re.compile(r"guest-([0-9]{1,18})")


def invite(db: Database, session: str, labels: Sequence[str], actor: Actor) -> int:
    """Make a personal link for each label that has none, and return how many were made."""
    with db.write() as tx:
        made = session_controls.invite(tx, session, labels)
        actor.record(
            tx, ActivityKind.SESSION, f'made {counted(made, "invitation")} to "{session}"', session
        )
    return made


def invite_guests(db: Database, session: str, count: int, actor: Actor) -> int:
    """Make `count` new personal links, labelled `guest-1` and so on. Return how many were made."""
    with db.write() as tx:
        labels = list(itertools.islice(_guest_labels(tx, session), count))
        made = session_controls.invite(tx, session, labels)
        actor.record(
            tx, ActivityKind.SESSION, f'made {counted(made, "invitation")} to "{session}"', session
        )
    return made


def _guest_labels(tx: Transaction, session: str) -> Iterator[str]:
    """Return the guests' labels from the next one on, without those that a participant has."""
    invited = [one.label for one in tx.tokens.invitations(session)]
    numbers = [int(found[1]) for found in map(_GUEST.fullmatch, invited) if found]
    labels = (f"guest-{number}" for number in itertools.count(max([len(invited), *numbers]) + 1))
    return (label for label in labels if tx.state.labelled(session, label) is None)


def revoke(db: Database, session: str, label: str, actor: Actor) -> None:
    """Make the personal link with this label stop working."""
    with db.write() as tx:
        if not tx.tokens.is_invited(session, label):
            raise NotFound("There is no such invitation.")
        tx.tokens.revoke(session, label)
        actor.record(tx, ActivityKind.SESSION, f'revoked an invitation to "{session}"', session)
