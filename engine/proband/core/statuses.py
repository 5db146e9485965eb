"""Names the statuses that Proband itself gives a player. An `End` may give any other."""

FINISHED = "finished"
ACTIVE = "active"
OWN_ENDINGS = "unmatched", "partner_left", "dropped", "removed", "invalid"
"""The statuses with which Proband itself ends a player's study early."""
UNMATCHED, PARTNER_LEFT, DROPPED, REMOVED, INVALID = OWN_ENDINGS
MISSED = "missed"
"""The status of someone who has not done the last wave. Only a study with waves has this ending."""
TOOK_PART = "took_part"
"""The status of someone whom a session turns away because they took part in another."""


def message_key(status: str) -> str:
    """Return the key of the built-in message for a last page that has no text of its own."""
    return status if status in (FINISHED, *OWN_ENDINGS) and status != INVALID else "ended"
