"""Names how much of a session a transaction has locked. `locking` takes the locks."""

from enum import IntEnum

from proband.core.errors import InfrastructureError


class LockScope(IntEnum):
    """Says how much of a session is locked. Each scope includes those before it."""

    OWN_GROUP = 0
    """The player's group, or the player alone if they have none."""
    COUNTERS = 1
    """Also what the session counts: its participants, arms, collections and lobbies."""
    SESSION = 2
    """The whole session."""


class NeedsWiderLock(InfrastructureError):
    """The transaction touched something outside its lock, and must run again with a wider one."""

    def __init__(self, needed: LockScope) -> None:
        self.needed = needed
