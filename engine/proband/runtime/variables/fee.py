"""Says whether a player gets the show-up fee.

An `End` with `fee=False` logs a variable for the player. Money is worked out from that and not from
the study, so that an edit cannot change what someone who has ended is owed.
"""

from proband.core.codebook import NO_FEE
from proband.store.events import ValueSource
from proband.store.queries.state import PlayerState
from proband.store.transaction import Transaction


def gets_fee(tx: Transaction, player: PlayerState) -> bool:
    """Return False if the player has come to an ending that has no show-up fee."""
    logged = tx.variables.newest(player.session, player.key, NO_FEE)
    # A stand-in inherits the variables of a leaver, but not their ending.
    return all(stored.source == ValueSource.INHERITED for stored in logged)
