"""Updates the derived tables for each event that is appended to the log.

Each kind of event has at most one rule, registered with `@on`. Apart from these rules, only an
erasure writes to those tables.
"""

from proband.store.events import Event
from proband.store.projection import (  # noqa: F401 (they register their rules)
    claims,
    clocks,
    groups,
    players,
    sessions,
    values,
    waves,
)
from proband.store.projection.registry import RULES
from proband.store.sql import Sql


def project(sql: Sql, event: Event, seq: int) -> None:
    """Apply the event with the number `seq` to the derived tables."""
    if rule := RULES.get(event.kind):
        rule(sql, event, seq)
    if event.erased:
        values.record_erased_names(sql, event)
